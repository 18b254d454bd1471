//! Signing in through a person's browser, which the service then sends back to a port on this machine.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, TcpListener};
use std::pin::pin;
use std::time::{Duration, Instant};

use axum::extract::Query;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use futures_util::future::{Either, select};
use sha2::{Digest, Sha256};
use url::Url;
use uuid::Uuid;

use super::per_process::PerProcess;
use super::{Bearer, Grant, Token};
use crate::util::error::{Context, Error, Result};
use crate::util::http::trusted_url;
use crate::util::stop::Stop;
use crate::util::waiting::{runtime, unless_stopped};

const SIGN_IN_TIMEOUT: Duration = Duration::from_secs(300);
/// Time for the page to reach the browser before the port closes.
const LAST_REPLY: Duration = Duration::from_millis(100);

type Fields = BTreeMap<String, String>;

pub struct Redirect {
    listener: TcpListener,
    pub port: u16,
}

impl Redirect {
    /// With the port 0, any free one is taken.
    pub fn listen(port: u16) -> Result<Self> {
        let listen = || {
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
            listener.set_nonblocking(true)?;
            Ok::<_, std::io::Error>(Self { port: listener.local_addr()?.port(), listener })
        };
        listen().context(format!("cannot wait for the browser on port {port}"))
    }

    /// Opens `link`, and returns the query of the first request that `is_answer`. Browsers make others, as for icons.
    pub fn follow(self, link: &Url, is_answer: impl Fn(&Fields) -> bool, stop: &Stop) -> Result<Fields> {
        eprintln!("Sign in with your browser. If none opens, go to this link on this machine:\n{link}");
        let link = link.to_string();
        // A browser in the terminal does not return until it is closed.
        std::thread::spawn(move || webbrowser::open(&link));
        let (sender, mut requests) = tokio::sync::mpsc::unbounded_channel();
        let page = move |Query(fields): Query<Fields>| async move {
            let _ = sender.send(fields);
            "You can close this page, and go back to whydiff."
        };
        let answer = async {
            while let Some(fields) = requests.recv().await {
                if is_answer(&fields) {
                    tokio::time::sleep(LAST_REPLY).await;
                    return Some(fields);
                }
            }
            None
        };
        runtime()?.block_on(unless_stopped(stop, async {
            let listener = tokio::net::TcpListener::from_std(self.listener).context("cannot wait for the browser")?;
            let server = axum::serve(listener, axum::Router::new().fallback(page)).into_future();
            match select(pin!(server), pin!(tokio::time::timeout(SIGN_IN_TIMEOUT, answer))).await {
                Either::Right((Ok(Some(fields)), _)) => Ok(fields),
                _ => Err(Error::new("nobody signed in through the browser within five minutes")),
            }
        }))
    }
}

/// OAuth's authorization code flow, with PKCE. https://www.rfc-editor.org/rfc/rfc7636
pub struct AuthorizationCode {
    pub authorize: String,
    /// The request to the token service, without the fields of a grant.
    pub token: Grant,
    pub client_id: String,
    pub scope: String,
    /// Where the browser comes back to. Without a port, any free one is taken.
    pub redirect: String,
}

struct Granted {
    token: Token,
    at: Instant,
    refresh_token: Option<String>,
}

static GRANTED: PerProcess<Granted> = PerProcess::new();

impl AuthorizationCode {
    pub fn into_bearer(self) -> Bearer {
        let (identity, mut last_given) = (self.token.address.secret_identity(), String::new());
        Bearer::renewed(move |stop| {
            let token = GRANTED.update(&identity, stop, |held| {
                // A connection asks again only when its token is old or was refused.
                let unspent = held.as_ref().filter(|own| own.token.text != last_given).and_then(Granted::unspent);
                unspent.map_or_else(|| Ok(held.insert(self.renew(held.as_ref(), stop)?).token.clone()), Ok)
            })?;
            last_given.clone_from(&token.text);
            Ok(token)
        })
    }

    fn renew(&self, old: Option<&Granted>, stop: &Stop) -> Result<Granted> {
        if let Some(refresh_token) = old.and_then(|old| old.refresh_token.as_deref())
            && let Ok(new) = self.request(&[("grant_type", "refresh_token"), ("refresh_token", refresh_token)], stop)
        {
            return Ok(Granted { refresh_token: new.refresh_token.or(Some(refresh_token.to_string())), ..new });
        }
        stop.check()?;
        self.ask_person(stop)
    }

    fn ask_person(&self, stop: &Stop) -> Result<Granted> {
        let mut back = Url::parse(&self.redirect).context("the address to come back to is malformed")?;
        let redirect = Redirect::listen(back.port().unwrap_or(0))?;
        // A service compares a fixed address with the one that it knows letter by letter, so that is left as it is.
        let is_fixed = back.port().is_some() || back.set_port(Some(redirect.port)).is_err();
        let back = if is_fixed { self.redirect.as_str() } else { back.as_str() };
        let (state, verifier) = (Uuid::new_v4().to_string(), format!("{}{}", Uuid::new_v4(), Uuid::new_v4()));
        let mut link = trusted_url(&self.authorize)?;
        link.query_pairs_mut().extend_pairs([
            ("response_type", "code"),
            ("client_id", &self.client_id),
            ("redirect_uri", back),
            ("scope", &self.scope),
            ("state", &state),
            ("code_challenge", &BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(&verifier))),
            ("code_challenge_method", "S256"),
        ]);
        let fields = redirect.follow(&link, |fields| fields.get("state") == Some(&state), stop)?;
        let Some(code) = fields.get("code") else {
            let reason = fields.get("error_description").or(fields.get("error"));
            return Err(Error::new(reason.map_or("the browser came back without a code", String::as_str)));
        };
        let proof = [("code", code.as_str()), ("code_verifier", &verifier), ("redirect_uri", back)];
        self.request(&[&[("grant_type", "authorization_code")], &proof[..]].concat(), stop)
    }

    fn request(&self, fields: &[(&str, &str)], stop: &Stop) -> Result<Granted> {
        let mut grant = self.token.clone();
        grant.form.extend(fields.iter().map(|(name, value)| (name.to_string(), value.to_string())));
        let reply = grant.send(stop)?;
        let refresh_token = reply.json::<serde_json::Value>()?["refresh_token"].as_str().map(str::to_string);
        Ok(Granted { token: Token::from_reply(&reply)?, at: Instant::now(), refresh_token })
    }
}

impl Granted {
    /// The token with the time that it has left, if it has any.
    fn unspent(&self) -> Option<Token> {
        let Some(lifetime) = self.token.lifetime else { return Some(self.token.clone()) };
        Some(Token { text: self.token.text.clone(), lifetime: Some(lifetime.checked_sub(self.at.elapsed())?) })
    }
}
