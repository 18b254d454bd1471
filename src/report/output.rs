//! Files that appear whole or not at all.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::{Builder, TempPath};

use crate::error::{Error, Result};

pub struct Output {
    path: PathBuf,
    file: File,
    /// `None` for a device or a pipe, which is written directly.
    draft: Option<TempPath>,
}

impl Output {
    pub fn create(path: &Path) -> Result<Self> {
        Self::open(path).map_err(|cause| failure(path, &cause))
    }

    fn open(path: &Path) -> io::Result<Self> {
        let existing = fs::metadata(path).ok();
        if existing.as_ref().is_some_and(|existing| !existing.is_file()) || path.starts_with("/dev") {
            return Ok(Self {
                path: path.to_path_buf(),
                file: OpenOptions::new().append(true).open(path)?,
                draft: None,
            });
        }
        // Through a link, it is the linked file that is replaced.
        let path = if existing.is_some() { fs::canonicalize(path)? } else { path.to_path_buf() };
        let folder = path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
        fs::metadata(folder)?;
        // Made as any file is, so that it gets the usual permissions rather than a temporary file's.
        let (file, draft) =
            Builder::new().prefix(".whydiff-").make_in(folder, |path| File::create_new(path))?.into_parts();
        existing.map_or(Ok(()), |existing| file.set_permissions(existing.permissions()))?;
        Ok(Self { path, file, draft: Some(draft) })
    }

    /// Lets only its owner read it.
    pub fn private(self) -> Result<Self> {
        #[cfg(unix)]
        self.file
            .set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o600))
            .map_err(|cause| self.error(&cause))?;
        Ok(self)
    }

    pub fn error(&self, cause: &io::Error) -> Error {
        failure(&self.path, cause)
    }

    pub fn write_whole(mut self, bytes: &[u8]) -> Result<()> {
        self.write_all(bytes).map_err(|cause| self.error(&cause))?;
        self.commit()
    }

    pub fn commit(self) -> Result<()> {
        let Some(draft) = self.draft else { return Ok(()) };
        // Some file systems report a full disk only now.
        self.file.sync_all().and_then(|()| Ok(draft.persist(&self.path)?)).map_err(|cause| failure(&self.path, &cause))
    }
}

impl Write for Output {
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
