//! A store that can be stopped, counts what it downloads, and fails if an object changes between two reads of it.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt};
use object_store::path::Path;
use object_store::{
    CopyOptions, GetOptions, GetResult, GetResultPayload, ListResult, MultipartUpload, ObjectMeta, ObjectStore,
    PutMultipartOptions, PutOptions, PutPayload, PutResult, Result,
};

use super::errors::{CHANGED, as_store_error};
use crate::util::error::Error;
use crate::util::progress::Meter;
use crate::util::stop::Stop;
use crate::util::waiting::unless_stopped;

/// Delta's pointer to its newest checkpoint is meant to be overwritten, and is only a hint.
const MUTABLE_FILE: &str = "_last_checkpoint";

pub struct Watched {
    inner: Arc<dyn ObjectStore>,
    first_seen: Mutex<HashMap<Path, ObjectMeta>>,
    stop: Stop,
    meter: Arc<Meter>,
}

/// Whether two answers are about the same contents. Listings and headers differ in how they quote an ETag.
pub(super) fn is_same_version(first: &ObjectMeta, second: &ObjectMeta) -> bool {
    let tag =
        |meta: &ObjectMeta| meta.e_tag.as_ref().map(|tag| tag.trim_start_matches("W/").trim_matches('"').to_string());
    let seconds = |meta: &ObjectMeta| meta.last_modified.timestamp();
    first.size == second.size
        && tag(first).zip(tag(second)).map_or(seconds(first) == seconds(second), |(own, other)| own == other)
}

impl Watched {
    pub fn new(inner: Arc<dyn ObjectStore>, stop: &Stop, meter: &Arc<Meter>) -> Self {
        Self { inner, first_seen: Mutex::default(), stop: stop.clone(), meter: Arc::clone(meter) }
    }

    fn require_unchanged(&self, meta: &ObjectMeta) -> Result<()> {
        let mut seen = self.first_seen.lock().unwrap_or_else(PoisonError::into_inner);
        let first = seen.entry(meta.location.clone()).or_insert_with(|| meta.clone());
        if is_same_version(first, meta) || meta.location.filename() == Some(MUTABLE_FILE) {
            return Ok(());
        }
        Err(object_store::Error::Precondition { path: meta.location.to_string(), source: CHANGED.into() })
    }
}

#[async_trait::async_trait]
impl ObjectStore for Watched {
    async fn get_opts(&self, location: &Path, options: GetOptions) -> Result<GetResult> {
        let answer = unless_stopped(&self.stop, async { Ok::<_, Error>(self.inner.get_opts(location, options).await) });
        let mut answer = answer.await.map_err(as_store_error)??;
        self.require_unchanged(&answer.meta)?;
        let meter = Arc::clone(&self.meter);
        answer.payload = match answer.payload {
            GetResultPayload::Stream(body) => GetResultPayload::Stream(
                body.inspect_ok(move |bytes| meter.bytes_downloaded.add(bytes.len() as u64)).boxed(),
            ),
            #[allow(unreachable_patterns, reason = "a payload can be a file only with the feature `lake`")]
            file => file,
        };
        Ok(answer)
    }

    async fn put_opts(&self, location: &Path, payload: PutPayload, options: PutOptions) -> Result<PutResult> {
        self.inner.put_opts(location, payload, options).await
    }

    async fn put_multipart_opts(
        &self,
        location: &Path,
        options: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        self.inner.put_multipart_opts(location, options).await
    }

    fn delete_stream(&self, locations: BoxStream<'static, Result<Path>>) -> BoxStream<'static, Result<Path>> {
        self.inner.delete_stream(locations)
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        self.inner.list(prefix)
    }

    fn list_with_offset(&self, prefix: Option<&Path>, offset: &Path) -> BoxStream<'static, Result<ObjectMeta>> {
        self.inner.list_with_offset(prefix, offset)
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        self.inner.list_with_delimiter(prefix).await
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        self.inner.copy_opts(from, to, options).await
    }
}

impl fmt::Debug for Watched {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Watched")
    }
}

impl fmt::Display for Watched {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}
