//! `--doc-total` and `--target-size`, and the capacity checks that reject a target before the run starts.

use serde_json::{Value, json};

use crate::support::{Compression, Corpus, Index, IndexFixture, wait_until};

/// Returns the size of a force-merged clone of `index`. Unlike the original, a clone drops `_recovery_source` in its
/// first merge.
fn measure_merged_bytes(index: &Index) -> f64 {
    let cloned_index = index.node.reserve_index();
    index.put_setting("blocks.write", json!(true));
    index.request_json(
        "POST",
        &format!("_clone/{}", cloned_index.name),
        json!({"settings": {"index.blocks.write": null}}),
    );
    index.put_setting("blocks.write", Value::Null);
    // A force merge does not rewrite a single segment.
    cloned_index.add_document("second-segment");
    cloned_index.post_without_body("_forcemerge?max_num_segments=1");
    cloned_index.post_without_body("_refresh");
    let shards =
        cloned_index.request_json("GET", "_segments", Value::Null)["indices"][&cloned_index.name]["shards"].take();
    let segments = shards["0"][0]["segments"].as_object().unwrap().values();
    segments.filter(|segment| segment["search"] == true).map(|segment| segment["size_in_bytes"].as_f64().unwrap()).sum()
}

fn assert_target_sizes_reached(create_options: &str, target_sizes_mb: &[u32]) {
    let fixture = IndexFixture::new(Corpus::generate(4, 2500, 3000, Compression::PerRecordStored), create_options);
    for target_mb in target_sizes_mb {
        let output = fixture
            .populate_index(&format!("--target-size {target_mb}MB --no-merge"))
            .run()
            .assert_exit(0, "completed");
        fixture.assert_first_documents(output.parse_done_line().get_number("total") as usize);
        assert!(output.parse_done_line().get_number("files") <= 4.0);
        let force_merge_path = format!("/{}/_forcemerge", fixture.index.name);
        assert!(fixture.proxy.list_requests().iter().all(|request| request.path() != force_merge_path));
        let ratio = measure_merged_bytes(&fixture.index) / f64::from(target_mb * 1_000_000);
        assert!((0.95..=1.05).contains(&ratio), "{create_options}: {ratio:.3} times the target of {target_mb} MB");
    }
}

#[test]
fn target_size_without_source_is_reached_at_1_and_10_mb() {
    assert_target_sizes_reached("", &[1, 10]);
}

#[test]
fn target_size_is_reached_with_source_and_either_codec() {
    assert_target_sizes_reached("--enable-source", &[4]);
    assert_target_sizes_reached("--enable-source --codec best_compression", &[4]);
    assert_target_sizes_reached("--codec best_compression", &[2]);
}

#[test]
fn target_size_matches_store_size_of_merged_index() {
    let generate_corpus = || Corpus::generate(4, 1000, 3000, Compression::PerRecordStored);
    let fixtures =
        ["", "--number-of-shards 2", "--enable-source"].map(|options| IndexFixture::new(generate_corpus(), options));
    // A segment that is merged before the retention lease advances still contains `_recovery_source`.
    fixtures[0].populate_index("--target-size 3MB --no-merge").assert_success();
    fixtures[0].index.post_without_body("_forcemerge?max_num_segments=1");
    let runs = fixtures.each_ref().map(|fixture| fixture.populate_index("--target-size 3MB").spawn());
    for (fixture, run) in fixtures.iter().zip(runs) {
        let output = run.wait().assert_exit(0, "completed");
        fixture.assert_first_documents(output.parse_done_line().get_number("total") as usize);
        let get_store_size = || {
            fixture.index.request_json("GET", "_stats/store", Value::Null)["_all"]["primaries"]["store"]["size_in_bytes"].take()
        };
        // The node caches this statistic for 10 s.
        wait_until("the store size is within 5%", || (2.85e6..=3.15e6).contains(&get_store_size().as_f64().unwrap()));
        assert_eq!(
            fixture.index.request_json("GET", "_stats/docs", Value::Null)["_all"]["primaries"]["docs"]["deleted"],
            0
        );
        fixture.populate_index("--target-size 3MB").assert_success().assert_output_excludes("phase=merge");
    }
}

#[test]
fn target_size_beyond_collection_exits_source_exhausted() {
    let fixture = IndexFixture::with_small_corpus();
    fixture.populate_index("--target-size 1GB").run().assert_exit(1, "source-exhausted");
}

#[test]
fn doc_total_is_exact_and_idempotent() {
    let fixture = IndexFixture::with_small_corpus();
    fixture.populate_index("--doc-delta 70").assert_success();
    fixture.populate_index("--doc-total 333").assert_success().assert_counters("records=263 total=333");
    fixture.populate_index("--doc-total 333").run().assert_exit(0, "completed").assert_counters("records=0 total=333");
    fixture.assert_first_documents(333);
    assert_eq!(fixture.proxy.list_sent_ids().len(), 333);
}

#[test]
fn doc_total_below_document_count_aborts_and_keeps_index() {
    let fixture = IndexFixture::with_small_corpus();
    fixture.populate_index("--doc-total 120").assert_success();
    fixture.populate_index("--doc-total 119").run().assert_exit(1, "aborted").assert_stderr_contains(&["120", "119"]);
    fixture.assert_first_documents(120);
}

#[test]
fn doc_total_over_shard_capacity_is_rejected_before_indexing() {
    let fixture = IndexFixture::with_small_corpus();
    fixture
        .populate_index("--doc-total 3000000000")
        .run()
        .assert_exit(1, "aborted")
        .assert_stderr_contains(&["--number-of-shards"]);
    assert_eq!(fixture.index.count_documents(), 0);
}

#[test]
fn target_size_over_free_disk_is_rejected_before_indexing() {
    let fixture = IndexFixture::new(Corpus::new(1, 200), "--number-of-shards 2");
    fixture.populate_index("--target-size 900PB").run().assert_exit(1, "aborted").assert_stderr_contains(&["disk"]);
    assert_eq!(fixture.index.count_documents(), 0);
}
