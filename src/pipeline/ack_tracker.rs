//! Takes batch acknowledgements in any order, and yields the contiguous acknowledged prefix of the stream. Does no I/O.
//!
//! With `abort_on_rejection_rate`, batches in which over 90% of the documents were rejected are deferred: the
//! checkpoint stays before them until a later batch succeeds. A wrong mapping then fails the run, and does not turn
//! the whole input into invalid records.

use std::collections::BTreeMap;

use anyhow::{Result, bail};

use super::delta::CheckpointDelta;
use crate::checkpoint::{Checkpoint, DocumentCounts};

/// This many deferred rejections fail the run.
const MAX_DEFERRED_REJECTIONS: u64 = 1000;
/// The same limit at the end of a run, if over 90% of all its documents were rejected.
const MAX_FINAL_REJECTIONS: u64 = 20;
/// Replaces `MAX_FINAL_REJECTIONS` if the run stored no document.
const MAX_FINAL_REJECTIONS_WITHOUT_SUCCESS: u64 = 5;
/// Bounds the memory of the invalid records that follow a rejection when no further document is sent.
const MAX_DEFERRED_INVALID_COUNT: usize = 10_000;

#[derive(Default)]
pub struct AckTracker {
    abort_on_rejection_rate: bool,
    next_sequence_number: u64,
    first_unacknowledged_number: u64,
    /// Acknowledged batches that follow an unacknowledged one, by sequence number.
    out_of_order: BTreeMap<u64, CheckpointDelta>,
    /// The batches after `acknowledged` that are deferred because of their rejection rate.
    deferred: CheckpointDelta,
    /// The contiguous prefix since the last call of `take_acknowledged`.
    acknowledged: CheckpointDelta,
    total_counts: DocumentCounts,
    max_document_count: u64,
}

fn exceeds_rejection_rate(counts: DocumentCounts) -> bool {
    counts.rejected_count > 9 * counts.document_count
}

impl AckTracker {
    pub fn new(start: &Checkpoint, abort_on_rejection_rate: bool) -> Self {
        let empty = CheckpointDelta::empty_at(start.clone());
        Self { abort_on_rejection_rate, deferred: empty.clone(), acknowledged: empty, ..Self::default() }
    }

    /// Returns the sequence number of the next batch, which has `document_count` documents.
    pub fn register_batch(&mut self, document_count: u64) -> u64 {
        self.max_document_count += document_count;
        self.next_sequence_number += 1;
        self.next_sequence_number - 1
    }

    /// `sent_count` is the `document_count` that the batch was registered with.
    pub fn acknowledge_batch(&mut self, sequence_number: u64, sent_count: u64, delta: CheckpointDelta) -> Result<()> {
        self.max_document_count -= sent_count - delta.counts.document_count;
        self.out_of_order.insert(sequence_number, delta);
        while let Some(next) = self.out_of_order.remove(&self.first_unacknowledged_number) {
            self.first_unacknowledged_number += 1;
            let is_success = next.counts.document_count > 0 && !exceeds_rejection_rate(next.counts);
            self.deferred.extend(next);
            if is_success || !self.abort_on_rejection_rate || self.deferred.counts.rejected_count == 0 {
                self.accept_deferred();
            } else if self.deferred.counts.rejected_count >= MAX_DEFERRED_REJECTIONS {
                return self.fail_on_rejection_rate();
            } else if self.deferred.invalid_records.len() >= MAX_DEFERRED_INVALID_COUNT {
                self.resolve_deferred()?;
            }
        }
        Ok(())
    }

    /// Accepts the deferred batches, or fails on the rejection rate of the whole run. Called when a run completes.
    pub fn resolve_deferred(&mut self) -> Result<()> {
        let mut run_counts = self.total_counts;
        run_counts += self.deferred.counts;
        let max_rejected_count =
            if run_counts.document_count == 0 { MAX_FINAL_REJECTIONS_WITHOUT_SUCCESS } else { MAX_FINAL_REJECTIONS };
        if self.deferred.counts.rejected_count >= max_rejected_count && exceeds_rejection_rate(run_counts) {
            return self.fail_on_rejection_rate();
        }
        self.accept_deferred();
        Ok(())
    }

    fn fail_on_rejection_rate(&self) -> Result<()> {
        let DocumentCounts { rejected_count, submitted_count, .. } = self.deferred.counts;
        let last_rejected = self.deferred.invalid_records.iter().rfind(|record| record.is_rejected);
        bail!(
            "the node rejected {rejected_count} of the last {submitted_count} documents (limit: 90%); the checkpoint \
             was not advanced. Fix the index mapping or settings and rerun, or create a new index with filters that \
             exclude these records. Last error: {}",
            last_rejected.map_or("", |record| &record.reason)
        )
    }

