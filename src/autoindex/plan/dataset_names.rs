//! Names the file groups. A group that continues a stored dataset keeps that name, because users' queries contain it.
//! A new dataset is named after the common directory of its files, its format, its first file, or its sheet.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::grouping::{FileGroup, MIN_SIMILARITY};
use crate::autoindex::model::{CATALOG, Datasets, EDGES};

const MAX_SLUG_BYTES: usize = 60;
const DEFAULT_SHEET_NAMES: &str = "sheet tabelle feuil feuille hoja foglio blad ark planilha arkusz taul лист";

/// `get_stored_dataset` returns the name of a path's dataset in the journal.
pub fn assign_names<'a>(
    mut groups: Vec<FileGroup>,
    stored_datasets: &'a Datasets,
    get_stored_dataset: impl Fn(&str) -> Option<&'a str>,
) -> BTreeMap<String, FileGroup> {
    let mut used_names: BTreeSet<String> = groups.iter().filter_map(|group| group.name.clone()).collect();
    used_names.extend([CATALOG, EDGES].map(str::to_owned));
    for (group_index, name) in rank_stored_names(&groups, stored_datasets, get_stored_dataset) {
        if groups[group_index].name.is_none() && used_names.insert(name.clone()) {
            groups[group_index].name = Some(name.clone());
        }
    }
    let candidate_lists: Vec<Vec<String>> = groups.iter().map(list_candidate_names).collect();
    // A name that is a candidate of several groups does not distinguish them.
    let is_unique = |name: &&String| candidate_lists.iter().filter(|candidates| candidates.contains(name)).count() == 1;
    let mut named_groups = BTreeMap::new();
    for (mut group, candidates) in groups.into_iter().zip(&candidate_lists) {
        let numbered_names = (2..).map(|number| format!("{}-{number}", candidates[0]));
        let mut names = candidates.iter().filter(is_unique).chain(candidates.first()).cloned().chain(numbered_names);
        let name = group.name.take().or_else(|| names.find(|name| !used_names.contains(name)));
        let name = name.expect("the numbered names are unbounded");
        used_names.insert(name.clone());
        named_groups.insert(name, group);
    }
    named_groups
}

/// Returns the pairs of a group index and a stored name that the group may inherit, ordered by the number of common
/// files and then by field similarity.
fn rank_stored_names<'a>(
    groups: &[FileGroup],
    stored_datasets: &'a Datasets,
    get_stored_dataset: impl Fn(&str) -> Option<&'a str>,
) -> Vec<(usize, &'a String)> {
    let mut matches = Vec::new();
    for (group_index, group) in groups.iter().enumerate() {
        let mut file_counts: BTreeMap<&str, usize> = BTreeMap::new();
        for name in group.paths.iter().filter_map(|path| get_stored_dataset(path)) {
            *file_counts.entry(name).or_default() += 1;
        }
        for (name, dataset) in stored_datasets.iter().filter(|(_, dataset)| group.has_same_format(dataset)) {
            let file_count = file_counts.get(&**name).copied().unwrap_or(0);
            let is_similar =
                group.compute_similarity(dataset.schema.fields.keys().map(String::as_str)) >= MIN_SIMILARITY;
            if file_count > 0 || is_similar {
                matches.push((Reverse((file_count, is_similar)), group_index, name));
            }
        }
    }
    matches.sort();
    matches.into_iter().map(|(_, group_index, name)| (group_index, name)).collect()
}

/// Returns the names for a group that has none, in order of preference.
fn list_candidate_names(group: &FileGroup) -> Vec<String> {
    let Some(first_path) = group.paths.first().filter(|_| group.name.is_none()) else { return Vec::new() };
    if let Some(names) = group.part.as_deref().and_then(|part| list_part_names(group, part, first_path)) {
        return names;
    }
    let mut directories = first_path.rmatch_indices('/').map(|(slash_index, _)| &first_path[..=slash_index]);
    let common_directory = directories.find(|directory| group.paths.iter().all(|path| path.starts_with(directory)));
    let base_name =
        common_directory.map(slugify).filter(|name| !name.is_empty()).unwrap_or_else(|| group.format.clone());
    let stem = first_path.rsplit('/').next().and_then(|name| name.split('.').next());
    let stem = stem.map(|stem| stem.trim_end_matches(|character: char| !character.is_alphabetic()));
    let suffixes = [Some(&*group.format), group.style.as_deref(), stem].into_iter().flatten().map(slugify);
    let suffixes = suffixes.filter(|suffix| !suffix.is_empty() && *suffix != base_name);
    [base_name.clone()].into_iter().chain(suffixes.map(|suffix| format!("{base_name}-{suffix}"))).collect()
}

