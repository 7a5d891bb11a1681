//! The sink of `populate`: forwards batches to the bulk sink while the index lock is held, and samples the stored
//! documents for the final read-back.

use anyhow::Result;
use parking_lot::Mutex;

use crate::index::lock::IndexLock;
use crate::pipeline::{Sink, SinkConfig, WriteRequest, WriteStatus};
use crate::progress::Bottleneck;
use crate::sinks::BulkSink;

const SAMPLE_SIZE: usize = 200;
const CANDIDATES_PER_BATCH: usize = 20;

pub struct SamplingSink<'a> {
    pub bulk_sink: BulkSink,
    lock: &'a IndexLock,
    sample: Mutex<ReservoirSample>,
}

#[derive(Default)]
struct ReservoirSample {
    candidate_count: usize,
    /// Each in the form of an `_mget` entry, such as `{"_id":"a"}`.
    addresses: Vec<Vec<u8>>,
}

impl<'a> SamplingSink<'a> {
    pub fn new(bulk_sink: BulkSink, lock: &'a IndexLock) -> Self {
        Self { bulk_sink, lock, sample: Mutex::default() }
    }

    pub fn get_addresses(&self) -> Vec<Vec<u8>> {
        self.sample.lock().addresses.clone()
    }
}

impl Sink for SamplingSink<'_> {
    fn config(&self) -> SinkConfig<'_> {
        self.bulk_sink.config()
    }

    fn get_bottleneck(&self) -> Bottleneck {
        self.bulk_sink.get_bottleneck()
    }

    fn write_batch(&self, request: &WriteRequest) -> Result<Vec<WriteStatus>> {
        self.lock.ensure_held()?;
        let statuses = self.bulk_sink.write_batch(request)?;
        // If this process was suspended and another took over, an existing document does not prove a duplicate id.
        self.lock.ensure_held()?;
        let candidates = request.documents.iter().zip(&statuses).step_by(statuses.len().div_ceil(CANDIDATES_PER_BATCH));
        let ReservoirSample { candidate_count, addresses } = &mut *self.sample.lock();
        for (document, _) in
            candidates.filter(|(_, status)| matches!(status, WriteStatus::Created | WriteStatus::AlreadyExists))
        {
            *candidate_count += 1;
            if addresses.len() < SAMPLE_SIZE {
                addresses.push(document.action_metadata().into());
            } else if let Some(slot) = addresses.get_mut(fastrand::usize(..*candidate_count)) {
                *slot = document.action_metadata().into();
            }
        }
        Ok(statuses)
    }
}
