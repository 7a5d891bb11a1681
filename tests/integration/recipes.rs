//! `index create --recipe`.

use serde_json::{Value, json};

use crate::support::{CommandOutput, Corpus, IndexFixture};

fn create_from_recipe(fixture: &IndexFixture, recipe: &Value, options: &str) -> CommandOutput {
    fixture.sandbox.write_file("recipe.json", recipe.to_string());
    fixture.build_index_command(&format!("create --recipe recipe.json {options}")).run()
}

#[test]
fn piped_status_gives_the_same_recipe_and_documents() {
    let options = "--language eng,deu --sample 80% --seed 7 --exclude-domain de --date-to 2099 --number-of-shards 2";
    let mut fixture = IndexFixture::new(Corpus::new(3, 200), options);
    fixture.populate_index("--doc-total 150").assert_success();
    let (status, ids) = (fixture.get_status(), fixture.index.list_ids());
    fixture.index.delete();
    fixture.replace_sandbox();
    fixture.sandbox.write_file("status.json", format!("\u{feff}{status:#}").replace('\n', "\r\n"));
    let command = format!("cat status.json | vesiro-indexer index --node-url {} create --recipe -", fixture.node_url);
    let command = fixture.sandbox.build_shell_command(&command).env("VESIRO_INDEXER_COLLECTION", "cc-warc2020");
    command.env("VESIRO_INDEXER_NUMBER_OF_SHARDS", "5").assert_success().assert_stderr_contains(&["--doc-total 150"]);
    assert_eq!(fixture.get_status()["recipe"], status["recipe"]);
    fixture.populate_index("--doc-total 150").assert_success();
    fixture.index.assert_document_ids(&ids);

    fixture.index.delete();
    let mut edited = status["recipe"].clone();
    edited["filters"]["languages"] = json!(["ENG", " deu "]);
    edited["filters"]["excluded_domains"] = json!(["DE."]);
    create_from_recipe(&fixture, &edited, "--number-of-shards 3").assert_exit_code(0);
    assert_eq!(fixture.get_status()["recipe"]["filters"], status["recipe"]["filters"]);
    assert_eq!(fixture.index.get_setting("number_of_shards"), "3");
}

#[test]
fn document_options_and_invalid_recipes_are_usage_errors() {
    let fixture = IndexFixture::with_small_corpus();
    let status = fixture.get_status();
    fixture.index.delete();
    for option in ["--collection cc-wet2024", "--language deu", "--seed 1", "--mapping raw", "--partitions 2"] {
        let name = option.split(' ').next().unwrap();
        create_from_recipe(&fixture, &status, option).assert_exit_code(2).assert_stderr_contains(&["--recipe", name]);
    }
    for (key, value, expected) in [
        ("future_option", json!(1), "future_option"),
        ("number_of_shards", json!("2"), "recipe.number_of_shards"),
        ("partitions", json!(0), "partitions"),
        ("extractor_version", json!(999), "extractor"),
        ("mapping", json!("cc-warc"), "does not support"),
        ("index_body", json!([]), "index_body"),
        ("filters", json!({"languages": ["DE"], "record_types": []}), "ISO 639-3"),
        ("filters", json!({"languages": [], "record_types": [], "domains": ["a b"]}), "not a domain"),
        ("filters", json!({"languages": [], "record_types": [], "future_filter": 1}), "future_filter"),
    ] {
        let mut status = status.clone();
        status["recipe"][key] = value;
        create_from_recipe(&fixture, &status, "").assert_exit_code(2).assert_stderr_contains(&[expected]);
    }
    create_from_recipe(&fixture, &json!([status]), "").assert_exit_code(2).assert_stderr_contains(&["status --json"]);
    assert!(!fixture.index.exists());
}

#[test]
fn recipe_of_a_directory_requires_the_same_files_in_the_same_order() {
    let fixture = IndexFixture::with_directory(Corpus::new(2, 50), "");
    fixture.populate_index("--doc-total 60").assert_success();
    let status = fixture.get_status();
    fixture.index.delete();
    let earlier_file = fixture.sandbox.write_file("archive/0-earlier.warc.wet.gz", fixture.corpus.read_file(1));
    create_from_recipe(&fixture, &status, "").assert_exit_code(2).assert_stderr_contains(&["order", "listing"]);
    std::fs::remove_file(earlier_file).unwrap();
    create_from_recipe(&fixture, &status, "").assert_exit_code(0);
    std::fs::remove_dir_all(fixture.sandbox.get_path("archive")).unwrap();
    create_from_recipe(&fixture, &status, "").assert_exit_code(2).assert_stderr_contains(&["not on this machine"]);
}
