//! The driver for SQL Server, Azure SQL and Fabric, which speak the TDS protocol.

use futures_util::TryStreamExt;
use tiberius::{AuthMethod, Client, ColumnData, Config, EncryptionLevel};
use tokio::net::TcpStream;
use tokio::runtime::Runtime;
use tokio::time::timeout;
use tokio_util::compat::{Compat, TokioAsyncWriteCompatExt};

use super::address::{Address, variable};
use super::identity::entra;
use super::{Each, Engine, GRANT_HINT, PASSWORD_HINT, Row, connection_lost};
use crate::spec::{Connection, Driver};
use crate::util::error::{Error, Kind, Result};
use crate::util::keepalive;
use crate::util::stop::Stop;
use crate::util::waiting::{CLEANUP_TIMEOUT, no_answer, runtime, unless_stopped, unreachable};

const PARAMETERS: [&str; 12] = [
    "database",
    "encrypt",
    "trust_server_certificate",
    "ca",
    "auth",
    "access_token",
    "tenant_id",
    "client_id",
    "client_secret",
    "authority_host",
    "identity_host",
    "query_tag",
];
const MAX_REDIRECTS: usize = 2;

type TdsClient = Client<Compat<TcpStream>>;

pub struct SqlServer {
    /// The connection, or `None` once a statement has been cut short.
    client: Option<TdsClient>,
    runtime: Runtime,
}

pub fn connect(connection: &Connection, stop: &Stop) -> Result<SqlServer> {
    let address = Address::new(connection, &PARAMETERS)?;
    // Port 1433 belongs to the host's default instance, which is another server.
    if address.host()?.contains('\\') && address.port().is_none() {
        return Err(Error::new("a named instance needs its port")
            .hint("add it after the name; SQL Server Configuration Manager shows it under TCP/IP"));
    }
    let (mut config, runtime) = (configure(&address, connection.driver == Driver::Fabric, stop)?, runtime()?);
    // The port alone chooses the instance, and Kerberos knows the server by its host and that port.
    let (host, port) =
        (address.host()?.split('\\').next().unwrap_or_default().to_string(), address.port().unwrap_or(1433));
    let may_be_plain = is_encryption_optional(&address, connection.driver == Driver::Fabric)?;
    let login = async {
        match log_in(config.clone(), host.clone(), port).await {
            // The crate starts a handshake even with a server that has said it has no TLS.
            Err(error) if may_be_plain && error.message().contains("handshake") => {
                config.encryption(EncryptionLevel::NotSupported);
                log_in(config, host, port).await
            }
            result => result,
        }
    };
    let attempt =
        async { timeout(address.connect_timeout, login).await.map_err(|_| no_answer(address.connect_timeout))? };
    Ok(SqlServer { client: Some(runtime.block_on(unless_stopped(stop, attempt))?), runtime })
}

fn method(address: &Address, is_fabric: bool) -> String {
    let usual = match address.get("access_token") {
        Some(_) => "token",
        None if is_fabric => "default",
        None => "sql",
    };
    address.get("auth").unwrap_or(usual.into())
}

/// A token gives access to more than this database, so it is never sent without TLS, whatever `encrypt` says.
fn is_encryption_optional(address: &Address, is_fabric: bool) -> Result<bool> {
    Ok(address.flag("encrypt")? == Some(false) && ["sql", "windows"].contains(&method(address, is_fabric).as_str()))
}

fn configure(address: &Address, is_fabric: bool, stop: &Stop) -> Result<Config> {
    let mut config = Config::new();
    config.application_name(address.tag());
    // The default of 30 seconds would end long aggregates. The handshake is limited by the URL's `connect_timeout`.
    config.command_timeout(None);
    config.handshake_timeout(None);
    match address.get("database").or(address.part(0)) {
        Some(database) => config.database(database),
        None if is_fabric => return Err(Error::new("the URL names no warehouse").hint("end it with /WAREHOUSE")),
        None => {}
    }
    let is_optional = is_encryption_optional(address, is_fabric)?;
    match (address.flag("trust_server_certificate")?, address.get("ca")) {
        (Some(true), Some(_)) => return Err(Error::new("`ca` and `trust_server_certificate` contradict each other")),
        (Some(true), None) => config.trust_cert(),
        (_, Some(path)) => config.trust_cert_ca(path),
        // Microsoft's drivers do not check the certificate either, when it serves only the login.
        _ if is_optional => config.trust_cert(),
        _ => {}
    }
    // `Off` still encrypts the login.
    config.encryption(if is_optional { EncryptionLevel::Off } else { EncryptionLevel::Required });
    config.authentication(match method(address, is_fabric).as_str() {
        "sql" => {
            let user = address.user().or_else(|| variable("SQLCMDUSER"));
            let user = user.ok_or_else(|| {
                Error::new("the URL has no user").hint("give one, or use Entra ID with ?auth=default")
            })?;
            AuthMethod::sql_server(user, address.password().or_else(|| variable("SQLCMDPASSWORD")).unwrap_or_default())
        }
        "windows" => windows_login(address)?,
        method => AuthMethod::aad_token(entra::sign_in(address, method, stop)?),
    });
    Ok(config)
}

/// The account that runs whydiff, unless the URL names another as `DOMAIN%5Cuser`.
#[cfg(windows)]
fn windows_login(address: &Address) -> Result<AuthMethod> {
    let as_other = |user| AuthMethod::windows(user, address.password().unwrap_or_default());
    Ok(address.user().map_or(AuthMethod::Integrated, as_other))
}

