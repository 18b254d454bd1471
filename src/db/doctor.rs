//! Checking that a connection can do all that a comparison asks of it.

use std::sync::Arc;

use super::catalog::query_catalog;
use super::self_check;
use super::session::Session;
use crate::engine::Access;
use crate::spec::{Connection, Limits};
use crate::sql::Statement;
use crate::util::error::{Error, Result};
use crate::util::phrase::counted;
use crate::util::stop::Stop;
use crate::value::Hash;

/// Runs the checks in turn, and calls `on_pass` with the name and result of each. The first failure is the error.
pub fn check_connection(
    connection: &Connection,
    stop: &Stop,
    mut on_pass: impl FnMut(&str, &str) -> Result<()>,
) -> Result<()> {
    let mut session = Session::open(connection, Access::Read, &Limits::default(), stop, &Arc::default())?;
    let dialect = session.dialect;
    on_pass("connection", &connection.to_string())?;
    on_pass(
        "engine",
        &format!(
            "{}, with the {} dialect",
            session.value(&Statement::metadata(&dialect.session.version))?.unwrap_or_default(),
            dialect.name
        ),
    )?;
    if !dialect.stand_in.is_empty() {
        on_pass("dialect", &format!("tested on {}, and not on the engine itself", dialect.stand_in))?;
    }
    let mut working = Vec::new();
    for hash in Hash::ALL {
        if session.can_hash(hash)? {
            working.push(hash);
        }
    }
    if working.is_empty() && session.can_hash_own_encoding(Hash::Md5)? {
        on_pass("digest", "not of UTF-8, so a comparison with another database reads both sides whole")?;
    } else if working.is_empty() {
        return Err(Error::new("neither MD5 nor SHA-256 gives the known digest")
            .hint("comparisons still work, but read both sides whole"));
    } else {
        let names: Vec<String> = working.iter().map(|hash| format!("{hash:?}").to_uppercase()).collect();
        on_pass("digest", &format!("correct with {}", names.join(" and ")))?;
    }
    session.begin()?;
    let values = dialect.known_values(|_| true)?;
    if let Some(problem) = self_check::digest_problem(&mut session, &values, working.first().copied())? {
        return Err(
            Error::new(problem).hint("comparisons still work, but those with such a column read both sides whole")
        );
    }
    if !values.is_empty() {
        on_pass("types", &format!("{} read and hashed correctly", counted(values.len() as u64, "known value")))?;
    }
    let guard = if dialect.capabilities.has_read_only_mode { "read-only; " } else { "" };
    on_pass("snapshot", &format!("{guard}{}", dialect.session.consistency))?;
    let tables = query_catalog(&mut session, &dialect.catalog.tables, None, None)?;
    on_pass("catalog", &format!("{} visible without a schema's name", counted(tables.len() as u64, "table")))
}
