//! The objects that a URL stands for. A folder and a glob mean what they do on a disk.

use std::collections::BTreeMap;
use std::path::Path;

use glob::{MatchOptions, Pattern};

use super::download::{self, Download};
use super::{Staged, Staging};
use crate::files::lake::Place;
use crate::files::parquet;
use crate::files::source::Source;
use crate::spec::FileFormat;
use crate::util::error::{Context, Error, Result};
use crate::util::paths::{self, Part, file_name, has_data_extension};
use crate::util::phrase::suggestion;
use crate::util::progress::Progress;
use crate::util::stop::Stop;
use crate::util::storage::{self, Bucket, Object};

const GLOB_MARKS: [char; 3] = ['*', '?', '['];

pub struct Listing {
    bucket: Bucket,
    /// `None` for one object that was named in full.
    search: Option<Search>,
    objects: Vec<Object>,
}

/// A folder to list, and the glob that chooses among its files if there is one.
struct Search {
    folder: String,
    glob: Option<Pattern>,
}

/// Returns the table that is at `url`, or else the files.
pub fn find<'a>(url: &str, takes_metadata: bool, staging: Staging) -> Result<(Option<Place<'a>>, Option<Listing>)> {
    let bucket = Bucket::open(url, &BTreeMap::new(), staging.stop, &staging.progress.meter)?;
    let key = storage::split(url).1;
    if !bucket.can_list() {
        let object = bucket.find(key)?.ok_or_else(|| Error::new("there is no such file (HTTP 404)"))?;
        return Ok((None, Some(Listing { bucket, search: None, objects: vec![object] })));
    }
    let single = if key.is_empty() || key.ends_with('/') { Ok(None) } else { bucket.find(key) };
    // Some programs stand for a folder by an empty object of the same name.
    if let Some(object) =
        single.clone().ok().flatten().filter(|object| object.meta.size > 0 || has_data_extension(Path::new(key)))
    {
        let place = (takes_metadata && Place::is_metadata_file(key)).then(|| Place::of_metadata_file(url.to_string()));
        return Ok((place, Some(Listing { bucket, search: None, objects: vec![object] })));
    }
    // A refused HEAD has no body, so the listing's own error says more, and comes first.
    let key = key.trim_end_matches('/');
    let search = Search::new(&bucket, key)?;
    if search.glob.is_none()
        && let Some(place) = Place::remote(&bucket, key)?
    {
        return Ok((Some(place), None));
    }
    let (objects, has_marker) = search.data_objects(&bucket)?;
    if objects.is_empty() && !has_marker {
        return Err(single.err().unwrap_or_else(|| not_found(&bucket, key)));
    }
    Ok((None, Some(Listing { bucket, search: Some(search), objects })))
}

/// The folder that a glob starts from.
fn root_of(pattern: &str) -> &str {
    pattern.find(GLOB_MARKS).map_or(pattern, |at| pattern[..at].rsplit_once('/').map_or("", |(root, _)| root))
}

impl Search {
    /// A folder that exists is never taken for a glob.
    fn new(bucket: &Bucket, key: &str) -> Result<Self> {
        if !key.contains(GLOB_MARKS) || bucket.entries(key).is_ok_and(|entries| !entries.concat().is_empty()) {
            return Ok(Self { folder: key.to_string(), glob: None });
        }
        Ok(Self { folder: root_of(key).to_string(), glob: Some(Pattern::new(key).context("it is not a valid glob")?) })
    }

    /// The data files, and whether a job left its `_SUCCESS` marker in the folder.
    fn data_objects(&self, bucket: &Bucket) -> Result<(Vec<Object>, bool)> {
        let (all, mut objects) = (bucket.list(&self.folder)?, Vec::new());
        for object in &all {
            if !(object.meta.size == 0 && self.stands_for_folder(object, &all))
                && self.takes(Path::new(object.key()))?
            {
                objects.push(object.clone());
            }
        }
        let marker = Path::new(&self.folder).join("_SUCCESS");
        Ok((objects, self.glob.is_none() && all.iter().any(|object| Path::new(object.key()) == marker)))
    }

    fn stands_for_folder(&self, empty: &Object, all: &[Object]) -> bool {
        let folder = format!("{}/", empty.key());
        let next = all.get(all.partition_point(|other| other.key() < folder.as_str()));
        empty.key() == self.folder
            || !has_data_extension(Path::new(empty.key()))
            || next.is_some_and(|other| other.key().starts_with(&folder))
    }

