//! The commands and their help.

use std::collections::BTreeMap;
use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};

use super::flags::{ExplainFlags, Flags};
use super::help::{
    COMPILE_EXAMPLES, DBT_EXAMPLES, EXAMPLES, EXPLAIN_EXAMPLES, REPAIR_EXAMPLES, SCHEMAS_EXAMPLES, SERVE_EXAMPLES,
    SIDES,
};
use super::repair::RepairFlags;
use crate::api::{CheckpointPlace, Resume, RunOptions};
use crate::dbt;
use crate::report::Format;
use crate::spec::{DEFAULT_PATH, Settings, SpecFile, TableNames};
use crate::util::error::Result;

/// Compares files, tables and queries inside their own databases, and says why they differ.
#[derive(Parser)]
#[command(name = "whydiff", version, after_help = EXAMPLES, max_term_width = 110)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Compare two files, tables or queries
    #[command(after_help = EXAMPLES)]
    Diff {
        #[arg(required = true, value_name = "SIDE", help = SIDES)]
        sides: Vec<String>,
        #[command(flatten)]
        options: Options,
    },
    /// Run the comparisons in a spec file
    #[command(
        after_help = "Examples:\n  whydiff run\n  whydiff run orders customers --config checks/whydiff.toml\n\nFlags override the file's settings."
    )]
    Run {
        /// The comparisons to run [default: all]
        #[arg(value_name = "NAME")]
        names: Vec<String>,
        #[command(flatten)]
        options: Options,
    },
    /// Compare every table of two schemas, or every file of two folders
    #[command(after_help = SCHEMAS_EXAMPLES)]
    Schemas {
        #[command(flatten)]
        schemas: Schemas,
        #[command(flatten)]
        options: Options,
    },
    /// Print a script that makes the target match the source, or apply it
    #[command(after_help = REPAIR_EXAMPLES)]
    Repair {
        /// Two sides as for `diff`, or the name of a comparison in the spec file
        #[arg(required = true, value_name = "SIDE|NAME")]
        arguments: Vec<String>,
        #[command(flatten)]
        repair: RepairFlags,
        #[command(flatten)]
        options: Options,
    },
    /// Print the SQL of a comparison, and run none of it
    #[command(after_help = COMPILE_EXAMPLES)]
    Compile {
        /// Two sides as for `diff`, or names as for `run`
        #[arg(value_name = "SIDE|NAME")]
        arguments: Vec<String>,
        /// Print for this engine or dialect file, as if both sides were its tables
        #[arg(long, value_name = "NAME")]
        dialect: Option<String>,
        #[command(flatten)]
        options: Options,
    },
    /// Find the causes of the differences in a diff table
    #[command(after_help = EXPLAIN_EXAMPLES)]
    Explain(Explain),
    /// Compare the dbt models that changed, and those downstream, with production
    #[command(after_help = DBT_EXAMPLES)]
    Dbt {
        #[command(flatten)]
        project: DbtOptions,
        #[command(flatten)]
        options: Options,
    },
    /// Check a connection, and that it computes digests correctly
    Doctor {
        /// A name from the spec file, or a URL
        #[arg(value_name = "CONN")]
        connection: String,
        /// Also store the hard values of every type, compare them by every algorithm, and drop the tables again
        #[arg(long, requires = "schema")]
        thorough: bool,
        /// The schema in which --thorough may create its tables
        #[arg(long, value_name = "NAME", requires = "thorough")]
        schema: Option<String>,
        /// The spec file [default: whydiff.toml]
        #[arg(long, value_name = "FILE")]
        config: Option<PathBuf>,
    },
    /// Serve the REST API and the web app
    #[command(after_help = SERVE_EXAMPLES)]
    Serve {
        /// The address and port
        #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8734")]
        listen: String,
        /// The spec file, with the connections and folders that callers may use
        #[arg(long, value_name = "FILE", default_value = DEFAULT_PATH)]
        config: PathBuf,
    },
    /// Print a token for the server, signed with WHYDIFF_JWT_SECRET
    Token {
        /// Whom it is for. Their jobs are listed under this name
        #[arg(long, value_name = "NAME", env = "USER", hide_env_values = true, default_value = "whydiff")]
        subject: String,
        /// What its holder may do. Every role includes `read`
        #[arg(long, value_name = "ROLES", value_delimiter = ',', default_value = "run")]
        role: Vec<crate::server::Role>,
        /// How long it lasts
        #[arg(long, value_name = "DURATION", default_value = "12h")]
        expires: String,
    },
    /// Serve an agent by the Model Context Protocol, on stdin and stdout
    Mcp {
        /// The spec file, with the connections and folders that the agent may use
        #[arg(long, value_name = "FILE", default_value = DEFAULT_PATH)]
        config: PathBuf,
    },
    /// Print a shell's completions
    #[command(
        after_help = "Examples:\n  whydiff completions bash > ~/.local/share/bash-completion/completions/whydiff\n  whydiff completions fish | source"
    )]
    Completions { shell: clap_complete::Shell },
    /// Print the manual page
    #[command(after_help = "Examples:\n  whydiff man | man -l -\n  whydiff man ~/.local/share/man/man1")]
    Man {
        /// Write a page for every command into this folder instead
        folder: Option<PathBuf>,
    },
    /// Print the JSON Schema of whydiff.toml, for editors
    SpecSchema,
}

