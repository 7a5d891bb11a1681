//! The `finalize-refresh` phase: verifies the uuid of each dataset's index, and makes its documents durable and
//! searchable.

use anyhow::{Result, anyhow};
use rayon::prelude::*;

use crate::autoindex::context::RunContext;
use crate::autoindex::model::JournalState;
use crate::node::{IdentityChange, IndexIdentity};
use crate::progress::ProgressUnit;

pub fn refresh_indices(context: RunContext, state: &JournalState) -> Result<()> {
    let (indices, progress) = (context.indices, &context.options.progress);
    progress.begin_phase("finalize-refresh", ProgressUnit::Items, state.datasets.len() as u64, 0);
    for (name, dataset) in &state.datasets {
        let (index, identity) =
            (indices.get(name), IndexIdentity::from_uuid(dataset.uuid.as_deref().unwrap_or_default()));
        let info = identity.verify(indices.get_info(name)?).map_err(|change| {
            let cleanup = if matches!(change, IdentityChange::Deleted) { "" } else { "delete that index and " };
            anyhow!("the index {} {change}; {cleanup}run the same command again", index.name())
        })?;
        index.flush_if_async(&info)?;
    }
    state.datasets.par_iter().try_for_each(|(name, _)| indices.get(name).refresh().map(|()| progress.advance(1, 0)))
}
