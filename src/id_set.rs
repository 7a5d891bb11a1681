//! An exact set of id hashes in bounded memory, which finds duplicate ids when there is no node to reject them.
//!
//! Recent hashes are in a hash set. The others are in sorted temporary files, behind a Bloom filter that spares most
//! lookups the disk. Files of similar size are merged, so their number is logarithmic.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, Write};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use rustc_hash::FxHashSet;

const HASH_BYTES: usize = size_of::<u128>();
/// The number of hashes that one read of a lookup covers.
const WINDOW_LEN: u64 = 256;

struct SortedFile {
    file: File,
    hash_count: u64,
}

pub struct IdSet {
    directory: PathBuf,
    max_recent_count: usize,
    recent: FxHashSet<u128>,
    /// From the largest to the smallest.
    files: Vec<SortedFile>,
    /// Each hash in `files` sets six bits of one word. Its pages are not resident before the first file is written.
    filter: Vec<u64>,
}

impl IdSet {
    /// The temporary files in `directory` take 16 bytes per id, and twice that during a merge.
    pub fn new(directory: PathBuf, memory_bytes: usize) -> Self {
        let (max_recent_count, filter) = ((memory_bytes / 256).max(1), vec![0; (memory_bytes / 12).max(1)]);
        Self { directory, max_recent_count, recent: FxHashSet::default(), files: Vec::new(), filter }
    }

    /// Returns false if the set contains `hash` already. Hashes must be uniformly distributed.
    pub fn insert(&mut self, hash: u128) -> io::Result<bool> {
        let (word_index, bits) = self.locate_in_filter(hash);
        if !self.files.is_empty() && self.filter[word_index] & bits == bits {
            for file in &self.files {
                if file.contains(hash)? {
                    return Ok(false);
                }
            }
        }
        let is_new = self.recent.insert(hash);
        if self.recent.len() >= self.max_recent_count {
            self.spill_recent()?;
        }
        Ok(is_new)
    }

    fn locate_in_filter(&self, hash: u128) -> (usize, u64) {
        let word_index = ((hash >> 64) * self.filter.len() as u128) >> 64;
        (word_index as usize, (0..6).fold(0, |bits, index| bits | 1 << (hash >> (6 * index) & 63)))
    }

    fn spill_recent(&mut self) -> io::Result<()> {
        let mut hashes: Vec<_> = self.recent.drain().collect();
        hashes.sort_unstable();
        for &hash in &hashes {
            let (word_index, bits) = self.locate_in_filter(hash);
            self.filter[word_index] |= bits;
        }
        let mut hash_count = hashes.len() as u64;
        let mut sources: Vec<Box<dyn Iterator<Item = io::Result<u128>>>> = vec![Box::new(hashes.into_iter().map(Ok))];
        while let Some(older) = self.files.pop_if(|older| older.hash_count <= hash_count) {
            hash_count += older.hash_count;
            sources.push(Box::new(older.into_hashes()?));
        }
        let mut heads = sources.iter_mut().map(|source| source.next().transpose()).collect::<io::Result<Vec<_>>>()?;
        let mut output = BufWriter::with_capacity(1 << 16, tempfile::tempfile_in(&self.directory)?);
        while let Some((hash, index)) =
            heads.iter().enumerate().filter_map(|(index, head)| Some(((*head)?, index))).min()
        {
            output.write_all(&hash.to_le_bytes())?;
            heads[index] = sources[index].next().transpose()?;
        }
        self.files.push(SortedFile { file: output.into_inner()?, hash_count });
        Ok(())
    }
}

impl SortedFile {
    /// An interpolation search, which takes two or three reads.
    fn contains(&self, hash: u128) -> io::Result<bool> {
        let (mut indices, mut values) = (0..self.hash_count, 0..u128::MAX);
        let mut buffer = [[0; HASH_BYTES]; WINDOW_LEN as usize];
        while !indices.is_empty() {
            let fraction = (hash - values.start) as f64 / (values.end - values.start) as f64;
            let estimate = indices.start + (fraction * (indices.end - indices.start) as f64) as u64;
            let start = estimate.saturating_sub(WINDOW_LEN / 2).max(indices.start);
            let window = &mut buffer[..(indices.end - start).min(WINDOW_LEN) as usize];
            self.file.read_exact_at(window.as_flattened_mut(), start * HASH_BYTES as u64)?;
            let (first, last) = (u128::from_le_bytes(window[0]), u128::from_le_bytes(window[window.len() - 1]));
            if hash < first {
                (indices.end, values.end) = (start, first);
            } else if hash > last {
                (indices.start, values.start) = (start + window.len() as u64, last);
            } else {
                return Ok(window.binary_search_by_key(&hash, |bytes| u128::from_le_bytes(*bytes)).is_ok());
            }
        }
        Ok(false)
    }

    fn into_hashes(mut self) -> io::Result<impl Iterator<Item = io::Result<u128>>> {
        self.file.rewind()?;
        let (mut reader, mut bytes) = (BufReader::with_capacity(1 << 16, self.file), [0; HASH_BYTES]);
        Ok((0..self.hash_count).map(move |_| reader.read_exact(&mut bytes).map(|()| u128::from_le_bytes(bytes))))
    }
}

#[cfg(test)]
mod tests {
    use xxhash_rust::xxh3::xxh3_128;

    use super::*;

    #[test]
    fn set_with_saturated_filter_equals_a_hash_set() {
        let (mut id_set, mut expected) = (IdSet::new(std::env::temp_dir(), 4096), FxHashSet::default());
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..30_000 {
            let hash = xxh3_128(&random.u32(..20_000).to_le_bytes());
            assert_eq!(id_set.insert(hash).unwrap(), expected.insert(hash));
        }
        assert!(id_set.recent.len() < 16 && id_set.files.len() < 12);
    }
}
