//! Detects and splits a wrapper: a JSON object around an array of objects, such as `{"data": […]}` or a GeoJSON
//! feature collection. Each element becomes an entry. Only envelope members (type, counts, paging) are omitted.

use std::borrow::Cow;

use super::json;
use super::lines::Extent;
use crate::text::decode_utf8_lossy;

/// As in `{"result": {"hits": {"hits": […]}}}`.
const MAX_WRAPPER_DEPTH: usize = 3;
/// A longer value is data, whatever its name.
const MAX_ENVELOPE_VALUE_BYTES: usize = 4 << 10;
const MAX_LISTED_NAMES: usize = 5;

// These lists are in lower case and without punctuation, so `totalcount` also matches `total_count` and `totalCount`.
/// Envelope members if their value is an integer.
const COUNT_NAMES: &str = "count total totalcount totalitems totalresults totalrows totalpages totalfeatures numfound \
    resultcount numbermatched numberreturned odatacount page pages pagesize perpage currentpage limit offset skip \
    start startindex took";
/// Envelope members if their value is a scalar.
const SCALAR_NAMES: &str = "type kind object schema apiversion ok success timedout maxscore hasmore incompleteresults \
    next previous prev cursor nextcursor nextpage nextpagetoken nexttoken nextlink odatanextlink odatacontext scrollid";
/// Envelope members if their value is an object.
const OBJECT_NAMES: &str = "paging pagination pageinfo shards";
/// Envelope members if their value is an object of envelope members.
const CONTAINER_NAMES: &str = "meta metadata info links page";

pub struct Wrapper {
    /// The offset at which [`find_entry_extent`] starts.
    pub start: usize,
    pub note: Option<String>,
}

struct Member<'a> {
    name: &'a [u8],
    /// Truncated if the text ends inside the value.
    value: &'a [u8],
    value_offset: usize,
}

/// Detects a `head` that is one wrapper. `is_complete` is set if `head` is the entire file.
pub fn detect_wrapper(head: &[u8], is_complete: bool) -> Option<Wrapper> {
    let mut start = json::measure_separators(head);
    let text = &head[start..];
    let has_later_value = |object: Extent| object.next + json::measure_separators(&text[object.next..]) < text.len();
    if !text.starts_with(b"{") || json::find_value_extent(text, is_complete).is_some_and(has_later_value) {
        return None;
    }
    let quote_name = |member: &Member| format!("{:?}", decode_utf8_lossy(member.name));
    let mut omitted_names = Vec::new();
    for depth in 1..=MAX_WRAPPER_DEPTH {
        let (envelope, data): (Vec<_>, Vec<_>) = list_members(head, start)?.into_iter().partition(is_envelope_member);
        omitted_names.extend(envelope.iter().map(quote_name));
        let largest = data.iter().max_by_key(|member| member.value.len())?;
        if data.len() == 1 && largest.value.starts_with(b"{") {
            start = largest.value_offset;
            continue;
        }
        // An object with data members of its own is a record, unless it is longer than the sample and has no id.
        let has_id = data.iter().any(|member| matches!(member.name, b"id" | b"_id"));
        if !is_object_array(largest.value) || (data.len() > 1 && (is_complete || has_id || depth > 1)) {
            return None;
        }
        omitted_names.truncate(MAX_LISTED_NAMES);
        let listed = if omitted_names.is_empty() { String::new() } else { format!(" ({})", omitted_names.join(", ")) };
        let note = (!omitted_names.is_empty() || !is_complete).then(|| {
            format!(
                "each element of {} is a document, and the envelope of type, counts and paging{listed} is not indexed; \
                 to index the object as one document, enclose it in [ and ]",
                quote_name(largest)
            )
        });
        return Some(Wrapper { start: 1 + if data.len() == 1 { largest.value_offset } else { start }, note });
    }
    None
}

/// Lists the members of the object at `start`. Returns `None` for invalid JSON.
fn list_members(text: &[u8], start: usize) -> Option<Vec<Member<'_>>> {
    let (mut members, mut offset) = (Vec::new(), start + 1);
    loop {
        offset += json::measure_separators(&text[offset..]);
        if matches!(text.get(offset), None | Some(b'}')) {
            return Some(members);
        }
        let (name, key_length) = parse_key(&text[offset..])?;
        let value_offset = offset + key_length;
        offset = value_offset + measure_value(&text[value_offset..], true)?;
        members.push(Member { name, value: &text[value_offset..offset], value_offset });
    }
}

