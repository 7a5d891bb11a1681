//! Verifies the checksums of all members of a gzip file.

use anyhow::Result;

use super::codec::MemberCodec;
use super::inflater::Inflater;
use super::member_reader::{MemberEvent, MemberReader};
use crate::byte_source::ByteSource;

const WINDOW_BYTES: usize = 4 << 20;

/// Returns the offset and the reason of the first corruption in `input`, if there is any.
pub fn find_first_corruption(input: &dyn ByteSource) -> Result<Option<(u64, &'static str)>> {
    let mut offset = 0;
    let mut inflater = Inflater::default();
    loop {
        let window = input.read_window(offset, WINDOW_BYTES)?;
        let mut verified_len = 0;
        while let Some((compressed_len, _)) = inflater.inflate_member(&window[verified_len..]) {
            verified_len += compressed_len;
        }
        offset += verified_len as u64;
        if verified_len == 0 {
            // The member is corrupt, or too large for `Inflater`.
            let mut members = MemberReader::new(input, MemberCodec::Gzip, offset);
            match members.read_next(&mut Vec::new())? {
                MemberEvent::End => return Ok(None),
                MemberEvent::Corruption { offset, reason } => return Ok(Some((offset, reason))),
                MemberEvent::Bytes { .. } => {}
            }
            while !members.is_between_members() {
                if let MemberEvent::Corruption { offset, reason } = members.read_next(&mut Vec::new())? {
                    return Ok(Some((offset, reason)));
                }
            }
            offset = members.offset();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;
    use crate::byte_source::ByteWindow;

    struct CountingSource(Vec<u8>, AtomicUsize);

    impl ByteSource for CountingSource {
        fn read_window(&self, offset: u64, len: usize) -> Result<ByteWindow> {
            self.1.fetch_add(1, Ordering::Relaxed);
            self.0.read_window(offset, len)
        }
    }

    #[test]
    fn nested_false_headers_need_a_bounded_number_of_reads() {
        let input = CountingSource(b"\x1f\x8b\x08\0\0\0\0\0\0\x03\0\x0a\0\xf5\xff".repeat(5000), 0.into());
        assert!(find_first_corruption(&input).unwrap().is_some());
        assert!(input.1.into_inner() < 500);
    }
}
