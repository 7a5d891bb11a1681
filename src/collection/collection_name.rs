//! The value of `--collection`, which may be Common Crawl's own name of a crawl, such as `CC-MAIN-2024-33`.

use std::str::FromStr;

use super::definition::Collection;
use crate::warc::ArchiveKind;

#[derive(Clone)]
pub enum CollectionName {
    Complete(Collection),
    /// Does not say whether the WARC or the WET files are meant.
    Crawl {
        warc: Collection,
        wet: Collection,
    },
}

impl CollectionName {
    /// `kind` selects the files of a crawl.
    pub fn resolve(self, kind: Option<ArchiveKind>) -> Result<Collection, String> {
        match (self, kind) {
            (Self::Complete(collection), _)
            | (Self::Crawl { warc: collection, .. }, Some(ArchiveKind::Warc))
            | (Self::Crawl { wet: collection, .. }, Some(ArchiveKind::Wet)) => Ok(collection),
            (Self::Crawl { warc, wet }, _) => Err(format!(
                "a CC-MAIN crawl has both WARC and WET files; select them with --mapping cc-page, cc-warc or cc-wet, \
                 or use --collection {warc} or {wet}"
            )),
        }
    }
}

impl FromStr for CollectionName {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let lower_case_name = name.to_ascii_lowercase();
        let crawl = lower_case_name.strip_prefix("cc-main-").and_then(|date| {
            let parse = |kind| format!("cc-{kind}{date}").parse().ok();
            Some(Self::Crawl { warc: parse("warc")?, wet: parse("wet")? })
        });
        crawl.map_or_else(|| name.parse().map(Self::Complete), Ok)
    }
}
