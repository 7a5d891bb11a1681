//! Classifies the failure of one download attempt: whether to retry it, how soon, and what to advise.

use std::time::Duration;

use anyhow::anyhow;
use ureq::Body;
use ureq::http::Response;

use super::error::{AccessDenied, ObjectChanged, ObjectNotFound};
use super::remote::{Remote, RemoteKind};
use super::s3;
use crate::aws::CredentialsError;
use crate::http::{describe_clock_skew, get_header, summarize_error_body};

const MAX_BODY_BYTES: u64 = 64 << 10;
const MAX_SUMMARY_BYTES: usize = 300;

pub enum AttemptError {
    /// `retry_after` is set if the server is rate-limiting, which pauses all downloads from it.
    Transient {
        reason: String,
        cause: TransientCause,
        retry_after: Option<Duration>,
    },
    Permanent(anyhow::Error),
}

#[derive(Clone, Copy, PartialEq)]
pub enum TransientCause {
    /// A 503 from Common Crawl. It fails a share of all clients' requests, so a longer backoff only means fewer attempts.
    BucketOverloaded,
    /// A 403 from the public host's rate limiter.
    ClientBlocked,
    Other,
}

impl TransientCause {
    /// Returns the next step after the stall timeout.
    pub fn get_advice(self) -> &'static str {
        match self {
            Self::BucketOverloaded => {
                "Common Crawl is overloaded; see https://status.commoncrawl.org, and rerun later or raise --patience"
            }
            Self::ClientBlocked => {
                "This address is rate-limited or blocked; see https://status.commoncrawl.org, and rerun later with \
                 fewer concurrent runs or use --object-source s3"
            }
            Self::Other => "Check the source, or raise --patience",
        }
    }
}

impl AttemptError {
    pub fn from_transient_cause(reason: impl ToString) -> Self {
        Self::Transient { reason: reason.to_string(), cause: TransientCause::Other, retry_after: None }
    }

    /// Classifies an error of [`Remote::build_request`].
    pub fn from_signing_error(error: anyhow::Error) -> Self {
        match error.downcast_ref() {
            Some(CredentialsError { is_transient: true, .. }) => Self::from_transient_cause(error),
            _ => Self::Permanent(anyhow!("{error}; {}", s3::ACCESS_HINT)),
        }
    }

    pub fn from_response(remote: &Remote, key: &str, mut response: Response<Body>) -> Self {
        let status = response.status();
        let retry_seconds = get_header(&response, "Retry-After").and_then(|seconds| seconds.parse().ok()).unwrap_or(0);
        let body_config = response.body_mut().with_config().limit(MAX_BODY_BYTES).lossy_utf8(true);
        let body = body_config.read_to_string().unwrap_or_default();
        let code = s3::parse_error_code(&body).unwrap_or_default();
        let reason = format!("the server responded with {status} {code}").trim_end().to_owned();
        let build_pause =
            |reason, cause| Self::Transient { reason, cause, retry_after: Some(Duration::from_secs(retry_seconds)) };
        let address = remote.describe_address();
        match (status.as_u16(), &remote.kind) {
            (404 | 410, _) => Self::Permanent(ObjectNotFound(format!("{key} on {address}")).into()),
            (412 | 416, _) => Self::Permanent(ObjectChanged(key.into()).into()),
            (503, RemoteKind::PublicHost | RemoteKind::S3(_)) => build_pause(reason, TransientCause::BucketOverloaded),
            (429 | 503, _) => build_pause(reason, TransientCause::Other),
            // Requests to the public host have no credentials, so its response can be quoted.
            (403, RemoteKind::PublicHost) => {
                let summary = summarize_error_body(403, body.as_bytes()).map_or(String::new(), |text| {
                    format!(" ({})", &text[..text.floor_char_boundary(MAX_SUMMARY_BYTES)])
                });
                build_pause(reason + &summary, TransientCause::ClientBlocked)
            }
            (408 | 500 | 502 | 504, _) => Self::from_transient_cause(reason),
            (_, RemoteKind::S3(_)) if code == "RequestTimeout" => Self::from_transient_cause(reason),
            (_, RemoteKind::S3(signer)) if matches!(code, "ExpiredToken" | "TokenRefreshRequired") => {
                match signer.credentials.expire_credential() {
                    Ok(()) => Self::from_transient_cause(reason),
                    Err(error) => Self::Permanent(anyhow!("cannot download {key}: {reason}. {error}")),
                }
            }
            // S3 also responds with AccessDenied to a URL that has expired or is not valid yet.
            (400 | 403, RemoteKind::S3(_)) => {
                Self::Permanent(match describe_clock_skew(&response, s3::MAX_CLOCK_SKEW) {
                    Some(explanation) => anyhow!("cannot download {key}: {reason}; {explanation}"),
                    None if code == "AccessDenied" => AccessDenied(key.into()).into(),
                    None => anyhow!("cannot download {key}: {reason}. Check the AWS credentials; {}", s3::ACCESS_HINT),
                })
            }
            _ => Self::Permanent(anyhow!("cannot download {key} from {address}: {reason}")),
        }
    }
}
