//! Tests `export --output`: only a complete export replaces a file, and never a file that is an input.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use rustix::process::Signal;

use crate::support::{COLLECTION, Command, Corpus, LISTING_KEY, ResponseFault, Sandbox, SourceServer};

const EXISTING_CONTENT: &[u8] = b"an earlier export\n";

/// Creates a sandbox with the file `out` and the symbolic link `link` to it.
fn create_sandbox_with_output() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write_file("out", EXISTING_CONTENT);
    symlink("out", sandbox.get_path("link")).unwrap();
    sandbox
}

#[track_caller]
fn assert_output_unchanged(sandbox: &Sandbox) {
    assert_eq!(sandbox.read_file("out"), EXISTING_CONTENT);
    assert!(sandbox.get_path("link").is_symlink());
    assert_eq!(sandbox.list_files("").len(), 1, "a temporary file remains: {:?}", sandbox.list_files(""));
}

/// Builds an export whose download stalls in the second file.
fn build_stalled_export(corpus: &Corpus, sandbox: &Sandbox, options: &str) -> (Command, SourceServer) {
    let source = SourceServer::new(corpus.directory());
    source.set_fault_sequence(1, &vec![ResponseFault::StallAt(1000); 99]);
    (
        sandbox
            .build_command(&format!("export --collection {COLLECTION} {} {options}", source.format_source_options())),
        source,
    )
}

#[test]
fn export_preserves_existing_file_after_signal() {
    let corpus = Corpus::new(2, 50);
    for (signal, exit_code, name) in
        [(Signal::INT, Some(130), "out"), (Signal::TERM, Some(143), "link"), (Signal::KILL, None, "out")]
    {
        let sandbox = create_sandbox_with_output();
        let (command, source) = build_stalled_export(&corpus, &sandbox, &format!("-o {name} --quiet"));
        let mut process = command.spawn();
        process.wait_until("the second file was requested", |_| {
            !source.list_requests_for(&Corpus::format_key(1)).is_empty()
        });
        process.send_signal(signal);
        let output = process.wait();
        assert_eq!(output.exit_code, exit_code, "{output}");
        if exit_code.is_some() {
            output.assert_stderr_contains(&[&format!("{name} was not written")]);
        } else {
            // If the file system has no unnamed files, the next export removes the temporary file.
            corpus.export_documents(&sandbox, "-o out --doc-total 101").run().assert_exit_code(1);
        }
        assert_output_unchanged(&sandbox);
    }
}

#[test]
fn export_fails_and_preserves_existing_file_at_time_limit() {
    let (corpus, sandbox) = (Corpus::new(2, 50), create_sandbox_with_output());
    let (command, _source) = build_stalled_export(&corpus, &sandbox, "-o out --time-limit 1s");
    command.run().assert_exit(1, "aborted").assert_stderr_contains(&["out was not written", "--time-limit"]);
    assert_output_unchanged(&sandbox);
}

#[test]
fn export_preserves_existing_file_after_exhausted_source_or_failure() {
    let (corpus, sandbox) = (Corpus::new(2, 50), create_sandbox_with_output());
    for name in ["out", "link", "new"] {
        corpus
            .export_documents(&sandbox, &format!("-o {name} --doc-total 101"))
            .run()
            .assert_exit(1, "source-exhausted")
            .assert_stderr_contains(&["was not written"]);
        assert_output_unchanged(&sandbox);
    }
    fs::remove_file(corpus.get_path(1)).unwrap();
    corpus
        .export_documents(&sandbox, "-o link")
        .run()
        .assert_exit(1, "aborted")
        .assert_stderr_contains(&["link was not written"]);
    assert_output_unchanged(&sandbox);
}

