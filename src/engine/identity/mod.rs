//! Signing in to cloud services: getting tokens, and new ones before they expire.

pub mod browser;
pub mod databricks;
pub mod entra;
pub mod google;
mod keys;
mod per_process;
pub mod redshift;
pub mod snowflake;
pub mod snowflake_connections;
pub mod snowflake_login;

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde::Deserialize;
use url::Url;

use super::address::Address;
use crate::util::error::{Context, Error, Kind, Result};
use crate::util::http::{Http, Reply, Resend, trusted_url};
use crate::util::phrase::shortened;
use crate::util::stop::Stop;

/// The wait for a cloud platform's token service is short, because the service is either local or absent.
const PLATFORM_CONNECT_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Token {
    pub text: String,
    lifetime: Option<Duration>,
}

/// Marks a failure to sign in as one that no later statement can get past.
pub fn denied(error: Error) -> Error {
    let kind = if error.kind == Kind::Final { Kind::Denied } else { error.kind };
    error.of_kind(kind).within("cannot sign in")
}

/// Runs a vendor's own command, and returns what it printed.
fn output_of(command: &mut Command) -> Result<Vec<u8>> {
    let name = command.get_program().to_string_lossy().into_owned();
    let output = command.stdin(Stdio::null()).output().context(format!("cannot run `{name}`"))?;
    if !output.status.success() {
        return Err(Error::new(shortened(String::from_utf8_lossy(&output.stderr).trim(), 300)));
    }
    Ok(output.stdout)
}

type Source = Box<dyn FnMut(&Stop) -> Result<Token> + Send>;

/// A bearer token, which is renewed before it expires unless the user gave it.
pub struct Bearer {
    /// How to get a new token, or `None` for a token that the user gave.
    source: Option<Source>,
    /// The token in use, and the time at which to renew it.
    current: Option<(String, Option<Instant>)>,
}

impl Bearer {
    pub fn fixed(token: String) -> Self {
        Self { source: None, current: Some((token, None)) }
    }

    fn renewed(source: impl FnMut(&Stop) -> Result<Token> + Send + 'static) -> Self {
        Self { source: Some(Box::new(source)), current: None }
    }

    pub fn token(&mut self, stop: &Stop) -> Result<String> {
        let is_stale =
            self.current.as_ref().is_none_or(|(_, until)| until.is_some_and(|until| until <= Instant::now()));
        if is_stale && let Some(source) = self.source.as_mut() {
            let token = source(stop).map_err(denied)?;
            let renew_at = token.lifetime.and_then(|lifetime| Instant::now().checked_add(lifetime / 5 * 4));
            self.current = Some((token.text, renew_at));
        }
        Ok(self.current.as_ref().map(|(text, _)| text.clone()).unwrap_or_default())
    }

    /// Drops a token that was refused. Returns whether another can be had.
    pub fn forget(&mut self) -> bool {
        self.source.is_some() && self.current.take().is_some()
    }
}

impl Token {
    /// Reads the token in the reply of an OAuth 2 service. Some services write the lifetime as text.
    fn from_reply(reply: &Reply) -> Result<Self> {
        #[derive(Deserialize)]
        struct Granted {
            access_token: String,
            #[serde(default)]
            expires_in: serde_json::Value,
        }
        let Granted { access_token, expires_in } = reply.json()?;
        let seconds = expires_in.as_u64().or_else(|| expires_in.as_str()?.parse().ok());
        Ok(Self { text: access_token, lifetime: seconds.map(Duration::from_secs) })
    }

    /// Asks the cloud platform that this process runs on for a token. The request must not go through a proxy.
    fn from_platform(url: &Url, header: (&str, &str), stop: &Stop) -> Result<Self> {
        let http = Http::from_builder(Http::builder(url, PLATFORM_CONNECT_TIMEOUT, None)?.no_proxy())?;
        Self::from_reply(
            &http.send(Resend::Freely, stop, |_| Ok(http.client.get(url.clone()).header(header.0, header.1)))?,
        )
    }
}

/// A request to an OAuth 2 token service.
#[derive(Clone)]
pub struct Grant {
    pub address: Address,
    pub endpoint: Url,
    pub form: Vec<(String, String)>,
    /// An id and a secret, for a service that wants them in a header.
    pub client: Option<(String, String)>,
}

impl Grant {
    pub fn new(address: &Address, endpoint: &str, form: &[(&str, &str)]) -> Result<Self> {
        let form = form.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
        Ok(Self { address: address.clone(), endpoint: trusted_url(endpoint)?, form, client: None })
    }

    fn request(&self, stop: &Stop) -> Result<Token> {
        Token::from_reply(&self.send(stop)?)
    }

    fn send(&self, stop: &Stop) -> Result<Reply> {
        let http = Http::new(&self.endpoint, self.address.connect_timeout, self.address.get("ca").as_deref())?;
        let request = |_| {
            let mut request = http.client.post(self.endpoint.clone()).form(&self.form);
            if let Some((id, secret)) = &self.client {
                request = request.basic_auth(id, Some(secret));
            }
            Ok(request)
        };
        http.send(Resend::Freely, stop, request)
    }

    pub fn into_bearer(self) -> Bearer {
        Bearer::renewed(move |stop| self.request(stop))
    }
}
