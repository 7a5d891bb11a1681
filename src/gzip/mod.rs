//! Multi-member gzip files: fast inflation of single members, sequential reading with recovery from
//! corruption, verification and compression. The sequential reader also reads zstd frames. Independent of WARC.

mod codec;
mod compressor;
mod header;
mod inflater;
mod member_reader;
mod spill;
mod verify;

pub use codec::{MemberCodec, is_zstd_frame};
pub use compressor::compress;
pub use header::{MAGIC, find_header};
pub use inflater::Inflater;
pub use member_reader::{MemberEvent, MemberReader};
pub use spill::SpillOptions;
pub use verify::find_first_corruption;
