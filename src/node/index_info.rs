//! An index's uuid, settings and `_meta`, as read at one moment.

use std::time::Duration;

use serde_json::Value;

#[derive(Clone)]
pub struct IndexInfo {
    pub uuid: String,
    /// The mapping's `_meta`, or null.
    pub meta: Value,
    /// The `index` object of the settings. Every value in it is a string.
    pub settings: Value,
}

impl IndexInfo {
    /// Changes when a snapshot is restored over the index, which keeps the uuid.
    pub fn history_uuid(&self) -> Option<&str> {
        self.settings["history"]["uuid"].as_str()
    }

    pub fn get_numeric_setting(&self, setting: &str) -> Option<u64> {
        self.settings[setting].as_str()?.parse().ok()
    }

    pub fn is_write_blocked(&self) -> bool {
        self.settings["blocks"]["write"] == "true"
    }

    /// Whether the node acknowledges documents before they are on disk.
    pub fn has_async_translog(&self) -> bool {
        self.settings["translog"]["durability"].as_str().is_some_and(|value| value.eq_ignore_ascii_case("async"))
    }

    /// Lists the ingest pipelines that documents pass through, such as `index.default_pipeline=geoip`.
    pub fn describe_pipelines(&self) -> Option<String> {
        let describe = |setting| {
            let name = self.settings[setting].as_str().filter(|name| *name != "_none")?;
            Some(format!("index.{setting}={name}"))
        };
        ["default_pipeline", "final_pipeline"].into_iter().filter_map(describe).reduce(|list, next| list + ", " + &next)
    }

    /// Returns `None` if periodic refreshes are disabled.
    pub(super) fn get_refresh_interval(&self) -> Option<Duration> {
        let interval = self.settings["refresh_interval"].as_str().unwrap_or("1s");
        interval.parse::<jiff::SignedDuration>().ok()?.try_into().ok()
    }
}
