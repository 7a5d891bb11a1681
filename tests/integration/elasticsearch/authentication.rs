//! Passwords, API keys and TLS, as the node itself checks them.

use serde_json::json;

use super::{SUPERUSER_CREDENTIALS, SecureFixture};
use crate::support::Corpus;

const POPULATE_ARGUMENTS: &str = "index populate --index-name INDEX SOURCE --doc-delta 40";

#[test]
#[ignore = "needs Elasticsearch; run scripts/test-elasticsearch"]
fn password_and_api_key_are_accepted_and_never_logged_or_stored() {
    let fixture = SecureFixture::new(Corpus::new(1, 100)).with_index("");
    let api_key = fixture.create_api_key(&[("INDEX", "all")]);
    for (variable, value, secret) in
        [("VESIRO_INDEXER_USER", SUPERUSER_CREDENTIALS, "pa$s"), ("VESIRO_INDEXER_API_KEY", &api_key, &api_key)]
    {
        let command = fixture.build_command(POPULATE_ARGUMENTS).env(variable, value).env("RUST_LOG", "trace");
        command.run().assert_exit(0, "completed").assert_output_excludes(secret);
        fixture.sandbox.assert_no_file_contains(secret);
    }
    assert_eq!(fixture.count_documents("INDEX"), 80);
}

#[test]
#[ignore = "needs Elasticsearch; run scripts/test-elasticsearch"]
fn missing_login_wrong_password_and_invalidated_api_key_name_the_options() {
    let fixture = SecureFixture::new(Corpus::new(1, 100)).with_index("");
    let api_key = fixture.create_api_key(&[("INDEX", "all")]);
    fixture.request_json("DELETE", "_security/api_key", json!({"name": fixture.index_name}));
    for (variable, value, option) in [
        ("VESIRO_INDEXER_USER", "", "--user"),
        ("VESIRO_INDEXER_USER", "admin:mistyped", "--user"),
        ("VESIRO_INDEXER_API_KEY", &api_key, "--api-key"),
    ] {
        fixture
            .build_command(POPULATE_ARGUMENTS)
            .env(variable, value)
            .run()
            .assert_exit(1, "aborted")
            .assert_stderr_contains(&["401", option])
            .assert_output_excludes("mistyped")
            .assert_output_excludes(&api_key);
    }
    assert_eq!(fixture.count_documents("INDEX"), 0);
}

#[test]
#[ignore = "needs Elasticsearch; run scripts/test-elasticsearch"]
fn node_certificate_is_rejected_without_its_ca() {
    let fixture = SecureFixture::new(Corpus::new(1, 100)).with_index("");
    let command =
        fixture.build_untrusting_command(POPULATE_ARGUMENTS).env("VESIRO_INDEXER_USER", SUPERUSER_CREDENTIALS);
    command.run().assert_exit(1, "aborted").assert_stderr_contains(&["--ca-cert"]);
}
