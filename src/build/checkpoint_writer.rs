//! Owns the [`BuildState`] of a running build, and saves it at an interval and at each finished segment set.

use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};

use super::inversion_sink::InversionSink;
use super::state::BuildState;
use super::workspace::Workspace;
use crate::collection::FileList;
use crate::pipeline::{CheckpointDelta, CheckpointStore};
use crate::threads::ThreadLimitError;

/// Bounds the work that a kill loses. A shorter build never has to write its runs to the disk.
const SAVE_INTERVAL: Duration = Duration::from_secs(15);

pub struct CheckpointWriter {
    pub workspace: Arc<Workspace>,
    pub state: BuildState,
    saved_at: Instant,
    /// Syncing the runs can take seconds, in which the pipeline continues.
    running_save: Option<JoinHandle<Result<()>>>,
}

impl CheckpointWriter {
    pub fn new(workspace: Workspace, state: BuildState) -> Self {
        Self { workspace: workspace.into(), state, saved_at: Instant::now(), running_save: None }
    }

    pub fn save_state(&mut self) -> Result<()> {
        self.wait_for_save()?;
        self.saved_at = Instant::now();
        self.workspace.save_state(&self.state)
    }

    pub fn start_save_if_due(&mut self) -> Result<()> {
        if self.saved_at.elapsed() >= SAVE_INTERVAL {
            self.wait_for_save()?;
            let (workspace, state) = (self.workspace.clone(), self.state.clone());
            let thread = std::thread::Builder::new().name("save".into()).spawn(move || workspace.save_state(&state));
            (self.running_save, self.saved_at) = (Some(thread.map_err(ThreadLimitError::new)?), Instant::now());
        }
        Ok(())
    }

    fn wait_for_save(&mut self) -> Result<()> {
        self.running_save
            .take()
            .map_or(Ok(()), |thread| thread.join().map_err(|_| anyhow!("the checkpoint thread panicked"))?)
    }
}

/// Adds what the pipeline acknowledges to the open set.
pub struct OpenSetStore<'a> {
    pub writer: &'a mut CheckpointWriter,
    pub sink: &'a InversionSink<'a>,
    pub files: &'a FileList,
    /// Whether the files are the user's own, which can change.
    pub is_local: bool,
}

impl CheckpointStore for OpenSetStore<'_> {
    fn save(&mut self, delta: &CheckpointDelta, _: u64) -> Result<()> {
        let (workspace, open_set) = (&self.writer.workspace, &mut self.writer.state.open_set);
        // Changed as copies, so that a failure leaves the state consistent.
        let (mut end, mut run_log, mut logged_count) = (open_set.end.clone(), open_set.run_log, 0);
        while logged_count < delta.counts.document_count {
            let batch = self.sink.take_first_batch();
            logged_count += batch.ids.len() as u64;
            end.id_log.append_entries(&workspace.id_log, batch.ids)?;
            run_log.append_entries(&workspace.run_log, batch.runs)?;
            open_set.segments.clear();
        }
        end.invalid_record_log.append_entries(&workspace.invalid_record_log, delta.list_invalid_records(self.files))?;
        let completed_files = delta.advance_state(&mut end.input, self.files);
        end.input.max_document_count = end.document_count();
        (open_set.end, open_set.run_log) = (end, run_log);
        if self.is_local {
            let sizes = completed_files.into_iter().map(|(file_index, file)| (file_index, file.size));
            self.writer.state.completed_file_sizes.extend(sizes);
        }
        self.writer.start_save_if_due()
    }
}
