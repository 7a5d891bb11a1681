//! `index verify` and `--repair` after faults.

use serde_json::{Value, json};
use vesiro_indexer::state_store::{StateStore, build_key};

use crate::support::{Compression, Corpus, ErrorResponse, Fault, IndexFixture, Record};

/// An ingest pipeline with one processor, which is deleted on drop.
struct IngestPipeline<'a>(&'a IndexFixture);

impl<'a> IngestPipeline<'a> {
    fn attach(fixture: &'a IndexFixture, processor: Value) -> Self {
        let pipeline_name = format!("{}-pipeline", fixture.index.name);
        fixture.index.node.request_json(
            "PUT",
            &format!("_ingest/pipeline/{pipeline_name}"),
            json!({"processors": [processor]}),
        );
        fixture.index.put_setting("default_pipeline", json!(pipeline_name));
        Self(fixture)
    }
}

impl Drop for IngestPipeline<'_> {
    fn drop(&mut self) {
        self.0.index.put_setting("default_pipeline", Value::Null);
        self.0.index.node.request_json(
            "DELETE",
            &format!("_ingest/pipeline/{}-pipeline", self.0.index.name),
            Value::Null,
        );
    }
}

fn remove_archive(fixture: &IndexFixture, file_index: usize) {
    std::fs::remove_file(fixture.sandbox.get_path(&format!("archive/{file_index}.warc.wet.gz"))).unwrap();
}

/// Replaces the second file of an uncompressed corpus of 100 pages per file by `page_count` pages with other ids.
fn replace_second_file(fixture: &IndexFixture, page_count: usize) {
    let replace_id = |page: Record| {
        let id = format!("<urn:uuid:00000000{}>", &page.get_id()[8..]);
        page.with_header("WARC-Record-ID", &id)
    };
    let pages = Vec::from_iter((0..page_count).map(|page_index| replace_id(Record::page(100 + page_index, 300))));
    let bytes = Compression::None.compress_records([&Record::warcinfo(1)].into_iter().chain(&pages));
    std::fs::write(fixture.corpus.get_path(1), bytes).unwrap();
}

#[test]
fn documents_dropped_by_an_ingest_pipeline_fail_populate_and_repair() {
    let fixture = IndexFixture::new(Corpus::new(1, 70), "");
    let pipeline_name = format!("{}-pipeline", fixture.index.name);
    let drop_processor = json!({"drop": {"if": "ctx.target_uri.contains('site3')"}});
    let pipeline = IngestPipeline::attach(&fixture, drop_processor.clone());
    fixture
        .populate_index("--doc-delta 70")
        .run()
        .assert_exit(1, "aborted")
        .assert_stderr_contains(&[&pipeline_name, "dropped"]);
    fixture.verify_index("--repair").run().assert_exit(1, "aborted").assert_stderr_contains(&[&pipeline_name]);
    drop(pipeline);
    fixture.assert_populate_completes(70);

    fixture.index.delete_documents(&fixture.corpus.list_first_ids(10));
    for processor in [drop_processor, json!({"set": {"field": "_id", "value": "moved"}})] {
        let _pipeline = IngestPipeline::attach(&fixture, processor);
        fixture.verify_index("--repair").run().assert_exit(1, "aborted").assert_stderr_contains(&[&pipeline_name]);
    }
    fixture.index.delete_documents(&["moved".into()]);
    fixture.verify_index("--repair").assert_success();
    fixture.assert_first_documents(70);
}

#[test]
fn repair_resends_rejected_documents_with_or_without_the_state_store() {
    for has_state_store in [true, false] {
        let fixture = IndexFixture::with_small_corpus();
        let rejected_ids = [3, 150, 210].map(|page_index| fixture.corpus.list_ids()[page_index].clone());
        fixture.proxy.inject_after_bulks(0, Fault::RejectItems(ErrorResponse::UNPARSABLE, rejected_ids.to_vec()));
        fixture.populate_index("--doc-total 300").run().assert_exit_code(3);
        if !has_state_store {
            fixture.delete_state_store();
        }
        fixture.verify_index("--repair").assert_success().assert_counters("records=0 total=300");
        fixture.proxy.inject_after_bulks(0, Fault::RejectItems(ErrorResponse::UNPARSABLE, rejected_ids[2..].to_vec()));
        fixture.verify_index("--repair").assert_success().assert_counters("records=2 total=302");
        fixture.index.assert_document_ids(&fixture.corpus.list_first_ids_without(302, &rejected_ids[2..]));
        assert_eq!(
            (fixture.get_status()["junk_records"].as_u64(), fixture.list_invalid_records().len()),
            (Some(1), usize::from(has_state_store))
        );
        fixture.verify_index("").assert_success();
        fixture.populate_index("--doc-delta 48").assert_success();
        fixture.index.assert_document_ids(&fixture.corpus.list_first_ids_without(350, &rejected_ids[2..]));
    }
}

#[test]
fn changed_remote_file_stops_repair_before_anything_is_sent() {
    // The replacement has the same size as the original, is larger, or is smaller.
    for (page_count, has_state_store) in [(100, true), (100, false), (150, true), (50, true), (50, false)] {
        let mut fixture = IndexFixture::new(Corpus::generate(3, 100, 300, Compression::None), "");
        fixture.start_source();
        fixture.populate_index("--doc-total 250").assert_success();
        replace_second_file(&fixture, page_count);
        if !has_state_store {
            fixture.delete_state_store();
        }
        fixture
            .verify_index("--repair")
            .run()
            .assert_exit(1, "aborted")
            .assert_stderr_contains(&[&Corpus::format_file_name(1), "changed"]);
        fixture.assert_first_documents(250);
    }
}

