//! Reads the members of a gzip or zstd file sequentially, at any member size, and resynchronises after corruption.
//!
//! No byte of a member is returned before its checksum is verified, because one flipped bit can change all text after
//! it. A member that is too large to buffer is therefore spilled to disk or, where that is not possible, inflated twice.
//! A truncated member is valid up to its end.

use std::io::{BufRead, ErrorKind, Read};

use anyhow::Result;

use super::codec::{MemberCodec, MemberDecoder};
use super::header::HEADER_LEN;
use super::spill::{SpillOptions, SpillReader, SpillWriter};
use crate::byte_source::{ByteSource, ByteSourceReader};

const READ_STEP_BYTES: usize = 256 << 10;
/// A member that inflates to more than this is verified first, and then streamed.
const MAX_BUFFERED_MEMBER_BYTES: usize = 8 << 20;
/// After this many consecutive failed members, the bytes that one consumed are not searched again for a header.
/// Otherwise nested false headers would take cubic time.
const MAX_FAILED_MEMBER_COUNT: u32 = 16;

pub enum MemberEvent {
    /// Bytes were appended. `member_offset` is the file offset of the member that starts with them, if one does.
    Bytes {
        member_offset: Option<u64>,
    },
    /// The next bytes do not continue the previous ones.
    Corruption {
        offset: u64,
        reason: &'static str,
    },
    End,
}

#[derive(Clone, Copy, PartialEq)]
enum MemberStatus {
    Valid,
    Truncated,
    Corrupt,
}

/// Where the content of a member is after its verification.
enum MemberContent {
    Buffered,
    Spilled(SpillReader),
    Discarded,
}

enum ReaderState<'a> {
    BetweenMembers,
    ReadingSpill {
        spill: SpillReader,
        member_offset: u64,
        status: MemberStatus,
    },
    /// In the second pass over a verified member.
    Streaming {
        decoder: Box<MemberDecoder<'a, ByteSourceReader<'a>>>,
        member_offset: u64,
    },
    /// The content of a truncated member has been returned, and the truncation is the next event.
    AfterTruncation {
        member_offset: u64,
    },
}

pub struct MemberReader<'a> {
    input: &'a dyn ByteSource,
    codec: MemberCodec<'a>,
    /// Positioned after the current member.
    reader: ByteSourceReader<'a>,
    state: ReaderState<'a>,
    scratch: Vec<u8>,
    spill_options: Option<SpillOptions<'a>>,
    /// The number of failed members since the last valid one.
    failed_member_count: u32,
}

impl<'a> MemberReader<'a> {
    pub fn new(input: &'a dyn ByteSource, codec: MemberCodec<'a>, offset: u64) -> Self {
        Self {
            input,
            codec,
            reader: ByteSourceReader::new(input, offset),
            state: ReaderState::BetweenMembers,
            scratch: vec![0; READ_STEP_BYTES],
            spill_options: None,
            failed_member_count: 0,
        }
    }

    pub fn set_spill_options(&mut self, options: Option<SpillOptions<'a>>) {
        self.spill_options = options;
    }

    /// The file offset up to which the content has been returned. Inside a member, it is approximate.
    pub fn offset(&self) -> u64 {
        match &self.state {
            ReaderState::Streaming { decoder, .. } => decoder.get_ref().offset(),
            ReaderState::ReadingSpill { spill, member_offset, .. } => {
                member_offset + spill.scale_position(self.reader.offset() - member_offset)
            }
            _ => self.reader.offset(),
        }
    }

    pub fn is_between_members(&self) -> bool {
        matches!(self.state, ReaderState::BetweenMembers)
    }

    /// Appends the next inflated bytes to `output`. An error comes from the input, never from corrupt data.
    pub fn read_next(&mut self, output: &mut Vec<u8>) -> Result<MemberEvent> {
        match std::mem::replace(&mut self.state, ReaderState::BetweenMembers) {
            ReaderState::BetweenMembers => self.begin_member(output),
            ReaderState::AfterTruncation { member_offset } => {
                Ok(MemberEvent::Corruption { offset: member_offset, reason: self.codec.get_reasons().truncated })
            }
            ReaderState::ReadingSpill { mut spill, member_offset, status } => {
                if spill.read_next(output, READ_STEP_BYTES)? {
                    self.state = ReaderState::ReadingSpill { spill, member_offset, status };
                } else if status == MemberStatus::Truncated {
                    self.state = ReaderState::AfterTruncation { member_offset };
                }
                Ok(MemberEvent::Bytes { member_offset: None })
            }
            ReaderState::Streaming { mut decoder, member_offset } => {
                let result = decoder.read(&mut self.scratch);
                decoder.get_mut().check_source()?;
                match result {
                    Ok(0) => {}
                    Ok(read_len) => {
                        output.extend_from_slice(&self.scratch[..read_len]);
                        self.state = ReaderState::Streaming { decoder, member_offset };
                    }
                    Err(_) => self.state = ReaderState::AfterTruncation { member_offset },
                }
                Ok(MemberEvent::Bytes { member_offset: None })
            }
        }
    }

