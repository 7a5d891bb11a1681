//! Resolves the options that determine an index's documents: the input files, their order, the filters and the mapping.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::cli::exit::{UsageError, fail_with_usage_error};
use crate::cli::settings::Settings;
use crate::cli::values::Count;
use crate::collection::{CollectionName, FileSet, Selection};
use crate::document::{
    DedupeKey, DomainList, FilterSpec, Mapping, PAGE_MEDIA_TYPES, RecordFilter, Sample, SampleRate, TimePeriod,
    matches_media_type_pattern, parse_language_code, parse_media_type_pattern, parse_status_pattern,
};
use crate::index_spec::{self, DocumentSpec};
use crate::source::StdinSpool;
use crate::value_list::{ListSyntax, Plausibility, visit_list_values};
use crate::warc::ArchiveKind;

pub struct DocumentArguments {
    pub collection: Option<CollectionName>,
    pub paths: Vec<PathBuf>,
    pub mapping: Option<Mapping>,
    pub seed: Option<u64>,
    pub language: Vec<String>,
    pub min_length: Option<Count>,
    pub max_length: Option<Count>,
    pub url_match: Option<String>,
    pub record_type: Vec<String>,
    pub url_exclude: Option<String>,
    pub domain: Vec<String>,
    pub exclude_domain: Vec<String>,
    pub status: Vec<String>,
    pub mime: Vec<String>,
    pub date_from: Option<TimePeriod>,
    pub date_to: Option<TimePeriod>,
    pub sample: Option<SampleRate>,
    pub dedupe: Option<DedupeKey>,
}

impl DocumentArguments {
    pub fn resolve(self, settings: &Settings) -> Result<DocumentSpec, UsageError> {
        self.resolve_with_stdin(settings, None)
    }

    /// With a `spool_directory`, `--paths -` is accepted.
    pub fn resolve_with_stdin(
        self,
        settings: &Settings,
        spool_directory: Option<&Path>,
    ) -> Result<DocumentSpec, UsageError> {
        let filters = self.resolve_filters()?;
        let requested_mapping = settings.resolve(self.mapping, "MAPPING")?;
        if requested_mapping == Some(Mapping::CcPage) {
            ensure_page_media_types(&filters.media_types)?;
        }
        let selection = match spool_directory {
            Some(directory) if self.paths == [Path::new("-")] && self.collection.is_none() => {
                Selection { files: FileSet::Stdin(StdinSpool::create(directory)?.into()), seed: None }
            }
            _ => {
                let kind = match requested_mapping {
                    Some(Mapping::CcWarc | Mapping::CcPage) => Some(ArchiveKind::Warc),
                    Some(Mapping::CcWet) => Some(ArchiveKind::Wet),
                    Some(Mapping::Raw) | None => None,
                };
                let files = resolve_file_set(settings, self.collection, &self.paths, kind)?;
                // With an ordered collection, --seed applies to --sample alone.
                let is_ordered = matches!(&files, FileSet::Collection(collection) if !collection.is_shuffled);
                apply_seed(files, self.seed.filter(|_| !is_ordered || self.sample.is_none()))?
            }
        };
        let mapping = match requested_mapping {
            Some(Mapping::Raw) => Mapping::Raw,
            requested => index_spec::select_mapping(&selection.files, &selection.files.detect_kinds()?, requested)?,
        };
        ensure_filters_apply(&filters, &selection.files)?;
        Ok(DocumentSpec::new(selection, mapping, filters))
    }