#[derive(Args)]
pub struct Options {
    /// The spec file, with named connections and defaults [default: whydiff.toml]
    #[arg(long, value_name = "FILE", help_heading = "Spec file")]
    pub config: Option<PathBuf>,
    #[command(flatten)]
    pub flags: Flags,
    /// Say what would be scanned, and compare nothing
    #[arg(long, help_heading = "Output")]
    pub estimate: bool,
    #[command(flatten)]
    pub reporting: Reporting,
    #[command(flatten)]
    pub keeping: Keeping,
}

impl Options {
    /// The settings that the flags give: for a whole run, or for one table among others.
    pub fn settings(&self, tables: Option<TableNames>) -> Result<Settings> {
        let flags = tables.map_or_else(|| self.flags.clone(), |tables| self.flags.clone().for_table(tables));
        Ok(Settings { is_for_page: (self.reporting.format == Format::Html).then_some(true), ..flags.settings()? })
    }

    pub fn for_run<'a>(&'a self, file: &'a SpecFile, table_map: BTreeMap<String, String>) -> Result<RunOptions<'a>> {
        let keeping = &self.keeping;
        let checkpoint = match &keeping.checkpoint {
            Some(folder) => CheckpointPlace::Folder(folder.clone()),
            None if keeping.no_checkpoint => CheckpointPlace::Nowhere,
            None => CheckpointPlace::Default,
        };
        Ok(RunOptions {
            file,
            overrides: self.settings(None)?,
            table_map,
            checkpoint,
            resume: keeping.resume,
            saves_mapping: keeping.save_mapping,
            save_spec: keeping.save_spec.as_deref(),
            repairs: None,
        })
    }
}

#[derive(Args)]
#[command(next_help_heading = "Keeping work")]
pub struct Keeping {
    /// Go on from the checkpoint of an earlier run
    #[arg(long, value_name = "WHAT", value_enum, num_args = 0..=1, require_equals = true, default_missing_value = "unfinished")]
    pub resume: Option<Resume>,
    /// The checkpoint's folder [default: one under ~/.local/state/whydiff]
    #[arg(long, value_name = "DIR")]
    pub checkpoint: Option<PathBuf>,
    /// Save nothing to resume from
    #[arg(long, conflicts_with_all = ["resume", "checkpoint"])]
    pub no_checkpoint: bool,
    /// Keep --map and --map-table in the file of corrections
    #[arg(long)]
    pub save_mapping: bool,
    /// Write the keys and mappings that were found as a spec file, to review and freeze
    #[arg(long, value_name = "FILE")]
    pub save_spec: Option<PathBuf>,
}

