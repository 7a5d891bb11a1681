//! Tracks the open connections of `mirror serve`, and evicts an idle one when a new connection would exceed a limit.

use std::net::{Shutdown, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

const EVICTION_POLL_INTERVAL: Duration = Duration::from_millis(20);

pub struct Connection {
    pub stream: TcpStream,
    /// Set while the connection's thread waits for the client.
    evictable_at: Mutex<Option<Instant>>,
}

impl Connection {
    /// Runs `socket_io`. The connection may be evicted once that has taken `grace_period`.
    pub fn wait_for_client<T>(&self, grace_period: Duration, socket_io: impl FnOnce() -> T) -> T {
        *self.evictable_at.lock() = Some(Instant::now() + grace_period);
        let result = socket_io();
        *self.evictable_at.lock() = None;
        result
    }
}

#[derive(Default)]
pub struct ConnectionTable {
    connections: Mutex<Vec<Arc<Connection>>>,
    connection_removed: Condvar,
    has_waiting_client: AtomicBool,
}

/// Removes the connection from the table when it is dropped.
pub struct ConnectionGuard {
    pub table: Arc<ConnectionTable>,
    pub connection: Arc<Connection>,
}

impl ConnectionTable {
    pub fn count_connections(&self) -> usize {
        self.connections.lock().len()
    }

    pub fn insert_connection(self: &Arc<Self>, stream: TcpStream) -> ConnectionGuard {
        let connection = Arc::new(Connection { stream, evictable_at: Mutex::default() });
        self.connections.lock().push(connection.clone());
        ConnectionGuard { table: self.clone(), connection }
    }

    /// Closes the connection that has been evictable longest, if any, and waits up to [`EVICTION_POLL_INTERVAL`] for a
    /// connection to end.
    pub fn evict_connection(&self) {
        let (mut connections, now) = (self.connections.lock(), Instant::now());
        let candidates =
            connections.iter().filter_map(|connection| Some(((*connection.evictable_at.lock())?, connection)));
        match candidates.filter(|(evictable_at, _)| *evictable_at <= now).min_by_key(|(evictable_at, _)| *evictable_at)
        {
            Some((_, connection)) => drop(connection.stream.shutdown(Shutdown::Both)),
            None => self.has_waiting_client.store(true, Ordering::Relaxed),
        }
        self.connection_removed.wait_for(&mut connections, EVICTION_POLL_INTERVAL);
    }

    /// Returns true once after a client could not be admitted. The caller then closes its connection after the current
    /// response, so that connections that are never idle do not starve new ones.
    pub fn take_close_request(&self) -> bool {
        self.has_waiting_client.swap(false, Ordering::Relaxed)
    }
}

impl Drop for ConnectionGuard {
    fn drop(&mut self) {
        self.table.connections.lock().retain(|connection| !Arc::ptr_eq(connection, &self.connection));
        self.table.connection_removed.notify_one();
    }
}
