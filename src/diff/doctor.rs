//! Checking that a connection can do all that a comparison asks of it.

use std::sync::Arc;

use super::session::Session;
use crate::engine::Access;
use crate::error::{Error, Result};
use crate::phrase::counted;
use crate::spec::{Connection, Resources};
use crate::sql::{Hash, fill};
use crate::stop::Stop;

/// Tells `found` of each check as it passes, by name and result.
pub fn examine(connection: &Connection, stop: &Stop, mut found: impl FnMut(&str, &str) -> Result<()>) -> Result<()> {
    let mut session = Session::open(connection, Access::Read, &Resources::default(), stop, &Arc::default())?;
    let dialect = session.dialect;
    found("connection", &connection.to_string())?;
    found(
        "engine",
        &format!("{}, with the {} dialect", session.value(&dialect.session.version)?.unwrap_or_default(), dialect.name),
    )?;
    let mut working = Vec::new();
    for hash in Hash::ALL {
        working.extend(session.can_hash(hash)?.then(|| format!("{hash:?}").to_uppercase()));
    }
    if working.is_empty() {
        return Err(Error::new("neither MD5 nor SHA-256 gives the known digest")
            .hint("comparisons still work, but read both sides whole"));
    }
    found("digest", &format!("correct with {}", working.join(" and ")))?;
    session.begin()?;
    found("snapshot", &format!("read-only; {}", dialect.session.consistency))?;
    let tables = session.table(&fill(&dialect.catalog.tables, &[("schema", "null"), ("table", "null")]))?;
    found("catalog", &format!("{} visible without a schema's name", counted(tables.len() as u64, "table")))
}
