//! The sources of AWS credentials and their failures, observed through the presigned URLs of the `s3` source.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, SystemTime};

use serde_json::json;

use crate::support::{COLLECTION, Command, Corpus, ResponseFault, Sandbox, SourceServer, start_http_server};

struct ExportFixture {
    sandbox: Sandbox,
    source: SourceServer,
    _corpus: Corpus,
}

impl ExportFixture {
    fn new() -> Self {
        let corpus = Corpus::new(1, 5);
        Self { sandbox: Sandbox::new(), source: SourceServer::new(corpus.directory()), _corpus: corpus }
    }

    fn build_export(&self) -> Command {
        let command = self.sandbox.build_command(&format!("export --collection {COLLECTION}"));
        command.env("AWS_ENDPOINT_URL_S3", &self.source.url).env("RUST_LOG", "trace")
    }

    #[track_caller]
    fn assert_export_uses_key(&self, command: Command, access_key: &str) {
        command.assert_success().assert_output_excludes("hidden-word");
        let target = self.source.list_requests().pop().unwrap().target;
        assert!(target.contains(&format!("X-Amz-Credential={access_key}%2F")), "{target}");
    }
}

/// Starts an S3 that rejects every request with `code`, and whose clock is `clock_offset` ahead.
fn start_rejecting_s3(status: u16, code: &'static str, clock_offset: Duration) -> String {
    start_http_server(move |_, connection| {
        let date = httpdate::fmt_http_date(SystemTime::now() + clock_offset);
        let body = format!("<Error><Code>{code}</Code></Error>");
        connection.send_head(status, &format!("Date: {date}\r\n"), body.len() as u64)?;
        connection.send_bytes(body.as_bytes())
    })
}

#[test]
fn config_file_supplies_keys_or_process_and_its_errors_omit_secrets() {
    let fixture = ExportFixture::new();
    let process_output = json!({"Version": 1, "AccessKeyId": "process-key", "SecretAccessKey": "hidden-word"});
    fixture.sandbox.write_file("output.json", process_output.to_string());
    fixture.sandbox.write_file(
        "../home/.aws/config",
        "\u{feff}[default]\r\naws_access_key_id = config-key\r\naws_secret_access_key = hidden-word\r\n\
         [profile process]\r\ncredential_process = /bin/cat output.json\r\n\
         [profile failing]\r\ncredential_process = /bin/cat output.json hidden-word\r\n\
         [profile sso]\r\nsso_start_url = https://localhost/start\r\nsso_region = eu-west-1\r\n\
         sso_account_id = 1\r\nsso_role_name = reader\r\n",
    );
    fixture.assert_export_uses_key(fixture.build_export(), "config-key");
    fixture.assert_export_uses_key(fixture.build_export().env("AWS_PROFILE", "process"), "process-key");
    for (profile, expected) in [("failing", "status 1"), ("sso", "SSO"), ("absent", "does not exist")] {
        let output = fixture.build_export().env("AWS_PROFILE", profile).run().assert_exit_code(1);
        output
            .assert_stderr_contains(&[&format!("profile \"{profile}\""), expected])
            .assert_output_excludes("hidden-word");
    }
    fixture.sandbox.write_file("../home/.aws/credentials", "[default]\naws_secret_access_key hidden-word\n");
    let output = fixture.build_export().run().assert_exit_code(1);
    output.assert_stderr_contains(&[".aws/credentials"]).assert_output_excludes("hidden-word");
}

#[test]
fn missing_or_incomplete_profile_does_not_fall_back_to_the_container_role() {
    let provider_url = start_http_server(|_, connection| {
        let credentials = json!({"AccessKeyId": "container-key", "SecretAccessKey": "hidden-word", "Token": "a",
            "Expiration": "2100-01-01T00:00:00Z"});
        connection.send_json_response(200, credentials.to_string().as_bytes())
    });
    let fixture = ExportFixture::new();
    let build_export = || fixture.build_export().env("AWS_CONTAINER_CREDENTIALS_FULL_URI", &provider_url);
    fixture.assert_export_uses_key(build_export(), "container-key");
    build_export().env("AWS_PROFILE", "absent").run().assert_exit_code(1).assert_stderr_contains(&["does not exist"]);
    for key in ["aws_access_key_id", "aws_secret_access_key"] {
        fixture.sandbox.write_file("../home/.aws/credentials", format!("[default]\n{key} = a\n"));
        build_export().run().assert_exit_code(1).assert_stderr_contains(&["profile \"default\" are incomplete"]);
    }
}

