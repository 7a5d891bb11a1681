//! The stored links of each page, and the summary of the relations between files and datasets.

use serde::{Deserialize, Serialize};

/// A document that can be the source or the target of a link: a section of a text file, or an archived web page.
#[derive(Serialize, Deserialize)]
pub struct Page {
    /// The document id.
    pub id: String,
    pub offset: u64,
    /// Set for an archived page.
    pub url: Option<String>,
    /// Pairs of target and anchor text. A target is a URL, or `/` followed by a path in the input directory.
    pub links: Vec<(String, String)>,
    /// A hash of the page's edges in the edges index. `None` if it has none there.
    #[serde(rename = "written")]
    pub edges_hash: Option<u64>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Relations {
    /// The number of documents in the edges index.
    #[serde(rename = "edges")]
    pub edge_count: u64,
    /// The link targets with the most incoming edges.
    pub most_linked: Vec<LinkedFile>,
    pub correlations: Vec<Correlation>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct LinkedFile {
    /// A path, or the URL of an archived page.
    pub path: String,
    /// The number of incoming edges.
    #[serde(rename = "links")]
    pub link_count: u64,
}

/// Two fields of different datasets that contain the same keys.
#[derive(Clone, Serialize, Deserialize)]
pub struct Correlation {
    pub a_dataset: String,
    pub a_field: String,
    pub b_dataset: String,
    pub b_field: String,
    /// The number of values sampled from `a_field`.
    #[serde(rename = "sampled")]
    pub sampled_count: usize,
    /// The number of sampled values that occur in `b_field`.
    #[serde(rename = "found")]
    pub found_count: usize,
    pub examples: Vec<String>,
}
