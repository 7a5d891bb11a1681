//! The first stage of the vectorized tokenizer: lowercases a chunk and assigns a kind to each byte.
//!
//! ASCII, lowercase Cyrillic and common Han are handled 64 bytes at a time, other characters by one table lookup each,
//! and the few that remain `UNRESOLVED` by examining their neighbors.

use std::sync::LazyLock;

use fearless_simd::prelude::*;
use fearless_simd::{mask8x64, u8x16, u8x64};

use super::byte_kind::{self as kind, get_context_free_kind, get_continuation_kind};
use super::character_class::CharacterClass;
use super::character_table::{CHARACTER_TABLE, CharacterTable};
use super::offset_list::{MAX_CHUNK_LENGTH, OffsetList, WINDOW_LENGTH, iter_offsets};

/// Index in `Classifier::kinds` of the chunk's first byte. The kinds before it are `NONE`.
pub const KINDS_START: usize = WINDOW_LENGTH;
const KINDS_LENGTH: usize = KINDS_START + MAX_CHUNK_LENGTH + 2 * WINDOW_LENGTH;

/// The ASCII punctuation that can occur in a word, and its kinds. Both are indexed by the character's low four bits,
/// which are distinct.
const PUNCTUATION: ([u8; 16], [u8; 16]) = {
    let entries = [
        (b'\'', kind::MID_LETTER | kind::MID_NUMBER),
        (b'.', kind::MID_LETTER | kind::MID_NUMBER),
        (b':', kind::MID_LETTER),
        (b',', kind::MID_NUMBER),
        (b';', kind::MID_NUMBER),
        (b'_', kind::CONNECTOR),
    ];
    let (mut characters, mut kinds) = ([0; 16], [kind::NONE; 16]);
    let mut index = 0;
    while index < entries.len() {
        let slot = (entries[index].0 & 0x0F) as usize;
        (characters[slot], kinds[slot]) = entries[index];
        index += 1;
    }
    (characters, kinds)
};

static MULTIBYTE_TABLE: LazyLock<MultibyteTable> = LazyLock::new(MultibyteTable::build);

struct MultibyteTable {
    /// By `get_two_byte_index`: the two bytes of the lowercase form, then their two kinds.
    two_byte_entries: Box<[[u8; 4]; 1 << 13]>,
    /// By `get_longer_index`: the kind of the first byte. Uppercase letters and four-byte characters are `UNRESOLVED`.
    longer_kinds: Box<[u8; 1 << 17]>,
}

impl MultibyteTable {
    fn build() -> Self {
        let mut table = Self { two_byte_entries: Box::new([[0; 4]; _]), longer_kinds: Box::new([kind::UNRESOLVED; _]) };
        for character in '\u{80}'..='\u{FFFF}' {
            let lowercase = CHARACTER_TABLE.to_lowercase(character);
            let kind = get_context_free_kind(CHARACTER_TABLE.get_class(character));
            let mut encoded = [0; 3];
            if character.encode_utf8(&mut encoded).len() == 2 {
                let entry = &mut table.two_byte_entries[get_two_byte_index(&encoded)];
                entry[2] = kind::UNRESOLVED;
                if lowercase.len_utf8() == 2 {
                    *entry = [0, 0, kind, get_continuation_kind(kind)];
                    lowercase.encode_utf8(entry);
                }
            } else if lowercase == character {
                table.longer_kinds[get_longer_index(&encoded)] = kind;
            }
        }
        table
    }
}

/// Masks off the UTF-8 prefix bits, which is cheaper than decoding the code point.
#[inline(always)]
fn get_two_byte_index(encoded: &[u8]) -> usize {
    usize::from(u16::from_be_bytes([encoded[0], encoded[1]]) & 0x1F3F)
}

/// Returns the code point of a three-byte character, and a value above 0xFFFF for a four-byte character.
#[inline(always)]
fn get_longer_index(encoded: &[u8]) -> usize {
    usize::from(encoded[0] & 0x1F) << 12 | usize::from(encoded[1] & 0x3F) << 6 | usize::from(encoded[2] & 0x3F)
}

pub struct Classifier {
    pub kinds: Box<[u8; KINDS_LENGTH]>,
    two_byte_offsets: OffsetList,
    longer_offsets: OffsetList,
}

