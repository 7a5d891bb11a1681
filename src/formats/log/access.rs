//! Parses the Common Log Format and the Combined Log Format of web servers.

use std::net::IpAddr;

use super::tokens::{push_member, skip_spaces, split_quoted, split_word};
use crate::formats::entry::{Members, Value};

/// Appends the fields of `entry` to `members` and returns the remaining text, or `None` if the format does not match.
pub fn parse_fields<'a>(entry: &'a str, members: &mut Members<'a>) -> Option<&'a str> {
    let (first, rest) = split_word(entry);
    // Apache's `vhost_combined` puts `host:port` first.
    let has_host = !rest.starts_with('-') && split_word(rest).0.parse::<IpAddr>().is_ok();
    let (host, (client, rest)) = if has_host { (first, split_word(rest)) } else { ("", (first, rest)) };
    let (identity, rest) = split_word(rest);
    let bracket_offset = memchr::memchr(b'[', rest.as_bytes())?;
    let (timestamp, after) = rest[bracket_offset + 1..].split_once(']')?;
    let (request, after) = split_quoted(skip_spaces(after))?;
    let (status, after) = split_word(after);
    let (bytes, mut after) = split_word(after);
    if status.len() != 3 || !status.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    push_member(members, "timestamp", timestamp, Value::Cell);
    push_member(members, "host", host, Value::String);
    push_member(members, "client", client, Value::String);
    push_member(members, "identity", identity, Value::String);
    push_member(members, "user", rest[..bracket_offset].trim_ascii_end(), Value::String);
    let (method, target) = split_word(request);
    match target.rsplit_once(' ') {
        Some((path, protocol)) if protocol.starts_with("HTTP/") => {
            push_member(members, "method", method, Value::String);
            push_member(members, "path", path, Value::String);
            push_member(members, "protocol", protocol, Value::String);
        }
        _ => push_member(members, "request", request, Value::String),
    }
    push_member(members, "status", status, Value::Cell);
    push_member(members, "bytes", bytes, Value::Cell);
    for name in ["referrer", "user_agent"] {
        if let Some((value, rest)) = split_quoted(after) {
            push_member(members, name, value, Value::String);
            after = rest;
        }
    }
    Some(after)
}
