//! Classifies the errors of requests that received no complete response.

use std::io::ErrorKind;

use rustls::{AlertDescription, CertificateError};

use super::verifier::is_ca_used_as_end_entity;

/// A request that received no complete response.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct TransportError {
    pub kind: TransportErrorKind,
    message: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TransportErrorKind {
    /// No connection was established, so the server has not received the request.
    Unreachable,
    /// The connection was closed or reset; the server may have executed the request.
    ConnectionLost,
    /// A read or write timed out; the server may have executed the request.
    Timeout,
    /// A configuration error, such as an untrusted certificate. It is not retried.
    Permanent,
}

impl From<ureq::Error> for TransportError {
    fn from(error: ureq::Error) -> Self {
        use ureq::Error;
        let tls_error = match &error {
            Error::Rustls(error) => Some(error),
            Error::Io(error) => error.get_ref().and_then(|inner| inner.downcast_ref()),
            _ => None,
        };
        if let Some(message) = tls_error.and_then(describe_permanent_tls_error) {
            return Self { kind: TransportErrorKind::Permanent, message };
        }
        let (kind, message) = match &error {
            Error::Rustls(error) => (TransportErrorKind::Permanent, format!("the TLS handshake failed: {error}")),
            // The messages of these errors would quote the URL, which can contain a signature.
            Error::BadUri(_) | Error::Http(_) => {
                (TransportErrorKind::Permanent, "the request's URL is not valid".into())
            }
            Error::TooManyRedirects | Error::RedirectFailed | Error::InvalidProxyUrl => {
                (TransportErrorKind::Permanent, error.to_string())
            }
            Error::HostNotFound | Error::ConnectionFailed | Error::Timeout(ureq::Timeout::Connect) => {
                (TransportErrorKind::Unreachable, error.to_string())
            }
            Error::Timeout(_) => (TransportErrorKind::Timeout, "timed out".into()),
            Error::Io(error) if error.kind() == ErrorKind::ConnectionRefused => {
                (TransportErrorKind::Unreachable, error.to_string())
            }
            Error::Io(error) => (TransportErrorKind::ConnectionLost, error.to_string()),
            _ => (TransportErrorKind::ConnectionLost, error.to_string()),
        };
        Self { kind, message }
    }
}

impl TransportError {
    pub fn append_hint(&mut self, hint: &str) {
        self.message = format!("{} ({hint})", self.message);
    }
}

/// Returns `None` for an error that a retry may resolve.
fn describe_permanent_tls_error(error: &rustls::Error) -> Option<String> {
    use AlertDescription::*;
    use rustls::Error::{AlertReceived, General, InvalidCertificate, InvalidMessage};
    let hint = match error {
        InvalidCertificate(CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. }) => {
            "use a host name that the certificate lists as a subject alternative name, or skip verification with \
             --insecure"
        }
        InvalidCertificate(CertificateError::ExpiredContext { .. } | CertificateError::NotValidYetContext { .. }) => {
            "renew the server's certificate or set the local clock, or skip verification with --insecure"
        }
        _ if is_ca_used_as_end_entity(error) => {
            "pass the server's own certificate as --ca-cert PEM, or skip verification with --insecure"
        }
        InvalidCertificate(_) | General(_) => {
            "trust the server's CA with --ca-cert PEM, or skip verification with --insecure"
        }
        InvalidMessage(_) => return Some("the server does not support TLS; try http:// instead of https://".into()),
        AlertReceived(
            CertificateRequired
            | BadCertificate
            | UnsupportedCertificate
            | CertificateRevoked
            | CertificateExpired
            | CertificateUnknown
            | UnknownCA
            | AccessDenied
            | DecryptError,
        ) => "the server requires a client certificate that it trusts; check --client-cert and --client-key",
        // TLS 1.2 has no alert of its own for a missing client certificate.
        AlertReceived(HandshakeFailure) => "the server may require --client-cert and --client-key",
        _ => return None,
    };
    Some(format!("{error}; {hint}"))
}
