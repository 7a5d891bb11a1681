//! Resolves `--ca-cert` and `--insecure`, which apply to the node and to the object source.

use std::path::PathBuf;

use crate::cli::exit::UsageError;
use crate::cli::settings::Settings;
use crate::http::TlsOptions;

pub struct TlsArguments {
    pub ca_cert: Option<PathBuf>,
    pub insecure: bool,
}

impl TlsArguments {
    pub fn resolve(self, settings: &Settings) -> Result<TlsOptions, UsageError> {
        Ok(TlsOptions { ca_cert_path: settings.resolve(self.ca_cert, "CA_CERT")?, insecure: self.insecure })
    }
}
