//! `whydiff schemas`: a comparison for each pair of tables in two schemas, folders or workbooks.

mod members;
mod summaries;

use std::collections::BTreeMap;

use super::task::Task;
use crate::report::EntryResult;
use crate::schema::{Change, Match, Vocabulary, match_tables};
use crate::spec::{Connection, Corrections, Rules, Settings, SideSettings, Spec, SpecFile, TableNames};
use crate::util::error::{Error, Kind, Result};
use crate::util::names::{find_name, is_match};
use crate::util::paths::has_data_extension;
use crate::util::phrase::suggestion;
use crate::util::progress::Progress;
use crate::util::side::{Both, Side};
use crate::util::stop::Stop;
use members::{Member, Optional, Place, members};

pub use members::are_sheets_to_pair;

pub struct SchemasRequest<'a> {
    /// Each side as a connection and a schema, or as a folder or a workbook.
    pub sides: &'a [String],
    /// Names or globs of the tables to compare.
    pub tables: &'a [String],
    /// Names or globs of the tables to leave out.
    pub skip: &'a [String],
    /// The target's name for each renamed table of the source.
    pub map: &'a BTreeMap<String, String>,
    /// The settings that override the spec file's: for the whole run, or for one table among the others.
    pub overrides: &'a (dyn Fn(Option<TableNames>) -> Result<Settings> + Sync),
}

/// The state of pairing the source's tables with the target's.
struct Pairs {
    /// The tables that have no partner yet.
    unpaired: Both<Vec<Member>>,
    /// Each pair comes with its match if it was found from the tables' contents.
    pairs: Vec<(Both<Member>, Option<Match>)>,
    /// The tables that are known to have no partner.
    unpairable: Both<Vec<Member>>,
}

pub fn schema_tasks(arguments: &SchemasRequest, file: &SpecFile, stop: &Stop) -> Result<Vec<Task>> {
    let settings = &(arguments.overrides)(None)?.overriding(file.defaults()?);
    let progress = Progress::visible();
    progress.phase("Listing the tables");
    let places = places(arguments.sides, file)?;
    let unpaired = stop.on_both(places, |side, place| {
        let names_a_sheet = Both::new(&settings.source_sheet, &settings.target_sheet).any(|sheet| sheet.is_some());
        members(place, !names_a_sheet, file, stop).map_err(|error| error.within(side))
    })?;
    let names = unpaired.as_ref().map(|members| members.iter().map(|member| member.name.clone()).collect::<Vec<_>>());
    let all_names = &[&names.source[..], &names.target].concat();
    require_known_tables(all_names, settings, file)?;
    let mut pairs = Pairs { unpaired, pairs: Vec::new(), unpairable: Both::default() };
    let corrections = Corrections::read(&settings.mappings_path(file))?;
    for (source, target) in arguments.map {
        pairs.pair_as_stated(Both::new(source, target)).map_err(|error| error.within("--map-table"))?;
    }
    let auto_map = settings.no_auto_map != Some(true);
    if auto_map {
        for entry in &corrections.tables {
            // A saved pair is ignored if its tables are gone.
            let _ = pairs.pair_as_stated(Both::new(&entry.source, &entry.target));
        }
    }
    pairs.pair_by_name();
    for side in Side::BOTH {
        let pairs_only_by_name = |member: &mut Member| member.optional.is_some_and(|kind| kind != Optional::View);
        pairs.unpairable[side].extend(pairs.unpaired[side].extract_if(.., pairs_only_by_name));
    }
    if auto_map && pairs.unpaired.all(|members| !members.is_empty()) {
        progress.phase("Pairing the tables");
        pairs.pair_by_data(settings, file, &corrections, stop)?;
    }
    progress.finish();
    pairs.into_tasks(arguments, |members| {
        table_settings(members, &names.source, all_names, arguments, file)?.into_spec(file)
    })
}

/// Fails if a rule or a `[tables]` section matches no table. A misspelled name would otherwise leave its rules and
/// filters unused without any warning.
fn require_known_tables(all: &[String], settings: &Settings, file: &SpecFile) -> Result<()> {
    let rules = Rules::read(settings.accept.as_deref())?;
    // A table that was accepted as dropped may since have left the source too.
    let entries = rules.entries.iter().filter(|entry| entry.lone_table().is_none());
    let require = |place: String, pattern: &String| {
        if all.iter().any(|name| is_match(pattern, name)) {
            return Ok(());
        }
        Err(Error::new(format!("{place}: no table matches `{pattern}`")).hint(suggestion(pattern, all, "tables")))
    };
    for (number, pattern) in entries.filter_map(|entry| Some((entry.number, entry.table.as_ref()?))) {
        require(format!("--accept, entry {number}"), pattern).map_err(|error| error.of_kind(Kind::UnfitRule))?;
    }
    file.table_patterns().try_for_each(|pattern| require(format!("[tables.{pattern}]"), pattern))
}

