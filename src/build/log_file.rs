//! A file of JSON lines whose valid length is stored elsewhere, with a checksum.
//!
//! A write goes to a given position and never truncates. A resumed build thus overwrites what a killed one has left,
//! and a build that reads its input again writes the same bytes, which an earlier position still describes.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct LogPosition {
    length: u64,
    /// The CRC32 of the first `length` bytes.
    checksum: u32,
}

impl LogPosition {
    pub fn length(self) -> u64 {
        self.length
    }

    /// Returns a text that identifies the content before this position.
    pub fn format_digest(self) -> String {
        format!("{}-{:08x}", self.length, self.checksum)
    }

    /// Writes `entries` at this position, and advances it.
    pub fn append_entries(&mut self, file: &File, entries: impl IntoIterator<Item = impl Serialize>) -> Result<()> {
        let mut lines = Vec::new();
        for entry in entries {
            serde_json::to_writer(&mut lines, &entry)?;
            lines.push(b'\n');
        }
        file.write_all_at(&lines, self.length)?;
        self.advance(&lines);
        Ok(())
    }

    /// Passes each entry before this position to `visit`. Fails at the end if the checksum differs.
    pub fn visit_entries<T: DeserializeOwned>(self, path: &Path, mut visit: impl FnMut(T) -> Result<()>) -> Result<()> {
        let describe_damage = || format_damage_message(path);
        let mut reader = BufReader::new(File::open(path).with_context(describe_damage)?.take(self.length));
        let (mut line, mut position) = (Vec::new(), Self::default());
        while reader.read_until(b'\n', &mut line)? > 0 {
            position.advance(&line);
            visit(serde_json::from_slice(&line).with_context(describe_damage)?)?;
            line.clear();
        }
        ensure!(position == self, describe_damage());
        Ok(())
    }

    /// Returns up to `max_count` distinct entries at evenly spaced offsets before this position, without reading the
    /// others. The checksum is not verified.
    pub fn sample_entries<T: DeserializeOwned>(self, path: &Path, max_count: u64) -> Result<Vec<T>> {
        let read_sample = || {
            let (mut reader, mut entries, mut line_end) = (BufReader::new(File::open(path)?), Vec::new(), 0);
            for offset in (0..max_count).map(|index| self.length * index / max_count) {
                if offset > line_end {
                    line_end = reader.seek(SeekFrom::Start(offset - 1))? + reader.skip_until(b'\n')? as u64;
                }
                if line_end < self.length {
                    let mut line = Vec::new();
                    line_end += reader.read_until(b'\n', &mut line)? as u64;
                    entries.push(serde_json::from_slice(&line)?);
                }
            }
            anyhow::Ok(entries)
        };
        read_sample().with_context(|| format_damage_message(path))
    }

    fn advance(&mut self, bytes: &[u8]) {
        let mut hasher = crc32fast::Hasher::new_with_initial(self.checksum);
        hasher.update(bytes);
        *self = Self { length: self.length + bytes.len() as u64, checksum: hasher.finalize() };
    }
}

fn format_damage_message(path: &Path) -> String {
    format!("{} is damaged; build into a new --output", path.display())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sample_is_distinct_spread_and_ends_at_the_position() {
        for entry_count in [0, 1, 7, 200, 201, 5000] {
            let (file, mut position) = (tempfile::NamedTempFile::new().unwrap(), LogPosition::default());
            position.append_entries(file.as_file(), 10_000..10_000 + entry_count).unwrap();
            position.clone().append_entries(file.as_file(), [1]).unwrap();
            let sample: Vec<u64> = position.sample_entries(file.path(), 200).unwrap();
            assert_eq!(sample.len() as u64, entry_count.min(200));
            assert!(sample.is_sorted_by(|left, right| left < right));
            assert!(sample.last().is_none_or(|last| last + entry_count / 100 + 1 >= 10_000 + entry_count));
        }
    }
}
