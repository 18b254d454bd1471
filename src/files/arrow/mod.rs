//! Arrow's columns, as Parquet files and data frames have them.

pub mod cells;
mod frame;
mod scannable;
pub mod shapes;

pub use frame::ScannedFrame;
