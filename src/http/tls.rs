//! Builds the TLS client configuration from `--ca-cert`, `--insecure`, `--client-cert` and `--client-key`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use rustls::ClientConfig;
use rustls::crypto::aws_lc_rs;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use super::connector::TlsConnector;
use super::verifier::ServerVerifier;

/// Verification of server certificates.
#[derive(Clone, Default)]
pub struct TlsOptions {
    /// A PEM file of certificates that are trusted in addition to the system's.
    pub ca_cert_path: Option<PathBuf>,
    pub insecure: bool,
}

/// The PEM files of `--client-cert` and `--client-key`, which may be the same file.
pub struct ClientCertificate {
    pub cert_path: PathBuf,
    pub key_path: PathBuf,
}

impl TlsOptions {
    /// Reads the PEM files. The connector presents `client_certificate` to every server that requests one.
    pub fn build_connector(&self, client_certificate: Option<&ClientCertificate>) -> Result<TlsConnector> {
        let provider = Arc::new(aws_lc_rs::default_provider());
        let trusted_certificates = self.ca_cert_path.as_deref().map(|path| read_certificates("--ca-cert", path));
        let trusted_certificates = trusted_certificates.transpose()?.unwrap_or_default();
        let verifier = ServerVerifier::new(trusted_certificates, self.insecure, provider.clone());
        let builder = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let Some(ClientCertificate { cert_path, key_path }) = client_certificate else {
            return Ok(TlsConnector::new(builder.with_no_client_auth()));
        };
        let config = builder.with_client_auth_cert(read_certificates("--client-cert", cert_path)?, read_key(key_path)?);
        config.map(TlsConnector::new).map_err(|error| {
            let (cert_path, key_path) = (cert_path.display(), key_path.display());
            match error {
                rustls::Error::InconsistentKeys(_) => {
                    anyhow!(
                        "--client-key {key_path} is not the key of the first certificate in --client-cert {cert_path}"
                    )
                }
                error => anyhow!(
                    "cannot use --client-cert {cert_path} with --client-key {key_path}: {error}; expected an X.509 v3 \
                     certificate with an RSA (2048 bits or more), ECDSA or Ed25519 key"
                ),
            }
        })
    }
}

/// Decodes a file that was saved with a byte-order mark or as UTF-16.
fn read_pem(option: &str, path: &Path) -> Result<String> {
    let bytes = std::fs::read(path).with_context(|| format!("cannot read {option} {}", path.display()))?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

/// The parser's errors are discarded, because they can quote a line of a private key.
fn read_certificates(option: &str, path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let certificates: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(read_pem(option, path)?.as_bytes()).collect();
    let certificates = certificates.ok().with_context(|| format!("{option} {} is malformed PEM", path.display()))?;
    ensure!(!certificates.is_empty(), "{} contains no certificate; {option} takes a PEM file", path.display());
    Ok(certificates)
}

fn read_key(path: &Path) -> Result<PrivateKeyDer<'static>> {
    let pem = read_pem("--client-key", path)?;
    ensure!(
        !pem.contains("BEGIN ENCRYPTED PRIVATE KEY") && !pem.contains("Proc-Type: 4,ENCRYPTED"),
        "--client-key {} is encrypted; write an unencrypted copy with `openssl pkey -in FILE -out COPY`",
        path.display()
    );
    PrivateKeyDer::from_pem_slice(pem.as_bytes())
        .map_err(|_| anyhow!("{} contains no private key; --client-key takes a PEM file", path.display()))
}
