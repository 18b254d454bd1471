//! Choosing how to sign in to Snowflake, and the ways that give a token for its SQL API.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;
use sha2::{Digest, Sha256};
use url::Url;

use super::browser::AuthorizationCode;
use super::keys::PrivateKey;
use super::snowflake_login::Proof;
use super::{Bearer, Grant};
use crate::engine::address::{Address, variable};
use crate::util::error::{Context, Error, Result};
use crate::util::http::under;

const AUTHENTICATORS: &str = "snowflake, username_password_mfa, externalbrowser, snowflake_jwt, oauth, \
    oauth_authorization_code, oauth_client_credentials, programmatic_access_token or workload_identity";
/// The OAuth client that every account has, for programs on a person's own machine. It is its own secret.
const LOCAL_CLIENT: &str = "LOCAL_APPLICATION";

pub enum SignIn {
    /// A token, and its kind as the SQL API names it.
    Token(Bearer, &'static str),
    Login(Proof),
}

/// Without an `authenticator`, the credentials show the way, and those in the URL win over any variable.
pub fn sign_in(address: &Address, root: &Url) -> Result<SignIn> {
    let authenticator = address.get("authenticator").unwrap_or_default().to_lowercase();
    let has_own_token = address.get("token").or(address.get("token_file_path")).or(address.password()).is_some();
    let has_key = address.get("private_key").or(address.get("private_key_file")).is_some()
        || (!has_own_token && authenticator.is_empty() && variable("SNOWFLAKE_PRIVATE_KEY_FILE").is_some());
    let fixed = |kind| Ok(SignIn::Token(Bearer::fixed(given_token(address)?), kind));
    match authenticator.as_str() {
        "externalbrowser" => Ok(SignIn::Login(Proof::Browser)),
        "username_password_mfa" => Ok(SignIn::Login(Proof::Password)),
        "workload_identity" => workload(address),
        "oauth_authorization_code" => Ok(SignIn::Token(by_browser(address, root)?, "OAUTH")),
        _ if address.get("client_id").is_some() => Ok(SignIn::Token(by_client(address, root)?, "OAUTH")),
        "oauth_client_credentials" => Err(Error::new("oauth_client_credentials needs client_id and client_secret")),
        _ if has_key || authenticator == "snowflake_jwt" => Ok(SignIn::Token(by_key(address)?, "KEYPAIR_JWT")),
        "snowflake" => Ok(SignIn::Login(Proof::Password)),
        "oauth" => fixed("OAUTH"),
        "" | "programmatic_access_token" => fixed("PROGRAMMATIC_ACCESS_TOKEN"),
        other => Err(Error::new(format!("whydiff cannot sign in with the authenticator `{other}`"))
            .hint(format!("use {AUTHENTICATORS}"))),
    }
}

/// The account without the region and the cloud, which follow its first dot.
pub(super) fn account_name(address: &Address) -> Result<String> {
    Ok(address.host()?.split('.').next().unwrap_or_default().to_uppercase())
}

pub(super) fn user(address: &Address) -> Result<String> {
    address.user().or_else(|| variable("SNOWFLAKE_USER")).ok_or_else(|| Error::new("the URL has no user"))
}

pub(super) fn given_token(address: &Address) -> Result<String> {
    if let Some(path) = address.get("token_file_path") {
        return Ok(std::fs::read_to_string(&path).context(format!("cannot read {path}"))?.trim().to_string());
    }
    address.get("token").or(address.password()).or_else(|| variable("SNOWFLAKE_TOKEN")).ok_or_else(|| {
        Error::new("the URL has no credentials").hint(
            "add authenticator=externalbrowser, connection=NAME or private_key_file, or give an access token in SNOWFLAKE_TOKEN",
        )
    })
}

fn workload(address: &Address) -> Result<SignIn> {
    match address.get("workload_identity_provider").filter(|provider| !provider.eq_ignore_ascii_case("oidc")) {
        Some(provider) => Err(Error::new(format!("whydiff cannot sign in with a workload identity from `{provider}`"))
            .hint("use the provider OIDC with a token, or a key pair")),
        None => Ok(SignIn::Login(Proof::Workload)),
    }
}

fn by_key(address: &Address) -> Result<Bearer> {
    let (place, text) = match address.get("private_key") {
        Some(text) => ("private_key".to_string(), Ok(text)),
        None => {
            let path = address.setting("private_key_file", "SNOWFLAKE_PRIVATE_KEY_FILE");
            let path = path.ok_or_else(|| Error::new("snowflake_jwt needs private_key_file"))?;
            (path.clone(), std::fs::read_to_string(path).context("cannot read the key"))
        }
    };
    let password = address.setting("private_key_password", "PRIVATE_KEY_PASSPHRASE");
    let key =
        text.and_then(|text| PrivateKey::read(&text, password.as_deref())).map_err(|error| error.within(place))?;
    let subject = format!("{}.{}", account_name(address)?, user(address)?.to_uppercase());
    let issuer = format!("{subject}.SHA256:{}", BASE64_STANDARD.encode(Sha256::digest(key.public_der()?)));
    Ok(Bearer::renewed(move |_| key.sign(json!({ "iss": issuer, "sub": subject }))))
}

/// A request to the token service, as the URL's client or else as the local one.
fn grant(address: &Address, root: &Url, form: &[(&str, &str)]) -> Result<Grant> {
    let client = match address.get("client_id") {
        Some(id) => {
            let secret = address.setting("client_secret", "SNOWFLAKE_OAUTH_CLIENT_SECRET");
            (id, secret.ok_or_else(|| Error::new("client_id needs client_secret"))?)
        }
        None => (LOCAL_CLIENT.to_string(), LOCAL_CLIENT.to_string()),
    };
    let endpoint = address.get("token_endpoint").unwrap_or_else(|| under(root, "oauth/token-request"));
    Ok(Grant { client: Some(client), ..Grant::new(address, &endpoint, form)? })
}

fn by_client(address: &Address, root: &Url) -> Result<Bearer> {
    let (refresh_token, scope) = (address.get("refresh_token"), address.get("scope"));
    let mut form = match &refresh_token {
        Some(token) => vec![("grant_type", "refresh_token"), ("refresh_token", token)],
        None => vec![("grant_type", "client_credentials")],
    };
    form.extend(scope.as_deref().map(|scope| ("scope", scope)));
    Ok(grant(address, root, &form)?.into_bearer())
}

fn by_browser(address: &Address, root: &Url) -> Result<Bearer> {
    let role = address.get("role").map(|role| format!(" session:role:{}", role.to_uppercase())).unwrap_or_default();
    let flow = AuthorizationCode {
        authorize: address.get("authorization_endpoint").unwrap_or_else(|| under(root, "oauth/authorize")),
        token: grant(address, root, &[])?,
        client_id: address.get("client_id").unwrap_or(LOCAL_CLIENT.into()),
        scope: address.get("scope").unwrap_or(format!("refresh_token{role}")),
        redirect: address.get("redirect_uri").unwrap_or("http://127.0.0.1".into()),
    };
    Ok(flow.into_bearer())
}
