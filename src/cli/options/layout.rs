//! Builds an [`IndexSpec`] from the index options, their variables and `--index-body`.

use std::fmt::Display;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::Context;
use serde_json::Value;

use super::json_file::read_json;
use crate::cli::exit::{UsageError, fail_with_usage_error};
use crate::cli::settings::Settings;
use crate::cli::values::BoundedNumber;
use crate::index_spec::{self, DocumentSpec, IndexSpec};

pub const MAX_SHARD_COUNT: u64 = 65_536;
pub const MAX_PARTITION_COUNT: u64 = 1024;

pub struct LayoutArguments {
    pub codec: Option<String>,
    pub number_of_shards: Option<BoundedNumber<1, MAX_SHARD_COUNT>>,
    pub enable_source: bool,
    pub index_body: Option<PathBuf>,
    pub partition_count: Option<BoundedNumber<1, MAX_PARTITION_COUNT>>,
}

impl LayoutArguments {
    /// Also returns the replica count, if `replica_count` or `--index-body` sets one.
    pub fn resolve(
        &self,
        settings: &Settings,
        document_spec: DocumentSpec,
        replica_count: Option<u32>,
    ) -> Result<(IndexSpec, Option<u32>), UsageError> {
        let arguments = Self {
            codec: settings.resolve(self.codec.clone(), "CODEC")?,
            number_of_shards: settings.resolve(self.number_of_shards, "NUMBER_OF_SHARDS")?,
            enable_source: settings.get_switch(self.enable_source, "ENABLE_SOURCE"),
            index_body: self.index_body.clone(),
            partition_count: self.partition_count,
        };
        let defaults = IndexSpec {
            codec: "default".into(),
            number_of_shards: 1,
            number_of_replicas: 0,
            enable_source: document_spec.mapping.stores_source_by_default(),
            index_body: None,
            partition_count: 1,
            document_spec,
        };
        arguments.override_spec(defaults, replica_count)
    }

    /// As [`Self::resolve`], with the values of `defaults` for absent options. No variable is read.
    pub fn override_spec(
        &self,
        defaults: IndexSpec,
        replica_count: Option<u32>,
    ) -> Result<(IndexSpec, Option<u32>), UsageError> {
        let index_body = self.index_body.as_deref().map(read_index_body).transpose()?.or(defaults.index_body);
        let body = index_body.clone().unwrap_or_default();
        let body_settings = index_spec::flatten_settings(&body);
        let shard_count = self.number_of_shards.map(|count| count.0 as u32);

        let codec = merge_setting("--codec", self.codec.clone(), body_settings.get("index.codec"))?;
        let shard_count =
            merge_setting("--number-of-shards", shard_count, body_settings.get("index.number_of_shards"))?;
        let replica_count =
            merge_setting("--number-of-replicas", replica_count, body_settings.get("index.number_of_replicas"))?;
        // A null removes the built-in `enabled: false`, and the node's default is true.
        let body_source = match body["mappings"].get("_source").map(|source| (source, source.get("enabled"))) {
            Some((Value::Null, _) | (_, Some(Value::Null))) => Some(&Value::Bool(true)),
            source => source.and_then(|(_, enabled)| enabled),
        };
        let enable_source = merge_setting("--enable-source", self.enable_source.then_some(true), body_source)?;
        let replica_count = replica_count.or(Some(defaults.number_of_replicas).filter(|count| *count > 0));
        let spec = IndexSpec {
            document_spec: defaults.document_spec,
            codec: codec.unwrap_or(defaults.codec),
            number_of_shards: shard_count.unwrap_or(defaults.number_of_shards),
            number_of_replicas: replica_count.unwrap_or(0),
            enable_source: enable_source.unwrap_or(defaults.enable_source),
            index_body,
            partition_count: self.partition_count.map_or(defaults.partition_count, |count| count.0 as u32),
        };
        spec.ensure_exact()?;
        Ok((spec, replica_count))
    }
}

/// Returns a setting's value from `option` or from `--index-body`. Two different values are a usage error.
fn merge_setting<T: FromStr + Display + PartialEq>(
    option: &str,
    option_value: Option<T>,
    body_value: Option<&Value>,
) -> Result<Option<T>, UsageError> {
    let Some(body_value) = body_value else { return Ok(option_value) };
    if body_value.is_null() {
        return option_value.map_or(Ok(None), |value| {
            fail_with_usage_error(format!(
                "{option} or its variable is {value}, but --index-body sets null; remove one of them"
            ))
        });
    }
    match (option_value, body_value.as_str().map_or(body_value.to_string(), String::from).parse()) {
        (_, Err(_)) => fail_with_usage_error(format!(
            "--index-body has the invalid value {body_value} for the setting of {option}"
        )),
        (Some(option_value), Ok(parsed)) if option_value != parsed => fail_with_usage_error(format!(
            "{option} or its variable is {option_value}, but --index-body sets {parsed}; remove one of them"
        )),
        (_, Ok(parsed)) => Ok(Some(parsed)),
    }
}

fn read_index_body(path: &Path) -> anyhow::Result<Value> {
    let read_body = || {
        let body = read_json(File::open(path)?)?;
        index_spec::check_index_body(&body).map(|()| body)
    };
    read_body().with_context(|| format!("cannot use --index-body {}", path.display()))
}
