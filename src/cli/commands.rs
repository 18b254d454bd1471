//! What each command does.

use std::collections::BTreeMap;
use std::path::Path;

use super::args::{Command, DbtOptions, Explain, Options, Schemas};
use super::flags::assignments;
use super::output::{Publisher, print};
use super::repair::RepairFlags;
use super::{Status, doctor, manual, sides};
use crate::api::{self, SchemasRequest, Stored, Task};
use crate::dbt;
use crate::mcp;
use crate::report::Format;
use crate::server;
use crate::spec::{Connection, DEFAULT_PATH, Settings, Spec, SpecFile, duration};
use crate::util::error::{Error, Result};
use crate::util::phrase::printable;
use crate::util::progress::Progress;
use crate::util::side::Both;
use crate::util::stop::Stop;

pub fn dispatch(command: Command, stop: &Stop) -> Result<Status> {
    match command {
        Command::Diff { sides, options } => {
            let file = SpecFile::optional(options.config.as_deref())?;
            let spec = settings_for_sides(&sides, &options, &file)?.into_spec(&file)?;
            if api::are_sheets_to_pair(&spec)? {
                return run_schemas(&Schemas { sides, ..Schemas::default() }, &options, stop);
            }
            run_one(None, &spec, &file, &options, stop)
        }
        Command::Run { names, options } => run(names, &options, stop),
        Command::Schemas { schemas, options } => run_schemas(&schemas, &options, stop),
        Command::Repair { arguments, repair: flags, options } => repair(arguments, &flags, &options, stop),
        Command::Compile { arguments, dialect, options } => compile(arguments, dialect.as_deref(), &options, stop),
        Command::Explain(arguments) => explain(arguments, stop),
        Command::Dbt { project, options } => run_dbt(project, &options, stop),
        Command::Doctor { connection, schema, config, .. } => {
            let (connection, _) = SpecFile::optional(config.as_deref())?.connection(&connection)?;
            doctor::check(&connection, schema.as_deref(), stop).map(|()| Status::Same)
        }
        Command::Serve { listen, config } => {
            server::serve(SpecFile::read(&config)?, &listen, stop, super::print_to_stderr).map(|()| Status::Same)
        }
        Command::Token { subject, role, expires } => {
            let token = server::mint(&subject, &role, duration(&expires).map_err(|error| error.within("--expires"))?)?;
            print(&format!("{token}\n")).map(|()| Status::Same)
        }
        Command::Mcp { config } => mcp::serve(SpecFile::read(&config)?, stop).map(|()| Status::Same),
        Command::Completions { shell } => manual::completions(shell).map(|()| Status::Same),
        Command::Man { folder } => manual::pages(folder.as_deref()).map(|()| Status::Same),
        Command::SpecSchema => print(&format!("{}\n", SpecFile::json_schema())).map(|()| Status::Same),
    }
}

fn settings_for_sides(arguments: &[String], options: &Options, file: &SpecFile) -> Result<Settings> {
    let Both { source, target } = sides::parse(arguments, file)?.map(Some);
    Ok(Settings { source, target, ..options.settings(None)? }.overriding(file.defaults()?))
}

/// Returns the settings of the named comparisons, or of all if none is named. Each has its own result, so that bad
/// settings in one do not stop the others.
fn settings_for_names(
    names: Vec<String>,
    options: &Options,
    file: &SpecFile,
) -> Result<Vec<(String, Result<Settings>)>> {
    for name in &names {
        file.require_diff(name)?;
    }
    let names = if names.is_empty() { file.diff_names() } else { names };
    if names.is_empty() {
        return Err(Error::new("the spec file has no comparison").hint("add a [diffs.NAME] with a source and a target"));
    }
    let flags = options.settings(None)?;
    let settings = |name: &str| Ok(flags.clone().overriding(file.diff(name)?).named(name));
    Ok(names.iter().map(|name| (name.clone(), settings(name))).collect())
}

fn required_spec_file(options: &Options) -> Result<SpecFile> {
    SpecFile::read(options.config.as_deref().unwrap_or(Path::new(DEFAULT_PATH)))
}

