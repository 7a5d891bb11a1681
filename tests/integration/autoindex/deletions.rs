//! Which deletions require `--allow-delete`, and which files keep their documents.

use serde_json::json;

use super::{DirectoryFixture, generate_log_lines};
use crate::support::{ErrorResponse, Fault, gzip};

fn rename_path(directory: &DirectoryFixture, from: &str, to: &str) {
    std::fs::rename(directory.get_path(from), directory.get_path(to)).unwrap();
}

#[test]
fn emptied_mount_point_requires_allow_delete() {
    let directory = DirectoryFixture::new();
    directory
        .write_file("a.log", generate_log_lines(0..50))
        .write_file("mnt/nas/b.log", generate_log_lines(0..5))
        .write_file("mnt/nas/c.csv", "a,b\n1,2\n");
    directory.write_file("mnt/d.log", generate_log_lines(5..7)).run_autoindex();
    let indices = directory.list_indices();
    std::fs::remove_dir_all(directory.get_path("mnt/nas")).unwrap();
    std::fs::create_dir(directory.get_path("mnt/nas")).unwrap();
    directory.append_to_file("a.log", &generate_log_lines(50..51));
    directory
        .build_plain_command()
        .arg("--dry-run")
        .run()
        .assert_exit(0, "dry-run")
        .assert_stderr_contains(&["--allow-delete"]);
    for arguments in ["", "", "--state-dir without-journal"] {
        directory.build_plain_command().args(arguments).run().assert_exit(1, "aborted").assert_stderr_contains(&[
            "all 6 documents",
            "mnt/nas/",
            "--allow-delete",
        ]);
    }
    assert_eq!((directory.list_indices(), directory.list_documents("logs").len()), (indices, 57));
    let output = directory.build_plain_command().arg("--allow-delete").run().assert_exit(0, "completed");
    output.assert_counters("records=1 files_deleted=2 records_deleted=6 datasets_deleted=1");
}

#[test]
fn deleting_most_documents_requires_allow_delete() {
    let directory = DirectoryFixture::new();
    (0..8).for_each(|day| _ = directory.write_file(&format!("app-{day}.log"), generate_log_lines(day..day + 10)));
    directory.run_autoindex();
    directory.remove_file("app-0.log");
    directory.run_autoindex().assert_counters("files_deleted=1 records_deleted=10");
    (1..6).for_each(|day| directory.remove_file(&format!("app-{day}.log")));
    directory.write_file("app-8.log", generate_log_lines(8..18));
    directory
        .build_plain_command()
        .run()
        .assert_exit(1, "aborted")
        .assert_stderr_contains(&["40 of 70 documents", "--allow-delete"]);
    directory
        .build_plain_command()
        .args("--exclude *")
        .run()
        .assert_exit(1, "aborted")
        .assert_stderr_contains(&["nothing to index", "--allow-delete"]);
    directory
        .build_plain_command()
        .args("--exclude * --allow-delete")
        .run()
        .assert_exit(0, "completed")
        .assert_counters("records_deleted=70");
    assert_eq!(directory.list_indices(), ["catalog"]);
}

#[test]
fn removed_subdirectory_requires_allow_delete_unless_few_files_are_replaced() {
    let directory = DirectoryFixture::new();
    for (index, path) in ["few/a", "many/a", "many/b", "many/c", "many/d", "notes/a"].iter().enumerate() {
        directory.write_file(&format!("{path}.log"), generate_log_lines(index..index + 1));
    }
    directory.write_file("a.log", generate_log_lines(0..50)).run_autoindex();
    directory.write_file("notes/other.log", generate_log_lines(60..62)).remove_file("notes/a.log");
    directory.run_autoindex().assert_counters("files_deleted=1");

    std::fs::remove_dir_all(directory.get_path("few")).unwrap();
    directory
        .build_plain_command()
        .run()
        .assert_exit(1, "aborted")
        .assert_stderr_contains(&["all 1 documents", "few/"]);
    directory.build_plain_command().args("--allow-delete").assert_success();
    std::fs::remove_dir_all(directory.get_path("many")).unwrap();
    directory.write_file("many/other.log", generate_log_lines(70..72));
    directory
        .build_plain_command()
        .run()
        .assert_exit(1, "aborted")
        .assert_stderr_contains(&["all 4 documents", "many/"]);
}

#[test]
fn rotation_into_another_directory_needs_no_option() {
    let directory = DirectoryFixture::new();
    directory.write_file("live/a.log", generate_log_lines(0..50)).run_autoindex();
    directory.write_file("old/a.log-20250301.gz", gzip(generate_log_lines(0..51).as_bytes())).remove_file("live/a.log");
    directory.run_autoindex().assert_counters("records=51 records_deleted=50");
    directory.write_file("live/a.log", generate_log_lines(51..53)).run_autoindex();
    directory
        .write_file("old/a.log-20250302.gz", gzip(generate_log_lines(51..53).as_bytes()))
        .remove_file("live/a.log");
    directory.remove_file("old/a.log-20250301.gz");
    directory.run_autoindex().assert_counters("records=2 records_deleted=53");
}

