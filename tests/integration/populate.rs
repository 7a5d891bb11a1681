//! Tests that `index populate` indexes exactly the first N valid documents: resumed runs, growing directories,
//! duplicate ids and corrupt records. Transient faults are tested in `node_faults.rs` and `downloads.rs`.

use serde_json::{Value, json};

use crate::support::{Compression, Corpus, ErrorResponse, Fault, IndexFixture, Node, Record, assert_same_ids};

#[test]
fn two_deltas_index_exactly_first_documents_for_any_worker_count() {
    for worker_count in [1, 8] {
        let fixture = IndexFixture::new(Corpus::new(3, 1500), "");
        let populate_delta = |delta| {
            fixture.populate_index(&format!("--doc-delta {delta} --worker-amount {worker_count} --bulk-size 64KB"))
        };
        populate_delta(2501).run().assert_exit(0, "completed").assert_counters("files=2 records=2501");
        fixture.assert_first_documents(2501);
        populate_delta(1499).run().assert_exit(0, "completed").assert_counters("files=2 records=1499 total=4000");
        fixture.assert_first_documents(4000);
        assert_eq!(fixture.proxy.list_sent_ids().len(), 4000, "expected each document to be sent once");
        assert!(
            fixture
                .proxy
                .list_bulks()
                .iter()
                .all(|bulk| bulk.in_flight_count <= worker_count + 1 && bulk.body_bytes <= 64_000)
        );
    }
}

#[test]
fn populate_resumes_mid_file_and_at_end_of_file_in_every_compression() {
    for compression in Compression::ALL {
        let fixture = IndexFixture::new(Corpus::generate(2, 100, 300, compression), "--enable-source");
        let mut total_count = 0;
        for delta in [1, 56, 43, 30] {
            fixture.populate_index(&format!("--doc-delta {delta}")).assert_success();
            total_count += delta;
            fixture.assert_first_documents(total_count);
        }
        let first_file_ids =
            fixture.index.search_ids(json!({"term": {"warc_info.record_id": Record::warcinfo(0).get_id()}}));
        assert_same_ids(&first_file_ids, &fixture.corpus.list_first_ids(100));
    }
}

#[test]
fn indexed_content_equals_block_and_is_searchable_in_every_script() {
    let fixture = IndexFixture::new(Corpus::new(1, 100), "--enable-source");
    fixture.populate_index("").assert_success();
    let hits = fixture.index.search_all(json!({}));
    for page in fixture.corpus.iter_pages() {
        let hit = hits.iter().find(|hit| hit["_id"] == page.get_id()).unwrap();
        assert_eq!(hit["_source"]["content"], page.as_text());
    }
    for word in ["для", "的", "für"] {
        let matching_ids = fixture.index.search_ids(json!({"match": {"content": word}}));
        assert_eq!(matching_ids.len(), 20);
        assert_same_ids(&matching_ids, &fixture.corpus.list_ids_where(|page| page.as_text().contains(word)));
    }
}

#[test]
fn populate_without_target_indexes_all_remaining_documents() {
    let fixture = IndexFixture::with_small_corpus();
    fixture.populate_index("--doc-delta 250").assert_success();
    fixture.populate_index("").run().assert_exit(0, "completed").assert_counters("records=350 total=600");
    fixture.populate_index("").run().assert_exit(0, "completed").assert_counters("records=0");
    fixture.assert_first_documents(600);
}

#[test]
fn populate_beyond_source_fails_and_keeps_indexed_documents() {
    let fixture = IndexFixture::with_small_corpus();
    fixture.populate_index("--doc-delta 601").run().assert_exit(1, "source-exhausted").assert_counters("records=600");
    fixture.assert_first_documents(600);
}

#[test]
fn populate_from_directory_indexes_files_added_later() {
    let fixture = IndexFixture::without_index(&Node::get_shared(), Corpus::new(4, 30));
    let add_archive = |name: &str, file_index| fixture.sandbox.write_file(name, fixture.corpus.read_file(file_index));
    add_archive("archive/m.warc.wet.gz", 0);
    add_archive("archive/nested/n.warc.wet.gz", 1);
    fixture.build_index_command("create --paths archive --mapping cc-wet").assert_success();
    fixture.build_index_command("populate").current_dir(fixture.sandbox.get_home_directory()).assert_success();
    fixture.assert_first_documents(60);
    add_archive("archive/a-sorts-first.warc.wet.gz", 2);
    add_archive("archive/z.warc.wet.gz", 3);
    fixture.build_index_command("populate").assert_success().assert_counters("files=2 records=60");
    fixture.assert_first_documents(120);
}

#[test]
fn populate_with_appended_file_aborts_and_suggests_working_command() {
    let fixture = IndexFixture::without_index(&Node::get_shared(), Corpus::new(2, 30));
    let (first_archive, second_archive) = (fixture.corpus.read_file(0), fixture.corpus.read_file(1));
    fixture.sandbox.write_file("archive/a.warc.wet.gz", &first_archive);
    fixture.build_index_command("create --paths archive").assert_success();
    fixture.build_index_command("populate").assert_success();
    fixture.sandbox.write_file("archive/a.warc.wet.gz", [first_archive, second_archive].concat());
    fixture
        .build_index_command("verify --repair")
        .run()
        .assert_exit(1, "aborted")
        .assert_stderr_contains(&["a.warc.wet.gz"]);
    let stderr = fixture
        .build_index_command("populate")
        .run()
        .assert_exit(1, "aborted")
        .assert_stderr_contains(&["a.warc.wet.gz"])
        .stderr;
    let suggested_command =
        stderr.split('`').nth(1).unwrap().replace("FILE", "a.warc.wet.gz").replace("NEW", "b.warc.wet.gz");
    fixture.sandbox.build_shell_command(&format!("cd archive && {suggested_command}")).assert_success();
    fixture.build_index_command("populate").assert_success();
    fixture.assert_first_documents(60);
}

