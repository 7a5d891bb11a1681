//! `--fresh`, `--watch`, `--follow-symlinks`, `--no-ignore`, `map --dataset` and `autoindex remove`.

use std::os::unix::fs::symlink;

use rustix::process::Signal;
use serde_json::json;

use super::{DirectoryFixture, generate_log_lines};

#[test]
fn fresh_recreates_indices_but_not_from_an_empty_directory() {
    let directory = DirectoryFixture::new();
    directory.write_file("a.log", generate_log_lines(0..5)).run_autoindex();
    let index = directory.node.get_index_handle(&directory.get_index_name("logs"));
    let uuid = index.get_uuid();
    directory.build_plain_command().args("--fresh").assert_success().assert_counters("records=5");
    assert_ne!(index.get_uuid(), uuid);
    directory.remove_file("a.log");
    directory.build_plain_command().args("--fresh").run().assert_failure().assert_stderr_contains(&["--allow-delete"]);
    assert_eq!(directory.list_documents("logs").len(), 5);
}

#[test]
fn watch_follows_changes_until_a_signal() {
    let directory = DirectoryFixture::new();
    directory.write_file("a.log", generate_log_lines(0..5)).write_file("a.yaml", "name: first\n");
    let mut command = directory.build_plain_command().args("--watch --fresh").spawn();
    command.wait_for_stderr("watching");
    directory.append_to_file("a.log", &generate_log_lines(5..7));
    command.wait_until("the second run", |command| command.read_stderr().matches("watching").count() == 2);
    assert_eq!(directory.list_documents("logs").len(), 7);
    std::fs::rename(directory.sandbox.write_file("next.yaml", "name: second\n"), directory.get_path("a.yaml")).unwrap();
    command.wait_until("the third run", |command| command.read_stderr().matches("watching").count() == 3);
    command.send_signal(Signal::TERM);
    command.wait().assert_exit(0, "completed").assert_counters("records=1 total=8");
    assert_eq!(directory.list_field_values("yaml", "name"), json!(["second"]));
}

#[test]
fn symbolic_links_and_gitignored_files_are_indexed_on_request() {
    let directory = DirectoryFixture::new();
    directory.write_file(".gitignore", "a.txt\n").write_file("a.txt", "ignored");
    directory.sandbox.write_file("outside/b.txt", "linked");
    directory.sandbox.write_file("token", "FAKE1");
    for (target, link) in
        [("../outside", "more"), ("../token", "c.txt"), (".", "cycle"), ("absent", "broken"), ("self", "self")]
    {
        symlink(target, directory.get_path(link)).unwrap();
    }
    let command = directory.build_plain_command().args("--follow-symlinks --no-ignore");
    command.run().assert_exit(0, "completed").assert_counters("files_ignored=5");
    assert_eq!(directory.list_field_values("text", "ax_path"), json!(["a.txt", "more/b.txt"]));
}

#[test]
fn map_selects_a_dataset_and_remove_deletes_only_the_prefix() {
    let (directory, mut neighbor) = (DirectoryFixture::new(), DirectoryFixture::new());
    neighbor.prefix = format!("{}-x", directory.prefix);
    neighbor.write_file("a.txt", "other").run_autoindex();
    directory.write_file("a.log", generate_log_lines(0..5)).write_file("a.txt", "private title").run_autoindex();
    directory.build_command("map --dataset logs").assert_success().assert_output_excludes("-text:");
    let catalog = directory.build_command("map --dataset text --json").assert_success().parse_json();
    assert_eq!((&catalog["datasets"][0]["name"], &catalog["datasets"][1]), (&json!("text"), &json!(null)));
    directory.build_command("map --dataset absent").run().assert_failure().assert_stderr_contains(&["are: logs, text"]);

    directory.build_command("remove").assert_success();
    assert_eq!(directory.list_indices(), ["x-catalog", "x-text"]);
    directory.build_command("status").run().assert_failure().assert_stderr_contains(&["there is no journal"]);
    directory.build_command("remove").assert_success();
    directory.run_autoindex().assert_counters("records=6");
}
