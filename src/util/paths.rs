//! The files that a path, a folder or a glob stands for.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use percent_encoding::percent_decode_str;
use walkdir::WalkDir;

use super::error::{Context, Error, Result};

pub const FILE_EXTENSIONS: [&str; 15] = [
    "csv", "tsv", "txt", "psv", "parquet", "json", "jsonl", "ndjson", "xlsx", "xlsm", "xlsb", "xls", "ods", "gz", "zst",
];
/// The value that Hive and Spark write in the name of a partition's folder for NULL.
const NULL_FOLDER: &str = "__HIVE_DEFAULT_PARTITION__";
/// Folders in which other programs keep unfinished output or their own metadata.
pub const WORK_FOLDERS: [&str; 4] = ["_temporary", "_spark_metadata", "_impala_insert_staging", "__MACOSX"];
/// The ending of a name that reveals each table format. In these formats a log says which files belong to the table.
const TABLE_FORMATS: [(&str, &str); 4] =
    [("_delta_log", "Delta"), (".metadata.json.gz", "Iceberg"), (".hoodie", "Hudi"), (".metadata.json", "Iceberg")];

/// One of the files that make up a side.
pub struct Part {
    pub path: PathBuf,
    /// The name and value of each `name=value` folder between the path that the user gave and the file.
    pub folders: Vec<(String, Option<String>)>,
}

/// Lists the files that a path, a folder or a glob stands for. A path that exists is never taken for a glob.
pub fn parts(pattern: &str) -> Result<Vec<Part>> {
    let path = Path::new(pattern);
    // The first `root_depth` components of each path were spelled out by the user, and do not count as partitions.
    let (files, root_depth) = if pattern == "-" || (path.exists() && !path.is_dir()) {
        (vec![path.to_path_buf()], usize::MAX)
    } else if path.is_dir() {
        (in_folder(path)?, names(path).count())
    } else {
        (matching(pattern)?, names(path).take_while(|name| !name.contains(['*', '?', '['])).count())
    };
    Ok(files.into_iter().map(|path| Part { folders: partitions(&path, root_depth), path }).collect())
}

/// The name and value of each `name=value` folder in a file's path, past its first `root_depth` components.
pub fn partitions(file: &Path, root_depth: usize) -> Vec<(String, Option<String>)> {
    let mut folders: Vec<(String, Option<String>)> = Vec::new();
    for (mut name, value) in names(file.parent().unwrap_or(file)).skip(root_depth).filter_map(|name| partition(&name)) {
        while folders.iter().any(|(outer, _)| outer.to_lowercase() == name.to_lowercase()) {
            name += "_2";
        }
        folders.push((name, value));
    }
    folders
}

/// Whether a file that a listing gave is data. `path` starts from the folder that was listed, either as a whole or for a
/// glob.
pub fn is_data(path: &Path, is_whole_folder: bool) -> Result<bool> {
    if is_whole_folder {
        names(path).try_for_each(|name| refuse_table(&name, "it"))?;
    }
    let is_left_out = |name: String| WORK_FOLDERS.contains(&&*name) || (is_whole_folder && name.starts_with('.'));
    Ok(!is_marker(path) && !names(path).any(is_left_out))
}

/// Fails if `name` shows that a table is in or below `folder`, since its data files include deleted rows.
fn refuse_table(name: &str, folder: impl std::fmt::Display) -> Result<()> {
    let Some((_, format)) = TABLE_FORMATS.iter().find(|(mark, _)| name.ends_with(mark)) else { return Ok(()) };
    Err(match *format {
        "Hudi" => Error::new(format!("{folder} holds a Hudi table, which whydiff cannot read"))
            .hint("its files include deleted rows, so export it, or compare it through an engine"),
        _ => Error::new(format!("{folder} holds a table of {format}, whose files include deleted rows"))
            .hint("name the table's own folder, or compare the tables one by one with `whydiff schemas`"),
    })
}

/// The paths that [`parts`] finds, or none if it fails. The error is left for the code that reads the files to report.
pub fn files_named(pattern: &str) -> Vec<PathBuf> {
    parts(pattern).into_iter().flatten().map(|part| part.path).collect()
}

pub fn has_data_extension(path: &Path) -> bool {
    path.extension().is_some_and(|extension| FILE_EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known)))
}

pub fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

fn names(path: &Path) -> impl Iterator<Item = String> {
    let named = path.components().filter(|part| *part != Component::CurDir);
    named.map(|part| part.as_os_str().to_string_lossy().into_owned())
}

/// Parses a folder named `name=value`. Writers percent-encode the characters that a folder's name cannot have.
fn partition(folder: &str) -> Option<(String, Option<String>)> {
    let decoded = |text: &str| percent_decode_str(text).decode_utf8().map_or(text.to_string(), String::from);
    let (name, value) = folder.split_once('=').filter(|(name, _)| !name.is_empty())?;
    Some((decoded(name), (value != NULL_FOLDER).then(|| decoded(value))))
}

fn matching(pattern: &str) -> Result<Vec<PathBuf>> {
    let matches = glob::glob(pattern).into_iter().flatten().collect::<Result<Vec<_>, _>>();
    let matches = matches.context(format!("cannot list {pattern}"))?;
    let is_unfinished =
        |path: &PathBuf| names(path).any(|name| WORK_FOLDERS.contains(&&*name) && !pattern.contains(&name));
    let mut files = BTreeSet::new();
    for path in matches.into_iter().filter(|path| !is_unfinished(path)) {
        if path.is_dir() && file_name(&path).contains('=') {
            files.extend(in_folder(&path)?);
        } else if path.is_file() && !is_marker(&path) {
            files.insert(path);
        }
    }
    Ok(files.into_iter().collect())
}

fn in_folder(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    let mut entries = WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter();
    while let Some(entry) = entries.next() {
        let entry = entry.context(format!("cannot list the folder {}", folder.display()))?;
        let name = file_name(entry.path());
        refuse_table(&name, folder.display())?;
        let is_program_output =
            if entry.file_type().is_dir() { WORK_FOLDERS.contains(&&*name) } else { is_marker(entry.path()) };
        let is_left_out = name.starts_with('.') || is_program_output;
        match (entry.file_type().is_dir(), is_left_out && entry.depth() > 0) {
            (true, true) => entries.skip_current_dir(),
            (false, false) if entry.file_type().is_file() => files.push(entry.into_path()),
            _ => {}
        }
    }
    Ok(files)
}

/// Whether a file is one that programs leave beside data, such as `_SUCCESS`, a checksum or a lock file.
fn is_marker(path: &Path) -> bool {
    let name = file_name(path).to_lowercase();
    let looks_like_metadata = name.starts_with(['_', '.']) || name.ends_with(".crc");
    let is_system_file = name.starts_with("~$") || name.starts_with("._") || name.ends_with("_$folder$");
    is_system_file
        || (looks_like_metadata && !has_data_extension(path))
        || ["readme", "readme.md", "readme.txt", "thumbs.db", "desktop.ini"].contains(&&*name)
}

/// A file's name without its extension and any compression suffix, so `orders.csv.gz` gives `orders`.
pub fn file_stem(path: &Path) -> String {
    let is_compressed = path
        .extension()
        .is_some_and(|extension| ["gz", "zst"].iter().any(|known| extension.eq_ignore_ascii_case(known)));
    let path = if is_compressed { path.with_extension("") } else { path.to_path_buf() };
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}
