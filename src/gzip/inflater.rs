//! Inflates complete gzip members with libdeflate.
//!
//! This calls the C function directly, because the safe wrapper does not return the compressed length of a member,
//! which is needed to find the next one.

use std::ptr::NonNull;

use libdeflate_sys::{
    libdeflate_alloc_decompressor, libdeflate_decompressor, libdeflate_free_decompressor,
    libdeflate_gzip_decompress_ex, libdeflate_result_LIBDEFLATE_INSUFFICIENT_SPACE,
    libdeflate_result_LIBDEFLATE_SUCCESS,
};

use super::header::find_header;

/// libdeflate cannot stream, so a member must fit into one buffer. Only written pages become resident.
const MAX_MEMBER_BYTES: usize = 16 << 20;
/// With a larger output limit, libdeflate builds larger decode tables, which is slower for a small member.
const SMALL_OUTPUT_BYTES: usize = (8 << 10) - 1;

pub struct Inflater {
    decompressor: NonNull<libdeflate_decompressor>,
    output: Vec<u8>,
}

impl Default for Inflater {
    #[expect(unsafe_code, reason = "calls libdeflate")]
    fn default() -> Self {
        // SAFETY: no preconditions; a failed allocation is null.
        let decompressor = NonNull::new(unsafe { libdeflate_alloc_decompressor() }).expect("out of memory");
        Self { decompressor, output: Vec::with_capacity(MAX_MEMBER_BYTES) }
    }
}

impl Inflater {
    /// Inflates and verifies the member that `input` starts with, and returns its compressed length and its content.
    /// Returns `None` if it is corrupt, truncated or too large; libdeflate cannot distinguish these reliably.
    pub fn inflate_member(&mut self, input: &[u8]) -> Option<(usize, &[u8])> {
        let compressed_len = is_probably_small(input).then(|| self.inflate_within(input, SMALL_OUTPUT_BYTES)).flatten();
        Some((compressed_len.or_else(|| self.inflate_within(input, MAX_MEMBER_BYTES))?, &self.output))
    }

    /// Releases the pages that a large member made resident, which each thread would otherwise keep.
    pub fn release_pages(&mut self) {
        self.output.clear();
        self.output.shrink_to(SMALL_OUTPUT_BYTES);
        self.output.reserve_exact(MAX_MEMBER_BYTES);
    }

    #[expect(unsafe_code, reason = "calls libdeflate, which writes to spare capacity")]
    fn inflate_within(&mut self, input: &[u8], max_output_len: usize) -> Option<usize> {
        let (mut compressed_len, mut inflated_len) = (0, 0);
        self.output.clear();
        // SAFETY: both buffers are valid for the lengths given, and on success `inflated_len` bytes are initialised.
        unsafe {
            let result = libdeflate_gzip_decompress_ex(
                self.decompressor.as_ptr(),
                input.as_ptr().cast(),
                input.len(),
                self.output.as_mut_ptr().cast(),
                max_output_len.min(self.output.capacity()),
                &mut compressed_len,
                &mut inflated_len,
            );
            if result == libdeflate_result_LIBDEFLATE_INSUFFICIENT_SPACE && max_output_len == MAX_MEMBER_BYTES {
                self.release_pages();
            }
            if result != libdeflate_result_LIBDEFLATE_SUCCESS {
                return None;
            }
            self.output.set_len(inflated_len);
        }
        Some(compressed_len)
    }
}

/// Estimates the inflated size from the ISIZE field that precedes the next header.
fn is_probably_small(input: &[u8]) -> bool {
    let prefix = input.get(1..input.len().min(SMALL_OUTPUT_BYTES * 2 / 3)).unwrap_or_default();
    let size_field = find_header(prefix).and_then(|next_header| prefix[..next_header].last_chunk().copied());
    size_field.is_some_and(|length| u32::from_le_bytes(length) as usize <= SMALL_OUTPUT_BYTES)
}

impl Drop for Inflater {
    #[expect(unsafe_code, reason = "calls libdeflate")]
    fn drop(&mut self) {
        // SAFETY: the pointer came from libdeflate's allocator and is not used again.
        unsafe { libdeflate_free_decompressor(self.decompressor.as_ptr()) }
    }
}
