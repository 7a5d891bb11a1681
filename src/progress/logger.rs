//! The `log` backend: filters records by `RUST_LOG`, and prints each as one line of text or JSON.

use std::io::{self, Write};

use anyhow::{Result, anyhow};
use log::{Level, LevelFilter, Log, Metadata, Record};
use serde_json::json;
use simplelog::{Config, ConfigBuilder, WriteLogger, format_description};

use super::console;
use super::mode::OutputStyle;
use crate::text::escape_control_characters;

struct Logger {
    filter: env_filter::Filter,
    config: Config,
    is_json: bool,
}

/// `directives` has the syntax of `RUST_LOG`.
pub fn install_logger(directives: &str, style: OutputStyle) -> Result<()> {
    let filter =
        env_filter::Builder::new().try_parse(directives).map_err(|error| anyhow!("RUST_LOG: {error}"))?.build();
    let is_json = style == OutputStyle::Json;
    let mut config = ConfigBuilder::new();
    config
        .set_time_format_custom(format_description!("[year]-[month]-[day]T[hour]:[minute]:[second]Z"))
        .set_thread_level(LevelFilter::Off);
    if is_json {
        // No prefix: the time and the level are keys of the object.
        config
            .set_time_level(LevelFilter::Off)
            .set_max_level(LevelFilter::Off)
            .set_target_level(LevelFilter::Off)
            .set_location_level(LevelFilter::Off);
    }
    log::set_max_level(filter.filter().max(LevelFilter::Error));
    Ok(log::set_boxed_logger(Box::new(Logger { filter, config: config.build(), is_json }))?)
}

impl Log for Logger {
    fn enabled(&self, metadata: &Metadata) -> bool {
        match metadata.target().starts_with(env!("CARGO_CRATE_NAME")) {
            // The error that ends a run is never filtered out.
            true => metadata.level() == Level::Error || self.filter.enabled(metadata),
            // At debug and trace level, the HTTP and S3 crates log headers and signed URLs.
            false => metadata.level() <= Level::Info && self.filter.enabled(metadata),
        }
    }

    fn log(&self, record: &Record) {
        if self.enabled(record.metadata()) {
            let line = LogLine { bytes: Vec::new(), level: record.level(), is_json: self.is_json };
            WriteLogger::new(LevelFilter::Trace, self.config.clone(), line).log(record);
        }
    }

    fn flush(&self) {}
}

/// Buffers simplelog's writes for one record, and prints them when dropped.
struct LogLine {
    bytes: Vec<u8>,
    level: Level,
    is_json: bool,
}

impl Write for LogLine {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.bytes.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for LogLine {
    fn drop(&mut self) {
        let text = String::from_utf8_lossy(self.bytes.strip_suffix(b"\n").unwrap_or(&self.bytes));
        console::print_line(&if self.is_json {
            let (time, level) = (jiff::Timestamp::now(), self.level.as_str().to_lowercase());
            json!({"event": "log", "time": time, "level": level, "message": text}).to_string()
        } else {
            // Messages quote file names and ids, which must not start a new line.
            escape_control_characters(&text)
        });
    }
}
