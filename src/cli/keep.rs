//! What a run keeps besides its report: a checkpoint, corrections to the mapping, and the resolved spec.

use super::args::Options;
use super::flags::assignments;
use crate::checkpoint::{Checkpoint, default_folder};
use crate::error::{Error, Result};
use crate::phrase::{listed, printable};
use crate::progress::Progress;
use crate::report::{Batch, Entry, Output};
use crate::spec::{Correction, Corrections, Settings, Spec, SpecFile, frozen};

/// `command` tells this run's default folder from those of runs on other sides.
pub fn checkpoint(
    command: &str,
    specs: &[(&str, &Spec)],
    options: &Options,
    progress: &Progress,
) -> Result<Option<Checkpoint>> {
    let keeping = &options.keeping;
    match keeping.checkpoint.clone().or_else(|| default_folder(command)).filter(|_| !keeping.no_checkpoint) {
        Some(folder) => {
            Checkpoint::open(folder, keeping.checkpoint.is_some(), keeping.resume, specs, progress).map(Some)
        }
        None if keeping.resume.is_some() => {
            Err(Error::new("there is no home folder to find a checkpoint in").hint("name its folder with --checkpoint"))
        }
        None => Ok(None),
    }
}

/// Warns of each `--map` that fitted no table, and with `--save-mapping` keeps the others. Without a `table`, they are
/// kept for every table.
pub fn corrections(
    batch: &Batch,
    table: Option<String>,
    map_table: &[String],
    options: &Options,
    file: &SpecFile,
) -> Result<()> {
    let flags = options.flags.clone().into_settings()?;
    let is_used = |(source, target): &(String, String)| {
        batch.entries().iter().filter_map(Entry::report).any(|report| report.obeys(source, target))
    };
    let (used, unused): (Vec<_>, Vec<_>) = flags.map.clone().into_iter().flatten().partition(is_used);
    for (source, target) in unused.iter().filter(|_| table.is_none()) {
        Progress::hidden().announce(&printable(&format!("warning: --map {source}={target} fits no table")));
    }
    if !options.keeping.save_mapping {
        return Ok(());
    }
    let entry = |table: Option<String>| move |(source, target)| Correction { table: table.clone(), source, target };
    let tables = assignments(map_table.to_vec(), "--map-table", "SOURCE=TARGET")?
        .into_iter()
        .flatten()
        .map(entry(None))
        .collect();
    let path = flags.overriding(file.defaults()?).mappings_path(file);
    Output::update(&path, || Corrections::read(&path)?.with(tables, used.into_iter().map(entry(table)).collect()))
}

/// The file of `--save-spec`, which is made before the work so that a bad path is found at once.
pub struct SpecOutput<'a> {
    output: Option<(Output, &'a std::path::Path)>,
    settings: Vec<(String, Settings)>,
}

impl<'a> SpecOutput<'a> {
    pub fn new(specs: &[(&str, &Spec)], options: &'a Options) -> Result<Self> {
        let Some(path) = options.keeping.save_spec.as_deref() else {
            return Ok(Self { output: None, settings: Vec::new() });
        };
        if path.is_file() {
            return Err(Error::new(format!("--save-spec: {} exists, and may hold a person's edits", path.display()))
                .hint("name a new file, or delete that one"));
        }
        let settings = specs.iter().map(|(name, spec)| (name.to_string(), spec.settings.clone())).collect();
        Ok(Self { output: Some((Output::create(path)?, path)), settings })
    }

    /// Comparisons are in the batch's order, and a lone one may go by another name there.
    pub fn write(self, batch: &Batch, file: &SpecFile) -> Result<()> {
        let Some((output, path)) = self.output else { return Ok(()) };
        let (mut resolved, mut left_out) = (Vec::new(), Vec::new());
        for entry in batch.entries() {
            match entry
                .report()
                .zip(self.settings.iter().find(|(name, _)| *name == entry.name || batch.entries().len() == 1))
            {
                Some((report, (name, settings))) => resolved.push(report.resolved(name, settings)),
                None => left_out.push(format!("Left out: {}, {}: {}", entry.name, entry.word(), entry.gist())),
            }
        }
        if !left_out.is_empty() {
            let names =
                listed(batch.entries().iter().filter(|entry| entry.report().is_none()).map(|entry| &entry.name));
            Progress::hidden().announce(&printable(&format!(
                "warning: {} leaves out {names}, and running it will not notice them",
                path.display()
            )));
        }
        output.write_whole(frozen(resolved, &left_out, file, path)?.as_bytes())
    }
}
