//! The script that restores the target. It has a guarded statement for every row, in the reverse of the repair's order,
//! so it restores whatever part of a repair was made, and leaves alone a row that has been written since.

use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use super::Repair;
use super::change::Change;
use super::sql::{Direction, statements};
use super::stage::batches;
use crate::sql::comment;
use crate::util::atomic_file::AtomicFile;
use crate::util::error::{Context, Error, Result};
use crate::util::stop::Stop;

const STAGING_ERROR: &str = "cannot write the undo script to a temporary file";

/// A file beside the undo script, which exists from before a repair's first write until after its last.
pub struct Unfinished(PathBuf);

impl Unfinished {
    fn beside(undo: &Path) -> Self {
        Self(undo.with_added_extension("unfinished"))
    }

    pub fn mark(undo: &Path) -> Result<Self> {
        let marker = Self::beside(undo);
        let note = b"A repair is running, or did not finish. The next one with this undo script will add to it.\n";
        AtomicFile::create(&marker.0)?.write_whole(note)?;
        // The names of new files are on disk only once their folder is. Not every system can open a folder.
        if let Some(folder) = std::path::absolute(undo).ok().and_then(|path| File::open(path.parent()?).ok()) {
            folder.sync_all().context(format!("cannot write {}", undo.display()))?;
        }
        Ok(marker)
    }

    pub fn finish(self) -> Result<()> {
        fs::remove_file(&self.0).context(format!("cannot remove {}", self.0.display()))
    }
}

impl Repair {
    /// Writes the undo script, and returns the number of batches. No earlier undo script is lost: that of an unfinished
    /// repair becomes the end of the new one, and any other is kept under another name.
    pub fn write_undo(&mut self, path: &Path, stop: &Stop) -> Result<u64> {
        let has_earlier = path.is_file() && fs::metadata(path).is_ok_and(|file| file.len() > 0);
        self.report.undo = Some(path.display().to_string());
        if self.is_empty() && has_earlier {
            return Ok(0);
        }
        let mut output = BufWriter::new(AtomicFile::create(path)?.private());
        let batches = self.write_undo_to(&mut output, &path.display().to_string(), stop)?;
        let failed = |cause: io::Error| Error::new(format!("cannot write {}: {cause}", path.display()));
        if has_earlier && Unfinished::beside(path).0.exists() {
            output
                .write_all(comment("The rest undoes an earlier repair, which did not finish.").as_bytes())
                .map_err(failed)?;
            io::copy(&mut File::open(path).map_err(failed)?, &mut output).map_err(failed)?;
        } else if has_earlier {
            let mut names = (1..).map(|number: u32| path.with_added_extension(number.to_string()));
            let kept = names.find(|name| !name.exists()).unwrap_or_default();
            fs::copy(path, &kept).map_err(failed)?;
            self.report.earlier_undo = Some(kept.display().to_string());
        }
        output.flush().map_err(failed)?;
        output.into_parts().0.commit().map(|()| batches)
    }

    pub(super) fn write_undo_to(&self, out: &mut dyn Write, file: &str, stop: &Stop) -> Result<u64> {
        let error = "cannot write the undo script";
        let preamble = match self.tables.first() {
            Some(first) if !self.is_empty() => {
                comment("Each statement acts only on rows that are still as the repair left them.")
                    + &first.table.preamble(file)
            }
            _ => comment("There is nothing to undo."),
        };
        out.write_all((self.heading("undo, of this repair:") + &preamble).as_bytes()).context(error)?;
        let (mut staged, mut starts) = (tempfile::tempfile().context(STAGING_ERROR)?, vec![0]);
        for step in &self.steps {
            let (repair, stage) = self.stage(*step);
            for batch in batches(&stage.changes)? {
                stop.check()?;
                let statements = statements(&repair.table, &batch?.iter().collect::<Vec<&Change>>(), Direction::Undo);
                let text = comment(&format!("Batch {}", starts.len())) + &repair.table.transaction(&statements);
                staged.write_all(text.as_bytes()).context(STAGING_ERROR)?;
                starts.push(starts[starts.len() - 1] + text.len() as u64);
            }
        }
        for bounds in starts.windows(2).rev() {
            staged.seek(SeekFrom::Start(bounds[0])).context(STAGING_ERROR)?;
            io::copy(&mut (&staged).take(bounds[1] - bounds[0]), out).context(error)?;
        }
        Ok(starts.len() as u64 - 1)
    }
}
