//! Parsing connection URLs, and showing them without their secrets.

use std::fmt::{self, Debug, Display};

use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, percent_encode};

use crate::util::error::{Error, Result};
use crate::util::secrets::{MASK, credentials_end, is_known_secret, masked_with, without_secrets};
use crate::util::storage::is_remote;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Driver {
    Postgres,
    Mysql,
    Sqlite,
    Duckdb,
    Clickhouse,
    Trino,
    Spark,
    Databricks,
    Snowflake,
    Bigquery,
    Redshift,
    SqlServer,
    Fabric,
    Oracle,
    Odbc,
    /// A REST catalog. Its tables are read as files are.
    Iceberg,
}

const SCHEMES: [(&str, Driver); 20] = [
    ("postgres", Driver::Postgres),
    ("postgresql", Driver::Postgres),
    ("mysql", Driver::Mysql),
    ("mariadb", Driver::Mysql),
    ("sqlite", Driver::Sqlite),
    ("duckdb", Driver::Duckdb),
    ("clickhouse", Driver::Clickhouse),
    ("trino", Driver::Trino),
    ("spark", Driver::Spark),
    ("sc", Driver::Spark),
    ("databricks", Driver::Databricks),
    ("snowflake", Driver::Snowflake),
    ("bigquery", Driver::Bigquery),
    ("redshift", Driver::Redshift),
    ("sqlserver", Driver::SqlServer),
    ("mssql", Driver::SqlServer),
    ("fabric", Driver::Fabric),
    ("oracle", Driver::Oracle),
    ("odbc", Driver::Odbc),
    ("iceberg", Driver::Iceberg),
];

impl Driver {
    /// The driver's name, which is also that of its file in `dialects/`.
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

/// A database's URL and its driver. `Display` and `Debug` leave the password out.
#[derive(Clone, PartialEq, Eq)]
pub struct Connection {
    pub driver: Driver,
    url: String,
}

impl Connection {
    /// Whether a text is a URL, and not that of a file.
    pub fn is_url(text: &str) -> bool {
        let is_scheme = |scheme: &str| scheme.chars().all(|c| c.is_ascii_alphanumeric() || c == '+');
        text.split_once("://").is_some_and(|(scheme, _)| is_scheme(scheme) && scheme != "file") && !is_remote(text)
    }

    pub fn parse(url: &str) -> Result<Self> {
        let known = || SCHEMES.map(|(scheme, _)| format!("{scheme}://")).join(", ");
        let (scheme, rest) = match url.split_once("://") {
            Some(parts) if Self::is_url(url) || is_remote(url) => parts,
            _ => {
                return Err(
                    Error::new("a connection's url has no scheme").hint(format!("begin it with one of {}", known()))
                );
            }
        };
        let Some(&(_, driver)) = SCHEMES.iter().find(|(name, _)| name.eq_ignore_ascii_case(scheme)) else {
            return Err(
                Error::new(format!("there is no driver for `{scheme}://`")).hint(format!("use one of {}", known()))
            );
        };
        let rest = match (driver, rest.split_once("/;")) {
            (Driver::Sqlite | Driver::Duckdb, _) => rest.to_string(),
            // Spark's own clients write parameters after `/;`, with semicolons between them.
            (Driver::Spark, Some((place, parameters))) => format!("{place}/?{}", parameters.replace(';', "&")),
            _ => encode_credentials(rest),
        };
        let connection = Self { driver, url: format!("{}://{rest}", scheme.to_ascii_lowercase()) };
        if driver == Driver::Odbc && connection.chosen_dialect().is_none() {
            return Err(Error::new("an odbc:// URL needs a dialect").hint("add dialect=NAME, or dialect=FILE.toml"));
        }
        Ok(connection)
    }

    /// The dialect that the URL names or that its scheme implies. If there is one, the engine is not asked which
    /// dialect fits it best.
    pub fn chosen_dialect(&self) -> Option<String> {
        let query = match self.url.split_once('?') {
            Some((_, query)) if self.path().is_none() => query,
            _ => "",
        };
        let named = query.split('&').find_map(|pair| pair.strip_prefix("dialect="));
        let named = named.map(|name| percent_decode_str(name).decode_utf8_lossy().into_owned());
        named.or_else(|| matches!(self.driver, Driver::Redshift | Driver::Fabric).then(|| self.driver.name()))
    }

    /// The dialect to assume without asking the engine.
    pub fn dialect(&self) -> String {
        let usual = || if self.url.starts_with("mariadb") { "mariadb".to_string() } else { self.driver.name() };
        self.chosen_dialect().unwrap_or_else(usual)
    }

    /// The URL with its password. It is meant for drivers, and must never be shown.
    pub fn secret_url(&self) -> &str {
        &self.url
    }

    /// Text that distinguishes this connection from any other, and stays the same when a password changes. It may hold
    /// a secret in a parameter that is not known to be secret, so it is only ever hashed.
    pub fn identity(&self) -> String {
        masked_with(&self.url, |name, value| if is_known_secret(name) { MASK } else { value }.to_string())
    }

    /// The database file, for the engines that have one.
    pub fn path(&self) -> Option<&str> {
        if !matches!(self.driver, Driver::Sqlite | Driver::Duckdb) {
            return None;
        }
        self.url.split_once("://").map(|(_, path)| path)
    }
}

/// People paste passwords as they are, so `@`, `/`, `#` and a stray `%` are taken literally.
fn encode_credentials(rest: &str) -> String {
    let Some(at) = credentials_end(rest) else { return rest.to_string() };
    let encode = |part: &str| {
        let bytes: Vec<u8> = percent_decode_str(part).collect();
        percent_encode(&bytes, NON_ALPHANUMERIC).to_string().replace("%5F", "_").replace("%2D", "-").replace("%2E", ".")
    };
    let credentials: Vec<String> = rest[..at].splitn(2, ':').map(encode).collect();
    format!("{}{}", credentials.join(":"), &rest[at..])
}

impl Display for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&without_secrets(&masked_with(&self.url, |_, _| MASK.to_string())))
    }
}

impl Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_driver_has_a_dialect_of_its_name() {
        for (scheme, driver) in SCHEMES {
            let dialect = crate::dialect::Dialect::named(&driver.name());
            assert_eq!(dialect.is_ok(), !matches!(driver, Driver::Odbc | Driver::Iceberg), "{scheme}");
        }
    }

    #[test]
    fn pasted_and_encoded_passwords_agree() {
        let pasted = Connection::parse("postgres://me:p@s%s/w#d?@db:5432/shop?application_name=a@b").unwrap();
        let encoded =
            Connection::parse("postgres://me:p%40s%25s%2Fw%23d%3F@db:5432/shop?application_name=a@b").unwrap();
        assert_eq!(pasted.secret_url(), encoded.secret_url());
    }

    #[test]
    fn passwords_are_never_shown() {
        for url in [
            "mysql://me:hunter 2@x@db/shop",
            "postgres://db/shop?user=me&password=hunter2",
            "sc://db:15002/;token=hunter2;use_ssl=true",
            "snowflake://me@acct?private_key_password=hunter2@x",
            "fabric://db/w?client_secret=hunter2",
            "odbc://?dialect=oracle&PWD=hunter2",
        ] {
            let connection = Connection::parse(url).unwrap();
            assert!(!format!("{connection} {connection:?}").contains("hunter"), "{connection}");
        }
    }
}
