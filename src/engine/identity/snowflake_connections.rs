//! The `connections.toml` and `config.toml` of Snowflake's own tools.
//! https://docs.snowflake.com/developer-guide/snowflake-cli/connecting/configure-connections

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use toml::{Table, Value};

use crate::engine::address::{Address, variable};
use crate::util::error::{Context, Error, Result};
use crate::util::phrase::suggestion;

/// The settings that whydiff names differently. The others keep their names.
const RENAMED: [(&str, &str); 12] = [
    ("account", "host"),
    ("username", "user"),
    ("private_key_path", "private_key_file"),
    ("private_key_raw", "private_key"),
    ("private_key_file_pwd", "private_key_password"),
    ("private_key_passphrase", "private_key_password"),
    ("oauth_client_id", "client_id"),
    ("oauth_client_secret", "client_secret"),
    ("oauth_scope", "scope"),
    ("oauth_token_request_url", "token_endpoint"),
    ("oauth_authorization_url", "authorization_endpoint"),
    ("oauth_redirect_uri", "redirect_uri"),
];

/// Adds the settings of the connection that the URL names, or of the default one if the URL has no account.
pub fn complete(address: Address) -> Result<Address> {
    if address.get("connection").is_none() && address.host().is_ok() {
        return Ok(address);
    }
    let folder = folder();
    let (config, own) = (read(&folder.join("config.toml"))?, read(&folder.join("connections.toml"))?);
    let default = config.get("default_connection_name").and_then(Value::as_str).unwrap_or("default");
    let name = address.setting("connection", "SNOWFLAKE_DEFAULT_CONNECTION_NAME").unwrap_or(default.to_string());
    let all = match config.get("connections").and_then(Value::as_table) {
        Some(in_config) if own.is_empty() => in_config,
        _ => &own,
    };
    let connection = all.get(&name).and_then(Value::as_table).ok_or_else(|| {
        let hint = match Vec::from_iter(all.keys()).as_slice() {
            [] => "give the account as the URL's host, or add a connection there".to_string(),
            names => suggestion(&name, names, "connections"),
        };
        Error::new(format!("{} has no connection `{name}`", folder.join("connections.toml").display())).hint(hint)
    })?;
    let settings = as_parameters(connection);
    if address.host().is_ok_and(|host| settings.get("host").is_some_and(|own| !own.eq_ignore_ascii_case(&host))) {
        return Err(Error::new(format!("the connection `{name}` is for another account than the URL's"))
            .hint("leave the account out of the URL"));
    }
    Ok(address.with_defaults(settings))
}

fn folder() -> PathBuf {
    let home = std::env::home_dir().unwrap_or_default();
    let usual = match std::env::consts::OS {
        "macos" => home.join("Library/Application Support"),
        "windows" => home.join("AppData/Local"),
        _ => variable("XDG_CONFIG_HOME").map_or(home.join(".config"), PathBuf::from),
    };
    let first = Some(home.join(".snowflake")).filter(|folder| folder.is_dir());
    variable("SNOWFLAKE_HOME").map(PathBuf::from).or(first).unwrap_or(usual.join("snowflake"))
}

/// The parser's own error is not shown, because it quotes a line, which may hold a password.
fn read(path: &Path) -> Result<Table> {
    if !path.is_file() {
        return Ok(Table::new());
    }
    let text = std::fs::read_to_string(path).context(format!("cannot read {}", path.display()))?;
    text.parse().map_err(|_| Error::new(format!("{} is not valid TOML", path.display())))
}

fn as_parameters(connection: &Table) -> BTreeMap<String, String> {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_string);
    let mut own: BTreeMap<String, String> =
        connection.iter().map(|(name, value)| (name.to_lowercase(), text(value))).collect();
    if let Some(host) = own.remove("host") {
        let port = own.get("port").map(|port| format!(":{port}")).unwrap_or_default();
        own.insert(
            "endpoint".into(),
            format!("{}://{host}{port}", own.get("protocol").map_or("https", String::as_str)),
        );
    }
    if let Some((region, account)) = own.remove("region").zip(own.get_mut("account").filter(|own| !own.contains('.'))) {
        *account += &format!(".{region}");
    }
    for (theirs, ours) in RENAMED {
        if let Some(value) = own.remove(theirs) {
            own.insert(ours.to_string(), value);
        }
    }
    if let Some(path) = own.get_mut("private_key_file").filter(|path| path.starts_with("~/")) {
        *path = std::env::home_dir().unwrap_or_default().join(&path[2..]).display().to_string();
    }
    // Naming the authenticator keeps whydiff from taking another identity's token from the environment.
    let has_key = own.contains_key("private_key_file") || own.contains_key("private_key");
    own.entry("authenticator".into()).or_insert(if has_key { "snowflake_jwt" } else { "snowflake" }.into());
    own
}
