//! Compresses bytes into one gzip member with libdeflate.

use std::cell::RefCell;

use libdeflater::{CompressionLvl, Compressor};

/// Compresses `bytes` into one member, at the fastest level.
pub fn compress(bytes: &[u8]) -> Vec<u8> {
    thread_local! {
        static COMPRESSOR: RefCell<Compressor> =
            RefCell::new(Compressor::new(CompressionLvl::new(1).expect("1 is a valid level")));
    }
    COMPRESSOR.with_borrow_mut(|compressor| {
        let mut member = vec![0; compressor.gzip_compress_bound(bytes.len())];
        let compressed_len =
            compressor.gzip_compress(bytes, &mut member).expect("the buffer has the size of the bound");
        member.truncate(compressed_len);
        member.shrink_to_fit();
        member
    })
}
