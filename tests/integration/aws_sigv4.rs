//! `--aws-sigv4`, through a loopback gateway that verifies signatures independently and answers in AWS's words.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqsign_core::hash::{hex_hmac_sha256, hex_sha256, hmac_sha256};
use reqsign_crypto_rustcrypto::RustCryptoProvider;
use serde_json::json;

use crate::support::{Command, Corpus, IndexFixture, Node, Request, send_request, start_http_server};

const REGION: &str = "eu-west-1";
const SECRET_KEY: &str = "local-secret-key";
const SESSION_TOKEN: &str = "local/session+token==";
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

#[derive(Default)]
struct GatewayState {
    /// The access keys of the accepted requests.
    access_keys: BTreeSet<String>,
    expired_key: String,
    /// Makes the key of the next accepted bulk request the expired key.
    should_expire_at_bulk: bool,
    clock_offset: Duration,
}

fn escape(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

fn build_canonical_request(request: &Request, signed_headers: &str, body: &[u8]) -> String {
    let path: Vec<_> = request.path().split('/').map(escape).collect();
    let query = request.target.split_once('?').unwrap_or_default().1;
    let mut pairs: Vec<_> =
        url::form_urlencoded::parse(query.as_bytes()).map(|(name, value)| (escape(&name), escape(&value))).collect();
    pairs.sort();
    let query: Vec<_> = pairs.iter().map(|(name, value)| format!("{name}={value}")).collect();
    let headers: String =
        signed_headers.split(';').map(|name| format!("{name}:{}\n", request.get_header(name).unwrap())).collect();
    let payload_hash = hex_sha256(&RustCryptoProvider::new(), body).unwrap();
    [&request.method, &path.join("/"), &query.join("&"), &headers, signed_headers, &payload_hash].join("\n")
}

/// Returns the message of a rejection.
fn verify_request(request: &Request, body: &[u8], state: &mut GatewayState) -> Result<(), String> {
    let authorization =
        request.get_header("authorization").ok_or("User: anonymous is not authorized to perform: es:ESHttpGet")?;
    let get_field = |name| authorization.split_once(name).unwrap().1.split(',').next().unwrap();
    let (access_key, scope) = get_field("AWS4-HMAC-SHA256 Credential=").split_once('/').unwrap();
    let timestamp = request.get_header("x-amz-date").unwrap();
    if scope != format!("{}/{REGION}/es/aws4_request", &timestamp[..8]) {
        return Err("Credential should be scoped to a valid region. ".into());
    } else if !state.clock_offset.is_zero() {
        return Err(format!("Signature expired: {timestamp} is now earlier than the server's time minus 5 min."));
    } else if access_key == state.expired_key {
        return Err("The security token included in the request is expired".into());
    }
    assert_eq!(get_field("SignedHeaders="), "host;x-amz-date;x-amz-security-token");
    let (crypto, canonical_request) =
        (RustCryptoProvider::new(), build_canonical_request(request, get_field("SignedHeaders="), body));
    let signing_key = scope.split('/').fold(format!("AWS4{SECRET_KEY}").into_bytes(), |key, part| {
        hmac_sha256(&crypto, &key, part.as_bytes()).unwrap().to_vec()
    });
    let request_hash = hex_sha256(&crypto, canonical_request.as_bytes()).unwrap();
    let string_to_sign = format!("AWS4-HMAC-SHA256\n{timestamp}\n{scope}\n{request_hash}");
    if hex_hmac_sha256(&crypto, &signing_key, string_to_sign.as_bytes()).unwrap() != get_field("Signature=") {
        return Err(format!("The request signature we calculated does not match.\n\n'{canonical_request}'"));
    }
    state.access_keys.insert(access_key.into());
    if request.path().ends_with("/_bulk") && std::mem::take(&mut state.should_expire_at_bulk) {
        state.expired_key = access_key.into();
    }
    Ok(())
}

/// The gateway has a path prefix that needs percent-encoding, which the signature must encode a second time.
fn create_fixture_behind_gateway() -> (IndexFixture, Arc<Mutex<GatewayState>>) {
    let mut fixture = IndexFixture::without_index(&Node::get_shared(), Corpus::new(3, 200));
    let (state, upstream_url) = (Arc::<Mutex<GatewayState>>::default(), fixture.proxy.url.clone());
    let handler_state = state.clone();
    let gateway_url = start_http_server(move |request, connection| {
        let body = connection.read_body(request)?;
        let result = verify_request(request, &body, &mut handler_state.lock());
        if let Err(message) = result {
            let date = httpdate::fmt_http_date(SystemTime::now() + handler_state.lock().clock_offset);
            let body = json!({"message": message}).to_string();
            connection.send_head(403, &format!("Date: {date}\r\n"), body.len() as u64)?;
            return connection.send_bytes(body.as_bytes());
        }
        let headers = ["content-type", "content-encoding"].map(|name| Some((name, request.get_header(name)?)));
        let headers: Vec<_> = headers.into_iter().flatten().collect();
        let url = format!("{upstream_url}{}", request.target.strip_prefix("/s%C3%B6k").unwrap());
        let response = send_request(&request.method, &url, &headers, &body).unwrap();
        connection.send_json_response(response.status, &response.body)
    });
    fixture.node_url = format!("{gateway_url}/sök");
    (fixture, state)
}

fn set_credentials(command: Command) -> Command {
    let command = command.env("AWS_ACCESS_KEY_ID", "static-key").env("AWS_SECRET_ACCESS_KEY", SECRET_KEY);
    command.env("AWS_SESSION_TOKEN", SESSION_TOKEN).env("RUST_LOG", "trace")
}

#[test]
fn signed_commands_succeed_without_leaking_secrets() {
    let (mut fixture, _) = create_fixture_behind_gateway();
    let source = fixture.start_source();
    for command in [
        fixture.create_index(""),
        fixture.populate_index("--doc-delta 200"),
        fixture.populate_index("--doc-delta 200 --compress --header X-Unsigned:1"),
        fixture.verify_index(""),
        fixture.build_index_command("status"),
    ] {
        let output = set_credentials(command).args("--aws-sigv4 EU-WEST-1").assert_success();
        output
            .assert_output_excludes(SECRET_KEY)
            .assert_output_excludes(SESSION_TOKEN)
            .assert_output_excludes("Signature");
    }
    fixture.assert_first_documents(400);
    assert!(!format!("{:?}", source.list_requests()).to_lowercase().contains("amz"));
    fixture.sandbox.assert_no_file_contains(SESSION_TOKEN);
}

#[test]
fn wrong_region_key_or_clock_error_names_option() {
    let (fixture, state) = create_fixture_behind_gateway();
    let build_command = || set_credentials(fixture.create_index("")).env("VESIRO_INDEXER_AWS_SIGV4", REGION);
    let assert_error = |command: Command, expected| {
        let output = command.run().assert_failure().assert_stderr_contains(&["--aws-sigv4", expected]);
        output.assert_output_excludes("mistyped").assert_output_excludes("session+token");
    };
    assert_error(fixture.create_index(""), "requires signed requests");
    assert_error(fixture.create_index("--aws-sigv4 eu-west-1"), "no AWS credentials were found");
    assert_error(build_command().args("--aws-sigv4 us-east-2"), "the region of the domain");
    assert_error(build_command().args("--aws-sigv4 aws:amz:eu-west-1:es"), "such as eu-west-1");
    assert_error(build_command().env("AWS_SECRET_ACCESS_KEY", "mistyped"), "check the AWS credentials");
    assert_error(build_command().env("VESIRO_INDEXER_USER", "a:b"), "mutually exclusive");
    state.lock().expired_key = "static-key".into();
    assert_error(build_command(), "AWS_SESSION_TOKEN has expired");
    state.lock().clock_offset = Duration::from_secs(3600);
    assert_error(build_command(), "60 minutes behind");
    assert!(fixture.proxy.list_requests().is_empty());
}

#[test]
fn credentials_are_renewed_before_expiry_and_after_rejection() {
    let (fixture, state) = create_fixture_behind_gateway();
    set_credentials(fixture.create_index("--aws-sigv4 eu-west-1")).assert_success();
    fixture.sandbox.write_file("../home/.aws/config", "[default]\ncredential_process = /bin/sh issue.sh\n");
    for (lifetime, should_expire_at_bulk) in [("2 seconds", false), ("1 hour", true)] {
        let credentials = json!({"Version": 1, "AccessKeyId": "key-$$", "SecretAccessKey": SECRET_KEY,
            "SessionToken": SESSION_TOKEN, "Expiration": format!("$(/bin/date -ud '{lifetime}' +%FT%TZ)")});
        fixture.sandbox.write_file("issue.sh", format!("/bin/cat <<END\n{credentials}\nEND\n"));
        *state.lock() = GatewayState { should_expire_at_bulk, ..GatewayState::default() };
        fixture.populate_index("--doc-delta 300 --max-rate 150/s --aws-sigv4 eu-west-1").assert_success();
        assert!(state.lock().access_keys.len() >= 2, "lifetime: {lifetime}");
    }
    fixture.assert_first_documents(600);
}