#[test]
fn export_replaces_target_of_symbolic_link_and_preserves_mode() {
    let (corpus, sandbox) = (Corpus::new(1, 20), create_sandbox_with_output());
    let expected = corpus.export_documents(&sandbox, "").assert_success().stdout;
    fs::set_permissions(sandbox.get_path("out"), PermissionsExt::from_mode(0o660)).unwrap();
    symlink("absent", sandbox.get_path("dangling")).unwrap();
    for (link, target) in [("link", "out"), ("dangling", "absent")] {
        corpus.export_documents(&sandbox, &format!("-o {link}")).assert_success();
        assert!(sandbox.get_path(link).is_symlink() && sandbox.read_file(target) == expected.as_bytes());
    }
    assert_eq!(sandbox.get_path("out").metadata().unwrap().permissions().mode() & 0o777, 0o660);
    assert_eq!(sandbox.list_files("").len(), 2);
}

#[test]
fn export_rejects_output_that_is_an_input() {
    let (corpus, sandbox) = (Corpus::new(1, 20), Sandbox::new());
    let archive_path = sandbox.write_file("input/archive", corpus.read_file(0));
    fs::hard_link(&archive_path, sandbox.get_path("hard-link")).unwrap();
    symlink(&archive_path, sandbox.get_path("symbolic-link")).unwrap();
    for input in ["input/archive", "input"] {
        for output in ["-o input/archive", "-o hard-link", "-o symbolic-link", ">>input/archive"] {
            sandbox
                .build_shell_command(&format!("vesiro-indexer export --paths {input} {output}"))
                .run()
                .assert_failure()
                .assert_stderr_contains(&["is the input file"]);
            assert!(sandbox.read_file("input/archive") == corpus.read_file(0));
        }
    }
    sandbox.build_command("export --paths input -o input/out.ndjson").assert_success();

    sandbox.write_file("keys.paths", Corpus::format_key(0));
    let export_listing = format!("export --paths keys.paths {} -o keys.paths", corpus.format_source_options());
    sandbox.build_command(&export_listing).run().assert_failure().assert_stderr_contains(&["is the input file"]);
    assert_eq!(sandbox.read_file("keys.paths"), Corpus::format_key(0).as_bytes());
    for path in [corpus.get_path(0), corpus.directory().join(LISTING_KEY)] {
        let content = fs::read(&path).unwrap();
        corpus.export_documents(&sandbox, "-o").arg(&path).run().assert_failure().assert_stderr_contains(&["input"]);
        assert!(fs::read(&path).unwrap() == content);
    }
}

#[test]
fn export_writes_through_fifos_devices_and_descriptors() {
    let (corpus, sandbox) = (Corpus::new(1, 20), Sandbox::new());
    let expected = corpus.export_documents(&sandbox, "").assert_success().stdout;
    let export = format!("vesiro-indexer export --collection {COLLECTION} {}", corpus.format_source_options());
    let script = format!("set -e; mkfifo fifo; cat fifo & {export} -o fifo; wait; test -p fifo; {export} -o /dev/null");
    assert_eq!(sandbox.build_shell_command(&script).assert_success().stdout, expected);
    let script = format!("set -e; echo first; {export} -o /dev/stdout");
    assert_eq!(sandbox.build_shell_command(&script).assert_success().stdout, format!("first\n{expected}"));
}

#[test]
fn export_compresses_zst_and_rejects_suffixes_of_other_formats() {
    let (corpus, sandbox) = (Corpus::new(1, 1000), Sandbox::new());
    for name in ["x.parquet", "x.CSV", "x.csv.gz", "x.ndjson.bz2", "x.xz", "x.zip", "x.tar.zst", "x.warc.gz"] {
        corpus
            .export_documents(&sandbox, &format!("-o {name}"))
            .run()
            .assert_exit_code(2)
            .assert_stderr_contains(&[name, "NDJSON"]);
    }
    assert!(sandbox.list_files("").is_empty());
    let expected = corpus.export_documents(&sandbox, "").assert_success().stdout;
    for name in ["x.json", "x.2025-33", "parquet"] {
        corpus.export_documents(&sandbox, &format!("-o {name}")).assert_success();
        assert!(sandbox.read_file(name) == expected.as_bytes());
    }
    for (options, expected) in [("", expected.as_str()), ("--min-length 1000000", "")] {
        corpus.export_documents(&sandbox, &format!("-o x.ndjson.zst {options}")).assert_success();
        assert!(zstd::decode_all(&*sandbox.read_file("x.ndjson.zst")).unwrap() == expected.as_bytes());
    }
}
