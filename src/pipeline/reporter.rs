//! Reports a run to the user: the progress phase and its totals, `waiting_on`, the counters of the final line, and
//! warnings for invalid records and undecodable bodies.

use std::time::{Duration, Instant};

use log::Level;

use super::config::{Limit, PipelineConfig};
use super::delta::{CheckpointDelta, InvalidRecord};
use crate::progress::{Counter, ProgressUnit};

const MAX_INVALID_RECORD_WARNINGS: u64 = 100;
const MAX_UNDECODABLE_BODY_WARNINGS: u64 = 10;
/// Limits the calls of `InputSet::get_size`, which may be a system call.
const MIN_WAITING_ON_INTERVAL: Duration = Duration::from_millis(100);

pub struct Reporter<'a> {
    config: &'a PipelineConfig<'a>,
    invalid_count: u64,
    undecodable_count: u64,
    waiting_on_updated_at: Option<Instant>,
}

impl<'a> Reporter<'a> {
    /// Begins the progress phase. Its unit is that of the limit, or input bytes if there is none.
    pub fn begin_phase(config: &'a PipelineConfig<'a>, total_input_bytes: Option<u64>) -> Self {
        let (unit, total_items, total_bytes) = match config.limit {
            Limit::Documents(count) => (ProgressUnit::Items, count, 0),
            Limit::Bytes(bytes) => (ProgressUnit::Bytes, 0, bytes),
            Limit::None => (ProgressUnit::Bytes, count_files_to_read(config), total_input_bytes.unwrap_or(0)),
        };
        config.progress.begin_phase(config.phase, unit, total_items, total_bytes);
        Self { config, invalid_count: 0, undecodable_count: 0, waiting_on_updated_at: None }
    }

    pub fn report_total_input(&self, total_input_bytes: Option<u64>) {
        if self.config.limit == Limit::None {
            self.config.progress.set_totals(count_files_to_read(self.config), total_input_bytes.unwrap_or(0));
        }
    }

    /// `awaited_file_index` is set while the run waits for input. `in_flight_file_index` is the first file of the
    /// oldest in-flight batch.
    pub fn report_waiting_on(&mut self, awaited_file_index: Option<usize>, in_flight_file_index: Option<usize>) {
        if self.waiting_on_updated_at.is_some_and(|updated_at| updated_at.elapsed() < MIN_WAITING_ON_INTERVAL) {
            return;
        }
        self.waiting_on_updated_at = Some(Instant::now());
        let PipelineConfig { inputs, sink, progress, .. } = self.config;
        let awaited_file_index = awaited_file_index.filter(|&file_index| file_index < inputs.file_count());
        if let Some(file_index) =
            awaited_file_index.or(in_flight_file_index.filter(|_| inputs.reports_progress_by_file()))
        {
            progress.set_waiting_on_file(&inputs.get_name(file_index), inputs.get_size(file_index));
        } else if !inputs.reports_progress_by_file() {
            progress.set_waiting_on(sink.config().name);
        }
    }

    pub fn report_acknowledged(&mut self, acknowledged: &CheckpointDelta) {
        if self.config.logs_invalid_records {
            acknowledged.invalid_records.iter().for_each(|record| self.log_invalid_record(record));
            for &(file_index, offset) in &acknowledged.undecodable_bodies {
                self.log_undecodable_body(file_index, offset);
            }
        }
        let progress = self.config.progress;
        progress.add_to_counter(Counter::Records, acknowledged.counts.document_count);
        progress.add_to_counter(Counter::InvalidRecords, acknowledged.counts.invalid_count);
        progress.add_to_counter(Counter::Filtered, acknowledged.counts.filtered_count);
        progress.add_to_counter(Counter::UndecodableBodies, acknowledged.undecodable_bodies.len() as u64);
    }

    fn log_invalid_record(&mut self, InvalidRecord { file_index, offset, id, reason, .. }: &InvalidRecord) {
        self.invalid_count += 1;
        let id = id.as_ref().map_or(String::new(), |id| format!(", id {id}"));
        log::log!(
            if self.invalid_count <= MAX_INVALID_RECORD_WARNINGS { Level::Warn } else { Level::Debug },
            "junk in {} at offset {offset}{id}: {reason}",
            self.config.inputs.get_name(*file_index)
        );
        if self.invalid_count == MAX_INVALID_RECORD_WARNINGS {
            log::warn!("further junk is logged only at RUST_LOG=vesiro_indexer=debug");
        }
    }

    fn log_undecodable_body(&mut self, file_index: usize, offset: u64) {
        self.undecodable_count += 1;
        log::log!(
            if self.undecodable_count <= MAX_UNDECODABLE_BODY_WARNINGS { Level::Warn } else { Level::Debug },
            "the body in {} at offset {offset} is declared as text but cannot be decoded; its document has no body",
            self.config.inputs.get_name(file_index)
        );
        if self.undecodable_count == MAX_UNDECODABLE_BODY_WARNINGS {
            log::warn!("further undecodable bodies are logged only at RUST_LOG=vesiro_indexer=debug");
        }
    }
}

fn count_files_to_read(config: &PipelineConfig) -> u64 {
    config.inputs.file_count().saturating_sub(config.start.file_index) as u64
}
