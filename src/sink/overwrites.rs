//! Refuses a run whose outputs would replace its inputs, or each other.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::spec::{DEFAULT_PATH, Origin, Spec};
use crate::util::error::{Error, Result};

const DISTINCT_NAMES_HINT: &str =
    "give each output a name of its own; among many comparisons, {name} stands for that of each";

/// No output may replace an input, or another output. `others` are the outputs that the specs do not name.
pub fn refuse_overwrites(specs: &[&Spec], config: Option<&Path>, others: &[&Option<PathBuf>]) -> Result<()> {
    let canonical =
        |path: &Path| std::fs::canonicalize(path).or_else(|_| std::path::absolute(path)).unwrap_or_default();
    let origins = specs.iter().flat_map(|spec| [&spec.sides.source.origin, &spec.sides.target.origin]);
    let is_remote = |path: &&str| crate::util::storage::is_remote(path);
    let remote: Vec<&str> = origins.clone().map(Origin::name).filter(is_remote).collect();
    // The objects are not listed here, so any output in a remote folder, or that a remote glob matches, is refused.
    let is_in_remote = |path: &Path| {
        remote
            .iter()
            .any(|side| path.starts_with(side) || glob::Pattern::new(side).is_ok_and(|own| own.matches_path(path)))
    };
    let files = origins.flat_map(|origin| match origin {
        Origin::File { path, .. } => crate::util::paths::files_named(path).into_iter().chain([path.into()]).collect(),
        _ => Vec::from_iter(origin.connection().and_then(|connection| connection.path()).map(PathBuf::from)),
    });
    let mut taken: Vec<PathBuf> =
        files.chain([config.unwrap_or(Path::new(DEFAULT_PATH)).into()]).map(|path| canonical(&path)).collect();
    // Many comparisons may share one rules file.
    let rules_files: BTreeSet<&PathBuf> = specs.iter().filter_map(|spec| spec.outputs.save_rules.as_ref()).collect();
    let outputs = specs
        .iter()
        .flat_map(|spec| [&spec.outputs.rows, &spec.settings.llm_print])
        .chain(others.iter().copied())
        .flatten();
    for path in outputs.chain(rules_files) {
        if (taken.contains(&canonical(path)) && !path.starts_with("/dev")) || is_in_remote(path) {
            return Err(Error::new(format!(
                "{} would be overwritten, and it is an input or another output",
                path.display()
            ))
            .hint(DISTINCT_NAMES_HINT));
        }
        taken.push(canonical(path));
    }
    let tables: Vec<_> = specs
        .iter()
        .filter_map(|spec| Some((spec.sides.target.origin.connection(), spec.outputs.materialize.as_ref()?)))
        .collect();
    for (index, (connection, output)) in tables.iter().enumerate().filter(|(_, (_, output))| !output.is_history) {
        if tables[..index]
            .iter()
            .any(|(other, earlier)| other == connection && earlier.table.eq_ignore_ascii_case(&output.table))
        {
            return Err(Error::new(format!("two comparisons would both replace the table `{}`", output.table))
                .hint(DISTINCT_NAMES_HINT));
        }
    }
    Ok(())
}
