//! The sequence of one `index restore` run: check, register the repository, restore, verify and unregister.
//!
//! The repository's name depends only on the index's name. While it is registered, a restore is unfinished, and the
//! same command continues it.

use anyhow::{Context, Result, anyhow, bail};
use serde_json::json;
use xxhash_rust::xxh3::xxh3_64;

use super::monitor::{RecoveryMonitor, RestoreFailed};
use super::node_check::{RepositoryLocation, check_nodes_for_restore};
use crate::build::describe_unfinished_partitions;
use crate::cancellation::{CancellationToken, Cancelled};
use crate::mirror::MirrorServer;
use crate::node::snapshot::{Repository, is_restore_unfinished, list_archived_settings};
use crate::node::{Index, send_with_replica_count};
use crate::progress::{Counter, Progress, ProgressUnit};
use crate::snapshot::{BuildSpec, INDEX_NAME, Manifest, OutputDirectory};
use crate::threads::spawn_thread;

pub struct RestoreOptions {
    pub output: OutputDirectory,
    /// Selects the snapshot. `None` selects the largest.
    pub document_count: Option<u64>,
    pub replica_count: Option<u32>,
    pub location: RepositoryLocation,
    /// The address at which this process serves `output`.
    pub listen_address: Option<String>,
}

/// Returns the new index's uuid.
pub fn run(
    index: &Index,
    options: &RestoreOptions,
    progress: &Progress,
    cancellation: &CancellationToken,
) -> Result<String> {
    let (spec, manifest) = select_snapshot(options)?;
    options.output.ensure_complete(&manifest)?;
    check_nodes_for_restore(index.node(), spec.node_version, &options.location)?;
    if let Some(address) = &options.listen_address {
        let server = MirrorServer::bind_repository(&options.output.path, address)?;
        spawn_thread("repository", move || drop(server.run()))?;
    }
    let (name, shard_count) = (index.name(), spec.index_spec.number_of_shards);
    let repository = Repository::new(index.node(), &format!("vesiro-restore-{:016x}", xxh3_64(name.as_bytes())));
    let monitor = RecoveryMonitor { index, shard_count, size_bytes: manifest.size_bytes, progress, cancellation };
    let replica_count = options.replica_count.or(Some(spec.index_spec.number_of_replicas).filter(|count| *count > 0));
    let restore = Restore { index, options, manifest: &manifest, repository: &repository, replica_count };

    let result = match index.get_info()? {
        None => restore.start().and_then(|()| monitor.wait_for_primaries()),
        Some(info) if info.meta == manifest.meta && repository.is_registered()? => {
            log::info!("continuing the unfinished restore of {name}");
            match monitor.wait_for_primaries() {
                // The earlier run may have been the server of the repository.
                Err(error) if error.is::<RestoreFailed>() && is_restore_unfinished(index)? => {
                    index.delete().and_then(|()| restore.start()).and_then(|()| monitor.wait_for_primaries())
                }
                result => result,
            }
        }
        Some(_) => {
            // The index may have been restored by a killed run, and changed since.
            let _ = repository.unregister();
            bail!("the index {name} already exists, and is never replaced; delete it, or choose another --index-name");
        }
    };
    if let Err(error) = result {
        if (error.is::<RestoreFailed>() || error.is::<Cancelled>()) && is_restore_unfinished(index)? {
            index.delete()?;
        }
        if index.get_info().is_ok_and(|info| info.is_none()) {
            repository.unregister()?;
        }
        return Err(error);
    }
    let info = index.get_info()?.with_context(|| format!("{name} was deleted as soon as it was restored"))?;
    if let Some(settings) = list_archived_settings(index) {
        log::warn!(
            "the node has ignored these invalid settings of --index-body: {settings}. Set them with \
             PUT /{name}/_settings"
        );
    }
    // Unregistered only after the check has a result, so that the same command repeats an interrupted check.
    let mismatch = restore.find_mismatch(progress)?;
    repository.unregister()?;
    if let Some(message) = mismatch {
        bail!(message);
    }
    progress.set_counter(Counter::Records, manifest.document_count);
    progress.set_counter(Counter::Total, manifest.document_count);
    Ok(info.uuid)
}

