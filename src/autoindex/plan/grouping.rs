//! Clusters files by format and by the similarity of their field names. Each group becomes a dataset.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use rustc_hash::FxHashSet;

use crate::autoindex::model::{Dataset, FileName};
use crate::document::Mapping;
use crate::formats::{FieldType, FileFormat, ParseOptions, Profile, Schema};

/// Each dataset has at least one shard, and a node allows 1,000 shards by default.
const MAX_DATASET_COUNT: usize = 1000;
/// The value of [`compute_field_similarity`] from which a file joins a group.
pub const MIN_SIMILARITY: f64 = 0.6;
/// Examples come from a group's first files, and then from files that add fields, up to the maximum.
const MIN_EXAMPLE_FILE_COUNT: usize = 3;
const MAX_EXAMPLE_FILE_COUNT: usize = 12;

type ColumnTypes = BTreeMap<String, FieldType>;

pub struct FileGrouper {
    groups: Vec<FileGroup>,
}

#[derive(Default)]
pub struct FileGroup {
    /// The name of the stored dataset that the group continues, if that is known.
    pub name: Option<String>,
    pub format: String,
    pub style: Option<String>,
    /// The lower-case name of the sheets or tables. Those with different names never share a group.
    pub part: Option<String>,
    mapping: Option<Mapping>,
    /// The fields of the first file only, so that a chain of small differences cannot join dissimilar files.
    field_names: FxHashSet<String>,
    /// The result of [`list_column_types`] for the first file.
    column_types: ColumnTypes,
    pub is_frozen: bool,
    /// The merged profile of all files.
    pub profile: Profile,
    pub paths: Vec<String>,
    /// The files that were only partially sampled.
    pub partial_paths: Vec<String>,
    pub example_paths: Vec<String>,
}

impl FileGrouper {
    /// Starts with one group for each frozen dataset, which keeps its name and its files.
    pub fn new<'a>(frozen_datasets: impl Iterator<Item = (&'a String, &'a Dataset)>) -> Self {
        let groups = frozen_datasets.map(|(name, dataset)| FileGroup {
            name: Some(name.clone()),
            format: dataset.format.clone(),
            style: dataset.style.clone(),
            part: dataset.part.clone(),
            mapping: dataset.mapping,
            field_names: dataset.schema.fields.keys().cloned().collect(),
            column_types: list_column_types(&dataset.schema),
            is_frozen: true,
            ..FileGroup::default()
        });
        Self { groups: groups.collect() }
    }

    /// Must be called in path order, because the groups depend on the order. `frozen_name` is the file's dataset, if
    /// that is frozen.
    pub fn add_file(
        &mut self,
        name: &FileName,
        parse_options: &ParseOptions,
        profile: &Profile,
        frozen_name: Option<&str>,
    ) -> Result<()> {
        let (path, format, part) = (&name.path, &parse_options.format, name.part.as_deref().map(str::to_lowercase));
        let mut headerless_schema = Schema::default();
        if matches!(format, FileFormat::Table(_)) && profile.iter_paths().all(is_generated_name) {
            headerless_schema.extend(profile);
        }
        let column_types = list_column_types(&headerless_schema);
        let group_index = match frozen_name {
            Some(_) => self.groups.iter().position(|group| group.name.as_deref() == frozen_name),
            None => self.find_most_similar(parse_options, &part, profile, &column_types),
        };
        let group_index = group_index.unwrap_or(self.groups.len());
        if group_index == self.groups.len() {
            ensure!(
                group_index < MAX_DATASET_COUNT,
                "{path} would exceed the limit of {MAX_DATASET_COUNT} datasets. Omit files with --exclude, or index \
                 subdirectories separately, each with its own --prefix"
            );
            self.groups.push(FileGroup {
                format: parse_options.get_format_name().to_owned(),
                part,
                style: format.style().map(str::to_owned),
                mapping: if let FileFormat::Archive(kind) = *format { Some(kind.into()) } else { None },
                field_names: profile.iter_paths().map(str::to_owned).collect(),
                column_types,
                ..FileGroup::default()
            });
        }
        self.groups[group_index].add_file(path, profile);
        Ok(())
    }

    pub fn into_groups(self) -> Vec<FileGroup> {
        self.groups
    }

    /// Returns the index of the compatible group with the highest similarity, or the first of several.
    fn find_most_similar(
        &self,
        parse_options: &ParseOptions,
        part: &Option<String>,
        profile: &Profile,
        column_types: &ColumnTypes,
    ) -> Option<usize> {
        let is_compatible = |group: &FileGroup| {
            let has_same_type =
                |(name, column_type)| group.column_types.get(name).is_none_or(|other| other == column_type);
            group.format == parse_options.get_format_name()
                && group.part == *part
                && group.style.as_deref() == parse_options.format.style()
                && column_types.iter().all(has_same_type)
        };
        let candidates = self.groups.iter().enumerate().filter(|(_, group)| is_compatible(group));
        let similarities =
            candidates.map(|(group_index, group)| (group_index, group.compute_similarity(profile.iter_paths())));
        let (group_index, similarity) = similarities.rev().max_by(|(_, left), (_, right)| left.total_cmp(right))?;
        (similarity >= MIN_SIMILARITY).then_some(group_index)
    }
}

