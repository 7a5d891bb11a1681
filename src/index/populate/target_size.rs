//! `--target-size`: loads documents in rounds, and between them measures the size that the index has after a merge.
//!
//! The store size overstates it: unmerged segments contain a recovery copy of each document, and repeat each other's
//! terms. So a clone, which retains no history, is force-merged and measured.

use anyhow::{Context, Result, bail};
use serde_json::json;

use super::context::PopulateContext;
use super::loader::Loader;
use crate::index::scratch::get_scratch_index;
use crate::index::setting_override::{REPLICAS_SETTING, clone_with_write_block};
use crate::node::{BulkRequest, Index, ItemResult, segments, send_with_replica_count};
use crate::pipeline::Limit;
use crate::progress::format_bytes;

/// The documented relative error of the final size.
pub const MAX_SIZE_ERROR: f64 = 0.05;
/// The rounds end when the size is at most this fraction below the target.
const STOP_TOLERANCE: f64 = 0.02;
/// The first round sends this fraction of the target, which is safe unless the analyzer multiplies the size by 8.
const FIRST_ROUND_RATIO: f64 = 1.0 / 8.0;
/// Below `FINAL_ROUND_THRESHOLD` of the target, a round aims only at this fraction of it.
const INTERMEDIATE_TARGET_RATIO: f64 = 0.85;
const FINAL_ROUND_THRESHOLD: f64 = INTERMEDIATE_TARGET_RATIO - 0.15;
const MAX_GROWTH_PER_ROUND: u64 = 16;
/// Above this size per shard the size ratio is stable and a merge is slow, so the rest is extrapolated.
pub const MAX_MEASURED_SHARD_BYTES: u64 = 4 << 30;
/// With this many filler operations per shard, routing by id gives every shard at least one.
pub const FILLERS_PER_SHARD: u64 = 20;

#[derive(Clone, Copy, Default)]
struct Measurement {
    sent_bytes: u64,
    merged_bytes: u64,
}

/// The end of each round is saved in `loader.target`, so that a rerun measures at the same documents.
pub fn load_to_size(context: PopulateContext, loader: &mut Loader, target_bytes: u64) -> Result<()> {
    let (managed, name) = (context.managed, context.managed.name());
    let initial_count = loader.writer.state.counts.document_count;
    let mut is_first_round = loader.target.next_measurement_bytes.is_none();
    if is_first_round && managed.metadata.reached_size == Some((target_bytes, initial_count)) {
        log::info!("{name} has this size already, with {initial_count} documents");
        return Ok(());
    }
    let shard_count = managed.info.get_numeric_setting("number_of_shards").unwrap_or(1);
    let mut previous = Measurement::default();
    let final_size = loop {
        let start_bytes = loader.writer.state.counts.submitted_bytes;
        if let Some(end_bytes) = loader.target.next_measurement_bytes.filter(|&end_bytes| end_bytes > start_bytes) {
            loader.load(Limit::Bytes(end_bytes - start_bytes))?;
        }
        if loader.target.is_extrapolated {
            break format!("an estimated {}", format_bytes(target_bytes as f64));
        }
        let counts = loader.writer.state.counts;
        let merged_bytes = match counts.submitted_bytes {
            0 => 0,
            _ => measure_merged_size(context, shard_count, counts.document_count)?,
        };
        let target_fraction = merged_bytes as f64 / target_bytes as f64;
        if target_fraction > 1.0 + MAX_SIZE_ERROR {
            loader.writer.state.pending_target = None;
            bail!(
                "{name} {} {} after a merge, more than --target-size {}, and no documents are removed. Raise the target, \
                 or create a new index",
                if is_first_round { "already takes" } else { "cannot reach so small a size exactly: it takes" },
                format_bytes(merged_bytes as f64),
                format_bytes(target_bytes as f64)
            );
        } else if target_fraction >= 1.0 - STOP_TOLERANCE {
            break format_bytes(merged_bytes as f64);
        }
        let current = Measurement { sent_bytes: counts.submitted_bytes, merged_bytes };
        let (round_bytes, is_extrapolated) =
            plan_round(previous, current, target_bytes, shard_count * MAX_MEASURED_SHARD_BYTES);
        loader.target.next_measurement_bytes = Some(current.sent_bytes + round_bytes.max(1));
        loader.target.is_extrapolated = is_extrapolated;
        loader.save_target()?;
        (previous, is_first_round) = (current, false);
    };
    let document_count = loader.writer.state.counts.document_count;
    managed.update_metadata(|metadata| metadata.reached_size = Some((target_bytes, document_count)))?;
    log::info!("{name} takes {final_size} once merged; --doc-total {document_count} builds the same index");
    Ok(())
}

