//! The codecs that can be written, and the parameters in which they differ.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Codec {
    Lucene103,
    Lucene104,
}

impl Codec {
    /// The name of both the codec and its postings format.
    pub fn name(self) -> &'static str {
        match self {
            Self::Lucene103 => "Lucene103",
            Self::Lucene104 => "Lucene104",
        }
    }

    /// The first Lucene release with this codec, as major, minor and patch. Segments declare it as their version.
    pub fn lucene_version(self) -> [u32; 3] {
        match self {
            Self::Lucene103 => [10, 3, 0],
            Self::Lucene104 => [10, 4, 0],
        }
    }

    /// The number of documents or positions in a packed block of postings.
    pub(super) fn block_len(self) -> usize {
        match self {
            Self::Lucene103 => 128,
            Self::Lucene104 => 256,
        }
    }

    /// The largest bit widths at which document deltas are packed in lanes of 8 and of 16 bits.
    pub(super) fn delta_lane_limits(self) -> [u32; 2] {
        match self {
            Self::Lucene103 => [3, 10],
            Self::Lucene104 => [8, 16],
        }
    }
}
