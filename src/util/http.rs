//! A blocking HTTP client that can be stopped, and that sends a request again only when that is safe.

use std::collections::BTreeMap;
use std::time::Duration;

use reqwest::header::{HeaderMap, RETRY_AFTER};
use reqwest::{Certificate, Client, ClientBuilder, RequestBuilder, Response, StatusCode};
use serde::de::DeserializeOwned;
use tokio::runtime::Runtime;
use url::{Host, Url};

use super::error::{Context, Error, Kind, Result};
use super::keepalive;
use super::phrase::shortened;
use super::stop::Stop;
use super::waiting::{runtime, unless_stopped, unreachable};

/// The waits before each new try, in milliseconds.
const RETRY_WAITS: [u64; 5] = [100, 300, 900, 2_000, 4_000];
const LONGEST_RETRY_WAIT: Duration = Duration::from_secs(30);
/// The longest wait for one reply. The services that are polled all answer sooner than this.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(300);
const MAX_REPLY_BYTES: usize = 1 << 30;

/// When a request may be sent again.
#[derive(Clone, Copy, PartialEq)]
pub enum Resend {
    /// The request changes nothing, or carries an id by which the server recognizes a repeat.
    Freely,
    /// The request is sent again only if the server declined it with HTTP 429.
    IfDeclined,
    Never,
}

pub struct Http {
    pub client: Client,
    runtime: Runtime,
}

pub struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        Some(Host::Domain(name)) => name == "localhost",
        None => false,
    }
}

/// Parses a URL that secrets will be sent to. It must use TLS, unless its host is this machine.
pub fn trusted_url(text: &str) -> Result<Url> {
    let url = Url::parse(text).context(format!("`{text}` is not a URL"))?;
    if url.scheme() == "https" || (url.scheme() == "http" && is_loopback(&url)) {
        Ok(url)
    } else {
        Err(Error::new(format!("`{text}` would be sent secrets without TLS")).hint("use https://"))
    }
}

/// Appends `path` to `base`, keeping any path that `base` already has.
pub fn under(base: &Url, path: &str) -> String {
    format!("{}/{}", base.as_str().trim_end_matches('/'), path.trim_start_matches('/'))
}

impl Http {
    pub fn new(base: &Url, connect_timeout: Duration, ca_file: Option<&str>) -> Result<Self> {
        Self::from_builder(Self::builder(base, connect_timeout, ca_file)?)
    }

    /// `ca_file` is the path of a PEM file with more certificates to trust.
    pub fn builder(base: &Url, connect_timeout: Duration, ca_file: Option<&str>) -> Result<ClientBuilder> {
        // A redirect could carry credentials to another host.
        let mut builder = Client::builder()
            .user_agent(concat!("whydiff/", env!("CARGO_PKG_VERSION")))
            .redirect(reqwest::redirect::Policy::none())
            .tcp_keepalive(keepalive::IDLE)
            .tcp_keepalive_interval(keepalive::INTERVAL)
            .tcp_keepalive_retries(keepalive::PROBES)
            .connect_timeout(connect_timeout);
        if let Some(path) = ca_file {
            let text = std::fs::read(path).context(format!("cannot read {path}"))?;
            builder = builder.tls_certs_merge(Certificate::from_pem_bundle(&text).context(path)?);
        } else if base.scheme() == "http" {
            // Plain HTTP needs no certificates, and loading the system's takes longer than many statements do.
            builder = builder.tls_certs_only([]);
        }
        Ok(if is_loopback(base) { builder.no_proxy() } else { builder })
    }

    pub fn from_builder(builder: ClientBuilder) -> Result<Self> {
        Ok(Self { client: builder.build().map_err(failure)?, runtime: runtime()? })
    }

    pub fn wait<T>(&self, stop: &Stop, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.runtime.block_on(unless_stopped(stop, work))
    }

    /// Sends a request once, and returns the response with its body still unread.
    pub fn open(&self, request: RequestBuilder, stop: &Stop) -> Result<Response> {
        self.wait(stop, async { request.send().await.map_err(failure) })
    }

    pub fn read(&self, mut response: Response, stop: &Stop) -> Result<Reply> {
        let mut reply = Reply { status: response.status(), headers: response.headers().clone(), body: Vec::new() };
        self.wait(stop, async {
            while let Some(chunk) = response.chunk().await.map_err(failure)? {
                reply.body.extend_from_slice(&chunk);
                if reply.body.len() > MAX_REPLY_BYTES {
                    return Err(Error::new("the server sent a page of more than 1 GiB"));
                }
            }
            Ok(reply)
        })
    }

