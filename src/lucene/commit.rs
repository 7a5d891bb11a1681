//! The commit, `segments_N`: the list of the segments that form an index.

use xxhash_rust::xxh3::xxh3_128;

use super::data_output::{DataOutput, write_footer};
use super::file::FileInfo;
use super::segment_info::SegmentInfo;
use super::version::Codec;

const COMMIT_FILE_NAME: &str = "segments_1";
/// The generation of deletions, field infos and doc values that were never updated.
const NO_GENERATION: [u8; 8] = [0xff; 8];

/// `next_segment_number` must exceed the number in the name of every segment.
pub fn encode_commit(
    codec: Codec,
    segments: &[&SegmentInfo],
    next_segment_number: u64,
    user_data: &[(&str, &str)],
) -> (FileInfo, Vec<u8>) {
    let (mut body, version) = (Vec::new(), codec.lucene_version());
    let write_version = |body: &mut Vec<u8>| version.into_iter().for_each(|part| body.write_vint(part.into()));
    write_version(&mut body);
    // The major version that created the index, and the number of its changes.
    body.write_vint(version[0].into());
    body.extend(1u64.to_be_bytes());
    body.write_vint(next_segment_number);
    body.extend((segments.len() as u32).to_be_bytes());
    if !segments.is_empty() {
        write_version(&mut body);
    }
    for segment in segments {
        let id = segment.id.map(u64::to_be_bytes);
        body.write_bytes(segment.name.as_bytes());
        body.extend(id.as_flattened());
        body.write_bytes(codec.name().as_bytes());
        // The zeros are the counts of deleted and of soft-deleted documents.
        body.extend([&NO_GENERATION[..], &[0; 4], &NO_GENERATION, &NO_GENERATION, &[0; 4]].concat());
        // The id of this state of the segment, followed by two empty lists of update files.
        body.push(1);
        body.extend(id.as_flattened());
        body.extend([0; 5]);
    }
    body.write_string_map(user_data);

    let mut bytes = Vec::new();
    bytes.write_index_header("segments", 10, xxh3_128(&body), "1");
    bytes.extend(body);
    let checksum = write_footer(&mut bytes, crc32fast::Hasher::new());
    (FileInfo { name: COMMIT_FILE_NAME.into(), length: bytes.len() as u64, checksum }, bytes)
}
