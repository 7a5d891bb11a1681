//! Presigns URLs for the `commoncrawl` bucket. rust-s3 only signs and ureq transfers, so S3 downloads resume and retry
//! like all others.

use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use s3::creds::Credentials;
use s3::{Bucket, Region};

use crate::aws::{AwsSettings, CredentialProvider};
use crate::http::{BaseUrl, TlsOptions};

const BUCKET: &str = "commoncrawl";
const REGION: &str = "us-east-1";
const SIGNATURE_LIFETIME_SECONDS: u32 = 900;
/// S3 rejects a URL whose time is off by 15 minutes. The margin allows for the response's transit.
pub(super) const MAX_CLOCK_SKEW: Duration = Duration::from_secs(SIGNATURE_LIFETIME_SECONDS as u64 - 10);

pub const ACCESS_HINT: &str = "the s3 source requires AWS credentials with the permission s3:GetObject on \
    arn:aws:s3:::commoncrawl/*. --object-source https requires no account";

pub(super) struct Signer {
    pub credentials: CredentialProvider,
    pub endpoint: BaseUrl,
    region: String,
    is_custom_endpoint: bool,
}

impl Signer {
    pub fn new(settings: AwsSettings, tls: &TlsOptions) -> Result<Self> {
        let custom_endpoint = settings.get_variable(&["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"]);
        let url = custom_endpoint.map_or_else(|| format!("https://s3.{REGION}.amazonaws.com"), String::from);
        let (endpoint, _) = BaseUrl::parse(&url).context("AWS_ENDPOINT_URL is invalid")?;
        // The bucket on AWS is in `REGION`, regardless of the user's default region.
        let region =
            custom_endpoint.and(settings.get_variable(&["AWS_REGION", "AWS_DEFAULT_REGION"])).unwrap_or(REGION);
        let (region, is_custom_endpoint) = (region.to_owned(), custom_endpoint.is_some());
        Ok(Self { credentials: CredentialProvider::new(settings, tls.clone()), endpoint, region, is_custom_endpoint })
    }

    /// The URL is a credential until it expires, so it must not be logged.
    pub fn presign_url(&self, key: &str) -> Result<String> {
        let credential = self.credentials.get_credential()?;
        let credentials = Credentials::new(
            Some(&credential.access_key_id),
            Some(&credential.secret_access_key),
            None,
            credential.session_token.as_deref(),
            None,
        )?;
        let region = Region::Custom { region: self.region.clone(), endpoint: self.endpoint.to_string() };
        let bucket = Bucket::new(BUCKET, region, credentials)?;
        let bucket = if self.is_custom_endpoint { bucket.with_path_style() } else { bucket };
        bucket
            .presign_get(key, SIGNATURE_LIFETIME_SECONDS, None)
            .map_err(|_| anyhow!("cannot sign a request for {key}"))
    }
}

/// Returns the `<Code>` of an S3 error response. The rest of `body` can contain the request's access key and signature.
pub(super) fn parse_error_code(body: &str) -> Option<&str> {
    let code = body.split_once("<Code>")?.1.split_once("</Code>")?.0;
    code.bytes().all(|byte| byte.is_ascii_alphanumeric()).then_some(code)
}
