//! Separate processes build the partitions of one index into one directory.

use super::BuildFixture;
use super::check_index::assert_index_is_valid;
use crate::support::{Compression, Corpus, Record, assert_same_ids};

#[test]
fn partitions_restore_as_one_index_with_the_documents_of_populate() {
    let fixture = BuildFixture::new(Corpus::new(6, 300));
    let (base, options) = (&fixture.base, "--partitions 3 --number-of-shards 2");
    let build_partition = |partition: u32| {
        let options = format!("{options} --segment-size 40KB --doc-total 1400 --progress plain");
        fixture.build_output("shared", &options).env("JOB_COMPLETION_INDEX", partition.to_string())
    };
    let [first, mut killed] = [0, 2].map(|partition| build_partition(partition).spawn());
    killed.wait_for_stderr("phase=merge");
    killed.kill();
    first.wait().assert_exit(0, "completed").assert_stderr_contains(&["still needs the partitions [1"]);
    fixture
        .restore_output("shared", "")
        .run()
        .assert_failure()
        .assert_stderr_contains(&["the partitions [1", "missing"]);
    for run in [1, 2].map(|partition| build_partition(partition).spawn()) {
        run.wait().assert_exit(0, "completed");
    }
    assert_index_is_valid(&fixture, "shared", 1400);
    fixture.restore_output("shared", "").run().assert_exit(0, "completed").assert_counters("total=1400");

    let twin = base.index.node.reserve_index();
    base.build_command(&format!("create {} {options} --index-name {}", fixture.document_options, twin.name))
        .assert_success();
    for partition in 0..3 {
        let target = format!("{} --partition {partition} --doc-total 1400", base.source_options);
        base.build_command(&format!("populate --index-name {} {target}", twin.name)).assert_success();
    }
    assert_same_ids(&base.index.list_ids(), &twin.list_ids());
    for partition in 0..3 {
        base.populate_index(&format!("--partition {partition}")).assert_success();
    }
    base.assert_first_documents(1800);
}

#[test]
fn id_in_two_partitions_is_refused_by_name() {
    let files = [0..20, 19..40].map(|numbers| numbers.map(|number| Record::page(number, 300)).collect());
    let fixture = BuildFixture::new(Corpus::from_records(files.into(), Compression::PerRecord));
    fixture.build_output("shared", "--partitions 2 --partition 1").assert_success();
    let id = Record::page(19, 300).get_id();
    let output = fixture.build_output("shared", "--partitions 2 --partition 0").run();
    output.assert_failure().assert_stderr_contains(&["the partitions 0 and 1", &id]);
    fixture.restore_output("shared", "").run().assert_failure().assert_stderr_contains(&["no finished snapshot"]);
}

#[test]
fn snapshot_of_a_grown_directory_waits_for_every_partition_that_has_a_new_file() {
    let mut fixture = BuildFixture::new(Corpus::new(4, 10));
    fixture.document_options = "--paths archive --partitions 2".into();
    for (file_indices, total) in [([0, 1], 20), ([2, 3], 40)] {
        for index in file_indices {
            fixture
                .base
                .sandbox
                .write_file(&format!("archive/{index}.warc.wet.gz"), fixture.base.corpus.read_file(index));
        }
        fixture.build_output("shared", "--partition 0").assert_success().assert_stderr_contains(&["partitions [1]"]);
        fixture.build_output("shared", "--partition 1").run().assert_counters(&format!("total={total}"));
    }
}