impl Default for Classifier {
    fn default() -> Self {
        let kinds = Box::new([kind::NONE; _]);
        Self { kinds, two_byte_offsets: OffsetList::default(), longer_offsets: OffsetList::default() }
    }
}

impl Classifier {
    /// Classifies `chunk`. `bytes` is a copy of it, padded with zeros to whole windows, and is lowercased in place.
    /// The offsets of characters that only the scanner can handle are appended to `fallback_offsets`.
    #[inline(always)]
    pub fn classify_chunk<S: Simd>(
        &mut self,
        simd: S,
        chunk: &str,
        bytes: &mut [u8],
        fallback_offsets: &mut Vec<usize>,
    ) {
        self.classify_windows(simd, bytes);
        if self.two_byte_offsets.as_slice().is_empty() && self.longer_offsets.as_slice().is_empty() {
            return;
        }
        self.classify_by_lookup(bytes);
        let characters = &*CHARACTER_TABLE;
        for window_start in (0..chunk.len()).step_by(WINDOW_LENGTH) {
            let kinds = u8x64::from_slice(simd, &self.kinds[KINDS_START + window_start..][..WINDOW_LENGTH]);
            for offset in iter_offsets(window_start, kinds.simd_eq(kind::UNRESOLVED).to_bitmask()) {
                if !self.resolve_character(characters, chunk, offset, bytes) {
                    fallback_offsets.push(offset);
                }
            }
        }
    }

    /// Classifies the characters that need no table lookup, and collects the offsets of all others.
    #[inline(always)]
    fn classify_windows<S: Simd>(&mut self, simd: S, bytes: &mut [u8]) {
        self.two_byte_offsets.clear();
        self.longer_offsets.clear();
        let punctuation = u8x64::block_splat(u8x16::from_slice(simd, &PUNCTUATION.0));
        let punctuation_kinds = u8x64::block_splat(u8x16::from_slice(simd, &PUNCTUATION.1));
        let none = u8x64::splat(simd, kind::NONE);
        let windows = bytes.as_chunks_mut::<WINDOW_LENGTH>().0;
        let kind_windows = self.kinds[KINDS_START..].as_chunks_mut::<WINDOW_LENGTH>().0;
        for (window_index, (window, kind_window)) in windows.iter_mut().zip(kind_windows).enumerate() {
            let input = u8x64::from_slice(simd, window);
            let lowercase = input | 0x20;
            let is_letter = (lowercase - b'a').simd_le(b'z' - b'a');
            let is_digit = (input - b'0').simd_le(9);
            let low_bits = input & 0x0F;
            let is_punctuation = punctuation.swizzle_dyn_within_blocks(low_bits).simd_eq(input);
            let mut kinds = is_punctuation.select(punctuation_kinds.swizzle_dyn_within_blocks(low_bits), none)
                | is_letter.select(u8x64::splat(simd, kind::LETTER), none)
                | is_digit.select(u8x64::splat(simd, kind::DIGIT), none);
            is_letter.select(lowercase, input).store_slice(window);

            let multibyte_starts = input.simd_ge(0xC0).to_bitmask();
            if multibyte_starts != 0 {
                let longer_starts = input.simd_ge(0xE0).to_bitmask();
                let window_start = window_index * WINDOW_LENGTH;
                let two_byte_starts = multibyte_starts & !longer_starts;
                if two_byte_starts != 0 {
                    let letters = find_lowercase_cyrillic(input);
                    kinds |= expand_mask(simd, letters | letters << 1, kind::LETTER);
                    self.two_byte_offsets.append_mask(simd, window_start, two_byte_starts & !letters);
                }
                if longer_starts != 0 {
                    let ideographs = find_common_han(input);
                    kinds |= expand_mask(simd, ideographs, kind::FORCED_START)
                        | expand_mask(simd, ideographs | ideographs << 1 | ideographs << 2, kind::IDEOGRAPH);
                    self.longer_offsets.append_mask(simd, window_start, longer_starts & !ideographs);
                }
            }
            kinds.store_slice(kind_window);
        }
    }

