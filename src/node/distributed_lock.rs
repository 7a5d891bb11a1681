//! Mutual exclusion for processes that share only the cluster. A lock is a document in `LOCK_INDEX`, which only one
//! process can create.
//!
//! The holder rewrites the document every `HEARTBEAT_INTERVAL`. A lock is stale if its process is known to have ended,
//! or if its version has not changed for `LOCK_EXPIRY`. No clocks are compared between machines.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};
use ureq::http::Method;

use super::client::{CANCELLATION_GRACE, Node};
use super::error::{NodeError, as_error_response, has_status, is_index_existing, is_index_missing};
use super::index::Index;
use super::replica_count::send_with_replica_count;
use crate::cancellation::{CancellationToken, Cancelled};
use crate::http::escape_segment;
use crate::process_id::ProcessId;
use crate::retry::{Backoff, StallTimer};
use crate::threads::spawn_thread;

const LOCK_INDEX: &str = "vesiro-indexer-locks";
const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(5);
const LOCK_EXPIRY: Duration = Duration::from_secs(30);
/// Allows for the allocation of a lock index that another process has just created.
const UNAVAILABLE_SHARD_TIMEOUT: Duration = Duration::from_secs(5);
const MIN_POLL_INTERVAL: Duration = Duration::from_millis(10);
const MAX_POLL_INTERVAL: Duration = Duration::from_millis(500);

#[derive(Debug, thiserror::Error)]
#[error("the lock is held by {0}")]
pub struct LockHeld(pub String);

/// `LOCK_INDEX` is forbidden for this user, blocked, or has no available shard.
#[derive(Debug, thiserror::Error)]
#[error("cannot use the index {LOCK_INDEX}")]
pub struct LockUnavailable;

#[derive(Debug, thiserror::Error)]
#[error("this run's lock in {LOCK_INDEX} has expired or was deleted, so another run may have taken over; rerun")]
pub struct LockLost;

/// Releases the lock when it is dropped.
pub struct DistributedLock(Arc<HeldLock>);

struct HeldLock {
    index: Index,
    id: String,
    /// The document's content, which is unique to this holder.
    source: Value,
    /// The document's version, as the query string of a conditional write.
    version: Mutex<String>,
    /// When the last successful write was sent.
    renewed_at: Mutex<Instant>,
    /// Stops the heartbeat thread.
    release_token: CancellationToken,
}

struct LockDocument {
    version: String,
    source: Value,
}

/// By lock id, the version that was first read, and the time since then.
type Observations = HashMap<String, (String, StallTimer)>;

impl DistributedLock {
    /// Acquires the lock `id` for the duration of a run, and checks that none of `conflicting_ids` is held. Fails with
    /// [`LockHeld`] if a running process holds any of them, and waits while a holder's state is unknown.
    ///
    /// Fails with [`LockUnavailable`] instead of waiting for a blocked or unallocated lock index, since commands such
    /// as `records delete` are needed to repair such a cluster.
    pub fn acquire_for_run(node: &Node, id: &str, conflicting_ids: Vec<String>) -> Result<Self> {
        let should_retry = |error: &NodeError, elapsed| {
            let NodeError::Response(response) = error else { return true };
            !response.is_index_blocked() && (!response.is_shard_unavailable() || elapsed < UNAVAILABLE_SHARD_TIMEOUT)
        };
        let index = Index::new(&node.with_retry_filter(should_retry), LOCK_INDEX);
        let result = match Self::try_acquire(node, &index, id) {
            Err(error) if !error.is::<LockUnavailable>() => return Err(error),
            // A lock index that cannot be written may still be readable, and show a conflicting holder.
            result => result,
        };
        // Each process takes its own lock before it checks the conflicting ones, so two cannot both proceed.
        ensure_unlocked(&index, conflicting_ids).map_err(classify_lock_error)?;
        result
    }

    /// Acquires the lock through `index`. Later requests use `node`, with its own retry rules.
    fn try_acquire(node: &Node, index: &Index, id: &str) -> Result<Self> {
        let source = json!({"holder": format!("{:032x}", fastrand::u128(..)), "process": ProcessId::get_current()});
        let acquire = || loop {
            let sent_at = Instant::now();
            // Reading first prevents the node from creating the index with default settings.
            let version = match read_lock(index, id) {
                Err(error) if is_index_missing(&error) => {
                    create_lock_index(index)?;
                    read_lock(index, id)?;
                    continue;
                }
                Err(error) => return Err(error),
                // The response to an earlier attempt was lost.
                Ok(Some(lock)) if lock.source == source => lock.version,
                Ok(Some(_)) => {
                    ensure_unlocked(index, vec![id.into()])?;
                    continue;
                }
                Ok(None) => {
                    match index.request_json(Method::PUT, &format!("/_create/{}", escape_segment(id)), Some(&source)) {
                        Err(error) if has_status(&error, 409) => continue,
                        result => format_version(&result?)?,
                    }
                }
            };
            return Ok((version, sent_at));
        };
        let (version, sent_at) = acquire().map_err(classify_lock_error)?;
        let (version, renewed_at) = (Mutex::new(version), Mutex::new(sent_at));
        let held_lock = Arc::new(HeldLock {
            index: Index::new(node, LOCK_INDEX),
            id: id.into(),
            source,
            version,
            renewed_at,
            release_token: CancellationToken::default(),
        });
        let lock = Self(held_lock.clone());
        spawn_thread("heartbeat", move || {
            while held_lock.release_token.sleep(HEARTBEAT_INTERVAL).is_ok() {
                held_lock.renew();
            }
        })?;
        Ok(lock)
    }

