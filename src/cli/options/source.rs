//! Resolves the options that select the object source and configure the download spool.

use std::path::PathBuf;
use std::sync::Arc;

use super::bulk::build_retry_policy;
use crate::cli::exit::{UsageError, fail_with_usage_error};
use crate::cli::settings::Settings;
use crate::cli::values::{DurationArg, SizeArg, SourceKind};
use crate::free_space::get_free_bytes;
use crate::http::TlsOptions;
use crate::pipeline::SpoolOptions;
use crate::source::{COMMON_CRAWL_URL, ObjectCache, ObjectSource, Remote};

const DEFAULT_SPOOL_BYTES: u64 = 2 << 30;

pub struct SourceArguments {
    pub object_source: Option<SourceKind>,
    pub server_url: Option<String>,
    pub data_dir: Option<PathBuf>,
    pub stall_timeout: Option<DurationArg>,
}

impl SourceArguments {
    pub fn resolve(self, settings: &Settings, tls: &TlsOptions) -> Result<ObjectSource, UsageError> {
        let retry_policy = build_retry_policy(self.stall_timeout);
        let cache = settings.resolve(self.data_dir, "DATA_DIR")?.map(ObjectCache::new);
        let remote = match (settings.resolve(self.object_source, "OBJECT_SOURCE")?, self.server_url) {
            (None, Some(_)) => return fail_with_usage_error("--server-url requires --object-source server"),
            (Some(SourceKind::Local), _) if cache.is_none() => {
                return fail_with_usage_error("--object-source local requires --data-dir");
            }
            (Some(SourceKind::Local), _) => None,
            (Some(SourceKind::Server), flag_value) => match settings.resolve(flag_value, "SERVER_URL")? {
                Some(url) => Some(Remote::for_server(&url, tls, retry_policy)?),
                None => return fail_with_usage_error("--object-source server requires --server-url"),
            },
            (Some(SourceKind::Https), _) => {
                let url = settings.resolve(None, "HTTPS_URL")?.unwrap_or(COMMON_CRAWL_URL.to_owned());
                Some(Remote::for_public_host(&url, tls, retry_policy)?)
            }
            (Some(SourceKind::S3) | None, _) => Some(Remote::for_s3(settings.get_aws_settings(), tls, retry_policy)?),
        };
        Ok(ObjectSource { cache, remote: remote.map(Arc::new) })
    }
}

pub struct SpoolArguments {
    pub spool_dir: Option<PathBuf>,
    pub spool_size: Option<SizeArg>,
}

impl SpoolArguments {
    pub fn resolve(self, settings: &Settings) -> Result<SpoolOptions, UsageError> {
        let directory = settings.resolve(self.spool_dir, "SPOOL_DIR")?.unwrap_or_else(std::env::temp_dir);
        let free_bytes = get_free_bytes(&directory).unwrap_or(u64::MAX);
        let default_bytes = DEFAULT_SPOOL_BYTES.min(free_bytes / 4);
        let max_bytes = settings.resolve(self.spool_size, "SPOOL_SIZE")?.map_or(default_bytes, |size| size.0);
        Ok(SpoolOptions { directory, max_bytes })
    }
}
