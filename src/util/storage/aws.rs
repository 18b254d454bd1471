//! A client for S3. `object_store` reads AWS's variables, and this file adds its profiles.

use std::collections::HashMap;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::Arc;

use configparser::ini::Ini;
use jiff::{SignedDuration, Timestamp};
use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey as Key, AwsCredential, resolve_bucket_region};
use object_store::{ClientOptions, CredentialProvider, StaticCredentialProvider};
use serde::Deserialize;
use tokio::sync::Mutex;

use super::errors::{as_store_error, explain};
use super::runtime;
use super::stores::{Granted, TIMEOUTS, retries, variable};
use crate::util::error::{Context, Error, Kind, Result};
use crate::util::phrase::shortened;
use crate::util::stop::Stop;
use crate::util::waiting::unless_stopped;

type Provider = Arc<dyn CredentialProvider<Credential = AwsCredential>>;

/// Credentials that expire sooner than this are asked for again.
const RENEWAL_MARGIN: SignedDuration = SignedDuration::from_mins(2);

pub fn open(bucket: &str, granted: &Granted, stop: &Stop) -> Result<AmazonS3> {
    let builder = AmazonS3Builder::from_env().with_bucket_name(bucket).with_retry(retries());
    let mut builder =
        TIMEOUTS.into_iter().fold(builder, |builder, (key, value)| builder.with_config(Key::Client(key), value));
    let profile = Profile::read(None)?;
    let own = |key: Key| builder.get_config_value(&key);
    let endpoint = granted
        .get("s3.endpoint")
        .cloned()
        .or(own(Key::S3Endpoint))
        .or(own(Key::Endpoint))
        .or(profile.get("endpoint_url"));
    let region = granted
        .get("s3.region")
        .or(granted.get("client.region"))
        .cloned()
        .or(own(Key::Region))
        .or(profile.get("region"));
    builder = with_credentials(builder, granted, &profile)?;
    builder = match (endpoint, region) {
        (Some(endpoint), region) => {
            let builder = builder.with_allow_http(endpoint.starts_with("http:")).with_config(Key::S3Endpoint, endpoint);
            region.into_iter().fold(builder, AmazonS3Builder::with_region)
        }
        // AWS's own tools follow a bucket to its region, whichever one is configured.
        (None, region) => {
            bucket_region(bucket, stop)?.or(region).into_iter().fold(builder, AmazonS3Builder::with_region)
        }
    };
    builder.build().map_err(|cause| explain(&cause))
}

pub(super) fn with_credentials(
    builder: AmazonS3Builder,
    granted: &Granted,
    profile: &Profile,
) -> Result<AmazonS3Builder> {
    let provider = credentials(&builder, granted, profile)?;
    let builder = provider.into_iter().fold(builder, AmazonS3Builder::with_credentials);
    Ok(match variable("AWS_EC2_METADATA_SERVICE_ENDPOINT") {
        Some(service) => builder.with_metadata_endpoint(service.trim_end_matches('/')),
        None => builder,
    })
}

fn bucket_region(bucket: &str, stop: &Stop) -> Result<Option<String>> {
    runtime()?
        .block_on(unless_stopped(stop, async { Ok(resolve_bucket_region(bucket, &ClientOptions::new()).await.ok()) }))
}

/// The credentials, unless they are left for `object_store` to find. The order is that of AWS's own tools.
fn credentials(builder: &AmazonS3Builder, granted: &Granted, profile: &Profile) -> Result<Option<Provider>> {
    let fixed = |[key_id, secret_key, token]: [Option<String>; 3]| {
        Some(Arc::new(StaticCredentialProvider::new(AwsCredential { key_id: key_id?, secret_key: secret_key?, token }))
            as Provider)
    };
    let has = |key: Key| builder.get_config_value(&key).is_some_and(|value| !value.is_empty() && value != "false");
    if let Some(own) =
        fixed(["s3.access-key-id", "s3.secret-access-key", "s3.session-token"].map(|name| granted.get(name).cloned()))
    {
        return Ok(Some(own));
    }
    if !profile.is_required && [Key::AccessKeyId, Key::WebIdentityTokenFile, Key::SkipSignature].into_iter().any(has) {
        return Ok(None);
    }
    // Such a profile may hold keys too, but they are those of another identity.
    if ["role_arn", "sso_session", "sso_start_url", "login_session", "credential_process"]
        .iter()
        .any(|name| profile.get(name).is_some())
    {
        return Ok(Some(Arc::new(Exported { profile: profile.clone(), last: Mutex::default() })));
    }
    let of_profile =
        fixed(["aws_access_key_id", "aws_secret_access_key", "aws_session_token"].map(|name| profile.get(name)));
    let has_role = has(Key::ContainerCredentialsRelativeUri)
        || has(Key::ContainerCredentialsFullUri)
        || !variable("AWS_EC2_METADATA_DISABLED").is_some_and(|value| value.eq_ignore_ascii_case("true"));
    if of_profile.is_none() && profile.is_required {
        return Err(Error::new(format!("the AWS profile `{}` has no credentials", profile.name)).of_kind(Kind::Denied));
    }
    if of_profile.is_none() && !has_role {
        return Err(Error::new("no credentials were found")
            .hint("set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY; for a public bucket, AWS_SKIP_SIGNATURE=true")
            .of_kind(Kind::Denied));
    }
    Ok(of_profile)
}

