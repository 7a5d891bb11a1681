//! Checks that a downloaded body is a complete archive, and neither a truncated response nor an error page.

use anyhow::{Result, ensure};

use crate::byte_source::ByteSource;
use crate::gzip;
use crate::warc::{ArchiveCompression, ArchiveReader, ReadItem};

/// For a download of unknown size: fails unless `bytes` ends with a complete record. `offset` is the start of a record
/// or a gzip member. A truncated last record may count as invalid input only if the object is known to end there.
pub fn ensure_ends_with_record(bytes: &dyn ByteSource, offset: u64, key: &str) -> Result<()> {
    let is_gzip = bytes.read_window(offset, gzip::MAGIC.len())?.starts_with(gzip::MAGIC);
    let mut reader =
        ArchiveReader::new(bytes, if is_gzip { ArchiveCompression::Gzip } else { ArchiveCompression::None }, offset);
    let mut ends_with_corruption = false;
    while let Some(batch) = reader.next_batch(u64::MAX)? {
        ends_with_corruption =
            batch.items.last().map_or(ends_with_corruption, |(_, item)| matches!(item, ReadItem::Corruption(_)));
    }
    ensure!(
        !ends_with_corruption,
        "the download of {key} is incomplete: it ends inside a record after {} bytes, and the server sent no size \
         (Content-Length or Content-Range). Check the server and any proxy, or use another --object-source",
        reader.offset()
    );
    Ok(())
}

/// Fails for a response such as a proxy's login page. If it counted as invalid input, a run would skip every file.
pub fn ensure_contains_archive(bytes: &dyn ByteSource, key: &str) -> Result<()> {
    ensure!(
        ArchiveCompression::detect(bytes)?.is_some(),
        "the source has no archive for {key}: the object is empty, or contains no gzip header or WARC record, like a \
         proxy's error page. Check the source, or use another --object-source"
    );
    Ok(())
}
