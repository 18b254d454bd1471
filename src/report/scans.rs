//! What `--estimate` prints.

use serde::Serialize;

use super::VERSION;
use crate::util::phrase::{printable, size};
use crate::util::side::{Both, Side};

/// How much of one side would be read to reach the verdict.
#[derive(Clone, Copy, Serialize)]
pub struct Scan {
    pub pass_bytes: u64,
    pub passes: u64,
    /// The bytes of all the passes, and of one count of the keys.
    pub bytes: u64,
}

#[derive(Serialize)]
pub struct Scans {
    version: u32,
    bytes: u64,
    comparisons: Vec<Named>,
}

#[derive(Serialize)]
struct Named {
    name: String,
    #[serde(flatten)]
    sides: Both<Option<Scan>>,
}

impl Scans {
    pub fn new(scans: Vec<(String, Both<Option<Scan>>)>) -> Self {
        let all = scans.iter().flat_map(|(_, sides)| [sides.source, sides.target]).flatten();
        let bytes = all.fold(0, |sum: u64, scan| sum.saturating_add(scan.bytes));
        Self {
            version: VERSION,
            bytes,
            comparisons: scans.into_iter().map(|(name, sides)| Named { name, sides }).collect(),
        }
    }

    pub fn text(&self) -> String {
        let mut text = String::new();
        for Named { name, sides } in &self.comparisons {
            text += &format!("{}\n", printable(name));
            for side in Side::BOTH {
                let words = |scan: Scan| {
                    format!(
                        "{}: {} x {}, and a count of the keys",
                        size(scan.bytes),
                        scan.passes,
                        size(scan.pass_bytes)
                    )
                };
                text += &format!("  {side}  {}\n", sides[side].map_or("the engine cannot tell".to_string(), words));
            }
        }
        text + &format!(
            "\nAbout {} for the verdict. Finding a key, --partition and explanations read more; --max-bytes caps it all.\n",
            size(self.bytes)
        )
    }
}