fn select_snapshot(options: &RestoreOptions) -> Result<(BuildSpec, Manifest)> {
    let (output, path) = (&options.output, options.output.path.display());
    let spec = output.read_spec()?.with_context(|| format!("{path} is not the --output of a `build`; check --from"))?;
    let counts = output.list_snapshot_counts()?;
    let manifest =
        options.document_count.or(counts.last().copied()).map(|count| output.read_manifest(count)).transpose()?;
    let unfinished = describe_unfinished_partitions(output, &spec)?;
    match (manifest.flatten(), options.document_count) {
        (Some(manifest), None) if unfinished.is_some() => {
            let count = manifest.document_count;
            log::warn!(
                "restoring the largest finished snapshot, of {count} documents: {}",
                unfinished.unwrap_or_default()
            );
            Ok((spec, manifest))
        }
        (Some(manifest), _) => Ok((spec, manifest)),
        (None, Some(count)) if !counts.is_empty() => Err(anyhow!(
            "{path} has no snapshot of {count} documents, only of {counts:?}{}",
            unfinished.map_or(String::new(), |description| format!("; {description}"))
        )),
        (None, _) => Err(anyhow!(
            "{path} has no finished snapshot: {}. Run that `build` command again",
            unfinished.unwrap_or("the last step of the build has failed or was interrupted".into())
        )),
    }
}

struct Restore<'a> {
    index: &'a Index,
    options: &'a RestoreOptions,
    manifest: &'a Manifest,
    repository: &'a Repository,
    replica_count: Option<u32>,
}

impl Restore<'_> {
    fn start(&self) -> Result<()> {
        let result = self.repository.register(&self.options.location.build_definition()).and_then(|()| {
            send_with_replica_count(self.replica_count, |count| {
                let settings = json!({"index.number_of_replicas": count});
                self.repository.start_restore(&self.manifest.snapshot_name, INDEX_NAME, self.index, settings)
            })
        });
        let actual_meta = self.index.get_info()?.map(|info| info.meta);
        match result {
            // A retry after a lost response finds the index existing.
            _ if actual_meta.as_ref() == Some(&self.manifest.meta) => Ok(()),
            Ok(()) => self.index.delete().and(Err(anyhow!(
                "the nodes read another build than the one in --from; check --node-path or --repository-url, and that \
                 their copy is current"
            ))),
            result => result.context(match self.options.location {
                RepositoryLocation::Directory(_) => {
                    "cannot start the restore. Check that the user of every node can read all of the directory, at the \
                     path of --node-path"
                }
                RepositoryLocation::Url(_) => {
                    "cannot start the restore. Check that every node can reach --repository-url"
                }
            }),
        }
    }

    /// Compares the count and a sample of ids with the manifest, and describes the first difference.
    fn find_mismatch(&self, progress: &Progress) -> Result<Option<String>> {
        let (name, Manifest { document_count, sample_ids, .. }) = (self.index.name(), self.manifest);
        progress.begin_phase("finalize-count", ProgressUnit::None, 0, 0);
        let live_count = self.index.count_documents()?;
        if live_count != *document_count {
            return Ok(Some(format!(
                "{name} contains {live_count} documents, and the snapshot has {document_count}: another client has \
                 written to it"
            )));
        }
        progress.begin_phase("finalize-verify", ProgressUnit::Items, sample_ids.len() as u64, 0);
        let addresses: Vec<_> = sample_ids.iter().map(|id| json!({"_id": id}).to_string()).collect();
        let existence = self.index.check_documents_exist(addresses.iter().map(String::as_bytes))?;
        let missing_count = existence.iter().filter(|exists| !**exists).count();
        progress.advance(sample_ids.len() as u64, 0);
        Ok((missing_count > 0).then(|| {
            format!(
                "{missing_count} of {} documents cannot be read back by their id; delete {name}, and use `index populate`",
                existence.len()
            )
        }))
    }
}
