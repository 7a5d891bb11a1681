//! Identifies a process, so that another one on the same machine can check whether it is still running.

use std::{fmt, fs};

use jiff::Timestamp;
use rustix::io::Errno;
use rustix::process::{Pid, test_kill_process};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct ProcessId {
    host: String,
    pid: u32,
    #[serde(rename = "since")]
    created_at: Timestamp,
    /// The boot id and the PID namespace, within which `pid` is meaningful.
    namespace: Option<String>,
    /// Distinguishes a later process with the same `pid`.
    start_ticks: Option<String>,
}

impl ProcessId {
    pub fn get_current() -> Self {
        let (host, pid) = (get_host_name(), std::process::id());
        let start_ticks = read_process_stat(pid).map(|(_, start_ticks)| start_ticks);
        Self { host, pid, created_at: Timestamp::now(), namespace: read_namespace(), start_ticks }
    }

    pub fn pid(&self) -> u32 {
        self.pid
    }

    /// Returns `None` if the process is on another machine, in another container, or hidden from this user.
    pub fn is_running(&self) -> Option<bool> {
        self.namespace.as_ref().filter(|_| self.namespace == read_namespace())?;
        match read_process_stat(self.pid) {
            Some((is_zombie, start_ticks)) => Some(!is_zombie && self.start_ticks.as_ref()? == &start_ticks),
            None => (test_kill_process(Pid::from_raw(self.pid.try_into().ok()?)?) == Err(Errno::SRCH)).then_some(false),
        }
    }
}

impl fmt::Display for ProcessId {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "process {} on {}, since {:.0}", self.pid, self.host, self.created_at)
    }
}

pub fn get_host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

/// Returns `None` if `/proc` is missing or belongs to another PID namespace.
fn read_namespace() -> Option<String> {
    fs::read_link("/proc/self").ok().filter(|pid| pid.as_os_str() == &*std::process::id().to_string())?;
    let boot_id = fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
    Some(format!("{} {}", boot_id.trim(), fs::read_link("/proc/self/ns/pid").ok()?.display()))
}

/// Returns whether the process is a zombie, and its start time: fields 3 and 22 of proc_pid_stat(5).
fn read_process_stat(pid: u32) -> Option<(bool, String)> {
    let text = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let mut fields = text.rsplit_once(')')?.1.split_whitespace();
    Some((fields.next()? == "Z", fields.nth(18)?.to_owned()))
}
