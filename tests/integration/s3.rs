//! The `s3` source: credential resolution, renewal and redaction, mostly against a MinIO that verifies signatures.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use s3::creds::Credentials;
use s3::{Bucket, Region};
use serde_json::json;

use crate::support::{
    Command, Corpus, IndexFixture, LISTING_KEY, ResponseFault, Server, send_request, start_http_server,
};

const ACCESS_KEY: &str = "local-access-key";
const SECRET_KEY: &str = "local-secret-key";

/// A MinIO whose `commoncrawl` bucket contains the corpus of `IndexFixture::with_small_corpus`.
static MINIO: LazyLock<Server> = LazyLock::new(|| {
    let minio = Server::start("minio", &[]);
    let region = Region::Custom { region: "us-east-1".to_owned(), endpoint: minio.url.clone() };
    let credentials = Credentials::new(Some(ACCESS_KEY), Some(SECRET_KEY), None, None, None).unwrap();
    let bucket = Bucket::new("commoncrawl", region, credentials).unwrap().with_path_style();
    let put_object = |key: &str, body: &[u8]| {
        let response =
            send_request("PUT", &bucket.presign_put(format!("/{key}"), 600, None, None).unwrap(), &[], body).unwrap();
        assert_eq!(response.status, 200, "{}", response.parse_json());
    };
    put_object("", b"");
    let corpus = Corpus::new(3, 200);
    for key in (0..3).map(Corpus::format_key).chain([LISTING_KEY.to_owned()]) {
        put_object(&key, &std::fs::read(corpus.directory().join(&key)).unwrap());
    }
    minio
});

/// Omits `--object-source`, because `s3` is the default.
fn build_s3_populate_command(fixture: &IndexFixture, endpoint: &str, delta: usize) -> Command {
    fixture
        .build_index_command(&format!("populate --doc-delta {delta}"))
        .env("AWS_ENDPOINT_URL", endpoint)
        .env("RUST_LOG", "trace")
}

fn set_credentials(command: Command, secret_key: &str) -> Command {
    command.env("AWS_ACCESS_KEY_ID", ACCESS_KEY).env("AWS_SECRET_ACCESS_KEY", secret_key)
}

#[test]
fn environment_credentials_read_bucket_and_are_never_logged_or_stored() {
    let fixture = IndexFixture::with_small_corpus();
    for _ in 0..2 {
        set_credentials(build_s3_populate_command(&fixture, &MINIO.url, 250), SECRET_KEY)
            .assert_success()
            .assert_output_excludes(SECRET_KEY)
            .assert_output_excludes("Signature=");
    }
    fixture.assert_first_documents(500);
    fixture.sandbox.assert_no_file_contains(SECRET_KEY);
    fixture.sandbox.assert_no_file_contains("X-Amz-");
}

#[test]
fn credentials_load_from_profile_or_dotenv_and_environment_takes_precedence() {
    let fixture = IndexFixture::with_small_corpus();
    let format_profile = |name, secret_key| {
        format!("[{name}]\naws_access_key_id = {ACCESS_KEY}\naws_secret_access_key = {secret_key}\n")
    };
    fixture.sandbox.write_file(
        "../home/.aws/credentials",
        format_profile("default", "stale") + &format_profile("crawl", SECRET_KEY),
    );
    build_s3_populate_command(&fixture, &MINIO.url, 10).run().assert_exit(1, "aborted");
    build_s3_populate_command(&fixture, &MINIO.url, 10).env("AWS_PROFILE", "crawl").assert_success();
    set_credentials(build_s3_populate_command(&fixture, &MINIO.url, 10), SECRET_KEY).assert_success();
    fixture.sandbox.write_file(".env", format!("AWS_ACCESS_KEY_ID={ACCESS_KEY}\nAWS_SECRET_ACCESS_KEY={SECRET_KEY}\n"));
    build_s3_populate_command(&fixture, &MINIO.url, 10).assert_success();
    fixture.assert_first_documents(30);
}

#[test]
fn wrong_secret_key_is_reported_without_its_value() {
    let output = set_credentials(
        build_s3_populate_command(&IndexFixture::with_small_corpus(), &MINIO.url, 10),
        "mistyped-secret",
    )
    .run()
    .assert_exit(1, "aborted");
    output
        .assert_stderr_contains(&["SignatureDoesNotMatch"])
        .assert_output_excludes("mistyped-secret")
        .assert_output_excludes("Signature=");
}

#[test]
fn missing_credentials_error_names_permission_and_https_alternative() {
    let output =
        build_s3_populate_command(&IndexFixture::with_small_corpus(), &MINIO.url, 10).run().assert_exit(1, "aborted");
    output.assert_stderr_contains(&["s3:GetObject", "arn:aws:s3:::commoncrawl/*", "--object-source https"]);
}

#[test]
fn s3_source_sends_only_get_object_and_never_logs_signed_url() {
    let mut fixture = IndexFixture::with_small_corpus();
    let source = fixture.start_source();
    source.set_fault_sequence(1, &[ResponseFault::TruncateAt(9000), ResponseFault::Status(503)]);
    set_credentials(build_s3_populate_command(&fixture, &source.url, 500), SECRET_KEY)
        .assert_success()
        .assert_output_excludes("Signature=");
    fixture.assert_first_documents(500);
    let requests = source.list_requests();
    assert!(requests.iter().all(|request| request.method == "GET" && request.path().ends_with(".gz")), "{requests:?}");
}

#[test]
fn temporary_credentials_are_renewed_before_expiry() {
    let issued_count = AtomicUsize::new(0);
    let provider_url = start_http_server(move |_, connection| {
        let key = format!("temporary-{}", issued_count.fetch_add(1, Ordering::SeqCst));
        let expiry = jiff::Timestamp::from_second(jiff::Timestamp::now().as_second() + 2).unwrap();
        let credentials_json =
            json!({"AccessKeyId": key, "SecretAccessKey": "secret", "Token": "session-token", "Expiration": expiry});
        connection.send_json_response(200, credentials_json.to_string().as_bytes())
    });
    let mut fixture = IndexFixture::with_small_corpus();
    let source = fixture.start_source();
    source.set_request_rule(|request, _| match request.path().ends_with(LISTING_KEY) {
        true => ResponseFault::Slow(Duration::from_secs(3)),
        false => ResponseFault::None,
    });
    let command =
        build_s3_populate_command(&fixture, &source.url, 100).env("AWS_CONTAINER_CREDENTIALS_FULL_URI", provider_url);
    command.assert_success().assert_output_excludes("session-token");
    let request = format!("{:?}", source.list_requests_for(&Corpus::format_key(0))[0]);
    assert!(request.contains("temporary-") && !request.contains("temporary-0"), "{request}");
    assert!(request.contains("session-token"), "{request}");
}
