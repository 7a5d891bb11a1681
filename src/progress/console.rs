//! Serializes all writes to stderr, so that lines are never interleaved and the progress bar stays below them.

use std::io::{Write, stderr};

use indicatif::{ProgressBar, ProgressStyle};
use parking_lot::Mutex;

struct Console {
    bar: Option<ProgressBar>,
    is_closed: bool,
}

static CONSOLE: Mutex<Console> = Mutex::new(Console { bar: None, is_closed: false });

impl Console {
    fn print_line(&self, line: &str) {
        // A write error, such as a closed stderr, must not fail the run.
        let write_line = || drop(stderr().write_all(format!("{line}\n").as_bytes()));
        match &self.bar {
            _ if self.is_closed => {}
            Some(bar) => bar.suspend(write_line),
            None => write_line(),
        }
    }
}

pub fn print_line(line: &str) {
    CONSOLE.lock().print_line(line);
}

pub fn draw_bar(text: String) {
    let mut console = CONSOLE.lock();
    if !console.is_closed {
        let build_style = || ProgressStyle::with_template("{wide_msg}").expect("a valid template");
        console.bar.get_or_insert_with(|| ProgressBar::no_length().with_style(build_style())).set_message(text);
    }
}

/// Removes the bar and prints `final_line`. All later output is discarded.
pub fn close_console(final_line: Option<String>) {
    let mut console = CONSOLE.lock();
    if let Some(bar) = console.bar.take() {
        bar.finish_and_clear();
    }
    if let Some(line) = final_line {
        console.print_line(&line);
    }
    console.is_closed = true;
}
