//! The character classes of the token grammar.

/// A set of code points that the grammar does not distinguish. `scripts/generate-unicode-tables.py` defines each set
/// by its Unicode properties.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CharacterClass {
    /// Occurs in no rule, so the text on each side of it can be tokenized independently.
    Separator,
    Letter,
    /// Both a letter and an emoji, such as U+2139.
    LetterEmoji,
    HebrewLetter,
    Digit,
    Katakana,
    /// Joins letters, digits and Katakana, such as `_`.
    Connector,
    /// Joins two letters, such as `:`.
    MidLetter,
    /// Joins two digits, such as `,`.
    MidNumber,
    /// Joins two letters or two digits, such as `.`.
    MidLetterOrNumber,
    SingleQuote,
    DoubleQuote,
    /// Han or Hiragana: one token per character.
    Ideograph,
    /// Thai, Lao, Khmer, Myanmar and other scripts without spaces between words: one token per run.
    SoutheastAsian,
    SoutheastAsianMark,
    /// A combining mark or format character that has no other role.
    Extend,
    /// U+200D, the zero-width joiner.
    Joiner,
    TextSelector,
    EmojiSelector,
    Keycap,
    Tag,
    TagTerminator,
    EmojiModifier,
    /// `#` and `*`. A digit's keycap sequence is matched by the rule for numbers.
    KeycapBase,
    RegionalIndicator,
    Emoji,
}

impl CharacterClass {
    /// Whether the class attaches to the preceding character of a word (UAX #29, rule WB4).
    pub fn is_extending(self) -> bool {
        self.is_emoji_extending() || matches!(self, Self::TextSelector | Self::EmojiSelector)
    }

    /// Whether the class attaches to a preceding emoji any number of times.
    pub fn is_emoji_extending(self) -> bool {
        use CharacterClass::*;
        matches!(self, Extend | SoutheastAsianMark | Joiner | Keycap | Tag | TagTerminator | EmojiModifier)
    }
}
