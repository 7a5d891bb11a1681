//! Runs Lucene's `CheckIndex` on the shards of a snapshot, with the JVM and the jars of the node.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use super::{BuildFixture, describe_node};

/// Returns the reports of all shards. Level 3 also compares every structure with the others, and runs every seek.
#[track_caller]
pub fn assert_index_is_valid(fixture: &BuildFixture, output: &str, document_count: usize) -> String {
    let (node, files) = (describe_node(&fixture.base.index.node), fixture.list_lucene_files(output, document_count));
    let command_line = fs::read_to_string(format!("/proc/{}/cmdline", node["process"]["id"])).unwrap();
    let class_path = format!("{}/lib/*", node["settings"]["path"]["home"].as_str().unwrap());
    let mut reports = String::new();
    for shard in BTreeSet::from_iter(files.keys().map(|(shard, _)| shard)) {
        let directory = tempfile::tempdir().unwrap();
        for ((_, name), path) in files.iter().filter(|((file_shard, _), _)| file_shard == shard) {
            fs::copy(path, directory.path().join(name)).unwrap();
        }
        let result = Command::new(command_line.split('\0').next().unwrap())
            .args(["-ea", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", &class_path])
            .args(["org.apache.lucene.index.CheckIndex", "-level", "3", "-threadCount", "1"])
            .arg(directory.path())
            .output()
            .unwrap();
        let report = String::from_utf8_lossy(&[result.stdout, result.stderr].concat()).into_owned();
        assert!(result.status.success() && report.contains("No problems were detected"), "shard {shard}: {report}");
        reports += &report;
    }
    reports
}
