//! Measures the CPU time, wall time, peak memory and per-thread CPU time of a child process.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use wait4::{ResUse, Wait4};

use crate::corpus::Corpus;

/// `cpu_seconds` is the sum of user and system time.
#[derive(Clone, Copy)]
pub struct Timing {
    pub cpu_seconds: f64,
    pub wall_seconds: f64,
}

impl Timing {
    /// For work that is not one child process, whose CPU time is unknown: both fields are `seconds`.
    pub fn from_wall_seconds(seconds: f64) -> Self {
        Self { cpu_seconds: seconds, wall_seconds: seconds }
    }
}

pub struct ResourceProfile {
    pub timing: Timing,
    /// The peak resident set size, including memory-mapped pages.
    pub peak_mib: u64,
    /// The fraction of the CPU time used by the threads of each name.
    pub cpu_fractions: BTreeMap<String, f64>,
}

fn spawn_without_stdout(command: &mut Command) -> Child {
    command.stdout(Stdio::null()).spawn().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"))
}

pub fn time_command(command: &mut Command) -> Timing {
    let started_at = Instant::now();
    let exit = spawn_without_stdout(command).wait4().unwrap();
    compute_timing(command, &exit, started_at)
}

fn compute_timing(command: &Command, exit: &ResUse, started_at: Instant) -> Timing {
    assert!(exit.status.success(), "{command:?} failed");
    Timing {
        cpu_seconds: (exit.rusage.utime + exit.rusage.stime).as_secs_f64(),
        wall_seconds: started_at.elapsed().as_secs_f64(),
    }
}

/// Polls `/proc` while the command runs, because the `ru_maxrss` of `wait4` includes the parent's peak.
pub fn profile_command(command: &mut Command) -> ResourceProfile {
    let (started_at, mut child) = (Instant::now(), spawn_without_stdout(command));
    let (mut peak_kib, mut thread_times) = (0, HashMap::new());
    let parse_first_number = |text: &str| text.split_whitespace().next()?.parse::<u64>().ok();
    let timing = loop {
        if let Some(exit) = child.try_wait4().unwrap() {
            break compute_timing(command, &exit, started_at);
        }
        let status = fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
        peak_kib = status.split_once("VmHWM:").and_then(|(_, rest)| parse_first_number(rest)).unwrap_or(peak_kib);
        for task in fs::read_dir(format!("/proc/{}/task", child.id())).into_iter().flatten().flatten() {
            let read_task_file = |name| fs::read_to_string(task.path().join(name)).ok();
            if let Some((name, nanoseconds)) =
                read_task_file("comm").zip(read_task_file("schedstat").and_then(|text| parse_first_number(&text)))
            {
                thread_times.insert(task.file_name(), (name.trim().to_owned(), nanoseconds as f64));
            }
        }
        std::thread::sleep(Duration::from_millis(10));
    };
    let (total_nanoseconds, mut cpu_fractions) =
        (thread_times.values().map(|(_, nanoseconds)| nanoseconds).sum::<f64>(), BTreeMap::new());
    thread_times
        .into_values()
        .for_each(|(name, nanoseconds)| *cpu_fractions.entry(name).or_default() += nanoseconds / total_nanoseconds);
    ResourceProfile { timing, peak_mib: peak_kib >> 10, cpu_fractions }
}

pub fn compute_median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// Times `libdeflate-gunzip -t` on `corpus`: decompression without any other work.
pub fn measure_inflate_baseline(corpus: &Corpus) -> Timing {
    let mut command = Command::new("libdeflate-gunzip");
    assert!(
        Command::new("libdeflate-gunzip").arg("-V").output().is_ok(),
        "install libdeflate-gunzip (Debian: libdeflate-tools)"
    );
    time_command(command.arg("-t").args(&corpus.keys).current_dir(&corpus.directory))
}
