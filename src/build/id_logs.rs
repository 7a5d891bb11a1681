//! Reads the id logs of all partitions, when a target is published. `id_logs` has the end of each partition's log.

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};

use super::context::BuildContext;
use super::log_file::LogPosition;
use super::workspace::ID_LOG_NAME;
use crate::id_set::IdSet;
use crate::pipeline::compute_id_hash;
use crate::snapshot::OutputDirectory;

const SAMPLE_ID_COUNT: u64 = 200;

/// Returns the ids that `index restore` reads back, from every partition.
pub fn sample_ids(output: &OutputDirectory, id_logs: &[LogPosition]) -> Result<Vec<String>> {
    let count_per_partition = SAMPLE_ID_COUNT.div_ceil(id_logs.len() as u64);
    let logs = id_logs.iter().enumerate();
    let samples =
        logs.map(|(partition, log)| log.sample_entries(&get_log_path(output, partition), count_per_partition));
    Ok(samples.collect::<Result<Vec<_>>>()?.concat())
}

/// Fails if two partitions have the same id. Each partition has already removed its own duplicates.
pub fn ensure_unique_ids(context: BuildContext, id_logs: &[LogPosition], document_count: u64) -> Result<()> {
    let (options, progress) = (context.options, context.progress());
    let visit_ids = |partition: usize, visit: &mut dyn FnMut(String) -> Result<()>| {
        id_logs[partition].visit_entries(&get_log_path(&options.output, partition), visit)
    };
    progress.set_totals(document_count, 0);
    let mut id_set = IdSet::new(options.output.get_partition_path(options.partition), options.resources.id_set_bytes);
    for partition in 0..id_logs.len() {
        visit_ids(partition, &mut |id| {
            if !id_set.insert(compute_id_hash(&id))? {
                for earlier_partition in 0..partition {
                    visit_ids(earlier_partition, &mut |earlier_id| {
                        ensure!(
                            earlier_id != id,
                            "the partitions {earlier_partition} and {partition} both have a document with the id \
                             {id:?}, so they cannot form one index. Remove the repeated input, or build without \
                             --partitions"
                        );
                        Ok(())
                    })?;
                }
                bail!("the id {id:?} is twice in the log of partition {partition}; build into a new --output");
            }
            progress.advance(1, 0);
            Ok(context.archives.context.cancellation.ensure_not_cancelled()?)
        })?;
    }
    Ok(())
}

fn get_log_path(output: &OutputDirectory, partition: usize) -> PathBuf {
    output.get_partition_path(partition as u32).join(ID_LOG_NAME)
}
