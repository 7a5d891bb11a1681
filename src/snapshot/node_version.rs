//! The product and the release that a build is for, which determine its Lucene codec and its index version.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::lucene::Codec;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Product {
    OpenSearch,
    Elasticsearch,
}

impl Product {
    pub fn name(self) -> &'static str {
        match self {
            Self::OpenSearch => "opensearch",
            Self::Elasticsearch => "elasticsearch",
        }
    }

    /// Returns the first release with Lucene 10.3.
    pub fn get_oldest_version(self) -> NodeVersion {
        match self {
            Self::OpenSearch => NodeVersion { product: self, major: 3, minor: 3 },
            Self::Elasticsearch => NodeVersion { product: self, major: 9, minor: 2 },
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct NodeVersion {
    pub product: Product,
    major: u32,
    minor: u32,
}

impl NodeVersion {
    pub fn select_codec(self) -> Codec {
        if self.product == Product::OpenSearch && self.minor >= 6 { Codec::Lucene104 } else { Codec::Lucene103 }
    }

    /// Whether the node lists the fields that `ignore_above` has dropped in `_ignored`.
    pub fn records_ignored_fields(self) -> bool {
        self.product == Product::Elasticsearch
    }

    /// Returns the value of `index.version.created`.
    pub(super) fn compute_id(self) -> u32 {
        match self.product {
            Product::OpenSearch => (self.major * 1_000_000 + self.minor * 10_000 + 99) ^ 0x0800_0000,
            // Always that of 9.2.0. Later releases route documents differently, but only in indices of their version.
            Product::Elasticsearch => 9_039_001,
        }
    }
}

impl FromStr for NodeVersion {
    type Err = String;

    /// Accepts `opensearch-3.5`, in any letter case and with or without a patch number.
    fn from_str(text: &str) -> Result<Self, String> {
        let (name, number) = text.trim().split_once(['-', ' ']).unwrap_or_default();
        let products = [Product::OpenSearch, Product::Elasticsearch];
        let product = products.into_iter().find(|product| product.name().eq_ignore_ascii_case(name));
        let mut parts = number.split('.').map(|part| part.parse().ok().filter(|part| *part < 100));
        let (Some(product), Some(major), Some(minor)) = (product, parts.next().flatten(), parts.next().flatten())
        else {
            return Err("expected a version such as opensearch-3.5 or elasticsearch-9.2".into());
        };
        let (version, oldest) = (Self { product, major, minor }, product.get_oldest_version());
        match major == oldest.major && version >= oldest {
            true => Ok(version),
            false => Err(format!(
                "`build` supports {oldest} and the later {}.x releases, and not {version}; use `index populate`",
                oldest.major
            )),
        }
    }
}

impl fmt::Display for NodeVersion {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}-{}.{}", self.product.name(), self.major, self.minor)
    }
}

impl From<NodeVersion> for String {
    fn from(version: NodeVersion) -> Self {
        version.to_string()
    }
}

impl TryFrom<String> for NodeVersion {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}
