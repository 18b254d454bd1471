//! The driver for Snowflake. A token goes to its SQL API, and a login to the protocol of its own drivers.

mod session;
mod sql_api;

use serde::Deserialize;
use serde_json::{Value, json};

use super::api::root;
use crate::engine::address::Address;
use crate::engine::identity::snowflake::{SignIn, sign_in};
use crate::engine::identity::snowflake_connections;
use crate::engine::identity::snowflake_login::Login;
use crate::engine::{Described, Each, Engine};
use crate::spec::Connection;
use crate::util::error::Result;
use crate::util::stop::Stop;
use session::Session;
use sql_api::SqlApi;

const PARAMETERS: [&str; 22] = [
    "connection",
    "warehouse",
    "role",
    "authenticator",
    "passcode",
    "passcode_in_password",
    "private_key",
    "private_key_file",
    "private_key_password",
    "token",
    "token_file_path",
    "workload_identity_provider",
    "client_id",
    "client_secret",
    "refresh_token",
    "scope",
    "redirect_uri",
    "authorization_endpoint",
    "token_endpoint",
    "endpoint",
    "ca",
    "query_tag",
];

pub struct Snowflake {
    protocol: Box<dyn Protocol>,
    /// The session's parameters, which every statement is run with.
    parameters: Value,
}

trait Protocol: Send {
    /// Runs a statement, streams its rows, and returns its columns.
    fn run(&mut self, sql: &str, parameters: &Value, stop: &Stop, each: Each) -> Result<Vec<Column>>;
}

#[derive(Deserialize)]
struct Column {
    name: String,
    #[serde(rename = "type")]
    kind: String,
    precision: Option<u32>,
    scale: Option<u32>,
}

pub fn connect(connection: &Connection) -> Result<Snowflake> {
    let address = snowflake_connections::complete(Address::new(connection, &PARAMETERS)?)?;
    let host = address.host()?;
    let account = host.trim_end_matches(".snowflakecomputing.com");
    let domain = if account.contains(".snowflakecomputing.") { "" } else { ".snowflakecomputing.com" };
    let root = root(&address, &format!("https://{}{domain}", account.replace('_', "-")))?;
    // An account's cap on the rows of a result would cut it without a sign. 0 lifts the cap.
    let parameters = json!({ "query_tag": address.tag(), "rows_per_resultset": 0 });
    let protocol: Box<dyn Protocol> = match sign_in(&address, &root)? {
        SignIn::Token(bearer, kind) => Box::new(SqlApi::new(&address, root, bearer, kind)?),
        SignIn::Login(proof) => Box::new(Session::new(Login { address, root, proof })?),
    };
    Ok(Snowflake { protocol, parameters })
}

impl Engine for Snowflake {
    fn dialect(&self) -> &'static str {
        "snowflake"
    }

    fn send_with_each(&mut self, settings: &[(String, String)]) {
        for (name, value) in settings {
            self.parameters[name] = value.as_str().into();
        }
    }

    fn query(&mut self, sql: &str, stop: &Stop, each: Each) -> Result<()> {
        self.protocol.run(sql, &self.parameters, stop, each).map(drop)
    }

    fn describe(&mut self, sql: &str, stop: &Stop) -> Result<Vec<Described>> {
        let describe = |Column { name, kind, precision, scale }| match kind.to_lowercase().as_str() {
            "fixed" => {
                Described { name, type_name: format!("number({},{})", precision.unwrap_or(38), scale.unwrap_or(0)) }
            }
            _ => Described { name, type_name: kind },
        };
        Ok(self.protocol.run(sql, &self.parameters, stop, &mut |_| Ok(()))?.into_iter().map(describe).collect())
    }
}
