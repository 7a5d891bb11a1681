//! Appends JSON strings, arrays and objects directly to a byte buffer, with SIMD escaping. Used on the hot path.
//! Also compares parsed values.

use serde_json::Value;

/// The escaper reserves six times its input, so long texts are escaped in parts of this size.
const ESCAPE_STEP_BYTES: usize = 128 << 10;

pub fn write_string(output: &mut Vec<u8>, text: &str) {
    let (first, rest) = text.split_at(text.floor_char_boundary(ESCAPE_STEP_BYTES));
    json_escape_simd::escape_into(first, output);
    extend_string(output, rest);
}

/// Appends `text` to the JSON string at the end of `output`.
pub fn extend_string(output: &mut Vec<u8>, mut text: &str) {
    while !text.is_empty() {
        let (part, rest) = text.split_at(text.floor_char_boundary(ESCAPE_STEP_BYTES));
        // The escaper always writes quotes. The opening one overwrites the byte at `splice_offset`, which is restored.
        let splice_offset = output.len() - 2;
        let overwritten_byte = output[splice_offset];
        output.truncate(splice_offset);
        json_escape_simd::escape_into(part, output);
        output[splice_offset] = overwritten_byte;
        text = rest;
    }
}

pub fn write_string_array<T: AsRef<str>>(output: &mut Vec<u8>, texts: impl IntoIterator<Item = T>) {
    output.push(b'[');
    for (index, text) in texts.into_iter().enumerate() {
        if index > 0 {
            output.push(b',');
        }
        write_string(output, text.as_ref());
    }
    output.push(b']');
}

/// Writes one JSON object. After each key, the caller appends the value to the returned buffer.
pub struct ObjectWriter<'a> {
    output: &'a mut Vec<u8>,
    is_empty: bool,
}

impl<'a> ObjectWriter<'a> {
    pub fn open(output: &'a mut Vec<u8>) -> Self {
        output.push(b'{');
        Self { output, is_empty: true }
    }

    /// `name` must not need escaping.
    #[inline]
    pub fn write_key(&mut self, name: &'static str) -> &mut Vec<u8> {
        self.write_separator();
        self.output.push(b'"');
        self.output.extend_from_slice(name.as_bytes());
        self.output.extend_from_slice(b"\":");
        self.output
    }

    /// For a `name` that comes from the input.
    pub fn write_escaped_key(&mut self, name: &str) -> &mut Vec<u8> {
        self.write_separator();
        write_string(self.output, name);
        self.output.push(b':');
        self.output
    }

    pub fn close(self) {
        self.output.push(b'}');
    }

    fn write_separator(&mut self) {
        if !std::mem::take(&mut self.is_empty) {
            self.output.push(b',');
        }
    }
}

/// Returns the name and both values of the first member in which two JSON values differ.
pub fn find_difference(name: &str, left: &Value, right: &Value) -> Option<(String, Value, Value)> {
    match (left, right) {
        (Value::Object(left_members), Value::Object(right_members)) => left_members
            .keys()
            .chain(right_members.keys())
            .find_map(|key| find_difference(key, &left[key], &right[key])),
        _ => (left != right).then(|| (name.into(), left.clone(), right.clone())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::decode_utf8_lossy;

    #[test]
    fn text_longer_than_the_escape_step_is_one_string() {
        let long_text = "\"для\\\n的".repeat(ESCAPE_STEP_BYTES / 3);
        let mut output = Vec::new();
        write_string(&mut output, "");
        extend_string(&mut output, &long_text);
        extend_string(&mut output, "\"");
        assert_eq!(serde_json::from_slice::<String>(&output).unwrap(), long_text + "\"");
    }

    /// The escaper reads whole vectors, also past the end of a text if they stay within its page.
    #[test]
    #[expect(unsafe_code, reason = "maps a file without the SIGBUS handler of MappedRegion")]
    fn text_at_the_end_of_a_mapped_file_is_escaped_without_a_fault() {
        const FILE_LEN: usize = 64 << 10;
        let mut file = tempfile::tempfile().unwrap();
        std::io::Write::write_all(&mut file, &b"word \"\n\\".repeat(FILE_LEN / 8)).unwrap();
        // SAFETY: the file has no name, so nothing changes it. A read past its end raises SIGBUS.
        let map = unsafe { memmap2::MmapOptions::new().len(2 * FILE_LEN).map(&file) }.unwrap();
        for (end, text_len) in (FILE_LEN - 70..=FILE_LEN).flat_map(|end| (0..200).map(move |text_len| (end, text_len)))
        {
            let (text, mut output) = (decode_utf8_lossy(&map[end - text_len..end]), Vec::new());
            write_string(&mut output, &text);
            assert_eq!(output, serde_json::to_vec(&text).unwrap());
        }
    }
}