fn run(names: Vec<String>, options: &Options, stop: &Stop) -> Result<Status> {
    let file = required_spec_file(options)?;
    let named = settings_for_names(names, options, &file)?.into_iter();
    let mut specs: Vec<(String, Result<Spec>)> =
        named.map(|(name, settings)| (name, settings.and_then(|settings| settings.into_spec(&file)))).collect();
    if specs.len() == 1 {
        let (name, spec) = specs.remove(0);
        let spec = spec.map_err(|error| error.within(format!("[diffs.{name}]")))?;
        return run_one(Some(&name), &spec, &file, options, stop);
    }
    let command = format!("run {}", options.config.as_deref().unwrap_or(Path::new(DEFAULT_PATH)).display());
    let tasks = specs.into_iter().map(|(name, spec)| Task::compare(name, spec)).collect();
    run_many(&command, tasks, BTreeMap::new(), &file, options, stop)
}

fn run_schemas(arguments: &Schemas, options: &Options, stop: &Stop) -> Result<Status> {
    let file = SpecFile::optional(options.config.as_deref())?;
    let Schemas { sides, tables, skip, map_table, repair, repair_flags } = arguments;
    if !repair && *repair_flags != RepairFlags::default() {
        return Err(Error::new("--cause, --delete, --undo, --apply and --row-by-row need --repair"));
    }
    let identity = |side: &String| Connection::parse(side).map_or(side.clone(), |connection| connection.identity());
    let command = format!("schemas {}", sides.iter().map(identity).collect::<Vec<_>>().join(" "));
    let map = assignments(map_table, "--map-table", "SOURCE=TARGET")?;
    let request = SchemasRequest { sides, tables, skip, map: &map, overrides: &|among| options.settings(among) };
    let tasks = api::schema_tasks(&request, &file, stop)?;
    if !repair {
        return run_many(&command, tasks, map, &file, options, stop);
    }
    tasks.iter().try_for_each(Task::require_valid)?;
    let specs: Vec<Spec> = tasks.iter().filter_map(Task::named_spec).map(|(_, spec)| spec.clone()).collect();
    repair_flags.run(&specs.iter().collect::<Vec<_>>(), options, stop, |request, progress| {
        api::repair_many(tasks, options.for_run(&file, map)?, request, stop, progress)
    })
}

/// Runs `whydiff repair`. A single argument is the name of a comparison.
fn repair(arguments: Vec<String>, flags: &RepairFlags, options: &Options, stop: &Stop) -> Result<Status> {
    let (file, settings) = if arguments.len() == 1 {
        let file = required_spec_file(options)?;
        let settings = settings_for_names(arguments, options, &file)?.swap_remove(0).1?;
        (file, settings)
    } else {
        let file = SpecFile::optional(options.config.as_deref())?;
        let settings = settings_for_sides(&arguments, options, &file)?;
        (file, settings)
    };
    let spec = settings.into_spec(&file)?;
    flags.run(&[&spec], options, stop, |request, progress| {
        api::repair_one(&spec, Some(options.for_run(&file, BTreeMap::new())?), request, stop, progress)
    })
}

fn run_one(name: Option<&str>, spec: &Spec, file: &SpecFile, options: &Options, stop: &Stop) -> Result<Status> {
    api::refuse_overwrites(&[spec], options.config.as_deref(), &[&options.reporting.output])?;
    if options.estimate {
        return estimate(&[(name.unwrap_or(spec.sides.source.origin.name()), spec)], options, stop);
    }
    let publisher = Publisher::new(&options.reporting)?;
    let batch = api::run_one(name, spec, &options.for_run(file, BTreeMap::new())?, stop, &Progress::visible())?;
    publisher.publish(batch, true)
}

fn run_many(
    command: &str,
    tasks: Vec<Task>,
    table_map: BTreeMap<String, String>,
    file: &SpecFile,
    options: &Options,
    stop: &Stop,
) -> Result<Status> {
    let named: Vec<(&str, &Spec)> = tasks.iter().filter_map(Task::named_spec).collect();
    let specs: Vec<&Spec> = named.iter().map(|(_, spec)| *spec).collect();
    api::refuse_overwrites(&specs, options.config.as_deref(), &[&options.reporting.output])?;
    if options.estimate {
        tasks.iter().try_for_each(Task::require_valid)?;
        return estimate(&named, options, stop);
    }
    let publisher = Publisher::new(&options.reporting)?;
    let batch = api::run_many(command, tasks, &options.for_run(file, table_map)?, stop, &Progress::visible())?;
    publisher.publish(batch, false)
}

