//! Detects that an index was deleted, recreated or restored since a run opened it.
//!
//! The name is not enough: a bulk request to a deleted index creates a new one with the same name.

use super::index_info::IndexInfo;

#[derive(Clone, Copy)]
pub struct IndexIdentity<'a> {
    uuid: &'a str,
    /// `None` if the history uuid is unknown, and therefore not compared.
    history_uuid: Option<Option<&'a str>>,
}

/// The message continues "the index NAME …". The caller adds the next step.
#[derive(Debug, thiserror::Error)]
pub enum IdentityChange {
    #[error("was deleted during the run")]
    Deleted,
    #[error(
        "was deleted during the run, and another of that name was created, possibly by this run's bulk requests: its \
         uuid is {actual_uuid}, not {expected_uuid}"
    )]
    Recreated { expected_uuid: String, actual_uuid: String },
    #[error("was restored from a snapshot during the run")]
    Restored,
}

impl<'a> IndexIdentity<'a> {
    pub fn from_info(info: &'a IndexInfo) -> Self {
        Self { uuid: &info.uuid, history_uuid: Some(info.history_uuid()) }
    }

    /// An identity that cannot detect [`IdentityChange::Restored`].
    pub fn from_uuid(uuid: &'a str) -> Self {
        Self { uuid, history_uuid: None }
    }

    /// Returns `current` if it describes the same index. `current` is `None` if no index has the name.
    pub fn verify(self, current: Option<IndexInfo>) -> Result<IndexInfo, IdentityChange> {
        let current = current.ok_or(IdentityChange::Deleted)?;
        if current.uuid != self.uuid {
            return Err(IdentityChange::Recreated { expected_uuid: self.uuid.into(), actual_uuid: current.uuid });
        }
        if self.history_uuid.is_some_and(|expected| expected != current.history_uuid()) {
            return Err(IdentityChange::Restored);
        }
        Ok(current)
    }

    /// Returns the form that checkpoints store: `UUID/HISTORY_UUID`.
    pub fn to_stored_string(self) -> String {
        format!("{}/{}", self.uuid, self.history_uuid.flatten().unwrap_or_default())
    }
}
