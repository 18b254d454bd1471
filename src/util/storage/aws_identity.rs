//! Signing requests to other AWS services than S3, with the same credentials.

use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey as Key, AwsAuthorizer, AwsCredentialProvider};
use object_store::client::HttpRequest;
use reqwest::Method;
use reqwest::header::HeaderMap;
use url::Url;

use super::aws::{Profile, with_credentials};
use super::stores::Granted;
use super::{explain, runtime};
use crate::util::error::{Context, Result};
use crate::util::stop::Stop;
use crate::util::waiting::unless_stopped;

pub struct AwsIdentity {
    provider: AwsCredentialProvider,
    /// The region that the variables or the profile give.
    pub region: Option<String>,
}

impl AwsIdentity {
    /// Takes `keys`, or else the named profile, or else the identity that AWS's own tools would take.
    pub fn find(profile: Option<String>, keys: Option<(String, String)>) -> Result<Self> {
        let (from_variables, profile) = (AmazonS3Builder::from_env(), Profile::read(profile)?);
        let region = from_variables.get_config_value(&Key::Region).or(profile.get("region"));
        let granted: Granted = keys
            .into_iter()
            .flat_map(|(id, secret)| [("s3.access-key-id".into(), id), ("s3.secret-access-key".into(), secret)])
            .collect();
        // `object_store` finds credentials only for a bucket. This one is never contacted.
        let store = with_credentials(from_variables.with_bucket_name("unused"), &granted, &profile)?.build();
        Ok(Self { provider: store.map_err(|cause| explain(&cause))?.credentials().clone(), region })
    }

    /// Returns `headers`, with those that sign a POST of `body`.
    pub fn sign_post(
        &self,
        url: &Url,
        (service, region): (&str, &str),
        headers: &[(&'static str, &str)],
        body: &str,
        stop: &Stop,
    ) -> Result<HeaderMap> {
        let credential = async { self.provider.get_credential().await.map_err(|cause| explain(&cause)) };
        let credential = runtime()?.block_on(unless_stopped(stop, credential))?;
        let mut request = HttpRequest::new(body.to_string().into());
        (*request.method_mut(), *request.uri_mut()) = (Method::POST, url.as_str().parse().context(url)?);
        for (name, value) in headers {
            request.headers_mut().insert(*name, value.parse().context(name)?);
        }
        AwsAuthorizer::new(&credential, service, region).try_authorize(&mut request, None).context("cannot sign")?;
        Ok(request.into_parts().0.headers)
    }
}
