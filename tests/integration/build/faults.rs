//! Junk, a full disk, a short source and a second process during a build.

use std::fs;

use super::{BuildFixture, stall_last_file};
use crate::support::{Compression, Corpus, Record};

#[test]
fn duplicate_ids_in_any_segment_and_corrupt_records_are_junk() {
    let mut files: Vec<Vec<_>> = (0..3)
        .map(|index| (index * 400..(index + 1) * 400).map(|number| Record::page(number, 300)).collect())
        .collect();
    // One repeats a document of its own run, one of a full segment, and one of an earlier target.
    for (file_index, page_index, original) in [(0, 11, 10), (1, 300, 5), (2, 390, 600)] {
        files[file_index][page_index] = Record { block: b"duplicate".into(), ..Record::page(original, 300) };
    }
    let fixture = BuildFixture::new(Corpus::from_records(files, Compression::PerRecord));
    let offset = fixture.base.corpus.corrupt_record(2, 7);
    let output = fixture.build_output("junk", "--segment-size 60KB --doc-total 750").run();
    output.assert_exit(3, "completed-with-junk").assert_counters("total=750 junk_records=2");
    let output = fixture.build_output("junk", "--segment-size 60KB").run();
    output.assert_exit(3, "completed-with-junk").assert_counters("total=1196 junk_records=4");
    let log = fs::read_to_string(fixture.get_output_path("junk").join("vesiro-build/partition-0/junk.jsonl")).unwrap();
    assert!(log.lines().count() == 4 && log.contains(&format!("\"offset\":{offset}")), "{log}");

    fixture.restore_output("junk", "").run().assert_exit(0, "completed");
    let corrupt_id = fixture.base.corpus.files[2][7].get_id();
    fixture.base.index.assert_document_ids(
        &fixture.base.corpus.list_ids_where(|page| page.block != b"duplicate" && page.get_id() != corrupt_id),
    );
    assert_eq!(fixture.base.index.search_ids(serde_json::json!({"match": {"content": "duplicate"}})), [""; 0]);
}

#[test]
fn dedupe_counts_duplicates_as_filtered() {
    let build_page = |number| {
        Record::page(number, 300).with_header("WARC-Target-URI", &format!("https://a.example/{}", number % 150))
    };
    let fixture =
        BuildFixture::new(Corpus::from_records(vec![(0..400).map(build_page).collect()], Compression::PerRecord));
    let output = fixture.build_output("unique", "--dedupe url --segment-size 30KB").run();
    output.assert_exit(0, "completed").assert_counters("total=150 filtered=250");
}

#[test]
fn build_continues_after_a_full_disk() {
    let fixture = BuildFixture::new(Corpus::new(3, 900));
    let (sandbox, arguments) = (&fixture.base.sandbox, |output| fixture.format_arguments(output, "--doc-total 2600"));
    sandbox.build_command(&arguments("expected")).assert_success();
    for max_kib in [60, 700] {
        let command = format!("trap '' XFSZ; ulimit -f {max_kib}; exec vesiro-indexer {}", arguments("full"));
        sandbox
            .build_shell_command(&command)
            .run()
            .assert_exit(1, "aborted")
            .assert_stderr_contains(&["make room", "same command"]);
        fixture.restore_output("full", "").run().assert_failure().assert_stderr_contains(&["no finished snapshot"]);
    }
    sandbox.build_command(&arguments("full")).assert_success();
    fixture.assert_same_files("expected", "full", 2600);
}

#[test]
fn short_source_publishes_nothing_and_a_lower_target_succeeds() {
    let fixture = BuildFixture::new(Corpus::new(2, 50));
    fixture
        .build_output("short", "--doc-total 101")
        .run()
        .assert_exit(1, "source-exhausted")
        .assert_counters("ops_remaining=1");
    fixture.restore_output("short", "").run().assert_failure();
    fixture.build_output("short", "--doc-total 90").run().assert_exit(0, "completed").assert_counters("total=90");
    fixture.restore_output("short", "").assert_success();
    fixture.base.assert_first_documents(90);
}

#[test]
fn directory_that_grows_is_extended_in_order() {
    let mut fixture = BuildFixture::new(Corpus::new(3, 40));
    fixture.document_options = "--paths archive".into();
    for (file_index, name, total) in [(0, "m", 40), (1, "a", 80)] {
        fixture
            .base
            .sandbox
            .write_file(&format!("archive/{name}.warc.wet.gz"), fixture.base.corpus.read_file(file_index));
        fixture.build_output("grown", "").run().assert_exit(0, "completed").assert_counters(&format!("total={total}"));
    }
    fixture.build_output("grown", "").run().assert_counters("records=0 total=80");
    fixture.restore_output("grown", "").assert_success();
    fixture.base.sandbox.write_file("archive/b.warc.wet.gz", fixture.base.corpus.read_file(2));
    fixture.base.populate_index("").run().assert_exit(0, "completed").assert_counters("records=40 total=120");
}

#[test]
fn second_build_of_one_output_is_refused() {
    let mut fixture = BuildFixture::new(Corpus::new(3, 900));
    let source = fixture.base.start_source();
    stall_last_file(&source);
    let mut run = fixture.build_output("shared", "--progress plain").spawn();
    run.wait_for_stderr("phase=index");
    fixture.build_output("shared", "").run().assert_failure().assert_stderr_contains(&["another `build` is writing"]);
}

#[test]
fn published_snapshot_survives_changed_input_and_a_lost_checkpoint() {
    let mut fixture = BuildFixture::new(Corpus::new(1, 1));
    fixture.document_options = "--paths pages.warc.wet".into();
    let write_input = |count: usize, word: &str| {
        let records = (0..count).flat_map(|number| Record::new("conversion", number, word).to_bytes());
        fixture.base.sandbox.write_file("pages.warc.wet", Vec::from_iter(records));
    };
    write_input(50, "one");
    for options in ["--doc-total 20", "--doc-total 50"] {
        fixture.build_output("web", options).assert_success();
    }
    write_input(50, "two");
    fixture.build_output("web", "").run().assert_failure().assert_stderr_contains(&["the input has changed"]);
    write_input(60, "one");
    fixture.build_output("web", "").run().assert_failure().assert_stderr_contains(&["when it was indexed"]);
    fs::remove_dir_all(fixture.get_output_path("web/vesiro-build/partition-0")).unwrap();
    fixture.build_output("web", "").assert_success();
    fixture.restore_output("web", "--doc-total 50").assert_success();
    assert_eq!(fixture.base.index.search_ids(serde_json::json!({"match": {"content": "one"}})).len(), 50);
}