/// Gives the settings for one pair of tables. Settings can refer to the pair by its name in the source. They can also
/// use its name in the target, unless a table of the source has that name too.
fn table_settings(
    members: &Both<Member>,
    source_names: &[String],
    all_names: &[String],
    arguments: &SchemasRequest,
    file: &SpecFile,
) -> Result<Settings> {
    let mut own = vec![members.source.name.clone()];
    if !source_names.iter().any(|name| name.eq_ignore_ascii_case(&members.target.name)) {
        own.push(members.target.name.clone());
    }
    let tables = TableNames { all: all_names, own: &own };
    let for_all = (arguments.overrides)(Some(tables))?.overriding(file.defaults()?).for_table(tables);
    let mut for_table = file.with_table(&own, for_all)?;

    if members.all(|member| member.is_notes) {
        for_table = for_table.for_notes();
    }
    let settings = Settings {
        source: Some(members.source.side.clone()),
        target: Some(members.target.side.clone()),
        table_names: Some(own.clone()),
        is_one_of_many: Some(true),
        source_sheet: members.source.sheet.clone().or(for_table.source_sheet.clone()),
        target_sheet: members.target.sheet.clone().or(for_table.target_sheet.clone()),
        ..for_table
    };
    Ok(settings.named(&members.source.name))
}

fn places<'a>(arguments: &'a [String], file: &SpecFile) -> Result<Both<Place<'a>>> {
    let is_connection = |argument: &str| file.is_connection(argument);
    let is_path = |argument: &str| {
        (argument.contains(std::path::is_separator) || has_data_extension(argument.as_ref()))
            && !is_connection(argument)
    };
    Ok(match arguments {
        [source, target] if !is_connection(source) && !is_connection(target) => {
            Both::new((source, None), (target, None))
        }
        [folder, connection, schema] if !is_connection(folder) && is_connection(connection) => {
            Both::new((folder, None), (connection, Some(schema)))
        }
        [connection, schema, folder] if is_path(folder) => Both::new((connection, Some(schema)), (folder, None)),
        [connection, source, target] if !Connection::is_url(target) => {
            Both::new((connection, Some(source)), (connection, Some(target)))
        }
        [first, source, second, target] => Both::new((first, Some(source)), (second, Some(target))),
        _ => {
            return Err(Error::new("each side must be a connection and a schema, or a folder")
                .hint("write CONN SCHEMA SCHEMA2, CONN SCHEMA CONN2 SCHEMA2, FOLDER FOLDER, FOLDER CONN SCHEMA or CONN SCHEMA FOLDER/"));
        }
    })
}

impl Pairs {
    fn names(&self, side: Side) -> Vec<&str> {
        self.unpaired[side].iter().map(|member| member.name.as_str()).collect()
    }

    fn pair_at(&mut self, positions: Both<usize>) {
        self.pairs.push((Both::from_fn(|side| self.unpaired[side].remove(positions[side])), None));
    }

    /// Pairs the two named tables. An empty name for the target means that the source's table has no partner.
    fn pair_as_stated(&mut self, names: Both<&String>) -> Result<()> {
        let find = |side: Side| {
            let missing = || {
                Error::new(format!("the {side} has no unpaired table `{}`", names[side])).hint(suggestion(
                    names[side],
                    &self.names(side),
                    "tables",
                ))
            };
            find_name(names[side], &self.names(side))?.ok_or_else(missing)
        };
        if names.target.is_empty() {
            let position = find(Side::Source)?;
            self.unpairable.source.push(self.unpaired.source.remove(position));
        } else {
            self.pair_at(Both::try_from_fn(find)?);
        }
        Ok(())
    }

    /// Pairs the tables whose names are equal, and then those whose names differ only in case.
    fn pair_by_name(&mut self) {
        for fold in [str::to_string, str::to_lowercase] {
            let mut of_target: Vec<String> = self.names(Side::Target).into_iter().map(fold).collect();
            for source in (0..self.unpaired.source.len()).rev() {
                let name = fold(&self.unpaired.source[source].name);
                if let Some(target) = of_target.iter().position(|other| *other == name) {
                    of_target.remove(target);
                    self.pair_at(Both::new(source, target));
                }
            }
        }
    }

