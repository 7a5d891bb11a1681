//! Resolves `--partition` against the variables of job schedulers.

use anyhow::{Result, anyhow, bail, ensure};

use crate::cli::settings::Settings;
use crate::cli::values::BoundedNumber;
use crate::state_store::TargetRequest;

/// The task index of a Kubernetes indexed Job and of a Slurm job array.
const PARTITION_VARIABLES: [&str; 2] = ["JOB_COMPLETION_INDEX", "SLURM_ARRAY_TASK_ID"];

/// `name` is the index or the build that has `partition_count` partitions.
pub fn resolve_partition(
    settings: &Settings,
    flag_value: Option<BoundedNumber<0, 1023>>,
    name: &str,
    partition_count: u32,
    request: TargetRequest,
) -> Result<u32> {
    // An index with one partition ignores the scheduler's variables.
    let scheduler_value = PARTITION_VARIABLES
        .iter()
        .filter(|_| partition_count > 1)
        .find_map(|variable| Some((variable, settings.get_variable(variable)?)));
    let partition = match (flag_value, scheduler_value) {
        (Some(flag_value), _) => flag_value.0 as u32,
        (None, Some((variable, value))) => {
            value.parse().map_err(|_| anyhow!("{variable} is {value:?}, which is not a partition number"))?
        }
        (None, None) if partition_count == 1 => 0,
        (None, None) => bail!("{name} has {partition_count} partitions; select one with --partition, from 0"),
    };
    ensure!(
        partition < partition_count,
        "{name} has no partition {partition}: it has {partition_count}, numbered from 0"
    );
    ensure!(
        partition_count == 1 || !matches!(request, TargetRequest::TargetSize(_)),
        "--target-size measures the whole index while nothing writes to it, but {name} has {partition_count} \
         partitions. Measure the size per document on an index with one partition, and use --doc-total"
    );
    Ok(partition)
}

/// Returns the partition that the option or a scheduler selects, before the partition count is known.
pub fn find_requested_partition(settings: &Settings, flag_value: Option<BoundedNumber<0, 1023>>) -> Option<String> {
    let find_variable = || PARTITION_VARIABLES.iter().find_map(|variable| settings.get_variable(variable));
    flag_value.map(|number| number.0.to_string()).or_else(find_variable)
}
