//! Proxy selection from the environment.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;

use parking_lot::Mutex;

use crate::support::{Command, IndexFixture, Request, Server, start_http_server};

/// Returns the URL of a proxy that responds with 403 to everything, and the requests that it receives.
fn start_forward_proxy() -> (String, Arc<Mutex<Vec<Request>>>) {
    let requests = Arc::<Mutex<Vec<Request>>>::default();
    let received_requests = requests.clone();
    let url = start_http_server(move |request, connection| {
        received_requests.lock().push(request.clone());
        connection.send_json_response(403, b"")
    });
    (url, requests)
}

/// A connection to 0.0.0.0 stays on this machine, but the address is not exempt from proxies as loopback is.
fn build_status_command(fixture: &mut IndexFixture) -> Command {
    fixture.node_url = fixture.proxy.url.replace("127.0.0.1", "0.0.0.0");
    fixture.build_index_command("status").env("VESIRO_INDEXER_USER", "indexer:secret")
}

#[test]
fn https_proxy_and_excluded_hosts_do_not_receive_the_credentials() {
    let (mut fixture, (url, requests)) = (IndexFixture::with_small_corpus(), start_forward_proxy());
    build_status_command(&mut fixture).env("HTTPS_PROXY", &url).env("https_proxy", &url).assert_success();
    build_status_command(&mut fixture)
        .env("http_proxy", &url)
        .env("NO_PROXY", "example.org,0.0.0.0/8")
        .assert_success();
    assert!(requests.lock().is_empty());
}

#[test]
fn proxy_is_selected_for_each_url_and_named_in_errors() {
    let (mut fixture, (url, requests)) = (IndexFixture::with_small_corpus(), start_forward_proxy());
    let url_with_credentials = url.replace("http://", "http://user:proxy-secret@");
    let output = build_status_command(&mut fixture).env("http_proxy", &url_with_credentials).run().assert_exit_code(1);
    output
        .assert_stderr_contains(&["through the proxy", &url["http://".len()..], "unencrypted"])
        .assert_output_excludes("proxy-secret");
    assert_eq!(requests.lock().len(), 1);
    // Requests alternate between the URLs, of which the first is exempt.
    fixture.node_url = format!("{},{}", fixture.proxy.url, fixture.node_url);
    let direct_count = fixture.proxy.list_requests().len();
    fixture.build_index_command("status").env("ALL_PROXY", &url).run();
    assert!(requests.lock().len() > 1 && fixture.proxy.list_requests().len() > direct_count);
}

#[test]
fn unsupported_proxy_is_an_error_and_is_not_bypassed() {
    let mut fixture = IndexFixture::with_small_corpus();
    build_status_command(&mut fixture)
        .env("ALL_PROXY", "socks5://127.0.0.1:1")
        .run()
        .assert_exit_code(1)
        .assert_stderr_contains(&["ALL_PROXY"]);
}

/// Returns the URL of a proxy that tunnels every `CONNECT` request to `upstream_address`.
fn start_tunnel_proxy(upstream_address: String) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            BufReader::new(&client).lines().map_while(Result::ok).find(String::is_empty);
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
            let upstream = TcpStream::connect(&upstream_address).unwrap();
            for (reader, writer) in [(&client, &upstream), (&upstream, &client)] {
                let (mut reader, mut writer) = (reader.try_clone().unwrap(), writer.try_clone().unwrap());
                thread::spawn(move || io::copy(&mut reader, &mut writer));
            }
        }
    });
    url
}

#[test]
fn tls_runs_inside_the_tunnel_of_https_proxy() {
    let mut fixture = IndexFixture::with_small_corpus();
    let ca_cert_path = fixture.sandbox.get_path("ca.pem");
    let nginx = Server::start("nginx", &["--upstream", &fixture.proxy.url, "--tls", ca_cert_path.to_str().unwrap()]);
    let proxy_url = start_tunnel_proxy(nginx.url.replace("https://", ""));
    fixture.node_url = nginx.url.replace("127.0.0.1", "0.0.0.0");
    let output = fixture.build_index_command("status --ca-cert ca.pem").env("https_proxy", &proxy_url).run();
    output.assert_exit_code(1).assert_stderr_contains(&["through the proxy", "subject alternative name"]);
    fixture.populate_index("--doc-delta 50 --insecure").env("https_proxy", &proxy_url).assert_success();
    fixture.assert_first_documents(50);
}
