//! Converts ids and field values to terms: bytes that the node would index, and that sort as the values do.

use std::net::IpAddr;

use anyhow::{Result, ensure};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jiff::civil::{DateTime, date};

use super::schema::FieldType;
use crate::lucene::MAX_TERM_BYTES;

/// The first byte of an id that is escaped base64, decimal digits, or UTF-8.
const BASE64_ESCAPE: u8 = 0xfd;
const DECIMAL_MARKER: u8 = 0xfe;
const UTF8_MARKER: u8 = 0xff;

/// Appends the term of a value. Returns false if the value is ignored. A text field has tokens instead.
pub fn encode_term(field_type: FieldType, value: &str, term: &mut Vec<u8>) -> Result<bool> {
    match field_type {
        FieldType::Id => encode_id(value, term),
        FieldType::Keyword { max_length } if value.len() > max_length && value.encode_utf16().count() > max_length => {
            return Ok(false);
        }
        FieldType::Keyword { .. } | FieldType::Text => {
            ensure!(value.len() <= MAX_TERM_BYTES, "the value exceeds {MAX_TERM_BYTES} bytes");
            term.extend_from_slice(value.as_bytes());
        }
        FieldType::Long => term.extend(encode_long(value.parse()?)),
        FieldType::Date => term.extend(encode_long(parse_epoch_milliseconds(value)?)),
        FieldType::Ip => term.extend(match value.parse()? {
            IpAddr::V4(address) => address.to_ipv6_mapped().octets(),
            IpAddr::V6(address) => address.octets(),
        }),
    }
    Ok(true)
}

pub fn encode_long(value: i64) -> [u8; 8] {
    (value ^ i64::MIN).to_be_bytes()
}

pub fn decode_long(term: &[u8]) -> i64 {
    i64::from_be_bytes(term.try_into().expect("a long has 8 bytes")) ^ i64::MIN
}

fn encode_id(id: &str, term: &mut Vec<u8>) {
    if id.bytes().all(|byte| byte.is_ascii_digit()) {
        term.push(DECIMAL_MARKER);
        term.extend(id.as_bytes().chunks(2).map(|pair| pair[0] << 4 | pair.get(1).map_or(0xf, |digit| digit & 0xf)));
    } else if let Ok(bytes) = BASE64_URL_SAFE_NO_PAD.decode(id) {
        term.extend((bytes[0] >= BASE64_ESCAPE).then_some(BASE64_ESCAPE));
        term.extend(bytes);
    } else {
        term.push(UTF8_MARKER);
        term.extend_from_slice(id.as_bytes());
    }
}

/// Parses the dates that documents contain: a year, a month, a day, or a time in UTC.
fn parse_epoch_milliseconds(text: &str) -> Result<i64> {
    let time: DateTime = match "0000-01-01".get(text.len()..) {
        Some(padding) => format!("{text}{padding}").parse()?,
        None => text.trim_end_matches('Z').parse()?,
    };
    Ok(time.duration_since(date(1970, 1, 1).into()).as_nanos().div_euclid(1_000_000) as i64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_use_the_first_encoding_that_fits() {
        let cases: [(&str, &[u8]); 5] = [
            ("123", b"\xfe\x12\x3f"),
            ("_w", b"\xfd\xff"),
            ("YWJj", b"abc"),
            // The unused bits of the last character are not zero.
            ("_x", b"\xff_x"),
            ("é", b"\xff\xc3\xa9"),
        ];
        for (id, expected) in cases {
            let mut term = Vec::new();
            encode_id(id, &mut term);
            assert_eq!(term, expected, "{id}");
        }
    }

    #[test]
    fn dates_are_rounded_down_to_milliseconds() {
        let dates = ["1970", "1970-02", "1970-01-02", "1970-01-01T00:00:01.0019Z", "1969-12-31T23:59:59.9999Z"];
        let milliseconds = dates.map(|text| parse_epoch_milliseconds(text).unwrap());
        assert_eq!(milliseconds, [0, 31 * 86_400_000, 86_400_000, 1001, -1]);
    }
}