    fn begin_member(&mut self, output: &mut Vec<u8>) -> Result<MemberEvent> {
        let first_byte = loop {
            // Tape blocks and some copy tools pad with zeros.
            let bytes = self.reader.peek()?;
            match bytes.iter().take_while(|&&byte| byte == 0).count() {
                0 if bytes.is_empty() => return Ok(MemberEvent::End),
                0 => break bytes[0],
                zero_count => self.reader.consume(zero_count),
            }
        };
        let member_offset = self.reader.offset();
        if !self.codec.may_start_with(first_byte) {
            return self.skip_corruption(member_offset, self.codec.get_reasons().missing_header);
        }
        let initial_len = output.len();
        let (status, content) = self.verify_member(output)?;
        if status == MemberStatus::Corrupt
            || (status == MemberStatus::Truncated && self.has_overrun_members(member_offset)?)
        {
            output.truncate(initial_len);
            return self.skip_corruption(member_offset, self.codec.get_reasons().corrupt);
        }
        self.failed_member_count = 0;
        self.state = match content {
            MemberContent::Buffered if status == MemberStatus::Valid => ReaderState::BetweenMembers,
            MemberContent::Buffered => ReaderState::AfterTruncation { member_offset },
            MemberContent::Spilled(spill) => ReaderState::ReadingSpill { spill, member_offset, status },
            MemberContent::Discarded => {
                let decoder = Box::new(self.codec.open_decoder(ByteSourceReader::new(self.input, member_offset))?);
                ReaderState::Streaming { decoder, member_offset }
            }
        };
        Ok(MemberEvent::Bytes { member_offset: Some(member_offset) })
    }

    /// Inflates one member to its end. Appends its content to `output` only if that is `MemberContent::Buffered`.
    fn verify_member(&mut self, output: &mut Vec<u8>) -> Result<(MemberStatus, MemberContent)> {
        let mut decoder = self.codec.open_decoder(&mut self.reader)?;
        let (initial_len, mut is_buffered, mut spill) = (output.len(), true, None);
        let status = loop {
            match decoder.read(&mut self.scratch) {
                Ok(0) => break MemberStatus::Valid,
                Ok(read_len) if is_buffered && output.len() - initial_len + read_len <= MAX_BUFFERED_MEMBER_BYTES => {
                    output.extend_from_slice(&self.scratch[..read_len]);
                }
                Ok(read_len) => {
                    if std::mem::take(&mut is_buffered) {
                        spill = self.spill_options.and_then(SpillWriter::start).and_then(|spill| {
                            output[initial_len..].chunks(READ_STEP_BYTES).try_fold(spill, SpillWriter::append_bytes)
                        });
                        output.truncate(initial_len);
                    }
                    spill = spill.and_then(|spill| spill.append_bytes(&self.scratch[..read_len]));
                }
                Err(error) if error.kind() == ErrorKind::UnexpectedEof => break MemberStatus::Truncated,
                Err(_) => break MemberStatus::Corrupt,
            }
        };
        drop(decoder);
        self.reader.check_source()?;
        let content = match spill.and_then(SpillWriter::into_reader) {
            Some(spill) => MemberContent::Spilled(spill),
            None if is_buffered => MemberContent::Buffered,
            None => MemberContent::Discarded,
        };
        Ok((status, content))
    }

