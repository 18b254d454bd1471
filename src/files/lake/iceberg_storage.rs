//! The storage that the `iceberg` crate reads through: a disk, or the same clients that plain files use.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use bytes::Bytes;
use futures_util::stream::BoxStream;
use iceberg::io::{FileMetadata, FileRead, FileWrite, InputFile, OutputFile, Storage, StorageConfig, StorageFactory};
use iceberg::{ErrorKind, Result};
use object_store::path::Path;
use object_store::{GetOptions, ObjectStore, ObjectStoreExt};
use serde::{Deserialize, Serialize};

use crate::files::staging::Staging;
use crate::util::error::{Context, Error};
use crate::util::progress::Meter;
use crate::util::stop::Stop;
use crate::util::storage::{self, Bucket};

/// The crate wants a storage that can be serialized, but whydiff never has it do that.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct TableStorage {
    /// If the table was copied, the location that its metadata names, and the one where it is now.
    pub moved: Option<(String, String)>,
    #[serde(skip)]
    clients: Arc<Clients>,
}

#[derive(Default)]
struct Clients {
    granted: BTreeMap<String, String>,
    stop: Stop,
    meter: Arc<Meter>,
    buckets: Mutex<HashMap<String, Bucket>>,
}

enum Location {
    Disk(String),
    Object(Arc<dyn ObjectStore>, Path),
}

/// The path of a `file:` URL, which Iceberg writes without escapes. Anything else is returned as it is.
pub fn without_file_scheme(location: &str) -> &str {
    location.strip_prefix("file://").or(location.strip_prefix("file:")).unwrap_or(location)
}

impl TableStorage {
    pub fn new(granted: BTreeMap<String, String>, staging: Staging) -> Self {
        let clients = Clients {
            granted,
            stop: staging.stop.clone(),
            meter: Arc::clone(&staging.progress.meter),
            ..Clients::default()
        };
        Self { moved: None, clients: Arc::new(clients) }
    }

    /// Where the file that the metadata calls `written` is.
    pub fn resolve(&self, written: &str) -> String {
        let written = without_file_scheme(written);
        let moved =
            |(old, new): &(String, String)| Some(format!("{new}/{}", written.strip_prefix(old)?.strip_prefix('/')?));
        self.moved.as_ref().and_then(moved).unwrap_or(written.to_string())
    }

    fn locate(&self, written: &str) -> Result<Location> {
        let url = self.resolve(written);
        if !url.contains("://") {
            return Ok(Location::Disk(url));
        }
        if !storage::is_remote(&url) || url.starts_with("http") {
            return Err(passed_on(Error::new(format!(
                "its files are in a kind of storage that whydiff cannot read: {}",
                storage::shown(&url)
            ))));
        }
        let (Clients { granted, stop, meter, buckets }, (bucket_url, key)) = (&*self.clients, storage::split(&url));
        // Opening a bucket may wait for a request, which is not allowed on one of the runtime's threads without this.
        let store = tokio::task::block_in_place(|| {
            let mut buckets = buckets.lock().unwrap_or_else(PoisonError::into_inner);
            if !buckets.contains_key(bucket_url) {
                buckets.insert(bucket_url.to_string(), Bucket::open(&url, granted, stop, meter)?);
            }
            Ok(Arc::clone(&buckets[bucket_url].store))
        });
        Ok(Location::Object(
            store.map_err(passed_on)?,
            Path::parse(key).context("a file has a bad path").map_err(passed_on)?,
        ))
    }
}

fn passed_on(error: Error) -> iceberg::Error {
    iceberg::Error::new(ErrorKind::Unexpected, "cannot read a file").with_source(error)
}

fn read_only<T>() -> Result<T> {
    Err(iceberg::Error::new(ErrorKind::FeatureUnsupported, "whydiff only reads tables"))
}

impl Location {
    fn failure(&self, cause: &(dyn std::error::Error + 'static)) -> iceberg::Error {
        let name = match self {
            Location::Disk(path) => path,
            Location::Object(_, key) => key.as_ref(),
        };
        passed_on(storage::explain(cause).within(name).hint("expiring snapshots removes the files of old ones"))
    }

    async fn size(&self) -> Result<u64> {
        match self {
            Location::Disk(path) => {
                std::fs::metadata(path).map(|file| file.len()).map_err(|cause| self.failure(&cause))
            }
            Location::Object(store, key) => {
                store.head(key).await.map(|meta| meta.size).map_err(|cause| self.failure(&cause))
            }
        }
    }

    async fn bytes(&self, range: Option<Range<u64>>) -> Result<Bytes> {
        match self {
            Location::Disk(path) => read_file(path, range.unwrap_or(0..u64::MAX)).map_err(|cause| self.failure(&cause)),
            Location::Object(store, key) => {
                let body = async { store.get_opts(key, GetOptions::new().with_range(range)).await?.bytes().await };
                body.await.map_err(|cause| self.failure(&cause))
            }
        }
    }
}

fn read_file(path: &str, range: Range<u64>) -> std::io::Result<Bytes> {
    let (mut file, mut bytes) = (std::fs::File::open(path)?, Vec::new());
    file.seek(SeekFrom::Start(range.start))?;
    file.take(range.end.saturating_sub(range.start)).read_to_end(&mut bytes)?;
    Ok(bytes.into())
}

#[async_trait::async_trait]
impl FileRead for Location {
    async fn read(&self, range: Range<u64>) -> Result<Bytes> {
        self.bytes(Some(range)).await
    }
}

#[async_trait::async_trait]
#[typetag::serde]
impl Storage for TableStorage {
    async fn exists(&self, path: &str) -> Result<bool> {
        self.metadata(path).await.map(|_| true)
    }

    async fn metadata(&self, path: &str) -> Result<FileMetadata> {
        Ok(FileMetadata { size: self.locate(path)?.size().await? })
    }

    async fn read(&self, path: &str) -> Result<Bytes> {
        self.locate(path)?.bytes(None).await
    }

    async fn reader(&self, path: &str) -> Result<Box<dyn FileRead>> {
        Ok(Box::new(self.locate(path)?))
    }

    fn new_input(&self, path: &str) -> Result<InputFile> {
        Ok(InputFile::new(Arc::new(self.clone()), path.to_string()))
    }

    async fn write(&self, _: &str, _: Bytes) -> Result<()> {
        read_only()
    }

    async fn writer(&self, _: &str) -> Result<Box<dyn FileWrite>> {
        read_only()
    }

    async fn delete(&self, _: &str) -> Result<()> {
        read_only()
    }

    async fn delete_prefix(&self, _: &str) -> Result<()> {
        read_only()
    }

    async fn delete_stream(&self, _: BoxStream<'static, String>) -> Result<()> {
        read_only()
    }

    fn new_output(&self, _: &str) -> Result<OutputFile> {
        read_only()
    }
}

#[typetag::serde]
impl StorageFactory for TableStorage {
    fn build(&self, _: &StorageConfig) -> Result<Arc<dyn Storage>> {
        Ok(Arc::new(self.clone()))
    }
}

impl fmt::Debug for TableStorage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("TableStorage")
    }
}
