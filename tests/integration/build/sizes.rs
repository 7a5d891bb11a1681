//! `--target-size`, `--dry-run` and `--max-minutes` of `build`.

use super::BuildFixture;
use crate::support::{Compression, Corpus, Record};

/// Returns the document count, after checking the size of the snapshot's files.
#[track_caller]
fn build_to_size(fixture: &BuildFixture, output: &str, options: &str, target_bytes: u64) -> usize {
    let run = fixture.build_output(output, &format!("{options} --target-size {target_bytes}")).assert_success();
    let count = run.parse_done_line().get_number("total") as usize;
    let size: u64 = fixture.list_lucene_files(output, count).values().map(|path| path.metadata().unwrap().len()).sum();
    assert!(size.abs_diff(target_bytes) <= target_bytes / 50, "{size} bytes for a target of {target_bytes}");
    count
}

#[test]
fn target_sizes_are_met_within_two_percent_and_equal_builds_of_their_counts() {
    let fixture = BuildFixture::new(Corpus::new(4, 700));
    let options = "--number-of-shards 2 --segment-size 100KB";
    let counts = [120_000, 600_000].map(|target_bytes| build_to_size(&fixture, "sized", options, target_bytes));
    fixture.build_output("counted", &format!("{options} --doc-total {}", counts[1])).assert_success();
    fixture.assert_same_files("counted", "sized", counts[1]);
    fixture.restore_output("sized", &format!("--doc-total {}", counts[0])).assert_success();
    fixture.base.assert_first_documents(counts[0]);
    let output = fixture.build_output("sized", &format!("{options} --target-size 50MB")).run();
    output.assert_exit(1, "source-exhausted");
}

#[test]
fn target_size_is_met_when_later_documents_are_much_larger_in_the_index() {
    let mut random = fastrand::Rng::with_seed(5);
    let build_record = |number| match number {
        ..300 => Record::new("conversion", number, ". ".repeat(1500)),
        _ => Record::new("conversion", number, String::from_iter((0..60).map(|_| format!("{:x} ", random.u64(..))))),
    };
    let fixture =
        BuildFixture::new(Corpus::from_records(vec![(0..1500).map(build_record).collect()], Compression::PerRecord));
    build_to_size(&fixture, "uneven", "", 400_000);
}

#[test]
fn dry_run_and_exceeded_estimate_write_nothing() {
    let fixture = BuildFixture::new(Corpus::new(2, 300));
    let plan =
        fixture.build_output("planned", "--doc-total 500 --dry-run").run().assert_exit(0, "dry-run").parse_json();
    assert!(plan["documents_at_end"] == 500 && plan["plan"]["size_bytes"].as_u64() > Some(50_000), "{plan}");
    let decision =
        fixture.build_output("planned", "--max-minutes 0.00001").run().assert_exit(4, "needs-decision").parse_json();
    assert_eq!(decision["options"][2]["id"], "smaller");
    assert!(!fixture.get_output_path("planned").exists());
}
