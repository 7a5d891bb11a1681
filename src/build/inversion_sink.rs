//! The sink of `build`: routes the documents of a batch to their shards, inverts them into runs, and spills those.

use std::collections::BTreeMap;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, Result};
use parking_lot::Mutex;
use rayon::prelude::*;
use xxhash_rust::xxh3::Xxh3;

use super::context::BuildOptions;
use super::workspace::RunLocation;
use crate::pipeline::{Document, Sink, SinkConfig, WriteRequest, WriteStatus};
use crate::segment::Inverter;
use crate::snapshot::ShardRouter;

pub struct InvertedBatch {
    pub ids: Vec<String>,
    pub runs: Vec<RunLocation>,
}

pub struct InversionSink<'a> {
    options: &'a BuildOptions,
    /// `None` discards the runs, for a probe.
    spill_file: Option<&'a File>,
    spill_length: AtomicU64,
    idle_inverters: Mutex<Vec<Inverter>>,
    /// By sequence number.
    inverted_batches: Mutex<BTreeMap<u64, InvertedBatch>>,
}

impl<'a> InversionSink<'a> {
    /// Appends to the first `spill_length` bytes of `spill_file`.
    pub fn new(options: &'a BuildOptions, spill_file: Option<&'a File>, spill_length: u64) -> Self {
        let (idle_inverters, inverted_batches) = Default::default();
        Self { options, spill_file, spill_length: spill_length.into(), idle_inverters, inverted_batches }
    }

    /// Removes the earliest batch. The caller must know that it is acknowledged.
    pub fn take_first_batch(&self) -> InvertedBatch {
        self.inverted_batches.lock().pop_first().expect("an acknowledged batch was inverted").1
    }

    /// `routes` are a shard and an index into `ids` and `documents`, sorted.
    fn invert_shards(
        &self,
        routes: &[(u32, usize)],
        ids: &[String],
        documents: &[Document],
    ) -> Result<Vec<RunLocation>> {
        let idle_inverter = self.idle_inverters.lock().pop();
        let (mut inverter, mut runs) =
            (idle_inverter.unwrap_or_else(|| Inverter::new(self.options.schema.clone())), Vec::new());
        for (route_index, &(shard, index)) in routes.iter().enumerate() {
            let [body, suffix] = documents[index].source_parts();
            let result = inverter.add_document(&ids[index], body, suffix);
            result.with_context(|| format!("cannot index the document {:?}", ids[index]))?;
            let ends_shard = routes.get(route_index + 1).is_none_or(|(next_shard, _)| *next_shard != shard);
            if ends_shard || inverter.is_full(self.options.resources.inverter_bytes) {
                runs.push(inverter.finish_run(|parts| self.spill_run(shard, parts))?);
            }
        }
        self.idle_inverters.lock().push(inverter);
        Ok(runs)
    }

    fn spill_run(&self, shard: u32, parts: [&[u8]; 2]) -> Result<RunLocation> {
        let length = parts.iter().map(|part| part.len() as u64).sum();
        let (offset, mut hasher) = (self.spill_length.fetch_add(length, Ordering::Relaxed), Xxh3::new());
        for (part, part_offset) in parts.into_iter().zip([offset, offset + parts[0].len() as u64]) {
            hasher.update(part);
            self.spill_file.map_or(Ok(()), |file| file.write_all_at(part, part_offset))?;
        }
        Ok(RunLocation { shard, offset, length, checksum: hasher.digest() })
    }
}

impl Sink for InversionSink<'_> {
    fn config(&self) -> SinkConfig<'_> {
        let resources = self.options.resources;
        SinkConfig { worker_count: resources.worker_count, ..SinkConfig::sequential("inverter", resources.batch_bytes) }
    }

    fn write_batch(&self, request: &WriteRequest) -> Result<Vec<WriteStatus>> {
        let router = ShardRouter { shard_count: self.options.shard_count() };
        let documents = request.documents;
        let ids: Vec<_> = documents.iter().map(|document| document.parse_id()).collect();
        let mut routes: Vec<_> = ids.iter().enumerate().map(|(index, id)| (router.select_shard(id), index)).collect();
        routes.sort_unstable();
        // On the pool, so that `--threads` limits the inverters and the encoders together.
        let route_chunks = routes.par_chunks(routes.len().div_ceil(self.options.resources.threads_per_batch));
        let invert_chunks =
            || route_chunks.map(|routes| self.invert_shards(routes, &ids, documents)).collect::<Result<Vec<_>>>();
        let runs = rayon::scope(|_| invert_chunks())?.concat();
        self.inverted_batches.lock().insert(request.sequence_number, InvertedBatch { ids, runs });
        Ok(vec![WriteStatus::Created; request.documents.len()])
    }
}
