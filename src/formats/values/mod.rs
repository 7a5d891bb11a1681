//! Parses scalar values: numbers, dates, time zones, booleans and IP addresses. [`ValueLocale`] stores the date order
//! and decimal mark of each column.

pub mod dates;
pub mod locale;
pub mod numbers;
mod scalars;
pub mod zones;

pub use locale::ValueLocale;
pub use scalars::{is_ip_address, is_number_date_or_address, is_placeholder, parse_boolean};
