//! `workload`, and its shared fixture.

mod directory;
mod queries;
mod tools;

use std::collections::BTreeMap;

use serde_json::Value;

use crate::support::{COLLECTION, Command, IndexFixture, Sandbox};

const QUERY_TYPES: [&str; 10] =
    ["term-rare", "term-medium", "term-common", "and", "or", "phrase", "prefix", "range", "sort", "aggregation"];

fn write_workload(fixture: &IndexFixture, output: &str, options: &str) -> Command {
    let source = &fixture.source_options;
    fixture.sandbox.build_command(&format!("workload --collection {COLLECTION} {source} --output {output} {options}"))
}

fn read_json_lines(sandbox: &Sandbox, relative_path: &str) -> Vec<Value> {
    let text = String::from_utf8(sandbox.read_file(relative_path)).unwrap();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// Returns the content of each file by its name.
fn read_directory(sandbox: &Sandbox, relative_path: &str) -> BTreeMap<String, Vec<u8>> {
    let paths = sandbox.list_files(relative_path).into_iter();
    paths.map(|path| (path.file_name().unwrap().to_str().unwrap().into(), std::fs::read(path).unwrap())).collect()
}
