//! Tests environment variables, `.env`, and the log filter and format. Precedence: command line, environment, `.env`.

use std::fs::Permissions;
use std::os::unix::fs::{PermissionsExt, symlink};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use crate::support::{COLLECTION, Corpus, IndexFixture, Node, Sandbox};

fn create_fixture() -> IndexFixture {
    IndexFixture::without_index(&Node::get_shared(), Corpus::new(1, 50))
}

#[test]
fn env_file_with_bom_and_crlf_in_parent_directory_sets_all_settings() {
    let mut fixture = create_fixture();
    let source = fixture.start_source();
    let state_store_path = fixture.sandbox.get_path("my records");
    let settings = [
        ("NODE_URL", fixture.node_url.as_str()),
        ("RECORDS_PATH", &format!("\"{}\"", state_store_path.display())),
        ("INDEX_NAME", &fixture.index.name),
        ("COLLECTION", COLLECTION),
        ("MAPPING", "raw"),
        ("CODEC", "best_compression"),
        ("NUMBER_OF_SHARDS", "2"),
        ("NUMBER_OF_REPLICAS", "1"),
        ("WORKER_AMOUNT", "2"),
        ("OBJECT_SOURCE", "server"),
        ("SERVER_URL", &source.url),
    ]
    .map(|(name, value)| format!("VESIRO_INDEXER_{name}={value}\r\n"));
    fixture.sandbox.write_file(".env", format!("\u{feff}{}\r\n# a comment", settings.concat()));
    let nested_file = fixture.sandbox.write_file("a/b/file", "");
    let run_command = |arguments| {
        fixture.sandbox.build_command(arguments).current_dir(nested_file.parent().unwrap()).assert_success()
    };
    run_command("index create").assert_stderr_contains(&["work/.env"]);
    run_command("index populate --doc-delta 20");
    let index_settings =
        ["codec", "number_of_shards", "number_of_replicas"].map(|name| fixture.index.get_setting(name));
    assert_eq!(index_settings, ["best_compression", "2", "1"]);
    assert_eq!(fixture.index.search_ids(json!({"match": {"entry.WARC-Type": "conversion"}})).len(), 20);
    assert!(state_store_path.is_dir());
}

#[test]
fn flag_overrides_variable_and_variable_overrides_env_file() {
    for (option, variable, expected) in
        [("--number-of-shards=4", Some("3"), "4"), ("", Some("3"), "3"), ("", None, "2")]
    {
        let fixture = create_fixture();
        fixture.sandbox.write_file(".env", "VESIRO_INDEXER_NUMBER_OF_SHARDS=2\n");
        let create = fixture.create_index(option);
        variable
            .into_iter()
            .fold(create, |create, value| create.env("VESIRO_INDEXER_NUMBER_OF_SHARDS", value))
            .assert_success();
        assert_eq!(fixture.index.get_setting("number_of_shards"), expected);
    }
}

#[test]
fn enable_source_variable_is_true_except_for_false_values() {
    for (value, is_enabled) in [("", false), ("0", false), ("False", false), ("NO", false), ("off", false), ("x", true)]
    {
        let fixture = create_fixture();
        fixture.create_index("").env("VESIRO_INDEXER_ENABLE_SOURCE", value).assert_success();
        assert_eq!(fixture.index.get_definition()["mappings"]["_source"]["enabled"] != false, is_enabled, "{value:?}");
    }
}

#[test]
fn password_in_env_file_is_sent_unaltered_or_rejected() {
    let fixture = IndexFixture::with_small_corpus();
    for (credentials, quote) in ["me:pa$word", "me:pa#word", "me:pa #word", "me:pa word", "me:pa${HOME}", r"me:pa\word"]
        .into_iter()
        .flat_map(|credentials| ["", "\"", "'"].map(|quote| (credentials, quote)))
    {
        fixture.sandbox.write_file(".env", format!("VESIRO_INDEXER_USER={quote}{credentials}{quote}\n"));
        let output = fixture.build_index_command("status").run().assert_output_excludes("me:pa");
        if output.exit_code == Some(0) || quote == "'" {
            let expected = format!("Basic {}", BASE64_STANDARD.encode(credentials));
            let request = fixture.proxy.list_requests().pop().unwrap();
            assert_eq!(request.get_header("authorization"), Some(expected.as_str()), "{quote}{credentials}{quote}");
        } else {
            output.assert_failure().assert_stderr_contains(&["VESIRO_INDEXER_USER"]);
        }
    }
}

#[test]
fn malformed_env_line_is_reported_without_value() {
    let sandbox = Sandbox::new();
    sandbox
        .write_file(".env", "RUST_LOG=info\n\nVESIRO_INDEXER_USER='me:unclosed\nVESIRO_INDEXER_API_KEY=later-secret\n");
    sandbox
        .build_command("records list")
        .run()
        .assert_failure()
        .assert_stderr_contains(&[".env", "line 3"])
        .assert_output_excludes("me:unclosed")
        .assert_output_excludes("later-secret");
}

