//! Parsing a server's URL into its host, credentials, path and parameters.

use std::collections::BTreeMap;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use url::Url;

use crate::spec::Connection;
use crate::util::error::{Context, Error, Result};
use crate::util::phrase::suggestion;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
/// The parameters that every server's URL takes.
const COMMON: [&str; 2] = ["connect_timeout", "dialect"];

#[derive(Clone)]
pub struct Address {
    url: Url,
    parameters: BTreeMap<String, String>,
    /// The settings of a profile in one of the vendor's own files. The URL overrides them.
    defaults: BTreeMap<String, String>,
    /// How long to wait for a connection.
    pub connect_timeout: Duration,
}

fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

/// Reads an environment variable. An empty one counts as not set.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

impl Address {
    /// Parses the URL, and refuses a parameter that is neither common nor in `known`. The driver would ignore it, and a
    /// misspelled TLS option must not quietly give a plain connection.
    pub fn new(connection: &Connection, known: &[&str]) -> Result<Self> {
        let (address, known) = (Self::with_any_parameters(connection)?, [known, &COMMON].concat());
        match address.parameters.keys().find(|name| !known.contains(&name.as_str())) {
            Some(name) => Err(Error::new(format!("the URL has an unknown parameter `{name}`")).hint(suggestion(
                name,
                &known,
                "parameters",
            ))),
            None => Ok(address),
        }
    }

    /// Parses the URL without checking the names of its parameters. A `+` is not decoded as a space, since people paste
    /// secrets without encoding them.
    pub fn with_any_parameters(connection: &Connection) -> Result<Self> {
        let url = Url::parse(connection.secret_url()).context("the URL is malformed")?;
        let pairs = url.query().unwrap_or_default().split('&').filter(|pair| !pair.is_empty());
        let parameters: BTreeMap<String, String> = pairs
            .map(|pair| pair.split_once('=').unwrap_or((pair, "")))
            .map(|(name, value)| (decoded(name), decoded(value)))
            .collect();
        let seconds = parameters.get("connect_timeout").map(|seconds| seconds.parse::<u16>()).transpose();
        let timeout = seconds.context("connect_timeout")?.map(|seconds| Duration::from_secs(seconds.max(1).into()));
        Ok(Self { url, parameters, defaults: BTreeMap::new(), connect_timeout: timeout.unwrap_or(CONNECT_TIMEOUT) })
    }

    /// `defaults` are named as parameters are, or `host`, `user` and `password`.
    pub fn with_defaults(self, defaults: BTreeMap<String, String>) -> Self {
        Self { defaults, ..self }
    }

    /// Text that is the same for two addresses only if they sign in alike. It holds secrets.
    pub fn secret_identity(&self) -> String {
        format!("{} {:?}", self.url, self.defaults)
    }

    /// The URL with only these parameters, for a library that parses the URL itself.
    pub fn driver_url(&self, known: &[&str]) -> Url {
        let mut url = self.url.clone();
        let own = self.url.query_pairs().filter(|(name, _)| known.contains(&name.as_ref()));
        url.query_pairs_mut().clear().extend_pairs(own);
        url
    }

    /// All but the parameters that are whydiff's own.
    #[cfg(feature = "odbc")]
    pub fn driver_parameters(&self) -> impl Iterator<Item = (&String, &String)> {
        self.parameters.iter().filter(|(name, _)| !COMMON.contains(&name.as_str()))
    }

    pub fn get(&self, name: &str) -> Option<String> {
        self.parameters.get(name).or(self.defaults.get(name)).cloned()
    }

    /// The value of a parameter, or else of the environment variable that the engine's own tools use for it.
    pub fn setting(&self, name: &str, usual_variable: &str) -> Option<String> {
        self.get(name).or_else(|| variable(usual_variable))
    }

    pub fn flag(&self, name: &str) -> Result<Option<bool>> {
        let read = |value: String| match value.to_ascii_lowercase().as_str() {
            "true" | "yes" | "1" => Ok(true),
            "false" | "no" | "0" => Ok(false),
            _ => Err(Error::new(format!("`{name}` must be true or false"))),
        };
        self.get(name).map(read).transpose()
    }

    /// The tag that marks whydiff's statements in the engine's query history.
    pub fn tag(&self) -> String {
        self.get("query_tag").unwrap_or("whydiff".to_string())
    }

    pub fn user(&self) -> Option<String> {
        Some(decoded(self.url.username())).filter(|user| !user.is_empty()).or(self.defaults.get("user").cloned())
    }

    pub fn password(&self) -> Option<String> {
        self.url.password().map(decoded).or(self.defaults.get("password").cloned())
    }

    pub fn host(&self) -> Result<String> {
        self.url
            .host_str()
            .filter(|host| !host.is_empty())
            .map(decoded)
            .or(self.defaults.get("host").cloned())
            .ok_or_else(|| Error::new("the URL has no host"))
    }

    pub fn port(&self) -> Option<u16> {
        self.url.port()
    }

    /// The segment of the URL's path at `index`, counting from 0.
    pub fn part(&self, index: usize) -> Option<String> {
        self.url.path_segments()?.nth(index).filter(|part| !part.is_empty()).map(decoded)
    }

    /// The root URL of a server that speaks HTTP. `ports` are its default ports, first without TLS and then with it.
    pub fn origin(&self, has_tls: bool, ports: [u16; 2]) -> Result<Url> {
        let (scheme, port) = if has_tls { ("https", ports[1]) } else { ("http", ports[0]) };
        Url::parse(&format!("{scheme}://{}:{}", self.host()?, self.port().unwrap_or(port)))
            .context("the host is malformed")
    }
}