    /// Waits for a lock that is held only briefly. A cancelled run still needs it to save its checkpoint, and waits
    /// for up to `CANCELLATION_GRACE`.
    pub fn acquire(node: &Node, id: &str) -> Result<Self> {
        let mut backoff = Backoff::new(MIN_POLL_INTERVAL, MAX_POLL_INTERVAL);
        let (timer, timeout) = (StallTimer::start(), node.retry_policy().stall_timeout.max(2 * LOCK_EXPIRY));
        let mut cancelled_since = None;
        loop {
            match Self::try_acquire(node, &Index::new(node, LOCK_INDEX), id) {
                Err(error) if error.is::<LockHeld>() && timer.elapsed() >= timeout => {
                    bail!("{error}, and was not released within {}s. Resume or stop that process", timeout.as_secs())
                }
                Err(error) if error.is::<LockHeld>() || error.is::<Cancelled>() => {}
                result => return result,
            }
            if node.cancellation().is_cancelled() {
                ensure!(cancelled_since.get_or_insert_with(Instant::now).elapsed() < CANCELLATION_GRACE, Cancelled);
            }
            std::thread::sleep(backoff.next_delay());
        }
    }

    /// Makes one attempt. Returns false if the lock may be held by a running process.
    pub fn is_known_unlocked(node: &Node, id: &str) -> bool {
        match node.send_json(Method::GET, &format!("{LOCK_INDEX}{}", build_document_path(id)), None, HEARTBEAT_INTERVAL)
        {
            Ok(response) => {
                parse_process_id(&response["_source"]).and_then(|process| process.is_running()) == Some(false)
            }
            Err(error) => matches!(error, NodeError::Response(response) if response.status == 404),
        }
    }

    /// Whether a running process holds the lock `id`. For a holder on another machine, this waits for a heartbeat, up
    /// to `LOCK_EXPIRY`. It writes nothing.
    pub fn is_held(node: &Node, id: &str) -> Result<bool> {
        let (index, mut observations) = (Index::new(node, LOCK_INDEX), Observations::new());
        loop {
            let lock = match read_lock(&index, id) {
                Err(error) if is_index_missing(&error) => None,
                result => result.map_err(classify_lock_error)?,
            };
            match lock.map_or(Ok(true), |lock| is_stale(id, &lock, &mut observations)) {
                Ok(false) => node.cancellation().sleep(MAX_POLL_INTERVAL)?,
                result => return Ok(result.is_err()),
            }
        }
    }

    /// Fails with [`LockLost`] unless the lock has been held without interruption. Sends a request only if heartbeats
    /// have been missed.
    pub fn ensure_held(&self) -> Result<()> {
        let HeldLock { index, id, source, renewed_at, .. } = &*self.0;
        if renewed_at.lock().elapsed() < LOCK_EXPIRY - HEARTBEAT_INTERVAL {
            return Ok(());
        }
        match read_lock(index, id) {
            Ok(Some(lock)) if lock.source == *source => Ok(()),
            Err(error) if !is_index_missing(&error) => Err(error),
            _ => Err(LockLost.into()),
        }
    }
}

/// Adds [`LockUnavailable`] to an error response that prevents the use of the lock index.
fn classify_lock_error(error: anyhow::Error) -> anyhow::Error {
    let is_unavailable = as_error_response(&error).is_some_and(|response| {
        !response.is_transient() || response.is_index_blocked() || response.is_shard_unavailable()
    });
    if is_unavailable && !error.is::<LockUnavailable>() { error.context(LockUnavailable) } else { error }
}

