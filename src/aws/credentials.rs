//! Caches AWS credentials, and renews them before they expire.

use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;
use reqsign_aws_v4::Credential;

use super::lookup::{AwsSettings, CredentialsError};
use crate::http::TlsOptions;

/// AWS issues new temporary credentials at least five minutes before the old ones expire.
const MAX_RENEWAL_INTERVAL: Duration = Duration::from_secs(240);
const MIN_RENEWAL_INTERVAL: Duration = Duration::from_secs(1);
const FAILED_RENEWAL_DELAY: Duration = Duration::from_secs(30);

pub struct CredentialProvider {
    settings: AwsSettings,
    tls: TlsOptions,
    /// Set at the first request, so that a run with no signed request needs no credentials.
    cache: Mutex<Option<CachedCredential>>,
    /// Held during a lookup, which can take many seconds.
    lookup_lock: Mutex<()>,
}

#[derive(Clone)]
struct CachedCredential {
    credential: Credential,
    renew_at: Instant,
}

impl CredentialProvider {
    pub fn new(settings: AwsSettings, tls: TlsOptions) -> Self {
        Self { settings, tls, cache: Mutex::new(None), lookup_lock: Mutex::new(()) }
    }

    /// While one thread renews the credentials, and after a failed renewal, the previous ones are returned.
    pub fn get_credential(&self) -> Result<Credential, CredentialsError> {
        let read_cache = || self.cache.lock().clone();
        let _lookup_guard = match (self.lookup_lock.try_lock(), read_cache()) {
            (Some(guard), _) => guard,
            (None, Some(cached)) => return Ok(cached.credential),
            (None, None) => self.lookup_lock.lock(),
        };
        let (credential, renewal_interval) = match read_cache() {
            Some(cached) if cached.renew_at > Instant::now() => return Ok(cached.credential),
            previous => match (self.settings.find_credential(&self.tls), previous) {
                (Ok(credential), _) => (credential.clone(), compute_renewal_interval(&credential)),
                (Err(error), Some(previous)) => {
                    log::warn!("cannot renew the AWS credentials yet: {error}");
                    (previous.credential, FAILED_RENEWAL_DELAY)
                }
                (Err(error), None) => return Err(error),
            },
        };
        let renew_at = Instant::now() + renewal_interval;
        *self.cache.lock() = Some(CachedCredential { credential: credential.clone(), renew_at });
        Ok(credential)
    }

    /// Makes the next request renew the credentials, which a server has rejected as expired. Fails if they cannot be
    /// renewed.
    pub fn expire_credential(&self) -> Result<(), CredentialsError> {
        if self.settings.get_variable(&["AWS_ACCESS_KEY_ID"]).is_some() {
            return Err(CredentialsError::from_message(
                "AWS_SESSION_TOKEN has expired, and variables cannot be renewed. Export new keys, or unset them and \
                 use a profile or a role",
            ));
        }
        if let Some(cached) = self.cache.lock().as_mut() {
            cached.renew_at = Instant::now();
        }
        Ok(())
    }
}

/// Returns half of the remaining lifetime, clamped to the renewal interval's limits.
fn compute_renewal_interval(credential: &Credential) -> Duration {
    credential.expires_in.map_or(MAX_RENEWAL_INTERVAL, |expiry| {
        let lifetime = expiry.as_system_time().duration_since(SystemTime::now()).unwrap_or_default();
        (lifetime / 2).clamp(MIN_RENEWAL_INTERVAL, MAX_RENEWAL_INTERVAL)
    })
}
