//! The `compress` and `max-rate` groups. The link or the rate limits both, so the build profile hardly matters.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::bench::Bench;
use crate::binary_runner::BinaryRunner;
use crate::measure::time_command;
use crate::mock_servers::{MockNode, ReceivedBulk};

/// 20 Mbit/s.
const LINK_BYTES_PER_SECOND: f64 = 2.5e6;
const LINK_CHUNK_BYTES: usize = 16 << 10;
/// How far the link may catch up after its thread has overslept.
const MAX_LINK_CREDIT: Duration = Duration::from_millis(20);
const RATE_WINDOW: Duration = Duration::from_secs(10);

pub fn measure_compression(bench: &Bench) {
    let runner = BinaryRunner::new(&start_slow_link(&MockNode::start(0.0).url));
    for (name, corpus, document_count) in [("WET", &bench.wet, "3000"), ("WARC", &bench.warc, "600")] {
        let time_populate = |options: &[&str]| {
            time_command(runner.prepare_populate(corpus, &[]).args(["--doc-total", document_count]).args(options))
        };
        let (ratio, plain_timing) = bench.measure_ratio(|| time_populate(&["--compress"]), || time_populate(&[]));
        println!(
            "  {name:<5} at 20 Mbit/s: --compress sends {:.2} x the documents per second; without it, {document_count} \
             take {:.1} s",
            1.0 / ratio.wall_ratio,
            plain_timing.wall_seconds
        );
    }
}

pub fn measure_max_rate(bench: &Bench) {
    let mock_node = MockNode::start(0.0);
    let runner = BinaryRunner::new(&mock_node.url);
    let get_documents: fn(&ReceivedBulk) -> u64 = |bulk| bulk.document_count;
    let get_bytes: fn(&ReceivedBulk) -> u64 = |bulk| bulk.sent_bytes;
    for (options, rate, get_amount) in [
        ("--max-rate 2000/s", 2000.0, get_documents),
        ("--max-rate 50/s", 50.0, get_documents),
        ("--max-rate 5MB/s", 5e6, get_bytes),
        ("--max-rate 1MB/s --compress", 1e6, get_bytes),
    ] {
        time_command(runner.prepare_populate(&bench.wet, &[]).args(["--time-limit", "14s"]).args(options.split(' ')));
        let bulks = std::mem::take(&mut mock_node.state.lock().bulks);
        let end_time = bulks.iter().map(|bulk| bulk.received_at).max().unwrap();
        let windows = bulks.iter().map(|bulk| bulk.received_at..bulk.received_at + RATE_WINDOW);
        let mut percentages: Vec<_> = windows
            .filter(|window| window.end <= end_time)
            .map(|window| bulks.iter().filter(|bulk| window.contains(&bulk.received_at)).map(get_amount).sum::<u64>())
            .map(|amount| 100.0 * amount as f64 / (rate * RATE_WINDOW.as_secs_f64()))
            .collect();
        percentages.sort_by(f64::total_cmp);
        let [lowest, .., highest] = percentages[..] else { panic!("the corpus lasts under 10 s with {options}") };
        println!("  {options:<28} every 10 s window has {lowest:.1}% to {highest:.1}% of the rate");
    }
}

/// Starts a TCP proxy to `upstream_url`, whose connections share `LINK_BYTES_PER_SECOND` towards it. Returns its URL.
fn start_slow_link(upstream_url: &str) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let upstream_address = upstream_url.trim_start_matches("http://").to_owned();
    let link_free_at = Arc::new(Mutex::new(Instant::now()));
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let upstream = TcpStream::connect(&upstream_address).unwrap();
            client.set_nodelay(true).and(upstream.set_nodelay(true)).unwrap();
            let (mut client_writer, mut upstream_reader) = (client.try_clone().unwrap(), upstream.try_clone().unwrap());
            thread::spawn(move || io::copy(&mut upstream_reader, &mut client_writer));
            let link_free_at = link_free_at.clone();
            thread::spawn(move || copy_at_link_rate(client, upstream, &link_free_at));
        }
    });
    url
}

fn copy_at_link_rate(mut client: TcpStream, mut upstream: TcpStream, link_free_at: &Mutex<Instant>) -> io::Result<()> {
    let mut buffer = [0; LINK_CHUNK_BYTES];
    while let byte_count @ 1.. = client.read(&mut buffer)? {
        let mut free_at = link_free_at.lock();
        let transfer_time = Duration::from_secs_f64(byte_count as f64 / LINK_BYTES_PER_SECOND);
        *free_at = (*free_at).max(Instant::now() - MAX_LINK_CREDIT) + transfer_time;
        let delay = free_at.saturating_duration_since(Instant::now());
        drop(free_at);
        thread::sleep(delay);
        upstream.write_all(&buffer[..byte_count])?;
    }
    upstream.shutdown(Shutdown::Write)
}
