//! Signing in to Databricks with a token, an OAuth client, a browser, or a profile of its own command.
//! https://docs.databricks.com/dev-tools/auth/config-profiles

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use configparser::ini::Ini;
use url::Url;

use super::browser::AuthorizationCode;
use super::{Bearer, Grant, Token, output_of};
use crate::engine::address::{Address, variable};
use crate::util::error::{Error, Result};
use crate::util::http::under;
use crate::util::phrase::suggestion;

/// The public OAuth client that every workspace has, and the one address that it may come back to.
const CLI_CLIENT: (&str, &str) = ("databricks-cli", "http://localhost:8020");
/// The command keeps its own token fresh, and returns one that is good for at least this long.
const CLI_TOKEN_LIFETIME: Duration = Duration::from_secs(30);

/// Adds the settings of a profile, if the URL names one or could not connect without one.
pub fn with_profile(address: Address) -> Result<Address> {
    let has_credentials = address.password().or(address.get("auth_type")).or(variable("DATABRICKS_TOKEN")).is_some()
        || client(&address).is_some();
    let name = match (address.get("profile"), variable("DATABRICKS_CONFIG_PROFILE"), address.host()) {
        (Some(name), ..) => name,
        (_, name, Err(_)) => name.unwrap_or("DEFAULT".into()),
        (_, Some(name), _) if !has_credentials => name,
        _ => return Ok(address),
    };
    let settings = as_parameters(&name, read_profile(&name)?);
    if address.host().is_ok_and(|host| settings.get("host").is_some_and(|own| !own.eq_ignore_ascii_case(&host))) {
        return Err(Error::new(format!("the profile `{name}` is for another workspace than the URL's"))
            .hint("leave the host out of the URL"));
    }
    Ok(address.with_defaults(settings))
}

fn read_profile(name: &str) -> Result<BTreeMap<String, String>> {
    let usual = || std::env::home_dir().unwrap_or_default().join(".databrickscfg");
    let path = variable("DATABRICKS_CONFIG_FILE").map_or_else(usual, PathBuf::from);
    let mut parser = Ini::new_cs();
    parser.set_inline_comment_symbols(Some(&[]));
    let mut profiles = parser.load(&path).map_err(|cause| {
        Error::new(format!("cannot read {}: {cause}", path.display())).hint("run `databricks auth login`")
    })?;
    let Some(profile) = profiles.remove(name) else {
        let hint = suggestion(name, &Vec::from_iter(profiles.keys()), "profiles");
        return Err(Error::new(format!("{} has no profile `{name}`", path.display())).hint(hint));
    };
    Ok(profile.into_iter().filter_map(|(name, value)| Some((name, value?))).collect())
}

fn as_parameters(name: &str, mut own: BTreeMap<String, String>) -> BTreeMap<String, String> {
    if let Some(host) = own.get_mut("host") {
        *host = host.trim_start_matches("https://").split(['/', '?']).next().unwrap_or_default().to_string();
    }
    if let Some(id) = own.remove("warehouse_id") {
        own.insert("http_path".into(), format!("/sql/1.0/warehouses/{id}"));
    }
    // Naming the way keeps whydiff from taking another identity's token from the environment.
    let ways = [("token", "pat"), ("client_secret", "oauth-m2m"), ("azure_client_id", "azure"), ("username", "basic")];
    let way = ways.iter().find(|(setting, _)| own.contains_key(*setting)).map_or("databricks-cli", |(_, way)| way);
    own.entry("auth_type".into()).or_insert(way.into());
    own.insert("profile".into(), name.into());
    own
}

fn client(address: &Address) -> Option<(String, String)> {
    address
        .setting("client_id", "DATABRICKS_CLIENT_ID")
        .zip(address.setting("client_secret", "DATABRICKS_CLIENT_SECRET"))
}

pub fn sign_in(address: &Address, root: &Url) -> Result<Bearer> {
    let token_endpoint = address.get("token_endpoint").unwrap_or_else(|| under(root, "oidc/v1/token"));
    let from_variable = || if address.get("client_id").is_none() { variable("DATABRICKS_TOKEN") } else { None };
    let token = address.password().or(address.get("token")).or_else(from_variable);
    match (address.get("auth_type").unwrap_or_default().as_str(), token, client(address)) {
        ("" | "pat", Some(token), _) => Ok(Bearer::fixed(token)),
        ("" | "oauth-m2m", _, Some(client)) => {
            let form = [("grant_type", "client_credentials"), ("scope", "all-apis")];
            Ok(Grant { client: Some(client), ..Grant::new(address, &token_endpoint, &form)? }.into_bearer())
        }
        ("databricks-cli", ..) => by_command(address),
        ("external-browser", ..) => by_browser(address, root, &token_endpoint),
        ("" | "pat" | "oauth-m2m", ..) => Err(Error::new("the URL has no credentials").hint(
            "add profile=NAME or auth_type=external-browser, or set DATABRICKS_TOKEN, or DATABRICKS_CLIENT_ID and DATABRICKS_CLIENT_SECRET",
        )),
        (other, ..) => Err(Error::new(format!("whydiff cannot sign in with the auth_type `{other}`"))
            .hint("use pat, oauth-m2m, databricks-cli or external-browser")),
    }
}

fn by_command(address: &Address) -> Result<Bearer> {
    let choice = match address.get("profile") {
        Some(name) => format!("--profile={name}"),
        None => format!("--host=https://{}", address.host()?),
    };
    Ok(Bearer::renewed(move |_| {
        let printed = output_of(Command::new("databricks").args(["auth", "token", &choice]))
            .map_err(|error| error.hint(format!("run `databricks auth login {choice}`")))?;
        let printed: serde_json::Value = serde_json::from_slice(&printed).unwrap_or_default();
        let text = printed["access_token"].as_str().ok_or_else(|| Error::new("`databricks` printed no token"))?;
        Ok(Token { text: text.to_string(), lifetime: Some(CLI_TOKEN_LIFETIME) })
    }))
}

fn by_browser(address: &Address, root: &Url, token_endpoint: &str) -> Result<Bearer> {
    let client_id = address.get("client_id").unwrap_or(CLI_CLIENT.0.into());
    let flow = AuthorizationCode {
        authorize: under(root, "oidc/v1/authorize"),
        token: Grant::new(address, token_endpoint, &[("client_id", &client_id)])?,
        client_id,
        scope: "all-apis offline_access".into(),
        redirect: address.get("redirect_uri").unwrap_or(CLI_CLIENT.1.into()),
    };
    Ok(flow.into_bearer())
}
