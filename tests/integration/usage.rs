//! Tests help output, shell completion and usage errors.

use serde_json::json;

use crate::support::{IndexFixture, Node, Sandbox};

#[test]
fn help_of_each_command_shows_options_defaults_and_variables() {
    let sandbox = Sandbox::new();
    for (command, expected) in [
        ("", "--records-path"),
        ("index", "VESIRO_INDEXER_NODE_URL"),
        ("index create", "VESIRO_INDEXER_COLLECTION"),
        ("index populate", "600s"),
        ("index status", "--json"),
        ("index verify", "--repair"),
        ("index clone", "--from"),
        ("records", "rekey"),
        ("records list", "--display-mode"),
        ("export", "--format"),
        ("mirror fetch", "--files"),
        ("mirror serve", "127.0.0.1:8920"),
    ] {
        for trigger in ["--help", "-h", "help"] {
            let output = sandbox.build_command(&format!("{command} {trigger}")).assert_success();
            assert!(output.stdout.contains(expected), "expected {expected} from {output}");
        }
    }
}

#[test]
fn bash_completes_commands_and_their_options() {
    let list_completions = |args: &str| {
        let script = format!(
            "source <(vesiro-indexer completions bash); COMP_WORDS=(vesiro-indexer {args}); \
             COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); _vesiro-indexer; echo \"${{COMPREPLY[*]}}\""
        );
        Sandbox::new().build_shell_command(&script).assert_success().stdout
    };
    assert_eq!(list_completions("mi"), "mirror\n");
    assert_eq!(list_completions("index --node-url URL populate --doc"), "--doc-delta --doc-total\n");
    assert_eq!(list_completions("autoindex status --st"), "--state-dir\n");
    Sandbox::new()
        .build_command("completions csh")
        .run()
        .assert_exit_code(2)
        .assert_stderr_contains(&["bash", "zsh", "fish"]);
}

#[test]
fn version_flag_prints_package_version() {
    let version = Sandbox::new().build_command("--version").assert_success().stdout;
    assert_eq!(version.trim(), concat!("vesiro-indexer ", env!("CARGO_PKG_VERSION")));
}

#[test]
fn usage_error_exits_2_names_option_and_omits_final_line() {
    let fixture = IndexFixture::with_small_corpus();
    for options in [
        "--worker-amount 0",
        "--doc-delta -1",
        "--doc-delta 1 --doc-total 1",
        "--doc-total 1 --target-size 1GB",
        "--target-size huge",
        "--patience soon",
        "--bulk-size 0",
        "--quiet --progress plain",
        "--quiet --progress json",
        "--unknown-option",
    ] {
        fixture
            .populate_index(options)
            .run()
            .assert_exit_code(2)
            .assert_stderr_contains(&[options.split(' ').next().unwrap()])
            .assert_output_excludes("xerj-done");
    }
    fixture
        .build_index_command("populate --object-source server")
        .run()
        .assert_exit_code(2)
        .assert_stderr_contains(&["--server-url"]);
    fixture
        .build_index_command("populate --object-source local")
        .run()
        .assert_exit_code(2)
        .assert_stderr_contains(&["--data-dir"]);
    fixture.build_command("populate").run().assert_exit_code(2).assert_stderr_contains(&["--index-name"]);
    assert_eq!(fixture.index.count_documents(), 0);
}

#[test]
fn unknown_value_error_lists_valid_values() {
    let fixture = IndexFixture::with_small_corpus();
    fixture.build_command("create --collection wet").run().assert_failure().assert_stderr_contains(&[
        "cc-wet2024",
        "cc-warc",
        "cc-news",
        "-shuffled",
    ]);
    fixture.create_index("--mapping wet").run().assert_failure().assert_stderr_contains(&["raw", "cc-wet", "cc-warc"]);
    fixture
        .build_index_command("populate --object-source ftp")
        .run()
        .assert_exit_code(2)
        .assert_stderr_contains(&["s3", "https", "server", "local"]);
    fixture
        .build_command(&format!("populate --index-name mistyped {}", fixture.source_options))
        .run()
        .assert_exit_code(1)
        .assert_stderr_contains(&[&fixture.index.name]);
}

#[test]
fn populate_rejects_unmanaged_index() {
    let mut fixture = IndexFixture::with_small_corpus();
    fixture.index = Node::get_shared().reserve_index();
    fixture.index.request_json("PUT", "", json!({}));
    fixture.populate_index("--doc-delta 1").run().assert_exit(1, "aborted").assert_stderr_contains(&["not", "create"]);
    assert_eq!(fixture.index.count_documents(), 0);
}

#[test]
fn misspelled_secret_option_is_redacted_in_error() {
    let sandbox = Sandbox::new();
    let args = [
        "-ubob:hidden",
        "-phidden",
        "-user=bob:hidden",
        "--userbob:hidden",
        "--user:bob:hidden",
        "--User bob:hidden",
        "--usr=bob:hidden",
        "--api-keyhidden",
        "\u{2014}user=bob:hidden",
    ];
    for command in ["index status", "autoindex", "export", "export --doc-total", "export --mapping"] {
        for arg in args {
            sandbox.build_command(command).arg(arg).run().assert_exit_code(2).assert_output_excludes("hidden");
        }
    }
    for arg in ["bob:hidden", "user=bob:hidden", "VnVhQ2ZHY0JDZGhiddenJrUW0tZTVhT3g"] {
        sandbox.build_command("index status").arg(arg).run().assert_exit_code(2).assert_output_excludes("hidden");
        sandbox.build_command("export --mapping").arg(arg).run().assert_exit_code(2).assert_output_excludes("hidden");
    }
    sandbox.build_command("index status -ubob:hidden").run().assert_stderr_contains(&["-u…"]);
    sandbox.build_command("index populat").run().assert_stderr_contains(&["populat"]);
}

#[test]
fn unknown_option_command_or_value_gets_the_nearest_suggestion() {
    let sandbox = Sandbox::new();
    for (arguments, expected) in [
        ("index populate --workers 4", "--worker-amount"),
        ("index populate --doc_total=5", "--doc-total"),
        ("index status --nodeurl x", "--node-url"),
        ("index create --shards 2", "--number-of-shards"),
        ("build --workers 2", "--threads"),
        ("index populat", "populate"),
        ("indx status", "index"),
        ("export --format ndjson", "docs"),
        ("export --mapping wet", "cc-wet"),
        ("export --progress plian", "plain"),
    ] {
        let suggestion = format!("Did you mean {expected}?");
        sandbox.build_command(arguments).run().assert_exit_code(2).assert_stderr_contains(&[&suggestion]);
    }
    for arguments in ["index populate --xylophone", "export --doc-total many", "export --format parquet"] {
        sandbox.build_command(arguments).run().assert_exit_code(2).assert_output_excludes("Did you mean");
    }
}
