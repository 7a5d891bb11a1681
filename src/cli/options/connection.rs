//! Resolves the node's URLs, credentials and transfer options to [`NodeSettings`].

use std::path::PathBuf;

use anyhow::Context;
use ureq::http::HeaderValue;
use ureq::http::header::AUTHORIZATION;

use super::headers::parse_headers;
use super::tls::TlsArguments;
use crate::aws::{CredentialProvider, RequestSigner};
use crate::cli::exit::{UsageError, fail_with_usage_error};
use crate::cli::settings::Settings;
use crate::cli::values::{AwsRegion, RateArg};
use crate::http::{self, BaseUrl, ClientCertificate, TlsOptions};
use crate::node::{Authentication, NodeSettings};

#[derive(Default, PartialEq)]
pub struct ConnectionArguments {
    pub user: Option<String>,
    pub api_key: Option<String>,
    pub aws_region: Option<AwsRegion>,
    pub client_cert: Option<PathBuf>,
    pub client_key: Option<PathBuf>,
    pub headers: Vec<String>,
    pub compress: bool,
    pub max_rate: Option<RateArg>,
}

/// `index` and `autoindex` document different values for `default_url`.
pub fn resolve_node_url(
    settings: &Settings,
    flag_value: Option<String>,
    default_url: &str,
) -> Result<String, UsageError> {
    Ok(settings.resolve(flag_value, "NODE_URL")?.unwrap_or_else(|| default_url.into()))
}

/// `urls` is a comma-separated list. The result has the default retry policy.
pub fn resolve_node_settings(
    settings: &Settings,
    urls: &str,
    connection: ConnectionArguments,
    tls: TlsArguments,
) -> Result<NodeSettings, UsageError> {
    let tls = tls.resolve(settings)?;
    let parsed_urls = urls.split(',').map(|url| BaseUrl::parse(url).context("the node URL is invalid"));
    let (urls, url_authorizations): (Vec<_>, Vec<_>) = parsed_urls.collect::<anyhow::Result<_>>()?;
    Ok(NodeSettings {
        should_compress: settings.get_switch(connection.compress, "COMPRESS"),
        max_rate: settings.resolve(connection.max_rate, "MAX_RATE")?.map(|rate| rate.0),
        authentication: resolve_authentication(
            settings,
            connection,
            url_authorizations.into_iter().flatten().next(),
            &tls,
        )?,
        tls,
        ..NodeSettings::new(urls)
    })
}

/// A request has one `Authorization` header. The precedence of its sources is: flags, credentials in a URL, variables.
fn resolve_authentication(
    settings: &Settings,
    connection: ConnectionArguments,
    url_authorization: Option<HeaderValue>,
    tls: &TlsOptions,
) -> Result<Authentication, UsageError> {
    let ConnectionArguments { mut user, mut api_key, mut aws_region, client_cert, client_key, headers, .. } =
        connection;
    let has_header_flag = !headers.is_empty();
    let header_texts = if has_header_flag { headers } else { Vec::from_iter(settings.resolve(None, "HEADER")?) };
    let mut custom_headers = parse_headers(&header_texts)?;
    let has_flag = user.is_some()
        || api_key.is_some()
        || aws_region.is_some()
        || (has_header_flag && custom_headers.contains_key(AUTHORIZATION));
    if !has_flag && url_authorization.is_none() {
        (user, api_key) = (settings.resolve(None, "USER")?, settings.resolve(None, "API_KEY")?);
        aws_region = settings.resolve(None, "AWS_SIGV4")?;
    } else if !has_header_flag {
        custom_headers.remove(AUTHORIZATION);
    }
    let method_count = [user.is_some(), api_key.is_some(), aws_region.is_some()].map(usize::from).iter().sum::<usize>()
        + custom_headers.get_all(AUTHORIZATION).iter().count();
    if method_count > 1 {
        return fail_with_usage_error(
            "--user, --api-key, --aws-sigv4 and an Authorization --header are mutually exclusive, and so are their \
             variables",
        );
    }
    let create_signer = |AwsRegion(region)| {
        RequestSigner::new(&region, CredentialProvider::new(settings.get_aws_settings(), tls.clone()))
    };
    Ok(Authentication {
        authorization: build_authorization(user, api_key)?.or(url_authorization.filter(|_| !has_flag)),
        custom_headers,
        signer: aws_region.map(create_signer),
        client_certificate: resolve_client_certificate(settings, client_cert, client_key)?,
    })
}

fn resolve_client_certificate(
    settings: &Settings,
    cert_path: Option<PathBuf>,
    key_path: Option<PathBuf>,
) -> Result<Option<ClientCertificate>, UsageError> {
    match (settings.resolve(cert_path, "CLIENT_CERT")?, settings.resolve(key_path, "CLIENT_KEY")?) {
        (None, None) => Ok(None),
        (None, Some(_)) => fail_with_usage_error("--client-key requires --client-cert"),
        (Some(cert_path), key_path) => {
            let key_path = key_path.unwrap_or_else(|| cert_path.clone());
            if [&cert_path, &key_path].iter().any(|path| path.to_string_lossy().contains("PRIVATE KEY--")) {
                return fail_with_usage_error("--client-cert and --client-key take a file's path, not its content");
            }
            Ok(Some(ClientCertificate { cert_path, key_path }))
        }
    }
}

fn build_authorization(user: Option<String>, api_key: Option<String>) -> Result<Option<HeaderValue>, UsageError> {
    match (user, api_key) {
        (Some(user), _) if !user.contains(':') => {
            fail_with_usage_error("--user and VESIRO_INDEXER_USER must have the form NAME:PASSWORD")
        }
        (Some(user), _) => Ok(Some(http::build_basic_auth(trim_secret(&user)?))),
        (None, Some(api_key)) => {
            let mut value = HeaderValue::try_from(format!("ApiKey {}", trim_secret(&api_key)?.trim()))
                .context("--api-key or its variable contains a control character")?;
            value.set_sensitive(true);
            Ok(Some(value))
        }
        (None, None) => Ok(None),
    }
}

/// Removes the byte-order mark and line ending that `"$(cat FILE)"` retains from a file saved on Windows.
fn trim_secret(secret: &str) -> Result<&str, UsageError> {
    let secret = secret.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']);
    if secret.contains(['\r', '\n']) {
        return fail_with_usage_error(
            "the value of --user, --api-key or its variable contains a line break; pass it as one line",
        );
    }
    Ok(secret)
}
