//! Resolves the stored links of a page to the documents that are currently indexed, and builds its edges.

use anyhow::Result;
use rustc_hash::{FxHashMap, FxHashSet};
use xxhash_rust::xxh3::xxh3_64;

use super::edge::Edge;
use crate::autoindex::journal::PageId;
use crate::autoindex::model::{
    FileKey, FileRecords, IndexedFile, JournalState, Page, build_id_prefix, compute_file_key, iter_indexed_files,
};
use crate::formats::FileFormat;

/// Appended to a target path in this order, to resolve links to a directory and links without an extension.
const PATH_SUFFIXES: [&str; 6] = ["", "/index.html", "/index.md", "/README.md", ".md", ".html"];

/// The result of `Journal::create_url_lookup`.
type UrlLookup<'a> = &'a dyn Fn(&str) -> Result<Option<PageId>>;

/// The path and the record of a file that contains pages.
type PageFile<'a> = (&'a str, &'a IndexedFile);

pub struct LinkResolver<'a> {
    state: &'a JournalState,
    page_files: FxHashMap<FileKey, PageFile<'a>>,
}

impl<'a> LinkResolver<'a> {
    pub fn new(state: &'a JournalState, files: &'a FileRecords) -> Self {
        let page_files = iter_indexed_files(files)
            .filter(|(_, indexed)| indexed.parse_options.format.has_pages() && indexed.document_count > 0);
        Self { state, page_files: page_files.map(|file @ (path, _)| (compute_file_key(path), file)).collect() }
    }

    /// Returns the edges of `page`, and the value for `Page::edges_hash`. The hash includes the uuid of the edges index
    /// and each target's generation, so it also changes if an edge may have been deleted from the index.
    pub fn build_edges(
        &self,
        find_url: UrlLookup,
        file_key: &FileKey,
        page: &Page,
    ) -> Result<(Vec<Edge>, Option<u64>)> {
        let Some(&(source_path, source_file)) = self.page_files.get(file_key) else { return Ok((Vec::new(), None)) };
        let (mut edges, mut target_ids) = (Vec::new(), FxHashSet::default());
        let mut hash_input = self.state.edges_uuid.clone().unwrap_or_default();
        for (target, anchor) in &page.links {
            let Some(((target_path, target_file), target_id)) = self.resolve_target(find_url, target)? else {
                continue;
            };
            let is_url = !target.starts_with('/');
            let is_self_link = target_id == page.id || (!is_url && target_path == source_path);
            if is_self_link || !target_ids.insert(target_id.clone()) {
                continue;
            }
            hash_input += &format!("\n{target_id} {target_path} {}", target_file.generation);
            edges.push(Edge {
                r#type: "link",
                src: page.id.clone(),
                dst: target_id,
                src_path: page.url.as_deref().unwrap_or(source_path).to_owned(),
                dst_path: if is_url { target } else { target_path }.to_owned(),
                src_file: source_path.to_owned(),
                dst_file: target_path.to_owned(),
                src_index: self.state.get_index_name(&source_file.dataset),
                dst_index: self.state.get_index_name(&target_file.dataset),
                anchor: anchor.clone(),
            });
        }
        let edges_hash = (!edges.is_empty()).then(|| xxh3_64(hash_input.as_bytes()));
        Ok((edges, edges_hash))
    }

    /// Returns the file and the document id of `target`. A path resolves to the first section of its file.
    fn resolve_target(&self, find_url: UrlLookup, target: &str) -> Result<Option<(PageFile<'a>, String)>> {
        let Some(target_path) = target.strip_prefix('/') else {
            return Ok(find_url(target)?.and_then(|(file_key, id)| Some((*self.page_files.get(&file_key)?, id))));
        };
        Ok(PATH_SUFFIXES.iter().find_map(|suffix| {
            let candidate_path = [target_path.trim_end_matches('/'), suffix].concat();
            let file @ (path, indexed) =
                *self.page_files.get(&compute_file_key(candidate_path.trim_start_matches('/')))?;
            matches!(indexed.parse_options.format, FileFormat::Page { .. }).then(|| {
                (file, format!("{}{}", build_id_prefix(path), indexed.parse_options.get_first_section_offset()))
            })
        }))
    }
}
