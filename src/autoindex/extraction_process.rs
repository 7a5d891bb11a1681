//! Runs text extractors in a child process, so that a parser that exhausts its memory, stack or time costs one file.
//!
//! The child is this executable. Its stdin is a socket, on which it receives each open file with a JSON line that
//! describes it, and replies with a JSON line. It appends the text to its stdout.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufRead, BufReader, IoSlice, IoSliceMut, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Child, Command, ExitCode, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
    recvmsg, sendmsg,
};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde::Serialize;

use crate::cancellable::run_cancellable;
use crate::cancellation::CancellationToken;
use crate::formats::{self, Extraction, ExtractionError, Extractor};

const WORKER_ARGUMENT: &str = "--extract-text-worker";
const MAX_MEMORY_BYTES: u64 = 2 << 30;
const BASE_CPU_SECONDS: u64 = 20;
const CPU_SECONDS_PER_MIB: u64 = 5;
/// Starting a process takes longer than parsing a small file. A child is replaced once it has worked for this long, so
/// that earlier files use up a negligible part of its limits.
const MAX_BUSY_TIME: Duration = Duration::from_millis(200);
const CONTROL_BYTES: usize = rustix::cmsg_space!(ScmRights(1));

type ExtractionResult = Result<Extraction, ExtractionError>;

/// The child is killed when this is dropped, and exits by itself if this process is killed.
pub struct ExtractionProcess {
    child: Child,
    socket: UnixStream,
    busy_time: Duration,
}

/// Appends the text of `file`, which is at `path`, to `output`. `idle_process` holds the child between the calls for
/// one `output`.
pub fn extract_in_child(
    idle_process: &mut Option<ExtractionProcess>,
    extractor: Extractor,
    file: &File,
    path: &Path,
    output: &File,
    cancellation: &CancellationToken,
) -> ExtractionResult {
    let mut run_child = || -> Result<ExtractionResult> {
        let process = idle_process.take().map_or_else(|| ExtractionProcess::start(output), Ok);
        let mut process = process.context("cannot start a process")?;
        let result = process.extract_text(extractor, file, path, cancellation)?;
        // A parser that failed may have left any state behind.
        let is_healthy = matches!(result, Ok(_) | Err(ExtractionError::NotApplicable));
        *idle_process = (is_healthy && process.busy_time < MAX_BUSY_TIME).then_some(process);
        Ok(result)
    };
    run_child().unwrap_or_else(|error| Err(ExtractionError::Transient(format!("{error:#}"))))
}

impl ExtractionProcess {
    fn start(output: &File) -> io::Result<Self> {
        let (socket, child_socket) = UnixStream::pair()?;
        // Unlike the executable's path, this link survives an upgrade during a long run.
        let mut command = Command::new("/proc/self/exe");
        command.arg(WORKER_ARGUMENT).stdin(OwnedFd::from(child_socket));
        let child = command.stdout(output.try_clone()?).stderr(Stdio::null()).spawn()?;
        Ok(Self { child, socket, busy_time: Duration::ZERO })
    }

    fn extract_text(
        &mut self,
        extractor: Extractor,
        file: &File,
        path: &Path,
        cancellation: &CancellationToken,
    ) -> Result<ExtractionResult> {
        let (started_at, socket) = (Instant::now(), self.socket.try_clone()?);
        send_file(&socket, file)
            .and_then(|()| write_line(&socket, &(extractor, path.as_os_str())))
            .context("cannot pass it to its parser")?;
        // If the child has died, its exit status explains more than the socket's error.
        let reply = run_cancellable(cancellation, move || Ok(read_line(&socket).unwrap_or_default()))?;
        self.busy_time += started_at.elapsed();
        if reply.ends_with('\n') {
            return Ok(serde_json::from_str(&reply)?);
        }
        let status = self.child.wait()?;
        let reason = match status.signal() {
            Some(libc::SIGXCPU) => format!(
                "parsing it exceeds the limit of {BASE_CPU_SECONDS} s of CPU time plus {CPU_SECONDS_PER_MIB} s per MiB"
            ),
            Some(libc::SIGABRT | libc::SIGSEGV | libc::SIGILL) => {
                format!("parsing it exceeds the limit of {} GiB of memory, or the stack", MAX_MEMORY_BYTES >> 30)
            }
            _ => anyhow::bail!("its parser ended with {status}"),
        };
        Ok(Err(ExtractionError::Invalid(reason)))
    }
}

impl Drop for ExtractionProcess {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

/// If this process is such a child, extracts the text of each file that it receives, and returns the exit code.
pub fn run_if_extraction_worker() -> Option<ExitCode> {
    std::env::args_os().nth(1).filter(|argument| argument == WORKER_ARGUMENT)?;
    std::panic::set_hook(Box::new(|_| {}));
    Some(if serve_requests().is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn serve_requests() -> io::Result<()> {
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let mut output = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    let inherited_limits =
        [Resource::Data, Resource::Cpu, Resource::Core].map(|resource| (resource, getrlimit(resource)));
    while let Some(file) = receive_file(&socket)? {
        let (extractor, path): (Extractor, OsString) = serde_json::from_str(&read_line(&socket)?)?;
        let set_limits = || -> io::Result<()> {
            let input_mib = extractor.measure_input(&file, path.as_ref())? >> 20;
            let limits = [MAX_MEMORY_BYTES, BASE_CPU_SECONDS + CPU_SECONDS_PER_MIB * input_mib, 0];
            for ((resource, Rlimit { current, maximum }), limit) in inherited_limits.into_iter().zip(limits) {
                setrlimit(resource, Rlimit { current: Some(current.unwrap_or(limit).min(limit)), maximum })?;
            }
            Ok(())
        };
        let result: ExtractionResult = match set_limits() {
            Ok(()) => {
                formats::extract_text(extractor, &file, path.as_ref(), &mut output, &CancellationToken::default())
            }
            Err(error) => Err(ExtractionError::Transient(error.to_string())),
        };
        write_line(&socket, &result)?;
    }
    Ok(())
}

fn send_file(socket: &UnixStream, file: &File) -> io::Result<()> {
    let (mut space, descriptors) = ([MaybeUninit::uninit(); CONTROL_BYTES], [file.as_fd()]);
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&descriptors));
    // A descriptor needs at least one byte of data.
    sendmsg(socket, &[IoSlice::new(&[0])], &mut control, SendFlags::empty())?;
    Ok(())
}

/// Returns `None` if the socket is closed.
fn receive_file(socket: &UnixStream) -> io::Result<Option<File>> {
    let mut space = [MaybeUninit::uninit(); CONTROL_BYTES];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    recvmsg(socket, &mut [IoSliceMut::new(&mut [0])], &mut control, RecvFlags::empty())?;
    let Some(RecvAncillaryMessage::ScmRights(mut descriptors)) = control.drain().next() else { return Ok(None) };
    Ok(descriptors.next().map(File::from))
}

fn write_line(mut socket: &UnixStream, value: &impl Serialize) -> io::Result<()> {
    socket.write_all((serde_json::to_string(value)? + "\n").as_bytes())
}

/// Requests and replies alternate, so the buffer receives nothing after the line.
fn read_line(socket: &UnixStream) -> io::Result<String> {
    let mut line = String::new();
    BufReader::new(socket).read_line(&mut line).map(|_| line)
}
