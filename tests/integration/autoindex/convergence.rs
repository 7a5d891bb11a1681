//! Any sequence of changes and kills, followed by one run, gives the documents and types of a first run.
//!
//! `VESIRO_TEST_CONVERGENCE_SEEDS=FIRST..END` selects other seeds.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use fastrand::Rng;
use serde_json::{Value, json};

use super::DirectoryFixture;
use crate::support::{Command, Fault, gzip, wait_until};

const DEFAULT_SEEDS: &str = "0..2";
const STEP_COUNT: usize = 6;
const PATHS: [&str; 7] = ["a.log", "sub/b.log", "a.csv", "b.csv", "sub/c.csv", "a.jsonl", "b.jsonl"];

/// Most batches contain integers, so that the others change a field's type.
fn generate_value(random: &mut Rng, value_type: usize) -> Value {
    match value_type {
        0 => json!(f64::from(random.u8(..)) + 0.25),
        1 => json!(format!("word{}", random.u8(..))),
        2 => Value::Null,
        3 => json!(format!("2025-03-{:02}", random.u8(1..28))),
        _ => json!(random.u8(..)),
    }
}

fn generate_entries(random: &mut Rng, path: &str) -> String {
    let (value_type, has_extra_field) = (random.usize(..8), random.u8(..4) == 0);
    let generate_entry = |_| {
        let (id, value) = (random.u16(..), generate_value(random, value_type));
        let text = value.as_str().map_or(value.to_string(), str::to_owned);
        let extra_pair = if has_extra_field { " extra=1" } else { "" };
        match path.rsplit('.').next().unwrap() {
            "log" if id % 7 == 0 => "2025-03-01T10:00:00Z ERROR failed\n\tat Main.run\n".to_owned(),
            "log" => format!("2025-03-01T10:00:{:02}Z INFO served value={text}{extra_pair}\n", id % 60),
            "csv" => format!("{id},\"name\n{id}\",{text}\n"),
            _ if has_extra_field => format!("{}\n", json!({"id": id, "kind": "a", "value": value, "extra": {"n": 1}})),
            _ => format!("{}\n", json!({"id": id, "kind": "b", "value": value})),
        }
    };
    let entry_count = [1, 3, 40][value_type % 3];
    (0..entry_count).map(generate_entry).collect()
}

/// `unwritten` contains the remainder of each file's partially written entry.
fn change_file(directory: &DirectoryFixture, random: &mut Rng, unwritten: &mut BTreeMap<&str, String>) {
    let path = PATHS[random.usize(..PATHS.len())];
    let header = ["id,name,value\n", "id,name,value\n", "code,label,amount\n"][random.usize(..3)];
    let header = if path.ends_with(".csv") { header } else { "" };
    let (existing, remainder) =
        (std::fs::read(directory.get_path(path)).ok(), unwritten.remove(path).unwrap_or_default());
    let mut entries = generate_entries(random, path);
    match (existing, random.u8(..8)) {
        (None, _) | (_, 0) => _ = directory.write_file(path, format!("{header}{entries}")),
        (_, 1) => directory.remove_file(path),
        (Some(content), 2) => _ = directory.write_file(&format!("{path}.1"), content).write_file(path, header),
        (Some(content), 3) => directory.write_file(&format!("{path}.2.gz"), gzip(&content)).remove_file(path),
        (_, operation) => {
            if operation == 4 {
                unwritten.insert(path, entries.split_off(random.usize(..entries.len())));
            }
            directory.append_to_file(path, &(remainder + &entries));
        }
    }
}

/// Kills a run at one of its requests, either before or after the node has applied it.
fn kill_run(directory: &DirectoryFixture, random: &mut Rng) {
    let (request_count, last_request_index) = (Arc::new(AtomicUsize::new(0)), random.usize(..24));
    let (shared_count, is_applied) = (request_count.clone(), random.bool());
    directory.proxy.set_request_rule(move |_| match shared_count.fetch_add(1, Ordering::SeqCst) {
        request_index if request_index < last_request_index => Fault::None,
        request_index if request_index == last_request_index && is_applied => Fault::DropResponse,
        _ => Fault::DropRequest,
    });
    // With one request at a time, none is in flight when the next run starts.
    let mut running = directory
        .build_plain_command()
        .args("--allow-delete --bulk-size 2KB --workers 1")
        .env("RAYON_NUM_THREADS", "1")
        .spawn();
    let is_blocked = || request_count.load(Ordering::SeqCst) > last_request_index + usize::from(is_applied);
    wait_until("a request is dropped", || is_blocked() || running.has_exited());
    running.kill();
    directory.proxy.wait_until_idle();
    directory.proxy.clear_faults();
}

/// Returns each dataset's field mappings and documents, by its first document id: names depend on earlier runs.
fn read_datasets(directory: &DirectoryFixture) -> BTreeMap<Option<String>, Value> {
    let read_dataset = |name: &String| {
        let (index_name, documents) =
            (directory.get_index_name(name), directory.search_documents(name, json!({"match_all": {}})));
        let properties =
            directory.node.get_json(&format!("{index_name}/_mapping"))[&index_name]["mappings"]["properties"].take();
        (documents.keys().next().cloned(), json!({"properties": properties, "documents": documents}))
    };
    directory.list_indices().iter().filter(|name| *name != "catalog").map(read_dataset).collect()
}

/// Returns how many datasets were rebuilt for a change of type.
#[track_caller]
fn run_to_completion(command: Command) -> usize {
    let output = command.arg("--allow-delete").run();
    assert!(matches!(output.exit_code, Some(0 | 3)), "{output}");
    output.stderr.matches("changes from").count()
}

#[test]
fn run_after_random_changes_and_kills_equals_fresh_run() {
    let seeds = std::env::var("VESIRO_TEST_CONVERGENCE_SEEDS").unwrap_or(DEFAULT_SEEDS.into());
    let (first_seed, end_seed) = seeds.split_once("..").expect("the seeds are written FIRST..END");
    let mut rebuild_count = 0;
    for seed in first_seed.parse::<u64>().unwrap()..end_seed.parse().unwrap() {
        println!("seed {seed}");
        let (directory, mut random, mut unwritten) = (DirectoryFixture::new(), Rng::with_seed(seed), BTreeMap::new());
        (0..6).for_each(|_| change_file(&directory, &mut random, &mut unwritten));
        for _ in 0..STEP_COUNT {
            if random.bool() {
                kill_run(&directory, &mut random)
            } else {
                rebuild_count += run_to_completion(directory.build_plain_command())
            }
            (0..random.usize(..5)).for_each(|_| change_file(&directory, &mut random, &mut unwritten));
        }
        rebuild_count += run_to_completion(directory.build_plain_command());

        let fresh = DirectoryFixture::new();
        run_to_completion(fresh.build_command("--no-graph").arg(directory.get_path("")));
        let (actual, expected) = (read_datasets(&directory), read_datasets(&fresh));
        for id in actual.keys().chain(expected.keys()) {
            assert_eq!(actual.get(id), expected.get(id), "seed {seed}");
        }
    }
    assert!(rebuild_count > 0, "no type changed with the seeds {seeds}");
}
