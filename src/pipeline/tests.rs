//! Tests of the whole pipeline over in-memory archives, through both the parallel and the sequential read path.

use std::sync::Arc;

use anyhow::Result;
use parking_lot::Mutex;
use proptest::prelude::*;
use serde_json::Value;

use super::*;
use crate::byte_source::{ByteSource, ByteWindow};
use crate::cancellation::CancellationToken;
use crate::document::{Mapping, RecordFilter};
use crate::gzip;
use crate::progress::{OutputStyle, Progress};
use crate::warc::testing::{MemberLayout, build_record, build_seeded_config};

impl Archive for Vec<u8> {}

struct MemoryInputs(Vec<Arc<dyn Archive>>);

impl InputSet for MemoryInputs {
    fn file_count(&self) -> usize {
        self.0.len()
    }

    fn get_name(&self, file_index: usize) -> String {
        format!("file-{file_index}")
    }

    fn get_size(&self, _: usize) -> Option<u64> {
        None
    }

    fn open(&self, file_index: usize, _: u64, _: &Arc<ReadAhead>) -> Result<Input<'_>> {
        let encoder = RecordEncoder::new(Mapping::CcWet, RecordFilter::default());
        Ok(Input::Archive(self.0[file_index].clone(), encoder.into()))
    }
}

#[derive(Default)]
struct CollectingSink {
    documents: Mutex<Vec<Value>>,
    should_panic: bool,
}

impl Sink for CollectingSink {
    fn config(&self) -> SinkConfig<'_> {
        SinkConfig::sequential("memory", 100_000)
    }

    fn write_batch(&self, WriteRequest { documents, .. }: &WriteRequest) -> Result<Vec<WriteStatus>> {
        assert!(!self.should_panic);
        let sources = documents
            .iter()
            .map(|document| serde_json::from_slice::<Value>(&document.source_parts().concat()).unwrap());
        self.documents.lock().extend(sources);
        Ok(vec![WriteStatus::Created; documents.len()])
    }
}

impl CheckpointStore for CheckpointDelta {
    fn save(&mut self, acknowledged: &CheckpointDelta, _: u64) -> Result<()> {
        self.extend(acknowledged.clone());
        Ok(())
    }
}

/// Resumes at `saved.end`, and extends `saved`.
fn run_files(sink: &CollectingSink, files: &[Vec<u8>], saved: &mut CheckpointDelta, limit: Limit) -> Result<EndReason> {
    run_archives(sink, files.iter().map(|file| Arc::new(file.clone()) as _).collect(), saved, limit)
}

fn run_archives(
    sink: &CollectingSink,
    archives: Vec<Arc<dyn Archive>>,
    saved: &mut CheckpointDelta,
    limit: Limit,
) -> Result<EndReason> {
    let (inputs, progress) = (MemoryInputs(archives), Progress::start(OutputStyle::Silent, None));
    let cancellation = CancellationToken::default();
    let config = PipelineConfig {
        start: saved.end.clone(),
        limit,
        ..PipelineConfig::new(&inputs, sink, "index", &progress, &cancellation)
    };
    Ok(run(&config, saved)?.end_reason)
}

/// Reads all `files` in resumed runs of `step_count` documents each.
fn read_in_steps(files: &[Vec<u8>], step_count: u64) -> (Vec<Value>, Vec<InvalidRecord>) {
    let (sink, mut saved) = (CollectingSink::default(), CheckpointDelta::default());
    while run_files(&sink, files, &mut saved, Limit::Documents(step_count)).unwrap() == EndReason::Limit {}
    (sink.documents.into_inner(), saved.invalid_records)
}

fn read_all(file: Vec<u8>) -> (Vec<Value>, Vec<InvalidRecord>) {
    read_in_steps(&[file], u64::MAX)
}

fn build_page(page_index: usize, block: &[u8]) -> Vec<u8> {
    build_record(format!("WARC-Type: conversion\r\nWARC-Record-ID: <page:{page_index}>\r\n").as_bytes(), block)
}

fn build_pages(blocks: &[Vec<u8>]) -> Vec<Vec<u8>> {
    blocks.iter().enumerate().map(|(page_index, block)| build_page(page_index, block)).collect()
}

fn generate_random_bytes(seed: u64, len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}

fn list_page_indices(documents: &[Value]) -> Vec<usize> {
    documents.iter().map(|document| document["record_id"].as_str().unwrap()["page:".len()..].parse().unwrap()).collect()
}

fn assert_contents_match(documents: &[Value], blocks: &[Vec<u8>]) {
    for (document, page_index) in documents.iter().zip(list_page_indices(documents)) {
        assert!(document["content"] == *String::from_utf8_lossy(&blocks[page_index]), "record {page_index} differs");
    }
}

/// Long enough for a file to have several splits.
fn any_random_block() -> impl Strategy<Value = Vec<u8>> {
    (any::<u64>(), prop_oneof![0..40usize, 0..30_000usize]).prop_map(|(seed, len)| generate_random_bytes(seed, len))
}

