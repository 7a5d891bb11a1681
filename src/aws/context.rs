//! Blocking implementations of the I/O traits of reqsign. Their futures are always ready, so they need no runtime.

use std::collections::HashMap;
use std::fmt;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use bytes::Bytes;
use reqsign_core::{CommandExecute, CommandOutput, Context, Error, FileRead, HttpSend, Result, Sleep, StaticEnv};
use reqsign_crypto_rustcrypto::RustCryptoProvider;
use ureq::http::{Request, Response};

use crate::http::{BaseUrl, TlsOptions, TransportError, TransportErrorKind, build_agent};

const IO_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_MESSAGE_WORD_COUNT: usize = 60;
/// AWS keys and tokens are at least this long.
const MIN_KEY_BYTES: usize = 16;
const MIN_REDACTED_ARGUMENT_BYTES: usize = 4;

#[derive(Clone)]
struct BlockingIo {
    tls: TlsOptions,
}

/// Returns a context that can compute signatures, and has no I/O.
pub(super) fn build_signing_context() -> Context {
    Context::new().with_crypto(RustCryptoProvider::new())
}

/// `--insecure` never applies to the AWS endpoints that issue credentials.
pub(super) fn build_lookup_context(
    variables: HashMap<String, String>,
    home_directory: Option<PathBuf>,
    tls: &TlsOptions,
) -> Context {
    let io = BlockingIo { tls: TlsOptions { insecure: false, ..tls.clone() } };
    build_signing_context()
        .with_env(StaticEnv { home_dir: home_directory, envs: variables })
        .with_file_read(io.clone())
        .with_http_send(io.clone())
        .with_command_execute(io.clone())
        .with_sleep(io)
}

impl FileRead for BlockingIo {
    /// Decodes a file that was saved with a byte-order mark or as UTF-16.
    async fn file_read(&self, path: &str) -> Result<Vec<u8>> {
        Ok(encoding_rs::UTF_8.decode(&std::fs::read(path)?).0.into_owned().into_bytes())
    }
}

impl HttpSend for BlockingIo {
    async fn http_send(&self, request: Request<Bytes>) -> Result<Response<Bytes>> {
        let uri = request.uri();
        let (scheme, authority) = (uri.scheme_str(), uri.authority().map(|authority| authority.as_str()));
        let (url, _) = BaseUrl::parse(&format!("{}://{}", scheme.unwrap_or_default(), authority.unwrap_or_default()))?;
        let agent = build_agent(&url, self.tls.build_connector(None)?, IO_TIMEOUT, 0);
        let result = agent.run(request.map(Vec::from)).and_then(|response| {
            let (head, mut body) = response.into_parts();
            Ok(Response::from_parts(head, body.read_to_vec()?.into()))
        });
        result.map_err(TransportError::from).map_err(|error| {
            Error::unexpected(format!("no response from {url}{}: {error}", url.describe_proxy()))
                .set_retryable(error.kind != TransportErrorKind::Permanent)
        })
    }
}

impl CommandExecute for BlockingIo {
    async fn command_execute(&self, program: &str, args: &[&str]) -> Result<CommandOutput> {
        let output = Command::new(program).args(args).output();
        let output = output.map_err(|error| Error::config_invalid(format!("cannot run {program}: {error}")))?;
        let status = output.status.code().unwrap_or(-1);
        if status != 0
            && let Some(message) = redact_last_line(&String::from_utf8_lossy(&output.stderr), args)
        {
            return Err(Error::unexpected(format!("credential_process failed with status {status}: {message:?}")));
        }
        Ok(CommandOutput { status, stdout: output.stdout, stderr: output.stderr })
    }
}

/// Returns the last line of `stderr`, without the words that could be a key or that repeat one of `arguments`.
fn redact_last_line(stderr: &str, arguments: &[&str]) -> Option<String> {
    let is_secret = |word: &str| {
        let mut parts = arguments.iter().flat_map(|argument| argument.split([' ', '=', ':']));
        word.len() >= MIN_KEY_BYTES
            || parts.any(|part| part.len() >= MIN_REDACTED_ARGUMENT_BYTES && word.contains(part))
    };
    let words = stderr.trim_end().lines().last()?.split_whitespace().take(MAX_MESSAGE_WORD_COUNT);
    Some(words.map(|word| if is_secret(word) { "***" } else { word }).collect::<Vec<_>>().join(" "))
}

impl Sleep for BlockingIo {
    async fn sleep(&self, duration: Duration) -> Result<()> {
        std::thread::sleep(duration);
        Ok(())
    }
}

impl fmt::Debug for BlockingIo {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("BlockingIo")
    }
}
