//! Caches the profiles of the files that this run scans. A profile counts the value types of each field in a file's
//! sample. The journal stores profiles, so that datasets can be derived without reading unchanged files.

use anyhow::{Context, Result};
use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_64;

use crate::autoindex::journal::Journal;
use crate::autoindex::model::ProfileId;
use crate::formats::Profile;

/// Bounds the memory of the profiles that are kept with their example values.
const MAX_CACHED_FIELD_COUNT: usize = 20_000;

/// A profile without its example values. Files with equal profiles share one id.
pub struct SerializedProfile {
    pub id: ProfileId,
    json: Vec<u8>,
}

/// The profiles of the files that this run has scanned.
#[derive(Default)]
pub struct ScannedProfiles {
    json_by_id: FxHashMap<ProfileId, Vec<u8>>,
    /// Profiles with their example values.
    profiles_by_path: FxHashMap<String, Profile>,
    cached_field_count: usize,
}

impl SerializedProfile {
    pub fn new(profile: &Profile) -> Self {
        let json = serde_json::to_vec(profile).expect("a profile is serializable");
        Self { id: xxh3_64(&json), json }
    }
}

impl ScannedProfiles {
    pub fn insert(&mut self, path: &str, profile: Profile, serialized: SerializedProfile) {
        self.json_by_id.insert(serialized.id, serialized.json);
        if self.cached_field_count < MAX_CACHED_FIELD_COUNT {
            self.cached_field_count += profile.iter_paths().count() + 1;
            self.profiles_by_path.insert(path.to_owned(), profile);
        }
    }

    /// Reads from `journal` if a previous run scanned the file.
    pub fn load_profile(&self, id: ProfileId, journal: Option<&Journal>) -> Result<Profile> {
        match self.json_by_id.get(&id) {
            Some(json) => Ok(serde_json::from_slice(json)?),
            None => journal
                .with_context(|| format!("the profile {id} is not cached, and there is no journal"))?
                .load_profile(id),
        }
    }

    pub fn get_with_examples(&self, path: &str) -> Option<&Profile> {
        self.profiles_by_path.get(path)
    }

    pub fn iter_serialized(&self) -> impl Iterator<Item = (ProfileId, &[u8])> {
        self.json_by_id.iter().map(|(id, json)| (*id, &json[..]))
    }
}
