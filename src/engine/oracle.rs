//! The driver for Oracle. It uses Oracle's own crate, which needs no client library.

use std::panic::{AssertUnwindSafe, catch_unwind};

use oracledb::{Config, ErrorKind, Metadata};

use super::address::{Address, variable};
use super::blocking::{Blocking, Cells, Client};
use super::{Described, GRANT_HINT, PASSWORD_HINT};
use crate::spec::Connection;
use crate::util::error::{Error, Kind, Result};
use crate::util::keepalive;
use crate::util::stop::Stop;
use crate::util::waiting::unreachable;

const PARAMETERS: [&str; 5] = ["sid", "ssl", "wallet_location", "wallet_password", "query_tag"];
/// Before 23ai the driver parses a reply anew after each 8 KB packet, so a large fetch costs the square of its size.
const BYTES_PER_FETCH: u32 = 128 << 10;
/// The size that is assumed for a cell whose type allows more. Most text is far shorter than its limit.
const LONG_CELL_BYTES: u32 = 200;

pub fn connect(connection: &Connection, stop: &Stop) -> Result<Blocking> {
    let address = Address::new(connection, &PARAMETERS)?;
    let (connect_string, port) = connect_string(&address)?;
    Blocking::connect("oracle", address.connect_timeout, stop, move || {
        let password = address.password().or_else(|| variable("ORACLE_PASSWORD")).unwrap_or_default();
        let config = Config::default().set_connect_string(&connect_string).map_err(interpret)?;
        let mut config = config.set_credentials(&address.user().unwrap_or_default(), &password);
        if let Some(folder) = address.get("wallet_location") {
            config = config.set_wallet_location(folder);
        }
        if let Some(password) = address.get("wallet_password") {
            config = config.set_wallet_password(&password);
        }
        let connection =
            catch_unwind(AssertUnwindSafe(|| oracledb::connect(config))).map_err(|_| unsupported_login())?;
        let connection = connection.map_err(|cause| match cause.kind() {
            ErrorKind::DbError(_) => interpret(cause),
            _ => unreachable(cause),
        })?;
        keepalive::enable(port);
        connection.set_module(&address.tag()).map_err(interpret)?;
        Ok(Box::new(Oracle(connection)))
    })
}

/// Also returns the port. With neither a service nor a SID, the host is a name in tnsnames.ora.
fn connect_string(address: &Address) -> Result<(String, u16)> {
    let (protocol, usual) = if address.flag("ssl")?.unwrap_or(false) { ("tcps", 2484) } else { ("tcp", 1521) };
    let (host, port) = (address.host()?, address.port().unwrap_or(usual));
    let text = match (address.part(0), address.get("sid")) {
        (Some(_), Some(_)) => return Err(Error::new("the URL has both a service and a sid").hint("give one of them")),
        (Some(service), _) => format!("{protocol}://{host}:{port}/{service}"),
        (_, Some(sid)) if !sid.chars().all(|c| c.is_ascii_alphanumeric() || "_$#".contains(c)) => {
            return Err(Error::new("a sid has only letters, digits, _, $ and #"));
        }
        (_, Some(sid)) => {
            let host = host.trim_matches(['[', ']']);
            format!("(DESCRIPTION=(ADDRESS=(PROTOCOL={protocol})(HOST={host})(PORT={port}))(CONNECT_DATA=(SID={sid})))")
        }
        _ => host,
    };
    Ok((text, port))
}

/// The driver panics at the parts of a login that it has not implemented.
fn unsupported_login() -> Error {
    Error::new("the server asks for a kind of login that Oracle's driver does not have yet").hint(
        "if it requires native network encryption, use TLS with ssl=true; \
         if the user's password has only an 11g verifier, set the password again",
    )
}

fn rows_per_fetch(cell_sizes: impl Iterator<Item = u32>) -> u32 {
    let row_bytes: u32 = cell_sizes.map(|size| size.clamp(8, LONG_CELL_BYTES)).sum();
    (BYTES_PER_FETCH / row_bytes.max(1)).clamp(1, 2_000)
}

struct Oracle(oracledb::Connection);

// https://docs.oracle.com/error-help/db/
fn interpret(cause: oracledb::Error) -> Error {
    let error = Error::new(&cause);
    match cause.kind() {
        ErrorKind::DeadConnection | ErrorKind::NotConnected => error.of_kind(Kind::Transient),
        ErrorKind::DbError(server_error) => match server_error.code() {
            1017 => error.of_kind(Kind::Denied).hint(PASSWORD_HINT),
            1031 => error.hint(GRANT_HINT),
            1555 => error.hint("the snapshot outlived the server's undo; make shorter ones with --unit-rows"),
            // These are a killed session, a table altered just before the snapshot, a shutdown, and a lost connection.
            28 | 1466 | 1089 | 3113 | 3135 => error.of_kind(Kind::Transient),
            _ => error,
        },
        _ => error,
    }
}

/// Converts a cell to text. Only bytes and binary floats need work here, since the dialect's SQL casts the other types.
fn text(row: &oracledb::Row, index: usize, column: &Metadata) -> Result<Option<String>, oracledb::Error> {
    Ok(match column.db_type() {
        kind if kind.is_binary_type() => {
            row.get::<Option<Vec<u8>>>(index)?.map(|bytes| format!("\\x{}", hex::encode(bytes)))
        }
        kind if kind.name().contains("BINARY_") => row.get::<Option<f64>>(index)?.map(|float| float.to_string()),
        _ => row.get(index)?,
    })
}

impl Client for Oracle {
    fn run(&mut self, sql: &str, each: &mut dyn FnMut(Cells) -> Result<()>) -> Result<Vec<Described>> {
        let builder = || self.0.statement(sql).map(|builder| builder.exclude_from_cache()).map_err(interpret);
        let mut statement = builder()?.build().map_err(interpret)?;
        if !statement.is_query() {
            return statement.execute(&[]).map(|_| Vec::new()).map_err(interpret);
        }
        // The size of a fetch must be set before a statement is built, and its columns are known only after.
        statement.ensure_fully_parsed().map_err(interpret)?;
        let rows = rows_per_fetch(statement.out_metadata().iter().map(Metadata::buffer_size));
        let cursor = builder()?.fetch_array_size(rows).build().and_then(|sized| sized.query(&[])).map_err(interpret)?;
        let columns = cursor.columns().to_vec();
        for row in cursor {
            let row = row.map_err(interpret)?;
            let cells = columns.iter().enumerate().map(|(index, column)| text(&row, index, column));
            each(cells.collect::<Result<_, _>>().map_err(interpret)?)?;
        }
        Ok(columns
            .iter()
            .map(|column| Described { name: column.name().to_string(), type_name: column.data_type() })
            .collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_driver_reads_a_sid() {
        let text =
            |url: &str| connect_string(&Address::new(&Connection::parse(url)?, &PARAMETERS)?).map(|(text, _)| text);
        let config = Config::default().set_connect_string(&text("oracle://me@db?sid=ORCL").unwrap()).unwrap();
        let descriptor = config.get_connect_descriptor();
        assert!(
            ["(SID=ORCL)", "(HOST=db)", "(PORT=1521)"].iter().all(|part| descriptor.contains(part)),
            "{descriptor}"
        );
        assert!(text("oracle://me@db?sid=a)(b").is_err() && text("oracle://me@db/shop?sid=a").is_err());
    }

    #[test]
    fn wide_rows_come_in_small_fetches() {
        assert_eq!([2, 20, 1000].map(|columns| rows_per_fetch([4000].repeat(columns).into_iter())), [327, 32, 1]);
    }
}
