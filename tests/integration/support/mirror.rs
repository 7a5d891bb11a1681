//! Fixtures for the `mirror` commands: an upstream source, and a `mirror serve` process.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::time::Duration;

use super::command::{Command, RunningCommand};
use super::corpus::{COLLECTION, Corpus};
use super::http::{Response, send_request};
use super::sandbox::Sandbox;
use super::source_server::SourceServer;
use super::warc::Compression;

/// An HTTP source with a corpus, and a sandbox whose directory `mirror` is the `--data-dir` of `mirror` commands.
pub struct MirrorFixture {
    pub corpus: Corpus,
    pub source: SourceServer,
    pub sandbox: Sandbox,
}

impl MirrorFixture {
    pub fn new(corpus: Corpus) -> Self {
        Self { source: SourceServer::new(corpus.directory()), corpus, sandbox: Sandbox::new() }
    }

    /// Serves one file of 3 MB.
    pub fn with_large_file() -> Self {
        Self::new(Corpus::generate(1, 1000, 3000, Compression::PerRecordStored))
    }

    pub fn fetch_collection(&self, options: &str) -> Command {
        let source = self.source.format_source_options();
        self.sandbox
            .build_command(&format!("mirror fetch --collection {COLLECTION} --data-dir mirror {source} {options}"))
    }

    /// Starts an empty mirror with this source as its upstream.
    pub fn start_mirror(&self) -> MirrorProcess {
        let command = self.sandbox.build_command("mirror serve --data-dir mirror --upstream https");
        MirrorProcess::start(command.env("VESIRO_INDEXER_HTTPS_URL", &self.source.url))
    }

    /// Returns whether each corpus file exists in the mirror directory, and asserts that those that do are identical.
    #[track_caller]
    pub fn check_mirrored_files(&self) -> Vec<bool> {
        let is_mirrored = |file_index| {
            let mirrored_bytes = fs::read(self.sandbox.get_path("mirror").join(Corpus::format_key(file_index)));
            mirrored_bytes
                .inspect(|mirrored_bytes| {
                    assert!(*mirrored_bytes == self.corpus.read_file(file_index), "file {file_index} differs")
                })
                .is_ok()
        };
        (0..self.corpus.files.len()).map(is_mirrored).collect()
    }
}

/// A `mirror serve` process on a free loopback port, which is killed on drop.
pub struct MirrorProcess {
    pub address: String,
    _process: RunningCommand,
}

impl MirrorProcess {
    pub fn start(command: Command) -> Self {
        let mut process = command.args("--listen 127.0.0.1:0").spawn();
        process.wait_until("the mirror prints its URL", |process| process.read_stdout().ends_with('\n'));
        Self { address: process.read_stdout().trim().replace("http://", ""), _process: process }
    }

    pub fn serve_directory(directory: &Path, sandbox: &Sandbox) -> Self {
        Self::start(sandbox.build_command("mirror serve --data-dir").arg(directory))
    }

    pub fn try_get_object(&self, key: &str, headers: &[(&str, &str)]) -> Result<Response, ureq::Error> {
        send_request("GET", &format!("http://{}/{key}", self.address), headers, &[])
    }

    pub fn get_object(&self, key: &str, headers: &[(&str, &str)]) -> Response {
        self.try_get_object(key, headers).unwrap()
    }

    /// Sends a GET request for `path` without normalising it, and leaves the response unread.
    pub fn send_raw_request(&self, path: &str) -> TcpStream {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        write!(stream, "GET /{path} HTTP/1.1\r\nHost: mirror\r\n\r\n").unwrap();
        stream
    }
}

pub fn read_status_code(stream: &mut TcpStream) -> u16 {
    let mut line = [0; "HTTP/1.1 200".len()];
    stream.read_exact(&mut line).unwrap();
    str::from_utf8(&line[9..]).unwrap().parse().unwrap()
}