    /// Pairs the remaining tables by how alike their summaries are.
    fn pair_by_data(
        &mut self,
        settings: &Settings,
        file: &SpecFile,
        corrections: &Corrections,
        stop: &Stop,
    ) -> Result<()> {
        // Filters and expressions are left out, since they may not fit every table.
        let spec = |side: Side, member: &Member| {
            let source_file = Both::new(&settings.source_file, &settings.target_file)[side].clone();
            let (source, target) = (
                Some(member.side.clone()),
                Some(SideSettings {
                    table: Some("none".into()),
                    columns: Some(Default::default()),
                    ..SideSettings::default()
                }),
            );
            let source_sheet = member.sheet.clone();
            Settings { source, target, source_file, source_sheet, all_text: settings.all_text, ..Settings::default() }
                .into_spec(&file.clone().unfiltered())
        };
        let specs = Both::try_from_fn(|side| {
            self.unpaired[side].iter().map(|member| spec(side, member)).collect::<Result<Vec<Spec>>>()
        })?;
        let mut tables = summaries::summarize(&specs, stop, &Progress::hidden())?;
        for side in Side::BOTH {
            let sheets = tables[side].iter_mut().zip(&self.unpaired[side]).filter(|(_, member)| member.sheet.is_some());
            for (summary, member) in sheets {
                summary.name.clone_from(&member.name);
            }
        }
        let matches = match_tables(&tables, &Vocabulary::new(corrections.tables.iter().chain(&corrections.columns)));
        let mut unpaired =
            std::mem::take(&mut self.unpaired).map(|members| members.into_iter().map(Some).collect::<Vec<_>>());
        for found in matches {
            let members = unpaired.source[found.pair.source].take().zip(unpaired.target[found.pair.target].take());
            if let Some((source, target)) = members {
                self.pairs.push((Both::new(source, target), Some(found)));
            }
        }
        self.unpaired = unpaired.map(|members| members.into_iter().flatten().collect());
        Ok(())
    }

    fn into_tasks(
        mut self,
        arguments: &SchemasRequest,
        spec_of: impl Fn(&Both<Member>) -> Result<Spec>,
    ) -> Result<Vec<Task>> {
        for side in Side::BOTH {
            self.unpaired[side].append(&mut self.unpairable[side]);
        }
        let mut tasks: Vec<(Vec<String>, Task)> = Vec::new();
        for (members, found) in self.pairs {
            let names = members.as_ref().map(|member| member.name.as_str());
            let spec = spec_of(&members);
            let rename = (names.source.to_lowercase() != names.target.to_lowercase())
                .then(|| Change::of_table(names, found.as_ref()));
            tasks.push((
                vec![names.source.into(), names.target.into()],
                Task { rename, ..Task::compare(names.source.into(), spec) },
            ));
        }
        for (side, member) in
            Side::BOTH.into_iter().flat_map(|side| self.unpaired[side].iter().map(move |member| (side, member)))
        {
            let result = match member.optional {
                Some(kind) => EntryResult::skipped(format!("a {} that is only in the {side}", kind.noun())),
                None => EntryResult::Unmatched { reason: format!("only in the {side}"), side },
            };
            tasks.push((vec![member.name.clone()], Task::known(member.name.clone(), result)));
        }
        tasks.sort_by(|a, b| a.0.cmp(&b.0));
        select(tasks, arguments)
    }
}

/// Applies `--tables` and `--skip`. Each task comes with its names on both sides, and a pattern may match either.
fn select(tasks: Vec<(Vec<String>, Task)>, arguments: &SchemasRequest) -> Result<Vec<Task>> {
    let matches = |pattern: &String, names: &[String]| names.iter().any(|name| is_match(pattern, name));
    let all: Vec<String> = tasks.iter().flat_map(|(names, _)| names.clone()).collect();
    if let Some(pattern) = arguments.tables.iter().find(|pattern| !matches(pattern, &all)) {
        return Err(
            Error::new(format!("--tables: no table matches `{pattern}`")).hint(suggestion(pattern, &all, "tables"))
        );
    }
    let chosen = tasks.into_iter().filter(|(names, _)| {
        arguments.tables.is_empty() || arguments.tables.iter().any(|pattern| matches(pattern, names))
    });
    let task = |(names, task): (Vec<String>, Task)| {
        let is_skipped = arguments.skip.iter().any(|pattern| matches(pattern, &names));
        if is_skipped { Task::known(task.name, EntryResult::skipped("left out by --skip")) } else { task }
    };
    Ok(chosen.map(task).collect())
}