    /// Returns whether a valid member ends exactly where the failed one at `member_offset` seemed to end. If so, the
    /// failed one was truncated earlier, and its decoder consumed the following members. Members that it only contains
    /// as stored data would be followed by its trailer.
    fn has_overrun_members(&self, member_offset: u64) -> Result<bool> {
        let end_offset = self.reader.offset();
        let mut probe =
            MemberReader::new(self.input, self.codec, find_next_header(self.input, self.codec, member_offset + 1)?);
        while probe.reader.offset() < end_offset {
            let candidate_offset = probe.reader.offset();
            if probe.verify_member(&mut Vec::new())?.0 != MemberStatus::Valid {
                probe.seek_next_header(candidate_offset)?;
            } else if probe.reader.offset() == end_offset {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn skip_corruption(&mut self, member_offset: u64, reason: &'static str) -> Result<MemberEvent> {
        // If only the checksum failed, the reader is already at the next member, after any nested ones.
        let end_offset = self.reader.offset();
        let is_at_header = end_offset > member_offset
            && self.codec.find_header(&self.input.read_window(end_offset, HEADER_LEN)?) == Some(0);
        if !is_at_header || self.has_overrun_members(member_offset)? {
            self.seek_next_header(member_offset)?;
        }
        Ok(MemberEvent::Corruption { offset: member_offset, reason })
    }

    /// Moves to the next probable member after the one that has just failed at `failed_offset`.
    fn seek_next_header(&mut self, failed_offset: u64) -> Result<()> {
        self.failed_member_count += 1;
        let min_offset = if self.failed_member_count > MAX_FAILED_MEMBER_COUNT { self.reader.offset() } else { 0 };
        self.reader = ByteSourceReader::new(
            self.input,
            find_next_header(self.input, self.codec, min_offset.max(failed_offset + 1))?,
        );
        Ok(())
    }
}

/// Returns the offset of the first probable member at or after `offset`, or the end of `input`.
fn find_next_header(input: &dyn ByteSource, codec: MemberCodec, mut offset: u64) -> Result<u64> {
    loop {
        let window = input.read_window(offset, READ_STEP_BYTES)?;
        match codec.find_header(&window) {
            Some(header_offset) => return Ok(offset + header_offset as u64),
            None if window.len() < READ_STEP_BYTES => return Ok(offset + window.len() as u64),
            None => offset += (READ_STEP_BYTES - HEADER_LEN) as u64,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::gzip::compress;

    /// Returns the content, the reasons of all corruption, and whether a spill was read.
    fn read_members(input: &dyn ByteSource, options: Option<SpillOptions>) -> (Vec<u8>, Vec<&'static str>, bool) {
        let mut members = MemberReader::new(input, MemberCodec::Gzip, 0);
        members.set_spill_options(options);
        let (mut content, mut reasons, mut has_spilled) = (Vec::new(), Vec::new(), false);
        loop {
            let previous_offset = members.offset();
            match members.read_next(&mut content).unwrap() {
                MemberEvent::End => return (content, reasons, has_spilled),
                MemberEvent::Corruption { reason, .. } => reasons.push(reason),
                MemberEvent::Bytes { .. } => has_spilled |= matches!(members.state, ReaderState::ReadingSpill { .. }),
            }
            assert!(members.offset() >= previous_offset);
        }
    }

    #[test]
    fn large_member_gives_the_same_events_with_a_spill_and_where_it_cannot_be_spilled() {
        let text = (0..1000).map(|number| format!("{number:10000}")).collect::<String>().into_bytes();
        let (member, next_member) = (compress(&text), compress(b"next"));
        let mut corrupt_member = member.clone();
        corrupt_member[member.len() - 8] ^= 1;
        let directory = tempfile::tempdir().unwrap();
        let options = SpillOptions { directory: directory.path(), max_bytes: u64::MAX };
        for (input, expected_lengths, expected_reason_count) in [
            ([&member[..], &next_member].concat(), text.len() + 4..text.len() + 5, 0),
            (member[..member.len() - 500].to_vec(), MAX_BUFFERED_MEMBER_BYTES..text.len(), 1),
            ([&corrupt_member[..], &next_member].concat(), 4..5, 1),
        ] {
            let (content, reasons, _) = read_members(&input, None);
            assert!(expected_lengths.contains(&content.len()) && reasons.len() == expected_reason_count);
            for (options, is_spill_expected) in [
                (options, content != b"next"),
                (SpillOptions { max_bytes: 9 << 20, ..options }, false),
                (SpillOptions { directory: Path::new("/nonexistent"), ..options }, false),
            ] {
                assert!(read_members(&input, Some(options)) == (content.clone(), reasons.clone(), is_spill_expected));
            }
        }
    }
}
