//! The options that determine every byte of a workload.

use std::str::FromStr;

use serde::Serialize;

use crate::index_spec::IndexSpec;

#[derive(Serialize)]
pub struct WorkloadSpec {
    #[serde(rename = "recipe")]
    pub index_spec: IndexSpec,
    pub format: WorkloadFormat,
    #[serde(rename = "doc_total")]
    pub document_count: u64,
    pub query_count: usize,
    pub query_seed: u64,
}

/// The value of `--format`.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum WorkloadFormat {
    Osb,
    Rally,
}

impl FromStr for WorkloadFormat {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        match name.to_ascii_lowercase().as_str() {
            "osb" => Ok(Self::Osb),
            "rally" => Ok(Self::Rally),
            _ => Err("expected osb or rally".into()),
        }
    }
}

impl WorkloadFormat {
    /// The name of the definition and of the Python module, without a suffix.
    pub(super) fn get_file_stem(self) -> &'static str {
        match self {
            Self::Osb => "workload",
            Self::Rally => "track",
        }
    }

    pub(super) fn get_procedures_key(self) -> &'static str {
        match self {
            Self::Osb => "test_procedures",
            Self::Rally => "challenges",
        }
    }
}
