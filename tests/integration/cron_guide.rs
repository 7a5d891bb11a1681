//! Runs the commands of docs/cron.md, with a small corpus in place of Common Crawl.

use crate::support::{COLLECTION, CommandOutput, Corpus, ErrorResponse, Fault, IndexFixture, Node};

const GUIDE: &str = include_str!("../../docs/cron.md");

/// Returns the content of each code block of `language`.
fn list_code_blocks(language: &str) -> Vec<&'static str> {
    GUIDE.split("```").skip(1).step_by(2).filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).collect()
}

/// The variables take precedence over the guide's `.env`.
fn run_script(fixture: &IndexFixture, script: &str) -> CommandOutput {
    let script = script
        .replace("/srv/indexer", "job")
        .replace("/var/lib/node_exporter", ".")
        .replace("~/.cargo/bin/", "")
        .replace("cc-wet2024-shuffled", COLLECTION)
        .replace("00k", "00")
        .replace("--doc-total 1b", "--doc-total 400");
    let command = fixture.sandbox.build_shell_command(&format!("set -e; {script}"));
    command
        .env("VESIRO_INDEXER_NODE_URL", &fixture.node_url)
        .env("VESIRO_INDEXER_INDEX_NAME", &fixture.index.name)
        .env("VESIRO_INDEXER_OBJECT_SOURCE", "local")
        .env("VESIRO_INDEXER_DATA_DIR", fixture.corpus.directory())
        .run()
}

#[test]
fn commands_of_the_cron_guide_load_report_a_failure_and_catch_up() {
    let fixture = IndexFixture::without_index(&Node::get_shared(), Corpus::new(3, 200));
    let [setup, catch_up] = list_code_blocks("sh")[..] else { panic!("expected two shell blocks") };
    let lines = list_code_blocks("crontab").into_iter().flat_map(str::lines);
    let jobs: Vec<_> = lines.filter_map(|line| Some(line.split_once("  ")?.1)).collect();
    let [nightly, check, hourly, new_files] = jobs[..] else { panic!("expected four jobs in {jobs:?}") };
    let assert_silent_success = |job: &str| {
        let output = run_script(&fixture, job).assert_exit_code(0);
        assert!(output.stdout.is_empty() && output.stderr.is_empty(), "{output}");
    };
    let read_metrics = || String::from_utf8(fixture.sandbox.read_file("job/web.prom")).unwrap();

    run_script(&fixture, setup).assert_exit_code(0);
    [nightly, check].into_iter().for_each(assert_silent_success);
    fixture.assert_first_documents(100);
    for name in list_code_blocks("yaml")[0].split_whitespace().filter(|word| word.starts_with("vesiro_indexer_")) {
        assert!(read_metrics().contains(&format!("\n{name}{{")), "the metrics file has no {name}");
    }

    fixture.proxy.inject_after_bulks(0, Fault::Reject(ErrorResponse::FORBIDDEN));
    run_script(&fixture, nightly).assert_exit_code(1);
    fixture.proxy.clear_faults();
    run_script(&fixture, check).assert_exit_code(1).assert_stderr_contains(&["has failed", "403"]);
    assert!(read_metrics().lines().any(|line| line.starts_with("vesiro_indexer_success{") && line.ends_with(" 0")));
    run_script(&fixture, nightly).assert_exit_code(0).assert_stderr_contains(&["--doc-total 300"]);
    run_script(&fixture, catch_up).assert_exit_code(0);
    fixture.assert_first_documents(300);

    [hourly, new_files, check].into_iter().for_each(assert_silent_success);
    fixture.assert_first_documents(600);
}
