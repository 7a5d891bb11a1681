//! Selects the compression from the suffix of `--output`, and rejects names that indicate an input archive or a format
//! other than NDJSON.

use std::path::Path;

use anyhow::{Result, ensure};

use crate::sinks::OutputCompression;
use crate::warc::has_archive_suffix;

/// NDJSON in a file with one of these suffixes would be mislabelled.
const UNSUPPORTED_SUFFIXES: &str = "7z arrow avro br bson bz2 bzip2 cbor csv db deflate duckdb feather gz gzip h5 hdf5 htm \
    html ipc lz lz4 lzma lzo msgpack npy npz ods orc parq parquet pdf pickle pkl pq rar snappy sql sqlite sqlite3 sz tar \
    tbz tbz2 tfrecord tgz toml tsv txz tzst xls xlsx xml xz yaml yml z zip zlib zst zstd";

/// Fails if `path` is named like a format or a compression that `export` does not write.
pub fn select_compression(path: &Path) -> Result<Option<OutputCompression>> {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    let (stem, compression) = match name.rsplit_once('.') {
        Some((stem, "gz" | "gzip")) => (stem, Some(OutputCompression::Gzip)),
        Some((stem, "zst" | "zstd")) => (stem, Some(OutputCompression::Zstd)),
        _ => (&*name, None),
    };
    let next_step = "export writes NDJSON; use a name such as out.ndjson, out.ndjson.gz or out.ndjson.zst";
    ensure!(!has_archive_suffix(stem), "--output {} is named like an input archive; {next_step}", path.display());
    let suffix = stem.rsplit_once('.').map_or("", |(_, suffix)| suffix);
    ensure!(
        !UNSUPPORTED_SUFFIXES.split(' ').any(|unsupported| unsupported == suffix),
        "--output {} has the unsupported suffix .{suffix}; {next_step}",
        path.display()
    );
    Ok(compression)
}
