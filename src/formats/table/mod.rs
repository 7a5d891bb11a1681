//! Detects, splits and parses CSV and TSV.

mod carriage_returns;
mod cells;
mod detect;
mod grid;
mod rows;

pub use carriage_returns::are_carriage_returns_data;
pub use detect::{DELIMITERS, DetectedTable, detect_table};
pub use rows::{Table, has_odd_quotes};