/// Includes archives within records, which cause false split boundaries.
fn any_block() -> impl Strategy<Value = Vec<u8>> {
    let nested = (prop::collection::vec(any_random_block(), 1..9), MemberLayout::any_layout())
        .prop_map(|(blocks, layout)| layout.build_archive(&build_pages(&blocks)));
    prop_oneof![3 => any_random_block(), 1 => nested, 1 => "[\r\n\0]{0,5}".prop_map(String::into_bytes)]
}

proptest! {
    #![proptest_config(build_seeded_config(48))]

    #[test]
    fn records_in_any_layout_round_trip_across_resumed_runs(
        blocks in prop::collection::vec(any_block(), 0..24),
        layout in MemberLayout::any_layout(),
        step_count in 2..30u64,
    ) {
        let build_warcinfo = |name: usize| {
            build_record(format!("WARC-Type: warcinfo\r\nWARC-Filename: {name}\r\n").as_bytes(), b"")
        };
        let records = build_pages(&blocks).into_iter().enumerate().flat_map(|(page_index, record)| {
            (page_index % 5 == 1).then(|| build_warcinfo(page_index)).into_iter().chain([record])
        });
        let file = layout.build_archive(&records.collect::<Vec<_>>());
        let (documents, invalid_records) = read_in_steps(&[file.clone(), Vec::new(), file], step_count);

        prop_assert_eq!(invalid_records, []);
        prop_assert_eq!(list_page_indices(&documents), (0..blocks.len()).chain(0..blocks.len()).collect::<Vec<_>>());
        assert_contents_match(&documents, &blocks);
        for (document, page_index) in documents.iter().zip(list_page_indices(&documents)) {
            let expected_filename = page_index.checked_sub(1).map(|previous| (previous / 5 * 5 + 1).to_string());
            prop_assert_eq!(document["warc_info"]["filename"].as_str(), expected_filename.as_deref());
        }
    }

    #[test]
    fn changed_byte_in_a_member_loses_at_most_its_record(
        blocks in prop::collection::vec(any_random_block(), 1..24),
        byte_index: prop::sample::Index,
        step_count in 2..30u64,
    ) {
        let members: Vec<_> = build_pages(&blocks).iter().map(|record| gzip::compress(record)).collect();
        let mut file = members.concat();
        let changed_offset = byte_index.index(file.len());
        file[changed_offset] ^= 0x55;
        let member_ends: Vec<_> = members.iter().scan(0, |end, member| { *end += member.len(); Some(*end) }).collect();
        let changed_member_index = member_ends.partition_point(|&end| end <= changed_offset);
        let (documents, invalid_records) = read_in_steps(&[file], step_count);

        assert_contents_match(&documents, &blocks);
        let read_indices = list_page_indices(&documents);
        let lost_indices: Vec<_> = (0..blocks.len()).filter(|index| !read_indices.contains(index)).collect();
        let reported_offsets: Vec<_> = invalid_records.iter().map(|record| record.offset as usize).collect();
        // No checksum covers a member's time stamp.
        if !lost_indices.is_empty() || !reported_offsets.is_empty() {
            let member_offset = member_ends[changed_member_index] - members[changed_member_index].len();
            prop_assert_eq!((lost_indices, reported_offsets), (vec![changed_member_index], vec![member_offset]));
        }
    }
}

#[test]
fn file_truncated_at_any_byte_yields_complete_records_and_reports_the_truncation() {
    let blocks = [b"one".to_vec(), Vec::new(), generate_random_bytes(1, 60), b"WARC/1.0\r\nfour".to_vec()];
    let records = build_pages(&blocks);
    for layout in [MemberLayout::Plain, MemberLayout::PerRecord, MemberLayout::WholeFile, MemberLayout::FixedSize(150)]
    {
        let file = layout.build_archive(&records);
        for len in 0..=file.len() {
            let (documents, invalid_records) = read_all(file[..len].into());
            assert_eq!(
                list_page_indices(&documents),
                (0..documents.len()).collect::<Vec<_>>(),
                "{layout:?} truncated at {len}"
            );
            assert_contents_match(&documents, &blocks);
            let complete_len =
                if documents.is_empty() { 0 } else { layout.build_archive(&records[..documents.len()]).len() };
            let is_clean = match layout {
                MemberLayout::Plain | MemberLayout::PerRecord if len == complete_len => true,
                // A truncation within the record terminator loses no data.
                MemberLayout::Plain => len < complete_len,
                _ => len == 0 || len == file.len(),
            };
            assert_eq!(
                invalid_records.len(),
                usize::from(!is_clean),
                "{layout:?} truncated at {len}: {invalid_records:?}"
            );
        }
    }
}

