//! Signing in to Google Cloud with a token, a file of credentials, or the application default credentials.
//! https://cloud.google.com/docs/authentication/application-default-credentials

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use super::keys::PrivateKey;
use super::{Bearer, Grant, PLATFORM_CONNECT_TIMEOUT, Token};
use crate::engine::address::{Address, variable};
use crate::util::error::{Context, Error, Result};
use crate::util::http::{Http, Resend, trusted_url};
use crate::util::stop::Stop;

/// Impersonation needs the second scope, and a table over a Google Sheet the third.
const SCOPES: [&str; 3] = [
    "https://www.googleapis.com/auth/bigquery",
    "https://www.googleapis.com/auth/cloud-platform",
    "https://www.googleapis.com/auth/drive",
];
const TOKEN_ENDPOINT: &str = "https://oauth2.googleapis.com/token";
const IAM_ENDPOINT: &str = "https://iamcredentials.googleapis.com";
const IMPERSONATION_LIFETIME: Duration = Duration::from_secs(3600);
const SIGN_IN_HINT: &str = "run `gcloud auth application-default login`, or name a key file with credentials=FILE";

#[derive(Default, Deserialize)]
#[serde(default)]
struct Credentials {
    #[serde(rename = "type")]
    kind: String,
    #[serde(alias = "token_url")]
    token_uri: Option<String>,
    quota_project_id: Option<String>,
    client_email: String,
    private_key: String,
    client_id: String,
    client_secret: String,
    refresh_token: String,
    service_account_impersonation_url: Option<String>,
    source_credentials: Option<Box<Credentials>>,
    delegates: Option<Vec<String>>,
    audience: String,
    subject_token_type: String,
    workforce_pool_user_project: Option<String>,
    credential_source: SubjectSource,
}

/// Where another identity provider leaves the token that federation exchanges.
#[derive(Default, Deserialize)]
#[serde(default)]
struct SubjectSource {
    file: Option<String>,
    url: Option<String>,
    headers: BTreeMap<String, String>,
    format: Value,
    environment_id: Option<String>,
}

/// Returns the token, and the project whose quota the requests count against if the credentials name one.
pub fn sign_in(address: &Address) -> Result<(Bearer, Option<String>)> {
    let (bearer, quota_project) = own_identity(address)?;
    let Some(account) = address.get("impersonate") else { return Ok((bearer, quota_project)) };
    let service = address.get("iam_endpoint").unwrap_or(IAM_ENDPOINT.into());
    let url = format!("{service}/v1/projects/-/serviceAccounts/{account}:generateAccessToken");
    Ok((impersonated(address, bearer, &url, Vec::new())?, None))
}

fn own_identity(address: &Address) -> Result<(Bearer, Option<String>)> {
    if let Some(token) = address.get("access_token") {
        return Ok((Bearer::fixed(token), None));
    }
    if let Some(text) = address.get("credentials_secret") {
        return from_json(address, text.as_bytes());
    }
    let named = address.setting("credentials", "GOOGLE_APPLICATION_CREDENTIALS").map(PathBuf::from);
    let Some(path) = named.or_else(|| gcloud_file().filter(|path| path.exists())) else {
        return Ok((from_platform()?, None));
    };
    let text = std::fs::read(&path).context("cannot read the credentials");
    text.and_then(|text| from_json(address, &text)).map_err(|error| error.within(path.display()))
}

fn gcloud_file() -> Option<PathBuf> {
    let usual = || variable("APPDATA").map(PathBuf::from).or_else(|| Some(std::env::home_dir()?.join(".config")));
    let folder = variable("CLOUDSDK_CONFIG").map(PathBuf::from).or_else(|| Some(usual()?.join("gcloud")))?;
    Some(folder.join("application_default_credentials.json"))
}

fn from_json(address: &Address, text: &[u8]) -> Result<(Bearer, Option<String>)> {
    let file: Credentials = serde_json::from_slice(text).map_err(|_| Error::new("it is not a file of credentials"))?;
    let quota_project = file.quota_project_id.clone();
    Ok((file.into_bearer(address)?, quota_project))
}

impl Credentials {
    fn into_bearer(mut self, address: &Address) -> Result<Bearer> {
        let endpoint = address.get("token_endpoint").or(self.token_uri.take()).unwrap_or(TOKEN_ENDPOINT.into());
        let (account, delegates) = (self.service_account_impersonation_url.take(), self.delegates.take());
        let own = match (self.kind.as_str(), self.source_credentials.take()) {
            ("service_account", _) => self.by_key(address.clone(), endpoint)?,
            ("authorized_user", _) => {
                let form = [
                    ("grant_type", "refresh_token"),
                    ("client_id", &self.client_id),
                    ("client_secret", &self.client_secret),
                    ("refresh_token", &self.refresh_token),
                ];
                Grant::new(address, &endpoint, &form)?.into_bearer()
            }
            ("external_account", _) => self.by_federation(address.clone(), endpoint),
            ("impersonated_service_account", Some(source)) if account.is_some() => source.into_bearer(address)?,
            (other, _) => return Err(unsupported(&format!("credentials of the type `{other}`"))),
        };
        match account {
            Some(url) => impersonated(address, own, &url, delegates.unwrap_or_default()),
            None => Ok(own),
        }
    }