#[test]
fn invalid_variable_is_named_in_usage_error() {
    let output = create_fixture().create_index("").env("VESIRO_INDEXER_NUMBER_OF_SHARDS", "many").run();
    output.assert_exit_code(2).assert_stderr_contains(&["VESIRO_INDEXER_NUMBER_OF_SHARDS"]);
}

#[test]
fn rust_log_filters_messages_from_environment_and_env_file() {
    let fixture = IndexFixture::with_small_corpus();
    let populate = || fixture.populate_index("--doc-delta 1");
    populate().assert_success().assert_stderr_contains(&["INFO"]).assert_output_excludes("DEBUG");
    populate().env("RUST_LOG", "off,vesiro_indexer=debug").assert_success().assert_stderr_contains(&["DEBUG"]);
    fixture.sandbox.write_file(".env", "RUST_LOG=vesiro_indexer=warn\n");
    populate().assert_success().assert_output_excludes("INFO");
}

#[test]
fn log_record_is_one_line_with_timestamp_and_level_in_text_and_json() {
    let sandbox = Sandbox::new();
    let find_warning = |mode: &str| {
        let command = sandbox.build_command(&format!(
            "export --collection {COLLECTION} --object-source local --data-dir . --progress {mode}"
        ));
        let output = command.env("VESIRO_INDEXER_A\nB", "1").run();
        output.stderr.lines().find(|line| line.contains("is unknown")).unwrap().to_owned()
    };
    let text_line = find_warning("plain");
    let (timestamp, message) = text_line.split_once(' ').unwrap();
    assert_eq!(format!("{:.0}", timestamp.parse::<jiff::Timestamp>().unwrap()), timestamp);
    assert!(message.starts_with(r"[WARN] the variable VESIRO_INDEXER_A\nB is unknown"), "{message}");

    let event: serde_json::Value = serde_json::from_str(&find_warning("json")).unwrap();
    assert_eq!([&event["event"], &event["level"]], ["log", "warn"]);
    let message = event["message"].as_str().unwrap();
    assert!(message.starts_with("the variable VESIRO_INDEXER_A\nB") && !message.ends_with('\n'), "{message}");
}

#[test]
fn env_file_writable_by_others_is_ignored() {
    for is_linked in [false, true] {
        let fixture = IndexFixture::with_small_corpus();
        let path = fixture.sandbox.write_file(
            if is_linked { "shared/settings" } else { ".env" },
            format!("VESIRO_INDEXER_COLLECTION={COLLECTION}\nVESIRO_INDEXER_MAPPING=raw\n"),
        );
        if is_linked {
            symlink("shared/settings", fixture.sandbox.get_path(".env")).unwrap();
        }
        let export = |options: &str| {
            fixture.sandbox.build_command(&format!("export {} --doc-total 1 {options}", fixture.source_options))
        };
        assert!(export("").assert_success().stdout.contains("\"entry\""));

        std::fs::set_permissions(path, Permissions::from_mode(0o666)).unwrap();
        let expected = ["work/.env is not used", "other users can write", "chmod go-w"];
        export("").run().assert_exit_code(2).assert_stderr_contains(&expected);
        export(&format!("--quiet --collection {COLLECTION}"))
            .assert_success()
            .assert_stderr_contains(&expected)
            .assert_output_excludes("\"entry\"");
    }
}

#[test]
fn unknown_or_repeated_variable_is_reported_without_value() {
    let sandbox = Sandbox::new();
    sandbox.write_file(
        ".env",
        "VESIRO_INDEXER_USR=me:hidden\nVESIRO_INDEXER_CODEC=a\nVESIRO_INDEXER_CODEC=hidden\nOTHER=1\n",
    );
    let expected =
        ["VESIRO_INDEXER_USR is unknown", "line 3 repeats VESIRO_INDEXER_CODEC", "INDEXER_COLECTION is unknown"];
    for (command, exit_code) in [("records list", 0), ("export", 2)] {
        let output =
            sandbox.build_command(command).env("VESIRO_INDEXER_COLECTION", "hidden").run().assert_exit_code(exit_code);
        output
            .assert_stderr_contains(&expected)
            .assert_output_excludes("hidden")
            .assert_output_excludes("OTHER")
            .assert_output_excludes("HTTPS_URL");
    }
}

#[test]
fn credentials_are_sent_without_bom_and_line_ending() {
    let fixture = IndexFixture::with_small_corpus();
    let get_authorization =
        || fixture.proxy.list_requests().pop().unwrap().get_header("authorization").unwrap().to_owned();
    let expected = format!("Basic {}", BASE64_STANDARD.encode("me:word "));
    for credentials in ["me:word \r", "\u{feff}me:word \r\n"] {
        fixture.build_index_command("status").env("VESIRO_INDEXER_USER", credentials).assert_success();
        assert_eq!(get_authorization(), expected);
        fixture.build_index_command("status").arg("--user").arg(credentials).assert_success();
        assert_eq!(get_authorization(), expected);
    }
    fixture
        .build_index_command("status")
        .arg("--user")
        .arg("me:hidden\r\nmore")
        .run()
        .assert_exit_code(2)
        .assert_stderr_contains(&["line break"])
        .assert_output_excludes("hidden");
}
