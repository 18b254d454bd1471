//! A running `whydiff serve`, and requests to it.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command};

use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use serde_json::{Value, json};

use super::{Folder, http};

pub const SECRET: &str = "a secret of thirty-two characters";

/// The status and the body. `line` is a method and a URL.
pub fn request(line: &str, token: &str, body: Option<&Value>) -> (u16, String) {
    let (method, url) = line.split_once(' ').unwrap();
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
    let request =
        body.into_iter().fold(client.request(method.parse().unwrap(), url), |request, body| request.json(body));
    let request = if token.is_empty() { request } else { request.bearer_auth(token) };
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
        let response = request.send().await.unwrap();
        (response.status().as_u16(), response.text().await.unwrap())
    })
}

/// What `whydiff token` prints with these arguments.
pub fn token(folder: &Folder, arguments: &[&str]) -> String {
    let output = folder.command(&[&["token"], arguments].concat()).env("WHYDIFF_JWT_SECRET", SECRET).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap().trim().to_string()
}

/// An identity provider on loopback, which publishes one RSA key.
pub struct Provider {
    key: EncodingKey,
    server: http::Server,
}

impl Provider {
    pub fn start() -> Self {
        let pem = Command::new("openssl").args(["genrsa", "2048"]).output().unwrap().stdout;
        let key = EncodingKey::from_rsa_pem(&pem).unwrap();
        let mut public = json!(Jwk::from_encoding_key(&key, Algorithm::RS256).unwrap());
        public["kid"] = "one".into();
        let set = json!({ "keys": [{ "kty": "unheard of" }, public] });
        Self { key, server: http::Server::start(move |_, _| http::ok(set.clone())) }
    }

    /// The line for `[server]` that names its key set.
    pub fn keys(&self) -> String {
        format!("keys = '{}/keys'", self.server.url)
    }

    pub fn token(&self, algorithm: Algorithm, mut claims: Value) -> String {
        claims["exp"] = (jsonwebtoken::get_current_timestamp() + 600).into();
        jsonwebtoken::encode(&Header { kid: Some("one".into()), ..Header::new(algorithm) }, &claims, &self.key).unwrap()
    }
}

pub struct Served {
    pub child: Child,
    pub url: String,
    pub token: String,
}

impl Served {
    /// With the folder's `whydiff.toml`.
    pub fn start(folder: &Folder) -> Self {
        Self::start_at(folder, "127.0.0.1:0")
    }

    pub fn start_at(folder: &Folder, address: &str) -> Self {
        let token = token(folder, &["--subject", "ci"]);
        let mut child =
            folder.command(&["serve", "--listen", address]).env("WHYDIFF_JWT_SECRET", SECRET).spawn().unwrap();
        let line = BufReader::new(child.stderr.as_mut().unwrap()).lines().next().unwrap().unwrap();
        let url = line.strip_prefix("Listening on ").unwrap_or_else(|| panic!("{line}")).to_string();
        Self { child, url, token }
    }

    /// `line` is a method and a path.
    pub fn call(&self, line: &str, body: Option<&Value>) -> (u16, Value) {
        self.call_as(&self.token, line, body)
    }

    pub fn call_as(&self, token: &str, line: &str, body: Option<&Value>) -> (u16, Value) {
        let (status, text) = request(&line.replacen(" /", &format!(" {}/", self.url), 1), token, body);
        (status, serde_json::from_str(&text).unwrap_or(text.into()))
    }

    pub fn submit(&self, spec: &Value) -> String {
        let (status, job) = self.call("POST /v1/diffs", Some(spec));
        assert_eq!(status, 202, "{job}");
        job["id"].as_str().unwrap().to_string()
    }

    /// The stream of events ends when the job does.
    pub fn finish(&self, id: &str) -> Value {
        self.call(&format!("GET /v1/diffs/{id}/events"), None);
        self.call(&format!("GET /v1/diffs/{id}"), None).1
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
