//! Finding files, and opening them through any compression.

use std::fs::File;
use std::io::{self, Read, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{RecvTimeoutError, sync_channel};

use super::LoadRequest;
use crate::spec::FileFormat;
use crate::util::error::{Context, Error, Result};
use crate::util::paths::{Part, parts};
use crate::util::phrase::suggestion;
use crate::util::stop::{POLL_INTERVAL, Stop};

/// A file that can be read more than once.
pub struct Source {
    /// The name by which the user knows the file.
    pub name: String,
    pub path: PathBuf,
    pub format: FileFormat,
    /// The `name=value` folders between the side's path and the file.
    pub folders: Vec<(String, Option<String>)>,
}

impl Source {
    /// Finds a side's files. Pipes are copied to `scratch` first.
    pub fn find(request: &LoadRequest, scratch: &Path) -> Result<Vec<Source>> {
        let (pattern, format, stop) = (request.path, request.options.format, request.stop);
        if let Some(staged) = request.staged {
            let source = |(name, part): &(String, Part)| {
                let source = Self::identify(name, part.path.clone(), format, scratch, stop)
                    .map_err(|error| error.within(name))?;
                Ok(Source { folders: part.folders.clone(), ..source })
            };
            return staged.parts.iter().map(source).collect();
        }
        let found = parts(pattern)?;
        // A job that had no rows to write leaves only its `_SUCCESS` marker.
        if found.is_empty() && !Path::new(pattern).join("_SUCCESS").is_file() {
            return Err(not_found(pattern));
        }
        let source = |Part { path, folders }: Part| {
            let name = if pattern == "-" { "stdin".to_string() } else { path.to_string_lossy().into_owned() };
            let path = if pattern == "-" {
                copy_to_scratch(|| Ok(Box::new(io::stdin())), scratch, stop)?
            } else if path.is_file() {
                path
            } else {
                copy_to_scratch(|| Ok(Box::new(File::open(path)?)), scratch, stop)?
            };
            let source = Self::identify(&name, path, format, scratch, stop).map_err(|error| error.within(name))?;
            Ok(Source { folders, ..source })
        };
        found.into_iter().map(source).collect()
    }

    /// The file called `name`, if it is a workbook and is not compressed.
    pub fn workbook(name: &str) -> Option<Source> {
        let path = PathBuf::from(name);
        if !path.is_file() || !matches!(compression(&path), Ok(None)) {
            return None;
        }
        let format = format_of(name, &path, None).ok().filter(|format| *format == FileFormat::Xlsx)?;
        Some(Source { name: name.to_string(), path, format, folders: Vec::new() })
    }

    /// Runs `work`, and names the file in any error. The libraries for binary formats panic on some damaged files, so
    /// such a panic becomes an error too.
    pub fn read<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let damaged = |_| Err(Error::new("it is damaged, and cannot be read").hint("check that it was copied whole"));
        let result = match self.format {
            FileFormat::Parquet | FileFormat::Xlsx => catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(damaged),
            FileFormat::Csv | FileFormat::Json => work(),
        };
        result.map_err(|error| error.within(&self.name))
    }

    /// The plain or compressed file called `name`, if it holds delimited text.
    pub fn delimited(name: &str, stated: Option<FileFormat>) -> Option<Source> {
        let path = PathBuf::from(name);
        let format = format_of(name, &path, stated).ok().filter(|format| *format == FileFormat::Csv)?;
        Some(Source { name: name.to_string(), path, format, folders: Vec::new() })
    }

    fn identify(
        name: &str,
        mut path: PathBuf,
        stated: Option<FileFormat>,
        scratch: &Path,
        stop: &Stop,
    ) -> Result<Source> {
        let format = format_of(name, &path, stated)?;
        // These formats are read by seeking, so a compressed file is unpacked first.
        if matches!(format, FileFormat::Parquet | FileFormat::Xlsx)
            && compression(&path).context("cannot read it")?.is_some()
        {
            path = copy_to_scratch(move || open(&path), scratch, stop)?;
        }
        Ok(Source { name: name.to_string(), path, format, folders: Vec::new() })
    }

    pub fn open(&self) -> Result<Box<dyn Read + Send>> {
        open(&self.path).context("cannot read it")
    }
}

enum Compression {
    Gzip,
    Zstd,
}

fn compression(path: &Path) -> io::Result<Option<Compression>> {
    let mut magic = Vec::new();
    File::open(path)?.take(4).read_to_end(&mut magic)?;
    Ok(match magic.as_slice() {
        [0x1f, 0x8b, ..] => Some(Compression::Gzip),
        [0x28, 0xb5, 0x2f, 0xfd] => Some(Compression::Zstd),
        _ => None,
    })
}

