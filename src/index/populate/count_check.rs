//! The checks at the end of a run: compares the live count with the stored counts, and reads back a sample of ids.

use anyhow::{Result, ensure};

use super::checkpoint_writer::CheckpointWriter;
use super::context::PopulateContext;
use crate::cancellation::Cancelled;
use crate::index::id_check::{IdChecker, RepairMode};
use crate::node::{IndexInfo, NodeError, count};
use crate::state_store::PartitionState;

const REPAIR_HINT: &str = "`index verify --repair` sends the missing ones again";

pub struct CountChecker<'a> {
    context: PopulateContext<'a>,
    live_count: Option<u64>,
}

impl<'a> CountChecker<'a> {
    pub fn new(context: PopulateContext<'a>) -> Self {
        Self { context, live_count: None }
    }

    /// The whole index's count, if it was read after the last document was sent.
    pub fn live_count(&self) -> Option<u64> {
        self.live_count
    }

    /// Called before further documents are sent.
    pub fn clear_live_count(&mut self) {
        self.live_count = None;
    }

    /// Compares the live count with the state in `writer`, and corrects that state. Returns true if unconfirmed
    /// documents have turned out to be duplicate ids, which lowers the partition's document count.
    pub fn reconcile_count(&mut self, writer: &mut CheckpointWriter) -> Result<bool> {
        let (managed, name) = (self.context.managed, self.context.managed.name());
        // Read before the count, which therefore includes all documents that `metadata` accounts for.
        let (metadata, info) = managed.read_metadata()?;
        let Some(mut live_count) = self.read_live_count(&writer.state, &info)? else { return Ok(false) };
        let (expected_count, min_count) = (writer.state.counts.document_count, writer.state.min_document_count());
        let other_count = metadata.sum_other_min_counts(self.context.options.partition);
        if live_count < other_count + expected_count && info.has_async_translog() {
            log::warn!("the node has lost documents that were not flushed; sending them again");
            self.check_all_ids_exist(writer, RepairMode::Missing)?;
            live_count = self.read_live_count(&writer.state, &managed.read_metadata()?.1)?.unwrap_or(live_count);
        }
        if managed.is_partitioned() {
            ensure!(
                live_count >= min_count,
                "{name} contains {live_count} documents, fewer than the {min_count} of this partition; {REPAIR_HINT}"
            );
            // The target is reached, so all documents that earlier runs have sent lie before the checkpoint.
            writer.state.max_document_count = expected_count;
            return Ok(false);
        }
        ensure!(
            live_count <= expected_count,
            "{name} contains {live_count} documents, not {expected_count}: another client has written to it. \
             `index verify` lists the surplus ids"
        );
        if live_count < expected_count {
            // With --dedupe, duplicates are expected, and reading all input again would double the work.
            let are_duplicates = live_count >= min_count
                && (managed.spec().document_spec.filters.dedupe.is_some()
                    || self.check_all_ids_exist(writer, RepairMode::Off)?);
            let pipelines = managed.info.describe_pipelines();
            let other_cause =
                pipelines.map_or(String::new(), |names| format!(", or moved by an ingest pipeline ({names})"));
            ensure!(
                are_duplicates,
                "{name} contains {live_count} documents, not {expected_count}: some were deleted or lost{other_cause}. \
                 {REPAIR_HINT}"
            );
            writer.record_duplicates(expected_count - live_count)?;
        }
        (writer.state.counts.unconfirmed_count, writer.state.max_document_count) = (0, live_count);
        Ok(live_count != expected_count)
    }

    /// Checks the count of a run that was cancelled or ran out of input. A failed request is ignored.
    pub fn verify_partial_count(&mut self, state: &PartitionState) -> Result<()> {
        let result = self.context.managed.read_metadata().and_then(|(_, info)| self.read_live_count(state, &info));
        let live_count = match result {
            Ok(Some(live_count)) => live_count,
            Err(error) if !error.is::<Cancelled>() && !error.is::<NodeError>() => return Err(error),
            _ => return Ok(()),
        };
        let (name, min_count) = (self.context.managed.name(), state.min_document_count());
        ensure!(
            live_count >= min_count,
            "{name} contains {live_count} documents, not {min_count}: some were deleted or lost. {REPAIR_HINT}"
        );
        Ok(())
    }

