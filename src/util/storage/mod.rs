//! Object storage and HTTPS: listing, downloading and uploading, with each object held to the version first seen.

mod aws;
mod aws_identity;
mod errors;
mod stores;
mod transfer;
mod watched;

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use futures_util::TryStreamExt;
use object_store::path::Path;
use object_store::{GetOptions, ObjectMeta, ObjectStore, ObjectStoreExt};
use tokio::runtime::Runtime;

use super::error::{Context, Error, Result};
use super::progress::Meter;
use super::secrets::without_secrets;
use super::stop::Stop;
use super::waiting::unless_stopped;
pub use aws_identity::AwsIdentity;
pub use errors::explain;
use watched::Watched;

const SCHEMES: [&str; 9] = ["s3", "s3a", "gs", "gcs", "az", "abfs", "abfss", "https", "http"];

/// Whether a path is that of a file or a folder in object storage or on the web.
pub fn is_remote(path: &str) -> bool {
    path.split_once("://").is_some_and(|(scheme, _)| SCHEMES.contains(&scheme))
}

fn is_web(path: &str) -> bool {
    path.starts_with("http")
}

/// A URL as it may be shown. The query of a link can be a signature that gives access to the file.
pub fn shown(url: &str) -> String {
    if is_web(url) { without_secrets(url.split(['?', '#']).next().unwrap_or_default()) } else { url.to_string() }
}

/// Splits a URL into its bucket's own URL and the key. A key is taken as it is written, as the clouds' own commands do.
pub fn split(url: &str) -> (&str, &str) {
    let start = url.find("://").map_or(0, |at| at + 3);
    match url[start..].find('/') {
        Some(at) if !is_web(url) => (&url[..start + at], &url[start + at + 1..]),
        _ => (url, ""),
    }
}

/// The threads that all transfers run on.
pub fn runtime() -> Result<&'static Runtime> {
    static RUNTIME: OnceLock<Result<Runtime>> = OnceLock::new();
    let start = || tokio::runtime::Builder::new_multi_thread().enable_all().build().context("cannot start threads");
    RUNTIME.get_or_init(start).as_ref().map_err(Error::clone)
}

/// A bucket, a container, or one file on the web.
#[derive(Clone)]
pub struct Bucket {
    url: String,
    pub store: Arc<dyn ObjectStore>,
    stop: Stop,
}

#[derive(Clone, PartialEq)]
pub struct Object {
    pub meta: ObjectMeta,
    /// Whether its server can send a part of it.
    pub has_ranges: bool,
}

impl Object {
    pub fn key(&self) -> &str {
        self.meta.location.as_ref()
    }
}

impl Bucket {
    /// Opens the bucket that `url` is in. `granted` has the settings that a catalog gave for it, by Iceberg's names.
    pub fn open(url: &str, granted: &BTreeMap<String, String>, stop: &Stop, meter: &Arc<Meter>) -> Result<Self> {
        let url = split(url).0;
        let store = Watched::new(stores::open(url, granted, stop)?, stop, meter);
        Ok(Self { url: url.to_string(), store: Arc::new(store), stop: stop.clone() })
    }

    /// The URL of a key, as it may be shown.
    pub fn url_of(&self, key: &str) -> String {
        if is_web(&self.url) { shown(&self.url) } else { format!("{}/{key}", self.url) }
    }

    fn wait<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        runtime()?.block_on(unless_stopped(&self.stop, work))
    }

    /// The object with exactly this key, or `None` if there is none.
    pub fn find(&self, key: &str) -> Result<Option<Object>> {
        let path = Path::parse(key).context("it is not a valid key")?;
        let object = |meta, has_ranges| Object { meta, has_ranges };
        let found = async {
            if !is_web(&self.url) {
                return self.store.head(&path).await.map(|meta| object(meta, true));
            }
            // A signed link allows only GET, and the answer also shows whether the server takes ranges.
            match self.store.get_opts(&path, GetOptions::new().with_range(Some(0..1))).await {
                Err(object_store::Error::NotSupported { .. }) => {
                    self.store.get(&path).await.map(|own| object(own.meta, false))
                }
                answer => answer.map(|own| object(own.meta, true)),
            }
        };
        self.wait(async {
            match found.await {
                Err(object_store::Error::NotFound { .. }) => Ok(None),
                found => found.map(Some).map_err(|cause| explain(&cause)),
            }
        })
    }

    /// Whether it has folders, as a file on the web does not.
    pub fn can_list(&self) -> bool {
        !is_web(&self.url)
    }

    /// Every object in a folder or below it, in the order of their keys.
    pub fn list(&self, folder: &str) -> Result<Vec<Object>> {
        let path = Path::parse(folder).context("it is not a valid key")?;
        let listed = self.store.list(Some(&path)).map_ok(|meta| Object { meta, has_ranges: true });
        let mut objects: Vec<Object> =
            self.wait(async { listed.try_collect().await.map_err(|cause| explain(&cause)) })?;
        objects.sort_by(|first, second| first.key().cmp(second.key()));
        Ok(objects)
    }

    /// The names of the folders, and of the objects, that are directly in a folder.
    pub fn entries(&self, folder: &str) -> Result<[Vec<String>; 2]> {
        let path = Path::parse(folder).context("it is not a valid key")?;
        let listed =
            self.wait(async { self.store.list_with_delimiter(Some(&path)).await.map_err(|cause| explain(&cause)) })?;
        let name = |path: &Path| path.filename().map(String::from);
        let objects = listed.objects.iter().filter_map(|object| name(&object.location));
        Ok([listed.common_prefixes.iter().filter_map(name).collect(), objects.collect()])
    }
}
