//! The driver for MySQL and MariaDB.

use sqlx::error::DatabaseError;
use sqlx::mysql::{MySqlConnectOptions, MySqlDatabaseError, MySqlRow};
use sqlx::{ConnectOptions, MySql, Row};

use super::address::Address;
use super::server::{Protocol, Server};
use super::{GRANT_HINT, PASSWORD_HINT, TIMEOUT_HINT};
use crate::spec::Connection;
use crate::util::error::{Context, Error, Kind, Result};
use crate::util::keepalive;
use crate::util::stop::Stop;

const PARAMETERS: [&str; 6] = ["ssl-mode", "sslmode", "ssl-ca", "ssl-cert", "ssl-key", "socket"];

pub fn connect(connection: &Connection, stop: &Stop) -> Result<Server<MySql>> {
    let address = Address::new(connection, &PARAMETERS)?;
    let url = address.driver_url(&PARAMETERS);
    let mut options = MySqlConnectOptions::from_url(&url)
        .context("the URL is malformed")?
        .pipes_as_concat(false)
        .no_engine_substitution(false);
    if url.username().is_empty()
        && let Some(user) = client_option("user")
    {
        options = options.username(&user);
    }
    if url.password().is_none()
        && let Some(password) = client_option("password").or_else(|| std::env::var("MYSQL_PWD").ok())
    {
        options = options.password(&password);
    }
    let port = options.get_port();
    Server::connect(options, address.connect_timeout, stop).inspect(|_| keepalive::enable(port))
}

/// A setting from the `[client]` group of `~/.my.cnf`.
fn client_option(name: &str) -> Option<String> {
    let text = std::fs::read_to_string(std::env::home_dir()?.join(".my.cnf")).ok()?;
    let (mut group, mut found) = ("", None);
    for line in text.lines().map(str::trim) {
        if line.starts_with('[') {
            group = line;
        } else if let Some((_, value)) =
            line.split_once('=').filter(|(key, _)| group == "[client]" && key.trim() == name)
        {
            let value = value.trim();
            let unquoted = ['"', '\'']
                .into_iter()
                .find_map(|quote| value.strip_prefix(quote)?.rsplit_once(quote).map(|(inside, _)| inside));
            found = unquoted.or_else(|| value.split('#').next().map(str::trim_end));
        }
    }
    found.map(str::to_string)
}

impl Protocol for MySql {
    const DIALECT: &'static str = "mysql";

    fn cell(row: &MySqlRow, index: usize) -> sqlx::Result<Option<&[u8]>> {
        // Decoding to an Option would take a zero date for NULL.
        let value = row.try_get_raw(index)?;
        Ok(<&[u8] as sqlx::Decode<MySql>>::decode(value).ok())
    }

    // https://mariadb.com/kb/en/mariadb-error-code-reference/
    fn interpret(cause: &dyn DatabaseError, error: Error) -> Error {
        match cause.try_downcast_ref::<MySqlDatabaseError>().map_or(0, MySqlDatabaseError::number) {
            1969 | 3024 => error.hint(TIMEOUT_HINT),
            1044 | 1142 | 1143 => error.hint(GRANT_HINT),
            1045 => error.of_kind(Kind::Denied).hint(PASSWORD_HINT),
            1049 => error.hint("check the name after the URL's last slash"),
            // These are a shutdown, a deadlock, a table altered under the snapshot, and a killed or idle connection.
            1053 | 1213 | 1412 | 1927 | 4031 => error.of_kind(Kind::Transient),
            _ => error,
        }
    }
}