    fn by_key(self, address: Address, endpoint: String) -> Result<Bearer> {
        let key = PrivateKey::read(&self.private_key, None)?;
        Ok(Bearer::renewed(move |stop| {
            let assertion =
                key.sign(json!({ "iss": self.client_email, "scope": SCOPES.join(" "), "aud": TOKEN_ENDPOINT }))?;
            let form = [("grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer"), ("assertion", &assertion.text)];
            Grant::new(&address, &endpoint, &form)?.request(stop)
        }))
    }

    /// https://google.aip.dev/auth/4117
    fn by_federation(self, address: Address, endpoint: String) -> Bearer {
        Bearer::renewed(move |stop| {
            let subject = self.credential_source.read(stop)?;
            let options =
                self.workforce_pool_user_project.as_ref().map(|project| json!({ "userProject": project }).to_string());
            let mut form = vec![
                ("grant_type", "urn:ietf:params:oauth:grant-type:token-exchange"),
                ("requested_token_type", "urn:ietf:params:oauth:token-type:access_token"),
                ("scope", SCOPES[1]),
                ("audience", &self.audience),
                ("subject_token_type", &self.subject_token_type),
                ("subject_token", &subject),
            ];
            form.extend(options.as_deref().map(|options| ("options", options)));
            Grant::new(&address, &endpoint, &form)?.request(stop)
        })
    }
}

impl SubjectSource {
    fn read(&self, stop: &Stop) -> Result<String> {
        let bytes = match (&self.environment_id, &self.file, &self.url) {
            (None, Some(path), _) => std::fs::read(path).context(format!("cannot read {path}"))?,
            (None, _, Some(url)) => {
                let url = Url::parse(url).context("the source of the credentials has a bad URL")?;
                let http = Http::new(&url, PLATFORM_CONNECT_TIMEOUT, None)?;
                let request = |_| {
                    Ok(self
                        .headers
                        .iter()
                        .fold(http.client.get(url.clone()), |request, (name, value)| request.header(name, value)))
                };
                let reply = http.send(Resend::Freely, stop, request)?;
                if reply.status.is_success() { reply.body } else { return Err(reply.refusal()) }
            }
            _ => return Err(unsupported("credentials that are federated from AWS, a program or a certificate")),
        };
        let Some(field) = self.format["subject_token_field_name"].as_str() else {
            return Ok(String::from_utf8_lossy(&bytes).trim().to_string());
        };
        let json: Value = serde_json::from_slice(&bytes).unwrap_or_default();
        json[field]
            .as_str()
            .map(String::from)
            .ok_or_else(|| Error::new(format!("the source of the credentials gave no `{field}`")))
    }
}

fn unsupported(kind: &str) -> Error {
    Error::new(format!("{kind} are not supported"))
        .hint("use a service account's key, or give the output of `gcloud auth print-access-token` as access_token")
}

/// The tokens of the service account that `url` names, which `source` must be allowed to ask for.
fn impersonated(address: &Address, mut source: Bearer, url: &str, delegates: Vec<String>) -> Result<Bearer> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Granted {
        access_token: String,
    }
    let (url, address) = (trusted_url(url)?, address.clone());
    let body = json!({ "scope": SCOPES, "delegates": delegates, "lifetime": format!("{}s", IMPERSONATION_LIFETIME.as_secs()) });
    Ok(Bearer::renewed(move |stop| {
        let (http, token) =
            (Http::new(&url, address.connect_timeout, address.get("ca").as_deref())?, source.token(stop)?);
        let reply =
            http.send(Resend::Freely, stop, |_| Ok(http.client.post(url.clone()).bearer_auth(&token).json(&body)))?;
        let granted: Granted = reply.json().map_err(|error| error.within("cannot impersonate the service account"))?;
        Ok(Token { text: granted.access_token, lifetime: Some(IMPERSONATION_LIFETIME) })
    }))
}

fn from_platform() -> Result<Bearer> {
    let host = variable("GCE_METADATA_HOST").unwrap_or("metadata.google.internal".into());
    let url = Url::parse(&format!("http://{host}/computeMetadata/v1/instance/service-accounts/default/token"));
    let url = url.context("GCE_METADATA_HOST")?;
    Ok(Bearer::renewed(move |stop| {
        Token::from_platform(&url, ("Metadata-Flavor", "Google"), stop).map_err(|error| {
            error
                .rewrite(|said| format!("there is no file of credentials, and the platform gave no token: {said}"))
                .with_hint(SIGN_IN_HINT)
        })
    }))
}
