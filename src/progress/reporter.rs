//! The handle through which a command updates its phase, progress and counters, and the timer that prints them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender, bounded};
use indexmap::IndexMap;
use parking_lot::Mutex;

use super::counter::Counter;
use super::format::{ExitStatus, format_bytes};
use super::meter::{Meter, ProgressSnapshot, ProgressUnit};
use super::mode::OutputStyle;
use super::statistics::Statistics;
use super::{console, format};
use crate::threads::{ThreadLimitError, spawn_thread};

const INITIAL_COUNTERS: [(Counter, u64); 2] = [(Counter::Files, 0), (Counter::Records, 0)];

/// Clones share the same state.
#[derive(Clone)]
pub struct Progress {
    shared: Arc<SharedProgress>,
    updates_counters: bool,
}

struct SharedProgress {
    style: OutputStyle,
    interval: Duration,
    start_time: Instant,
    state: Mutex<ProgressState>,
    statistics: Mutex<Statistics>,
}

struct ProgressState {
    meter: Meter,
    waiting_on: Option<String>,
    counters: BTreeMap<Counter, u64>,
    /// The ended phases by name, in order of their first start.
    phase_times: IndexMap<&'static str, Duration>,
    report_listener: Option<Sender<()>>,
    is_silent: bool,
}

impl Progress {
    /// Begins the `starting` phase.
    pub fn start(style: OutputStyle, interval: Option<Duration>) -> Self {
        let interval = interval.unwrap_or(Duration::from_secs(if style == OutputStyle::Bar { 1 } else { 5 }));
        let progress = Self::new(style, interval);
        progress.print_report(&mut progress.shared.state.lock());
        progress
    }

    /// Returns a channel that has a message after each report, also if the report is not printed.
    pub fn subscribe_to_reports(&self) -> Receiver<()> {
        let (sender, receiver) = bounded(1);
        self.shared.state.lock().report_listener = Some(sender);
        receiver
    }

    /// Spawns the thread that prints a report at each interval.
    pub fn spawn_timer(&self) -> Result<(), ThreadLimitError> {
        if self.shared.style == OutputStyle::Silent && self.shared.state.lock().report_listener.is_none() {
            return Ok(());
        }
        let progress = self.clone();
        spawn_thread("progress", move || {
            loop {
                std::thread::sleep(progress.shared.interval);
                progress.print_report(&mut progress.shared.state.lock());
            }
        })
    }

    /// Returns a handle for auxiliary work that reports its phase, but does not add to the counters or the statistics.
    pub fn without_counters(&self) -> Self {
        Self { updates_counters: false, ..self.clone() }
    }

    /// Returns an independent handle that prints nothing, for auxiliary work that must not replace the current phase.
    pub fn new_silent() -> Self {
        Self::new(OutputStyle::Silent, Duration::ZERO)
    }

    fn new(style: OutputStyle, interval: Duration) -> Self {
        let start_time = Instant::now();
        let counters = INITIAL_COUNTERS.into();
        let state = ProgressState {
            meter: Meter::new("starting", ProgressUnit::None, start_time),
            waiting_on: None,
            counters,
            phase_times: IndexMap::new(),
            report_listener: None,
            is_silent: false,
        };
        Self {
            shared: Arc::new(SharedProgress {
                style,
                interval,
                start_time,
                state: Mutex::new(state),
                statistics: Mutex::default(),
            }),
            updates_counters: true,
        }
    }

    /// Ends the current phase and reports the new one. Pass 0 for an unknown total.
    pub fn begin_phase(&self, name: &'static str, unit: ProgressUnit, total_item_count: u64, total_bytes: u64) {
        let mut state = self.shared.state.lock();
        let now = Instant::now();
        let ended = state.meter.take_snapshot(now, self.shared.interval);
        *state.phase_times.entry(ended.phase).or_default() += ended.phase_elapsed;
        state.meter = Meter::new(name, unit, now);
        state.meter.set_totals(total_item_count, total_bytes);
        state.waiting_on = None;
        self.print_report(&mut state);
    }

    pub fn set_totals(&self, item_count: u64, byte_count: u64) {
        self.shared.state.lock().meter.set_totals(item_count, byte_count);
    }

