//! The exit code and output of a finished command, with parsers and assertions that print all of it on failure.

use std::fmt;

use serde_json::Value;

pub struct CommandOutput {
    pub arguments: String,
    /// `None` if a signal terminated the process.
    pub exit_code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

/// The `key=value` pairs of an `xerj-progress` or `xerj-done` line, in order.
#[derive(Debug)]
pub struct ProgressLine(pub Vec<(String, String)>);

impl ProgressLine {
    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.iter().find(|(name, _)| name == key).map(|(_, value)| value.as_str())
    }

    #[track_caller]
    pub fn get_text(&self, key: &str) -> &str {
        self.get(key).unwrap_or_else(|| panic!("no {key} in {self:?}"))
    }

    #[track_caller]
    pub fn get_number(&self, key: &str) -> f64 {
        self.get_text(key).parse().unwrap_or_else(|_| panic!("{key} is not a number in {self:?}"))
    }
}

impl CommandOutput {
    #[track_caller]
    pub fn assert_exit_code(self, code: i32) -> Self {
        assert!(self.exit_code == Some(code), "expected exit code {code} from {self}");
        self
    }

    /// Accepts exit code 1 or 2, for errors that may be classified as runtime or usage errors.
    #[track_caller]
    pub fn assert_failure(self) -> Self {
        assert!(matches!(self.exit_code, Some(1 | 2)), "expected a failure from {self}");
        self
    }

    /// Asserts the exit code, and the `ok`, `exit` and `reason` values of the `xerj-done` line.
    #[track_caller]
    pub fn assert_exit(self, code: i32, reason: &str) -> Self {
        self.assert_exit_code(code)
            .assert_counters(&format!("ok={} exit={code} reason={reason}", code == 0 || code == 3))
    }

    /// Asserts that the `xerj-done` line contains each of the space-separated `key=value` `pairs`.
    #[track_caller]
    pub fn assert_counters(self, pairs: &str) -> Self {
        let done_line = self.parse_done_line();
        for (key, value) in parse_pairs(pairs).0 {
            assert!(done_line.get(&key) == Some(&value), "expected {key}={value} from {self}");
        }
        self
    }

    /// Asserts that stderr contains each of `fragments`, ignoring case.
    #[track_caller]
    pub fn assert_stderr_contains(self, fragments: &[&str]) -> Self {
        let stderr = self.stderr.to_lowercase();
        for fragment in fragments {
            assert!(stderr.contains(&fragment.to_lowercase()), "expected {fragment:?} from {self}");
        }
        self
    }

    #[track_caller]
    pub fn assert_output_excludes(self, text: &str) -> Self {
        assert!(!self.stderr.contains(text) && !self.stdout.contains(text), "did not expect {text:?} from {self}");
        self
    }

    #[track_caller]
    pub fn parse_done_line(&self) -> ProgressLine {
        let mut lines = self.parse_lines_with_prefix("xerj-done ");
        let is_last = self.stderr.lines().last().is_some_and(|line| line.starts_with("xerj-done "));
        assert!(lines.len() == 1 && is_last, "expected one xerj-done line, at the end of stderr, from {self}");
        lines.remove(0)
    }

    pub fn parse_progress_lines(&self) -> Vec<ProgressLine> {
        self.parse_lines_with_prefix("xerj-progress ")
    }

    pub fn list_phases(&self) -> Vec<String> {
        let mut phases: Vec<_> =
            self.parse_progress_lines().iter().map(|line| line.get_text("phase").to_owned()).collect();
        phases.dedup();
        phases
    }

    #[track_caller]
    pub fn parse_json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("stdout is not JSON ({error}) in {self}"))
    }

    pub fn parse_json_lines(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// Parses stdout as a `_bulk` body, and returns the id and the document of each operation.
    pub fn parse_documents(&self) -> Vec<(String, Value)> {
        let parse_id = |action: &Value| action["create"]["_id"].as_str().unwrap().to_owned();
        self.parse_json_lines().chunks(2).map(|pair| (parse_id(&pair[0]), pair[1].clone())).collect()
    }

    pub fn parse_ids(&self) -> Vec<String> {
        self.parse_documents().into_iter().map(|(id, _)| id).collect()
    }

    fn parse_lines_with_prefix(&self, prefix: &str) -> Vec<ProgressLine> {
        self.stderr.lines().filter_map(|line| line.strip_prefix(prefix)).map(parse_pairs).collect()
    }
}

fn parse_pairs(text: &str) -> ProgressLine {
    let pairs =
        text.split(' ').map(|pair| pair.split_once('=').unwrap_or_else(|| panic!("no `=` in {pair:?} of {text:?}")));
    ProgressLine(pairs.map(|(key, value)| (key.to_owned(), value.to_owned())).collect())
}

impl fmt::Display for CommandOutput {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self { arguments, exit_code: code, stdout, stderr } = self;
        write!(formatter, "`{arguments}`, exit code {code:?}\n-- stdout\n{stdout:.2000}\n-- stderr\n{stderr}")
    }
}