#[test]
fn populate_skips_duplicate_id_and_keeps_exact_count() {
    let numbers = (0..30).chain([7]).chain(30..60).chain([8]).chain(60..90);
    let corpus =
        Corpus::from_records(vec![numbers.map(|number| Record::page(number, 300)).collect()], Compression::PerRecord);
    let fixture = IndexFixture::new(corpus, "");
    let list_first_ids = |count| Vec::from_iter((0..count).map(|number| Record::page(number, 0).get_id()));
    for total_count in [40, 80] {
        fixture
            .populate_index("--doc-delta 40")
            .run()
            .assert_exit(3, "completed-with-junk")
            .assert_counters("records=40 junk_records=1");
        fixture.index.assert_document_ids(&list_first_ids(total_count));
    }
}

#[test]
fn populate_records_corrupt_record_as_junk_and_keeps_exact_count() {
    let fixture = IndexFixture::with_small_corpus();
    let offset = fixture.corpus.corrupt_record(1, 50);
    fixture
        .populate_index("--doc-delta 300")
        .run()
        .assert_exit(3, "completed-with-junk")
        .assert_counters("records=300 junk_records=1");
    let skipped_ids = [fixture.corpus.files[1][50].get_id()];
    fixture.index.assert_document_ids(&fixture.corpus.list_first_ids_without(300, &skipped_ids));
    let [invalid_record] = &fixture.list_invalid_records()[..] else { panic!("{}", fixture.get_record()) };
    assert!(invalid_record["file"].as_str().unwrap().ends_with(&Corpus::format_file_name(1)));
    assert_eq!(invalid_record["offset"], offset);
    fixture.populate_index("--doc-delta 10").run().assert_exit(0, "completed");
}

#[test]
fn node_accepts_unusual_records_under_every_mapping() {
    let records = [
        Record::response(0, "Content-Type: image/png\r\n", b"\x89PNG\r\n\x1a\n\0\0\0\x01"),
        Record::response(1, "", b"\xff\xfe\0")
            .with_header("WARC-IP-Address", "2001:db8::1")
            .with_header("WARC-Date", "2020-02"),
        Record::response(2, "", b"x")
            .with_header("WARC-IP-Address", "unknown")
            .with_header("WARC-Date", "2009-03-65T08:43:19-0800"),
        Record::response(3, "", b"x")
            .with_header("WARC-Record-ID", &format!("<https://id.example/{}>", "x".repeat(600))),
        Record::response(4, "", b"x").with_header("Content-Type", &"y".repeat(40_000)),
        Record::new("request", 5, "")
            .with_repeated_header("WARC-Protocol", "h2")
            .with_repeated_header("WARC-Protocol", "tls/1.3"),
    ];
    for (mapping, warc_type) in [("cc-wet", "conversion"), ("cc-warc", "response"), ("raw", "response")] {
        let records = records.clone().map(|record| record.with_header("WARC-Type", warc_type));
        let fixture = IndexFixture::without_index(&Node::get_shared(), Corpus::new(0, 0));
        fixture.sandbox.write_file("odd.warc", Compression::None.compress_records(&records));
        fixture.build_index_command(&format!("create --paths odd.warc --mapping {mapping}")).assert_success();
        fixture.build_index_command("populate").run().assert_exit(0, "completed");
        assert_eq!(fixture.index.count_documents(), records.len(), "{mapping}");
    }
}

#[test]
fn populate_selects_index_by_uuid() {
    let fixture = IndexFixture::with_small_corpus();
    fixture
        .build_command(&format!(
            "populate --uuid {} --doc-delta 20 {}",
            fixture.index.get_uuid(),
            fixture.source_options
        ))
        .assert_success();
    fixture.assert_first_documents(20);
}

#[test]
fn populate_refreshes_only_its_index_and_counts_unless_no_verify() {
    let fixture = IndexFixture::with_small_corpus();
    fixture.index.put_setting("refresh_interval", json!(-1));
    let count_visible_documents =
        || fixture.index.request_json("GET", "_count", Value::Null)["count"].as_u64().unwrap();
    fixture.populate_index("--doc-delta 20").assert_success();
    assert_eq!(count_visible_documents(), 20);
    fixture.populate_index("--doc-delta 20 --no-verify --refresh-when-done").assert_success();
    assert_eq!(count_visible_documents(), 40);
    fixture.populate_index("--doc-delta 20 --no-verify").assert_success().assert_output_excludes("phase=finalize");
    assert_eq!(count_visible_documents(), 40);
    fixture.populate_index("--doc-delta 20").assert_success().assert_counters("total=80");
    fixture.assert_first_documents(80);
    assert!(fixture.proxy.list_requests().iter().all(|request| request.path() != "/_refresh"));
}

#[test]
fn populate_tolerates_403_on_optional_requests() {
    let fixture = IndexFixture::without_index(&Node::get_shared(), Corpus::new(1, 100));
    fixture.proxy.set_request_rule(|request| {
        let is_optional = ["/_nodes", "/_cluster", "/_cat", "/_stats"].iter().any(|part| request.path().contains(part));
        if is_optional || request.path() == "/" { Fault::Reject(ErrorResponse::FORBIDDEN) } else { Fault::None }
    });
    fixture.create_index("").assert_success();
    fixture.populate_index("--doc-delta 60").assert_success();
    fixture.assert_first_documents(60);
    assert_eq!(fixture.get_status()["live_count"], 60);
}
