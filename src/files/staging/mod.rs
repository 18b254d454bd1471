//! Sides that are first copied to a temporary folder: files in object storage, and Delta and Iceberg tables.
//!
//! The copies are then read like any other files. So a remote file gives the same result as a local one, and however
//! often the comparison scans it, it is downloaded once.

pub mod download;
mod remote;

use std::path::PathBuf;

use super::lake::{self, LakeTable, Place};
use crate::spec::{ColumnUse, Origin, Remote, SideSpec};
use crate::util::error::{Error, Result};
use crate::util::paths::Part;
use crate::util::progress::Progress;
use crate::util::scratch::Scratch;
use crate::util::side::{Both, Side};
use crate::util::stop::Stop;
pub use remote::remote_tables;

/// The local files that stand for a side.
pub struct Staged {
    /// Each file, and the name by which the user knows it.
    pub parts: Vec<(String, Part)>,
    /// The columns that were not fetched, and that must be read as NULL.
    pub unfetched: Vec<String>,
    /// For a Delta or Iceberg table, the version that was read.
    pub version: Option<String>,
    pub(super) scratch: Scratch,
}

impl Staged {
    pub(super) fn new() -> Result<Self> {
        Ok(Self { parts: Vec::new(), unfetched: Vec::new(), version: None, scratch: Scratch::new()? })
    }

    /// The one file, if that is all there is to the side.
    pub fn single_file(&self) -> Option<&PathBuf> {
        match &self.parts[..] {
            [(_, part)] if part.folders.is_empty() => Some(&part.path),
            _ => None,
        }
    }
}

/// The data files that two versions of a table share, and that were therefore not read.
#[derive(Clone, Copy)]
pub struct SkippedFiles {
    pub files: u64,
    pub rows: u64,
}

#[derive(Default)]
pub struct StagedSides {
    pub sides: Both<Option<Staged>>,
    pub skipped: Option<SkippedFiles>,
}

#[derive(Clone, Copy)]
pub struct Staging<'a> {
    /// With this, the columns that it has no use for are not fetched.
    pub column_use: Option<&'a ColumnUse>,
    pub skips_shared_files: bool,
    /// Whether someone who may read only some folders can have named the files.
    pub is_confined: bool,
    pub stop: &'a Stop,
    pub progress: &'a Progress,
}

enum Found {
    /// It is read where it is.
    Local,
    Files(remote::Listing),
    Table(Box<dyn LakeTable>),
}

impl Staging<'_> {
    pub fn stage(self, sides: &Both<SideSpec>) -> Result<StagedSides> {
        let found = self.stop.on_both(sides.as_ref(), |side, own| {
            self.find(side, own).map_err(|error| error.within(own.origin.name()))
        })?;
        let shared = match &found {
            Both { source: Found::Table(source), target: Found::Table(target) } if self.skips_shared_files => {
                lake::shared_files(Both::new(source.as_ref(), target.as_ref()), self.stop)
                    .map_err(|error| error.within(sides.source.origin.name()))?
            }
            _ => None,
        };
        let stage = |side: Side, found: Found| match found {
            Found::Local => Ok(None),
            Found::Files(listing) => listing.download(self).map(Some),
            Found::Table(table) => {
                let (name, skipped) = (sides[side].origin.name(), shared.as_ref().map(|(files, _)| &files[side]));
                lake::stage(table.as_ref(), name, skipped, self).map(Some).map_err(|error| error.within(name))
            }
        };
        Ok(StagedSides { sides: self.stop.on_both(found, stage)?, skipped: shared.map(|(_, skipped)| skipped) })
    }

    pub(super) fn unused(self, names: &[String]) -> Vec<String> {
        self.column_use.map(|column_use| column_use.unused(names)).unwrap_or_default()
    }

    fn find(self, side: Side, spec: &SideSpec) -> Result<Found> {
        let Origin::File { path, options, remote } = &spec.origin else { return Ok(Found::Local) };
        // A table's metadata names further files, which may be anywhere.
        let takes_metadata = options.format.is_none() && !self.is_confined;
        let (place, listing) = match remote {
            None => match Place::local(path, takes_metadata)? {
                Some(_) if self.is_confined => {
                    return Err(Error::new(
                        "the server reads a Delta or Iceberg table only through a catalog or a URL of its spec file",
                    ));
                }
                place => (place, None),
            },
            Some(Remote::Catalog(connection)) => (Some(Place::Catalog(connection, path)), None),
            Some(Remote::Url(url)) => {
                self.progress.phase("Listing files");
                remote::find(url, takes_metadata, self)?
            }
        };
        match (place, listing) {
            (Some(place), _) => lake::open(place, spec.at, self).map(Found::Table),
            _ if spec.at.is_some() => Err(Error::new(format!("--{side}-at: a file has no time travel"))
                .hint("only a Delta or Iceberg table has versions")),
            (None, listing) => Ok(listing.map_or(Found::Local, Found::Files)),
        }
    }
}
