//! `--header`: its delivery to the node only, its precedence, and its redaction.

use crate::support::{Corpus, Fault, IndexFixture, Node, Server};

const SECRET: &str = "hidden-word";
const HEADERS: [&str; 2] = ["X-Gateway-Key: hidden-word", "Authorization: Bearer hidden-word=="];

#[test]
fn headers_pass_gateway_and_never_reach_source_output_or_records() {
    let mut fixture = IndexFixture::without_index(&Node::get_shared(), Corpus::new(2, 100));
    let source = fixture.start_source();
    let options = ["--upstream", &fixture.proxy.url, "--header", HEADERS[0], "--header", HEADERS[1]];
    let nginx = Server::start("nginx", &options);
    fixture.node_url = nginx.url.clone();
    let output = fixture.create_index("").arg("--header").arg(HEADERS[0]).run();
    output.assert_exit_code(1).assert_stderr_contains(&["403", "--header"]).assert_output_excludes(SECRET);
    let variable = format!("\u{feff}{}\r\n\r\n{}\r\n", HEADERS[0].to_lowercase(), HEADERS[1]);
    fixture.create_index("").env("VESIRO_INDEXER_HEADER", variable).assert_success();
    let run_populate = |options| {
        let command =
            fixture.populate_index(options).arg("--header").arg(HEADERS[0]).arg(format!("--header={}", HEADERS[1]));
        // The flag's Authorization header replaces the variable's.
        command.env("VESIRO_INDEXER_USER", "a:b").env("RUST_LOG", "trace").run().assert_output_excludes(SECRET)
    };
    let decision = run_populate("--doc-delta 900000000 --max-minutes 1").assert_exit_code(4).parse_json();
    assert_eq!(decision["options"][0].to_string().matches("$VESIRO_INDEXER_HEADER").count(), 1, "{decision}");
    run_populate("--doc-delta 150").assert_exit_code(0);
    fixture.assert_first_documents(150);
    assert!(!format!("{:?}", source.list_requests()).contains(SECRET));
    assert!(!fixture.index.get_definition().to_string().contains(SECRET));
    fixture.sandbox.assert_no_file_contains(SECRET);
}

#[test]
fn header_quoted_by_error_response_is_redacted() {
    let fixture = IndexFixture::with_small_corpus();
    for body in ["invalid token hidden-word", r#"{"error":{"type":"a","reason":"invalid token hidden\u002dword"}}"#] {
        fixture.proxy.set_request_rule(move |_| Fault::Respond(401, body));
        let output = fixture.build_index_command("status").arg("--header").arg(HEADERS[1]).run();
        output.assert_stderr_contains(&["invalid token …", "--header"]).assert_output_excludes(SECRET);
    }
}

#[test]
fn invalid_header_is_usage_error_that_omits_its_value() {
    let fixture = IndexFixture::without_index(&Node::get_shared(), Corpus::new(1, 1));

    for arguments in [
        &["--header", "X-Key:", SECRET][..],
        &["--header", "X-Key", SECRET],
        &["--header", SECRET],
        &["--header", "Bad Name: hidden-word"],
        &["--header", "X-Key: hidden-word\u{1}"],
        &["--header", "Content-Length: hidden-word"],
        &["--header", HEADERS[1], "--user", "a:b"],
        &["--header", HEADERS[1], "--aws-sigv4", "eu-west-1"],
        &["--headerX-Key:hidden-word"],
    ] {
        for command in [
            fixture.build_index_command("status"),
            fixture.sandbox.build_command(&format!("autoindex . --url {}", fixture.node_url)),
        ] {
            let output = arguments.iter().fold(command, |command, argument| command.arg(argument)).run();
            output.assert_exit_code(2).assert_stderr_contains(&["--header"]).assert_output_excludes(SECRET);
        }
    }
    assert!(fixture.proxy.list_requests().is_empty());
}
