//! What `build` cannot reproduce or store is refused before it writes anything.

use std::fs;

use serde_json::json;

use super::BuildFixture;
use crate::support::{Corpus, LISTING_KEY, write_listing};

#[test]
fn unsupported_recipes_name_their_cause_and_populate() {
    let fixture = BuildFixture::new(Corpus::new(1, 5));
    let run_build =
        |options: &str| fixture.base.sandbox.build_command(&fixture.format_arguments("refused", options)).run();
    let change_field = |name: &str, definition| json!({"mappings": {"properties": {name: definition}}});
    for (body, cause) in [
        (change_field("content", json!({"analyzer": "english"})), "content has the option \"analyzer\""),
        (change_field("content", json!({"type": "keyword"})), "changes the type of the field content"),
        (change_field("extra", json!({"type": "geo_point"})), "extra has the type \"geo_point\""),
        (change_field("content", json!({"fields": {"raw": {"type": "keyword"}}})), "content.raw"),
        (json!({"mappings": {"_source": {"excludes": ["content"]}}}), "\"excludes\""),
        (json!({"settings": {"sort": {"field": "date"}}}), "index.sort.field"),
        (json!({"settings": {"analysis": {"analyzer": {"default": {"type": "simple"}}}}}), "index.analysis"),
    ] {
        fixture.base.sandbox.write_file("body.json", body.to_string());
        run_build("--index-body body.json").assert_exit_code(2).assert_stderr_contains(&[cause, "index populate"]);
    }
    for (options, cause) in [
        ("--mapping raw", "raw"),
        ("--codec zstd", "zstd"),
        ("--node-version opensearch-2.19", "opensearch-3.3"),
        ("--node-version elasticsearch-8.19", "elasticsearch-9.2"),
    ] {
        run_build(options).assert_exit_code(2).assert_stderr_contains(&[cause, "index populate"]);
    }
    assert!(!fixture.get_output_path("refused").exists());
}

#[test]
fn output_with_other_content_other_options_or_a_later_format_is_left_unchanged() {
    let fixture = BuildFixture::new(Corpus::new(1, 5));
    fs::create_dir(fixture.get_output_path("foreign")).unwrap();
    fs::write(fixture.get_output_path("foreign/notes.txt"), "").unwrap();
    fixture.build_output("foreign", "").run().assert_failure().assert_stderr_contains(&["notes.txt", "empty --output"]);
    fixture
        .restore_output("foreign", "")
        .run()
        .assert_failure()
        .assert_stderr_contains(&["is not the --output of a `build`"]);
    assert_eq!(fs::read_dir(fixture.get_output_path("foreign")).unwrap().count(), 1);

    fixture.build_output("own", "").assert_success();
    let output = fixture.build_output("own", "--number-of-shards 2").run();
    output.assert_failure().assert_stderr_contains(&["number_of_shards is 1 there, and 2 now"]);
    let path = fixture.get_output_path("own/vesiro-build/options.json");
    fs::write(&path, fs::read_to_string(&path).unwrap().replace("\"format\":1", "\"format\":99")).unwrap();
    for command in [fixture.build_output("own", ""), fixture.restore_output("own", "")] {
        command.run().assert_failure().assert_stderr_contains(&["format 99", "newer release"]);
    }
}

#[test]
fn target_that_exceeds_the_disk_or_a_shard_is_refused_at_the_start() {
    let fixture = BuildFixture::new(Corpus::new(1, 2000));
    // The size of the input is extrapolated from its first file, which is made to seem huge by a hole.
    let file = fs::File::options().append(true).open(fixture.base.corpus.get_path(0)).unwrap();
    file.set_len(200 << 20).unwrap();
    let keys = [Corpus::format_key(0)].into_iter().chain((1..100_000).map(Corpus::format_key));
    write_listing(fixture.base.corpus.directory(), LISTING_KEY, keys);
    for (options, cause) in [("--doc-total 3b", "raise --number-of-shards"), ("--target-size 900TB", "temporary space")]
    {
        fixture.build_output("huge", options).run().assert_failure().assert_stderr_contains(&[cause]);
    }
    assert!(!fixture.get_output_path("huge").exists());
}
