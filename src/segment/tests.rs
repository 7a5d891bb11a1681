//! A segment does not depend on the division of its documents into runs.

use std::io::Write;
use std::sync::Arc;

use serde_json::json;

use super::*;
use crate::lucene::{Codec, FileInfo, StoredFieldsMode};

/// Returns the lengths and the checksums of the files.
fn write_files(documents: &[String], mut ends_run: impl FnMut() -> bool) -> Vec<FileInfo> {
    let mappings =
        json!({"properties": {"text": {"type": "text"}, "tag": {"type": "keyword"}, "size": {"type": "long"}}});
    let schema = Arc::new(Schema::from_mappings(&mappings).unwrap());
    let (mut inverter, mut file, mut offsets) =
        (Inverter::new(schema.clone()), tempfile::tempfile().unwrap(), Vec::new());
    for (index, document) in documents.iter().enumerate() {
        inverter.add_document(&index.to_string(), document.trim_end_matches('}').as_bytes(), b"}\n").unwrap();
        if ends_run() || index + 1 == documents.len() {
            offsets.push(file.metadata().unwrap().len());
            inverter.finish_run(|parts| file.write_all(&parts.concat())).unwrap();
        }
    }
    let directory = tempfile::tempdir().unwrap();
    let job = SegmentJob {
        schema: &schema,
        runs: &Run::open_all(&file, &offsets, &schema).unwrap(),
        codec: Codec::Lucene103,
        stored_fields_mode: StoredFieldsMode::BestSpeed,
        output_directory: directory.path(),
        name: "_0".into(),
        id: 1,
        first_sequence_number: 0,
        sequence_step: 1,
        max_range_memory_bytes: 1 << 30,
        report_progress: &|_| Ok(()),
    };
    write_segment(&job).unwrap().files
}

#[test]
fn one_run_and_many_runs_give_the_same_files() {
    let mut random = fastrand::Rng::with_seed(1);
    let generate_document = |index: usize| {
        // Half of the tokens are `w0`, which therefore gets a range of its own.
        let mut generate_word = || format!("w{} ", if random.bool() { 0 } else { random.u32(..) >> random.u32(..32) });
        let text: String = (0..index % 300 * 2).map(|_| generate_word()).collect();
        let tags: Vec<_> = (0..index % 3).map(|_| generate_word()).collect();
        if index % 50 == 7 { json!({"size": index}) } else { json!({"text": text, "tag": tags}) }.to_string()
    };
    let documents: Vec<_> = (0..2400).map(generate_document).collect();
    let expected = write_files(&documents, || false);
    for mean_run_len in [8, 500] {
        assert_eq!(write_files(&documents, || random.usize(..mean_run_len) == 0), expected);
    }
}