fn open(path: &Path) -> io::Result<Box<dyn Read + Send>> {
    let file = File::open(path)?;
    Ok(match compression(path)? {
        Some(Compression::Gzip) => Box::new(flate2::read::MultiGzDecoder::new(file)),
        Some(Compression::Zstd) => Box::new(zstd::Decoder::new(file)?),
        None => Box::new(file),
    })
}

fn format_of(name: &str, path: &Path, stated: Option<FileFormat>) -> Result<FileFormat> {
    let mut start = Vec::new();
    open(path).and_then(|reader| reader.take(512).read_to_end(&mut start)).context("cannot read it")?;
    match stated {
        Some(format) => Ok(format),
        None => guess_format(name, &start),
    }
}

/// Goes by the content where that is certain, then by the extension, then by the first two visible characters.
fn guess_format(name: &str, start: &[u8]) -> Result<FileFormat> {
    let name = name.to_lowercase();
    let extension = name.trim_end_matches(".gz").trim_end_matches(".zst").rsplit('.').next().unwrap_or_default();
    let mut visible = start.iter().filter(|byte| byte.is_ascii_graphic());
    let looks_like_json =
        matches!((visible.next(), visible.next()), (Some(b'{'), Some(b'"' | b'}')) | (Some(b'['), Some(b'{' | b']')));
    match extension {
        _ if start.starts_with(b"PAR1") && (extension == "parquet" || start.contains(&0)) => Ok(FileFormat::Parquet),
        _ if start.starts_with(b"PK\x03\x04") || start.starts_with(b"\xd0\xcf\x11\xe0") => Ok(FileFormat::Xlsx),
        _ if start.starts_with(b"SQLite format 3") => {
            Err(Error::new("it is a SQLite database").hint("write sqlite://PATH and then a table"))
        }
        _ if start.get(8..12) == Some(b"DUCK") && start.contains(&0) => {
            Err(Error::new("it is a DuckDB database").hint("write duckdb://PATH and then a table"))
        }
        "xls" if start.trim_ascii_start().starts_with(b"<") => {
            Err(Error::new("it is HTML or XML under the name of a workbook")
                .hint("open it, and save it as .xlsx or CSV"))
        }
        "parquet" | "xlsx" | "xlsm" | "xlsb" | "ods" => Err(Error::new(format!("it is not a valid .{extension} file"))
            .hint("check that it was copied whole, or state its real format with --file-format")),
        "json" | "jsonl" | "ndjson" => Ok(FileFormat::Json),
        "csv" | "tsv" => Ok(FileFormat::Csv),
        _ => Ok(if looks_like_json { FileFormat::Json } else { FileFormat::Csv }),
    }
}

fn not_found(pattern: &str) -> Error {
    let path = Path::new(pattern);
    if path.is_dir() {
        return Error::new(format!("the folder {pattern} has no data file"));
    }
    let folder = path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
    let mut names: Vec<String> = folder
        .read_dir()
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.file_name().to_string_lossy().into_owned())
        .collect();
    names.sort();
    let hint = match path.file_name() {
        Some(name) if folder.is_dir() => suggestion(&name.to_string_lossy(), &names, "files there"),
        _ => format!("the folder {} does not exist", folder.display()),
    };
    Error::new(format!("no such file: {pattern}")).hint(hint)
}

/// Reads on a thread of its own, since a silent pipe would otherwise block Ctrl-C and the time limit.
fn copy_to_scratch(
    open: impl FnOnce() -> io::Result<Box<dyn Read + Send>> + Send + 'static,
    scratch: &Path,
    stop: &Stop,
) -> Result<PathBuf> {
    let (mut file, path) = tempfile::NamedTempFile::new_in(scratch)
        .and_then(|file| Ok(file.keep()?))
        .context("cannot make a temporary file")?;
    let (sender, receiver) = sync_channel(1);
    std::thread::spawn(move || {
        sender.send(open().and_then(|mut reader| io::copy(&mut reader, &mut file)).and_then(|_| file.flush()))
    });
    loop {
        match receiver.recv_timeout(POLL_INTERVAL) {
            Err(RecvTimeoutError::Timeout) => stop.check()?,
            result => {
                return result
                    .context("cannot read the input")?
                    .context("cannot copy the input to a temporary file")
                    .map(|()| path);
            }
        }
    }
}
