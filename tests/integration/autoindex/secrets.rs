//! Private keys, credentials and removed values reach neither the indices, the catalog nor the journal.

use serde_json::json;

use super::{DirectoryFixture, generate_log_lines};
use crate::support::gzip;

fn build_private_key(label: &str) -> String {
    format!("-----BEGIN {label}-----\nFAKE0123456789\n-----END {label}-----\n")
}

#[test]
fn keys_and_credential_files_are_ignored_and_listed() {
    let directory = DirectoryFixture::new();
    let key = build_private_key("RSA PRIVATE KEY");
    let utf16_key: Vec<u8> = format!("\u{feff}{key}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let secret_files = [
        ("backup.gz", gzip(build_private_key("OPENSSH PRIVATE KEY").as_bytes())),
        ("bundle.pem", format!("{}{key}", "Some certificate text.\n\n".repeat(20_000)).into()),
        ("client.json", json!({"installed": {"client_secret": "FAKE"}}).to_string().into()),
        ("config", "[default]\naws_access_key_id = FAKE\naws_secret_access_key = FAKE\n".into()),
        ("id_ed25519.old", "FAKE".into()),
        ("key.py", format!("key = '-----BEGIN EC PRIVATE KEY-----\\n' +\n  '{}'\n", "FAKE".repeat(16)).into()),
        ("pgp.asc", build_private_key("PGP PRIVATE KEY BLOCK").into()),
        ("prod.env", "HOST=FAKE\n".into()),
        ("project.json", json!({"deep": [{"pem": key}]}).to_string().into()),
        ("settings.txt", "# production\nHOST=db\nexport DB_PASSWORD=FAKE\n".into()),
        ("tls/server.key", "FAKE".into()),
        ("windows.txt", utf16_key),
    ];
    secret_files.iter().for_each(|(path, content)| _ = directory.write_file(path, content));
    directory
        .write_file("a.log", generate_log_lines(0..3))
        .write_file("guide.txt", "The line -----BEGIN PRIVATE KEY----- introduces a key.");
    let paths = secret_files.map(|(path, _)| path);
    let plan = directory
        .build_plain_command()
        .arg("--dry-run")
        .run()
        .assert_exit(0, "dry-run")
        .assert_output_excludes("FAKE")
        .parse_json();
    assert_eq!(plan["secret_files"].as_array().unwrap().len(), paths.len());
    directory
        .run_autoindex()
        .assert_counters("records=4 files_ignored=12")
        .assert_stderr_contains(&paths)
        .assert_stderr_contains(&["--include"]);
    directory.run_autoindex().assert_counters("records=0 files_ignored=12").assert_stderr_contains(&paths);
    let listed = directory.get_catalog()["secret_files"].take();
    assert!(listed.as_array().unwrap().iter().map(|entry| &entry["path"]).eq(&paths), "{listed}");
    directory.assert_stored_nowhere("FAKE");
}

#[test]
fn include_overrides_secret_detection_only_while_given() {
    let directory = DirectoryFixture::new();
    directory.write_file("tls/a.key", "FAKE words").write_file("tls/b.txt", build_private_key("PRIVATE KEY"));
    directory.run_autoindex().assert_counters("records=0 files_ignored=2");
    directory
        .build_plain_command()
        .args("--include *.key --include tls/b.txt")
        .run()
        .assert_exit(0, "completed")
        .assert_counters("records=2");
    directory.run_autoindex().assert_counters("files_deleted=2 records_deleted=2 datasets_deleted=1");
    directory.assert_stored_nowhere("FAKE");
}

#[test]
fn values_of_removed_or_edited_file_are_erased() {
    let directory = DirectoryFixture::new();
    directory
        .write_file("a.csv", "user,city,day,REMOVED_column\nann,REMOVED-city,01/02/2025,1\n")
        .write_file("b.csv", "user,city,day\nbo,EDITED-city,soon\n")
        .write_file("c.csv", "user,city,day\ncy,Lund,soon\ndi,Oslo,soon\n")
        .write_file("a.md", "# REMOVED title\n\n[REMOVED anchor](b.md)")
        .write_file("b.md", "# B");
    directory.build_command("data").assert_success();
    assert!(directory.get_catalog().to_string().contains("REMOVED-city"));
    ["a.csv", "a.md"].into_iter().for_each(|path| directory.remove_file(path));
    directory.build_command("data").assert_success();
    directory.assert_stored_nowhere("REMOVED");
    directory.assert_stored_nowhere("01/02/2025");

    directory.write_file("b.csv", "user,city,day\nbo,Rome,soon\n");
    directory.build_command("data").run().assert_counters("records=1");
    directory.assert_stored_nowhere("EDITED");
    assert_eq!(directory.get_catalog()["datasets"][0]["fields"][1]["examples"], json!(["Rome", "Lund", "Oslo"]));
}

#[test]
fn catalog_contains_no_password_or_token() {
    let directory = DirectoryFixture::new();
    let rows: String = (0..20).map(|number| format!("FAKE{number}x,user{number}x\n")).collect();
    let format_line = |number| format!("2025-03-01T10:00:00Z INFO login apiToken=FAKE{number}x who=user{number}x\n");
    directory
        .write_file("a.csv", format!("password,user\n{rows}"))
        .write_file("a.log", (0..20).map(format_line).collect::<String>());
    directory.build_command("data --dry-run").assert_success().assert_output_excludes("FAKE");
    directory.build_command("data").assert_success().assert_output_excludes("FAKE");
    let catalog = directory.build_command("map --json").assert_success().assert_output_excludes("FAKE").parse_json();
    assert_eq!(catalog["correlations"].as_array().unwrap().len(), 1);
    assert_eq!(directory.search_documents("csv", json!({"term": {"password": "FAKE3x"}})).len(), 1);
}

#[test]
fn large_log_is_ignored_only_after_key_data_is_appended() {
    let directory = DirectoryFixture::new();
    directory.write_file("a.log", generate_log_lines(0..7000)).run_autoindex();
    let prefix = "2025-03-01T11:00:00Z INFO";
    directory
        .append_to_file("a.log", &format!("{prefix} manifest:\nkind: Secret\n{prefix} -----BEGIN PRIVATE KEY-----\n"));
    directory.run_autoindex().assert_counters("records=2 total=7002");
    directory.append_to_file("a.log", &format!("{prefix} {}\n", "FAKEkey0".repeat(8)));
    directory
        .run_autoindex()
        .assert_counters("records=0 files_ignored=1")
        .assert_stderr_contains(&["a.log", "private key"]);
    directory.assert_stored_nowhere("FAKE");
}
