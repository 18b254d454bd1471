//! Logging in to Snowflake as its own drivers do, which gives a session. The SQL API has no such logins.

use reqwest::RequestBuilder;
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;
use uuid::Uuid;

use super::browser::Redirect;
use super::denied;
use super::per_process::PerProcess;
use super::snowflake::{account_name, given_token, user};
use crate::engine::address::{Address, variable};
use crate::util::error::{Error, Result};
use crate::util::http::{Http, Resend, trusted_url, under};
use crate::util::stop::Stop;

#[derive(Clone, Copy)]
pub enum Proof {
    /// With a second factor, the server answers once the person has approved, unless a passcode is sent.
    Password,
    Browser,
    /// A token from an OpenID Connect provider.
    Workload,
}

pub struct Login {
    pub address: Address,
    pub root: Url,
    pub proof: Proof,
}

/// What every answer of the drivers' protocol is wrapped in.
#[derive(Deserialize)]
pub struct Envelope<T> {
    #[serde(default)]
    pub success: bool,
    pub code: Option<String>,
    pub message: Option<String>,
    pub data: Option<T>,
}

impl<T> Envelope<T> {
    pub fn into_data(self) -> Result<T> {
        match self.data {
            Some(data) if self.success => Ok(data),
            _ => Err(Error::new(self.message.unwrap_or("the server refused, and gave no reason".into()))),
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Tokens {
    #[serde(alias = "sessionToken", default)]
    token: String,
    /// Renews `token`.
    #[serde(default)]
    master_token: String,
}

/// A passcode works only once, so all connections share one session. Its statements can run at the same time.
static SESSIONS: PerProcess<Tokens> = PerProcess::new();

pub fn signed(request: RequestBuilder, token: &str) -> RequestBuilder {
    request.header("Authorization", format!("Snowflake Token=\"{token}\""))
}

impl Login {
    /// The session's token. If that is the `expired` one, it is renewed first.
    pub fn token(&self, http: &Http, parameters: &Value, expired: Option<&str>, stop: &Stop) -> Result<String> {
        let token = SESSIONS.update(&self.address.secret_identity(), stop, |held| {
            let tokens = match held.take() {
                Some(tokens) if Some(tokens.token.as_str()) != expired => tokens,
                Some(old) => self.renew(http, &old, stop).or_else(|_| self.log_in(http, parameters, stop))?,
                None => self.log_in(http, parameters, stop)?,
            };
            Ok(held.insert(tokens).token.clone())
        });
        token.map_err(denied)
    }

    fn post<T: serde::de::DeserializeOwned>(
        &self,
        http: &Http,
        path: &str,
        stop: &Stop,
        finish: impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> Result<T> {
        let id = Uuid::new_v4().to_string();
        let request = |_| {
            let request = http.client.post(under(&self.root, path)).header("Accept", "application/json");
            Ok(finish(request.query(&[("requestId", &id)])))
        };
        http.send(Resend::Freely, stop, request)?.json::<Envelope<T>>()?.into_data()
    }

    fn renew(&self, http: &Http, old: &Tokens, stop: &Stop) -> Result<Tokens> {
        let body = json!({ "oldSessionToken": old.token, "requestType": "RENEW" });
        self.post(http, "session/token-request", stop, |request| signed(request, &old.master_token).json(&body))
    }

    fn log_in(&self, http: &Http, parameters: &Value, stop: &Stop) -> Result<Tokens> {
        let address = &self.address;
        let mut data = json!({
            "ACCOUNT_NAME": account_name(address)?, "LOGIN_NAME": user(address).ok(),
            "CLIENT_ENVIRONMENT": { "APPLICATION": "whydiff", "OS": std::env::consts::OS },
        });
        match self.proof {
            Proof::Password => self.add_password(&mut data)?,
            Proof::Browser => self.add_browser_token(http, &mut data, stop)?,
            Proof::Workload => {
                data["TOKEN"] = given_token(address)?.into();
                (data["AUTHENTICATOR"], data["PROVIDER"]) = ("WORKLOAD_IDENTITY".into(), "OIDC".into());
            }
        }
        data["SESSION_PARAMETERS"] = parameters.clone();
        let place = [
            ("databaseName", address.part(0).or(address.get("database"))),
            ("schemaName", address.part(1).or(address.get("schema"))),
            ("warehouse", address.get("warehouse")),
            ("roleName", address.get("role")),
        ];
        let body = json!({ "data": data });
        self.post(http, "session/v1/login-request", stop, |request| request.query(&place).json(&body))
    }

    fn add_password(&self, data: &mut Value) -> Result<()> {
        let address = &self.address;
        let password = address.password().or_else(|| variable("SNOWFLAKE_PASSWORD"));
        data["LOGIN_NAME"] = user(address)?.into();
        data["PASSWORD"] =
            password.ok_or_else(|| Error::new("there is no password").hint("set SNOWFLAKE_PASSWORD"))?.into();
        let passcode = address.setting("passcode", "SNOWFLAKE_PASSCODE");
        if passcode.is_some() || address.flag("passcode_in_password")? == Some(true) {
            (data["EXT_AUTHN_DUO_METHOD"], data["PASSCODE"]) = ("passcode".into(), passcode.into());
        }
        Ok(())
    }

    fn add_browser_token(&self, http: &Http, data: &mut Value, stop: &Stop) -> Result<()> {
        let redirect = Redirect::listen(0)?;
        data["AUTHENTICATOR"] = "EXTERNALBROWSER".into();
        let mut asking = json!({ "data": data });
        asking["data"]["BROWSER_MODE_REDIRECT_PORT"] = redirect.port.to_string().into();
        let provider: Value =
            self.post(http, "session/authenticator-request", stop, |request| request.json(&asking))?;
        let link = trusted_url(provider["ssoUrl"].as_str().unwrap_or_default())?;
        let mut fields = redirect.follow(&link, |fields| fields.contains_key("token"), stop)?;
        (data["TOKEN"], data["PROOF_KEY"]) = (fields.remove("token").into(), provider["proofKey"].clone());
        Ok(())
    }
}
