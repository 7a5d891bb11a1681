//! A parsed WARC record, which borrows its input, and the names of the known header fields.

use std::borrow::Cow;

use super::header_fields::{HeaderFields, unfold, unfold_uri};

macro_rules! define_fields {
    ($($variant:ident $name:literal)*) => {
        /// The named fields of the standard, and the extensions that Common Crawl writes.
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub enum HeaderField { $($variant),* }

        impl HeaderField {
            pub(super) const COUNT: usize = [$($name),*].len();

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name),* }
            }

            #[inline]
            pub fn from_name(name: &[u8]) -> Option<Self> {
                // Nearly every writer uses the standard's spelling, and exact comparisons are cheaper.
                $(if name == $name.as_bytes() { return Some(Self::$variant); })*
                [$(Self::$variant),*].into_iter().find(|field| name.eq_ignore_ascii_case(field.name().as_bytes()))
            }
        }
    };
}

define_fields! {
    Type "WARC-Type"
    RecordId "WARC-Record-ID"
    Date "WARC-Date"
    ContentLength "Content-Length"
    ContentType "Content-Type"
    TargetUri "WARC-Target-URI"
    RefersTo "WARC-Refers-To"
    BlockDigest "WARC-Block-Digest"
    PayloadDigest "WARC-Payload-Digest"
    IdentifiedContentLanguage "WARC-Identified-Content-Language"
    IdentifiedPayloadType "WARC-Identified-Payload-Type"
    WarcinfoId "WARC-Warcinfo-ID"
    ConcurrentTo "WARC-Concurrent-To"
    IpAddress "WARC-IP-Address"
    Truncated "WARC-Truncated"
    Protocol "WARC-Protocol"
    CipherSuite "WARC-Cipher-Suite"
    Filename "WARC-Filename"
    Profile "WARC-Profile"
    RefersToTargetUri "WARC-Refers-To-Target-URI"
    RefersToDate "WARC-Refers-To-Date"
    SegmentNumber "WARC-Segment-Number"
    SegmentOriginId "WARC-Segment-Origin-ID"
    SegmentTotalLength "WARC-Segment-Total-Length"
}

pub struct Record<'a> {
    /// The first line, such as `WARC/1.0`.
    pub version: &'a [u8],
    pub block: &'a [u8],
    /// The header lines after the version line, including the empty line.
    pub header: &'a [u8],
    /// Indexed by `HeaderField`. Empty if the field is absent.
    pub(super) first_values: [&'a [u8]; HeaderField::COUNT],
    /// A bit for each field that occurs more than once.
    pub(super) repeated_mask: u32,
}

impl<'a> Record<'a> {
    /// Returns the field's first value, unless it is absent or empty.
    pub fn get(&self, field: HeaderField) -> Option<Cow<'a, str>> {
        Some(self.first_values[field as usize]).filter(|value| !value.is_empty()).map(unfold)
    }

    pub fn is_repeated(&self, field: HeaderField) -> bool {
        self.repeated_mask & (1 << field as u32) != 0
    }

    /// Returns all non-empty values of `field`.
    pub fn get_all(&self, field: HeaderField) -> impl Iterator<Item = Cow<'a, str>> {
        self.iter_headers()
            .filter(move |(name, value)| !value.is_empty() && name.eq_ignore_ascii_case(field.name().as_bytes()))
            .map(|(_, value)| unfold(value))
    }

    /// Returns the unmodified name and value of each header.
    pub fn iter_headers(&self) -> impl Iterator<Item = (&'a [u8], &'a [u8])> + use<'a> {
        HeaderFields::new(self.header).filter(|(name, _)| !name.is_empty())
    }

    pub fn is_type(&self, name: &str) -> bool {
        self.first_values[HeaderField::Type as usize].eq_ignore_ascii_case(name.as_bytes())
    }

    /// The target URI without the angle brackets that the WARC 1.0 grammar requires and wget writes.
    pub fn get_target_uri(&self) -> Option<Cow<'a, str>> {
        let value = self.first_values[HeaderField::TargetUri as usize];
        let unbracketed = value.strip_prefix(b"<").and_then(|rest| rest.strip_suffix(b">")).unwrap_or(value);
        (!unbracketed.is_empty()).then(|| unfold_uri(unbracketed))
    }
}