#[derive(Clone)]
pub(super) struct Profile {
    name: String,
    /// It was named for this connection, so no variable may put another identity in its place.
    is_required: bool,
    settings: HashMap<String, Option<String>>,
}

impl Profile {
    pub fn read(required: Option<String>) -> Result<Self> {
        let is_required = required.is_some();
        let named = required.or_else(|| variable("AWS_PROFILE")).or_else(|| variable("AWS_DEFAULT_PROFILE"));
        let name = named.clone().unwrap_or("default".into());
        let mut sections = Vec::new();
        for (file, override_variable, prefix) in
            [("config", "AWS_CONFIG_FILE", "profile "), ("credentials", "AWS_SHARED_CREDENTIALS_FILE", "")]
        {
            let path = variable(override_variable)
                .map(PathBuf::from)
                .or_else(|| Some(std::env::home_dir()?.join(".aws").join(file)));
            let Some(path) = path.filter(|path| path.is_file()) else { continue };
            let mut parser = Ini::new_cs();
            parser.set_inline_comment_symbols(Some(&[]));
            parser.set_multiline(true);
            let mut all = parser.load(&path).context(format!("cannot read {}", path.display()))?;
            let section = all.remove(&format!("{prefix}{name}"));
            sections.extend(if name == "default" { section.or(all.remove("default")) } else { section });
        }
        if named.is_some() && sections.is_empty() {
            return Err(Error::new(format!("AWS's files have no profile `{name}`"))
                .hint(if is_required { "check its name" } else { "check AWS_PROFILE" })
                .of_kind(Kind::Denied));
        }
        Ok(Self { name, is_required, settings: sections.into_iter().flatten().collect() })
    }

    pub fn get(&self, name: &str) -> Option<String> {
        self.settings.get(name)?.clone()
    }

    /// Runs the profile's `credential_process`. Single sign-on and roles are left to AWS's own command.
    fn export(&self) -> Result<Answer> {
        let process = if self.get("role_arn").is_none() { self.get("credential_process") } else { None };
        let (program, arguments) = match process {
            Some(line) if cfg!(windows) => ("cmd", vec!["/C".to_string(), line]),
            Some(line) => ("sh", vec!["-c".to_string(), line]),
            None => ("aws", ["configure", "export-credentials", "--profile", &self.name].map(String::from).into()),
        };
        let output = Command::new(program)
            .args(arguments)
            .stdin(Stdio::null())
            .output()
            .context(format!("cannot run `{program}`"))?;
        // The parser's message is left out, since it may quote a key.
        let answer = if output.status.success() { serde_json::from_slice(&output.stdout).ok() } else { None };
        answer.ok_or_else(|| {
            Error::new(format!(
                "its command gave no credentials: {}",
                shortened(String::from_utf8_lossy(&output.stderr).trim(), 300)
            ))
        })
    }
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Answer {
    access_key_id: String,
    secret_access_key: String,
    session_token: Option<String>,
    expiration: Option<String>,
}

/// The credentials that a command gives for a profile.
struct Exported {
    profile: Profile,
    last: Mutex<Option<Answer>>,
}

impl std::fmt::Debug for Exported {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.profile.name.fmt(f)
    }
}

#[async_trait::async_trait]
impl CredentialProvider for Exported {
    type Credential = AwsCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<AwsCredential>> {
        let mut last = self.last.lock().await;
        let expiry = |answer: &Answer| answer.expiration.as_ref()?.parse::<Timestamp>().ok();
        let answer = match last
            .clone()
            .filter(|own| expiry(own).is_none_or(|end| Timestamp::now().duration_until(end) > RENEWAL_MARGIN))
        {
            Some(answer) => answer,
            None => {
                let profile = self.profile.clone();
                tokio::task::spawn_blocking(move || profile.export()).await?.map_err(|error| {
                    let error = error.within(format!("the AWS profile `{}`", self.profile.name)).of_kind(Kind::Denied);
                    as_store_error(
                        error.hint("a profile with single sign-on or a role needs AWS's command; try `aws sso login`"),
                    )
                })?
            }
        };
        let Answer { access_key_id, secret_access_key, session_token, .. } = last.insert(answer).clone();
        Ok(Arc::new(AwsCredential { key_id: access_key_id, secret_key: secret_access_key, token: session_token }))
    }
}
