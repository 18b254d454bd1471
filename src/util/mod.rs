//! Plumbing that knows nothing of comparisons: errors, the pair of sides, cancellation, progress, HTTP and files.

pub mod atomic_file;
pub mod error;
pub mod http;
pub mod keepalive;
pub mod names;
pub mod paths;
pub mod phrase;
pub mod progress;
pub mod scratch;
pub mod secrets;
pub mod side;
pub mod stop;
pub mod storage;
pub mod transcript;
pub mod waiting;
