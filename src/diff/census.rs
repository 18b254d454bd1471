//! Counting each side's rows and keys, and settling on a key when none was given or declared.

use super::session::Sessions;
use crate::error::{Error, Result};
use crate::plan::{Input, Plan};
use crate::schema::Mapping;
use crate::side::Both;
use crate::spec::{KeyChoice, Spec};
use crate::sql::{Hash, Statements};

#[derive(Clone, Copy, Debug, Default)]
pub struct Census {
    pub rows: u64,
    /// Rows whose key an earlier row has.
    pub repeated_keys: u64,
    pub has_null_key: bool,
}

impl Census {
    pub fn is_unique(&self) -> bool {
        self.repeated_keys == 0 && !self.has_null_key
    }
}

/// A key that a constraint proves unique costs only a count.
pub fn take(sessions: &mut Sessions, sql: Statements) -> Result<Both<Census>> {
    sessions.each(|side, session| {
        let is_settled = sql.plan.is_unique[side] || sql.plan.keys().is_empty();
        match session.numbers(&if is_settled { sql.count(side)? } else { sql.census(side)? })?[..] {
            [rows] => Ok(Census { rows, ..Census::default() }),
            [rows, keys, null_keys] => {
                Ok(Census { rows, repeated_keys: rows.saturating_sub(keys), has_null_key: null_keys > 0 })
            }
            _ => Err(Error::new("the engine sent a count of the wrong shape")),
        }
    })
}

/// The plan, and the census if finding the key took one.
pub fn plan_with_key(
    sessions: &mut Sessions,
    spec: &Spec,
    inputs: &Both<Input>,
) -> Result<(Plan, Option<Both<Census>>)> {
    let mapping = Mapping::new(spec, inputs.as_ref().map(|input| &input.schema))?;
    if !mapping.keys.is_empty() || spec.key != KeyChoice::Find {
        return Ok((Plan::new(spec, inputs, &mapping)?, None));
    }
    for guess in mapping.key_guesses(&inputs.source.schema) {
        let plan = Plan::new(spec, inputs, &guess)?;
        if plan.has_exact_keys() {
            let census = take(sessions, Statements { plan: &plan, hash: Hash::Md5 })?;
            if census.all(Census::is_unique) {
                return Ok((plan, Some(census)));
            }
        }
    }
    let mut plan = Plan::new(spec, inputs, &mapping)?;
    plan.warnings.push(
        "no key was declared or found, so a changed row counts as one removed and one added; name a key with --key"
            .to_string(),
    );
    Ok((plan, None))
}
