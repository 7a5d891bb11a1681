//! Runs workloads with the real OpenSearch Benchmark and Rally. Each test takes about a minute, so both are ignored by
//! default. They cannot run at the same time, since both tools listen on port 1900.

use std::path::Path;
use std::process::{self, Stdio};

use serde_json::json;

use super::{QUERY_TYPES, write_workload};
use crate::support::{CommandOutput, Corpus, IndexFixture, Node, send_request, start_http_server};

const JINJA_TEXT: &str = "{{ 7 * 7 }} {% if {# \\{{{ é";

/// The command line of a tool, and the names of its options that differ.
struct BenchmarkTool {
    program: &'static str,
    subcommand: &'static str,
    format: &'static str,
    /// As in `--workload-path`.
    option_prefix: &'static str,
    procedure_option: &'static str,
    report_prefix: &'static str,
    target_url: String,
}

impl BenchmarkTool {
    /// Runs the workload `out` offline, with the parameters in `params.json`, and writes `report.csv`.
    fn run_workload(&self, fixture: &IndexFixture, options: &str) -> CommandOutput {
        let script_path = Path::new(env!("CARGO_MANIFEST_DIR")).join("scripts/install-benchmark-tool");
        let output = process::Command::new(script_path).arg(self.program).stderr(Stdio::inherit()).output().unwrap();
        assert!(output.status.success(), "cannot install {}", self.program);
        let program_path = String::from_utf8(output.stdout).unwrap();
        let Self { subcommand, option_prefix, report_prefix, target_url, .. } = self;
        let line = format!(
            "rm -f report.csv; exec '{}' {subcommand} --offline --pipeline benchmark-only --target-hosts {target_url} \
             --{option_prefix}-path out --{option_prefix}-params params.json --on-error abort --enable-assertions \
             --{report_prefix}-format csv --{report_prefix}-file report.csv {options}",
            program_path.trim_end()
        );
        fixture.sandbox.build_shell_command(&line).env("THESPIAN_BASE_IPADDR", "127.0.0.1").run()
    }

    fn assert_both_procedures_succeed(&self) {
        let fixture = IndexFixture::new(Corpus::new(2, 200), "");
        fixture.sandbox.write_file("body.json", json!({"mappings": {"_meta": {JINJA_TEXT: JINJA_TEXT}}}).to_string());
        let options = format!("--doc-total 300 --query-count 50 --index-body body.json --format {}", self.format);
        write_workload(&fixture, "out", &options).assert_success();

        // `--test-mode` shortens the pauses between tasks.
        let loaded_index = fixture.index.node.reserve_index();
        fixture.sandbox.write_file("params.json", json!({"index_name": loaded_index.name}).to_string());
        self.run_workload(&fixture, &format!("--test-mode {} index-and-search", self.procedure_option))
            .assert_exit_code(0);
        assert_report_has_no_errors(&fixture, &[&["index"], &QUERY_TYPES[..]].concat());
        assert_eq!(loaded_index.count_documents(), 300);
        assert_eq!(loaded_index.get_definition()["mappings"]["_meta"][JINJA_TEXT], JINJA_TEXT);

        // With `index_name`, the default is `search-only`, which needs no corpus.
        fixture.populate_index("--doc-total 400").assert_success();
        std::fs::remove_file(fixture.sandbox.get_path("out/documents.ndjson")).unwrap();
        let parameters = json!({"index_name": fixture.index.name, "search_clients": 2, "iterations": 10});
        fixture.sandbox.write_file("params.json", parameters.to_string());
        self.run_workload(&fixture, "").assert_exit_code(0);
        assert_report_has_no_errors(&fixture, &QUERY_TYPES);
        fixture.assert_first_documents(400);
        let statistics = fixture.index.request_json("GET", "_stats/search", json!(null));
        assert!(statistics["_all"]["total"]["search"]["query_total"].as_u64() >= Some(10 * 2 * (5 + 10)));
    }
}

/// Rally needs `GET /`, which Elastic's test distribution lacks. The proxy answers it with the node's own version, and
/// forwards every other request.
fn start_root_endpoint_proxy(node: Node) -> String {
    let nodes = node.get_json("_nodes/_local/process");
    let info = nodes["nodes"].as_object().unwrap().values().next().unwrap();
    let version =
        json!({"number": info["version"], "build_hash": info["build_hash"], "build_flavor": info["build_flavor"]});
    let root_body =
        json!({"name": info["name"], "cluster_name": nodes["cluster_name"], "version": version}).to_string();
    start_http_server(move |request, connection| {
        let request_body = connection.read_body(request)?;
        let (status, body) = if request.path() == "/" {
            (200, root_body.clone().into_bytes())
        } else {
            let headers = ["content-type", "accept"].map(|name| Some((name, request.get_header(name)?)));
            let (url, headers) =
                (format!("{}{}", node.url, request.target), Vec::from_iter(headers.into_iter().flatten()));
            let response =
                send_request(&request.method, &url, &headers, &request_body).map_err(std::io::Error::other)?;
            (response.status, response.body)
        };
        let headers = "Content-Type: application/json\r\nX-Elastic-Product: Elasticsearch\r\n";
        connection.send_head(status, headers, body.len() as u64)?;
        connection.send_bytes(&body)
    })
}

#[track_caller]
fn assert_report_has_no_errors(fixture: &IndexFixture, expected_tasks: &[&str]) {
    let report = String::from_utf8(fixture.sandbox.read_file("report.csv")).unwrap();
    let error_rates: Vec<_> = report.lines().filter_map(|line| line.strip_prefix("error rate,")).collect();
    assert_eq!(error_rates, Vec::from_iter(expected_tasks.iter().map(|task| format!("{task},0.00,%"))), "{report}");
}

#[test]
#[ignore = "installs OpenSearch Benchmark; .ci/run runs it"]
fn opensearch_benchmark_runs_both_procedures() {
    let tool = BenchmarkTool {
        program: "opensearch-benchmark",
        subcommand: "run",
        format: "osb",
        option_prefix: "workload",
        procedure_option: "--test-procedure",
        report_prefix: "results",
        target_url: Node::get_shared().url,
    };
    tool.assert_both_procedures_succeed();
}

#[test]
#[ignore = "needs Elasticsearch; run scripts/test-elasticsearch"]
fn rally_runs_both_challenges() {
    let tool = BenchmarkTool {
        program: "esrally",
        subcommand: "race",
        format: "rally",
        option_prefix: "track",
        procedure_option: "--challenge",
        report_prefix: "report",
        target_url: start_root_endpoint_proxy(Node::get_shared()),
    };
    tool.assert_both_procedures_succeed();
}
