//! The tables of a schema, a folder or a workbook.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use crate::db::{ListedTable, list_tables};
use crate::files::{Sheet, catalog_tables, remote_tables, sheets};
use crate::spec::{Driver, Origin, SideSettings, Spec, SpecFile};
use crate::util::error::{Context, Error, Result};
use crate::util::paths::{file_name, file_stem, files_named, has_data_extension, parts};
use crate::util::side::Both;
use crate::util::stop::Stop;
use crate::util::storage;

/// Where a side's tables are: the path of a folder or a workbook with no schema, or else a connection and a schema.
pub type Place<'a> = (&'a str, Option<&'a str>);

/// A table, view, file or sheet that can be one side of a comparison.
#[derive(Clone)]
pub struct Member {
    pub name: String,
    pub side: SideSettings,
    pub sheet: Option<String>,
    /// Whether it is a sheet with only a few lines of text, which the keys and filters meant for tables would not fit.
    pub is_notes: bool,
    pub optional: Option<Optional>,
}

impl Member {
    fn new(name: String, side: SideSettings) -> Self {
        Self { name, side, sheet: None, is_notes: false, optional: None }
    }
}

/// A kind of member that is compared if the other side has its counterpart, and is otherwise skipped.
#[derive(Clone, Copy, PartialEq)]
pub enum Optional {
    View,
    HiddenSheet,
    /// A folder that does not look like the parts of one table.
    Folder,
}

impl Optional {
    pub fn noun(self) -> &'static str {
        match self {
            Optional::View => "view",
            Optional::HiddenSheet => "hidden sheet",
            Optional::Folder => "folder",
        }
    }
}

/// Lists the tables in a place.
/// With `splits_workbooks`, a workbook in a folder gives a table for each sheet, if it has several.
pub fn members((place, schema): Place, splits_workbooks: bool, file: &SpecFile, stop: &Stop) -> Result<Vec<Member>> {
    if storage::is_remote(place) {
        return of_remote_folder(place, stop).map_err(|error| error.within(storage::shown(place)));
    }
    if let Some(schema) = schema {
        let connection = file.connection(place)?.0;
        if connection.driver == Driver::Iceberg {
            let side = |name: &str| SideSettings::table(place, &format!("{schema}.\"{}\"", name.replace('"', "\"\"")));
            let names = catalog_tables(&connection, schema, stop)?;
            return Ok(names.iter().map(|name| Member::new(name.clone(), side(name))).collect());
        }
        let member = |ListedTable { name, table, is_view }| Member {
            optional: is_view.then_some(Optional::View),
            ..Member::new(name, SideSettings::table(place, &table))
        };
        return Ok(list_tables(&connection, Some(schema), stop)?.into_iter().map(member).collect());
    }
    match sheets(place) {
        Some(sheets) => Ok(sheets?.into_iter().map(|sheet| of_sheet(place, "", sheet)).collect()),
        None => of_folder(Path::new(place), splits_workbooks),
    }
}

/// Whether both sides are workbooks with more to compare than one sheet of each.
pub fn are_sheets_to_pair(spec: &Spec) -> Result<bool> {
    let paths = spec.sides.as_ref().map(|side| match &side.origin {
        Origin::File { path, options, remote: None } if options.sheet.is_none() => Some(path),
        _ => None,
    });
    let (Some(source), Some(target)) = (paths.source, paths.target) else { return Ok(false) };
    let Some(source) = sheets(source) else { return Ok(false) };
    let Some(target) = sheets(target) else { return Ok(false) };
    let all = Both::new(source?, target?);
    let is_in_hidden_pair = |own: &Sheet| {
        all.target
            .iter()
            .any(|other| (own.is_hidden || other.is_hidden) && own.name.to_lowercase() == other.name.to_lowercase())
    };
    let has_several_visible = all.any(|sheets| sheets.iter().filter(|sheet| !sheet.is_hidden).count() > 1);
    Ok(has_several_visible || (all.any(|sheets| sheets.len() > 1) && all.source.iter().any(is_in_hidden_pair)))
}

fn of_sheet(path: &str, prefix: &str, sheet: Sheet) -> Member {
    Member {
        optional: sheet.is_hidden.then_some(Optional::HiddenSheet),
        is_notes: sheet.is_notes,
        sheet: Some(sheet.name.clone()),
        ..Member::new(format!("{prefix}{}", sheet.name), SideSettings::file(path))
    }
}

