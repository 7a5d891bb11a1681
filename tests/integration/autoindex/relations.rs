//! Edges, shared keys and time ranges.

use serde_json::json;

use super::DirectoryFixture;
use crate::support::{Compression, Fault, Record};

/// Returns each edge as `source > target: anchor`, and asserts that its ids belong to documents of its files.
fn list_edges(directory: &DirectoryFixture) -> Vec<String> {
    let descriptions = directory.list_documents("edges").into_iter().map(|edge| {
        let get_text = |name: &str| edge[name].as_str().unwrap().to_owned();
        for end in ["src", "dst"] {
            let document =
                directory.node.get_json(&format!("{}/_doc/{}", get_text(&format!("{end}_index")), get_text(end)));
            assert_eq!(
                (&document["_source"]["ax_path"], &edge["type"]),
                (&edge[format!("{end}_file")], &json!("link"))
            );
        }
        format!("{} > {}: {}", get_text("src_path"), get_text("dst_path"), get_text("anchor"))
    });
    let mut descriptions: Vec<_> = descriptions.collect();
    descriptions.sort();
    descriptions
}

fn build_page(number: usize, html: &str) -> Record {
    Record::response(number, "Content-Type: text/html\r\n", html.as_bytes())
}

#[test]
fn only_links_to_other_indexed_pages_become_edges() {
    let directory = DirectoryFixture::new();
    let non_edges = "[gone](gone.md) [out](../z.txt) [self](a.md#top) [web](https://elsewhere.example/) `[code](site/index.html)` z.txt";
    let archived = [
        build_page(1, "<a href='2#x'>next</a> <a href=/9>absent</a> <!-- <a href=3>no</a> -->"),
        build_page(2, "<a href=2>self</a>"),
        build_page(3, ""),
    ];
    directory
        .write_file(
            "a.md",
            format!("# A\n\n[the guide](docs/my%20guide.md#use) [again](./docs/my%20guide.md) {non_edges}"),
        )
        .write_file("docs/my guide.md", "[site](../site/) [archived](https://site.example/3)")
        .write_file(
            "site/index.html",
            "<html><script>'<a href=\"/a.md\">no</a>'</script><a href='/z.txt'>the <b>end</b></a>",
        )
        .write_file("z.txt", "\u{feff}The end.")
        .write_file("crawl.warc.gz", Compression::PerRecord.compress_records(&archived));
    let output = directory
        .build_command("data --progress plain")
        .run()
        .assert_exit(0, "completed")
        .assert_counters("files=5 records=7");
    let phases = "starting walk hash scan prepare graph index graph-corpus finalize-refresh finalize-count finalize-correlate finalize-histogram finalize-catalog";
    assert_eq!(output.list_phases().join(" "), phases);
    let expected = [
        "a.md > docs/my guide.md: the guide",
        "docs/my guide.md > https://site.example/3: archived",
        "docs/my guide.md > site/index.html: site",
        "https://site.example/1 > https://site.example/2: next",
        "site/index.html > z.txt: the end",
    ];
    assert_eq!(list_edges(&directory), expected);
}

#[test]
fn edges_are_updated_when_files_change() {
    let directory = DirectoryFixture::new();
    let run_with_graph = || directory.build_command("data").run().assert_exit(0, "completed");
    directory.write_file("a.md", "[b](b.md) [c](c.md)").write_file("b.md", "[a](a.md)");
    directory.run_autoindex();
    run_with_graph();
    assert_eq!(list_edges(&directory), ["a.md > b.md: b", "b.md > a.md: a"]);

    directory.write_file("c.md", "# C").write_file("b.md", "[now c](c.md)");
    run_with_graph().assert_counters("files=2");
    assert_eq!(list_edges(&directory), ["a.md > b.md: b", "a.md > c.md: c", "b.md > c.md: now c"]);
    assert_eq!(directory.get_catalog()["most_linked"][0], json!({"path": "c.md", "links": 2}));

    directory.remove_file("c.md");
    directory.run_autoindex();
    assert_eq!(list_edges(&directory), ["a.md > b.md: b"]);

    directory.node.get_index_handle(&directory.get_index_name("edges")).delete();
    run_with_graph();
    assert_eq!(list_edges(&directory), ["a.md > b.md: b"]);
}

#[test]
fn run_killed_while_writing_edges_is_completed_by_next_run() {
    let directory = DirectoryFixture::new();
    directory.write_file("a.md", "[b](b.md)").write_file("b.md", "# B");
    directory.proxy.set_request_rule(|request| {
        if request.target.contains("-edges/_bulk") { Fault::DropRequest } else { Fault::None }
    });
    let mut running = directory.build_command("data --progress plain").spawn();
    running.wait_for_stderr("phase=graph-corpus");
    running.kill();
    directory.proxy.clear_faults();
    let phases = directory.build_command("data --progress plain").run().assert_exit(0, "completed").list_phases();
    assert_eq!(phases[..4], ["starting", "replay", "index", "graph-corpus"]);
    assert_eq!(list_edges(&directory), ["a.md > b.md: b"]);
}

#[test]
fn relations_include_shared_keys_and_timeline_but_not_counters_or_flags() {
    let directory = DirectoryFixture::new();
    let rows = (0..300).map(|number| {
        format!(
            "u{number}x,10.0.{}.{},{},{number},{},{},{}\n",
            number / 100,
            number % 100,
            500_000 + number * 7919,
            2000 + number,
            number % 2 == 0,
            ["free", "paid"][number % 2]
        )
    });
    let lines = (0..2000).map(|number| {
        let (user, day) = (number * 7 % 120, 1 + number / 100);
        format!("2025-03-{day:02}T10:00:00Z INFO seen who=u{user}x ip=10.0.0.{} account={} tries={} took={} ok=true plan=free trace=t{number}\n", user % 100, 500_000 + user * 7919, number % 50, 2000 + number % 300)
    });
    directory
        .write_file("users.csv", format!("user,address,number,id,score,active,plan\n{}", rows.collect::<String>()))
        .write_file("app.log", lines.collect::<String>());
    directory.build_command("data").assert_success();
    let catalog = directory.get_catalog();
    let pairs = catalog["correlations"].as_array().unwrap().iter().map(|pair| {
        let mut field_names = ["a", "b"].map(|end| {
            format!(
                "{}.{}",
                pair[format!("{end}_dataset")].as_str().unwrap(),
                pair[format!("{end}_field")].as_str().unwrap()
            )
        });
        field_names.sort();
        field_names.join("=")
    });
    assert_eq!(pairs.collect::<Vec<_>>(), ["csv.address=logs.ip", "csv.number=logs.account", "csv.user=logs.who"]);

    let time = &catalog["datasets"][1]["time"];
    assert_eq!((&time["first"], &time["last"]), (&json!("2025-03-01T10:00:00Z"), &json!("2025-03-20T10:00:00Z")));
    assert_eq!(time["histogram"].as_array().unwrap().iter().filter_map(|count| count.as_u64()).sum::<u64>(), 2000);
    let stdout = directory.build_command("map").assert_success().stdout;
    assert!(stdout.contains("logs.who") && stdout.contains('█'), "{stdout}");
}