#[test]
fn new_file_with_similar_name_does_not_hide_deletion() {
    let rows = format!("a,b\n{}", "1,2\n".repeat(50));
    let cases = [
        (["k.log", "part-1.log", "part-2.log"], generate_log_lines(0..50), generate_log_lines(0..1)),
        (["part-0.csv", "part-1.csv", "part-2.csv"], rows, "a,b\n3,4\n".to_owned()),
        (["local/a.log", "nas/a.log", "local/a.log.1"], generate_log_lines(0..50), generate_log_lines(0..1)),
    ];
    for ([retained_path, removed_path, new_path], large_content, small_content) in cases {
        let directory = DirectoryFixture::new();
        directory.write_file(retained_path, &small_content).write_file(removed_path, large_content).run_autoindex();
        directory.write_file(new_path, small_content).remove_file(removed_path);
        directory.build_plain_command().run().assert_exit(1, "aborted").assert_stderr_contains(&["--allow-delete"]);
    }
}

#[test]
fn rotation_and_renaming_need_no_option() {
    let directory = DirectoryFixture::new();
    directory
        .write_file("app/a.log", generate_log_lines(0..3))
        .write_file("app/a.log.1", generate_log_lines(3..90))
        .run_autoindex();
    directory.write_file("app/a.log.2.gz", gzip(generate_log_lines(3..90).as_bytes())).remove_file("app/a.log.1");
    directory.run_autoindex().assert_counters("records=87 files_deleted=1 records_deleted=87");
    rename_path(&directory, "app", "renamed");
    directory.run_autoindex().assert_counters("records=90 files_deleted=2");
    directory
        .write_file("renamed/a.log.1", generate_log_lines(0..4))
        .write_file("renamed/a.log", "")
        .remove_file("renamed/a.log.2.gz");
    directory.run_autoindex().assert_counters("records=4 records_deleted=90");
}

#[test]
fn other_directory_with_shared_file_name_requires_allow_delete() {
    let directory = DirectoryFixture::new();
    directory
        .write_file("a.log", generate_log_lines(0..30))
        .write_file("b.log", generate_log_lines(0..2))
        .run_autoindex();
    std::fs::remove_dir_all(directory.get_path("")).unwrap();
    directory.sandbox.write_file("other/a.log", generate_log_lines(0..35));
    directory.build_command("other").run().assert_exit(1, "aborted").assert_stderr_contains(&[
        "b.log",
        "--prefix",
        "--allow-delete",
    ]);
    directory.sandbox.write_file("other/b.log", generate_log_lines(7..9));
    directory
        .build_command("other")
        .run()
        .assert_exit(1, "aborted")
        .assert_stderr_contains(&["b.log", "--allow-delete"]);
    assert_eq!(directory.list_documents("logs").len(), 32);
    directory
        .build_command("other --allow-delete")
        .run()
        .assert_exit(0, "completed")
        .assert_counters("records=7 records_deleted=2");
}

#[test]
fn journal_is_found_through_any_cluster_url() {
    for can_read_cluster_uuid in [true, false] {
        let directory = DirectoryFixture::new();
        directory.proxy.set_request_rule(move |request| match request.path() == "/" && !can_read_cluster_uuid {
            true => Fault::Reject(ErrorResponse::FORBIDDEN),
            false => Fault::None,
        });
        directory.write_file("a.log", generate_log_lines(0..5)).run_autoindex();
        let options = format!("--url {} --prefix {}", directory.node.url, directory.prefix);
        assert_eq!(
            directory
                .sandbox
                .build_command(&format!("autoindex status --json {options}"))
                .assert_success()
                .parse_json()["documents"],
            5
        );
        directory.append_to_file("a.log", &generate_log_lines(5..6));
        directory
            .sandbox
            .build_command(&format!("autoindex data {options}"))
            .run()
            .assert_counters("records=1 total=6");
        directory.run_autoindex().assert_counters("records=0 total=6");
    }
}

#[test]
fn unreadable_file_keeps_documents_and_defers_rebuild() {
    let directory = DirectoryFixture::new();
    let content = "id,price,name\n1,10,a\n2,20,b\n";
    directory.write_file("a.csv", content).run_autoindex();
    directory.write_file("a.csv", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR").write_file("b.csv", "id,price,name\n3,0.5,c\n");
    let output = directory
        .build_plain_command()
        .run()
        .assert_exit(3, "completed-with-junk")
        .assert_counters("records=1 total=3");
    output.assert_stderr_contains(&["a.csv can no longer be read", "keeps its documents", "is not rebuilt"]);
    directory.write_file("a.csv", content).run_autoindex();
    assert_eq!(directory.list_field_values("csv", "price"), json!([10, 20, 0.5]));
}
