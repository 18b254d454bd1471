//! A client for each cloud, set up from the variables and files that the cloud's own tools read.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use object_store::azure::{AzureConfigKey, MicrosoftAzureBuilder};
use object_store::gcp::GoogleCloudStorageBuilder;
use object_store::http::HttpBuilder;
use object_store::{ClientConfigKey, ClientOptions, ObjectStore, RetryConfig};

use super::{aws, explain};
use crate::util::error::Result;
use crate::util::stop::Stop;

pub(super) type Granted = BTreeMap<String, String>;

pub(super) fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// A request is tried again after a lost connection, a 5xx or a 429, and a download goes on from where it broke off.
pub(super) fn retries() -> RetryConfig {
    RetryConfig { max_retries: 6, retry_timeout: Duration::from_secs(120), ..RetryConfig::default() }
}

/// A slow link must not fail a transfer, so the limit on a whole request is far above the one on a silence.
pub(super) const TIMEOUTS: [(ClientConfigKey, &str); 2] =
    [(ClientConfigKey::Timeout, "1day"), (ClientConfigKey::ReadTimeout, "60s")];

pub fn open(bucket_url: &str, granted: &Granted, stop: &Stop) -> Result<Arc<dyn ObjectStore>> {
    match bucket_url.split_once("://").unwrap_or_default() {
        ("s3" | "s3a", bucket) => return Ok(Arc::new(aws::open(bucket, granted, stop)?)),
        ("gs" | "gcs", bucket) => google(bucket, granted).build().map(|store| Arc::new(store) as _),
        ("http" | "https", _) => web(bucket_url).build().map(|store| Arc::new(store) as _),
        _ => azure(bucket_url, granted).build().map(|store| Arc::new(store) as _),
    }
    .map_err(|cause| explain(&cause))
}

fn web(url: &str) -> HttpBuilder {
    let options =
        TIMEOUTS.into_iter().fold(ClientOptions::new(), |options, (key, value)| options.with_config(key, value));
    HttpBuilder::new()
        .with_url(url)
        .with_retry(retries())
        .with_client_options(options.with_allow_http(url.starts_with("http:")))
}

fn google(bucket: &str, granted: &Granted) -> GoogleCloudStorageBuilder {
    use object_store::gcp::GoogleConfigKey::Client;
    let builder = GoogleCloudStorageBuilder::from_env().with_bucket_name(bucket).with_retry(retries());
    let mut builder =
        TIMEOUTS.into_iter().fold(builder, |builder, (key, value)| builder.with_config(Client(key), value));
    if let Some(host) = variable("STORAGE_EMULATOR_HOST") {
        let url = if host.contains("://") { host } else { format!("http://{host}") };
        builder = builder
            .with_base_url(&url)
            .with_skip_signature(true)
            .with_config(Client(ClientConfigKey::AllowHttp), "true");
    }
    granted.get("gcs.oauth2.token").into_iter().fold(builder, |builder, token| builder.with_bearer_token(token))
}

fn azure(url: &str, granted: &Granted) -> MicrosoftAzureBuilder {
    let builder = MicrosoftAzureBuilder::from_env().with_url(url).with_retry(retries());
    let mut builder = TIMEOUTS
        .into_iter()
        .fold(builder, |builder, (key, value)| builder.with_config(AzureConfigKey::Client(key), value));
    for (key, value) in azure_settings() {
        builder = builder.with_config(key, value);
    }
    let is_for_account =
        |name: &str| name.strip_prefix("adls.sas-token.").is_some_and(|host| url.contains(&format!("@{host}")));
    if let Some((_, token)) = granted.iter().find(|(name, _)| is_for_account(name)) {
        builder = builder.with_config(AzureConfigKey::SasKey, token);
    }
    let is_plain =
        builder.get_config_value(&AzureConfigKey::Endpoint).is_some_and(|endpoint| endpoint.starts_with("http:"));
    // The command is asked only if no key, token or service principal is set, and then in place of a managed identity.
    let has_command = variable("PATH").is_some_and(|path| {
        std::env::split_paths(&path).any(|folder| ["az", "az.cmd"].iter().any(|name| folder.join(name).is_file()))
    });
    let builder = if has_command { builder.with_use_azure_cli(true) } else { builder };
    if is_plain { builder.with_allow_http(true) } else { builder }
}

/// The variables of Azure's own command that `object_store` does not read.
fn azure_settings() -> Vec<(AzureConfigKey, String)> {
    let of_part = |part: &str| {
        let (name, value) = part.trim().split_once('=')?;
        let key = match name {
            "AccountName" => AzureConfigKey::AccountName,
            "AccountKey" => AzureConfigKey::AccessKey,
            "SharedAccessSignature" => AzureConfigKey::SasKey,
            "BlobEndpoint" => AzureConfigKey::Endpoint,
            "UseDevelopmentStorage" => AzureConfigKey::UseEmulator,
            _ => return None,
        };
        Some((key, value.to_string()))
    };
    let named =
        [(AzureConfigKey::AccountName, "AZURE_STORAGE_ACCOUNT"), (AzureConfigKey::AccessKey, "AZURE_STORAGE_KEY")];
    let connection_string = variable("AZURE_STORAGE_CONNECTION_STRING").unwrap_or_default();
    named
        .into_iter()
        .filter_map(|(key, name)| Some((key, variable(name)?)))
        .chain(connection_string.split(';').filter_map(of_part))
        .collect()
}
