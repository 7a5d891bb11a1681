//! Recycles the byte buffers of chunks, so that encoding writes to resident pages and causes few page faults.

use parking_lot::Mutex;

/// A pooled buffer with up to this many resident bytes is always recycled. Three times the target chunk size.
const MAX_ORDINARY_RESIDENT_BYTES: usize = 3 << 20;
/// A buffer with more resident bytes is never recycled.
const MAX_RECYCLED_RESIDENT_BYTES: usize = 12 << 20;
const INITIAL_CAPACITY_BYTES: usize = 4 << 20;
/// Shorter content is always moved out of a pooled buffer.
const MIN_POOLED_CONTENT_BYTES: usize = 256 << 10;

/// The pipeline's queue limits bound the length of this list.
static FREE_BUFFERS: Mutex<Vec<ChunkBuffer>> = Mutex::new(Vec::new());

/// A buffer from [`Self::take_from_pool`] returns to the pool when dropped. The default one does not.
#[derive(Default)]
pub struct ChunkBuffer {
    pub bytes: Vec<u8>,
    /// The maximum length in earlier uses, which approximates its resident memory. `None` if it is not pooled.
    resident_bytes: Option<usize>,
}

impl ChunkBuffer {
    pub fn take_from_pool() -> Self {
        let recycled = FREE_BUFFERS.lock().pop();
        recycled.unwrap_or_else(|| Self { bytes: Vec::with_capacity(INITIAL_CAPACITY_BYTES), resident_bytes: Some(0) })
    }

    /// Copies short content to an allocation of its own size, so that a batch of many small files does not keep a
    /// large buffer for each of them.
    pub fn shrink_if_underused(&mut self) {
        if self.bytes.len() < (self.resident_bytes.unwrap_or(0) / 4).max(MIN_POOLED_CONTENT_BYTES) {
            *self = Self { bytes: self.bytes.clone(), resident_bytes: None };
        }
    }
}

impl Drop for ChunkBuffer {
    fn drop(&mut self) {
        let resident_bytes = self.resident_bytes.map(|previous| previous.max(self.bytes.len()));
        // A buffer that grew for one large document would otherwise keep that memory until the process exits.
        let max_bytes = (2 * self.bytes.len()).clamp(MAX_ORDINARY_RESIDENT_BYTES, MAX_RECYCLED_RESIDENT_BYTES);
        if resident_bytes.is_some_and(|resident_bytes| resident_bytes <= max_bytes) {
            self.bytes.clear();
            FREE_BUFFERS.lock().push(Self { bytes: std::mem::take(&mut self.bytes), resident_bytes });
        }
    }
}
