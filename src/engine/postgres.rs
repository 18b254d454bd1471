//! The driver for PostgreSQL and Redshift. sqlx itself reads the `PG*` variables and `.pgpass`.

use sqlx::error::DatabaseError;
use sqlx::postgres::{PgConnectOptions, PgRow, PgSslMode};
use sqlx::{ConnectOptions, Postgres, Row};

use super::address::Address;
use super::identity::redshift;
use super::server::{Protocol, Server};
use super::{GRANT_HINT, PASSWORD_HINT, TIMEOUT_HINT};
use crate::spec::{Connection, Driver};
use crate::util::error::{Context, Error, Kind, Result};
use crate::util::keepalive;
use crate::util::stop::Stop;

const PARAMETERS: [&str; 12] = [
    "sslmode",
    "sslrootcert",
    "sslcert",
    "sslkey",
    "host",
    "hostaddr",
    "port",
    "dbname",
    "user",
    "password",
    "application_name",
    "options",
];

pub fn connect(connection: &Connection, stop: &Stop) -> Result<Server<Postgres>> {
    let is_redshift = connection.driver == Driver::Redshift;
    let of_iam = if is_redshift { &redshift::PARAMETERS[..] } else { &[] };
    let address = Address::new(connection, &[&PARAMETERS[..], of_iam].concat())?;
    let url = address.driver_url(&PARAMETERS);
    // PgBouncer refuses extra_float_digits at start-up, so the dialect sets it in the transaction.
    let mut options = PgConnectOptions::from_url(&url).context("the URL is malformed")?.extra_float_digits(None);
    if is_redshift && address.port().is_none() {
        options = options.port(5439);
    }
    if let Some([user, password]) = redshift::sign_in(&address, options.get_database().unwrap_or("dev"), stop)? {
        options = options.username(&user).password(&password);
        if matches!(options.get_ssl_mode(), PgSslMode::Prefer) {
            options = options.ssl_mode(PgSslMode::Require);
        }
    }
    if options.get_application_name().is_none() {
        options = options.application_name("whydiff");
    }
    let port = options.get_port();
    Server::connect(options, address.connect_timeout, stop).inspect(|_| keepalive::enable(port))
}

impl Protocol for Postgres {
    const DIALECT: &'static str = "postgres";

    fn cell(row: &PgRow, index: usize) -> sqlx::Result<Option<&[u8]>> {
        Ok(row.try_get_raw(index)?.as_bytes().ok())
    }

    // https://www.postgresql.org/docs/current/errcodes-appendix.html
    fn interpret(cause: &dyn DatabaseError, error: Error) -> Error {
        match cause.code().unwrap_or_default().as_ref() {
            "57014" => error.hint(TIMEOUT_HINT),
            "53100" => error.of_kind(Kind::OutOfSharedMemory),
            "42501" => error.hint(GRANT_HINT),
            "28P01" | "28000" => error.of_kind(Kind::Denied).hint(PASSWORD_HINT),
            "3D000" => error.hint("check the name after the URL's last slash"),
            // The server shut down, the backend was ended, or a replica had to drop the snapshot.
            "57P01" | "57P02" | "57P03" | "40001" | "40P01" => error.of_kind(Kind::Transient),
            code if code.starts_with("08") => error.of_kind(Kind::Transient),
            _ => error,
        }
    }
}
