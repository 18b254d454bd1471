//! What each command does.

use std::io::{ErrorKind, IsTerminal, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::args::{Command, Format, Options};
use super::{Status, complain, sides};
use crate::diff;
use crate::error::{Context, Error, Result};
use crate::progress::Progress;
use crate::report::{Batch, Entry, EntryResult, Output, Report, Terminal, printable, rules_file, without_literals};
use crate::spec::{DEFAULT_PATH, Origin, Settings, Spec, SpecFile, without_secrets};
use crate::stop::Stop;

pub fn dispatch(command: Command, stop: &Stop) -> Result<Status> {
    match command {
        Command::Diff { sides, options } => {
            let file = optional_spec_file(options.config.as_deref())?;
            let sides = sides::parse(&sides, &file)?;
            let flags = Settings {
                source: Some(sides.source),
                target: Some(sides.target),
                ..options.flags.clone().into_settings()?
            };
            run_one(&flags.overriding(file.defaults()?).into_spec(&file)?, &options, stop)
        }
        Command::Run { names, options } => run(names, &options, stop),
        Command::Doctor { connection, config } => {
            let (connection, _) = optional_spec_file(config.as_deref())?.connection(&connection)?;
            diff::examine(&connection, stop, |check, result| {
                print(&format!("ok  {check:<12}{}\n", printable(result)))
            })?;
            Ok(Status::Same)
        }
        Command::SpecSchema => print(&format!("{}\n", SpecFile::json_schema())).map(|()| Status::Same),
    }
}

fn optional_spec_file(path: Option<&Path>) -> Result<SpecFile> {
    path.or(Some(Path::new(DEFAULT_PATH)).filter(|path| path.exists())).map_or(Ok(SpecFile::default()), SpecFile::read)
}

fn run(names: Vec<String>, options: &Options, stop: &Stop) -> Result<Status> {
    let file = SpecFile::read(options.config.as_deref().unwrap_or(Path::new(DEFAULT_PATH)))?;
    names.iter().try_for_each(|name| file.require_diff(name).map(drop))?;
    let names = if names.is_empty() { file.diff_names() } else { names };
    let flags = options.flags.clone().into_settings()?;
    let spec = |name: &String| flags.clone().overriding(file.diff(name)?).into_spec(&file);
    match names.as_slice() {
        [] => Err(Error::new("the spec file has no comparison").hint("add a [diffs.NAME] with a source and a target")),
        [name] => run_one(&spec(name).map_err(|error| error.within(format!("[diffs.{name}]")))?, options, stop),
        _ => run_many(names.iter().map(|name| (name.clone(), spec(name))).collect(), options, stop),
    }
}

fn run_one(spec: &Spec, options: &Options, stop: &Stop) -> Result<Status> {
    refuse_overwrites(&[spec], options)?;
    let output = options.output.as_deref().map(Output::create).transpose()?;
    let (report, status) = compare(spec, stop)?;
    publish(&report, |terminal| terminal.report(&report), options.format, output)?;
    Ok(status)
}

/// One that fails is listed as failed, and the others go on.
fn run_many(specs: Vec<(String, Result<Spec>)>, options: &Options, stop: &Stop) -> Result<Status> {
    refuse_overwrites(&specs.iter().flat_map(|(_, spec)| spec).collect::<Vec<_>>(), options)?;
    let output = options.output.as_deref().map(Output::create).transpose()?;
    let (mut entries, mut worst) = (Vec::new(), Status::Same);
    for (name, spec) in specs {
        let (result, status) = match spec.and_then(|spec| compare(&spec, stop)) {
            Ok((report, status)) => (EntryResult::Done(Box::new(report)), status),
            Err(error) if stop.is_interrupted() => return Err(error),
            Err(error) => {
                complain(&format!("error: {name}: {error}"));
                (EntryResult::Failed { reason: without_secrets(&error.to_string()) }, Status::Trouble)
            }
        };
        worst = worst.max(status);
        entries.push(Entry { name, result });
    }
    let batch = Batch::new(entries);
    publish(&batch, |terminal| terminal.batch(&batch), options.format, output)?;
    Ok(worst)
}

fn compare(spec: &Spec, stop: &Stop) -> Result<(Report, Status)> {
    let rules_output = spec.save_rules.as_deref().map(Output::create).transpose()?;
    let progress = if std::io::stderr().is_terminal() { Progress::visible() } else { Progress::hidden() };
    let result = diff::run(spec, stop, &progress);
    progress.finish();
    // An engine's message may quote the value that it could not handle.
    let report = result.map_err(|error| if spec.no_values { error.rewrite(without_literals) } else { error })?;
    rules_output.map_or(Ok(()), |output| output.write_whole(rules_file(&report).as_bytes()))?;
    let status = if report.fails(&spec.fail_on, spec.fail_above.as_ref()) { Status::Different } else { Status::Same };
    Ok((report, status))
}

/// No output may replace an input, or another output.
fn refuse_overwrites(specs: &[&Spec], options: &Options) -> Result<()> {
    let identity = |path: &Path| std::fs::canonicalize(path).or_else(|_| std::path::absolute(path)).unwrap_or_default();
    let origins = specs.iter().flat_map(|spec| [&spec.sides.source.origin, &spec.sides.target.origin]);
    let files = origins.flat_map(|origin| match origin {
        Origin::File { path, .. } => glob::glob(path).into_iter().flatten().flatten().chain([path.into()]).collect(),
        Origin::Database { connection, .. } => Vec::from_iter(connection.path().map(PathBuf::from)),
    });
    let mut taken: Vec<PathBuf> =
        files.chain([options.config.clone().unwrap_or(DEFAULT_PATH.into())]).map(|path| identity(&path)).collect();
    for path in specs.iter().flat_map(|spec| [&spec.rows, &spec.save_rules]).chain([&options.output]).flatten() {
        if taken.contains(&identity(path)) && !path.starts_with("/dev") {
            return Err(Error::new(format!(
                "{} would be overwritten, and it is an input or another output",
                path.display()
            ))
            .hint("give each output a path of its own"));
        }
        taken.push(identity(path));
    }
    Ok(())
}

fn publish(
    report: &impl Serialize,
    as_text: impl Fn(Terminal) -> String,
    format: Format,
    output: Option<Output>,
) -> Result<()> {
    let is_terminal = output.is_none() && std::io::stdout().is_terminal();
    let width = console::Term::stdout()
        .size_checked()
        .filter(|_| is_terminal)
        .map_or(100, |(_, columns)| usize::from(columns).clamp(60, 120));
    let text = match format {
        Format::Text => as_text(Terminal { width, has_colour: is_terminal && console::colors_enabled() }),
        Format::Json => {
            escape_controls(&serde_json::to_string_pretty(report).context("cannot write the report")?) + "\n"
        }
    };
    output.map_or_else(|| print(&text), |output| output.write_whole(text.as_bytes()))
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
fn print(text: &str) -> Result<()> {
    let mut stdout = std::io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(cause) if cause.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to stdout"),
    }
}
