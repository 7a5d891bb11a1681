//! Tests of the whole path from file bytes to JSON documents, by subject.

mod bytes;
mod detection;
mod fields;
mod json;
mod locales;
mod logs;
mod pages;
mod splitting;
mod structured;
mod support;
mod tables;
mod timestamps;