#[derive(Args, Default)]
#[group(skip)]
pub struct Schemas {
    /// CONN SCHEMA [CONN2] SCHEMA2. A folder of files or a workbook may stand for either side
    #[arg(required = true, value_name = "SIDE")]
    pub sides: Vec<String>,
    /// Compare only these tables: names or globs
    #[arg(long, value_name = "TABLES", value_delimiter = ',', help_heading = "Tables")]
    pub tables: Vec<String>,
    /// Leave these tables out: names or globs
    #[arg(long, value_name = "TABLES", value_delimiter = ',', help_heading = "Tables")]
    pub skip: Vec<String>,
    /// Pair a table with one that has another name; with no TARGET, with none
    #[arg(long, value_name = "SOURCE=TARGET", value_delimiter = ',', help_heading = "Tables")]
    pub map_table: Vec<String>,
    /// Repair every table, as `whydiff repair` does one, in the order of their foreign keys
    #[arg(long, help_heading = "Repair")]
    pub repair: bool,
    #[command(flatten)]
    pub repair_flags: RepairFlags,
}

#[derive(Args)]
pub struct Explain {
    /// A name from the spec file, or a URL
    #[arg(value_name = "CONN")]
    pub connection: String,
    /// A table or query with diff_status, the key, and NAME_source and NAME_target for each column
    pub table: String,
    /// The run to explain, in a history [default: the latest]
    #[arg(long, value_name = "ID")]
    pub run: Option<String>,
    /// The table that was the source, to find which rows each cause affected
    #[arg(long, value_name = "TABLE")]
    pub source: Option<String>,
    /// The table that was the target, to find where added rows gather
    #[arg(long, value_name = "TABLE")]
    pub target: Option<String>,
    /// The spec file, with named connections [default: whydiff.toml]
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// A SQL filter on the diff table
    #[arg(short = 'w', long = "where", value_name = "SQL")]
    pub filter: Option<String>,
    #[command(flatten)]
    pub flags: ExplainFlags,
    #[command(flatten)]
    pub reporting: Reporting,
}

#[derive(Args)]
#[command(next_help_heading = "dbt")]
pub struct DbtOptions {
    /// Production's manifest.json, or its folder
    #[arg(long, value_name = "PATH", env = "DBT_STATE")]
    state: PathBuf,
    /// Names or globs of models, tag:TAG or path:FOLDER; a leading + adds ancestors [default: those that changed]
    #[arg(short, long, value_name = "MODEL", num_args = 1..)]
    select: Vec<String>,
    /// Models to leave out, written as for --select
    #[arg(long, value_name = "MODEL", num_args = 1..)]
    skip: Vec<String>,
    /// Leave out the models downstream, unless a selector ends in +
    #[arg(long)]
    no_downstream: bool,
    /// The folder of dbt_project.yml
    #[arg(long, value_name = "DIR", env = "DBT_PROJECT_DIR", default_value = ".")]
    project_dir: PathBuf,
    /// The folder of profiles.yml [default: the project's, else ~/.dbt]
    #[arg(long, value_name = "DIR", env = "DBT_PROFILES_DIR")]
    profiles_dir: Option<PathBuf>,
    /// The profile [default: the project's]
    #[arg(long, value_name = "NAME", env = "DBT_PROFILE")]
    profile: Option<String>,
    /// The profile's target that was built [default: the profile's]
    #[arg(short, long, value_name = "NAME", env = "DBT_TARGET")]
    target: Option<String>,
    /// The profile's target that reaches production [default: one with production's database]
    #[arg(long, value_name = "NAME")]
    state_target: Option<String>,
    /// The folder of the new manifest.json [default: the project's]
    #[arg(long, value_name = "DIR", env = "DBT_TARGET_PATH")]
    target_path: Option<PathBuf>,
}

impl From<DbtOptions> for dbt::Request {
    fn from(options: DbtOptions) -> Self {
        let DbtOptions {
            state,
            select,
            skip,
            project_dir,
            profiles_dir,
            profile,
            target,
            state_target,
            target_path,
            ..
        } = options;
        let has_downstream = !options.no_downstream;
        Self {
            state,
            select,
            skip,
            has_downstream,
            project_dir,
            profiles_dir,
            profile,
            target,
            state_target,
            target_path,
        }
    }
}

#[derive(Args)]
pub struct Reporting {
    /// The report's format
    #[arg(long, value_enum, default_value_t, help_heading = "Output")]
    pub format: Format,
    /// Write the report here instead of to stdout
    #[arg(short, long, value_name = "FILE", help_heading = "Output")]
    pub output: Option<PathBuf>,
}
