//! Hidden files, `.gitignore`, `--exclude` and `--include`.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use serde_json::json;

use super::DirectoryFixture;

fn create_directory_with_ignored_files() -> DirectoryFixture {
    let directory = DirectoryFixture::new();
    for path in
        ["a.txt", "b.tmp", "c.out", ".d.txt", ".cache/e.txt", ".cache/f.out", "build/g.txt", "sub/h.out", "sub/i.out"]
    {
        directory.write_file(path, "Some words.");
    }
    directory.write_file(".gitignore", "*.out\nbuild/\n").write_file("sub/.gitignore", "!i.out\n");
    std::os::unix::fs::symlink("a.txt", directory.get_path("link.txt")).unwrap();
    directory
}

#[test]
fn ignored_files_are_counted_by_reason() {
    let directory = create_directory_with_ignored_files();
    directory
        .build_plain_command()
        .args("--exclude *.tmp")
        .run()
        .assert_exit(0, "completed")
        .assert_counters("records=2 files_ignored=9")
        .assert_stderr_contains(&[
            "3 files and 1 directory (hidden)",
            "2 files and 1 directory (matched by .gitignore)",
            "1 file (matched by --exclude)",
            "1 file (symbolic link)",
        ]);
    let plan = directory.build_plain_command().arg("--dry-run").assert_success().parse_json();
    assert_eq!(plan["ignored"]["gitignore"], json!({"files": 2, "directories": 1}));
}

#[test]
fn include_overrides_hidden_and_gitignore_but_not_exclude() {
    let directory = create_directory_with_ignored_files();
    let includes = "--include .cache/e.txt --include build --include /c.out --include *.tmp";
    directory.build_plain_command().args(includes).args("--exclude *.tmp").run().assert_exit(0, "completed");
    assert_eq!(
        directory.list_field_values("text", "ax_path"),
        json!([".cache/e.txt", "a.txt", "build/g.txt", "c.out", "sub/i.out"])
    );
    directory
        .build_plain_command()
        .args("--include [")
        .run()
        .assert_exit_code(2)
        .assert_stderr_contains(&["--include"]);
}

#[test]
fn non_utf8_name_differs_from_its_literal_escape() {
    let directory = DirectoryFixture::new();
    directory
        .write_file("\\xff.txt", "Some words.")
        .write_file("\\x5cxff.txt", "Some words.")
        .write_file("a\\x2db.txt", "Some words.");
    std::fs::write(directory.get_path("").join(OsStr::from_bytes(b"\xff.txt")), "Other words.").unwrap();
    directory.run_autoindex().assert_counters("records=4");
    assert_eq!(
        directory.list_field_values("text", "ax_path"),
        json!(["\\x5cx5cxff.txt", "\\x5cxff.txt", "\\xff.txt", "a\\x2db.txt"])
    );
}
