//! Copying between objects and files, in parts and in bounded memory.

use std::fs::{File, OpenOptions};
use std::io::{Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::GetOptions;
use object_store::buffered::BufWriter;
use tokio::io::AsyncWriteExt;

use super::errors::CHANGED;
use super::watched::is_same_version;
use super::{Bucket, Object, explain};
use crate::util::error::{Context, Error, Result};

/// The size of one request, and how many run at once.
const PART_BYTES: u64 = 16 << 20;
const REQUESTS_AT_ONCE: usize = 8;
const DISK_ERROR: &str = "cannot write a download to the temporary folder";

impl Bucket {
    /// Copies a range of each object to the same place in a file, which must exist.
    pub fn download(&self, ranges: &[(&Object, Range<u64>, &Path)]) -> Result<()> {
        let parts = ranges.iter().flat_map(|(object, range, path)| {
            let step = if object.has_ranges { PART_BYTES } else { object.meta.size.max(1) };
            range.clone().step_by(step as usize).map(move |start| (*object, start..range.end.min(start + step), *path))
        });
        let copy = |(object, range, path)| async move {
            self.copy_part(object, range, path).await.map_err(|error| error.within(self.url_of(Object::key(object))))
        };
        self.wait(stream::iter(parts).map(copy).buffer_unordered(REQUESTS_AT_ONCE).try_collect())
    }

    async fn copy_part(&self, object: &Object, range: Range<u64>, path: &Path) -> Result<()> {
        let options = GetOptions::new().with_range(object.has_ranges.then(|| range.clone()));
        let answer = self.store.get_opts(&object.meta.location, options).await.map_err(|cause| explain(&cause))?;
        if !is_same_version(&object.meta, &answer.meta) {
            return Err(changed());
        }
        let mut file = OpenOptions::new().write(true).open(path).context(DISK_ERROR)?;
        file.seek(SeekFrom::Start(range.start)).context(DISK_ERROR)?;
        let mut body = answer.into_stream();
        while let Some(bytes) = body.try_next().await.map_err(|cause| explain(&cause))? {
            file.write_all(&bytes)
                .context(DISK_ERROR)
                .map_err(|error| error.hint("set TMPDIR to a folder with room"))?;
        }
        let is_whole = file.stream_position().context(DISK_ERROR)? == range.end;
        if is_whole { Ok(()) } else { Err(Error::new("the server sent less or more than was asked for")) }
    }

    /// Fails unless two listings of one folder have the same objects.
    pub fn require_same(before: &[Object], after: &[Object]) -> Result<()> {
        let is_same =
            |(own, other): (&Object, &Object)| own.key() == other.key() && is_same_version(&own.meta, &other.meta);
        if before.len() == after.len() && before.iter().zip(after).all(is_same) { Ok(()) } else { Err(changed()) }
    }

    /// The object appears only once it is whole.
    pub fn upload(&self, key: &str, file: &mut File) -> Result<()> {
        let path = object_store::path::Path::parse(key).context("it is not a valid key")?;
        self.wait(async {
            let mut writer = BufWriter::new(Arc::clone(&self.store), path).with_max_concurrency(2);
            let mut buffer = vec![0; 1 << 20];
            loop {
                let sent = match file.read(&mut buffer).context("cannot read a temporary file")? {
                    0 => return writer.shutdown().await.map_err(|cause| explain(&cause)),
                    length => writer.put(buffer[..length].to_vec().into()).await,
                };
                if let Err(cause) = sent {
                    // The parts that were sent would be charged for. There is already an error to report.
                    let _ = writer.abort().await;
                    return Err(explain(&cause));
                }
            }
        })
    }
}

fn changed() -> Error {
    explain(&std::io::Error::other(CHANGED))
}
