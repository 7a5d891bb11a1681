//! The *kind* that the vectorized tokenizer assigns to each byte of the text: a group, and flags.
//!
//! A token is a maximal run of bytes of one group other than `NONE`, with two exceptions: `FORCED_START` starts a new
//! token, and a byte with a `MID_` flag joins the two letters or digits around it.

use super::character_class::CharacterClass;

pub const GROUP_MASK: u8 = 0x70;
pub const NONE: u8 = 0x00;
pub const WORD: u8 = 0x10;
pub const KATAKANA: u8 = 0x20;
pub const SOUTHEAST_ASIAN: u8 = 0x30;
pub const IDEOGRAPH: u8 = 0x40;

pub const LETTER_FLAG: u8 = 0x01;
pub const DIGIT_FLAG: u8 = 0x02;
/// Shifting a `MID_` flag right by this many bits gives the flag that both neighbors must have.
pub const MID_SHIFT: u32 = 2;
pub const MID_LETTER: u8 = LETTER_FLAG << MID_SHIFT;
pub const MID_NUMBER: u8 = DIGIT_FLAG << MID_SHIFT;
pub const FORCED_START: u8 = 0x80;

pub const LETTER: u8 = WORD | LETTER_FLAG;
pub const DIGIT: u8 = WORD | DIGIT_FLAG;
pub const CONNECTOR: u8 = WORD;
/// Temporary kind of the first byte of a character that table lookup alone cannot handle.
pub const UNRESOLVED: u8 = 0xFF;

/// Returns the kind of a non-ASCII character's first byte, or `UNRESOLVED` if it depends on the neighbors.
pub fn get_context_free_kind(class: CharacterClass) -> u8 {
    match class {
        CharacterClass::Separator => NONE,
        CharacterClass::Letter => LETTER,
        CharacterClass::Digit => DIGIT,
        CharacterClass::Connector => CONNECTOR,
        CharacterClass::Katakana => KATAKANA,
        CharacterClass::SoutheastAsian => SOUTHEAST_ASIAN,
        CharacterClass::Ideograph => IDEOGRAPH | FORCED_START,
        _ => UNRESOLVED,
    }
}

/// Returns the kind of the bytes that continue a character of the given kind.
#[inline(always)]
pub fn get_continuation_kind(kind: u8) -> u8 {
    kind & !FORCED_START
}
