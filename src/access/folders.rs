//! The files that callers may name.

use std::path::{Component, Path, PathBuf};

use crate::spec::SpecFile;
use crate::util::error::{Context, Error, Result};
use crate::util::paths::files_named;

const MAX_LISTED: usize = 2_000;

pub struct Folders {
    /// The folder of `whydiff.toml`, to which callers' paths are relative.
    base: PathBuf,
    /// The allowed folders, each as it is written and with its symbolic links resolved.
    allowed: Vec<(PathBuf, PathBuf)>,
    /// The spec file and the server's state folder, which callers may not read even inside an allowed folder.
    private: [PathBuf; 2],
}

fn without_dots(path: &Path) -> PathBuf {
    path.components().filter(|part| *part != Component::CurDir).collect()
}

impl Folders {
    pub fn new(file: &SpecFile) -> Result<Self> {
        let base = file.beside("");
        let resolved = |folder: &PathBuf| {
            Ok((
                without_dots(folder),
                base.join(folder).canonicalize().context(format!("[server] folders: {}", folder.display()))?,
            ))
        };
        let allowed = file.server.folders.iter().map(resolved).collect::<Result<_>>()?;
        let real_base = base.join(".").canonicalize().context("cannot find the spec file's folder")?;
        let real = |path: PathBuf| path.canonicalize().unwrap_or(path);
        let private = [real(file.path.clone()), real(real_base.join(&file.server.state))];
        Ok(Self { base, allowed, private })
    }

    fn is_allowed_file(&self, path: &Path) -> bool {
        let is_inside = |real: PathBuf| {
            self.allowed.iter().any(|(_, folder)| real.starts_with(folder))
                && !self.private.iter().any(|own| real.starts_with(own))
        };
        path.is_file() && path.canonicalize().is_ok_and(is_inside)
    }

    /// Checks a caller's path, and returns the file, folder or glob to read. Every refusal has the same message, so
    /// that it reveals nothing about the files outside the allowed folders.
    pub fn admit(&self, written: &str) -> Result<String> {
        let is_allowed = |path: &String| {
            let files = files_named(path);
            !files.is_empty() && files.iter().all(|file| self.is_allowed_file(file))
        };
        if let Some(path) = self.inside(written).filter(is_allowed) {
            return Ok(path);
        }
        Err(Error::new(format!("`{written}` is not a file in the server's folders"))
            .hint("give one of the files that the server lists; they are under [server] folders in its whydiff.toml"))
    }

    /// Checks a caller's path of a folder whose files are all to be compared.
    pub fn admit_folder(&self, written: &str) -> Result<String> {
        let is_allowed = |entry: walkdir::Result<walkdir::DirEntry>| {
            entry.is_ok_and(|entry| entry.file_type().is_dir() || self.is_allowed_file(entry.path()))
        };
        let has_only_allowed = |path: &String| walkdir::WalkDir::new(path).into_iter().all(is_allowed);
        let path = self.inside(written).filter(|path| Path::new(path).is_dir()).filter(has_only_allowed);
        path.map(|path| format!("{}/", path.trim_end_matches('/')))
            .ok_or_else(|| Error::new(format!("`{written}` is not a folder of which callers may read every file")))
    }

    /// The path for what a caller wrote, if that starts with an allowed folder and never climbs.
    fn inside(&self, written: &str) -> Option<String> {
        let own = without_dots(Path::new(written));
        let rest = self.allowed.iter().find_map(|(folder, _)| own.strip_prefix(folder).ok())?;
        let stays_inside = rest.components().all(|part| matches!(part, Component::Normal(_)));
        Some(self.base.join(&own).to_string_lossy().into_owned()).filter(|text| stays_inside && text != "-")
    }

    pub fn files(&self) -> Vec<String> {
        let of_folder = |(written, real): &(PathBuf, PathBuf)| {
            let all = glob::glob(&format!("{}/**/*", glob::Pattern::escape(&real.to_string_lossy())))
                .into_iter()
                .flatten()
                .flatten();
            let named =
                |file: PathBuf| Some(written.join(file.strip_prefix(real).ok()?).to_string_lossy().into_owned());
            all.filter(|file| self.is_allowed_file(file)).filter_map(named).take(MAX_LISTED).collect::<Vec<_>>()
        };
        self.allowed.iter().flat_map(of_folder).collect()
    }
}
