//! Workbooks, databases and documents. `scripts/generate-office-fixtures.py` writes the fixtures with LibreOffice.

use std::io::Write;

use rusqlite::Connection;
use serde_json::{Value, json};

use super::{DirectoryFixture, read_fixture};

fn open_database(directory: &DirectoryFixture, path: &str, statements: &str) -> Connection {
    std::fs::create_dir_all(directory.get_path("")).unwrap();
    let connection = Connection::open(directory.get_path(path)).unwrap();
    connection.execute_batch(statements).unwrap();
    connection
}

fn build_zip(name: &str, content: &[u8], repeat_count: usize) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut archive = rawzip::ZipArchiveWriter::new(&mut bytes);
    let (mut entry, config) =
        archive.new_file(name).compression_method(rawzip::CompressionMethod::DEFLATE).start().unwrap();
    let mut writer = config.wrap(flate2::write::DeflateEncoder::new(&mut entry, flate2::Compression::default()));
    (0..repeat_count).for_each(|_| writer.write_all(content).unwrap());
    let (encoder, descriptor) = writer.finish().unwrap();
    encoder.finish().unwrap();
    entry.finish(descriptor).unwrap();
    archive.finish().unwrap();
    bytes
}

/// Returns a PDF whose page has the operators `page_content`. Its form `/Loop` draws itself.
fn build_pdf(page_content: &str) -> Vec<u8> {
    let resources = "/Resources << /XObject << /Loop 5 0 R >> >>";
    let build_stream =
        |keys: &str, data: &str| format!("<< {keys} /Length {} >>\nstream\n{data}\nendstream", data.len());
    let objects = [
        "<< /Type /Catalog /Pages 2 0 R >>".to_owned(),
        "<< /Type /Pages /Kids [3 0 R] /Count 1 >>".to_owned(),
        format!("<< /Type /Page /Parent 2 0 R /MediaBox [0 0 99 99] /Contents 4 0 R {resources} >>"),
        build_stream("", page_content),
        build_stream(&format!("/Subtype /Form {resources}"), "/Loop Do"),
    ];
    let (mut text, mut table) = ("%PDF-1.4\n".to_owned(), "xref\n0 6\n0000000000 65535 f \n".to_owned());
    for (number, object) in (1..).zip(objects) {
        table += &format!("{:010} 00000 n \n", text.len());
        text += &format!("{number} 0 obj\n{object}\nendobj\n");
    }
    format!("{text}{table}trailer\n<< /Size 6 /Root 1 0 R >>\nstartxref\n{}\n%%EOF\n", text.len()).into_bytes()
}

#[test]
fn each_sheet_is_a_dataset_with_typed_values() {
    for extension in ["xlsx", "xls", "ods"] {
        let directory = DirectoryFixture::new();
        // The content decides, not the name.
        directory.write_file("shop.bin", read_fixture(&format!("shop.{extension}")));
        directory.run_autoindex().assert_counters("records=5 datasets=2");
        assert_eq!(directory.get_catalog()["datasets"][0]["format"], extension);
        let mut orders = directory.list_documents("orders");
        orders.iter_mut().for_each(|order| _ = order.as_object_mut().unwrap().shift_remove("ax_offset"));
        let expected = json!([
            {"ax_path": "shop.bin/Orders", "ax_line": 4, "id": 1, "city": "Malmö", "price": 1.25, "double": 2.5,
             "ordered": "2025-02-01", "shipped": "2025-02-03T10:30:00", "opens": "09:30:00", "paid": true,
             "zip": "01234"},
            {"ax_path": "shop.bin/Orders", "ax_line": 6, "id": 2, "city": "Paris, \"Île\"", "price": 7, "double": 14,
             "ordered": "2025-03-02", "shipped": "2025-03-04", "opens": "10:00:00", "paid": false, "zip": "75001"},
            {"ax_path": "shop.bin/Orders", "ax_line": 7, "id": 3, "city": "Two\nlines", "price": 1234.567,
             "double": 2469.134, "ordered": "1999-04-03", "opens": "08:00:00", "paid": true, "zip": "50667"},
        ]);
        assert_eq!(json!(orders), expected, "{extension}");
        assert_eq!(directory.get_field_type("orders", "ordered"), "date");
        assert_eq!(directory.list_field_values("staff", "age"), json!([34, 51]));
    }
}

