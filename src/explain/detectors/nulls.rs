//! Values that became NULL, and NULLs that became a default.

use super::{Cause, Detector, Sample, Standing, Step, peaks, tally};

pub struct Nulls;

impl Detector for Nulls {
    fn propose(&self, sample: &Sample) -> Vec<Cause> {
        let fills = tally(
            sample.changes.iter().filter(|change| change.source.is_none()).filter_map(|change| change.target.clone()),
        );
        let filled: usize = fills.iter().map(|(_, count)| count).sum();
        let majority = fills
            .first()
            .filter(|(_, count)| count * 2 > filled && (*count > 1 || sample.changes.len() == 1))
            .map(|(value, _)| value.clone());
        let mut causes = vec![sample.cause([Step::Null], Standing::Evident)];
        match majority {
            Some(value) => causes.push(sample.cause([Step::Fill(value)], Standing::Evident)),
            None if fills.len() > 2 => causes.extend(
                peaks(fills, 2).into_iter().map(|value| sample.cause([Step::Fill(value)], Standing::FittedPeak)),
            ),
            None => {}
        }
        causes
    }
}