fn estimate(specs: &[(&str, &Spec)], options: &Options, stop: &Stop) -> Result<Status> {
    let (publisher, progress) = (Publisher::new(&options.reporting)?, Progress::visible());
    let scans = api::estimate(specs, stop, &progress);
    progress.finish();
    publisher.publish_scans(&scans?)
}

fn explain(arguments: Explain, stop: &Stop) -> Result<Status> {
    let Explain { connection, table, run, source, target, config, filter, flags, reporting } = arguments;
    let (file, side) = (SpecFile::optional(config.as_deref())?, Some(sides::relation(&connection, &table)));
    let settings = Settings { source: side.clone(), target: side, filter, ..flags.0.settings()? };
    // A connection's own filter is meant for the tables that are compared, so it is not applied to a diff table.
    let mut spec = settings.into_spec(&file.unfiltered())?;
    spec.privacy.lists_statements = reporting.format == Format::Html;
    api::refuse_overwrites(&[&spec], config.as_deref(), &[&reporting.output])?;
    let (publisher, progress) = (Publisher::new(&reporting)?, Progress::visible());
    let batch = api::explain(&table, &spec, &Stored { run, originals: Both::new(source, target) }, stop, &progress);
    progress.finish();
    publisher.publish(batch?, true)
}

/// Runs `whydiff compile`. The arguments are two sides, as for `diff`, unless they are all names of comparisons.
fn compile(arguments: Vec<String>, dialect: Option<&str>, options: &Options, stop: &Stop) -> Result<Status> {
    if options.reporting.format != Format::Text || options.estimate {
        return Err(Error::new("compile prints SQL, and takes no --format or --estimate"));
    }
    if options.keeping.save_spec.is_some() || options.keeping.save_mapping || options.keeping.resume.is_some() {
        return Err(Error::new("compile runs nothing, so it has nothing to save or resume"));
    }
    let file =
        if arguments.len() < 2 { required_spec_file(options)? } else { SpecFile::optional(options.config.as_deref())? };
    let are_names = arguments.len() < 2 || arguments.iter().all(|name| file.require_diff(name).is_ok());
    let named = if are_names {
        settings_for_names(arguments, options, &file)?
    } else {
        vec![(String::new(), settings_for_sides(&arguments, options, &file))]
    };
    let (publisher, progress, mut scripts) = (Publisher::new(&options.reporting)?, Progress::visible(), Vec::new());
    for (name, settings) in named {
        let script = |settings: Settings| {
            let is_declared = [&settings.source, &settings.target]
                .iter()
                .all(|side| side.as_ref().is_some_and(|side| side.columns.is_some()));
            let spec = settings.into_spec(&if is_declared { file.offline() } else { file.clone() })?;
            api::refuse_overwrites(&[&spec], options.config.as_deref(), &[&options.reporting.output])?;
            api::compile(&spec, dialect, stop, &progress)
        };
        scripts.push(match name.as_str() {
            "" => settings.and_then(script)?,
            _ => format!(
                "-- [diffs.{}]\n{}",
                printable(&name),
                settings.and_then(script).map_err(|error| error.within(format!("[diffs.{name}]")))?
            ),
        });
    }
    progress.finish();
    publisher.write(&scripts.join("\n\n")).map(|()| Status::Same)
}

fn run_dbt(project: DbtOptions, options: &Options, stop: &Stop) -> Result<Status> {
    let (file, flags) = (SpecFile::optional(options.config.as_deref())?, options.settings(None)?);
    let defaults = file.defaults()?;
    let task = |dbt::Model { name, work, lineage }| match work {
        dbt::Work::Compare { settings, if_no_source, freshness } => {
            let spec = settings.and_then(|own| {
                let settings = flags.clone().overriding(own.overriding(defaults.clone())).named(&name);
                Settings { is_one_of_many: Some(true), ..settings }.into_spec(&file)
            });
            Task { if_no_source: Some(if_no_source), freshness, lineage, ..Task::compare(name, spec) }
        }
        dbt::Work::Known(result) => Task { lineage, ..Task::known(name, result) },
    };
    let tasks = dbt::models(&project.into())?.into_iter().map(task).collect();
    run_many("dbt", tasks, BTreeMap::new(), &file, options, stop)
}
