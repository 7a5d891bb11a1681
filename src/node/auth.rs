//! Authenticates requests to the node, and explains a rejection in terms of the options that were given.

use std::time::Duration;

use ureq::http::header::{AUTHORIZATION, HOST};
use ureq::http::{HeaderMap, HeaderValue, Method, Response};

use super::body::RequestBody;
use super::error::ErrorResponse;
use crate::aws::{CredentialsError, RequestSigner};
use crate::http::{ClientCertificate, describe_clock_skew};

/// AWS rejects a signature whose time is off by five minutes. The margin allows for the response's transit.
const MAX_CLOCK_SKEW: Duration = Duration::from_secs(290);
/// Shorter values, such as `1`, occur in unrelated text.
const MIN_REDACTED_VALUE_BYTES: usize = 4;
/// The same limit for a word of a value, so that a scheme such as `Bearer` is kept.
const MIN_REDACTED_WORD_BYTES: usize = 8;

#[derive(Default)]
pub struct Authentication {
    /// The `Authorization` header of `--user`, `--api-key` or a URL.
    pub authorization: Option<HeaderValue>,
    /// The values of `--header`, marked as sensitive.
    pub custom_headers: HeaderMap,
    pub signer: Option<RequestSigner>,
    pub client_certificate: Option<ClientCertificate>,
}

impl Authentication {
    pub(super) fn has_secret_headers(&self) -> bool {
        self.authorization.is_some() || !self.custom_headers.is_empty() || self.signer.is_some()
    }

    /// Returns the headers that authenticate one attempt.
    pub(super) fn build_headers(
        &self,
        method: &Method,
        url: &str,
        body: Option<&RequestBody>,
    ) -> Result<HeaderMap, CredentialsError> {
        let mut headers = self.custom_headers.clone();
        headers.extend(self.authorization.clone().map(|value| (AUTHORIZATION, value)));
        if let Some(signer) = &self.signer {
            // AWS requires only these to be signed. A gateway may remove the others.
            let signed_headers =
                headers.iter().filter(|(name, _)| *name == HOST || name.as_str().starts_with("x-amz-"));
            let signed_headers = signed_headers.map(|(name, value)| (name.clone(), value.clone())).collect();
            let payload = body.map(RequestBody::concatenate).unwrap_or_default();
            headers.extend(signer.sign_request(method, url, signed_headers, &payload)?);
        }
        Ok(headers)
    }

    /// Sets the hint of `error`, which was parsed from `response`, if an authentication option is its likely cause.
    pub(super) fn diagnose_error<B>(&self, error: &mut ErrorResponse, response: &Response<B>) {
        // An error with a type comes from the node itself, so any gateway in front of it has accepted the request.
        let is_from_gateway = !error.has_type() && !error.is_transient();
        let hint = match (error.status, &self.signer) {
            (403, Some(signer)) if is_from_gateway => return diagnose_signature_error(signer, error, response),
            (401, Some(_)) => "the server does not accept the identity of --aws-sigv4",
            (403, Some(_)) if error.error_type == "security_exception" => {
                "map the IAM identity of --aws-sigv4 to a role that has this permission"
            }
            (403, None) if error.starts_with_any(&["User: anonymous is not authorized"]) => {
                "the domain's access policy requires signed requests; use --aws-sigv4 REGION"
            }
            // nginx completes the handshake, and rejects the client certificate with a response.
            (400, _) if error.starts_with_any(&["No required SSL certificate"]) => {
                "the server requires a client certificate; check --client-cert and --client-key"
            }
            (400, _) if error.starts_with_any(&["The SSL certificate error"]) => {
                "the server does not accept --client-cert; check its issuer and its expiry date"
            }
            (status @ (401 | 403), None) if !self.custom_headers.is_empty() && (status == 401 || is_from_gateway) => {
                "check --header, and any --user or --api-key"
            }
            (401, None) if self.client_certificate.is_some() => "check --client-cert, and any --user or --api-key",
            _ => return,
        };
        error.connection_hint = Some(hint.into());
    }
}

fn diagnose_signature_error<B>(signer: &RequestSigner, error: &mut ErrorResponse, response: &Response<B>) {
    let hint = if let Some(explanation) = describe_clock_skew(response, MAX_CLOCK_SKEW) {
        format!("--aws-sigv4: {explanation}")
    } else if error.starts_with_any(&["The security token included in the request is expired"]) {
        let result = signer.credentials.expire_credential();
        error.has_expired_signature = result.is_ok();
        result
            .map_or_else(|cause| format!("--aws-sigv4: {cause}"), |()| "renewing the credentials of --aws-sigv4".into())
    } else if error.starts_with_any(&["Signature expired"]) {
        // The clock is right, so the upload was slow or the process was suspended.
        error.has_expired_signature = true;
        "the request arrived too long after --aws-sigv4 signed it".into()
    } else if error.starts_with_any(&["Credential should be scoped to a valid region"]) {
        "--aws-sigv4 must name the region of the domain".into()
    } else {
        "check the AWS credentials and the region of --aws-sigv4, and the domain's access policy".into()
    };
    error.connection_hint = Some(hint);
}

/// Returns the texts that must be removed from an error response, which may quote the request's `headers`.
pub(super) fn list_secrets(headers: &HeaderMap) -> Vec<&str> {
    let sensitive_values = headers.values().filter(|value| value.is_sensitive());
    let values: Vec<_> = sensitive_values.filter_map(|value| str::from_utf8(value.as_bytes()).ok()).collect();
    // Of a word such as `Signature=VALUE`, only the value is secret.
    let words = values.iter().flat_map(|value| value.split([' ', ',', ';']));
    let words = words.filter_map(|word| word.trim_end_matches('=').rsplit('=').next());
    let long_values = values.iter().copied().filter(|value| value.len() >= MIN_REDACTED_VALUE_BYTES);
    long_values.chain(words.filter(|word| word.len() >= MIN_REDACTED_WORD_BYTES)).collect()
}
