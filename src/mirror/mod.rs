//! A local copy of part of the Common Crawl bucket: `mirror fetch` downloads it, and `mirror serve` serves it over
//! HTTP.

mod connections;
mod fetch;
mod handler;
mod message;
mod server;
mod upstream;

pub use fetch::fetch_collection;
pub use server::MirrorServer;
