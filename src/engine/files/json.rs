//! JSON Lines, and JSON arrays of objects. Each member is a cell, and numbers stay as they were written.

use std::fmt;
use std::io::BufRead;

use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::decode::Text;
use super::loader::{Cell, Loader};
use super::portable::Reader;
use super::source::Source;
use crate::error::{Context, Error, Result};
use crate::spec::FileOptions;

pub fn load(source: &Source, options: &FileOptions, loader: &mut Loader) -> Result<()> {
    let text = Text::new(source, options.encoding.as_deref(), loader.stop())?;
    loader.add_reader(text.is_utf8().then_some(Reader::Json));
    let mut input = text.open()?;
    let first = input.fill_buf().context("cannot read it")?.trim_ascii_start().first().copied();
    let mut parser = serde_json::Deserializer::from_reader(input);
    let mut rows = Rows { loader, failure: None };
    let mut read = || {
        if first == Some(b'[') {
            de::Deserializer::deserialize_seq(&mut parser, &mut rows)?;
            return parser.end();
        }
        // `end` fails for as long as anything but white space is left.
        while parser.end().is_err() {
            rows.deserialize(&mut parser)?;
        }
        Ok(())
    };
    read().map_err(|cause| {
        rows.failure.unwrap_or_else(|| {
            Error::new(cause).hint("the file must be one array of objects, or an object on each line")
        })
    })
}

struct Rows<'a, 'b> {
    loader: &'a mut Loader<'b>,
    /// An error of ours, which serde could only carry as text.
    failure: Option<Error>,
}

impl Rows<'_, '_> {
    fn add(&mut self, members: &[(String, Box<RawValue>)]) -> Result<()> {
        let columns = members.iter().map(|(name, _)| self.loader.column_named(name)).collect::<Result<Vec<_>>>()?;
        for (column, (_, value)) in columns.into_iter().zip(members) {
            match value.get() {
                "null" => self.loader.push(column, Cell::Null),
                text if text.starts_with('"') => self
                    .loader
                    .push(column, Cell::Text(&serde_json::from_str::<String>(text).context("a string is malformed")?)),
                text if text.starts_with(['{', '[']) => self.loader.push(column, Cell::Document(text)),
                text => self.loader.push(column, Cell::Text(text)),
            }
        }
        self.loader.end_row()
    }
}

impl<'de> DeserializeSeed<'de> for &mut Rows<'_, '_> {
    type Value = ();

    fn deserialize<D: de::Deserializer<'de>>(self, parser: D) -> Result<(), D::Error> {
        parser.deserialize_map(self)
    }
}

impl<'de> Visitor<'de> for &mut Rows<'_, '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut rows: A) -> Result<(), A::Error> {
        while rows.next_element_seed(&mut *self)?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<(), A::Error> {
        let mut members: Vec<(String, Box<RawValue>)> = Vec::new();
        while let Some(member) = object.next_entry()? {
            members.push(member);
        }
        let mut names: Vec<&str> = members.iter().map(|(name, _)| name.as_str()).collect();
        names.sort_unstable();
        if let Some(pair) = names.windows(2).find(|pair| pair[0] == pair[1]) {
            return Err(de::Error::custom(format!("an object has `{}` twice", pair[0])));
        }
        self.add(&members).map_err(|error| de::Error::custom(self.failure.insert(error)))
    }
}
