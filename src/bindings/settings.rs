//! Keyword arguments to a spec, and the flags in a message back to keyword arguments.

use std::path::Path;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::{Map, Value};

use crate::spec::{Connection, Declaration, FileOptions, Frame, Settings, SideSettings, Spec, SpecFile};
use crate::util::error::{Context, Error, Result};
use crate::util::phrase::suggestion;

/// A comparison whose settings are valid.
pub struct Request {
    pub(super) spec: Spec,
}

impl Request {
    /// `settings` is a JSON object with the spec file's keys. It lacks the sides that `frames` has.
    pub fn new(settings: &str, frames: [Option<Frame>; 2], config: Option<&Path>, is_for_page: bool) -> Result<Self> {
        let file = SpecFile::optional(config)?;
        let written: Map<String, Value> = serde_json::from_str(settings).context("cannot read the settings")?;
        let mut settings =
            written.into_iter().try_fold(Settings::default(), |all, own| parse(own).map(|own| own.over(all)))?;
        for (side, frame) in [&mut settings.source, &mut settings.target].into_iter().zip(frames) {
            if side.as_ref().and_then(|side| side.file.as_deref()).is_some_and(Connection::is_url) {
                return Err(Error::new("a connection needs a table or a query")
                    .hint("write whydiff.table(URL, NAME) or whydiff.query(URL, SQL)"));
            }
            side.get_or_insert(SideSettings { frame, ..SideSettings::default() });
        }
        settings.is_for_page = is_for_page.then_some(true);
        Ok(Self { spec: settings.overriding(file.defaults()?).into_spec(&file)? })
    }
}

/// The settings that have only this one. Parsing each alone lets an error name it.
fn parse((name, value): (String, Value)) -> Result<Settings> {
    let names: Vec<&str> = Settings::DECLARATIONS.iter().map(|declared| declared.name).collect();
    let hint = if is_declared(FileOptions::DECLARATIONS, &name) {
        format!("write source_file={{\"{name}\": …}}, or the same for target_file")
    } else if names.contains(&name.as_str()) {
        return serde_json::from_value(Map::from_iter([(name.clone(), value)]).into()).context(name);
    } else {
        suggestion(&name, &names, "settings")
    };
    Err(Error::new(format!("there is no setting `{name}`")).hint(hint))
}

fn is_declared(declarations: &[Declaration], name: &str) -> bool {
    declarations.iter().any(|declared| declared.name == name)
}

/// Writes each flag in a message as the keyword argument that stands for it.
pub fn with_keywords(message: &str) -> String {
    static FLAG: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(^|[\s(])--([a-z][a-z-]*)").expect("valid pattern"));
    let keyword = |found: &Captures| match (&found[1], found[2].replace('-', "_")) {
        (before, name) if is_declared(Settings::DECLARATIONS, &name) || name == "config" => format!("{before}`{name}`"),
        (before, name) if is_declared(FileOptions::DECLARATIONS, &name) => {
            format!("{before}`{name}` in `source_file` or `target_file`")
        }
        _ => found[0].to_string(),
    };
    FLAG.replace_all(message, keyword).into_owned()
}