impl FileGroup {
    fn add_file(&mut self, path: &str, profile: &Profile) {
        let previous_field_count = self.profile.iter_paths().count();
        self.profile.merge(profile);
        let has_new_fields = self.profile.iter_paths().count() > previous_field_count;
        let max_file_count = if has_new_fields { MAX_EXAMPLE_FILE_COUNT } else { MIN_EXAMPLE_FILE_COUNT };
        if self.example_paths.len() < max_file_count && self.mapping.is_none() {
            self.example_paths.push(path.to_owned());
        }
        self.partial_paths.extend(profile.is_partial().then(|| path.to_owned()));
        self.paths.push(path.to_owned());
    }

    pub fn has_same_format(&self, dataset: &Dataset) -> bool {
        (&self.format, &self.style, &self.part) == (&dataset.format, &dataset.style, &dataset.part)
    }

    /// Returns a dataset without fields and without an index.
    pub fn create_dataset(&self) -> Dataset {
        Dataset {
            format: self.format.clone(),
            style: self.style.clone(),
            part: self.part.clone(),
            mapping: self.mapping,
            schema: Schema::default(),
            uuid: None,
            stats: None,
            is_frozen: false,
        }
    }

    /// Returns 1 for a group with a style, whose files belong together regardless of their fields.
    pub fn compute_similarity<'a>(&self, field_names: impl Iterator<Item = &'a str>) -> f64 {
        if self.style.is_some() {
            return 1.0;
        }
        let (mut field_count, mut shared_count) = (0, 0);
        for name in field_names {
            field_count += 1;
            shared_count += usize::from(self.field_names.contains(name));
        }
        compute_field_similarity(field_count, self.field_names.len(), shared_count)
    }
}

fn is_generated_name(field_name: &str) -> bool {
    field_name.strip_prefix("column_").is_some_and(|number| number.parse::<u32>().is_ok())
}

/// Returns the type of each field, with one type for all numbers and one for all strings. Tables without a header
/// must agree in these, because their generated names (`column_1`) are no evidence of a common schema.
fn list_column_types(schema: &Schema) -> ColumnTypes {
    let widen_type = |field_type| match field_type {
        FieldType::Long => FieldType::Double,
        FieldType::Keyword => FieldType::Text,
        other => other,
    };
    schema.fields.iter().map(|(name, field)| (name.clone(), widen_type(field.field_type))).collect()
}

/// Returns the Jaccard index of two sets of field names. It is raised to `MIN_SIMILARITY` if one set is a subset with
/// at least 3 fields, or if the first set is empty: the missing fields are then assumed to be optional.
pub fn compute_field_similarity(field_count: usize, other_field_count: usize, shared_count: usize) -> f64 {
    let jaccard_index = shared_count as f64 / (field_count + other_field_count - shared_count).max(1) as f64;
    let is_subset = shared_count == field_count.min(other_field_count) && (shared_count >= 3 || field_count == 0);
    if is_subset { jaccard_index.max(MIN_SIMILARITY) } else { jaccard_index }
}
