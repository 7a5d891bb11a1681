//! Constant-time lookup of a character's class and lowercase form.

use std::sync::LazyLock;

use super::character_class::CharacterClass;
use super::unicode_data::{CLASS_RANGES, LOWERCASE_RANGES};

pub static CHARACTER_TABLE: LazyLock<CharacterTable> = LazyLock::new(CharacterTable::expand_ranges);

const CODE_POINT_COUNT: usize = char::MAX as usize + 1;

/// Both vectors are indexed by code point.
pub struct CharacterTable {
    classes: Vec<CharacterClass>,
    /// Ends at the last code point that has a lowercase mapping.
    lowercase_forms: Vec<char>,
}

impl CharacterTable {
    fn expand_ranges() -> Self {
        let mut classes = vec![CharacterClass::Separator; CODE_POINT_COUNT];
        for &(class, ranges) in CLASS_RANGES {
            for &(first, last) in ranges {
                classes[first as usize..=last as usize].fill(class);
            }
        }
        let last_uppercase = LOWERCASE_RANGES.last().map_or(0, |range| range.1);
        let to_char = |code_point| char::from_u32(code_point).unwrap_or_default();
        let mut lowercase_forms: Vec<char> = (0..=last_uppercase).map(to_char).collect();
        for &(first, last, step, offset) in LOWERCASE_RANGES {
            for code_point in (first..=last).step_by(step) {
                lowercase_forms[code_point as usize] = to_char(code_point.wrapping_add_signed(offset));
            }
        }
        Self { classes, lowercase_forms }
    }

    #[inline]
    pub fn get_class(&self, character: char) -> CharacterClass {
        self.classes[character as usize]
    }

    /// Applies the simple mapping, as Java's `Character.toLowerCase` does. The mappings that Unicode added after 12.1
    /// apply only to separators, so the node's Java version does not affect tokens.
    #[inline]
    pub fn to_lowercase(&self, character: char) -> char {
        self.lowercase_forms.get(character as usize).copied().unwrap_or(character)
    }
}