#[test]
fn records_after_a_truncated_record_are_read() {
    let blocks = [(1, 50), (2, 400), (3, 50), (4, 50)].map(|(seed, len)| generate_random_bytes(seed, len));
    let records = build_pages(&blocks);
    for layout in [MemberLayout::Plain, MemberLayout::PerRecord] {
        let [prefix, truncated, after] =
            [&records[..1], &records[1..2], &records[2..]].map(|part| layout.build_archive(part));
        // A block that ends exactly with a later record is indistinguishable from one that contains records.
        let is_ambiguous = |len: usize| {
            [records[2].len(), after.len()]
                .iter()
                .any(|&following_len| (len + following_len).abs_diff(truncated.len() - 2) <= 2)
        };
        for len in
            (1..truncated.len() - 8).filter(|&len| matches!(layout, MemberLayout::PerRecord) || !is_ambiguous(len))
        {
            let (documents, invalid_records) = read_all([&prefix, &truncated[..len], &after].concat());
            assert_eq!(list_page_indices(&documents), [0, 2, 3], "{layout:?} truncated at {len}");
            assert_contents_match(&documents, &blocks);
            assert_eq!(
                invalid_records.iter().map(|record| record.offset).collect::<Vec<_>>(),
                [prefix.len() as u64],
                "{layout:?} truncated at {len}"
            );
        }
    }
}

#[test]
fn member_too_large_to_buffer_is_streamed_only_with_a_valid_checksum() {
    let blocks = vec![vec![b'a'; 3 << 20]; 7];
    let mut file = MemberLayout::WholeFile.build_archive(&build_pages(&blocks));
    let (documents, invalid_records) = read_in_steps(&[file.clone()], 4);
    assert_eq!((list_page_indices(&documents), invalid_records), ((0..7).collect(), Vec::new()));
    assert_contents_match(&documents, &blocks);

    let checksum_offset = file.len() - 8;
    file[checksum_offset] ^= 1;
    let (documents, invalid_records) = read_all(file);
    assert_eq!((documents.len(), invalid_records.len()), (0, 1));
}

#[test]
fn batch_larger_than_a_chunk_round_trips_across_resumed_runs() {
    // Each byte is escaped to six, and members that end inside records are read in batches.
    let blocks: Vec<_> = (1..=8).cycle().take(30).map(|control| vec![control; 60_000]).collect();
    let file = MemberLayout::FixedSize(70_000).build_archive(&build_pages(&blocks));
    for step_count in [7, u64::MAX] {
        let (documents, invalid_records) = read_in_steps(std::slice::from_ref(&file), step_count);
        assert_eq!((list_page_indices(&documents), invalid_records), ((0..30).collect(), Vec::new()));
        assert_contents_match(&documents, &blocks);
    }
}

#[test]
fn resume_in_a_replaced_file_fails() {
    let (sink, mut saved) = (CollectingSink::default(), CheckpointDelta::default());
    let [original, replaced] =
        [[1, 2, 3], [4, 5, 6]].map(|indices| indices.map(|index| build_page(index, b"a")).concat());
    run_files(&sink, &[original], &mut saved, Limit::Documents(2)).unwrap();
    let error = run_files(&sink, &[replaced], &mut saved, Limit::None).unwrap_err();
    assert!(error.to_string().contains("has changed"), "{error}");
    assert_eq!(list_page_indices(&sink.documents.lock()), [1, 2]);
}

/// Truncates its file between mapping a window and returning it.
struct TruncatedArchive {
    file: std::fs::File,
    size: u64,
    truncated_size: u64,
}

impl ByteSource for TruncatedArchive {
    fn read_window(&self, offset: u64, len: usize) -> Result<ByteWindow> {
        let window = ByteWindow::from_file(&self.file, self.size, offset, len)?;
        if len > 0 && len != 1 << 20 && offset + window.len() as u64 == self.size {
            self.file.set_len(self.truncated_size)?;
        }
        Ok(window)
    }
}

impl Archive for TruncatedArchive {}

#[test]
fn file_truncated_while_mapped_fails_without_invalid_records_or_altered_documents() {
    let blocks: Vec<_> = (0..10).map(|seed| generate_random_bytes(seed, 20_000)).collect();
    for layout in [MemberLayout::Plain, MemberLayout::PerRecord, MemberLayout::WholeFile] {
        let bytes = layout.build_archive(&build_pages(&blocks));
        // The first size leaves the last page in place, so that reading it raises no signal.
        for truncated_size in [bytes.len() as u64 - 10, 150_000, 0] {
            let file = tempfile::tempfile().unwrap();
            std::io::Write::write_all(&mut &file, &bytes).unwrap();
            let archive = Arc::new(TruncatedArchive { file, size: bytes.len() as u64, truncated_size });
            let (sink, mut saved) = (CollectingSink::default(), CheckpointDelta::default());
            let error = run_archives(&sink, vec![archive], &mut saved, Limit::None).unwrap_err();
            assert!(format!("{error:#}").starts_with("cannot read file-0: the file shrank"), "{error:#}");
            assert_eq!(saved.invalid_records, []);
            assert_contents_match(&sink.documents.lock(), &blocks);
        }
    }
}

#[test]
fn panic_in_one_stage_ends_the_run() {
    let file = build_pages(&vec![generate_random_bytes(1, 20_000); 2000]).concat();
    let (sink, mut saved) =
        (CollectingSink { should_panic: true, ..CollectingSink::default() }, CheckpointDelta::default());
    let error = run_files(&sink, &[file], &mut saved, Limit::None).unwrap_err();
    assert!(error.to_string().contains("panicked"), "{error}");
    assert_eq!(saved.counts.document_count, 0);
}
