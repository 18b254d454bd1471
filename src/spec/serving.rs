//! The sections of `whydiff.toml` that say what the callers of `serve` and `mcp` may do.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::values::Scalar;

/// For `whydiff serve` and `whydiff mcp`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct ServerSettings {
    /// The folders whose files callers may compare.
    pub folders: Vec<PathBuf>,
    /// Where jobs and reports are kept.
    pub state: PathBuf,
    /// The most comparisons that run at once.
    pub max_jobs: usize,
    /// The most that wait. Another is refused.
    pub max_queued: usize,
    pub max_request_bytes: usize,
    /// The longest that one comparison may take.
    pub timeout: Scalar,
    /// A JSON Web Key Set to check tokens against: a file, or an https URL.
    pub keys: Option<String>,
    /// The `iss` that a token of the key set must have.
    pub issuer: Option<String>,
    /// The `aud` that a token of the key set must have.
    pub audience: Option<String>,
    /// The claim that holds the roles in a token of the key set. If it is named, a token without it may do nothing.
    pub roles_claim: Option<String>,
    /// How long a run is kept. The latest result of a saved comparison always is.
    pub keep_runs: Option<Scalar>,
    /// How long a run's differing rows are kept.
    pub keep_rows: Option<Scalar>,
    /// The URL that is called when a saved comparison has a new cause, or starts to fail.
    pub webhook: Option<String>,
    /// The address at which people open the web app, for the links that the webhook gets.
    pub public_url: Option<String>,
}

impl Default for ServerSettings {
    fn default() -> Self {
        Self {
            folders: Vec::new(),
            state: "whydiff-jobs".into(),
            max_jobs: 2,
            max_queued: 20,
            max_request_bytes: 256 << 10,
            timeout: Scalar::Text("1h".into()),
            keys: None,
            issuer: None,
            audience: None,
            roles_claim: None,
            keep_runs: None,
            keep_rows: None,
            webhook: None,
            public_url: None,
        }
    }
}

/// For `whydiff mcp`.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct AgentSettings {
    /// Let keys and cell values reach the agent.
    pub values: bool,
    /// Let the agent write queries and filters. With them it can work values out, and reach any table.
    pub sql: bool,
    /// Tables and files to allow although their names suggest regulated data.
    pub allow: Vec<String>,
}
