//! Files and data frames as tables of the embedded DuckDB.
//!
//! DuckDB scans frames and ordinary Parquet in place. Everything else is read here and loaded as text, exactly as written,
//! so that no guess about a type can change or refuse a cell.

mod arrow;
mod cell;
mod decode;
pub mod delimited;
mod header;
mod json;
mod lake;
mod loader;
pub mod names;
mod parquet;
mod portable;
mod source;
mod staging;
mod versions;
pub mod view;
mod workbook;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::dialect::{Dialect, FileSnippets, fill};
use crate::engine::{ArrowScan, Duckdb, Engine};
use crate::schema::{Column, Schema};
use crate::spec::{FileFormat, FileOptions, Frame, Limits};
use crate::util::error::{Context, Error, Result};
use crate::util::progress::Meter;
use crate::util::stop::Stop;
use loader::{LoadedColumn, Loader};
use source::Source;

pub use arrow::ScannedFrame;
pub use cell::{Cell, Contents};
pub use lake::catalog_tables;
pub use loader::{Table, stored_name};
pub use staging::{SkippedFiles, Staged, StagedSides, Staging, remote_tables};
pub use versions::FileVersions;
pub use workbook::Sheet;

/// The embedded DuckDB that files are loaded into.
pub struct FileStore {
    database: Duckdb,
    dialect: &'static Dialect,
    snippets: &'static FileSnippets,
}

/// What to load for one side, and how.
pub struct LoadRequest<'a> {
    /// The name of the table to load the files into.
    pub table: &'a str,
    /// A file, a folder, a glob, or `-`.
    pub path: &'a str,
    /// The copies to read in place of what `path` names.
    pub staged: Option<&'a Staged>,
    /// The frame to read in place of files.
    pub frame: Option<&'a Frame>,
    pub options: &'a FileOptions,
    /// The sheet that was named for the other side. It is used for this side too, if this side has one of that name.
    pub other_sheet: Option<&'a str>,
    /// Whether the other side is a workbook too. It may have the same sheets of notes, so those cannot be skipped.
    pub is_against_workbook: bool,
    pub all_text: bool,
    pub stop: &'a Stop,
    pub meter: &'a Meter,
}

/// A side's files, once SQL can read them.
#[derive(Clone, Default)]
pub struct LoadedSide {
    /// The SQL that follows FROM to read the rows.
    pub relation: String,
    /// The relation for SQL that runs outside whydiff, if DuckDB can read the file by itself.
    pub portable: Option<String>,
    /// The columns, or `None` if the file has types of its own, which the engine can describe.
    pub schema: Option<Schema>,
    pub notes: Vec<String>,
    pub titles: header::Titles,
    /// The files that the relation reads in place.
    pub paths: Vec<PathBuf>,
    /// The batches that the relation reads in place. They can be scanned for as long as this is held.
    pub _scan: Option<Arc<ArrowScan>>,
}

impl LoadRequest<'_> {
    /// The path on this disk, if the side may be one file.
    pub fn file(&self) -> Option<&str> {
        self.staged.map_or(Some(self.path), |staged| staged.single_file()?.to_str())
    }
}

pub fn is_workbook(path: &str) -> bool {
    Source::workbook(path).is_some()
}

/// The sheets that hold data. `None` if `path` is not one workbook.
pub fn sheets(path: &str) -> Option<Result<Vec<Sheet>>> {
    Source::workbook(path).map(|source| source.read(|| workbook::sheets(&source)))
}

impl FileStore {
    pub fn new(limits: &Limits) -> Result<Self> {
        let database = Duckdb::in_memory(limits)?;
        let dialect = Dialect::named(database.dialect())?;
        let snippets =
            dialect.files.as_ref().ok_or_else(|| Error::new("the embedded engine's dialect has no [files]"))?;
        Ok(Self { database, dialect, snippets })
    }

    pub fn try_clone(&self) -> Result<Self> {
        Ok(Self { database: self.database.try_clone()?, ..*self })
    }

    pub fn connect(&self) -> Result<Box<dyn Engine>> {
        Ok(Box::new(self.database.try_clone()?))
    }

    pub fn load(&self, request: &LoadRequest) -> Result<LoadedSide> {
        if let Some(frame) = request.frame {
            return ScannedFrame::new(self, request, frame)?.whole(self, request);
        }
        let sources = Source::find(request, self.database.scratch_folder())?;
        let format = sources.first().map_or(FileFormat::Csv, |source| source.format);
        if let Some(odd) = sources.iter().find(|source| source.format != format) {
            let (first, odd) = (&sources[0].name, &odd.name);
            return Err(Error::new(format!(
                "{} has files of more than one format, such as {first} and {odd}",
                request.path
            ))
            .hint("name those of one format with a quoted glob, or compare them one by one with `whydiff schemas`"));
        }
        if request.options.sheet.is_some() && format != FileFormat::Xlsx {
            return Err(Error::new(format!("{} is not a workbook, so it has no sheets", request.path)));
        }
        if format == FileFormat::Parquet && parquet::can_scan_in_place(&sources, request.stop)? {
            return self.in_place(&sources, request).map(|loaded| self.of_copies(loaded, request));
        }
        let table = self.load_text(&sources, format, request)?;
        let (relation, schema) = view::typed_view(self, request, &table, request.table)?;
        let portable =
            if request.staged.is_none() { portable::relation(self, request, &sources, &table, &schema) } else { None };
        Ok(LoadedSide {
            relation,
            portable,
            schema: Some(schema),
            notes: table.notes,
            titles: table.titles,
            ..LoadedSide::default()
        })
    }