    pub fn advance(&self, item_count: u64, byte_count: u64) {
        self.shared.state.lock().meter.advance(item_count, byte_count, Instant::now());
    }

    /// Sets the `waiting_on` key of the following reports.
    pub fn set_waiting_on(&self, subject: &str) {
        self.shared.state.lock().waiting_on = Some(subject.into());
    }

    pub fn set_waiting_on_file(&self, path: &str, size: Option<u64>) {
        let name = path.rsplit('/').next().unwrap_or(path);
        self.set_waiting_on(&size.map_or(name.into(), |size| format!("{name}({})", format_bytes(size as f64))));
    }

    /// Adds to a counter of the final line. An `amount` of 0 does not create the counter.
    pub fn add_to_counter(&self, counter: Counter, amount: u64) {
        if amount > 0 && self.updates_counters {
            *self.shared.state.lock().counters.entry(counter).or_default() += amount;
        }
    }

    /// Sets a counter, which the final line then includes even if `value` is 0.
    pub fn set_counter(&self, counter: Counter, value: u64) {
        self.shared.state.lock().counters.insert(counter, value);
    }

    /// Restores the initial counters, for a command that runs its job repeatedly.
    pub fn reset_counters(&self) {
        self.shared.state.lock().counters = INITIAL_COUNTERS.into();
    }

    pub fn get_counter(&self, counter: Counter) -> u64 {
        self.shared.state.lock().counters.get(&counter).copied().unwrap_or(0)
    }

    pub fn list_counters(&self) -> BTreeMap<Counter, u64> {
        self.shared.state.lock().counters.clone()
    }

    /// Does nothing on a handle from [`Self::without_counters`].
    pub fn update_statistics(&self, update: impl FnOnce(&mut Statistics)) {
        if self.updates_counters {
            self.with_statistics(update);
        }
    }

    pub fn with_statistics<T>(&self, access: impl FnOnce(&mut Statistics) -> T) -> T {
        access(&mut self.shared.statistics.lock())
    }

    /// Returns the state of the current phase.
    pub fn take_snapshot(&self) -> ProgressSnapshot {
        self.shared.state.lock().meter.take_snapshot(Instant::now(), self.shared.interval)
    }

    /// Returns the total time of each phase up to now, in order of their first start.
    pub fn list_phase_times(&self) -> IndexMap<&'static str, Duration> {
        let mut state = self.shared.state.lock();
        let current = state.meter.take_snapshot(Instant::now(), self.shared.interval);
        let mut phase_times = state.phase_times.clone();
        *phase_times.entry(current.phase).or_default() += current.phase_elapsed;
        phase_times
    }

    pub fn elapsed(&self) -> Duration {
        self.shared.start_time.elapsed()
    }

    /// Suppresses further progress reports. Log messages are still printed.
    pub fn stop_reports(&self) {
        self.shared.state.lock().is_silent = true;
    }

    /// Prints the final line. Nothing is written to stderr afterwards, not even by a second call.
    pub fn finish(&self, status: ExitStatus) {
        let counters = &self.shared.state.lock().counters;
        console::close_console(match self.shared.style {
            OutputStyle::Silent => None,
            OutputStyle::Json => Some(format::format_done_json(status, self.elapsed(), counters)),
            OutputStyle::Bar | OutputStyle::Plain => Some(format::format_done_line(status, self.elapsed(), counters)),
        });
    }

    /// Takes the locked `state`, so that reports are printed in order.
    fn print_report(&self, state: &mut ProgressState) {
        let snapshot = state.meter.take_snapshot(Instant::now(), self.shared.interval);
        let report =
            format::ProgressReport { snapshot, elapsed: self.elapsed(), waiting_on: state.waiting_on.as_deref() };
        match self.shared.style {
            _ if state.is_silent => {}
            OutputStyle::Silent => {}
            OutputStyle::Bar => console::draw_bar(report.format_bar()),
            OutputStyle::Plain => {
                console::print_line(&format!("xerj-bar {}\n{}", report.format_bar(), report.format_pairs()))
            }
            OutputStyle::Json => console::print_line(&report.format_json()),
        }
        if let Some(listener) = &state.report_listener {
            // A full channel has a message that the listener has yet to act on.
            let _ = listener.try_send(());
        }
    }
}
