//! What `whydiff doctor` prints.

use super::output::print;
use crate::api;
use crate::spec::Connection;
use crate::util::error::{Error, Result};
use crate::util::phrase::{counted, printable};
use crate::util::secrets::without_secrets;
use crate::util::stop::Stop;

fn line(outcome: &str, check: &str, result: &str) -> Result<()> {
    print(&format!("{outcome:<4}{check:<12}{}\n", printable(result)))
}

/// With a `scratch_schema` the check is thorough. Its output is then meant for a bug report, so it has no URL.
pub fn check(connection: &Connection, scratch_schema: Option<&str>, stop: &Stop) -> Result<()> {
    let for_bug_report = format!("whydiff {}, with its {} driver", env!("CARGO_PKG_VERSION"), connection.driver.name());
    api::check_connection(connection, stop, |check, result| {
        line("ok", check, if scratch_schema.is_some() && check == "connection" { &for_bug_report } else { result })
    })?;
    let Some(schema) = scratch_schema else { return Ok(()) };
    let findings = api::check_types(connection, schema, stop)?;
    for finding in &findings {
        let whole = if finding.read_whole == 0 {
            String::new()
        } else {
            format!(", of which {} had to be read whole", finding.read_whole)
        };
        if finding.passed > 0 {
            line("ok", &finding.step, &format!("the hard values of {}{whole}", counted(finding.passed, "type")))?;
        }
        for fault in &finding.faults {
            line("BAD", &finding.step, &without_secrets(&fault.replace(&connection.to_string(), "the server")))?;
        }
    }
    line("ok", "clean-up", "the tables were dropped")?;
    match findings.iter().map(|finding| finding.faults.len() as u64).sum() {
        0 => Ok(()),
        faults => Err(Error::new(format!("{} failed", counted(faults, "check")))
            .hint("do not trust a comparison of those types, and please paste this output into a bug report")),
    }
}
