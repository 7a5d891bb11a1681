//! A memory-mapped file range that reports the truncation of its file instead of crashing the process.
//!
//! Reading a page that the file no longer has raises SIGBUS. The handler replaces the region with zeros and marks it,
//! so the reader continues and must call [`MappedRegion::has_faulted`] before it uses what it has read.

use std::collections::BTreeMap;
use std::fs::File;
use std::ops::Deref;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::{io, mem, ptr};

use memmap2::{Mmap, MmapOptions};

/// The end address and fault flag of each region, by its page-aligned start address.
type Registry = BTreeMap<usize, (usize, Arc<AtomicBool>)>;

/// The handler may lock this: it runs on the thread that read the page, and no thread reads one with the lock held.
static REGISTRY: Mutex<Registry> = Mutex::new(BTreeMap::new());
static PREVIOUS_ACTION: OnceLock<libc::sigaction> = OnceLock::new();

pub struct MappedRegion {
    map: Mmap,
    page_address: usize,
    has_faulted: Arc<AtomicBool>,
}

impl MappedRegion {
    #[expect(unsafe_code, reason = "maps a file")]
    pub fn new(file: &File, offset: u64, len: usize) -> io::Result<Self> {
        PREVIOUS_ACTION.get_or_init(install_handler);
        // The mapping is private, because a FUSE mount with direct I/O rejects a shared one.
        // SAFETY: the pages stay readable if the file shrinks, and what was read from them is then discarded.
        let result = unsafe { MmapOptions::new().offset(offset).len(len).map_copy_read_only(file) };
        let map = result.map_err(|error| match error.raw_os_error() {
            Some(libc::ENODEV) => io::Error::other("the file system does not support mmap; use a local disk"),
            _ => error,
        })?;
        let address = map.as_ptr() as usize;
        let (page_address, has_faulted) = (address - address % rustix::param::page_size(), Arc::default());
        lock_registry().insert(page_address, (address + len, Arc::clone(&has_faulted)));
        Ok(Self { map, page_address, has_faulted })
    }

    pub fn has_faulted(&self) -> bool {
        self.has_faulted.load(Ordering::SeqCst)
    }
}

impl Deref for MappedRegion {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.map
    }
}

impl Drop for MappedRegion {
    fn drop(&mut self) {
        lock_registry().remove(&self.page_address);
    }
}

fn lock_registry() -> MutexGuard<'static, Registry> {
    REGISTRY.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Does not use signal-hook, which first calls the standard library's handler, which restores the default action.
#[expect(unsafe_code, reason = "calls sigaction")]
fn install_handler() -> libc::sigaction {
    // SAFETY: all zeros is a valid `sigaction`, and `handle_bus_error` has the signature that SA_SIGINFO requires.
    unsafe {
        let (mut action, mut previous): (libc::sigaction, libc::sigaction) = mem::zeroed();
        action.sa_sigaction = handle_bus_error as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
        libc::sigaction(libc::SIGBUS, &action, &mut previous);
        previous
    }
}

#[expect(unsafe_code, reason = "reads the signal information and calls sigaction")]
extern "C" fn handle_bus_error(_: libc::c_int, info: *mut libc::siginfo_t, _: *mut libc::c_void) {
    // SAFETY: the kernel passes a valid `info`, and the previous action is one that `sigaction` returned.
    unsafe {
        let is_page_fault = matches!((*info).si_code, libc::BUS_ADRERR | libc::BUS_OBJERR);
        if !(is_page_fault && replace_with_zeros((*info).si_addr() as usize)) {
            // A fault outside the regions repeats on return, and then reaches the previous handler.
            libc::sigaction(libc::SIGBUS, PREVIOUS_ACTION.wait(), ptr::null_mut());
        }
    }
}

/// Returns false if `address` is in no region, or the region cannot be replaced.
#[expect(unsafe_code, reason = "calls mmap")]
fn replace_with_zeros(address: usize) -> bool {
    let registry = lock_registry();
    let Some((&start, (end, has_faulted))) = registry.range(..=address).next_back() else { return false };
    if address >= end.next_multiple_of(rustix::param::page_size()) {
        return false;
    }
    has_faulted.store(true, Ordering::SeqCst);
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED;
    // SAFETY: the range is a registered mapping, which cannot be dropped while the registry is locked.
    unsafe { libc::mmap(start as *mut _, end - start, libc::PROT_READ, flags, -1, 0) != libc::MAP_FAILED }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn truncated_region_reads_as_zeros_and_reports_the_fault() {
        let file = tempfile::tempfile().unwrap();
        io::Write::write_all(&mut &file, &[1; 1 << 20]).unwrap();
        let regions = [7, 300_000, 600_000].map(|offset| MappedRegion::new(&file, offset, 200_000).unwrap());
        file.set_len(250_000).unwrap();
        let results = regions.each_ref().map(|region| (std::hint::black_box(region[199_999]), region.has_faulted()));
        assert_eq!(results, [(1, false), (0, true), (0, true)]);
    }
}
