//! The two sides of a comparison: where each side's rows are, and which rows and columns to read.

use std::path::Path;

use super::connection::Connection;
use super::frame::Frame;
use super::settings::FileOptions;
use crate::util::names::split_name;
use crate::util::paths::file_stem;
use crate::util::storage;
use crate::value::Moment;

#[derive(Clone, Debug)]
pub struct SideSpec {
    pub origin: Origin,
    /// The time or version at which to read the table.
    pub at: Option<Moment>,
    pub filters: Vec<String>,
    /// A column's name, and the SQL to compare in its place.
    pub expressions: Vec<(String, String)>,
    /// Columns that this side's connection leaves out of every table.
    pub exclude: Vec<String>,
    /// The expressions were written for many tables, so this table may lack the columns that they use.
    pub is_one_of_many: bool,
    /// The columns' names and types, if the spec declares them.
    pub columns: Option<Vec<(String, String)>>,
    /// The most statements that this side's connection allows at once.
    pub threads: Option<u32>,
}

#[derive(Clone, Debug)]
pub enum Origin {
    File {
        path: String,
        options: FileOptions,
        /// With this, `path` is only the name to show.
        remote: Option<Remote>,
    },
    Frame(Frame),
    Database {
        connection: Connection,
        relation: Relation,
    },
    /// A relation without a connection. SQL can be compiled for it, but not run.
    Unconnected {
        relation: Relation,
    },
}

/// Where files are that are not on a disk.
#[derive(Clone)]
pub enum Remote {
    /// A URL as it was written. It may hold a secret.
    Url(String),
    /// The catalog that has the side as a table.
    Catalog(Connection),
}

impl std::fmt::Debug for Remote {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Remote")
    }
}

#[derive(Clone, Debug)]
pub enum Relation {
    Table(String),
    Query(String),
}

impl Origin {
    /// The side that a path or a URL names.
    pub(super) fn of_path(written: String, options: FileOptions) -> Self {
        if storage::is_remote(&written) {
            return Origin::File { path: storage::shown(&written), options, remote: Some(Remote::Url(written)) };
        }
        let url = if written.starts_with("file://") { url::Url::parse(&written).ok() } else { None };
        let of_url = url.and_then(|url| url.to_file_path().ok());
        Origin::File { path: of_url.map_or(written, |path| path.to_string_lossy().into_owned()), options, remote: None }
    }

    /// The file's or table's name, for messages.
    pub fn name(&self) -> &str {
        match (self, self.relation()) {
            (Origin::File { path, .. }, _) if path == "-" => "stdin",
            (Origin::File { path, .. }, _) => path,
            (Origin::Frame(frame), _) => &frame.name,
            (_, Some(Relation::Table(name))) => name,
            _ => "query",
        }
    }

    /// Whether the embedded engine reads it.
    pub fn is_embedded(&self) -> bool {
        self.relation().is_none()
    }

    /// What kind of side it is, for messages.
    pub fn noun(&self) -> &'static str {
        match (self, self.relation()) {
            (Origin::Frame(_), _) => "data frame",
            (_, None) => "file",
            (_, Some(Relation::Table(_))) => "table",
            (_, Some(Relation::Query(_))) => "query",
        }
    }

    /// A table's name without its schema, or a file's without its folder and extensions.
    pub fn short_name(&self) -> String {
        match self {
            Origin::File { remote: None | Some(Remote::Url(_)), .. } => file_stem(Path::new(self.name())),
            _ => split_name(self.name()).pop().unwrap_or_default(),
        }
    }

    /// The connection and the name or query, with secrets masked so that the text can be shown.
    pub fn address(&self) -> String {
        self.with_connection_prefix(Connection::to_string)
    }

    /// Text that distinguishes this origin from any other. It may hold a secret, so it is only ever hashed.
    pub fn identity(&self) -> String {
        self.with_connection_prefix(Connection::identity)
    }

    pub(super) fn table_or_query(&self) -> &str {
        if let Some(Relation::Query(sql)) = self.relation() { sql } else { self.name() }
    }

    fn with_connection_prefix(&self, prefix: fn(&Connection) -> String) -> String {
        let name = self.table_or_query();
        if let Origin::File { remote: Some(Remote::Catalog(catalog)), .. } = self {
            return format!("{} {name}", prefix(catalog));
        }
        self.connection().map_or(name.to_string(), |connection| format!("{} {name}", prefix(connection)))
    }

    pub fn relation(&self) -> Option<&Relation> {
        match self {
            Origin::File { .. } | Origin::Frame(_) => None,
            Origin::Database { relation, .. } | Origin::Unconnected { relation } => Some(relation),
        }
    }

    pub fn connection(&self) -> Option<&Connection> {
        if let Origin::Database { connection, .. } = self { Some(connection) } else { None }
    }
}
