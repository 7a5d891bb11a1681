//! Temporary changes of index settings. The original value is stored in `_meta` first, so that the next run can restore
//! it after a crash.

use anyhow::Result;
use serde_json::Value;

use super::managed_index::ManagedIndex;
use super::metadata::IndexMetadata;
use crate::node::Index;

pub const REPLICAS_SETTING: &str = "index.number_of_replicas";
const WRITE_BLOCK_SETTING: &str = "index.blocks.write";

pub fn override_setting(managed: &ManagedIndex, setting: &str, original_value: Value, value: Value) -> Result<()> {
    managed.update_metadata(|metadata| _ = metadata.overridden_settings.insert(setting.into(), original_value))?;
    managed.index.put_setting(setting, &value)
}

/// Undoes [`override_setting`], if `should_restore` returns true for the current `_meta`. A replica count that the user
/// has set in the meantime is kept.
pub fn restore_setting(
    managed: &ManagedIndex,
    setting: &str,
    should_restore: impl FnOnce(&IndexMetadata) -> bool,
) -> Result<()> {
    managed.try_update_metadata(|metadata, info| {
        if !metadata.overridden_settings.contains_key(setting) || !should_restore(metadata) {
            return Ok(());
        }
        let original_value = metadata.overridden_settings.remove(setting).unwrap_or_default();
        match setting == REPLICAS_SETTING && info.get_numeric_setting("number_of_replicas") > Some(0) {
            true => Ok(()),
            false => managed.index.put_setting(setting, &original_value),
        }
    })
}

/// Clones the index with `settings`, under the write block that `_clone` requires. `target` has no write block.
pub fn clone_with_write_block(managed: &ManagedIndex, target: &Index, mut settings: Value) -> Result<()> {
    settings[WRITE_BLOCK_SETTING] = false.into();
    let is_blocked_by_user = managed.info.is_write_blocked() && !has_write_block_override(managed);
    let block_result = match is_blocked_by_user {
        true => Ok(()),
        false => override_setting(managed, WRITE_BLOCK_SETTING, Value::Null, true.into()),
    };
    // `_clone` copies only committed segments.
    let clone_result =
        block_result.and_then(|()| managed.index.flush()).and_then(|()| managed.index.clone_to(target, &settings));
    let restore_result = restore_setting(managed, WRITE_BLOCK_SETTING, |_| true);
    clone_result.and(restore_result)
}

/// Removes the write block of a process that was killed in [`clone_with_write_block`].
pub fn remove_stale_write_block(managed: &ManagedIndex) -> Result<()> {
    match has_write_block_override(managed) {
        true => restore_setting(managed, WRITE_BLOCK_SETTING, |_| true),
        false => Ok(()),
    }
}

fn has_write_block_override(managed: &ManagedIndex) -> bool {
    managed.metadata.overridden_settings.contains_key(WRITE_BLOCK_SETTING)
}
