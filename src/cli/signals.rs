//! Signal handling: the first SIGINT or SIGTERM requests a clean shutdown, and the second exits immediately.

use std::io;

use signal_hook::consts::{SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::iterator::Signals;

use crate::cancellation::CancellationCause;
use crate::progress::ExitStatus;
use crate::threads::{ThreadLimitError, spawn_thread};

/// Signals that arrive between [`Self::register`] and [`Self::spawn_thread`] are queued.
pub struct SignalHandler(Signals);

impl SignalHandler {
    /// Also catches SIGXFSZ, so that exceeding `ulimit -f` is a write error, like a full disk.
    pub fn register() -> io::Result<Self> {
        Signals::new([SIGINT, SIGTERM, SIGXFSZ]).map(Self)
    }

    /// Calls `on_first_signal` for the first signal. For the second, calls `before_exit` and exits the process.
    pub fn spawn_thread(
        mut self,
        on_first_signal: impl FnOnce(CancellationCause) + Send + 'static,
        before_exit: impl FnOnce(ExitStatus) + Send + 'static,
    ) -> Result<(), ThreadLimitError> {
        spawn_thread("signals", move || {
            let mut causes = self.0.forever().filter(|&signal| signal != SIGXFSZ).map(CancellationCause::Signal);
            let Some(first_cause) = causes.next() else { return };
            on_first_signal(first_cause);
            if let Some(status) = causes.next().map(ExitStatus::from) {
                before_exit(status);
                signal_hook::low_level::exit(status.code.into());
            }
        })
    }
}