    /// A glob takes the files that it matches, and the whole of each `name=value` folder that it matches.
    fn takes(&self, file: &Path) -> Result<bool> {
        let below = |folder: &Path| file.strip_prefix(folder).unwrap_or(file);
        let own = below(Path::new(&self.folder));
        let Some(glob) = &self.glob else { return paths::is_data(own, true) };
        let matches = |path: &Path| {
            glob.matches_path_with(path, MatchOptions { require_literal_separator: true, ..MatchOptions::new() })
        };
        match file.ancestors().skip(1).find(|folder| file_name(folder).contains('=') && matches(folder)) {
            _ if matches(file) => paths::is_data(own, false),
            Some(folder) => Ok(paths::is_data(own, false)? && paths::is_data(below(folder), true)?),
            None => Ok(false),
        }
    }
}

fn not_found(bucket: &Bucket, key: &str) -> Error {
    let (folder, name) = key.rsplit_once('/').unwrap_or(("", key));
    let names = bucket.entries(root_of(folder)).unwrap_or_default().concat();
    let error = Error::new("there is no such file, and no folder with a data file");
    if names.is_empty() { error } else { error.hint(suggestion(name, &names, "files there")) }
}

impl Listing {
    pub fn download(self, staging: Staging) -> Result<Staged> {
        let (Self { bucket, search, objects }, mut staged) = (&self, Staged::new()?);
        staging.progress.phase("Downloading");
        let mut downloads = Vec::new();
        for (number, object) in objects.iter().enumerate() {
            let name = bucket.url_of(object.key());
            // The copy keeps the extensions, which tell its format, and nothing else of a name that a stranger chose.
            let ending = file_name(Path::new(&name))
                .chars()
                .rev()
                .take_while(|c| c.is_ascii_alphanumeric() || *c == '.')
                .take(24)
                .collect::<Vec<_>>();
            let path = staged.scratch.path().join(format!("{number}-{}", ending.iter().rev().collect::<String>()));
            let below = search.as_ref().and_then(|search| Path::new(object.key()).strip_prefix(&search.folder).ok());
            downloads.push(Download::start(object, &path)?);
            staged.parts.push((
                name,
                Part { path, folders: below.map(|below| paths::partitions(below, 0)).unwrap_or_default() },
            ));
        }
        if staging.column_use.is_some()
            && let Some(names) = download::footers(bucket, &mut downloads)?
        {
            staged.unfetched = staging.unused(&names);
        }
        download::rest(bucket, &mut downloads, &staged.unfetched)?;
        // Only DuckDB's own reader is sure to leave a column's bytes alone.
        let source = |(name, part): &(String, Part)| Source {
            name: name.clone(),
            path: part.path.clone(),
            format: FileFormat::Parquet,
            folders: part.folders.clone(),
        };
        if !staged.unfetched.is_empty()
            && !parquet::can_scan_in_place(&staged.parts.iter().map(source).collect::<Vec<_>>(), staging.stop)?
        {
            staged.unfetched.clear();
            download::rest(bucket, &mut downloads, &[])?;
        }
        if let Some(search) = search {
            Bucket::require_same(objects, &search.data_objects(bucket)?.0)
                .map_err(|error| error.within(bucket.url_of(&search.folder)))?;
        }
        Ok(staged)
    }
}

/// The URLs of the data files in a remote folder, and of its folders.
pub fn remote_tables(url: &str, stop: &Stop) -> Result<Vec<String>> {
    let bucket = Bucket::open(url, &BTreeMap::new(), stop, &Progress::silent().meter)?;
    if !bucket.can_list() {
        return Err(Error::new("a folder on the web cannot be listed").hint("compare its files one by one"));
    }
    let [folders, files] = bucket.entries(storage::split(url).1)?;
    let files = files.iter().filter(|name| has_data_extension(Path::new(name)) && !folders.contains(name));
    let visible = folders
        .iter()
        .chain(files)
        .filter(|name| !name.starts_with(['.', '~']) && !paths::WORK_FOLDERS.contains(&name.as_str()));
    let urls: Vec<String> = visible.map(|name| format!("{}/{name}", url.trim_end_matches('/'))).collect();
    if urls.is_empty() { Err(Error::new("there is no such folder, or it has no data file")) } else { Ok(urls) }
}
