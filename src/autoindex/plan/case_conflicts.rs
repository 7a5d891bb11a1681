//! Finds field names that differ only in letter case. They are separate fields, which is rarely intended.

use std::collections::{BTreeMap, BTreeSet};

use super::grouping::{MIN_SIMILARITY, compute_field_similarity};
use crate::autoindex::model::{Dataset, Datasets};

/// A dataset's field names, grouped by their lowercase form.
type CaseVariants<'a> = BTreeMap<String, Vec<&'a str>>;

/// Returns one warning for each dataset, or pair of similar datasets, that has a conflict and is in `extended_names`.
pub fn list_case_conflicts(datasets: &Datasets, extended_names: &BTreeSet<&str>) -> Vec<String> {
    let entries: Vec<_> =
        datasets.iter().map(|(name, dataset)| (&**name, &dataset.format, group_by_lowercase(dataset))).collect();
    let mut warnings = Vec::new();
    for (entry_index, (name, format, variants)) in entries.iter().enumerate() {
        for (other_name, other_format, other_variants) in &entries[entry_index..] {
            if format == other_format
                && (extended_names.contains(name) || extended_names.contains(other_name))
                && let Some((field_name, other_field_name)) = find_case_conflict(variants, other_variants)
            {
                warnings.push(format!(
                    "{field_name:?} in the dataset {name} and {other_field_name:?} in {other_name} differ only in \
                     letter case, and are separate fields; to merge them, use the same name in the files"
                ));
            }
        }
    }
    warnings
}

/// Returns two variants of one name, if the two sets of fields are similar when case is ignored.
fn find_case_conflict<'a>(left: &CaseVariants<'a>, right: &CaseVariants<'a>) -> Option<(&'a str, &'a str)> {
    let shared: Vec<_> = left.iter().filter_map(|(key, names)| Some((names[0], right.get(key)?))).collect();
    if compute_field_similarity(left.len(), right.len(), shared.len()) < MIN_SIMILARITY {
        return None;
    }
    shared.into_iter().find_map(|(name, variants)| Some((name, *variants.iter().find(|variant| **variant != name)?)))
}

fn group_by_lowercase(dataset: &Dataset) -> CaseVariants<'_> {
    let mut variants = CaseVariants::new();
    dataset.schema.fields.keys().for_each(|name| variants.entry(name.to_lowercase()).or_default().push(name));
    variants
}