/// A file is named by its stem, so that a CSV file can pair with a Parquet file. Files that share a stem keep their full
/// names.
fn table_names(paths: &[PathBuf]) -> Vec<String> {
    let stem = |path: &Path| if has_data_extension(path) { file_stem(path) } else { file_name(path) };
    let mut files_by_stem = HashMap::<String, usize>::new();
    paths.iter().for_each(|path| *files_by_stem.entry(stem(path)).or_default() += 1);
    paths.iter().map(|path| if files_by_stem[&stem(path)] > 1 { file_name(path) } else { stem(path) }).collect()
}

/// Each data file in a remote folder is a table, and so is each folder in it.
fn of_remote_folder(url: &str, stop: &Stop) -> Result<Vec<Member>> {
    let urls = remote_tables(url, stop)?;
    let names = table_names(&urls.iter().map(PathBuf::from).collect::<Vec<_>>());
    Ok(names.into_iter().zip(&urls).map(|(name, url)| Member::new(name, SideSettings::file(url))).collect())
}

/// Lists the tables in a folder.
fn of_folder(folder: &Path, splits_workbooks: bool) -> Result<Vec<Member>> {
    let (paths, mut members) = (tables_in(folder)?, Vec::new());
    let has_only_folders = paths.iter().all(|path| path.is_dir());
    for (path, name) in paths.iter().zip(table_names(&paths)) {
        let text = path.to_string_lossy();
        // A workbook that cannot be read fails as its own comparison, and not as the whole run.
        let own_sheets = if splits_workbooks { sheets(&text).and_then(Result::ok) } else { None };
        let (hidden, visible): (Vec<_>, Vec<_>) = own_sheets.into_iter().flatten().partition(|sheet| sheet.is_hidden);
        let of_own_sheet = |sheet: Sheet| of_sheet(&text, &format!("{name}."), sheet);
        if visible.len() > 1 {
            members.extend(visible.into_iter().chain(hidden).map(of_own_sheet));
            continue;
        }
        let sheet = if hidden.is_empty() { None } else { visible.first().map(|sheet| sheet.name.clone()) };
        if sheet.is_some() {
            members.extend(hidden.into_iter().map(of_own_sheet));
        }
        let optional = (path.is_dir() && !has_only_folders && !holds_parts(path)).then_some(Optional::Folder);
        members.push(Member { sheet, optional, ..Member::new(name, SideSettings::file(&text)) });
    }
    Ok(members)
}

/// Lists the data files in a folder, and the subfolders that hold data files.
fn tables_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let listed = folder
        .read_dir()
        .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>());
    let mut paths = listed.context(format!("cannot list the folder {}", folder.display()))?;
    let has_data = |path: &Path| match parts(&path.to_string_lossy()) {
        Ok(found) if path.is_dir() => {
            found.iter().any(|part| has_data_extension(&part.path) || is_part(&part.path) || !part.folders.is_empty())
        }
        Ok(_) => path.is_file() && has_data_extension(path),
        // The path is kept, so that its own comparison reports the error.
        Err(_) => true,
    };
    paths.retain(|path| !file_name(path).starts_with(['.', '~']) && has_data(path));
    paths.sort();
    if paths.is_empty() {
        return Err(Error::new(format!("the folder {} has no data file", folder.display())));
    }
    Ok(paths)
}

/// Whether a folder looks like what Spark or Hive writes for one table. A Delta or Iceberg table has no plain parts.
fn holds_parts(folder: &Path) -> bool {
    let is_partitioned =
        |file: &PathBuf| file.strip_prefix(folder).is_ok_and(|below| below.to_string_lossy().contains('='));
    has_data_extension(folder)
        || parts(&folder.to_string_lossy()).is_err()
        || files_named(&folder.to_string_lossy()).iter().any(|file| is_part(file) || is_partitioned(file))
}

/// Spark writes `part-00000`, and Hive `000000_0`.
fn is_part(file: &Path) -> bool {
    let name = file_name(file);
    name.starts_with("part-")
        || (name.contains('_') && name.bytes().take(7).all(|byte| byte.is_ascii_digit() || byte == b'_'))
}
