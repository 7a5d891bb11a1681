//! Selects the source of AWS credentials, and reads them from it.
//!
//! The default chains of reqsign and rust-s3 continue with the next source after an error, which can silently replace
//! a profile's identity with the instance role. Here the first configured source decides.

use std::collections::HashMap;
use std::path::PathBuf;

use pollster::block_on;
use reqsign_aws_v4::{
    AssumeRoleWithWebIdentityCredentialProvider, Credential, DefaultCredentialProvider, ProcessCredentialProvider,
    Profile, SharedConfig,
};
use reqsign_core::time::Timestamp;
use reqsign_core::{Context, ProvideCredential};
use s3::creds::error::CredentialsError as RoleError;

use super::context::build_lookup_context;
use crate::http::TlsOptions;

/// A profile with any of these keys has static keys, assumes a role or uses SSO.
const IDENTITY_KEYS: [&str; 5] =
    ["aws_access_key_id", "aws_secret_access_key", "role_arn", "sso_session", "sso_start_url"];
const CONTAINER_VARIABLES: [&str; 2] = ["AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "AWS_CONTAINER_CREDENTIALS_FULL_URI"];

#[derive(Clone)]
pub struct AwsSettings {
    /// The non-empty `AWS_*` environment variables.
    pub variables: HashMap<String, String>,
    pub home_directory: Option<PathBuf>,
    pub is_metadata_disabled: bool,
}

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct CredentialsError {
    message: String,
    /// Whether a later lookup may succeed.
    pub is_transient: bool,
}

impl CredentialsError {
    pub(super) fn from_message(message: impl Into<String>) -> Self {
        Self { message: message.into(), is_transient: false }
    }

    /// Omits the source and context of `error`, which can quote a response that contains credentials.
    fn from_provider_error(origin: &str, error: &reqsign_core::Error) -> Self {
        let message = format!("cannot get AWS credentials from {origin}: {error}");
        Self { message, is_transient: error.is_retryable() }
    }
}

impl AwsSettings {
    /// Returns the value of the first of `names` that is set.
    pub fn get_variable(&self, names: &[&str]) -> Option<&str> {
        names.iter().find_map(|name| self.variables.get(*name)).map(String::as_str)
    }

    pub(super) fn find_credential(&self, tls: &TlsOptions) -> Result<Credential, CredentialsError> {
        let get_variable = |name| self.variables.get(name).cloned();
        match (get_variable("AWS_ACCESS_KEY_ID"), get_variable("AWS_SECRET_ACCESS_KEY")) {
            (Some(access_key_id), Some(secret_access_key)) => {
                let session_token = get_variable("AWS_SESSION_TOKEN");
                return Ok(Credential { access_key_id, secret_access_key, session_token, expires_in: None });
            }
            (None, None) => {}
            _ => {
                let message = "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY must be set together";
                return Err(CredentialsError::from_message(message));
            }
        }
        let context = self.build_context(tls);
        let profile = block_on(SharedConfig::new().load(&context))
            .map_err(|error| CredentialsError::from_provider_error("~/.aws/config or ~/.aws/credentials", &error))?;
        let profile_origin = format!("the AWS profile {:?}", profile.name());
        if IDENTITY_KEYS.iter().any(|key| profile.get(key).is_some()) {
            query_provider(build_profile_provider(&profile), &context, &profile_origin)
        } else if let Some(command) = profile.get("credential_process") {
            query_provider(ProcessCredentialProvider::new().with_command(command), &context, &profile_origin)
        } else if get_variable("AWS_PROFILE").is_some() {
            Err(CredentialsError::from_message(format!(
                "{profile_origin} does not exist, or has no credentials; correct AWS_PROFILE, or unset it to use a role"
            )))
        } else if get_variable("AWS_WEB_IDENTITY_TOKEN_FILE").is_some() {
            let origin = "AWS_ROLE_ARN and AWS_WEB_IDENTITY_TOKEN_FILE";
            query_provider(AssumeRoleWithWebIdentityCredentialProvider::new(), &context, origin)
        } else if self.get_variable(&CONTAINER_VARIABLES).is_some() {
            convert_role_result(s3::creds::Credentials::from_container_credentials_provider(), "the container's role")
        } else {
            match (!self.is_metadata_disabled).then(|| s3::creds::Credentials::from_instance_metadata_v2(false)) {
                None | Some(Err(RoleError::NotEc2)) => {
                    Err(CredentialsError::from_message("no AWS credentials were found"))
                }
                Some(result) => convert_role_result(result, "the instance role"),
            }
        }
    }

    fn build_context(&self, tls: &TlsOptions) -> Context {
        let mut variables = self.variables.clone();
        // reqsign recognizes only the value `true`.
        variables.insert("AWS_EC2_METADATA_DISABLED".into(), self.is_metadata_disabled.to_string());
        // reqsign defaults to the global STS endpoint, which a private network often cannot reach.
        if variables.contains_key("AWS_REGION") {
            variables.entry("AWS_STS_REGIONAL_ENDPOINTS".into()).or_insert("regional".into());
        }
        variables.entry("AWS_ROLE_SESSION_NAME".into()).or_insert(env!("CARGO_PKG_NAME").into());
        build_lookup_context(variables, self.home_directory.clone(), tls)
    }
}

/// Omits the sources that `profile` does not refer to, which reqsign would try if the profile is incomplete.
fn build_profile_provider(profile: &Profile) -> DefaultCredentialProvider {
    let has_key = |key| profile.get(key).is_some();
    let builder = DefaultCredentialProvider::builder();
    match (has_key("role_arn"), has_key("source_profile") || has_key("credential_source")) {
        (true, true) => builder,
        (true, false) => builder.no_ecs().no_imds(),
        (false, _) => builder.no_ecs().no_imds().no_web_identity().no_process(),
    }
    .build()
}

fn query_provider(
    provider: impl ProvideCredential<Credential = Credential>,
    context: &Context,
    origin: &str,
) -> Result<Credential, CredentialsError> {
    block_on(provider.provide_credential(context))
        .map_err(|error| CredentialsError::from_provider_error(origin, &error))?
        .ok_or_else(|| CredentialsError::from_message(format!("the settings of {origin} are incomplete")))
}

/// The text of rust-s3's errors is discarded, because it can quote a token.
fn convert_role_result(
    result: Result<s3::creds::Credentials, RoleError>,
    origin: &str,
) -> Result<Credential, CredentialsError> {
    let credentials = result.map_err(|error| CredentialsError {
        message: format!("cannot get AWS credentials from {origin}"),
        is_transient: matches!(
            error,
            RoleError::ContainerCredentialsRequest | RoleError::Atto(_) | RoleError::UnexpectedStatusCode(429 | 500..)
        ),
    })?;
    Ok(Credential {
        access_key_id: credentials.access_key.unwrap_or_default(),
        secret_access_key: credentials.secret_key.unwrap_or_default(),
        session_token: credentials.session_token.or(credentials.security_token),
        expires_in: credentials.expiration.and_then(|expiry| Timestamp::from_second(expiry.unix_timestamp()).ok()),
    })
}
