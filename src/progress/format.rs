//! Formats progress reports and the final line, as the `xerj-*` text lines or as JSON. The keys are a documented
//! interface.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::time::Duration;

use serde_json::{Value, json};

use super::counter::Counter;
use super::meter::{ProgressSnapshot, ProgressUnit};

const BAR_WIDTH: usize = 24;

/// The `ok`, `exit` and `reason` keys of the final line.
#[derive(Clone, Copy)]
pub struct ExitStatus {
    pub ok: bool,
    pub code: u8,
    pub reason: &'static str,
}

pub struct ProgressReport<'a> {
    pub snapshot: ProgressSnapshot,
    pub elapsed: Duration,
    pub waiting_on: Option<&'a str>,
}

impl ProgressReport<'_> {
    pub fn format_bar(&self) -> String {
        let snapshot = &self.snapshot;
        let filled_width = (snapshot.percent.unwrap_or(0.0) / 100.0 * BAR_WIDTH as f64) as usize;
        let percent = snapshot.percent.map_or("--".into(), |percent| format!("{:.1}", floor_to_tenth(percent)));
        let mut bar = format!(
            "[{}{}] {percent}% | {}",
            "#".repeat(filled_width),
            "-".repeat(BAR_WIDTH - filled_width),
            snapshot.phase
        );
        let mut append_part = |text: String| bar += &format!(" | {text}");
        match (snapshot.items.done, snapshot.items.total) {
            (0, 0) => {}
            (done, 0) => append_part(format!("{done} items")),
            (done, total) => append_part(format!("{done}/{total} items")),
        }
        match (snapshot.rate, snapshot.unit) {
            (Some(rate), ProgressUnit::Bytes) => append_part(format!("{}/s", format_bytes(rate))),
            (Some(rate), _) => append_part(format!("{rate:.0}/s")),
            (None, _) => {}
        }
        match snapshot.eta_seconds {
            Some(seconds) => append_part(format!("eta {}", format_duration(seconds))),
            None if snapshot.eta_quality == "stalled" => {
                append_part(format!("stalled for {}", format_duration(snapshot.since_progress.as_secs_f64())));
            }
            None => append_part("eta unknown".into()),
        }
        if let Some(subject) = self.waiting_on {
            append_part(format!("waiting on {}", escape_value(subject)));
        }
        bar
    }

    /// Returns the `xerj-progress` line of `key=value` pairs.
    pub fn format_pairs(&self) -> String {
        let snapshot = &self.snapshot;
        let format_number = |value: Option<f64>| value.map_or("unknown".into(), |value| format!("{value:.1}"));
        let mut line = format!(
            "xerj-progress phase={} basis={} pct={} items={}/{} bytes={}/{} rate={} eta_s={} eta_quality={} \
             since_progress_s={:.1} phase_elapsed_s={:.1} elapsed_s={:.1}",
            snapshot.phase,
            self.get_unit_name(),
            format_number(snapshot.percent.map(floor_to_tenth)),
            snapshot.items.done,
            snapshot.items.total,
            snapshot.bytes.done,
            snapshot.bytes.total,
            format_number(snapshot.rate),
            format_number(snapshot.eta_seconds),
            snapshot.eta_quality,
            snapshot.since_progress.as_secs_f64(),
            snapshot.phase_elapsed.as_secs_f64(),
            self.elapsed.as_secs_f64(),
        );
        if let Some(subject) = self.waiting_on {
            line += &format!(" waiting_on={}", escape_value(subject));
        }
        line
    }

    pub fn format_json(&self) -> String {
        let snapshot = &self.snapshot;
        json!({
            "event": "progress",
            "phase": snapshot.phase,
            "basis": self.get_unit_name(),
            "pct": snapshot.percent.map(floor_to_tenth),
            "items_done": snapshot.items.done,
            "items_total": snapshot.items.total,
            "bytes_done": snapshot.bytes.done,
            "bytes_total": snapshot.bytes.total,
            "rate": snapshot.rate.map(round_to_tenth),
            "eta_s": snapshot.eta_seconds.map(round_to_tenth),
            "eta_quality": snapshot.eta_quality,
            "since_progress_s": round_to_tenth(snapshot.since_progress.as_secs_f64()),
            "phase_elapsed_s": round_to_tenth(snapshot.phase_elapsed.as_secs_f64()),
            "elapsed_s": round_to_tenth(self.elapsed.as_secs_f64()),
            "waiting_on": self.waiting_on,
            "bar": self.format_bar(),
        })
        .to_string()
    }

    fn get_unit_name(&self) -> &'static str {
        match self.snapshot.unit {
            ProgressUnit::Bytes => "bytes",
            ProgressUnit::Items => "items",
            ProgressUnit::None => "none",
        }
    }
}

pub fn format_done_line(
    ExitStatus { ok, code, reason }: ExitStatus,
    wall_time: Duration,
    counters: &BTreeMap<Counter, u64>,
) -> String {
    let prefix = format!("xerj-done ok={ok} exit={code} reason={reason} wall={:.1}s", wall_time.as_secs_f64());
    counters.iter().fold(prefix, |line, (counter, value)| format!("{line} {}={value}", counter.key()))
}

pub fn format_done_json(
    ExitStatus { ok, code, reason }: ExitStatus,
    wall_time: Duration,
    counters: &BTreeMap<Counter, u64>,
) -> String {
    let mut object = json!({"event": "done", "ok": ok, "exit": code, "reason": reason});
    object["wall_s"] = round_to_tenth(wall_time.as_secs_f64()).into();
    for (counter, &value) in counters {
        object[counter.key()] = Value::from(value);
    }
    object.to_string()
}

/// Rounds down, so that 100.0 means finished.
fn floor_to_tenth(value: f64) -> f64 {
    (value * 10.0 + 1e-9).floor() / 10.0
}

fn round_to_tenth(value: f64) -> f64 {
    (value * 10.0).round() / 10.0
}

/// Percent-encodes the characters that could split a `key=value` pair or a line. Other non-ASCII characters are
/// unchanged.
fn escape_value(name: &str) -> String {
    let mut escaped = String::new();
    for character in name.chars() {
        if character.is_whitespace() || character.is_control() || matches!(character, '=' | '%') {
            for byte in character.encode_utf8(&mut [0; 4]).bytes() {
                let _ = write!(escaped, "%{byte:02X}");
            }
        } else {
            escaped.push(character);
        }
    }
    escaped
}

/// Uses decimal units and no space, as in `71.0MB`.
pub fn format_bytes(bytes: f64) -> String {
    bytesize::ByteSize(bytes as u64).display().si().to_string().replace(' ', "").replace('k', "K")
}

/// Uses the two largest units, as in `2h05m`.
pub fn format_duration(seconds: f64) -> String {
    match seconds.round() as u64 {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        seconds @ ..86_400 => format!("{}h{:02}m", seconds / 3600, seconds / 60 % 60),
        seconds => format!("{}d{:02}h", seconds / 86_400, seconds / 3600 % 24),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escape_value_encodes_separators_and_line_breaks() {
        assert_eq!(escape_value("für a=1%\nxerj-done\u{2028}"), "für%20a%3D1%25%0Axerj-done%E2%80%A8");
    }
}
