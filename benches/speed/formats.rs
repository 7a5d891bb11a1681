//! The `autoindex-formats` group: the cost of text extraction, for many small files and for one large file.
//!
//! It times `autoindex --dry-run`, which extracts, hashes and scans each file. CPU time includes the child processes.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::autoindex_inputs::get_or_generate_directory;
use crate::bench::Bench;
use crate::binary_runner::BinaryRunner;
use crate::format_inputs::{FORMATS, FileWriter, generate_rows};
use crate::measure::{compute_median, time_command};
use crate::mock_servers::MockNode;

const SMALL_FILE_COUNT: usize = 1000;
const SMALL_FILE_ROW_COUNT: usize = 16;
const LARGE_FILE_ROW_COUNT: usize = 200_000;
/// No crate of this project writes XLS, so only copies of this small workbook are timed.
const XLS_WORKBOOK: &[u8] = include_bytes!("../../tests/integration/autoindex/fixtures/shop.xls");

pub fn measure_text_extraction(bench: &Bench) {
    let runner = BinaryRunner::new(&MockNode::start(0.0).url);
    let measure_cpu_seconds = |(label, extension, write_file): (&str, &str, FileWriter), file_count, row_count| {
        let directory = get_or_generate_directory(&format!("{label}-{file_count}-{row_count}"), |directory, rng| {
            for file_index in 0..file_count {
                write_file(&directory.join(format!("{file_index}.{extension}")), &generate_rows(row_count, rng));
            }
        });
        assert_files_are_readable(build_dry_run_command(&runner, &directory), file_count);
        let time_run = |_| time_command(&mut build_dry_run_command(&runner, &directory)).cpu_seconds;
        compute_median((0..bench.run_count).map(time_run).collect())
    };
    let describe_small_files = |format| {
        let cpu_seconds = measure_cpu_seconds(format, SMALL_FILE_COUNT, SMALL_FILE_ROW_COUNT);
        format!("  {:<14} {:6.0} small files/CPU s", format.0, SMALL_FILE_COUNT as f64 / cpu_seconds)
    };
    for format in FORMATS {
        let [quarter_seconds, full_seconds] =
            [LARGE_FILE_ROW_COUNT / 4, LARGE_FILE_ROW_COUNT].map(|row_count| measure_cpu_seconds(format, 1, row_count));
        println!(
            "{}   one large file: {:8.0} rows/CPU s, {:.1} x the CPU of a quarter of its rows",
            describe_small_files(format),
            LARGE_FILE_ROW_COUNT as f64 / full_seconds,
            full_seconds / quarter_seconds
        );
    }
    println!("{}", describe_small_files(("XLS", "xls", |path, _| fs::write(path, XLS_WORKBOOK).unwrap())));
}

fn build_dry_run_command(runner: &BinaryRunner, directory: &Path) -> Command {
    runner.build_command(&["autoindex", "--dry-run", directory.to_str().unwrap()])
}

/// Junk would be rejected faster than a valid file is read.
fn assert_files_are_readable(mut command: Command, file_count: usize) {
    let report: serde_json::Value = serde_json::from_slice(&command.output().unwrap().stdout).unwrap();
    assert!(report["files_to_send"].as_u64() >= Some(file_count as u64), "{command:?}: {}", report["junk_files"][0]);
}