/// Whether `member` describes the response rather than the data, or has no value.
fn is_envelope_member(member: &Member) -> bool {
    let name: Vec<u8> =
        member.name.iter().filter(|byte| byte.is_ascii_alphanumeric()).map(u8::to_ascii_lowercase).collect();
    let is_listed = |names: &str| names.split(' ').any(|listed| listed.as_bytes() == name);
    match member.value.trim_ascii() {
        value if value.len() > MAX_ENVELOPE_VALUE_BYTES => false,
        b"null" | b"[]" | b"{}" | b"\"\"" => true,
        [b'[', ..] => false,
        object @ [b'{', ..] if is_listed(CONTAINER_NAMES) => {
            list_members(object, 0).is_some_and(|members| members.iter().all(is_envelope_member))
        }
        // Elasticsearch writes `"total": {"value": 9, "relation": "eq"}`.
        object @ [b'{', ..] if name == b"total" => memchr::memmem::find(object, b"\"relation\"").is_some(),
        [b'{', ..] => is_listed(OBJECT_NAMES),
        b"\"ok\"" | b"\"OK\"" | b"\"success\"" | b"200" if name == b"status" => true,
        value => is_listed(SCALAR_NAMES) || (is_listed(COUNT_NAMES) && value.iter().all(u8::is_ascii_digit)),
    }
}

/// Returns the name in `"name": `, and the length up to the value.
fn parse_key(text: &[u8]) -> Option<(&[u8], usize)> {
    let inside = text.strip_prefix(b"\"")?;
    let mut length = 0;
    while *inside.get(length)? != b'"' {
        length += if inside[length] == b'\\' { 2 } else { 1 };
    }
    let value = inside[length + 1..].trim_ascii_start().strip_prefix(b":")?.trim_ascii_start();
    Some((&inside[..length], text.len() - value.len()))
}

fn measure_value(text: &[u8], is_eof: bool) -> Option<usize> {
    let end = json::find_value_extent(text, is_eof)?.end;
    // A scalar's extent includes the brace that closes its object.
    Some(end - usize::from(!text.starts_with(b"{") && text[..end].ends_with(b"}")))
}

/// Also true if `text` ends after the opening bracket, as a split may.
fn is_object_array(text: &[u8]) -> bool {
    text.strip_prefix(b"[").is_some_and(|inside| matches!(inside.trim_ascii_start(), [] | [b'{', ..]))
}

/// Returns the extent of an array element, or of consecutive members of the wrapper. Envelope members, a closing
/// brace and the key of an array of objects have an empty extent, which the caller skips.
pub fn find_entry_extent(text: &[u8], is_eof: bool) -> Option<Extent> {
    if text.starts_with(b"}") {
        return Some(Extent { end: 0, next: 1 });
    }
    let (mut end, mut offset, mut has_data) = (0, 0, false);
    while let Some((name, key_length)) = parse_key(&text[offset..]) {
        let (value_offset, rest) = (offset + key_length, &text[offset + key_length..]);
        if is_object_array(rest) && (is_eof || rest.trim_ascii_end() != b"[") {
            return Some(Extent { end: if has_data { end } else { 0 }, next: value_offset + 1 });
        }
        end = value_offset + measure_value(rest, is_eof)?;
        has_data |= !is_envelope_member(&Member { name, value: &text[value_offset..end], value_offset });
        offset = end + json::measure_separators(&text[end..]);
    }
    if end == 0 {
        return json::find_value_extent(text, is_eof);
    }
    (is_eof || text[offset..].starts_with(b"}")).then_some(Extent { end: if has_data { end } else { 0 }, next: end })
}

/// Encloses an entry of wrapper members in braces, so that it parses as an object. Elements are returned unchanged.
pub fn enclose_members(entry: Cow<'_, str>) -> Cow<'_, str> {
    if parse_key(entry.as_bytes()).is_some() { format!("{{{entry}}}").into() } else { entry }
}
