//! The ZIP container of XLSX, ODS, DOCX and PPTX files.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufReader, Read};

use anyhow::{Result, bail, ensure};
use flate2::read::DeflateDecoder;
use rawzip::{CompressionMethod, FileReader, ZipArchive, ZipArchiveEntryWayfinder};

use super::output::ExtractionError;
use crate::formats::source_format::SourceFormat;
use crate::text::decode_utf8_lossy;

const ODS_MEDIA_TYPE: &[u8] = b"application/vnd.oasis.opendocument.spreadsheet";

pub struct Package {
    archive: ZipArchive<FileReader>,
    members: BTreeMap<String, Member>,
}

struct Member {
    location: ZipArchiveEntryWayfinder,
    is_deflated: bool,
    declared_bytes: u64,
}

impl Package {
    pub fn open(file: &File) -> Result<Self> {
        let mut buffer = vec![0; rawzip::RECOMMENDED_BUFFER_SIZE];
        let archive = ZipArchive::from_file(file.try_clone()?, &mut buffer)?;
        let (mut entries, mut members) = (archive.entries(&mut buffer), BTreeMap::new());
        while let Some(entry) = entries.next_entry()? {
            let member = Member {
                location: entry.wayfinder(),
                is_deflated: entry.compression_method() == CompressionMethod::DEFLATE,
                declared_bytes: entry.uncompressed_size_hint(),
            };
            members.insert(decode_utf8_lossy(entry.file_path().as_ref()).replace('\\', "/"), member);
        }
        Ok(Self { archive, members })
    }

    pub fn detect_format(&self) -> Result<SourceFormat> {
        let has_member = |prefix: &str| self.iter_names().any(|name| name.starts_with(prefix));
        let mut media_type = Vec::new();
        if self.members.contains_key("mimetype") {
            self.read_member("mimetype", |reader| Ok(reader.take(100).read_to_end(&mut media_type)?))?;
        }
        Ok(match () {
            _ if media_type.starts_with(ODS_MEDIA_TYPE) => SourceFormat::Ods,
            _ if has_member("xl/workbook.xml") => SourceFormat::Xlsx,
            _ if has_member("word/document") => SourceFormat::Docx,
            _ if has_member("ppt/presentation.xml") => SourceFormat::Pptx,
            _ => bail!(ExtractionError::NotApplicable),
        })
    }

    pub fn iter_names(&self) -> impl Iterator<Item = &str> {
        self.members.keys().map(String::as_str)
    }

    /// Returns the declared size of the members that a parser may read.
    pub fn sum_xml_bytes(&self) -> u64 {
        let xml_members = self.members.iter().filter(|(name, _)| name.ends_with(".xml") || name.ends_with(".rels"));
        xml_members.map(|(_, member)| member.declared_bytes).fold(0, u64::saturating_add)
    }

    /// Passes the content of a member, up to its declared size, to `read`. `name` must be a member's.
    pub fn read_member<T>(&self, name: &str, read: impl FnOnce(&mut dyn Read) -> Result<T>) -> Result<T> {
        let member = &self.members[name];
        let entry = self.archive.get_entry(member.location)?;
        let data: Box<dyn Read> = match member.is_deflated {
            true => Box::new(DeflateDecoder::new(entry.reader())),
            false => Box::new(BufReader::new(entry.reader())),
        };
        let mut content = entry.verifying_reader(data).take(member.declared_bytes.saturating_add(1));
        let result = read(&mut content);
        ensure!(content.limit() > 0, "{name} is larger than its declared size");
        result
    }
}
