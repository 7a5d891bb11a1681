//! The index `<prefix>-catalog`, which describes the datasets, files, relations and runs to clients without the
//! journal.

mod entries;
mod example_query;
mod reader;
mod summary;
mod writer;

pub use entries::{Catalog, DatasetEntry, InvalidFileEntry};
pub use reader::read_catalog;
pub use summary::describe_dataset;
pub use writer::{build_catalog_mappings, publish_catalog};
