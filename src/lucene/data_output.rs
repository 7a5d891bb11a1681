//! Lucene's primitive encodings, and the header and footer of its files.

const HEADER_MAGIC: u32 = 0x3fd7_6c17;

/// Fixed-width integers are little-endian.
pub trait DataOutput {
    fn write_vint(&mut self, value: u64);
    fn write_u16(&mut self, value: u16);
    fn write_u32(&mut self, value: u32);
    fn write_u64(&mut self, value: u64);
    /// Writes the low `byte_count` bytes of `value`.
    fn write_uint(&mut self, value: u64, byte_count: usize);
    /// Writes the length and then the bytes. This is also the encoding of a string.
    fn write_bytes(&mut self, bytes: &[u8]);
    fn write_string_map(&mut self, entries: &[(&str, &str)]);
    fn write_codec_header(&mut self, codec_name: &str, version: u32);
    /// The header of a file that belongs to a segment or a commit.
    fn write_index_header(&mut self, codec_name: &str, version: u32, id: u128, suffix: &str);
}

impl DataOutput for Vec<u8> {
    #[inline]
    fn write_vint(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.push(value as u8);
    }

    #[inline]
    fn write_u16(&mut self, value: u16) {
        self.extend_from_slice(&value.to_le_bytes());
    }

    #[inline]
    fn write_u32(&mut self, value: u32) {
        self.extend_from_slice(&value.to_le_bytes());
    }

    #[inline]
    fn write_u64(&mut self, value: u64) {
        self.extend_from_slice(&value.to_le_bytes());
    }

    #[inline]
    fn write_uint(&mut self, value: u64, byte_count: usize) {
        // A fixed-size copy and a truncation are cheaper than a copy of variable size.
        let end = self.len() + byte_count;
        self.write_u64(value);
        self.truncate(end);
    }

    #[inline]
    fn write_bytes(&mut self, bytes: &[u8]) {
        self.write_vint(bytes.len() as u64);
        self.extend_from_slice(bytes);
    }

    fn write_string_map(&mut self, entries: &[(&str, &str)]) {
        self.write_vint(entries.len() as u64);
        for (key, value) in entries {
            self.write_bytes(key.as_bytes());
            self.write_bytes(value.as_bytes());
        }
    }

    fn write_codec_header(&mut self, codec_name: &str, version: u32) {
        self.extend_from_slice(&HEADER_MAGIC.to_be_bytes());
        self.write_bytes(codec_name.as_bytes());
        self.extend_from_slice(&version.to_be_bytes());
    }

    fn write_index_header(&mut self, codec_name: &str, version: u32, id: u128, suffix: &str) {
        self.write_codec_header(codec_name, version);
        self.extend_from_slice(&id.to_be_bytes());
        self.write_bytes(suffix.as_bytes());
    }
}

/// Appends the footer, and returns its checksum. `hasher` has consumed the part of the file that precedes `output`.
pub(super) fn write_footer(output: &mut Vec<u8>, mut hasher: crc32fast::Hasher) -> u32 {
    output.extend_from_slice(&(!HEADER_MAGIC).to_be_bytes());
    output.write_u32(0);
    hasher.update(output);
    let checksum = hasher.finalize();
    output.extend_from_slice(&u64::from(checksum).to_be_bytes());
    checksum
}

/// Returns `body` between a codec header and a footer.
pub fn frame_with_checksum(codec_name: &str, version: u32, body: &[u8]) -> Vec<u8> {
    let mut output = Vec::new();
    output.write_codec_header(codec_name, version);
    output.extend_from_slice(body);
    write_footer(&mut output, crc32fast::Hasher::new());
    output
}

#[inline]
pub(super) fn encode_zigzag(value: i64) -> u64 {
    ((value << 1) ^ (value >> 63)) as u64
}

/// Returns the number of bytes that `value` needs, at least 1.
#[inline]
pub(super) fn count_significant_bytes(value: u64) -> usize {
    (value | 1).ilog2() as usize / 8 + 1
}

#[inline]
pub fn count_common_prefix(left: &[u8], right: &[u8]) -> usize {
    left.iter().zip(right).take_while(|(left, right)| left == right).count()
}

/// Lucene writes segment numbers in base 36, and the node writes checksums so.
pub fn format_base36(value: u64) -> String {
    let prefix = if value < 36 { String::new() } else { format_base36(value / 36) };
    prefix + &char::from_digit((value % 36) as u32, 36).expect("the digit is below the radix").to_string()
}
