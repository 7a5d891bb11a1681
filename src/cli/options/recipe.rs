//! Reads the file of `--recipe`, and validates it as the document options would be.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::{Value, json};

use super::json_file::read_json;
use super::layout::{MAX_PARTITION_COUNT, MAX_SHARD_COUNT};
use crate::collection::{FileSet, ListFingerprint};
use crate::document::RecordFilter;
use crate::index_spec::{self, DocumentSpec, IndexSpec};

/// The keys that are read from the output of `index status --json`.
#[derive(Deserialize)]
pub struct Recipe {
    #[serde(rename = "recipe")]
    pub spec: IndexSpec,
    pub index_name: Option<String>,
    pub document_count: Option<u64>,
    #[serde(rename = "listing")]
    list_fingerprint: Option<ListFingerprint>,
}

impl Recipe {
    /// `path` is `-` for stdin.
    pub fn read(path: &Path) -> Result<Self> {
        let read_recipe = || {
            let value = if path == "-" { read_json(std::io::stdin()) } else { read_json(File::open(path)?) };
            Self::parse(value?)
        };
        read_recipe().with_context(|| format!("cannot use --recipe {}", path.display()))
    }

    fn parse(value: Value) -> Result<Self> {
        let value = if value.get("filters").is_some() { json!({ "recipe": value }) } else { value };
        ensure!(value["recipe"].is_object(), "it has no object `recipe`; pass the output of `index status --json`");
        let mut recipe: Self =
            serde_path_to_error::deserialize(&value).context("the recipe is invalid, or from a newer release")?;
        // serde cannot deny unknown fields in a flattened struct.
        let known_keys = json!(recipe.spec);
        for (key, member) in value["recipe"].as_object().into_iter().flatten() {
            ensure!(
                member.is_null() || known_keys.get(key).is_some(),
                "the recipe has the unknown or conflicting key {key:?}; correct it, or use the release that wrote it"
            );
        }
        recipe.spec.document_spec.filters.normalize()?;
        // In a report, this key counts only the documents that one run has added.
        recipe.document_count = recipe.document_count.filter(|_| value.get("timeline").is_none());
        validate_layout(&recipe.spec)?;
        validate_documents(&recipe.spec.document_spec)?;
        recipe.ensure_same_files()?;
        let DocumentSpec { selection, mapping, filters, .. } = recipe.spec.document_spec;
        recipe.spec.document_spec = DocumentSpec::new(selection, mapping, filters);
        Ok(recipe)
    }

    /// An index appends new files to its list, so a new index of the same `--paths` may get another order.
    fn ensure_same_files(&self) -> Result<()> {
        let selection = &self.spec.document_spec.selection;
        if matches!(selection.files, FileSet::Collection(_)) {
            return Ok(());
        }
        let paths: Vec<PathBuf> = selection.files.parts().iter().map(|part| part.to_string().into()).collect();
        let files = FileSet::from_paths(&paths)
            .context("the recipe's --paths are not on this machine; copy them, or edit the paths in the recipe")?;
        ensure!(files == selection.files, "the recipe's paths resolve to {}; edit the recipe", json!(files));
        let Some(expected) = &self.list_fingerprint else { return Ok(()) };
        ensure!(
            selection.list_local_files()?.compute_fingerprint(expected.file_count).as_ref() == Some(expected),
            "the first {} files of {files} differ from those of the original index, in their names or their order, so \
             the documents would differ. Restore those files, or remove the key `listing` to accept that",
            expected.file_count
        );
        Ok(())
    }
}

fn validate_layout(spec: &IndexSpec) -> Result<()> {
    let counts = [
        ("number_of_shards", spec.number_of_shards, MAX_SHARD_COUNT),
        ("partitions", spec.partition_count, MAX_PARTITION_COUNT),
    ];
    for (key, count, max_count) in counts {
        ensure!((1..=max_count).contains(&count.into()), "`{key}` is {count}; expected 1 to {max_count}");
    }
    spec.index_body.as_ref().map(index_spec::check_index_body).transpose().context("`index_body` is invalid")?;
    Ok(())
}

fn validate_documents(spec: &DocumentSpec) -> Result<()> {
    spec.ensure_reproducible()?;
    RecordFilter::new(&spec.filters)?;
    if let FileSet::Collection(collection) = &spec.selection.files {
        let expected_seed = if collection.is_shuffled { "a number" } else { "null" };
        ensure!(
            collection.is_shuffled == spec.selection.seed.is_some(),
            "`seed` must be {expected_seed} for {collection}"
        );
        index_spec::select_mapping(&spec.selection.files, &[collection.kind], Some(spec.mapping))?;
    }
    Ok(())
}
