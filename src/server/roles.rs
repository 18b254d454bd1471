//! What a token's holder may do.

use serde::Serialize;
use serde_json::Value;

/// The claim that holds the roles, unless `[server] roles_claim` names another.
pub const ROLES_CLAIM: &str = "whydiff_roles";

/// Every role includes `Read`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// See runs, their rows, and saved comparisons
    Read,
    /// Start, save, schedule and delete comparisons
    Run,
    /// Accept a cause, and withdraw an acceptance
    Accept,
}

#[derive(Clone, Serialize)]
pub struct Caller {
    pub subject: String,
    pub roles: Vec<Role>,
}

impl Role {
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

impl Caller {
    /// A token without the claim may read and run, as all tokens could before there were roles. That does not hold for
    /// a claim that was `chosen`, since a provider leaves it out for someone who has no role.
    pub fn of(claims: &Value, chosen: Option<&str>) -> Self {
        let subject = claims["sub"].as_str().unwrap_or_default().to_string();
        let names: Vec<&str> = match &claims[chosen.unwrap_or(ROLES_CLAIM)] {
            Value::Null if chosen.is_none() => vec!["run"],
            Value::String(names) => names.split(' ').collect(),
            names => names.as_array().into_iter().flatten().filter_map(Value::as_str).collect(),
        };
        let has = |role: &Role| names.iter().any(|name| name.strip_prefix("whydiff.").unwrap_or(name) == role.name());
        let mut roles: Vec<Role> = [Role::Read, Role::Run, Role::Accept].into_iter().filter(has).collect();
        if roles.first().is_some_and(|role| *role != Role::Read) {
            roles.insert(0, Role::Read);
        }
        Self { subject, roles }
    }
}
