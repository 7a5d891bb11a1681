//! Static descriptors of the document fields, and [`FieldVisitor`], which separates a field's value from its encoding.

use std::borrow::Cow;

/// A field of a definition in `mappings/`, or one that `autoindex` adds.
///
/// The discriminant is the field's number. It is not stored.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DocumentField {
    RecordId,
    WarcType,
    Version,
    Date,
    ContentType,
    ContentLength,
    TargetUri,
    BlockDigest,
    RefersTo,
    IdentifiedContentLanguage,
    IpAddress,
    PayloadDigest,
    IdentifiedPayloadType,
    Truncated,
    ConcurrentTo,
    WarcinfoId,
    Protocol,
    CipherSuite,
    Filename,
    Content,
    Title,
    Description,
    Host,
    Domain,
    PublicSuffix,
    Status,
    Mime,
    Language,
    SourcePath,
    SourceOffset,
}

impl DocumentField {
    /// The name in the mapping. It needs no JSON escaping.
    #[inline]
    pub const fn name(self) -> &'static str {
        match self {
            Self::RecordId => "record_id",
            Self::WarcType => "warc_type",
            Self::Version => "version",
            Self::Date => "date",
            Self::ContentType => "content_type",
            Self::ContentLength => "content_length",
            Self::TargetUri => "target_uri",
            Self::BlockDigest => "block_digest",
            Self::RefersTo => "refers_to",
            Self::IdentifiedContentLanguage => "identified_content_language",
            Self::IpAddress => "ip_address",
            Self::PayloadDigest => "payload_digest",
            Self::IdentifiedPayloadType => "identified_payload_type",
            Self::Truncated => "truncated",
            Self::ConcurrentTo => "concurrent_to",
            Self::WarcinfoId => "warcinfo_id",
            Self::Protocol => "protocol",
            Self::CipherSuite => "cipher_suite",
            Self::Filename => "filename",
            Self::Content => "content",
            Self::Title => "title",
            Self::Description => "description",
            Self::Host => "host",
            Self::Domain => "domain",
            Self::PublicSuffix => "public_suffix",
            Self::Status => "status",
            Self::Mime => "mime",
            Self::Language => "language",
            Self::SourcePath => "ax_path",
            Self::SourceOffset => "ax_offset",
        }
    }
}

/// Receives the fields of one document, in order, each at most once.
///
/// The method that is called is the field's type in the mapping. Values are borrowed from the record, and are valid
/// for that type.
pub trait FieldVisitor {
    fn visit_keyword(&mut self, field: DocumentField, value: &str);

    /// A multi-valued keyword field. `values` may be empty.
    fn visit_keywords<'a>(&mut self, field: DocumentField, values: impl Iterator<Item = Cow<'a, str>>);

    /// The value is the concatenation of `parts`, which are passed separately to avoid a copy.
    fn visit_text(&mut self, field: DocumentField, parts: &[&str]);

    fn visit_long(&mut self, field: DocumentField, value: u64);

    /// `value` is in the `strict_date_optional_time` format.
    fn visit_date(&mut self, field: DocumentField, value: &str);

    /// `value` is an IPv4 or IPv6 address, as the record spells it.
    fn visit_ip(&mut self, field: DocumentField, value: &str);
}

/// The location of a record in a directory that `autoindex` reads.
#[derive(Clone, Copy)]
pub struct Origin<'a> {
    pub path: &'a str,
    pub offset: u64,
}

impl Origin<'_> {
    pub(super) fn visit_fields(self, visitor: &mut impl FieldVisitor) {
        visitor.visit_keyword(DocumentField::SourcePath, self.path);
        visitor.visit_long(DocumentField::SourceOffset, self.offset);
    }
}