/// Deletes those of the locks `ids` that are stale, and fails with [`LockHeld`] if any of the others exists.
fn ensure_unlocked(index: &Index, mut ids: Vec<String>) -> Result<()> {
    let mut observations = Observations::new();
    let mut backoff = Backoff::new(MIN_POLL_INTERVAL, MAX_POLL_INTERVAL);
    let mut notice_timer = Some(StallTimer::start());
    // Reported last, so that a failed deletion does not hide a running holder of another lock.
    let mut delete_error = None;
    loop {
        for id in std::mem::take(&mut ids) {
            let Some(lock) = read_lock(index, &id)? else { continue };
            if !is_stale(&id, &lock, &mut observations)? {
                ids.push(id);
                continue;
            }
            match index.request_json(Method::DELETE, &(build_document_path(&id) + &lock.version), None) {
                Err(error) if has_status(&error, 409) => ids.push(id),
                Err(error) if as_error_response(&error).is_some() => delete_error = Some(error),
                result => drop(result?),
            }
        }
        if ids.is_empty() {
            return delete_error.map_or(Ok(()), Err);
        }
        if notice_timer.take_if(|timer| timer.elapsed() > HEARTBEAT_INTERVAL).is_some() {
            log::info!("waiting up to {}s for the lock of another machine to expire", LOCK_EXPIRY.as_secs());
        }
        index.node().cancellation().sleep(backoff.next_delay())?;
    }
}

/// Fails with [`LockHeld`] if the holder is running. Returns false if the lock must be observed for longer.
fn is_stale(id: &str, lock: &LockDocument, observations: &mut Observations) -> Result<bool> {
    let process = parse_process_id(&lock.source);
    let (first_version, timer) =
        observations.entry(id.into()).or_insert_with(|| (lock.version.clone(), StallTimer::start()));
    let is_running = match process.as_ref().and_then(ProcessId::is_running) {
        Some(is_running) => is_running,
        None if *first_version != lock.version => true,
        None if timer.elapsed() < LOCK_EXPIRY => return Ok(false),
        None => false,
    };
    ensure!(!is_running, LockHeld(process.map_or("another process".into(), |process| process.to_string())));
    Ok(true)
}

fn build_document_path(id: &str) -> String {
    format!("/_doc/{}", escape_segment(id))
}

fn read_lock(index: &Index, id: &str) -> Result<Option<LockDocument>> {
    match index.request_json(Method::GET, &build_document_path(id), None) {
        Ok(mut response) => {
            Ok(Some(LockDocument { version: format_version(&response)?, source: response["_source"].take() }))
        }
        Err(error) if !is_index_missing(&error) && has_status(&error, 404) => Ok(None),
        Err(error) => Err(error),
    }
}

fn parse_process_id(source: &Value) -> Option<ProcessId> {
    ProcessId::deserialize(&source["process"]).ok()
}

fn format_version(response: &Value) -> Result<String> {
    let version = response["_seq_no"].as_u64().zip(response["_primary_term"].as_u64());
    let (seq_no, primary_term) =
        version.ok_or_else(|| anyhow!("the response has no _seq_no")).context(LockUnavailable)?;
    Ok(format!("?if_seq_no={seq_no}&if_primary_term={primary_term}"))
}

fn create_lock_index(index: &Index) -> Result<()> {
    let result = send_with_replica_count(None, |replica_count| {
        let replica_range = format!("0-{}", replica_count.max(1));
        let settings = json!({"number_of_shards": 1, "auto_expand_replicas": replica_range, "hidden": true});
        index.create(&json!({"settings": settings, "mappings": {"dynamic": false}}))
    });
    match result {
        Err(error) if is_index_existing(&error) => Ok(()),
        result => result,
    }
}

impl HeldLock {
    /// Makes one attempt at a write that is conditional on the document still being this holder's.
    fn write_if_held(&self, method: Method, body: Option<&[u8]>) -> Option<Value> {
        let (node, path) = (self.index.node(), format!("{LOCK_INDEX}{}", build_document_path(&self.id)));
        let write =
            |version: &str| node.send_json(method.clone(), &format!("{path}{version}"), body, HEARTBEAT_INTERVAL);
        let version = self.version.lock().clone();
        let result = match write(&version) {
            // The response to an earlier heartbeat may have been lost, or one may be in flight.
            Err(NodeError::Response(response)) if response.status == 409 => write(
                &format_version(&node.try_get_json(&path).filter(|response| response["_source"] == self.source)?)
                    .ok()?,
            ),
            result => result,
        };
        result.inspect_err(|error| log::debug!("{method} {path}: {error}")).ok()
    }

    fn renew(&self) {
        let sent_at = Instant::now();
        let response = self.write_if_held(Method::PUT, Some(self.source.to_string().as_bytes()));
        if let Some(Ok(version)) = response.as_ref().map(format_version) {
            *self.version.lock() = version;
            *self.renewed_at.lock() = sent_at;
        }
    }
}

impl Drop for DistributedLock {
    fn drop(&mut self) {
        self.0.release_token.cancel();
        // If this fails, the lock becomes stale.
        self.0.write_if_held(Method::DELETE, None);
    }
}
