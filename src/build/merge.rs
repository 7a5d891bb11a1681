//! Merges the runs of the open set into one segment for each shard, and moves those into the repository.

use std::collections::HashSet;
use std::fs::{self, File};
use std::path::PathBuf;
use std::sync::atomic::{AtomicU32, Ordering};
use std::thread;

use anyhow::Result;
use parking_lot::Mutex;
use xxhash_rust::xxh3::xxh3_128;

use super::checkpoint_writer::CheckpointWriter;
use super::context::BuildContext;
use super::retention::{ensure_same_content, list_retained_files};
use super::state::{BuildState, SegmentSet, list_shard_files};
use super::workspace::Workspace;
use crate::lucene::{SegmentInfo, format_base36};
use crate::progress::ProgressUnit;
use crate::segment::{Run, SegmentJob, write_segment};
use crate::snapshot::ShardFile;
use crate::threads::{catch_panic, spawn_scoped_thread};

/// Returns the open set with all of its segments. Its runs remain.
pub fn merge_open_set(context: BuildContext, writer: &mut CheckpointWriter) -> Result<SegmentSet> {
    let (options, state, workspace) = (context.options, &writer.state.clone(), &*writer.workspace.clone());
    let (shard_count, mut run_count, mut run_bytes) = (options.shard_count(), 0, 0);
    workspace.visit_runs(state.open_set.run_log, |run| {
        run_count += 1;
        run_bytes += if state.open_set.segments.contains_key(&run.shard) { 0 } else { run.length };
        Ok(())
    })?;
    if run_bytes > 0 {
        context.progress().begin_phase("merge", ProgressUnit::Bytes, 0, run_bytes);
        let document_count = state.open_set.end.document_count() - state.get_open_set_start().document_count();
        let divide = |count: u64| count / u64::from(shard_count);
        let (merge_count, range_memory_bytes) =
            options.resources.plan_merges(shard_count, divide(document_count), divide(run_count));
        let merger = ShardMerger {
            context,
            workspace,
            state,
            retained_files: list_retained_files(options, state)?,
            range_memory_bytes,
        };
        let (next_shard, writer, first_error) = (AtomicU32::new(0), Mutex::new(&mut *writer), Mutex::new(None));
        let merge_shards = || loop {
            let shard = next_shard.fetch_add(1, Ordering::Relaxed);
            if shard >= shard_count || first_error.lock().is_some() {
                return Ok(());
            } else if !state.open_set.segments.contains_key(&shard)
                && let Some(segment) = merger.merge_shard(shard)?
            {
                let mut writer = writer.lock();
                writer.state.open_set.segments.insert(shard, segment);
                writer.start_save_if_due()?;
            }
        };
        thread::scope(|scope| {
            let run_merges =
                || catch_panic(merge_shards).unwrap_or_else(|error| _ = first_error.lock().get_or_insert(error));
            (0..merge_count).try_for_each(|_| spawn_scoped_thread(scope, "merge", run_merges))
        })?;
        first_error.into_inner().map_or(Ok(()), Err)?;
    }
    Ok(SegmentSet { end: state.open_set.end.clone(), segments: writer.state.open_set.segments.clone() })
}

struct ShardMerger<'a> {
    context: BuildContext<'a>,
    workspace: &'a Workspace,
    state: &'a BuildState,
    retained_files: HashSet<PathBuf>,
    range_memory_bytes: u64,
}

impl ShardMerger<'_> {
    /// Returns `None` if the shard has no document in the open set.
    fn merge_shard(&self, shard: u32) -> Result<Option<SegmentInfo>> {
        let (Self { workspace, state, .. }, options, progress) = (self, self.context.options, self.context.progress());
        let (mut offsets, unreported_bytes) = (Vec::new(), std::cell::Cell::new(0));
        workspace.visit_runs(state.open_set.run_log, |run| {
            if run.shard == shard {
                offsets.push(run.offset);
                unreported_bytes.update(|bytes| bytes + run.length);
            }
            Ok(())
        })?;
        if offsets.is_empty() {
            return Ok(None);
        }
        let directory = workspace.get_temporary_path().join(format!("shard-{shard}"));
        fs::create_dir_all(&directory)?;
        // Partitions interleave their segment and sequence numbers, so that none needs the others' counts.
        let (partition, partition_count) = (u64::from(options.partition), u64::from(options.partition_count()));
        let earlier_segments = state.full_sets.iter().filter_map(|set| set.segments.get(&shard));
        let earlier_count: u64 = earlier_segments.map(|segment| u64::from(segment.document_count)).sum();
        let (name, end) =
            (format_base36(state.full_sets.len() as u64 * partition_count + partition), &state.open_set.end);
        let segment = write_segment(&SegmentJob {
            schema: &options.schema,
            runs: &Run::open_all(&workspace.spill_file, &offsets, &options.schema)?,
            codec: options.spec.node_version.select_codec(),
            stored_fields_mode: options.stored_fields_mode,
            output_directory: &directory,
            id: xxh3_128(format!("{shard} {name} {}", end.id_log.format_digest()).as_bytes()),
            name: format!("_{name}"),
            first_sequence_number: earlier_count * partition_count + partition,
            sequence_step: partition_count,
            max_range_memory_bytes: self.range_memory_bytes,
            report_progress: &|byte_count| {
                unreported_bytes.update(|bytes| bytes - byte_count);
                progress.advance(0, byte_count);
                Ok(self.context.archives.context.cancellation.ensure_not_cancelled()?)
            },
        })?;
        let shard_path = options.output.path.join(ShardFile::get_directory(shard));
        fs::create_dir_all(&shard_path)?;
        for file in list_shard_files(options.partition, end.document_count(), &segment) {
            let path = directory.join(&file.info.name);
            if self.retained_files.contains(&ShardFile::get_directory(shard).join(&file.blob_name)) {
                ensure_same_content(&shard_path.join(file.blob_name), &file.info)?;
            } else {
                File::open(&path)?.sync_all()?;
                fs::rename(path, shard_path.join(file.blob_name))?;
            }
        }
        File::open(shard_path)?.sync_all()?;
        progress.advance(0, unreported_bytes.get());
        Ok(Some(segment))
    }
}