    /// In the partition that finishes last, compares the live count with the sum over all partitions.
    pub fn verify_total_count(&mut self) -> Result<()> {
        let PopulateContext { managed, options, .. } = self.context;
        if !managed.is_partitioned() {
            return Ok(());
        }
        let (metadata, info) = managed.read_metadata()?;
        let states = &metadata.partition_states;
        let are_counts_exact = !info.has_async_translog() && states.values().all(PartitionState::has_exact_count);
        if !metadata.have_all_partitions_finished() || (!options.should_verify && are_counts_exact) {
            return Ok(());
        }
        let expected_count: u64 = states.values().map(|state| state.counts.document_count).sum();
        let live_count = count::count_acknowledged(&managed.index, expected_count)?;
        self.live_count = Some(live_count);
        // A count mismatch is inconclusive if another partition has started a run concurrently.
        ensure!(
            live_count == expected_count || managed.read_metadata()?.0.partition_states != *states,
            "{} contains {live_count} documents, but its partitions have indexed {expected_count}. `index verify` finds \
             the cause",
            managed.name()
        );
        Ok(())
    }

    /// Checks that the documents at `addresses` exist, unless `--no-verify` is given.
    pub fn verify_sample(&self, addresses: &[Vec<u8>]) -> Result<()> {
        if !self.context.options.should_verify {
            return Ok(());
        }
        let existence = self.context.run_phase("finalize-verify", addresses.len(), || {
            self.context.managed.index.check_documents_exist(addresses.iter().map(Vec::as_slice))
        })?;
        let missing_count = existence.iter().filter(|exists| !**exists).count();
        ensure!(
            missing_count == 0,
            "{missing_count} of {} documents that the node acknowledged cannot be read back; {REPAIR_HINT}",
            existence.len()
        );
        Ok(())
    }

    /// Refreshes and counts, as far as the options and `state` require. Returns `None` if it has not counted.
    /// `info` comes from `read_metadata`, whose identity check prevents requests to a recreated index.
    fn read_live_count(&mut self, state: &PartitionState, info: &IndexInfo) -> Result<Option<u64>> {
        let context @ PopulateContext { managed, options, .. } = self.context;
        let index = &managed.index;
        // Flushes before counting, so that the count covers durable documents only.
        index.flush_if_async(info)?;
        let must_count = options.should_verify
            || info.has_async_translog()
            || (!managed.is_partitioned() && !state.has_exact_count());
        let is_refreshed = (must_count || options.should_refresh)
            && context.run_phase("finalize-refresh", 1, || index.try_refresh())?;
        let count_documents = || match is_refreshed {
            true => index.count_documents(),
            false => count::poll_count(index, state.counts.document_count),
        };
        // Where a refresh is not permitted, polling is the only way to wait until the documents are searchable.
        let should_count = must_count || (options.should_refresh && !is_refreshed);
        self.live_count = should_count.then(|| context.run_phase("finalize-count", 1, count_documents)).transpose()?;
        Ok(self.live_count)
    }

    /// Distinguishes duplicate ids in the input from lost documents, which lower the count in the same way.
    fn check_all_ids_exist(&self, writer: &CheckpointWriter, repair_mode: RepairMode) -> Result<bool> {
        log::info!("the count is lower than expected; checking every id");
        let PopulateContext { managed, store, archives, options, .. } = self.context;
        let checker =
            IdChecker { managed, store, archives, bulk_options: options.bulk_options, repair_mode, id_hash_file: None };
        Ok(checker.check_partition(options.partition, &writer.files, &writer.state)?.missing_count == 0)
    }
}