#[test]
fn directory_index_continues_after_an_indexed_file_and_the_state_store_are_lost() {
    let fixture = IndexFixture::with_directory(Corpus::new(4, 50), "");
    let late_file = fixture.sandbox.read_file("archive/3.warc.wet.gz");
    remove_archive(&fixture, 3);
    fixture.populate_index("--doc-total 120").assert_success();
    remove_archive(&fixture, 0);
    fixture.sandbox.write_file("archive/00-sorts-first.warc.wet.gz", late_file);
    fixture.delete_state_store();
    fixture.populate_index("--doc-total 170").assert_success();
    fixture.assert_first_documents(170);
    fixture.delete_state_store();
    fixture.populate_index("").assert_success();
    fixture.assert_first_documents(200);
}

#[test]
fn verify_checks_removed_files_by_count_and_the_others_by_id() {
    let fixture = IndexFixture::with_directory(Corpus::new(3, 50), "");
    fixture.populate_index("--doc-total 120").assert_success();
    remove_archive(&fixture, 0);
    fixture.verify_index("").assert_success().assert_stderr_contains(&["by count only"]);
    fixture.index.delete_documents(&[fixture.corpus.list_ids()[70].clone(), fixture.corpus.list_ids()[119].clone()]);
    fixture.verify_index("--repair").assert_success().assert_counters("records=2");
    fixture.assert_first_documents(120);
    fixture.index.delete_documents(&fixture.corpus.list_first_ids(1));
    fixture
        .verify_index("--repair")
        .run()
        .assert_exit(1, "aborted")
        .assert_stderr_contains(&["1 documents are missing"]);
}

#[test]
fn duplicate_id_after_a_kill_is_resolved_without_the_removed_file() {
    let generate_pages =
        |page_indices: Vec<usize>| page_indices.into_iter().map(|page_index| Record::page(page_index, 300)).collect();
    let second_file_pages = (50..300).chain([7]).chain(300..400).collect();
    let corpus = Corpus::from_records(
        vec![generate_pages((0..50).collect()), generate_pages(second_file_pages)],
        Compression::PerRecord,
    );
    let fixture = IndexFixture::with_directory(corpus, "");
    fixture.populate_index("--doc-total 60").assert_success();
    remove_archive(&fixture, 0);
    fixture.kill_during_run("--doc-total 350");
    fixture.populate_index("--doc-total 350").run().assert_exit(3, "completed-with-junk");
    fixture.index.assert_document_ids(&Vec::from_iter((0..350).map(|page_index| Record::page(page_index, 0).get_id())));
}

#[test]
fn repair_without_stored_digests_sends_only_what_fits_the_count() {
    // The second file is the checkpoint's file, or a completed one.
    for total in [150, 250] {
        let mut fixture = IndexFixture::new(Corpus::generate(3, 100, 300, Compression::None), "");
        fixture.start_source();
        fixture.populate_index(&format!("--doc-total {total}")).assert_success();
        fixture.delete_state_store();
        let mut meta = fixture.index.get_definition()["mappings"]["_meta"].take();
        meta["vesiro_indexer"]["shares"]["0"].as_object_mut().unwrap().retain(|key, _| !key.ends_with("id_digest"));
        fixture.index.request_json("PUT", "_mapping", json!({"_meta": meta}));

        fixture.index.delete_documents(&fixture.corpus.list_ids()[110..112]);
        fixture.verify_index("--repair").assert_success().assert_counters("records=2");
        replace_second_file(&fixture, 100);
        fixture
            .verify_index("--repair")
            .run()
            .assert_exit(1, "aborted")
            .assert_stderr_contains(&[&Corpus::format_file_name(1), "changed"]);
        fixture.assert_first_documents(total);
    }
}

#[test]
fn verify_skips_an_empty_file_that_an_earlier_release_completed() {
    let mut files = Corpus::new(3, 50).files;
    files[1].clear();
    let mut fixture = IndexFixture::new(Corpus::from_records(files, Compression::PerRecord), "");
    fixture.start_source();
    fixture.populate_index("--doc-total 80 --records-path records").assert_success();
    std::fs::write(fixture.corpus.get_path(1), "").unwrap();
    let key = build_key("file", &fixture.index.get_uuid(), &[&0_u32.to_be_bytes()[..], &1_u64.to_be_bytes()].concat());
    StateStore::open(&fixture.sandbox.get_path("records"))
        .and_then(|store| {
            store.write(|transaction| transaction.put(&key, &json!({"file": Corpus::format_key(1), "size": 0})))
        })
        .unwrap();
    fixture.index.delete_documents(&fixture.corpus.list_ids()[60..61]);
    fixture.verify_index("--repair --records-path records").assert_success().assert_counters("records=1");
    fixture.assert_first_documents(80);
}

#[test]
fn file_that_ends_exactly_at_the_target_can_be_removed() {
    for compression in [Compression::PerRecord, Compression::WholeFile, Compression::None] {
        let fixture = IndexFixture::with_directory(Corpus::generate(2, 50, 300, compression), "");
        fixture.populate_index("--doc-total 50").assert_success();
        remove_archive(&fixture, 0);
        fixture.populate_index("--doc-total 60").assert_success();
        fixture.assert_first_documents(60);
    }
}