/// A sheet or table names its dataset, unless it has a default name such as `Sheet1`. Then the workbook does.
fn list_part_names(group: &FileGroup, part: &str, first_path: &str) -> Option<Vec<String>> {
    let stem = first_path.rsplit('/').nth(1)?.split('.').next()?;
    let stem =
        if group.paths.len() > 1 { stem.trim_end_matches(|character: char| !character.is_alphabetic()) } else { stem };
    let word = part.trim_end_matches(|character: char| character.is_ascii_digit()).trim_end();
    let short_name = if DEFAULT_SHEET_NAMES.split(' ').any(|name| name == word) { stem } else { part };
    let names = [short_name, &format!("{stem}-{part}"), &format!("{stem}-{}-{part}", group.format)].map(slugify);
    Some(names.into_iter().filter(|name| !name.is_empty()).collect::<Vec<_>>()).filter(|names| !names.is_empty())
}

/// Converts `text` to a valid part of an index name. A long path keeps its end, which is the most specific part.
fn slugify(text: &str) -> String {
    let lowercase = text.to_lowercase();
    let is_separator = |character: char| !(character.is_alphanumeric() || character == '_') || character.is_uppercase();
    let slug = lowercase.split(is_separator).filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-");
    slug[slug.ceil_char_boundary(slug.len().saturating_sub(MAX_SLUG_BYTES))..].trim_matches('-').to_owned()
}

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    use super::*;
    use crate::autoindex::model::FileName;
    use crate::autoindex::plan::grouping::FileGrouper;
    use crate::formats::{ScanOptions, ScanOutcome, scan_file};

    const LOG: &str = "2025-03-01 10:00:00 INFO up\n";

    /// Returns the dataset name of each pair of path and content.
    fn list_names(files: &[(&str, &str)]) -> Vec<String> {
        let mut grouper = FileGrouper::new([].into_iter());
        for (path, text) in files {
            let options = ScanOptions::new(path, jiff::civil::Date::ZERO);
            let outcome = scan_file(&mut Cursor::new(text), text.len() as u64, &options).unwrap();
            let ScanOutcome::Readable { parse_options, profile, .. } = outcome else {
                panic!("{path} is not readable")
            };
            grouper.add_file(&FileName::new(path.as_ref()), &parse_options, &profile, None).unwrap();
        }
        let groups = assign_names(grouper.into_groups(), &Datasets::new(), |_| None);
        let find_group = |path: &str| groups.iter().find(|(_, group)| group.paths.iter().any(|member| member == path));
        files.iter().map(|(path, _)| find_group(path).unwrap().0.clone()).collect()
    }

    #[test]
    fn dataset_is_named_after_common_directory_or_format() {
        assert_eq!(list_names(&[("a.log", LOG), ("old/b.log", LOG)]), ["logs", "logs"]);
        assert_eq!(list_names(&[("Web Shop/2024/a.log", LOG), ("Web Shop/2025/a.log", LOG)]), ["web-shop", "web-shop"]);
        assert_eq!(list_names(&[("catalog/a.log", LOG)]), ["catalog-logs"]);
    }

    #[test]
    fn dissimilar_files_in_one_directory_get_distinct_names() {
        let files = [
            ("data/users-1.csv", "id,name,email\n1,a,b\n"),
            ("data/users-2.csv", "id,name,email,phone\n1,a,b,c\n"),
            ("data/goods.csv", "id,name,price\n1,a,2\n"),
            ("data/app.log", LOG),
        ];
        assert_eq!(list_names(&files), ["data-users", "data-users", "data-goods", "data-logs"]);
    }

    #[test]
    fn headerless_tables_are_grouped_only_if_column_types_agree() {
        let files = [
            ("people/a.csv", "bob,London,5\nann,Lund,6\ncy,Oslo,7\n"),
            ("people/b.csv", "di,Rome,5.5\ned,Bern,6\nflo,Riga,7\n"),
            ("sensors/a.csv", &"2025-03-01 10:00:00,21.5,ok\n".repeat(3)),
        ];
        assert_eq!(list_names(&files), ["people", "people", "sensors"]);
    }
}
