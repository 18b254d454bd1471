//! What the user asked for, validated once. Flags and spec files both become [`Settings`], and then a [`Spec`].

#[macro_use]
mod declaration;
mod accept;
mod checks;
mod connection;
mod file;
mod fingerprint;
mod frame;
mod groups;
mod layers;
mod llm;
mod mappings;
mod per_table;
mod repair;
mod resolved_file;
mod scale;
mod serving;
mod settings;
mod sides;
mod units;
mod unused_columns;
mod validate;
mod values;
mod versioned;
mod watermarks;

use crate::util::error::{Error, Result};
use crate::util::side::{Both, Side};
use groups::{Outputs, Scope};

pub use accept::{Accepted, ChangeKind, RULES_VERSION, Rules, Waived};
pub use connection::{Connection, Driver};
pub use declaration::{Declaration, Flag, Tag};
pub use file::{DEFAULT_PATH, SpecFile, expand};
pub use fingerprint::Fingerprint;
pub use frame::Frame;
pub use groups::{Equality, ExitPolicy, KeyChoice, Limits, Privacy, Selection, Strategy, ToleranceSpec, Window};
pub use llm::LlmSpec;
pub use mappings::{Correction, Corrections};
pub use per_table::{TableNames, all_of};
pub use repair::RepairRequest;
pub use resolved_file::{Resolved, resolved_file, section};
pub use scale::{Grain, Partitioning, Sampling};
pub use serving::AgentSettings;
pub use settings::{FileOptions, Settings};
pub use sides::{Origin, Relation, Remote, SideSpec};
pub use units::{Threshold, duration};
pub use unused_columns::ColumnUse;
pub use validate::MIN_MEMORY_BYTES;
pub use values::{Algorithm, FailOn, FileFormat, Scalar, SideSettings, Tolerances};
pub use watermarks::Watermarks;

/// One comparison. Only the pipeline, the report and the front ends see it whole.
#[derive(Clone, Debug)]
pub struct Spec {
    /// The settings as they were written, for checkpoints and for `--save-spec`.
    pub settings: Settings,
    pub sides: Both<SideSpec>,
    pub selection: Selection,
    pub scope: Scope,
    pub equality: Equality,
    pub strategy: Strategy,
    pub outputs: Outputs,
    pub privacy: Privacy,
    pub exit_policy: ExitPolicy,
    pub limits: Limits,
}

impl Spec {
    /// Whether every differing row must be fetched, however many there are, because a sample of them is not enough.
    pub fn needs_every_row(&self) -> bool {
        // A sample could miss the one row that should fail the run.
        let fail_on = &self.exit_policy.fail_on;
        let may_fail_on_one = fail_on.iter().any(|cause| matches!(cause, FailOn::Unexplained | FailOn::LostData));
        let is_read_again = self.scope.settle.is_some() || self.scope.incremental.is_some();
        self.outputs.save_rules.is_some() || may_fail_on_one || is_read_again || self.scope.is_partitioned()
    }

    /// Whether the equal rows only have to be counted, because no option needs their values.
    pub fn needs_only_differing_rows(&self) -> bool {
        let scope = &self.scope;
        let chooses_rows = scope.window.is_some() || scope.sampling.is_some() || scope.reads_rows_again();
        self.strategy.algorithm == Algorithm::Auto
            && self.sides.all(|side| side.filters.is_empty() && side.expressions.is_empty())
            && !chooses_rows
            && !scope.is_partitioned()
            && !self.outputs.distributions
            && self.equality.accepted.iter().all(|entry| entry.rule.is_none())
    }

    /// Fails if the comparison cannot give `wanted`, which is something that holds the values of differing rows.
    pub fn require_values(&self, wanted: &str) -> Result<()> {
        if self.strategy.algorithm == Algorithm::Profile {
            return Err(Error::new(format!("a profile compares no rows, so it gives no {wanted}")));
        }
        if self.privacy.no_values {
            return Err(Error::new(format!("{wanted} hold values, which --no-values forbids")));
        }
        Ok(())
    }

    /// The same comparison without the files and tables that it writes, and without asking a language model.
    pub fn without_writes(&self) -> Spec {
        let outputs = Outputs { rows: None, materialize: None, save_rules: None, llm: None, ..self.outputs.clone() };
        Spec { outputs, ..self.clone() }
    }

    pub fn wants_profile(&self) -> bool {
        self.outputs.distributions || matches!(self.strategy.algorithm, Algorithm::Profile | Algorithm::Cascade)
    }

    /// Control totals are left out when only a sample or the keys of `--recheck` are compared, when they could reveal a
    /// value, and when they would use up the budget of `--max-bytes`.
    pub fn wants_control_totals(&self) -> bool {
        let is_partial = self.scope.sampling.is_some() || self.scope.recheck.is_some();
        !is_partial && !self.privacy.no_values && self.limits.max_bytes.is_none()
    }

    /// The same comparison with both sides as relations of one database, for compiling. A file becomes a table.
    pub fn unconnected(&self) -> Result<Spec> {
        let mut spec = self.clone();
        for side in Side::BOTH {
            let origin = &self.sides[side].origin;
            let table = Relation::Table(crate::util::names::table_name(None, &origin.short_name()));
            spec.sides[side].origin = Origin::Unconnected { relation: origin.relation().cloned().unwrap_or(table) };
        }
        spec.strategy.is_one_database = !validate::need_separate_statements(&self.sides)?;
        Ok(spec)
    }
}
