//! Files that appear whole or not at all.

use std::fs::{self, File, OpenOptions, Permissions};
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};

use super::error::{Context, Error, Result};
use super::storage::{self, Bucket};

/// A file whose bytes reach its path only on `commit`. Dropping it leaves the path as it was.
pub struct AtomicFile {
    path: PathBuf,
    /// The bytes go to a temporary file without a name, so a run that is killed leaves nothing behind.
    file: File,
    /// Whether `file` is the destination itself. A device or a pipe cannot be replaced, so it is written directly.
    is_direct: bool,
    permissions: Option<Permissions>,
    /// The bucket to upload the file to, if the path is a URL.
    bucket: Option<Bucket>,
}

impl AtomicFile {
    pub fn create(path: &Path) -> Result<Self> {
        match path.to_str().filter(|path| storage::is_remote(path)) {
            Some(url) => {
                Self::for_upload(url).map_err(|error| error.within(format!("cannot write {}", storage::shown(url))))
            }
            None => Self::open(path).map_err(|cause| failure(path, &cause)),
        }
    }

    fn for_upload(url: &str) -> Result<Self> {
        let key = storage::split(url).1;
        if key.is_empty() || key.ends_with('/') {
            return Err(Error::new("it is not the name of an object")
                .hint("write s3://BUCKET/NAME, or the same with gs:// or az://"));
        }
        let bucket = Bucket::open(url, &Default::default(), &Default::default(), &Default::default())?;
        let file = tempfile::tempfile().context("cannot make a temporary file")?;
        Ok(Self { path: url.into(), file, is_direct: false, permissions: None, bucket: Some(bucket) })
    }

    fn open(path: &Path) -> io::Result<Self> {
        let existing = fs::metadata(path).ok();
        if existing.as_ref().is_some_and(|existing| !existing.is_file()) || path.starts_with("/dev") {
            let file = OpenOptions::new().append(true).open(path)?;
            return Ok(Self { path: path.to_path_buf(), file, is_direct: true, permissions: None, bucket: None });
        }
        // If the path is a symbolic link, the file that it points to is replaced, and the link stays.
        let path = if existing.is_some() { fs::canonicalize(path)? } else { path.to_path_buf() };
        fs::metadata(folder_of(&path))?;
        let file = tempfile::tempfile_in(folder_of(&path))?;
        Ok(Self {
            path,
            file,
            is_direct: false,
            permissions: existing.map(|existing| existing.permissions()),
            bucket: None,
        })
    }

    /// Replaces a file that other runs may be replacing too. The file is locked while `new_text` runs, so `new_text`
    /// can safely read it.
    pub fn update(path: &Path, new_text: impl FnOnce() -> Result<String>) -> Result<()> {
        let _lock = lock(path).map_err(|cause| failure(path, &cause))?;
        Self::create(path)?.write_whole(new_text()?.as_bytes())
    }

    /// Makes the file readable by its owner only.
    pub fn private(mut self) -> Self {
        #[cfg(unix)]
        self.permissions.replace(std::os::unix::fs::PermissionsExt::from_mode(0o600));
        self
    }

    pub fn error(&self, cause: &io::Error) -> Error {
        failure(&self.path, cause)
    }

    pub fn write_whole(mut self, bytes: &[u8]) -> Result<()> {
        self.write_all(bytes).map_err(|cause| self.error(&cause))?;
        self.commit()
    }

    pub fn commit(mut self) -> Result<()> {
        if let Some(bucket) = &self.bucket {
            let url = self.path.to_string_lossy();
            self.file.rewind().map_err(|cause| failure(&self.path, &cause))?;
            return bucket
                .upload(storage::split(&url).1, &mut self.file)
                .map_err(|error| error.within(format!("cannot write {url}")));
        }
        if self.is_direct { Ok(()) } else { self.put_in_place().map_err(|cause| self.error(&cause)) }
    }

    fn put_in_place(&mut self) -> io::Result<()> {
        // `File::create_new` gives the draft the usual permissions, rather than the strict ones of a temporary file.
        let mut draft = tempfile::Builder::new()
            .prefix(".whydiff-")
            .make_in(folder_of(&self.path), |path| File::create_new(path))?;
        if let Some(permissions) = self.permissions.take() {
            draft.as_file().set_permissions(permissions)?;
        }
        self.file.rewind()?;
        io::copy(&mut self.file, draft.as_file_mut())?;
        // Some file systems report a full disk only when the file is synced.
        draft.as_file().sync_all()?;
        Ok(draft.persist(&self.path).map(drop)?)
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."))
}

/// Locks the file at `path`. If another run replaced the file while this one waited, the new file is locked instead.
fn lock(path: &Path) -> io::Result<File> {
    loop {
        let file = OpenOptions::new().create(true).append(true).open(path)?;
        file.lock()?;
        #[cfg(unix)]
        {
            use std::os::unix::fs::MetadataExt;
            if file.metadata()?.ino() != fs::metadata(path)?.ino() {
                continue;
            }
        }
        return Ok(file);
    }
}

impl Write for AtomicFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

fn failure(path: &Path, cause: &io::Error) -> Error {
    let hint = match cause.kind() {
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded | io::ErrorKind::FileTooLarge => {
            "free some space, or write somewhere else; no partial file was left"
        }
        io::ErrorKind::NotFound => "make its folder first",
        _ => "choose a path that you may write to",
    };
    Error::new(format!("cannot write {}: {cause}", path.display())).hint(hint)
}