    fn accept_deferred(&mut self) {
        self.total_counts += self.deferred.counts;
        self.acknowledged.extend(self.deferred.take());
    }

    /// The stored plus the in-flight documents: an upper bound on what the run has added to the target.
    pub fn max_document_count(&self) -> u64 {
        self.max_document_count
    }

    /// The number of batches from the first unacknowledged one to the last registered one.
    pub fn pending_batch_count(&self) -> u64 {
        self.next_sequence_number - self.first_unacknowledged_number
    }

    /// The counts of the whole acknowledged prefix.
    pub fn total_counts(&self) -> DocumentCounts {
        self.total_counts
    }

    pub fn unsaved_invalid_count(&self) -> usize {
        self.acknowledged.invalid_records.len()
    }

    /// Returns the growth of the acknowledged prefix since the last call.
    pub fn take_acknowledged(&mut self) -> CheckpointDelta {
        self.acknowledged.take()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::pipeline::InvalidRecord;
    use crate::warc::testing::build_seeded_config;

    /// Batch `batch_index` covers the file with that index, so a checkpoint's file index is a count of batches.
    fn build_delta(batch_index: usize, stored_count: u64, rejected_count: u64) -> CheckpointDelta {
        let mut delta = CheckpointDelta::empty_at(Checkpoint { file_index: batch_index + 1, position: None });
        (delta.counts.submitted_count, delta.counts.document_count) = (stored_count + rejected_count, stored_count);
        for _ in 0..rejected_count {
            let reason = "rejected".into();
            delta.push_invalid(InvalidRecord {
                file_index: batch_index,
                offset: 0,
                id: None,
                reason,
                is_rejected: true,
            });
        }
        delta
    }

    proptest! {
        #![proptest_config(build_seeded_config(300))]
        #[test]
        fn checkpoint_with_acks_in_any_order_covers_exactly_the_acknowledged_prefix(
            acks in prop::collection::vec((0..9u64, 0..3u64), 1..30)
                .prop_flat_map(|counts| Just(counts.into_iter().enumerate().collect::<Vec<_>>()).prop_shuffle())
        ) {
            let mut batches = acks.clone();
            batches.sort_unstable();
            let mut tracker = AckTracker::new(&Checkpoint::default(), false);
            for (_, (stored_count, rejected_count)) in &batches {
                tracker.register_batch(stored_count + rejected_count);
            }
            let mut is_acknowledged = vec![false; batches.len()];
            let mut saved = CheckpointDelta::default();
            for (batch_index, (stored_count, rejected_count)) in acks {
                let delta = build_delta(batch_index, stored_count, rejected_count);
                tracker.acknowledge_batch(batch_index as u64, stored_count + rejected_count, delta).unwrap();
                is_acknowledged[batch_index] = true;
                saved.extend(tracker.take_acknowledged());

                let prefix = &batches[..is_acknowledged.iter().take_while(|&&is_done| is_done).count()];
                let prefix_counts = || prefix.iter().map(|(_, counts)| counts);
                prop_assert_eq!(saved.end.file_index, prefix.len());
                prop_assert_eq!(saved.counts.document_count, prefix_counts().map(|counts| counts.0).sum::<u64>());
                let prefix_rejected_count: u64 = prefix_counts().map(|counts| counts.1).sum();
                prop_assert_eq!(saved.invalid_records.len() as u64, prefix_rejected_count);
                let max_counts = batches.iter().map(|&(index, (stored_count, rejected_count))| {
                    if is_acknowledged[index] { stored_count } else { stored_count + rejected_count }
                });
                prop_assert_eq!(tracker.max_document_count(), max_counts.sum::<u64>());
            }
        }
    }

    #[test]
    fn rejected_batches_are_deferred_until_a_later_batch_succeeds() {
        let mut tracker = AckTracker::new(&Checkpoint::default(), true);
        let mut acknowledge = |stored_count, rejected_count| {
            let sequence_number = tracker.register_batch(stored_count + rejected_count);
            let delta = build_delta(sequence_number as usize, stored_count, rejected_count);
            let result = tracker.acknowledge_batch(sequence_number, stored_count + rejected_count, delta);
            (result.is_ok(), tracker.take_acknowledged().end.file_index)
        };
        assert_eq!(acknowledge(0, 600), (true, 0));
        assert_eq!(acknowledge(50, 1), (true, 2));
        assert_eq!(acknowledge(1, 600), (true, 2));
        assert_eq!(acknowledge(0, 600), (false, 2));
    }
}
