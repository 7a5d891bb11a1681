//! `--client-cert` and `--client-key`, self-signed server certificates, and plain HTTP to a TLS port.

use std::io::Read;
use std::net::TcpListener;
use std::sync::Arc;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig, ServerConnection};

use crate::support::{Corpus, IndexFixture, Node, Sandbox, Server};

const CLIENT_OPTIONS: &str = "--ca-cert ca.pem --client-cert client.pem --client-key client.key";

/// Starts nginx with `options`, in which each value is a path in the sandbox.
fn start_nginx(sandbox: &Sandbox, target: [&str; 2], options: &[(&str, &str)]) -> Server {
    let paths: Vec<_> = options.iter().map(|(name, path)| (*name, sandbox.get_path(path))).collect();
    let options = paths.iter().flat_map(|(name, path)| [*name, path.to_str().unwrap()]);
    Server::start("nginx", &options.chain(target).collect::<Vec<_>>())
}

fn create_fixture_behind_nginx(options: &[(&str, &str)]) -> (IndexFixture, Server) {
    let mut fixture = IndexFixture::without_index(&Node::get_shared(), Corpus::new(2, 100));
    let nginx = start_nginx(&fixture.sandbox, ["--upstream", &fixture.proxy.url], options);
    fixture.node_url = nginx.url.clone();
    (fixture, nginx)
}

fn create_mutual_tls_fixture() -> (IndexFixture, Server) {
    create_fixture_behind_nginx(&[("--tls", "ca.pem"), ("--client-cert", "client")])
}

/// Writes a self-signed `other.pem` for 127.0.0.1, and `other.key`.
fn create_other_certificate(sandbox: &Sandbox) {
    let command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=other -addext \
        subjectAltName=IP:127.0.0.1 -keyout other.key -out other.pem";
    sandbox.build_shell_command(command).assert_success();
}

#[test]
fn client_certificate_authenticates_from_two_files_or_one_windows_file() {
    let (fixture, _nginx) = create_mutual_tls_fixture();
    let read_text = |path| String::from_utf8(fixture.sandbox.read_file(path)).unwrap();
    let key_line = read_text("client.key").lines().nth(3).unwrap().to_owned();
    fixture.create_index(CLIENT_OPTIONS).env("RUST_LOG", "trace").assert_success().assert_output_excludes(&key_line);
    let combined = format!("\u{feff}{}{}", read_text("client.key"), read_text("client.pem")).replace('\n', "\r\n");
    fixture.sandbox.write_file("combined.pem", combined.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    let command = fixture.populate_index("--doc-delta 150 --ca-cert ca.pem");
    command.env("VESIRO_INDEXER_CLIENT_CERT", "combined.pem").assert_success();
    fixture.assert_first_documents(150);
}

#[test]
fn missing_or_wrong_client_certificate_error_names_option() {
    let (fixture, _nginx) = create_mutual_tls_fixture();
    create_other_certificate(&fixture.sandbox);
    let encrypt_command = "openssl pkey -in client.key -aes128 -passout pass:word -out encrypted.key";
    fixture.sandbox.build_shell_command(encrypt_command).assert_success();
    for (options, expected) in [
        ("", "requires a client certificate; check --client-cert"),
        ("--client-cert other.pem --client-key other.key", "does not accept --client-cert"),
        ("--client-cert client.pem --client-key other.key", "--client-key other.key is not the key"),
        ("--client-cert client.pem --client-key encrypted.key", "--client-key encrypted.key is encrypted"),
        ("--client-cert client.pem", "contains no private key; --client-key"),
        ("--client-cert client.key", "contains no certificate; --client-cert"),
        ("--client-cert absent.pem", "cannot read --client-cert absent.pem"),
        ("--client-key client.key", "--client-key requires --client-cert"),
    ] {
        fixture
            .create_index("--ca-cert ca.pem")
            .args(options)
            .run()
            .assert_failure()
            .assert_stderr_contains(&[expected]);
    }
    let key = String::from_utf8(fixture.sandbox.read_file("client.key")).unwrap();
    for option in ["--client-key", "--client-cert"] {
        let output =
            fixture.create_index("").env("VESIRO_INDEXER_CLIENT_CERT", "client.pem").arg(option).arg(&key).run();
        output.assert_exit_code(2).assert_output_excludes(key.lines().nth(3).unwrap());
    }
    assert!(fixture.proxy.list_requests().is_empty());
}

#[test]
fn client_certificate_is_not_presented_to_source() {
    let mut fixture = IndexFixture::with_small_corpus();
    let target = ["--folder", fixture.corpus.directory().to_str().unwrap()];
    let nginx = start_nginx(&fixture.sandbox, target, &[("--tls", "ca.pem"), ("--client-cert", "client")]);
    fixture.source_options = format!("--object-source server --server-url {}", nginx.url);
    let output = fixture.populate_index("--doc-delta 10").args(CLIENT_OPTIONS).run();
    output.assert_exit(1, "aborted").assert_stderr_contains(&["cannot download", "400"]);
}

/// Unlike nginx, a node's own TLS layer rejects a client with an alert, and closes a plain-HTTP connection.
#[test]
fn handshake_rejection_and_plain_http_errors_name_options() {
    let sandbox = Sandbox::new();
    create_other_certificate(&sandbox);
    let certificate = CertificateDer::from_pem_file(sandbox.get_path("other.pem")).unwrap();
    let mut roots = RootCertStore::empty();
    roots.add(certificate.clone()).unwrap();
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let verifier = WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone()).build().unwrap();
    let builder = ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions().unwrap();
    let key = PrivateKeyDer::from_pem_file(sandbox.get_path("other.key")).unwrap();
    let config =
        Arc::new(builder.with_client_cert_verifier(verifier).with_single_cert(vec![certificate], key).unwrap());
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let error = ServerConnection::new(config.clone()).unwrap().complete_io(&mut stream).unwrap_err();
            // Unread bytes would turn the close into a reset, which can discard the alert.
            if error.to_string().contains("certificate") {
                let _ = stream.read_to_end(&mut Vec::new());
            }
        }
    });
    for (scheme, expected) in [("https", "check --client-cert"), ("http", "try https:// with --user and --ca-cert")] {
        let arguments = format!("index --node-url {scheme}://{address} --ca-cert other.pem status --index-name a");
        sandbox.build_command(&arguments).run().assert_exit_code(1).assert_stderr_contains(&[expected]);
    }
}

#[test]
fn self_signed_certificate_is_trusted_only_as_itself_and_for_its_name() {
    let (mut fixture, nginx) = create_fixture_behind_nginx(&[("--self-signed", "server.pem")]);
    create_other_certificate(&fixture.sandbox);
    for (url, ca_cert, expected) in [
        (nginx.url.clone(), "other.pem", "the server's own certificate as --ca-cert"),
        (nginx.url.replace("127.0.0.1", "localhost"), "server.pem", "subject alternative name"),
        (nginx.url.replace("https", "http"), "server.pem", "use https://"),
    ] {
        fixture.node_url = url;
        let output = fixture.create_index(&format!("--ca-cert {ca_cert}")).run();
        output.assert_exit_code(1).assert_stderr_contains(&[expected]);
    }
    assert!(!fixture.proxy.list_requests().iter().any(|request| request.target.contains(&fixture.index.name)));
    fixture.node_url = format!("{} --ca-cert server.pem", nginx.url);
    fixture.create_index("").assert_success();
    fixture.assert_populate_completes(50);
}
