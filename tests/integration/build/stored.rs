//! An output of format 1 can be restored and extended, and its options still give its Lucene files.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::BuildFixture;
use crate::support::Corpus;

/// The content of each file of a build of 12 documents with `OPTIONS`, in base64.
const FORMAT_1_OUTPUT: &str = include_str!("../stored/build-1.json");
const OPTIONS: &str = "--enable-source --segment-size 10KB";

#[test]
fn output_of_format_1_is_restored_extended_and_reproduced() {
    let fixture = BuildFixture::new(Corpus::new(2, 20));
    for (path, content) in serde_json::from_str::<BTreeMap<&Path, &str>>(FORMAT_1_OUTPUT).unwrap() {
        let path = fixture.get_output_path("stored").join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, BASE64_STANDARD.decode(content).unwrap()).unwrap();
    }
    for (output, count) in [("stored", 30), ("new", 12), ("new", 30)] {
        let arguments = fixture.format_arguments(output, &format!("{OPTIONS} --doc-total {count}"));
        fixture.base.sandbox.build_command(&arguments).assert_success();
    }
    for count in [12, 30] {
        fixture.assert_same_files("stored", "new", count);
    }
    fixture.restore_output("stored", "--doc-total 12").assert_success();
    fixture.base.populate_index("").assert_success();
    fixture.base.assert_first_documents(40);
}
