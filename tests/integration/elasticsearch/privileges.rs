//! The privileges that docs/privileges.md lists for each command are sufficient, and each of them is required.

use serde_json::Value;

use super::{SECURE_NODE, SecureFixture};
use crate::support::{COLLECTION, Compression, Corpus};

/// An index pattern, and its space-separated privileges.
type Grant = (&'static str, &'static str);

const DENIAL: &str = "403 security_exception";
const POPULATE_GRANT: Grant = ("INDEX", "manage read create_doc");
const READ_GRANT: Grant = ("INDEX", "view_index_metadata read");

fn split_grants(grants: &[Grant]) -> Vec<Grant> {
    grants.iter().flat_map(|(pattern, names)| names.split(' ').map(|name| (*pattern, name))).collect()
}

/// Asserts that the command fails or warns without any one privilege of `required`, and then succeeds with all of them.
/// The privileges of `base` are always granted.
#[track_caller]
fn assert_least_privileges(fixture: &SecureFixture, arguments: &str, base: &[Grant], required: &[Grant]) {
    let (base, required) = (split_grants(base), split_grants(required));
    let run_without = |omitted: Option<&Grant>| {
        let grants: Vec<_> = base.iter().chain(&required).filter(|grant| Some(*grant) != omitted).copied().collect();
        fixture.build_command(arguments).env("VESIRO_INDEXER_API_KEY", fixture.create_api_key(&grants)).run()
    };
    for omitted in &required {
        let output = run_without(Some(omitted));
        assert!(output.exit_code != Some(0) || output.stderr.contains(DENIAL), "without {omitted:?}: {output}");
    }
    run_without(None).assert_exit_code(0).assert_output_excludes(DENIAL);
}

#[test]
#[ignore = "needs Elasticsearch; run scripts/test-elasticsearch"]
fn index_commands_need_only_the_documented_privileges() {
    let fixture = SecureFixture::new(Corpus::new(2, 100));
    let create_arguments = format!("index create --collection {COLLECTION} --index-name INDEX");
    assert_least_privileges(&fixture, &create_arguments, &[], &[("INDEX", "create_index view_index_metadata")]);
    let populate_arguments = "index populate --index-name INDEX SOURCE --doc-total 150";
    assert_least_privileges(&fixture, populate_arguments, &[], &[POPULATE_GRANT]);
    assert_least_privileges(&fixture, "index status --index-name INDEX", &[], &[READ_GRANT]);
    assert_least_privileges(&fixture, "index status --index-name INDEX --check", &[], &[READ_GRANT]);
    let api_key = fixture.create_api_key(&[("INDEX", "view_index_metadata")]);
    let output = fixture.build_command("index list --json").env("VESIRO_INDEXER_API_KEY", api_key).assert_success();
    assert_eq!(output.parse_json()[0]["document_count"], 150);
    assert_least_privileges(&fixture, "index verify --index-name INDEX SOURCE", &[], &[READ_GRANT]);

    let path = format!("INDEX/_doc/{}?refresh=true", fixture.corpus.list_ids()[7]);
    fixture.request_json("DELETE", &path, Value::Null);
    assert_least_privileges(&fixture, "index verify --index-name INDEX SOURCE --repair", &[], &[POPULATE_GRANT]);

    let grants = [("INDEX", "manage read"), ("INDEX-copy", "manage read")];
    assert_least_privileges(&fixture, "index clone --from INDEX --index-name INDEX-copy", &[], &grants);
    assert_eq!(fixture.count_documents("INDEX-copy"), 150);

    let grants = [("INDEX-copy", "view_index_metadata delete_index")];
    assert_least_privileges(&fixture, "index delete --index-name INDEX-copy", &[], &grants);

    let status =
        fixture.build_superuser_command("index status --index-name INDEX --json").assert_success().parse_json();
    let (uuid, url) = (status["uuid"].as_str().unwrap(), &SECURE_NODE.server.url);
    let delete_arguments = format!("records delete --node-url {url} --uuid {uuid}");
    assert_least_privileges(&fixture, &delete_arguments, &[], &[("INDEX", "view_index_metadata delete_index")]);
}

#[test]
#[ignore = "needs Elasticsearch; run scripts/test-elasticsearch"]
fn partitions_and_probes_need_only_the_documented_privileges() {
    let fixture = SecureFixture::new(Corpus::new(2, 100)).with_index("--partitions 2");
    // Only the first run on a cluster creates the lock index, and other tests share this one.
    let base = [POPULATE_GRANT, ("vesiro-indexer-locks", "create_index")];
    let arguments = "index populate --index-name INDEX SOURCE --doc-total 100 --partition 0";
    assert_least_privileges(&fixture, arguments, &base, &[("vesiro-indexer-locks", "read write")]);

    let fixture = SecureFixture::new(Corpus::new(2, 100)).with_index("");
    let arguments = "index populate --index-name INDEX SOURCE --doc-total 100 --max-minutes 60";
    let scratch_grant = ("vesiro-scratch-*", "create_index delete_index create_doc");
    assert_least_privileges(&fixture, arguments, &[POPULATE_GRANT], &[scratch_grant]);

    let arguments =
        format!("index bench --collection {COLLECTION} SOURCE --doc-total 20 --bulk-size 1MB --worker-amount 1");
    assert_least_privileges(&fixture, &arguments, &[], &[("vesiro-scratch-*", POPULATE_GRANT.1)]);
}

#[test]
#[ignore = "needs Elasticsearch; run scripts/test-elasticsearch"]
fn target_size_needs_only_the_documented_privileges() {
    let fixture = SecureFixture::new(Corpus::generate(1, 1500, 3000, Compression::PerRecordStored)).with_index("");
    let (arguments, scratch_grant) =
        ("index populate --index-name INDEX SOURCE --target-size 500KB", ("vesiro-scratch-*", POPULATE_GRANT.1));
    assert_least_privileges(&fixture, &format!("{arguments} --no-merge"), &[POPULATE_GRANT], &[scratch_grant]);
    // Only a shard with a single segment needs delete operations.
    fixture.request_json("POST", "INDEX/_forcemerge?max_num_segments=1", Value::Null);
    assert_least_privileges(&fixture, arguments, &[POPULATE_GRANT], &[("INDEX", "delete")]);
}

#[test]
#[ignore = "needs Elasticsearch; run scripts/test-elasticsearch"]
fn autoindex_needs_only_the_documented_privileges() {
    let fixture = SecureFixture::new(Corpus::new(1, 1));
    fixture.sandbox.write_file("data/table.csv", "name,city\nann,Lund\nbo,Oslo\n");
    fixture.sandbox.write_file("data/a.html", r#"<html><a href="b.html">next</a></html>"#);
    fixture.sandbox.write_file("data/b.html", "<html><p>text</p></html>");
    assert_least_privileges(&fixture, "autoindex data --prefix INDEX", &[], &[("INDEX-*", "manage read write")]);
    assert_least_privileges(&fixture, "autoindex map --prefix INDEX", &[], &[("INDEX-*", READ_GRANT.1)]);
    assert_eq!(fixture.count_documents("INDEX-html"), 2);
}
