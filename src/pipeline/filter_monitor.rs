//! Counts the filtered records by filter, and warns of a long sequence of them, which usually means a wrong option.

use crate::document::{FilterRejection, RejectionCounts};

/// The number of consecutive filtered records at the first warning. Each further warning needs twice as many.
const FIRST_WARNING_COUNT: u64 = 10_000;

#[derive(Default)]
pub struct FilterMonitor {
    total_counts: RejectionCounts,
    /// The filtered records since the last document.
    consecutive_counts: RejectionCounts,
}

impl FilterMonitor {
    pub fn total_counts(&self) -> &RejectionCounts {
        &self.total_counts
    }

    pub fn record_rejection(&mut self, rejection: FilterRejection) {
        self.total_counts.increment(rejection);
        self.consecutive_counts.increment(rejection);
        let count = self.consecutive_counts.sum_counts();
        if count.is_multiple_of(FIRST_WARNING_COUNT) && (count / FIRST_WARNING_COUNT).is_power_of_two() {
            self.warn_if_filtering();
        }
    }

    #[inline]
    pub fn record_document(&mut self) {
        self.consecutive_counts.clear();
    }

    /// Logs a warning if any record was filtered since the last document.
    pub fn warn_if_filtering(&self) {
        let count = self.consecutive_counts.sum_counts();
        if count > 0 {
            let causes = self.consecutive_counts.describe(|rejection| rejection.get_option_name().into());
            log::warn!("the filters have passed none of the last {count} records: {causes}");
        }
    }
}
