//! Recognises the header of a gzip member (RFC 1952).

/// The two identification bytes and the deflate method.
pub const MAGIC: &[u8] = b"\x1f\x8b\x08";
/// The length of the fixed part of a member's header.
pub const HEADER_LEN: usize = 10;

/// Returns the offset of the first probable member header. It may be a false positive: a member can contain another
/// one as stored data.
pub fn find_header(bytes: &[u8]) -> Option<usize> {
    memchr::memmem::find_iter(bytes, MAGIC).find(|&offset| match bytes.get(offset..offset + HEADER_LEN) {
        Some(&[_, _, _, flags, _, _, _, _, extra_flags, operating_system]) => {
            flags < 0x20 && extra_flags <= 4 && (operating_system <= 19 || operating_system == 255)
        }
        _ => false,
    })
}
