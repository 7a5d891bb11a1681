//! Verifies a server's certificate against the system's CAs and `--ca-cert`.

use std::sync::{Arc, OnceLock};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::verify_server_name;
use rustls::crypto::{self, CryptoProvider};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, SignatureScheme};
use rustls_platform_verifier::Verifier;

#[derive(Debug)]
pub(super) struct ServerVerifier {
    trusted_certificates: Vec<CertificateDer<'static>>,
    /// Set by `--insecure`.
    is_disabled: bool,
    provider: Arc<CryptoProvider>,
    /// Created at the first handshake, so that plain HTTP never reads the system's certificates.
    chain_verifier: OnceLock<Result<Verifier, Error>>,
}

impl ServerVerifier {
    pub fn new(
        trusted_certificates: Vec<CertificateDer<'static>>,
        is_disabled: bool,
        provider: Arc<CryptoProvider>,
    ) -> Self {
        Self { trusted_certificates, is_disabled, provider, chain_verifier: OnceLock::new() }
    }
}

/// Whether the server's own certificate has `CA:TRUE`, which `openssl req -x509` sets by default.
pub(super) fn is_ca_used_as_end_entity(error: &Error) -> bool {
    matches!(error, Error::InvalidCertificate(CertificateError::Other(cause))
        if matches!(cause.0.downcast_ref(), Some(webpki::Error::CaUsedAsEndEntity)))
}

impl ServerCertVerifier for ServerVerifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        server_name: &ServerName,
        ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if self.is_disabled {
            return Ok(ServerCertVerified::assertion());
        }
        let create_verifier =
            || Verifier::new_with_extra_roots(self.trusted_certificates.clone(), self.provider.clone());
        let verifier = self.chain_verifier.get_or_init(create_verifier).as_ref().map_err(Error::clone)?;
        match verifier.verify_server_cert(certificate, intermediates, server_name, ocsp_response, now) {
            // webpki checks the validity period before this constraint, and the name after it.
            Err(error) if is_ca_used_as_end_entity(&error) && self.trusted_certificates.contains(certificate) => {
                verify_server_name(&ParsedCertificate::try_from(certificate)?, server_name)?;
                Ok(ServerCertVerified::assertion())
            }
            result => result,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        if self.is_disabled {
            return Ok(HandshakeSignatureValid::assertion());
        }
        crypto::verify_tls12_signature(
            message,
            certificate,
            signature,
            &self.provider.signature_verification_algorithms,
        )
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        if self.is_disabled {
            return Ok(HandshakeSignatureValid::assertion());
        }
        crypto::verify_tls13_signature(
            message,
            certificate,
            signature,
            &self.provider.signature_verification_algorithms,
        )
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}
