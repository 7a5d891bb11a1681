//! Shared test support: server instances, fault-injecting servers, generated archives and a command runner.

mod command;
mod command_output;
mod containers;
mod corpus;
mod fixture;
mod http;
mod mirror;
mod node;
mod proxy;
mod sandbox;
mod server;
mod source_server;
mod timeout;
mod unique_name;
mod warc;

pub use command::{Command, RunningCommand};
pub use command_output::{CommandOutput, ProgressLine};
pub use containers::{ZipMethod, build_arc_records, build_dictionary_frame, build_zip, build_zstd_frame};
pub use corpus::{COLLECTION, Corpus, LISTING_KEY, write_listing};
pub use fixture::IndexFixture;
pub use http::{Request, send_request, start_http_server};
pub use mirror::{MirrorFixture, MirrorProcess, read_status_code};
pub use node::{Index, Node, assert_same_ids};
pub use proxy::{ErrorResponse, Fault, Proxy, RecordedBulk};
pub use sandbox::Sandbox;
pub use server::Server;
pub use source_server::{ResponseFault, SourceServer};
pub use timeout::wait_until;
pub use unique_name::generate_unique_name;
pub use warc::{Compression, Record, gunzip, gzip};
