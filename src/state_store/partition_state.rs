//! The progress of one partition of an index: its checkpoint, counts and pending target. It is stored both in the state
//! store and in the index's `_meta`.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::checkpoint::{Checkpoint, DocumentCounts};
use crate::collection::ListFingerprint;

/// The target option of `index populate`, as given on the command line.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TargetRequest {
    DocDelta(u64),
    DocTotal(u64),
    TargetSize(u64),
    Everything,
}

impl fmt::Display for TargetRequest {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::DocDelta(count) => write!(formatter, "--doc-delta {count}"),
            Self::DocTotal(count) => write!(formatter, "--doc-total {count}"),
            Self::TargetSize(bytes) => write!(formatter, "--target-size {bytes}"),
            Self::Everything => formatter.write_str("no target"),
        }
    }
}

/// A [`TargetRequest`] resolved to absolute numbers, so that a rerun stops at the same document.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunTarget {
    pub request: TargetRequest,
    /// The final document count of this partition. `None` for a size target or no target.
    #[serde(rename = "documents")]
    pub document_count: Option<u64>,
    /// The final document count of the whole index, if known.
    #[serde(rename = "whole")]
    pub index_document_count: Option<u64>,
    /// For a target size: the value of `submitted_bytes` at which the next measurement is due.
    #[serde(rename = "bytes")]
    pub next_measurement_bytes: Option<u64>,
    /// Whether the run ends at `next_measurement_bytes`, without that measurement.
    pub is_extrapolated: bool,
    /// `invalid_count` when the target was set, so that the final run also reports the invalid records of earlier ones.
    #[serde(rename = "junk_before")]
    pub initial_invalid_count: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PartitionState {
    #[serde(rename = "cursor")]
    pub checkpoint: Checkpoint,
    /// The counts of the records before `checkpoint`.
    #[serde(rename = "tally")]
    pub counts: DocumentCounts,
    /// Upper bound of the partition's documents on the node, including any that were sent after `checkpoint`.
    #[serde(rename = "reach")]
    pub max_document_count: u64,
    /// Set from a run's start until it has reached its target.
    #[serde(rename = "unfinished")]
    pub pending_target: Option<RunTarget>,
    /// The [`RunTarget::index_document_count`] of the last completed run.
    #[serde(rename = "whole")]
    pub index_target_count: Option<u64>,
    /// Identifies the file list that `checkpoint.file_index` refers to.
    #[serde(rename = "listing")]
    pub list_fingerprint: Option<ListFingerprint>,
    /// Wrapping sum of the id hashes of all submitted records. `None` if an earlier release submitted some.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id_digest: Option<u32>,
    /// The same sum for the checkpoint's file alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file_id_digest: Option<u32>,
    /// The index's uuid and history when this was saved. A snapshot restore changes one of them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub index_identity: Option<String>,
}

impl PartitionState {
    /// The digests exist only if they cover the partition from its first record.
    pub fn begin_digests(&mut self) {
        if self.counts.submitted_count == 0 {
            (self.id_digest, self.file_id_digest) = (Some(0), Some(0));
        }
    }

    /// Whether the node has exactly `counts.document_count` documents of this partition.
    pub fn has_exact_count(&self) -> bool {
        self.max_document_count <= self.counts.document_count && self.counts.unconfirmed_count == 0
    }

    /// Returns `max_document_count`, but at least the acknowledged count.
    pub fn get_count_upper_bound(&self) -> u64 {
        self.max_document_count.max(self.counts.document_count)
    }

    /// Returns the lower bound of the partition's documents on the node.
    pub fn min_document_count(&self) -> u64 {
        self.counts.document_count - self.counts.unconfirmed_count
    }
}
