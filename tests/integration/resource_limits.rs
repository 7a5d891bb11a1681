//! Tests of the memory, thread and mapped-file limits.

use std::fs::File;

use crate::support::{
    COLLECTION, Compression, Corpus, ErrorResponse, Fault, IndexFixture, Node, Record, Sandbox, gzip,
};

/// Creates an index over `input.warc`, whose content is `archive`.
fn create_index_over(archive: &[u8]) -> IndexFixture {
    let mut fixture = IndexFixture::without_index(&Node::get_shared(), Corpus::new(1, 0));
    fixture.source_options.clear();
    fixture.sandbox.write_file("input.warc", archive);
    fixture.build_index_command("create --paths input.warc").assert_success();
    fixture
}

#[cfg(target_os = "linux")]
mod memory {
    use super::*;
    use crate::support::RunningCommand;

    /// Builds records of control characters, each of which is escaped to six bytes, by repeating one gzip member.
    fn build_control_archive(record_count: usize, block_mib: usize) -> Vec<u8> {
        let mebibyte = gzip(&[1; 1 << 20]);
        let build_record = |record_index: usize| {
            let header = format!(
                "WARC/1.0\r\nWARC-Type: conversion\r\nWARC-Record-ID: <page:{record_index}>\r\n\
                 Content-Length: {}\r\n\r\n",
                block_mib << 20
            );
            [gzip(header.as_bytes()), mebibyte.repeat(block_mib), gzip(b"\r\n\r\n")].concat()
        };
        (0..record_count).flat_map(build_record).collect()
    }

    /// Returns the peak resident memory once the CPU time has been constant for several progress reports.
    fn measure_stalled_peak_mib(mut running: RunningCommand) -> usize {
        let read_proc_file = |name: &str, pid| std::fs::read_to_string(format!("/proc/{pid}/{name}")).unwrap();
        let mut last_change = (String::new(), 0);
        running.wait_until("the pipeline stalled", |running| {
            let cpu_time: String = read_proc_file("stat", running.pid()).split(' ').skip(13).take(2).collect();
            let report_count = running.read_stderr().matches("phase=index").count();
            if cpu_time != last_change.0 {
                last_change = (cpu_time, report_count);
            }
            report_count > last_change.1 + 5
        });
        let status = read_proc_file("status", running.pid());
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
        peak.trim_end_matches("kB").trim().parse::<usize>().unwrap() >> 10
    }

    #[test]
    fn populate_buffers_one_large_document_with_any_worker_and_core_count() {
        for (record_count, block_mib) in [(12, 48), (100, 5)] {
            let fixture = create_index_over(&build_control_archive(record_count, block_mib));
            fixture.proxy.inject_after_bulks(0, Fault::DropRequest);
            let peak_mib = measure_stalled_peak_mib(
                fixture
                    .populate_index("--worker-amount 64 --progress-interval 0.1")
                    .env("RAYON_NUM_THREADS", "16")
                    .spawn(),
            );
            assert!(peak_mib < 256 + 6 * block_mib, "{peak_mib} MiB with records of {block_mib} MiB");
        }
    }

    #[test]
    fn export_to_a_stalled_pipe_buffers_one_large_document() {
        let compressed = zstd::encode_all(&[&[b'a'; 2000][..], &vec![1; 48 << 20]].concat()[..], 1).unwrap();
        // A skippable frame pads the body to a size at which its compression ratio is allowed.
        let body = [&compressed[..], b"\x50\x2a\x4d\x18\x00\x00\x04\x00", &[0; 1 << 18]].concat();
        let responses: Vec<_> =
            (0..12).map(|record_index| Record::response(record_index, "Content-Encoding: zstd\r\n", &body)).collect();
        for archive in [build_control_archive(12, 48), Compression::None.compress_records(&responses)] {
            let sandbox = Sandbox::new();
            sandbox.write_file("input.warc", archive);
            let command_line =
                "mkfifo pipe; exec vesiro-indexer export --paths input.warc --progress-interval 0.1 1<>pipe";
            let peak_mib = measure_stalled_peak_mib(sandbox.build_shell_command(command_line).spawn());
            assert!(peak_mib < 256 + 6 * 48, "{peak_mib} MiB");
        }
    }
}

