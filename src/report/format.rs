//! The formats of a report. A new one is a variant here, and a file beside this one that writes it.

use serde::Serialize;

use super::batch::Batch;
use super::junit::junit;
use super::markdown::markdown;
use super::page::html;
use super::repair::RepairReport;
use super::scans::Scans;
use super::text::Terminal;
use crate::util::error::{Context, Error, Result};

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
    Markdown,
    Html,
    Junit,
}

impl Format {
    /// With `is_single`, the batch's one report is written by itself, with no list of comparisons around it.
    pub fn render(self, batch: &Batch, is_single: bool, terminal: Terminal) -> Result<String> {
        let single = if is_single { batch.entries().first().and_then(|entry| entry.report()) } else { None };
        Ok(match (self, single) {
            (Format::Text, Some(report)) => terminal.report(&batch.entries()[0], report),
            (Format::Text, None) => terminal.batch(batch),
            (Format::Json, Some(report)) => json(report)?,
            (Format::Json, None) => json(batch)?,
            (Format::Markdown, _) => markdown(batch, is_single),
            (Format::Html, _) => html(batch, is_single)?,
            (Format::Junit, _) => junit(batch),
        })
    }

    /// The report of a repair, which is JSON or else text.
    pub fn render_repair(self, report: &RepairReport, terminal: Terminal) -> Result<String> {
        if self == Format::Json { json(report) } else { Ok(terminal.repair(report)) }
    }

    /// The output of `--estimate`.
    pub fn render_scans(self, scans: &Scans) -> Result<String> {
        match self {
            Format::Text => Ok(scans.text()),
            Format::Json => json(scans),
            _ => Err(Error::new("--estimate prints text or json")),
        }
    }
}

fn json(report: &impl Serialize) -> Result<String> {
    Ok(escape_controls(&serde_json::to_string_pretty(report).context("cannot write the report")?) + "\n")
}

/// Escapes DEL, the C1 controls and the bidirectional controls. JSON allows them unescaped, but terminals act on them.
fn escape_controls(json: &str) -> String {
    let mut escaped = String::with_capacity(json.len());
    for character in json.chars() {
        match character {
            '\u{7f}'..='\u{9f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
                escaped += &format!("\\u{:04x}", u32::from(character))
            }
            _ => escaped.push(character),
        }
    }
    escaped
}