    fn resolve_filters(&self) -> Result<FilterSpec> {
        ensure!(self.url_exclude.as_deref() != Some(""), "--url-exclude is empty; give a value, or omit the option");
        let filters = FilterSpec {
            languages: read_list(
                "--language",
                &self.language,
                &["language", "languages", "code"],
                parse_language_code,
            )?,
            min_length: self.min_length.map(|length| length.0),
            max_length: self.max_length.map(|length| length.0),
            url_match: self.url_match.clone(),
            record_types: read_list("--record-type", &self.record_type, &["type"], |name| Ok(name.into()))?,
            domains: DomainList::from_arguments("--domain", &self.domain)?,
            excluded_domains: DomainList::from_arguments("--exclude-domain", &self.exclude_domain)?,
            url_exclude: self.url_exclude.clone(),
            statuses: read_list("--status", &self.status, &["status", "code"], parse_status_pattern)?,
            media_types: read_list("--mime", &self.mime, &["mime", "type"], parse_media_type_pattern)?,
            date_from: self.date_from.map(|period| period.first),
            date_to: self.date_to.map(|period| period.last),
            sample: self.sample.map(|rate| Sample { rate, seed: self.seed.unwrap_or(0) }),
            dedupe: self.dedupe,
        };
        // Compiled here only so that an invalid filter is a usage error.
        RecordFilter::new(&filters)?;
        Ok(filters)
    }
}

/// Resolves `--collection`, `--paths` and `--seed` for a command without a mapping.
pub fn resolve_selection(
    settings: &Settings,
    collection: Option<CollectionName>,
    paths: &[PathBuf],
    seed: Option<u64>,
) -> Result<Selection, UsageError> {
    apply_seed(resolve_file_set(settings, collection, paths, None)?, seed)
}

/// `kind` selects the files of a `CC-MAIN` crawl.
fn resolve_file_set(
    settings: &Settings,
    collection: Option<CollectionName>,
    paths: &[PathBuf],
    kind: Option<ArchiveKind>,
) -> Result<FileSet, UsageError> {
    if !paths.is_empty() {
        return match collection {
            Some(_) => fail_with_usage_error("--collection and --paths are mutually exclusive"),
            None => Ok(FileSet::from_paths(paths)?),
        };
    }
    match settings.resolve(collection, "COLLECTION")? {
        None => fail_with_usage_error("--collection or --paths is required, such as --collection cc-wet2024-shuffled"),
        Some(name) => name.resolve(kind).map(FileSet::Collection).map_err(UsageError),
    }
}

fn apply_seed(files: FileSet, seed: Option<u64>) -> Result<Selection, UsageError> {
    match &files {
        FileSet::Collection(collection) if collection.is_shuffled => Ok(Selection { files, seed: seed.or(Some(0)) }),
        FileSet::Collection(collection) if seed.is_some() => {
            fail_with_usage_error(format!("--seed requires a shuffled collection, such as {collection}-shuffled"))
        }
        _ => Ok(Selection { files, seed }),
    }
}

/// Fails if `filters` need HTTP responses, and `files` has none.
fn ensure_filters_apply(filters: &FilterSpec, files: &FileSet) -> Result<()> {
    if filters.statuses.is_empty() && filters.media_types.is_empty() {
        return Ok(());
    }
    let kinds = files.detect_kinds()?;
    ensure!(
        kinds.is_empty() || kinds.contains(&ArchiveKind::Warc),
        "{} needs WARC files, because WET and WAT records are not HTTP responses; remove it, or use a \
         cc-warc collection",
        if filters.statuses.is_empty() { "--mime" } else { "--status" }
    );
    Ok(())
}

/// Fails if one of `patterns` matches no media type that `cc-page` reads.
fn ensure_page_media_types(patterns: &[String]) -> Result<()> {
    for pattern in patterns {
        ensure!(
            PAGE_MEDIA_TYPES.iter().any(|name| matches_media_type_pattern(name, pattern)),
            "--mime {pattern} matches no page, because cc-page reads only {}; remove it, or use --mapping cc-warc",
            PAGE_MEDIA_TYPES.join(", ")
        );
    }
    Ok(())
}

/// `parse` receives each value in lower case.
fn read_list(
    option: &str,
    arguments: &[String],
    header_names: &[&str],
    parse: fn(&str) -> Result<String>,
) -> Result<Vec<String>> {
    // Only a title has a space. Any other cell is passed to `parse`, so that a mistyped value is an error.
    let rate_cell = |cell: &str| if cell.contains(' ') { Plausibility::None } else { Plausibility::Possible };
    let mut values = Vec::new();
    visit_list_values(option, arguments, &ListSyntax { header_names, rate_cell }, |value| {
        parse(&value.to_lowercase()).map(|value| values.push(value))
    })?;
    Ok(values)
}