/// Returns the bytes to send in the next round, and whether the run ends after it without a measurement.
fn plan_round(previous: Measurement, current: Measurement, target_bytes: u64, max_measured_bytes: u64) -> (u64, bool) {
    let is_extrapolated = current.merged_bytes >= max_measured_bytes * 3 / 4;
    let round_target_bytes =
        match is_extrapolated || current.merged_bytes as f64 / target_bytes as f64 >= FINAL_ROUND_THRESHOLD {
            true => target_bytes,
            false => ((target_bytes as f64 * INTERMEDIATE_TARGET_RATIO) as u64)
                .min(max_measured_bytes)
                .min(MAX_GROWTH_PER_ROUND * current.merged_bytes),
        };
    let round_bytes = match current.sent_bytes {
        0 => target_bytes.min(max_measured_bytes) as f64 * FIRST_ROUND_RATIO,
        _ => (round_target_bytes - current.merged_bytes) as f64 / compute_size_ratio(previous, current),
    };
    (round_bytes as u64, is_extrapolated)
}

/// Returns the merged bytes per additional sent byte. Growth of 10% or less is too noisy, and the average is used.
fn compute_size_ratio(previous: Measurement, current: Measurement) -> f64 {
    let is_significant = current.merged_bytes > previous.merged_bytes + previous.merged_bytes / 10;
    let base = if is_significant { previous } else { Measurement::default() };
    (current.merged_bytes - base.merged_bytes) as f64 / (current.sent_bytes - base.sent_bytes) as f64
}

fn measure_merged_size(context: PopulateContext, shard_count: u64, document_count: u64) -> Result<u64> {
    let managed = context.managed;
    let result = context.run_phase("measure", 1, || {
        get_scratch_index(managed.node(), managed.uuid(), 0).run_and_delete(|clone| {
            send_with_replica_count(None, |replica_count| {
                // An ingest pipeline could reject or drop the fillers.
                let mut settings = json!({"index.default_pipeline": "_none", "index.final_pipeline": "_none"});
                settings[REPLICAS_SETTING] = replica_count.into();
                clone_with_write_block(managed, clone, settings)
            })?;
            force_merge_clone(clone, shard_count)?;
            segments::get_total_segment_size(clone)
        })
    });
    let merged_bytes =
        result.context("cannot measure the index through a clone, which --target-size requires; use --doc-total")?;
    log::info!("{document_count} documents take {} once merged", format_bytes(merged_bytes as f64));
    Ok(merged_bytes)
}

fn force_merge_clone(clone: &Index, shard_count: u64) -> Result<()> {
    // A force merge does not rewrite a shard's only segment, so each shard gets a second one, of empty documents.
    let document_count = (FILLERS_PER_SHARD * shard_count) as usize;
    let body: String =
        (0..document_count).map(|number| format!("{{\"create\":{{\"_id\":\"filler {number}\"}}}}\n{{}}\n")).collect();
    let parts = [body.as_bytes()];
    let body = clone.node().encode_body(&parts);
    // The request is not retried, so it gets an extended timeout.
    let response =
        BulkRequest { index: Some(clone.name()), body, document_count, expect_continue: false, timeout_count: 2 }
            .send(clone.node())?;
    for result in response.results {
        if let ItemResult::Failed(error) = result {
            bail!("the node rejected a filler document in {}: {error}", clone.name());
        }
    }
    clone.try_refresh()?;
    clone.flush()?;
    segments::force_merge(clone, 1)?;
    clone.flush()
}
