//! Segments at the boundaries of Lucene's formats pass `CheckIndex`.

use serde_json::json;

use super::BuildFixture;
use super::check_index::assert_index_is_valid;
use crate::support::{Compression, Corpus, Record};

/// Around the sizes of both codecs' postings blocks and skip groups, of a points leaf, and of a sparse document set.
const BOUNDARIES: [usize; 8] = [128, 256, 512, 4096, 8192, 16_384, 65_536, 3];

#[test]
fn empty_shards_and_one_document_are_valid() {
    let fixture = BuildFixture::new(Corpus::new(1, 5));
    for count in [0, 1] {
        fixture.build_output("small", &format!("--number-of-shards 2 --doc-total {count}")).assert_success();
        assert_index_is_valid(&fixture, "small", count);
        fixture.restore_output("small", &format!("--doc-total {count}")).assert_success();
        fixture.base.assert_first_documents(count);
        fixture.base.populate_index("--doc-total 5").assert_success();
        fixture.base.assert_first_documents(5);
        fixture.base.index.delete();
    }
}

#[test]
fn segment_of_over_65536_documents_with_sparse_fields_and_every_list_length_is_valid() {
    const DOCUMENT_COUNT: usize = 66_000;
    let lengths: Vec<_> = BOUNDARIES.iter().flat_map(|boundary| boundary - 1..=boundary + 1).collect();
    let build_record = |number: usize| {
        // The term `nL` is in L documents: consecutive ones for an odd L, and evenly spaced ones otherwise.
        let get_step = |length: usize| if length % 2 == 1 { 1 } else { DOCUMENT_COUNT / length };
        let has_term =
            |length: &&usize| number.is_multiple_of(get_step(**length)) && number / get_step(**length) < **length;
        let text: String = lengths.iter().filter(has_term).map(|length| format!("n{length} ")).collect();
        let mut record =
            Record::new("conversion", number, text + &"r ".repeat(usize::from(number.is_multiple_of(97)) * 9));
        if number != 65_700 {
            record = record.with_header("Content-Type", "text/plain");
        }
        if number.is_multiple_of(13) {
            record = record.with_header("WARC-Identified-Content-Language", ["eng", "eng,deu,eng"][number % 2]);
            record = record.with_header("WARC-Date", &format!("{}-01-01", 1950 + number % 100));
        }
        if number > 65_900 {
            record = record.with_header("WARC-Target-URI", &format!("https://example.org/{}", number * number));
        }
        record
    };
    let mut fixture = BuildFixture::new(Corpus::new(1, 1));
    let records = (0..DOCUMENT_COUNT).flat_map(|number| build_record(number).to_bytes());
    fixture.base.sandbox.write_file("large.warc.wet", Vec::from_iter(records));
    fixture.document_options = "--paths large.warc.wet".into();
    fixture.build_output("large", "").assert_success();
    assert!(assert_index_is_valid(&fixture, "large", DOCUMENT_COUNT).contains("1 of 1: name=_0 maxDoc=66000"));

    fixture.restore_output("large", "").assert_success();
    let count_matches =
        |query| fixture.base.index.request_json("POST", "_count", json!({ "query": query }))["count"].take();
    for length in lengths {
        assert_eq!(
            count_matches(
                json!({"bool": {"must": [{"term": {"content": format!("n{length}")}}, {"exists": {"field": "date"}}]}})
            ),
            length
        );
    }
    assert_eq!(count_matches(json!({"exists": {"field": "content_type"}})), DOCUMENT_COUNT - 1);
}

#[test]
fn extreme_terms_positions_and_stored_fields_are_valid_in_both_modes() {
    let mut random = fastrand::Rng::with_seed(7);
    let mut records = Vec::new();
    // Keywords of the maximum length that share all but their last bytes, and one that is too long.
    for (number, length) in (0..60).map(|number| (number, 32_766 + number / 59)) {
        let value = format!("{}{number:02}", "k".repeat(length - 2));
        records.push(Record::new("conversion", number, "x".repeat(600)).with_header("Content-Type", &value));
    }
    // Frequencies around the block sizes, gaps of every bit width, and a document that needs wide integers.
    let frequencies = BOUNDARIES.iter().flat_map(|boundary| boundary - 1..=boundary + 1).filter(|count| *count < 600);
    let text: String = frequencies.map(|count| format!("f{count} ").repeat(count)).collect();
    records.push(Record::new("conversion", 100, text));
    let text: String = (0..140_000).map(|_| format!("g{} ", random.u32(..).trailing_zeros())).collect();
    records.push(Record::new("conversion", 101, text + " last"));
    // Many tiny documents make a stored chunk of over 128, and these terms fill every byte value of a trie node.
    let build_word = |index: u32| {
        char::from_u32([0x61, 0x430, 0x4e00][index as usize % 3] + random.u32(..[26, 32, 4000][index as usize % 3]))
            .unwrap()
    };
    let characters: Vec<_> = (0..30_000).map(build_word).collect();
    for (index, part) in characters.chunks(60).enumerate() {
        let words = part.chunks(3).map(|word| format!("{0}{0}x{1}{1}{2} {1}{0} ", word[0], word[1], word[2]));
        records.push(Record::new("conversion", 200 + index, String::from_iter(words.take(index % 21))));
    }
    let document_count = records.len();
    let fixture = BuildFixture::new(Corpus::from_records(vec![records], Compression::PerRecord));
    for codec in ["default", "best_compression"] {
        fixture.build_output(codec, &format!("--enable-source --codec {codec}")).assert_success();
        assert_index_is_valid(&fixture, codec, document_count);
        fixture.restore_output(codec, "").assert_success();
        let exported = fixture.base.corpus.export_documents(&fixture.base.sandbox, "").assert_success();
        let hits = fixture.base.index.search_all(json!({"sort": ["_doc"]}));
        let stored = hits.iter().map(|hit| (hit["_id"].as_str().unwrap().to_owned(), hit["_source"].clone()));
        assert!(stored.eq(exported.parse_documents()), "the stored documents differ with {codec}");
        fixture.base.index.delete();
    }
}