#[test]
fn documents_are_indexed_as_text_unless_they_contain_a_key() {
    let directory = DirectoryFixture::new();
    for name in ["report.docx", "report.pdf", "restricted.pdf", "plan.pptx", "server.docx", "server.pdf"] {
        directory.write_file(name, read_fixture(name));
    }
    directory.run_autoindex().assert_counters("records=4 files_ignored=2");
    for document in ["docx", "pdf"].into_iter().flat_map(|dataset| directory.list_documents(dataset)) {
        assert_eq!(document["title"], "Harbour report");
        let text = document["text"].as_str().unwrap();
        for phrase in
            ["The office confirmed 12 ferries & a crane in Malmö.", "South quay", "Counted twice.", "Привет from"]
        {
            assert!(text.contains(phrase), "{phrase} is not in {document}");
        }
    }
    let steps: String = (2..=10).map(|number| format!("Step {number}\n\n")).collect();
    let expected = format!("Harbour plan\nDredge the basin\n\n{steps}Mention the tide.");
    assert_eq!(directory.list_field_values("pptx", "text"), json!([expected]));
    directory.assert_stored_nowhere("Fake0");
}

#[test]
fn unreadable_files_are_junk_with_their_reason() {
    let directory = DirectoryFixture::new();
    let mut expected_reasons = Vec::new();
    let mut add_file = |name: &str, content: Vec<u8>, reason: &'static str| {
        directory.write_file(name, content);
        expected_reasons.push((name.to_owned(), reason));
    };
    for name in ["xlsx", "xls", "ods", "docx", "pdf"].map(|extension| format!("encrypted.{extension}")) {
        add_file(&name, read_fixture(&name), "is encrypted");
    }
    for name in ["shop.xlsx", "shop.xls", "shop.ods", "report.docx", "report.pdf", "plan.pptx"] {
        add_file(name, read_fixture(name)[..3000].to_vec(), "is damaged");
    }
    ["scan.pdf", "scan.docx"].into_iter().for_each(|name| add_file(name, read_fixture(name), "run OCR"));
    add_file("a.sqlite", [&b"SQLite format 3\0"[..], &[7; 4080]].concat(), "is damaged");
    add_file("cipher.sqlite", (0..=255).collect(), "encrypted");
    add_file("other.zip", build_zip("a.txt", b"text", 1), "(application/zip) is not a supported format");
    add_file("large.docx", build_zip("word/document.xml", &[b' '; 1 << 20], 100), "limit of 64 MiB plus 200 times");
    add_file("recursive.pdf", build_pdf("/Loop Do"), "or the stack");
    add_file("panic.pdf", build_pdf("BT /Missing 9 Tf (a) Tj ET"), "no page can be parsed");
    directory.write_file("a.txt", "text");
    let counters = format!("records=1 junk_files={}", expected_reasons.len());
    directory.build_plain_command().run().assert_exit(3, "completed-with-junk").assert_counters(&counters);
    let catalog = directory.get_catalog();
    for (name, reason) in expected_reasons {
        let entry = catalog["junk_files"].as_array().unwrap().iter().find(|entry| entry["path"] == name).unwrap();
        assert!(entry["reason"].as_str().unwrap().contains(reason), "{entry}");
    }
}

#[test]
fn crash_of_a_reused_parser_process_costs_only_its_file() {
    let directory = DirectoryFixture::new();
    let mut expected_texts = Vec::new();
    for number in 10..40 {
        if number % 10 == 5 {
            directory.write_file(&format!("{number}.pdf"), build_pdf("/Loop Do"));
        } else {
            let content = format!("<d><p><t>Report {number}</t></p></d>");
            directory.write_file(&format!("{number}.docx"), build_zip("word/document.xml", content.as_bytes(), 1));
            expected_texts.push(format!("Report {number}"));
        }
    }
    directory.build_plain_command().run().assert_exit_code(3).assert_counters("records=27 junk_files=3");
    assert_eq!(directory.list_field_values("docx", "text"), json!(expected_texts));
}