#[test]
fn large_and_small_records_are_exported_in_order() {
    let records: Vec<_> = [1, 7 << 20, 1, 1, 5 << 20, 17 << 20, 1]
        .into_iter()
        .enumerate()
        .map(|(record_index, block_bytes)| Record::new("conversion", record_index, vec![b'a'; block_bytes]))
        .collect();
    for compression in [Compression::None, Compression::PerRecord, Compression::WholeFile] {
        let sandbox = Sandbox::new();
        sandbox.write_file("input.warc", compression.compress_records(&records));
        let documents =
            sandbox.build_command("export --paths input.warc").run().assert_exit(0, "completed").parse_documents();
        let actual = documents.iter().map(|(id, document)| (id.clone(), document["content"].as_str().unwrap().len()));
        assert!(actual.eq(records.iter().map(|record| (record.get_id(), record.block.len()))), "{compression:?}");
    }
}

#[test]
fn archive_truncated_during_populate_fails_and_resumes_after_restore() {
    let records: Vec<_> =
        (0..400).map(|record_index| Record::new("conversion", record_index, " ".repeat(60_000))).collect();
    for compression in [Compression::None, Compression::PerRecordStored] {
        let archive = compression.compress_records(&records);
        let fixture = create_index_over(&archive);
        fixture.proxy.inject_after_bulks(1, Fault::Block);
        let mut running = fixture.populate_index("--worker-amount 1 --bulk-size 500KB").spawn();
        running.wait_until("a bulk is blocked", |_| fixture.proxy.blocked_count() > 0);
        File::options().write(true).open(fixture.sandbox.get_path("input.warc")).unwrap().set_len(100_000).unwrap();
        fixture.proxy.clear_faults();
        running
            .wait()
            .assert_exit(1, "aborted")
            .assert_stderr_contains(&["input.warc", "shrank", "restore the file"])
            .assert_output_excludes("junk");
        fixture.sandbox.write_file("input.warc", archive);
        fixture.populate_index("").run().assert_exit(0, "completed").assert_counters("total=400");
    }
}

#[test]
fn document_over_the_node_memory_is_junk_even_if_no_small_document_was_stored() {
    let records: Vec<_> = [20_000, 20_000, 400_000]
        .into_iter()
        .enumerate()
        .map(|(record_index, block_bytes)| Record::new("conversion", record_index, " ".repeat(block_bytes)))
        .collect();
    let fixture = create_index_over(&Compression::None.compress_records(&records));
    let rejection = ErrorResponse(429, "rejected_execution_exception", "rejected execution of coordinating operation");
    fixture
        .proxy
        .set_bulk_rule(move |bulk| if bulk.body_bytes > 300_000 { Fault::Reject(rejection) } else { Fault::None });
    fixture
        .populate_index("--patience 8s")
        .run()
        .assert_exit(3, "completed-with-junk")
        .assert_counters("records=2 junk_records=1");
    fixture.index.assert_document_ids(&[records[0].get_id(), records[1].get_id()]);
}

/// Root is exempt from `ulimit -u`, so the address space limits the threads here: each takes a stack of 1 GiB.
#[cfg(target_os = "linux")]
#[test]
fn thread_limit_at_any_count_is_an_error_that_names_it() {
    let fixture = IndexFixture::with_small_corpus();
    let run_with_limit = |thread_count: usize, arguments: &str| {
        let command_line = format!("ulimit -v {}; exec vesiro-indexer {arguments}", (2 * thread_count + 1) << 19);
        let command = fixture.sandbox.build_shell_command(&command_line).env("RUST_MIN_STACK", (1 << 30).to_string());
        command.env("MALLOC_ARENA_MAX", "1").env("RAYON_NUM_THREADS", "2").run()
    };
    let export = format!("export --collection {COLLECTION} {} --output out.ndjson", fixture.source_options);
    let failures = (0..20)
        .map(|thread_count| run_with_limit(thread_count, &export))
        .take_while(|output| output.exit_code != Some(0));
    let mut failure_count = 0;
    for output in failures {
        output.assert_exit(1, "aborted").assert_stderr_contains(&["ulimit -u"]).assert_output_excludes("panic");
        failure_count += 1;
    }
    assert!((7..20).contains(&failure_count), "{failure_count} limits were too low");
}