    /// Downloads from a link that a server sent. Such a link is already signed, and no token may be sent to it.
    pub fn get_link(&self, link: &str, headers: &BTreeMap<String, String>, stop: &Stop) -> Result<Reply> {
        let url = trusted_url(link).map_err(|_| Error::new("the server sent a link without TLS"))?;
        let request = |_| {
            Ok(headers.iter().fold(self.client.get(url.clone()), |request, (name, value)| request.header(name, value)))
        };
        self.send(Resend::Freely, stop, request).map_err(|error| match error.kind {
            Kind::Unreachable => error
                .within(url.host_str().unwrap_or_default())
                .with_hint("large results come from the warehouse's cloud storage, which a firewall may block"),
            _ => error,
        })
    }

    /// Sends a request, and retries as far as `resend` allows. `request` builds each try, and is told whether an
    /// earlier one may have reached the server. The last reply is returned, whatever its status.
    pub fn send(
        &self,
        resend: Resend,
        stop: &Stop,
        mut request: impl FnMut(bool) -> Result<RequestBuilder>,
    ) -> Result<Reply> {
        let mut waits = RETRY_WAITS.into_iter().map(Duration::from_millis);
        let mut is_repeat = false;
        loop {
            let result = self
                .open(request(is_repeat)?.timeout(ANSWER_TIMEOUT), stop)
                .and_then(|response| self.read(response, stop));
            let may_resend = match &result {
                Ok(reply) if reply.status == StatusCode::TOO_MANY_REQUESTS => resend != Resend::Never,
                Ok(reply) => resend == Resend::Freely && reply.is_outage(),
                Err(error) => resend == Resend::Freely && error.kind == Kind::Transient,
            };
            if !may_resend {
                return result;
            }
            let Some(wait) = waits.next() else { return result };
            let retry_after = result.ok().and_then(|reply| reply.retry_after());
            stop.sleep(retry_after.unwrap_or(wait).min(LONGEST_RETRY_WAIT))?;
            is_repeat = true;
        }
    }
}

impl Reply {
    fn is_outage(&self) -> bool {
        matches!(self.status.as_u16(), 500 | 502..=504)
    }

    fn retry_after(&self) -> Option<Duration> {
        self.headers.get(RETRY_AFTER)?.to_str().ok()?.parse().ok().map(Duration::from_secs)
    }

    /// Parses the body of a successful reply. Any other reply becomes an error.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        if !self.status.is_success() {
            return Err(self.refusal());
        }
        // The parser's own message is left out, because it may quote a value or a token.
        serde_json::from_slice(&self.body).map_err(|cause| {
            Error::new(format!("the server's answer is not as its API describes, at column {}", cause.column()))
                .hint("check that the URL names the right server")
        })
    }

    /// The error for a failed reply. Its message is taken from the JSON fields that APIs commonly use, or is the body.
    pub fn refusal(&self) -> Error {
        let json: serde_json::Value = serde_json::from_slice(&self.body).unwrap_or_default();
        let pointers = ["/error/message", "/message", "/error_description", "/error"];
        let message = pointers.iter().find_map(|pointer| json.pointer(pointer)?.as_str().map(str::to_string));
        let message = message.unwrap_or_else(|| String::from_utf8_lossy(&self.body).into_owned());
        let error = Error::new(format!("{} (HTTP {})", shortened(message.trim(), 1_000), self.status.as_u16()));
        match self.status.as_u16() {
            401 => error.of_kind(Kind::Denied).hint("check the credentials, and that they have not expired"),
            429 | 502..=504 => error.of_kind(Kind::Transient),
            _ => error,
        }
    }
}

/// Converts an error of reqwest. The URL is left out, since a link to a result is itself a secret.
pub fn failure(cause: reqwest::Error) -> Error {
    let cause = cause.without_url();
    let chain = std::iter::successors(Some(&cause as &dyn std::error::Error), |error| error.source());
    let deepest = chain.last().map(ToString::to_string).unwrap_or_default();
    if cause.is_builder() {
        Error::new(format!("the request cannot be made: {deepest}"))
    } else if cause.is_connect() && (deepest.contains("certificate") || deepest.contains("corrupt message")) {
        Error::new(format!("TLS failed: {deepest}"))
            .hint("check that the server has TLS, and name its authority with `ca=FILE`")
    } else if cause.is_connect() {
        unreachable(deepest)
    } else {
        Error::new(format!("the connection was lost ({deepest})")).of_kind(Kind::Transient)
    }
}