/// The account whose Kerberos ticket this process has.
#[cfg(not(windows))]
fn windows_login(address: &Address) -> Result<AuthMethod> {
    if address.user().is_some() {
        return Err(Error::new(
            "on this system, Windows authentication takes a Kerberos ticket, and no user or password",
        )
        .hint("leave them out of the URL, and run `kinit USER@DOMAIN`"));
    }
    #[cfg(feature = "kerberos")]
    return Ok(AuthMethod::Integrated);
    #[cfg(not(feature = "kerberos"))]
    Err(Error::new("this build has no Kerberos, which Windows authentication needs on this system")
        .hint("build whydiff with `--features kerberos`, or connect through odbc:// and Microsoft's driver"))
}

/// Logs in, and follows redirects. A gateway may redirect to `host\instance`. The login then needs that whole name,
/// while TCP and TLS need only the host.
async fn log_in(mut config: Config, mut name: String, mut port: u16) -> Result<TdsClient> {
    for _ in 0..=MAX_REDIRECTS {
        let host = name.split('\\').next().unwrap_or_default().trim_matches(['[', ']']);
        config.host(if name.contains('\\') { format!("{name},{port}") } else { host.to_string() });
        config.hostname_in_certificate(host);
        config.port(port);
        let socket =
            TcpStream::connect((host, port)).await.and_then(|socket| socket.set_nodelay(true).map(|()| socket));
        let socket = socket.map_err(|cause| unreachable(cause).within(format!("{host}:{port}")))?;
        keepalive::enable(port);
        match Client::connect(config.clone(), socket.compat_write()).await {
            Err(tiberius::error::Error::Routing { host, port: next }) => (name, port) = (host, next),
            result => return result.map_err(interpret_login_error),
        }
    }
    Err(Error::new(format!("the server redirected the login more than {MAX_REDIRECTS} times")))
}

fn interpret_login_error(cause: tiberius::error::Error) -> Error {
    let said = cause.to_string();
    #[cfg(all(unix, feature = "kerberos"))]
    if matches!(cause, tiberius::error::Error::Gssapi(_)) {
        return Error::new(said).of_kind(Kind::Denied).hint("run `kinit USER@DOMAIN`, and give the server's full name");
    }
    if matches!(cause, tiberius::error::Error::Tls(_)) || said.contains("certificate") {
        return Error::new(format!("TLS failed: {said}"))
            .hint("name the server's authority with ca=FILE, or add trust_server_certificate=true");
    }
    let error = interpret(cause);
    if error.kind == Kind::Transient { error.of_kind(Kind::Unreachable) } else { error }
}

// https://learn.microsoft.com/sql/relational-databases/errors-events/database-engine-events-and-errors
fn interpret(cause: tiberius::error::Error) -> Error {
    let server_error = match cause {
        tiberius::error::Error::Server(server_error) => server_error,
        tiberius::error::Error::Io { message, .. } => {
            return connection_lost().rewrite(|words| format!("{words} ({message})"));
        }
        other => return Error::new(other),
    };
    let error = Error::new(server_error.message());
    match server_error.code() {
        18456 => error.of_kind(Kind::Denied).hint(PASSWORD_HINT),
        4060 => error.hint("check the name after the URL's last slash"),
        3952 => error.of_kind(Kind::NoSnapshot),
        229 | 230 | 262 => error.hint(GRANT_HINT),
        // These are a deadlock, a table altered under the snapshot, and Azure's failovers and resource limits.
        1205 | 3961 | 10928 | 10929 | 40197 | 40501 | 40613 | 49918 => error.of_kind(Kind::Transient),
        _ => error,
    }
}

/// Converts a cell to text. Only strings and numbers are expected, since the dialect's SQL casts the other types.
fn text(cell: &ColumnData) -> Result<Option<String>> {
    fn printed(value: &Option<impl ToString>) -> Option<String> {
        value.as_ref().map(ToString::to_string)
    }
    Ok(match cell {
        ColumnData::String(value) => printed(value),
        ColumnData::U8(value) => printed(value),
        ColumnData::I16(value) => printed(value),
        ColumnData::I32(value) => printed(value),
        ColumnData::I64(value) => printed(value),
        ColumnData::F32(value) => printed(value),
        ColumnData::F64(value) => printed(value),
        ColumnData::Bit(value) => printed(&value.map(u8::from)),
        ColumnData::Numeric(value) => {
            value.map(|number| if number.scale() == 0 { number.value().to_string() } else { number.to_string() })
        }
        _ => return Err(Error::new("the server sent a type that the dialect should have made into text")),
    })
}

/// Passes a statement's rows to `each`. An outer error means that whydiff stopped reading, so the statement may still
/// be running. An inner error is the server's own.
async fn stream(client: &mut TdsClient, sql: &str, each: Each<'_>) -> Result<Result<()>> {
    let mut rows = match client.simple_query(sql).await {
        Ok(results) => results.into_row_stream(),
        Err(cause) => return Ok(Err(interpret(cause))),
    };
    loop {
        match rows.try_next().await {
            Ok(Some(row)) => Row::emit(&row.cells().map(|(_, cell)| text(cell)).collect::<Result<Vec<_>>>()?, each)?,
            ending => return Ok(ending.map(drop).map_err(interpret)),
        }
    }
}

impl Engine for SqlServer {
    fn dialect(&self) -> &'static str {
        "sqlserver"
    }

    fn query(&mut self, sql: &str, stop: &Stop, each: Each) -> Result<()> {
        let mut client = self.client.take().ok_or_else(connection_lost)?;
        let result = self.runtime.block_on(unless_stopped(stop, stream(&mut client, sql, each)));
        match result {
            Ok(_) => self.client = Some(client),
            // A failure to cancel is ignored, since there is already an error to report.
            Err(_) => drop(self.runtime.block_on(async { timeout(CLEANUP_TIMEOUT, client.cancel_query()).await })),
        }
        result?
    }
}
