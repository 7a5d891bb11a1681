//! Signs requests to Amazon OpenSearch Service with AWS Signature Version 4.

use pollster::block_on;
use reqsign_aws_v4::{Credential, PayloadChecksumMode, PayloadHash, PercentEncodingMode};
use reqsign_core::SignRequest;
use reqsign_core::hash::hex_sha256;
use ureq::http::{HeaderMap, Method, Request};

use super::context::build_signing_context;
use super::credentials::CredentialProvider;
use super::lookup::CredentialsError;

/// The signing name of managed domains. Serverless collections use `aoss`, and are not supported.
const SERVICE: &str = "es";

pub struct RequestSigner {
    signer: reqsign_aws_v4::RequestSigner,
    pub credentials: CredentialProvider,
}

impl RequestSigner {
    pub fn new(region: &str, credentials: CredentialProvider) -> Self {
        Self { signer: build_signer(SERVICE, region), credentials }
    }

    /// Returns `headers` with the host, the date, the session token and the signature added. `body` is the payload as
    /// it is sent, after any compression.
    pub fn sign_request(
        &self,
        method: &Method,
        url: &str,
        headers: HeaderMap,
        body: &[u8],
    ) -> Result<HeaderMap, CredentialsError> {
        // reqsign rejects credentials in their last seconds. The server decides, and its rejection causes a renewal.
        let credential = Credential { expires_in: None, ..self.credentials.get_credential()? };
        // reqsign's errors are discarded, because they can quote a header.
        sign_with_credential(&self.signer, &credential, method, url, headers, body).map_err(|_| {
            CredentialsError::from_message("cannot sign the request; an AWS key or a header has an invalid character")
        })
    }
}

/// Every service but S3 encodes the path a second time, and needs no `x-amz-content-sha256` header.
fn build_signer(service: &str, region: &str) -> reqsign_aws_v4::RequestSigner {
    reqsign_aws_v4::RequestSigner::new(service, region)
        .with_percent_encoding_mode(PercentEncodingMode::Double)
        .with_payload_checksum_mode(PayloadChecksumMode::NoHeader)
}

fn sign_with_credential(
    signer: &reqsign_aws_v4::RequestSigner,
    credential: &Credential,
    method: &Method,
    url: &str,
    headers: HeaderMap,
    body: &[u8],
) -> reqsign_core::Result<HeaderMap> {
    let context = build_signing_context();
    let payload_hash = PayloadHash::new(hex_sha256(context.crypto_provider()?, body)?)?;
    let (mut head, ()) = Request::builder().method(method).uri(url).extension(payload_hash).body(())?.into_parts();
    head.headers = headers;
    block_on(signer.sign_request(&context, &mut head, Some(credential), None))?;
    Ok(head.headers)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Signs as in the Signature Version 4 test suite that AWS publishes, and returns the signature.
    fn sign_example(
        method: Method,
        target: &str,
        headers: &[(&'static str, &str)],
        body: &str,
        token: Option<&str>,
    ) -> String {
        let signer = build_signer("service", "us-east-1").with_time("2015-08-30T12:36:00Z".parse().unwrap());
        let credential = Credential {
            access_key_id: "AKIDEXAMPLE".into(),
            secret_access_key: "wJalrXUtnFEMI/K7MDENG+bPxRfiCYEXAMPLEKEY".into(),
            session_token: token.map(String::from),
            expires_in: None,
        };
        let headers = headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
        let url = format!("https://example.amazonaws.com{target}");
        let headers = sign_with_credential(&signer, &credential, &method, &url, headers, body.as_bytes()).unwrap();
        headers["authorization"].to_str().unwrap().split_once("Signature=").unwrap().1.to_owned()
    }

    #[test]
    fn signatures_match_published_examples() {
        assert_eq!(
            sign_example(Method::GET, "/", &[], "", None),
            "5fa00fa31553b73ebf1942676e86291e8372ff2a2260956d9b8aae1d763fbf31"
        );
        assert_eq!(
            sign_example(Method::GET, "/?Param-3=Value3&Param=Value2&%E1%88%B4=Value1", &[], "", None),
            "371d3713e185cc334048618a97f809c9ffe339c62934c032af5a0e595648fcac"
        );
        assert_eq!(
            sign_example(Method::POST, "/?Param1=value1", &[], "", None),
            "28038455d6de14eafc1f9222cf5aa6f1a96197d7deb8263271d420d138af7f11"
        );
        let token = "6e86291e8372ff2a2260956d9b8aae1d763fbf315fa00fa31553b73ebf194267";
        assert_eq!(
            sign_example(Method::GET, "/", &[], "", Some(token)),
            "07ec1639c89043aa0e3e2de82b96708f198cceab042d4a97044c66dd9f74e7f8"
        );
        let headers = [
            ("content-type", "application/x-www-form-urlencoded"),
            ("content-length", "13"),
            ("x-amz-content-sha256", "9095672bbd1f56dfc5b65f3e153adc8731a4a654192329106275f4c7b24d0b6e"),
        ];
        assert_eq!(
            sign_example(Method::POST, "/", &headers, "Param1=value1", None),
            "d3875051da38690788ef43de4db0d8f280229d82040bfac253562e56c3f20e0b"
        );
    }
}
