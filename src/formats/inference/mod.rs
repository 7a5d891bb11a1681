//! Infers locales and field types from file samples, and encodes entries as documents of those types.

mod encoder;
mod field;
mod locale_detector;
mod profile;
mod schema;
mod shared_date_order;
mod type_counts;

pub use encoder::EntryEncoder;
pub use field::{Field, FieldType, OTHER_FIELD, TYPE_MISMATCH_FIELD};
pub use profile::Profile;
pub use schema::Schema;
pub use shared_date_order::share_date_orders;
