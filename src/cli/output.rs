//! Where reports go, and in which format.

use std::collections::BTreeSet;
use std::io::{ErrorKind, IsTerminal, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::args::{Format, Reporting};
use crate::error::{Context, Error, Result};
use crate::report::{Batch, EntryResult, Output, Scans, Terminal, html, junit, markdown};
use crate::spec::{DEFAULT_PATH, Origin, Spec};

const OWN_OUTPUT: &str = "give each output a name of its own; among many comparisons, {name} stands for that of each";

/// No output may replace an input, or another output.
pub fn refuse_overwrites(specs: &[&Spec], config: Option<&Path>, output: &Option<PathBuf>) -> Result<()> {
    let identity = |path: &Path| std::fs::canonicalize(path).or_else(|_| std::path::absolute(path)).unwrap_or_default();
    let origins = specs.iter().flat_map(|spec| [&spec.sides.source.origin, &spec.sides.target.origin]);
    let files = origins.flat_map(|origin| match origin {
        Origin::File { path, .. } => crate::parts::files_named(path).into_iter().chain([path.into()]).collect(),
        _ => Vec::from_iter(origin.connection().and_then(|connection| connection.path()).map(PathBuf::from)),
    });
    let mut taken: Vec<PathBuf> =
        files.chain([config.unwrap_or(Path::new(DEFAULT_PATH)).into()]).map(|path| identity(&path)).collect();
    // Many comparisons may share one rules file.
    let rules_files: BTreeSet<&PathBuf> = specs.iter().filter_map(|spec| spec.save_rules.as_ref()).collect();
    let outputs = specs.iter().flat_map(|spec| [&spec.rows, &spec.settings.llm_print]).chain([output]).flatten();
    for path in outputs.chain(rules_files) {
        if taken.contains(&identity(path)) && !path.starts_with("/dev") {
            return Err(Error::new(format!(
                "{} would be overwritten, and it is an input or another output",
                path.display()
            ))
            .hint(OWN_OUTPUT));
        }
        taken.push(identity(path));
    }
    let tables: Vec<_> = specs
        .iter()
        .filter_map(|spec| Some((spec.sides.target.origin.connection(), spec.materialize.as_ref()?)))
        .collect();
    for (index, (connection, own)) in tables.iter().enumerate().filter(|(_, (_, own))| !own.is_history) {
        if tables[..index]
            .iter()
            .any(|(other, earlier)| other == connection && earlier.table.eq_ignore_ascii_case(&own.table))
        {
            return Err(
                Error::new(format!("two comparisons would both replace the table `{}`", own.table)).hint(OWN_OUTPUT)
            );
        }
    }
    Ok(())
}

pub struct Publisher {
    format: Format,
    output: Option<Output>,
}

impl Publisher {
    /// Made before the work, so that a path that cannot be written is found at once.
    pub fn new(reporting: &Reporting) -> Result<Self> {
        Ok(Self { format: reporting.format, output: reporting.output.as_deref().map(Output::create).transpose()? })
    }

    /// A lone comparison's report stands by itself, with no list around it.
    pub fn publish(self, batch: &Batch, is_single: bool) -> Result<()> {
        let single = match batch.entries().first().map(|entry| &entry.result) {
            Some(EntryResult::Done(report)) if is_single => Some(report),
            _ => None,
        };
        let text = match (self.format, single) {
            (Format::Text, Some(report)) => self.terminal().report(report),
            (Format::Text, None) => self.terminal().batch(batch),
            (Format::Json, Some(report)) => json(report)?,
            (Format::Json, None) => json(batch)?,
            (Format::Markdown, _) => markdown(batch, is_single),
            (Format::Html, _) => html(batch, is_single)?,
            (Format::Junit, _) => junit(batch),
        };
        self.write(&text)
    }

    pub fn publish_scans(self, scans: &Scans) -> Result<()> {
        match self.format {
            Format::Text => self.write(&scans.text()),
            Format::Json => self.write(&json(scans)?),
            _ => Err(Error::new("--estimate prints text or json")),
        }
    }

    pub fn write(self, text: &str) -> Result<()> {
        self.output.map_or_else(|| print(text), |output| output.write_whole(text.as_bytes()))
    }

    fn terminal(&self) -> Terminal {
        let is_terminal = self.output.is_none() && std::io::stdout().is_terminal();
        let size = console::Term::stdout().size_checked().filter(|_| is_terminal);
        let width = size.map_or(100, |(_, columns)| usize::from(columns).clamp(60, 120));
        Terminal { width, has_colour: is_terminal && console::colors_enabled() }
    }
}

fn json(report: &impl Serialize) -> Result<String> {
    Ok(escape_controls(&serde_json::to_string_pretty(report).context("cannot write the report")?) + "\n")
}

/// JSON lets DEL and the C1 controls stand unescaped, and terminals act on them.
fn escape_controls(json: &str) -> String {
    json.chars().fold(String::with_capacity(json.len()), |mut escaped, character| {
        match character {
            '\u{7f}'..='\u{9f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
                escaped += &format!("\\u{:04x}", u32::from(character))
            }
            _ => escaped.push(character),
        }
        escaped
    })
}

/// A reader that has seen enough, such as `head`, is not trouble: the exit status still gives the verdict.
pub fn print(text: &str) -> Result<()> {
    let mut stdout = std::io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(cause) if cause.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to stdout"),
    }
}
