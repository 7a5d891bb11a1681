//! TLS verification, authentication to the node, and redaction of secrets from output and stored files.

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::support::{Corpus, IndexFixture, Node, ResponseFault, Server, SourceServer, start_http_server};

const PASSWORD: &str = "pa$s #w:örd";

fn format_credentials() -> String {
    format!("indexer:{PASSWORD}")
}

/// Puts nginx in front of the node, with TLS, basic authentication and a path prefix. The CA certificate is `ca.pem`.
fn create_tls_fixture() -> (IndexFixture, Server) {
    let mut fixture = IndexFixture::without_index(&Node::get_shared(), Corpus::new(2, 100));
    let (ca_cert_path, credentials) = (fixture.sandbox.get_path("ca.pem"), format_credentials());
    let security_options = ["--tls", ca_cert_path.to_str().unwrap(), "--user", &credentials];
    let nginx = Server::start(
        "nginx",
        &[&security_options[..], &["--upstream", &fixture.proxy.url, "--prefix", "/search/a"]].concat(),
    );
    fixture.node_url = nginx.url.clone();
    (fixture, nginx)
}

#[test]
fn tls_and_password_with_path_prefix_succeed_without_leaking_secret() {
    let (mut fixture, nginx) = create_tls_fixture();
    let encoded_credentials = BASE64_STANDARD.encode(format_credentials());
    for (url, arguments) in [
        (nginx.url.clone(), "create --collection cc-wet2025-33".to_owned()),
        (format!("{}/", nginx.url), format!("populate --doc-delta 150 {}", fixture.source_options)),
        (nginx.url.clone(), "status".to_owned()),
    ] {
        fixture.node_url = url;
        let command = fixture
            .build_command("--ca-cert ca.pem --user")
            .arg(format_credentials())
            .args(&arguments)
            .env("RUST_LOG", "trace");
        command
            .arg("--index-name")
            .arg(&fixture.index.name)
            .assert_success()
            .assert_output_excludes(PASSWORD)
            .assert_output_excludes(&encoded_credentials);
    }
    fixture.assert_first_documents(150);
    fixture.sandbox.assert_no_file_contains(PASSWORD);
    assert!(!fixture.index.get_definition().to_string().contains(PASSWORD));
}

#[test]
fn unknown_ca_is_rejected_unless_trusted_or_insecure() {
    let (mut fixture, nginx) = create_tls_fixture();
    let build_create_command =
        |fixture: &IndexFixture| fixture.create_index("").env("VESIRO_INDEXER_USER", format_credentials());
    build_create_command(&fixture).run().assert_exit_code(1).assert_stderr_contains(&["--ca-cert", "--insecure"]);
    assert!(fixture.proxy.list_requests().is_empty());
    build_create_command(&fixture).env("SSL_CERT_FILE", "ca.pem").assert_success();
    fixture.node_url = format!("{} --insecure", nginx.url);
    fixture.populate_index("--doc-delta 10").env("VESIRO_INDEXER_USER", format_credentials()).assert_success();
    fixture.assert_first_documents(10);
}

#[test]
fn wrong_or_missing_password_is_reported() {
    let (fixture, _nginx) = create_tls_fixture();
    let build_create_command = || fixture.create_index("").env("VESIRO_INDEXER_CA_CERT", "ca.pem");
    build_create_command()
        .env("VESIRO_INDEXER_USER", "indexer:mistyped")
        .run()
        .assert_exit_code(1)
        .assert_stderr_contains(&["password"])
        .assert_output_excludes("mistyped");
    build_create_command().run().assert_exit_code(1).assert_stderr_contains(&["--user"]);
}

#[test]
fn api_key_is_sent_to_node_and_never_to_source() {
    let mut fixture = IndexFixture::with_small_corpus();
    let (redirecting_source, target_source) = (fixture.start_source(), SourceServer::new(fixture.corpus.directory()));
    let target_url = target_source.url.clone();
    redirecting_source.set_request_rule(move |_, _| ResponseFault::RedirectTo(target_url.clone()));
    let earlier_request_count = fixture.proxy.list_requests().len();
    let populate_command = fixture.populate_index("--doc-delta 300").env("VESIRO_INDEXER_API_KEY", "aWQ6c2VjcmV0");
    populate_command.env("RUST_LOG", "trace").assert_success().assert_output_excludes("aWQ6c2VjcmV0");
    fixture.assert_first_documents(300);
    let node_requests = &fixture.proxy.list_requests()[earlier_request_count..];
    assert!(node_requests.iter().all(|request| request.get_header("authorization") == Some("ApiKey aWQ6c2VjcmV0")));
    assert!(
        [redirecting_source.list_requests(), target_source.list_requests()]
            .concat()
            .iter()
            .all(|request| request.get_header("authorization").is_none())
    );
}

#[test]
fn node_redirect_is_not_followed() {
    let mut fixture = IndexFixture::with_small_corpus();
    let (location, earlier_request_count) =
        (format!("Location: {}/\r\n", fixture.proxy.url), fixture.proxy.list_requests().len());
    fixture.node_url = start_http_server(move |_, connection| connection.send_head(302, &location, 0));
    fixture
        .populate_index("--doc-delta 10")
        .env("VESIRO_INDEXER_USER", format_credentials())
        .run()
        .assert_exit(1, "aborted")
        .assert_stderr_contains(&["redirect"]);
    assert_eq!(fixture.proxy.list_requests().len(), earlier_request_count);
}

#[test]
fn url_password_is_used_and_never_logged_or_stored() {
    let mut fixture = IndexFixture::with_small_corpus();
    fixture.start_source();
    fixture.source_options = fixture.source_options.replace("http://", "http://reader:hidden-word@");
    fixture.node_url = fixture.node_url.replace("http://", "http://indexer:hidden-word@");
    std::fs::remove_file(fixture.corpus.get_path(1)).unwrap();
    for options in ["--dry-run", "--doc-delta 90000000 --max-minutes 1", "--doc-delta 300"] {
        fixture.populate_index(options).env("RUST_LOG", "trace").run().assert_output_excludes("hidden-word");
    }
    let expected = format!("Basic {}", BASE64_STANDARD.encode("indexer:hidden-word"));
    assert_eq!(fixture.proxy.list_requests().last().unwrap().get_header("authorization"), Some(expected.as_str()));
    fixture.sandbox.assert_no_file_contains("hidden-word");
}
