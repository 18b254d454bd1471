//! Telling whether a path is a Delta or an Iceberg table, and where its metadata is.

use std::path::Path;

use crate::spec::Connection;
use crate::util::error::{Context, Error, Result};
use crate::util::paths::file_name;
use crate::util::phrase::listed;
use crate::util::storage::Bucket;

const DELTA_LOG: &str = "_delta_log";
const METADATA: &str = "metadata";

/// Each text is a URL or an absolute path.
#[cfg_attr(not(feature = "lake"), expect(dead_code, reason = "such a build only refuses the table"))]
pub enum Place<'a> {
    Delta(String),
    /// A metadata file. If it was chosen by its number, the others must be of the same table.
    IcebergFile(String, Vec<String>),
    /// A REST catalog, and a table's name in it.
    Catalog(&'a Connection, &'a str),
}

impl Place<'_> {
    pub fn is_metadata_file(name: &str) -> bool {
        name.trim_end_matches(".gz").ends_with(".metadata.json")
    }

    pub fn of_metadata_file(file: String) -> Self {
        Place::IcebergFile(file, Vec::new())
    }

    /// `takes_metadata` says whether the path of a metadata file stands for its table, rather than for its JSON.
    pub fn local(path: &str, takes_metadata: bool) -> Result<Option<Self>> {
        let Ok(real) = Path::new(path).canonicalize() else { return Ok(None) };
        let root = real.to_string_lossy().into_owned();
        if real.join(DELTA_LOG).is_dir() {
            return Ok(Some(Place::Delta(root)));
        }
        if real.is_file() {
            return Ok((takes_metadata && Self::is_metadata_file(path)).then(|| Self::of_metadata_file(root)));
        }
        let Ok(entries) = real.join(METADATA).read_dir() else { return Ok(None) };
        let names = entries.map(|entry| Ok(file_name(&entry.context("cannot list its metadata")?.path())));
        Self::iceberg(&root, &names.collect::<Result<Vec<_>>>()?)
    }

    pub fn remote(bucket: &Bucket, key: &str) -> Result<Option<Self>> {
        let ([folders, _], url) = (bucket.entries(key)?, bucket.url_of(key));
        let (has, root) = (|name: &str| folders.iter().any(|own| own == name), url.trim_end_matches('/'));
        if has(DELTA_LOG) {
            return Ok(Some(Place::Delta(root.to_string())));
        }
        if has(METADATA) { Self::iceberg(root, &bucket.entries(&format!("{key}/{METADATA}"))?[1]) } else { Ok(None) }
    }

    /// Chooses the metadata file with the highest number, which is written as in `00012-….metadata.json` or `v12.…`.
    fn iceberg(root: &str, names: &[String]) -> Result<Option<Self>> {
        let number = |name: &str| name.trim_start_matches('v').split(['-', '.']).next()?.parse::<u64>().ok();
        let files = || names.iter().filter(|name| Self::is_metadata_file(name));
        let highest = files().map(|name| number(name)).max();
        let newest: Vec<&String> =
            files().filter(|name| Some(number(name)) == highest || number(name).is_none()).collect();
        // If a table was dropped and made again in the same folder, the numbers started again. The other table's files
        // are then among those with the lowest number, or with a number that repeats.
        let mut numbers: Vec<Option<u64>> = files().map(|name| number(name)).collect();
        numbers.sort();
        let suspects = [numbers.first(), numbers.windows(2).rfind(|pair| pair[0] == pair[1]).map(|pair| &pair[0])];
        let path = |name: &String| format!("{root}/{METADATA}/{name}");
        let others = files().filter(|name| suspects.contains(&Some(&number(name))) && !newest.contains(name)).map(path);
        match newest[..] {
            [] => Ok(None),
            [name] => Ok(Some(Place::IcebergFile(path(name), others.collect()))),
            _ => Err(Error::new(format!(
                "only the table's catalog knows which of its metadata files is current: {}",
                listed(newest)
            ))
            .hint("name one of them as the side, or read the table through its catalog")),
        }
    }
}
