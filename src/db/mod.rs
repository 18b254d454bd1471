//! Working with one database through its driver: sessions and their snapshots, the catalog, and the check on
//! connecting. The storage of checkpoints is here too.

mod budget;
mod catalog;
mod checkpoint;
mod composites;
mod doctor;
pub mod inspect;
mod parallel;
pub mod policies;
pub mod self_check;
mod sequences;
mod session;
mod sessions;
mod tables;

pub use catalog::{columns_of, find_table, query_catalog, query_table};
pub use checkpoint::{Checkpoint, CheckpointStore, PieceResult, Resume, default_folder};
pub use doctor::check_connection;
pub use sequences::check_sequences;
pub use session::{Session, none_if_refused};
pub use sessions::{Sessions, hash_for_profile};
pub use tables::{ListedTable, list_tables};