#[test]
fn sqlite_tables_follow_transactions_in_the_write_ahead_log() {
    let directory = DirectoryFixture::new();
    let connection = open_database(
        &directory,
        "app 100%?.db",
        r#"PRAGMA journal_mode = WAL;
        CREATE TABLE users (id INTEGER PRIMARY KEY, name TEXT, joined TEXT, score REAL, photo BLOB);
        INSERT INTO users VALUES (1, 'Ann', '2025-03-01 10:00:00', 1.5, x'00ff'), (2, 'Bo', NULL, 2, NULL);
        CREATE TABLE "a/""b" (id, name); INSERT INTO "a/""b" VALUES (1, 'x');
        CREATE TABLE genres (id, name); INSERT INTO genres VALUES (1, 'jazz');
        CREATE VIRTUAL TABLE words USING fts5(body, content = 'dropped');
        CREATE TABLE unused (id); CREATE VIEW names AS SELECT name FROM users;"#,
    );
    directory
        .run_autoindex()
        .assert_counters("records=4 files_ignored=2")
        .assert_stderr_contains(&["photo has binary", "the table words is not indexed"]);
    assert_eq!(directory.list_indices(), ["a-b", "catalog", "genres", "users"]);
    let types = ["id", "joined", "score"].map(|field| directory.get_field_type("users", field));
    assert_eq!(types, ["long", "date", "double"]);

    connection.execute_batch("INSERT INTO users (name) VALUES ('Cy'); DROP TABLE genres").unwrap();
    directory.run_autoindex().assert_counters("records=1 datasets_deleted=1");
    assert_eq!(directory.list_field_values("users", "name"), json!(["Ann", "Bo", "Cy"]));

    connection.execute_batch("UPDATE users SET name = 'Al' WHERE id = 1").unwrap();
    drop(connection);
    let bytes = std::fs::read(directory.get_path("app 100%?.db")).unwrap();
    directory.run_autoindex().assert_counters("records=3");
    assert_eq!(directory.sandbox.list_files("data").len(), 1);
    assert!(std::fs::read(directory.get_path("app 100%?.db")).unwrap() == bytes);
    directory.assert_equals_fresh_run("users");
}

#[test]
fn damaged_workbook_keeps_its_documents_until_it_is_removed() {
    let directory = DirectoryFixture::new();
    directory.write_file("shop.xlsx", read_fixture("shop.xlsx")).write_file("a.log", super::generate_log_lines(0..9));
    directory.run_autoindex();
    directory.write_file("shop.xlsx", &read_fixture("shop.xlsx")[..3000]);
    directory
        .build_plain_command()
        .run()
        .assert_exit_code(3)
        .assert_stderr_contains(&["shop.xlsx can no longer be read"]);
    assert_eq!(directory.list_documents("orders").len(), 3);
    directory.write_file("shop.xlsx", read_fixture("shop.xlsx")).run_autoindex().assert_counters("records=0");
    directory.remove_file("shop.xlsx");
    directory.run_autoindex().assert_counters("records_deleted=5");
    assert_eq!(directory.list_indices(), ["catalog", "logs"]);
}

#[test]
fn credentials_are_withheld_in_json_xml_yaml_and_tables() {
    let directory = DirectoryFixture::new();
    let key = format!("-----BEGIN PRIVATE KEY-----\n{}", "FAKEkey1".repeat(8));
    let statements = format!("CREATE TABLE keys (pem); INSERT INTO keys VALUES ('{key}');");
    open_database(&directory, "app.db", &statements);
    let files = [
        ("azure.json", r#"{"aadClientId": "1", "aadClientSecret": "FAKE~1"}"#),
        ("appsettings.json", "{\n// main\n\"ConnectionStrings\": {\"Main\": \"Server=a;Password=FAKE1\"}\n}"),
        ("aws_creds.json", r#"{"id": "FAKE1"}"#),
        ("settings.xml", "<settings><server><password>FAKE1</password></server></settings>"),
        ("database.yml", "production:\n  password: FAKE1\n"),
        ("flow.yaml", "db: {user: app, password: FAKE1}\n"),
        ("users.yaml", "- name: Ann\n- name: Bo\n"),
    ];
    files.iter().for_each(|(path, content)| _ = directory.write_file(path, content));
    directory.write_file("Passwords.xlsx", read_fixture("shop.xlsx"));
    directory.run_autoindex().assert_counters("records=2 files_ignored=8");
    directory.assert_stored_nowhere("FAKE");
    assert_eq!(directory.list_field_values("yaml", "name"), Value::from(["Ann", "Bo"]));
}
