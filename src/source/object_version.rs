//! The size and HTTP validators of a remote object, which show whether it has changed between two requests.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};

/// Stored as JSON in `KEY.part.version`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ObjectVersion {
    pub size: Option<u64>,
    pub(super) etag: Option<String>,
    pub(super) last_modified: Option<String>,
}

impl ObjectVersion {
    /// Returns the Unix epoch if `Last-Modified` is missing or malformed.
    pub fn get_modified_time(&self) -> SystemTime {
        let modified_time = self.last_modified.as_ref().and_then(|text| httpdate::parse_http_date(text).ok());
        modified_time.unwrap_or(SystemTime::UNIX_EPOCH)
    }

    /// Whether the server sent a validator. Without one, versions can be compared only by their content.
    pub(super) fn is_identifiable(&self) -> bool {
        self.etag.is_some() || self.last_modified.is_some()
    }

    /// An unknown size matches any size. `last_modified` is compared only if there is no `etag`.
    pub(super) fn is_same_version(&self, other: &Self) -> bool {
        let has_same_size = self.size.zip(other.size).is_none_or(|(size, other_size)| size == other_size);
        has_same_size && self.etag == other.etag && (self.etag.is_some() || self.last_modified == other.last_modified)
    }
}
