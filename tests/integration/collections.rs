//! Resolution of `--collection` and `--paths` to an ordered file list, and the caching and validation of listings.

use std::fs;

use tempfile::TempDir;

use crate::support::{
    Compression, Corpus, IndexFixture, LISTING_KEY, Node, Record, Sandbox, assert_same_ids, write_listing,
};

/// Writes one single-record file per listing, and asserts that `collection` reads them in the order of `listings`.
#[track_caller]
fn assert_collection_reads_listings(collection: &str, listings: &[String]) {
    let (bucket, sandbox) = (TempDir::new().unwrap(), Sandbox::new());
    let records = Vec::from_iter((0..listings.len()).map(|number| Record::page(number, 50)));
    for (listing, record) in listings.iter().zip(&records) {
        let key = listing.replace("paths.gz", "00000.warc.gz");
        write_listing(bucket.path(), listing, [key.clone()]);
        fs::write(bucket.path().join(key), Compression::PerRecord.compress_records([record])).unwrap();
    }
    let export_command =
        sandbox.build_command(&format!("export --collection {collection} --object-source local --data-dir"));
    assert_eq!(
        export_command.arg(bucket.path()).assert_success().parse_ids(),
        Vec::from_iter(records.iter().map(Record::get_id))
    );
}

fn format_listing_keys(year: u32, weeks: &[u32], kind: &str) -> Vec<String> {
    weeks.iter().map(|week| format!("crawl-data/CC-MAIN-{year}-{week:02}/{kind}.paths.gz")).collect()
}

#[test]
fn year_collection_reads_its_crawls_in_order() {
    let weeks = [10, 18, 22, 26, 30, 33, 38, 42, 46, 51];
    assert_collection_reads_listings("cc-wet2024", &format_listing_keys(2024, &weeks, "wet"));
    assert_collection_reads_listings("cc-warc2024", &format_listing_keys(2024, &weeks, "warc"));
    assert_collection_reads_listings("cc-warc2023", &format_listing_keys(2023, &[6, 14, 23, 40, 50], "warc"));
}

#[test]
fn crawl_collection_newer_than_binary_is_read() {
    assert_collection_reads_listings("cc-warc2031-07", &format_listing_keys(2031, &[7], "warc"));
}

#[test]
fn year_without_built_in_crawls_warns_with_the_crawls_found() {
    let corpus = Corpus::new(1, 3);
    for key in format_listing_keys(2026, &[12, 30], "wet") {
        let path = corpus.directory().join(key);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::copy(corpus.directory().join(LISTING_KEY), path).unwrap();
    }
    let arguments = format!("export --collection cc-wet2026 {}", corpus.format_source_options());
    let output = Sandbox::new().build_command(&arguments).assert_success();
    output.assert_stderr_contains(&["[WARN]", "on this source: CC-MAIN-2026-12, CC-MAIN-2026-30."]);
}

#[test]
fn news_collection_reads_monthly_listing() {
    assert_collection_reads_listings("cc-news2025-01", &["crawl-data/CC-NEWS/2025/01/warc.paths.gz".to_owned()]);
}

#[test]
fn shuffled_collection_permutes_whole_files_deterministically_per_seed() {
    let corpus = Corpus::new(12, 3);
    let export_shuffled_ids = |options: &str| {
        let export_command =
            format!("export --collection cc-wet2025-33-shuffled {} {options}", corpus.format_source_options());
        Sandbox::new().build_command(&export_command).assert_success().parse_ids()
    };
    let ids = export_shuffled_ids("");
    assert_same_ids(&ids, &corpus.list_ids());
    assert!(ids.chunks(3).all(|file_ids| corpus.list_ids().chunks(3).any(|original_ids| original_ids == file_ids)));
    assert_ne!(ids, corpus.list_ids());
    assert_eq!(export_shuffled_ids(""), ids);
    assert_ne!(export_shuffled_ids("--seed 7"), ids);

    let fixture = IndexFixture::without_index(&Node::get_shared(), Corpus::new(12, 3));
    fixture.build_index_command("create --collection cc-wet2025-33-shuffled --seed 7").assert_success();
    fixture.populate_index("--doc-delta 10").assert_success();
    fixture.populate_index("--doc-delta 10").assert_success();
    fixture.index.assert_document_ids(&export_shuffled_ids("--seed 7")[..20]);
}

#[test]
fn custom_listing_selects_keys_from_source() {
    let mut fixture = IndexFixture::without_index(&Node::get_shared(), Corpus::new(3, 10));
    fixture.start_source();
    fixture.sandbox.write_file("chosen.paths", format!("{}\n{}\n", Corpus::format_key(2), Corpus::format_key(0)));
    fixture.build_index_command("create --paths chosen.paths --mapping cc-wet").assert_success();
    fixture.populate_index("--doc-delta 15").assert_success();
    let ids = fixture.corpus.list_ids();
    fixture.index.assert_document_ids(&[&ids[20..], &ids[..5]].concat());
}

#[test]
fn listing_is_downloaded_once_across_runs() {
    let mut fixture = IndexFixture::with_small_corpus();
    let source = fixture.start_source();
    fixture.populate_index("--doc-delta 10").assert_success();
    fixture.populate_index("--doc-delta 300").assert_success();
    assert_eq!(source.list_requests_for(LISTING_KEY).len(), 1);
}

#[test]
fn populate_with_changed_listing_aborts() {
    let mut fixture = IndexFixture::with_small_corpus();
    fixture.populate_index("--doc-delta 250").assert_success();
    write_listing(fixture.corpus.directory(), LISTING_KEY, [2, 1, 0].map(Corpus::format_key));
    fixture.replace_sandbox();
    fixture.populate_index("--doc-delta 250").run().assert_exit(1, "aborted").assert_stderr_contains(&["changed"]);
    fixture.assert_first_documents(250);
}

#[test]
fn populate_with_missing_listing_names_its_key() {
    let mut fixture = IndexFixture::with_small_corpus();
    fs::remove_file(fixture.corpus.directory().join(LISTING_KEY)).unwrap();
    fixture.populate_index("").run().assert_exit(1, "aborted").assert_stderr_contains(&[LISTING_KEY]);
    fixture.start_source();
    fixture.populate_index("").run().assert_exit(1, "aborted").assert_stderr_contains(&[LISTING_KEY]);
}

#[test]
fn listing_key_with_parent_components_cannot_escape_data_dir() {
    let mut fixture = IndexFixture::with_small_corpus();
    write_listing(fixture.corpus.directory(), LISTING_KEY, [format!("crawl-data/../../{}", Corpus::format_key(0))]);
    fixture.start_source();
    fixture.populate_index("--data-dir kept").run().assert_exit(1, "aborted");
    assert!(!fixture.sandbox.get_path("crawl-data").exists());
}