    /// If the side's files are copies, keeps SQL from the columns that they lack, and from naming them outside whydiff.
    fn of_copies(&self, loaded: LoadedSide, request: &LoadRequest) -> LoadedSide {
        let Some(staged) = request.staged else { return loaded };
        let as_null = |name: &String| fill(&self.snippets.as_null, &[("column", &self.dialect.identifier(name))]);
        let columns = staged.unfetched.iter().map(as_null).collect::<Vec<_>>().join(", ");
        let replaced = fill(
            &self.snippets.replace,
            &[("columns", &columns), ("relation", &loaded.relation), ("table", request.table)],
        );
        LoadedSide { relation: if columns.is_empty() { loaded.relation } else { replaced }, portable: None, ..loaded }
    }

    fn load_text(&self, sources: &[Source], format: FileFormat, request: &LoadRequest) -> Result<Table> {
        if let Some(body) = delimited::Body::open(request)
            && let Some(table) = sources[0].read(|| body.load(self, request))?
        {
            return Ok(table);
        }
        let (mut loader, options) = (Loader::new(self, request), request.options);
        match format {
            FileFormat::Parquet => parquet::load(sources, &mut loader),
            FileFormat::Csv => loader.each_source(sources, |source, loader| delimited::load(source, options, loader)),
            FileFormat::Json => loader.each_source(sources, |source, loader| json::load(source, options, loader)),
            FileFormat::Xlsx => loader.each_source(sources, |source, loader| workbook::load(source, options, loader)),
        }?;
        loader.finish()
    }

    /// Stops SQL from opening any file but those that were loaded. This cannot be undone.
    pub fn confine<'a>(&self, loaded: impl Iterator<Item = &'a LoadedSide>) -> Result<()> {
        let spellings = |path: &PathBuf| [self.dialect.literal(&path.to_string_lossy()), self.path_literal(path)];
        let paths: Vec<String> = loaded.flat_map(|file| &file.paths).flat_map(spellings).collect();
        self.database.execute(&fill(&self.snippets.confine, &[("paths", &paths.join(", "))]))
    }

    fn in_place(&self, sources: &[Source], request: &LoadRequest) -> Result<LoadedSide> {
        // The paths are escaped, because DuckDB would expand them as globs again.
        let literals: Vec<String> = sources.iter().map(|source| self.path_literal(&source.path)).collect();
        let scan = fill(&self.snippets.parquet, &[("paths", &literals.join(", "))]);
        let paths = sources.iter().map(|source| source.path.clone()).collect();
        let (folders, cells) = self.folder_columns(sources, request);
        if cells.is_empty() {
            return Ok(LoadedSide { portable: Some(scan.clone()), relation: scan, paths, ..LoadedSide::default() });
        }
        let stored = self.describe(&scan, request.stop)?;
        let (relation, schema) = view::extended_view(self, request, stored, (&folders, &cells), &scan)?;
        Ok(LoadedSide { relation, schema: Some(schema), paths, ..LoadedSide::default() })
    }

    fn describe(&self, relation: &str, stop: &Stop) -> Result<Vec<Column>> {
        let sql = fill(&self.dialect.catalog.describe, &[("relation", relation)]);
        let described = self.database.try_clone()?.describe(&sql, stop)?;
        Ok(described.iter().map(|own| Column::named(self.dialect, &own.name, &own.type_name, &own.type_name)).collect())
    }

    /// The columns of the files' `name=value` folders, and the SQL for each one's cell.
    fn folder_columns(&self, sources: &[Source], request: &LoadRequest) -> (Table, Vec<String>) {
        let (mut table, mut cells) = (Table::default(), Vec::new());
        for (name, _) in sources.iter().flat_map(|source| &source.folders) {
            let is_same = |other: &String| other.to_lowercase() == name.to_lowercase();
            if table.columns.iter().any(|column| is_same(&column.name)) {
                continue;
            }
            let (mut column, mut values) = (LoadedColumn { name: name.clone(), ..LoadedColumn::default() }, Vec::new());
            for source in sources {
                let value = source.folders.iter().find(|(own, _)| is_same(own)).and_then(|(_, value)| value.as_deref());
                let cell = Cell::of_folder(value, request.options.null.as_deref());
                column.add(cell, request.all_text);
                values.push(self.dialect.literal_or_null(cell.text()));
            }
            // The tally counts the value once for each file, and not once for each row.
            column.file.is_tallied_in_part = true;
            table.columns.push(column);
            cells.push(fill(&self.snippets.of_file, &[("values", &values.join(", "))]));
        }
        (table, cells)
    }

    fn path_literal(&self, path: &Path) -> String {
        self.dialect.literal(&glob::Pattern::escape(&path.to_string_lossy()))
    }

    /// Converts a CSV of quoted text, with no header, to Parquet.
    pub fn csv_to_parquet(&self, from: &Path, to: &Path, names: &[String], longest_line: usize) -> Result<()> {
        let text_type =
            self.dialect.literal(self.snippets.types.get(&crate::value::Family::Text).map_or("", String::as_str));
        let columns: Vec<String> =
            names.iter().map(|name| format!("{}: {text_type}", self.dialect.literal(name))).collect();
        let longest = longest_line.max(1 << 20) + 2;
        let to = std::path::absolute(to).context("bad path")?;
        let values = [
            ("from", self.path_literal(from)),
            ("to", self.dialect.literal(&to.to_string_lossy())),
            ("columns", columns.join(", ")),
            ("longest", longest.to_string()),
            ("buffer", (longest * 4).to_string()),
        ];
        self.database
            .execute(&fill(&self.snippets.to_parquet, &values.each_ref().map(|(name, value)| (*name, value.as_str()))))
    }
}