    fn classify_by_lookup(&mut self, bytes: &mut [u8]) {
        let (two_byte_entries, longer_kinds) = (&*MULTIBYTE_TABLE.two_byte_entries, &*MULTIBYTE_TABLE.longer_kinds);
        let kinds = &mut self.kinds[KINDS_START..];
        for offset in self.two_byte_offsets.iter_offsets() {
            let encoded = &mut bytes[offset..offset + 2];
            let entry = two_byte_entries[get_two_byte_index(encoded)];
            encoded.copy_from_slice(&entry[..2]);
            kinds[offset..offset + 2].copy_from_slice(&entry[2..]);
        }
        for offset in self.longer_offsets.iter_offsets() {
            let kind = longer_kinds[get_longer_index(&bytes[offset..offset + 3])];
            let continuation_kind = get_continuation_kind(kind);
            kinds[offset..offset + 3].copy_from_slice(&[kind, continuation_kind, continuation_kind]);
        }
    }

    /// Assigns the kind of the character at `offset`; all earlier characters have theirs. Returns false if the
    /// character needs the scanner.
    fn resolve_character(&mut self, table: &CharacterTable, chunk: &str, offset: usize, bytes: &mut [u8]) -> bool {
        let mut characters = chunk[offset..].chars();
        let character = characters.next().unwrap_or_default();
        let next_class = characters.next().map_or(CharacterClass::Separator, |next| table.get_class(next));
        let previous_kind = self.kinds[KINDS_START + offset - 1];
        let lowercase = table.to_lowercase(character);
        let length = character.len_utf8();
        let resolved_kind = if lowercase.len_utf8() == length {
            lowercase.encode_utf8(&mut bytes[offset..]);
            get_contextual_kind(previous_kind, table.get_class(character), next_class)
        } else {
            None
        };
        let kind = resolved_kind.unwrap_or(kind::NONE);
        let kinds = &mut self.kinds[KINDS_START + offset..][..length];
        kinds.fill(get_continuation_kind(kind));
        kinds[0] = kind;
        resolved_kind.is_some()
    }
}

/// Returns the first bytes of the characters from U+0430 to U+045F that lie wholly in `window`.
#[inline(always)]
fn find_lowercase_cyrillic<S: Simd>(window: u8x64<S>) -> u64 {
    window.simd_eq(0xD0).to_bitmask() & window.simd_ge(0xB0).to_bitmask() >> 1
        | window.simd_eq(0xD1).to_bitmask() & window.simd_le(0x9F).to_bitmask() >> 1
}

/// Returns the first bytes of the characters from U+4E00 to U+9DFF that lie wholly in `window`.
#[inline(always)]
fn find_common_han<S: Simd>(window: u8x64<S>) -> u64 {
    let precedes_high_byte = window.simd_ge(0xB8).to_bitmask() >> 1;
    let starts = window.simd_eq(0xE4).to_bitmask() & precedes_high_byte
        | (window - 0xE5).simd_le(0xE8 - 0xE5).to_bitmask()
        | window.simd_eq(0xE9).to_bitmask() & !precedes_high_byte;
    starts & u64::MAX >> 2
}

/// Returns `kind` for each set bit of `mask`, and `NONE` for the others.
#[inline(always)]
fn expand_mask<S: Simd>(simd: S, mask: u64, kind: u8) -> u8x64<S> {
    mask8x64::from_bitmask(simd, mask).select(u8x64::splat(simd, kind), u8x64::splat(simd, kind::NONE))
}

/// Returns the kind of a non-ASCII character's first byte, or `None` if no kind gives the grammar's result.
fn get_contextual_kind(previous_kind: u8, class: CharacterClass, next_class: CharacterClass) -> Option<u8> {
    use CharacterClass::*;
    let joins_letters = previous_kind == kind::LETTER && matches!(next_class, Letter | HebrewLetter);
    let joins_digits = previous_kind == kind::DIGIT && next_class == Digit;
    // The rules for quotes after a Hebrew letter, and after its marks, are left to the scanner.
    let precedes_quote = matches!(next_class, SingleQuote | DoubleQuote);
    match class {
        MidLetter | MidLetterOrNumber if joins_letters => Some(kind::LETTER),
        MidNumber | MidLetterOrNumber if joins_digits => Some(kind::DIGIT),
        MidLetter | MidNumber | MidLetterOrNumber => Some(kind::NONE),
        HebrewLetter => (!precedes_quote).then_some(kind::LETTER),
        _ if class.is_extending() => {
            (previous_kind & kind::GROUP_MASK != kind::NONE && !precedes_quote).then_some(previous_kind)
        }
        _ => Some(get_context_free_kind(class)).filter(|&kind| kind != kind::UNRESOLVED),
    }
}