#[test]
fn failing_credential_process_reports_its_last_line_without_secrets() {
    let fixture = ExportFixture::new();
    let script = "echo hidden-word >&2; echo session expired for $1 and 0123456789hidden-word >&2; exit 3";
    fixture.sandbox.write_file("process.sh", script);
    let config = "[default]\ncredential_process = /bin/sh process.sh hidden-word\n";
    fixture.sandbox.write_file("../home/.aws/config", config);
    let output = fixture.build_export().run().assert_exit_code(1);
    output
        .assert_stderr_contains(&["status 3", "session expired for *** and ***"])
        .assert_output_excludes("hidden-word");
}

#[test]
fn web_identity_uses_configured_sts_and_reports_its_reason() {
    let fixture = ExportFixture::new();
    let sts_url = start_http_server(|request, connection| {
        let body = String::from_utf8(connection.read_body(request)?).unwrap();
        let (status, response) = match (body + &request.target).contains("WebIdentityToken=valid-hidden-word") {
            true => (
                200,
                "<AssumeRoleWithWebIdentityResponse><AssumeRoleWithWebIdentityResult><Credentials>\
                 <AccessKeyId>role-key</AccessKeyId><SecretAccessKey>hidden-word</SecretAccessKey>\
                 <SessionToken>hidden-word</SessionToken><Expiration>2100-01-01T00:00:00Z</Expiration>\
                 </Credentials></AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>",
            ),
            false => (
                400,
                "<ErrorResponse><Error><Code>InvalidIdentityToken</Code><Message>No</Message></Error></ErrorResponse>",
            ),
        };
        connection.send_json_response(status, response.as_bytes())
    });
    let build_export = |token: &str| {
        let command = fixture.build_export().env("AWS_ENDPOINT_URL_STS", &sts_url);
        let command = command.env("AWS_WEB_IDENTITY_TOKEN_FILE", fixture.sandbox.write_file("token", token));
        command.env("AWS_ROLE_ARN", "arn:aws:iam::123456789012:role/reader")
    };
    fixture.assert_export_uses_key(build_export("valid-hidden-word"), "role-key");
    let output = build_export("stale-hidden-word").run().assert_exit_code(1);
    output.assert_stderr_contains(&["InvalidIdentityToken"]).assert_output_excludes("hidden-word");
}

#[test]
fn first_lookup_is_retried_and_failed_renewal_is_not_repeated_per_request() {
    static REQUEST_COUNT: AtomicUsize = AtomicUsize::new(0);
    let provider_url = start_http_server(|_, connection| {
        let credentials = json!({"AccessKeyId": "container-key", "SecretAccessKey": "hidden-word", "Token": "a",
            "Expiration": jiff::Timestamp::now()});
        let status = if REQUEST_COUNT.fetch_add(1, SeqCst) == 1 { 200 } else { 500 };
        connection.send_json_response(status, credentials.to_string().as_bytes())
    });
    let fixture = ExportFixture::new();
    // Each retry is due after the renewal interval of credentials that have already expired.
    fixture.source.set_fault_sequence(0, &vec![ResponseFault::Status(503); 2]);
    let command = fixture.build_export().args("--patience 60s").env("AWS_CONTAINER_CREDENTIALS_FULL_URI", provider_url);
    fixture.assert_export_uses_key(command, "container-key");
    assert_eq!(REQUEST_COUNT.load(SeqCst), 3);
}

#[test]
fn expired_variables_and_wrong_clock_stop_at_once_with_their_cause() {
    let fixture = ExportFixture::new();
    for (status, code, clock_offset_seconds, expected) in [
        (400, "ExpiredToken", 0, "AWS_SESSION_TOKEN has expired"),
        (403, "AccessDenied", 7200, "the local clock is 120 minutes behind"),
        (403, "AccessDenied", 360, "s3:GetObject"),
    ] {
        let endpoint = start_rejecting_s3(status, code, Duration::from_secs(clock_offset_seconds));
        let command = fixture.build_export().env("AWS_ENDPOINT_URL_S3", endpoint);
        let output = command.env("AWS_ACCESS_KEY_ID", "a").env("AWS_SECRET_ACCESS_KEY", "b").run();
        output.assert_exit(1, "aborted").assert_stderr_contains(&[expected]).assert_output_excludes("retrying");
    }
}
