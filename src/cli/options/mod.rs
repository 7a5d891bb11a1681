//! The option groups that several commands share, and their resolution against variables and defaults.
//!
//! `macros.rs` declares each group's flags and help texts. The other files convert a group to the library's types.

mod bulk;
mod connection;
mod content;
mod headers;
mod index_selector;
mod json_file;
mod layout;
mod limits;
mod macros;
mod partition;
mod progress;
mod recipe;
mod report;
mod source;
mod tls;

pub use bulk::{build_retry_policy, resolve_bulk_options};
pub use connection::{ConnectionArguments, resolve_node_settings, resolve_node_url};
pub use content::{DocumentArguments, resolve_selection};
pub use index_selector::resolve_index_selector;
pub use layout::LayoutArguments;
pub use limits::LimitArguments;
pub(super) use macros::{add_fields, add_group, command};
pub use partition::{find_requested_partition, resolve_partition};
pub use progress::ProgressArguments;
pub use recipe::Recipe;
pub use report::ReportArguments;
pub use source::{SourceArguments, SpoolArguments};
pub use tls::TlsArguments;
