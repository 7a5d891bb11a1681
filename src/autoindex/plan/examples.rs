//! Samples the example values that the catalog shows for each field. Stored profiles contain no values, so a file that
//! this run has not scanned is sampled again.

use rayon::prelude::*;

use super::file_scan::build_scan_options;
use super::grouping::FileGroup;
use super::sync_plan::SyncPlan;
use crate::autoindex::model::FileRecord;
use crate::autoindex::options::AutoindexOptions;
use crate::autoindex::secrets::{contains_secret, is_secret_field};
use crate::formats::{self, Profile, ScanOutcome, Schema};

/// Replaces the examples of each named dataset in `plan` with non-secret values from its group's example files.
pub fn update_examples(options: &AutoindexOptions, groups: &[(&String, &FileGroup)], plan: &mut SyncPlan) {
    let samples: Vec<_> = groups.par_iter().map(|(name, group)| (*name, sample_group(options, plan, group))).collect();
    for (name, mut sample) in samples {
        for (field_path, field) in &mut plan.datasets.get_mut(name).expect("each group has a dataset").schema.fields {
            let sampled_field = sample.fields.swap_remove(field_path).filter(|_| !is_secret_field(field_path));
            field.examples = sampled_field.map(|field| field.examples).unwrap_or_default();
            field.examples.retain(|example| !contains_secret(example));
        }
    }
}

fn sample_group(options: &AutoindexOptions, plan: &SyncPlan, group: &FileGroup) -> Schema {
    let (mut merged_profile, mut schema) = (Profile::default(), Schema::default());
    for path in group.example_paths.iter().filter(|path| !plan.unreadable_paths.contains(*path)) {
        match plan.profiles.get_with_examples(path) {
            Some(profile) => merged_profile.merge(profile),
            None => merged_profile.merge(&rescan_file(options, &plan.files[path]).unwrap_or_default()),
        }
    }
    schema.extend(&merged_profile);
    schema
}

fn rescan_file(options: &AutoindexOptions, record: &FileRecord) -> Option<Profile> {
    let mut file = options.input_reader.open_record(record).ok()?;
    let (metadata, source) =
        (options.input_reader.open_file(&record.name).ok()?.1, record.as_indexed()?.parse_options.source);
    let scan_options = build_scan_options(&record.name, &metadata, options.header_row, source).ok()?;
    match formats::scan_file(&mut file, record.fingerprint.length, &scan_options).ok()? {
        ScanOutcome::Readable { profile, .. } => Some(profile),
        ScanOutcome::Empty | ScanOutcome::Invalid(_) => None,
    }
}
