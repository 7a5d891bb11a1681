//! Adds a run to the history if it fails before its first checkpoint, for example because the node is unreachable.
//! Otherwise `index status --check` would judge the index by the run before it.

use anyhow::{Error, Result};
use jiff::Timestamp;

use crate::cancellation::CancellationToken;
use crate::index::managed_index::IndexSelector;
use crate::node::Node;
use crate::state_store::{IndexRecord, RunConflict, RunOutcome, RunRecord, StateStore, TargetRequest, index_tables};

pub struct StartAttempt<'a> {
    /// `None` for a dry run, which is never recorded.
    pub store: Option<&'a StateStore>,
    pub node: &'a Node,
    pub started: Timestamp,
    pub request: TargetRequest,
    /// Returns the partition of this run in an index, or `None` if the options select none.
    pub select_partition: &'a dyn Fn(&IndexRecord) -> Option<u32>,
    pub cancellation: &'a CancellationToken,
}

impl StartAttempt<'_> {
    /// Does nothing if the run is in the history already. After a lock conflict, the lock's holder is the last run.
    pub fn record_failure(&self, selector: &IndexSelector, error: &Error) {
        if let Some(store) = self.store.filter(|_| !error.is::<RunConflict>())
            && let Err(save_error) = self.append_run(store, selector, error)
        {
            log::debug!("cannot save the run's outcome: {save_error:#}");
        }
    }

    fn append_run(&self, store: &StateStore, selector: &IndexSelector, error: &Error) -> Result<()> {
        let records = match selector {
            IndexSelector::Name(name) => index_tables::find_indices_by_name(store, name, &self.node.url().to_string())?,
            IndexSelector::Uuid(uuid) => Vec::from_iter(index_tables::find_index(store, uuid)?),
        };
        for record in records {
            let Some(partition) = (self.select_partition)(&record) else { continue };
            let last_run = index_tables::list_latest_runs(store, &record, partition, 1)?.pop();
            if last_run.is_none_or(|run| run.started < self.started) {
                let _lock = store.lock_partition(&record.uuid, partition, &record.index_name)?;
                let mut run = RunRecord { started: self.started, ..RunRecord::start(partition, self.request) };
                run.end(RunOutcome::from_run_error(error, self.cancellation.get_cause(), 0));
                index_tables::append_run(store, &record.uuid, &run)?;
            }
        }
        Ok(())
    }
}
