//! A command builder, and a handle to the running process that captures its stdout and stderr.

use std::ffi::OsStr;
use std::fs;
use std::path::Path;
use std::process::{self, Child, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::NamedTempFile;

use super::command_output::CommandOutput;
use super::timeout::wait_until;

/// Built by `Sandbox`, which sets the environment and the working directory.
#[must_use]
pub struct Command(pub(super) process::Command);

impl Command {
    /// Appends `arguments`, split at whitespace.
    pub fn args(mut self, arguments: &str) -> Self {
        self.0.args(arguments.split_whitespace());
        self
    }

    pub fn arg(mut self, argument: impl AsRef<OsStr>) -> Self {
        self.0.arg(argument);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.0.env(name, value);
        self
    }

    pub fn current_dir(mut self, directory: impl AsRef<Path>) -> Self {
        self.0.current_dir(directory);
        self
    }

    pub fn spawn(mut self) -> RunningCommand {
        // Files instead of pipes, because the process would block on a full pipe.
        let (stdout, stderr) = (NamedTempFile::new().unwrap(), NamedTempFile::new().unwrap());
        self.0.stdin(Stdio::null()).stdout(stdout.reopen().unwrap()).stderr(stderr.reopen().unwrap());
        let arguments: Vec<_> = self.0.get_args().map(OsStr::to_string_lossy).collect();
        RunningCommand {
            arguments: arguments.join(" "),
            child: self.0.spawn().unwrap(),
            read_stdout: stdout,
            read_stderr: stderr,
        }
    }

    #[track_caller]
    pub fn run(self) -> CommandOutput {
        self.spawn().wait()
    }

    #[track_caller]
    pub fn assert_success(self) -> CommandOutput {
        self.run().assert_exit_code(0)
    }

    /// Asserts a peak resident set below 300 MB after five progress lines. The caller must have stalled the node.
    #[cfg(target_os = "linux")]
    #[track_caller]
    pub fn assert_bounded_memory_while_stalled(self) {
        let mut run = self.args("--progress-interval 1").spawn();
        run.wait_until("five progress lines are printed", |run| run.read_stderr().matches("phase=index").count() > 4);
        let status = std::fs::read_to_string(format!("/proc/{}/status", run.pid())).unwrap();
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
        assert!(peak.trim_end_matches("kB").trim().parse::<u64>().unwrap() < 300_000, "peak resident set: {peak}");
    }
}

/// A child process, which is killed on drop.
pub struct RunningCommand {
    arguments: String,
    child: Child,
    read_stdout: NamedTempFile,
    read_stderr: NamedTempFile,
}

impl RunningCommand {
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn read_stdout(&self) -> String {
        read_utf8_lossy(&self.read_stdout)
    }

    pub fn read_stderr(&self) -> String {
        read_utf8_lossy(&self.read_stderr)
    }

    pub fn has_exited(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    /// Polls `condition`, and panics if the process exits before it is true.
    #[track_caller]
    pub fn wait_until(&mut self, description: &str, mut condition: impl FnMut(&Self) -> bool) {
        wait_until(description, || self.has_exited() || condition(self));
        assert!(
            !self.has_exited() || condition(self),
            "the process exited while waiting until {description}:\n{}",
            self.read_stderr()
        );
    }

    #[track_caller]
    pub fn wait_for_stderr(&mut self, text: &str) {
        self.wait_until(&format!("stderr contains {text:?}"), |running| running.read_stderr().contains(text));
    }

    pub fn send_signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// Sends `SIGKILL`. The output has an exit code only if the process had already exited.
    pub fn kill(mut self) -> CommandOutput {
        self.child.kill().unwrap();
        self.wait()
    }

    #[track_caller]
    pub fn wait(mut self) -> CommandOutput {
        wait_until(&format!("`{}` exits", self.arguments), || self.has_exited());
        CommandOutput {
            arguments: self.arguments.clone(),
            exit_code: self.child.wait().unwrap().code(),
            stdout: self.read_stdout(),
            stderr: self.read_stderr(),
        }
    }
}

impl Drop for RunningCommand {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("stderr of `{}`:\n{}", self.arguments, self.read_stderr());
        }
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn read_utf8_lossy(file: &NamedTempFile) -> String {
    String::from_utf8_lossy(&fs::read(file).unwrap()).into_owned()
}
