//! The token grammar as a deterministic automaton over character classes.
//!
//! Words and numbers follow UAX #29, and emoji sequences follow UTS #51, both as Lucene interprets them.

use std::sync::LazyLock;

use super::character_class::CharacterClass;
use super::unicode_data::CLASS_RANGES;

pub static TRANSITION_TABLE: LazyLock<TransitionTable> = LazyLock::new(TransitionTable::build);

/// The accepting states are those from `Letter` on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Rejected,
    Start,
    LeadingConnectors,
    LeadingJoiners,
    LetterThenMid,
    DigitThenMid,
    HebrewThenDoubleQuote,
    SelectorThenJoiner,
    SelectorThenJoiners,
    SelectorThenTags,
    KeycapBase,
    KeycapSelector,
    HalfFlag,

    Letter,
    /// After a Hebrew letter that may take a quote.
    Hebrew,
    /// After `א'` or `א"ב`, where mid-word punctuation cannot follow.
    QuotedHebrew,
    Digit,
    Katakana,
    Connector,
    SoutheastAsian,
    /// After an ideograph or a flag, where only extending characters can follow.
    Suffix,
    /// The first emoji of a sequence differs from later ones in that tags can follow its selector.
    FirstEmoji,
    FirstEmojiThenJoiner,
    FirstEmojiSelector,
    LaterEmoji,
    LaterEmojiThenJoiner,
    LaterEmojiSelector,
    /// After a modifier without a base, which takes no selector.
    Modifier,
    ModifierThenJoiner,
    Keycap,
    KeycapAfterSelector,
    TerminatedTags,
}

impl State {
    #[inline]
    pub fn is_accepting(self) -> bool {
        self as u8 >= Self::Letter as u8
    }
}

const STATE_COUNT: usize = State::TerminatedTags as usize + 1;
/// A power of two, so that indexing needs no multiplication.
const ROW_LENGTH: usize = (CLASS_RANGES.len() + 1).next_power_of_two();

pub struct TransitionTable([[State; ROW_LENGTH]; STATE_COUNT]);

impl TransitionTable {
    /// Tabulates `compute_transition` for all states that are reachable from `Start`.
    fn build() -> Self {
        let mut rows = [[State::Rejected; ROW_LENGTH]; STATE_COUNT];
        let mut is_visited = [false; STATE_COUNT];
        let mut pending_states = vec![State::Start];
        while let Some(state) = pending_states.pop() {
            if !std::mem::replace(&mut is_visited[state as usize], true) {
                for &(class, _) in CLASS_RANGES {
                    let next_state = compute_transition(state, class);
                    rows[state as usize][class as usize] = next_state;
                    pending_states.push(next_state);
                }
            }
        }
        Self(rows)
    }

    #[inline]
    pub fn get_next_state(&self, state: State, class: CharacterClass) -> State {
        self.0[state as usize][class as usize]
    }
}

fn compute_transition(state: State, class: CharacterClass) -> State {
    use {CharacterClass as Class, State::*};
    let is_letter = matches!(class, Class::Letter | Class::LetterEmoji | Class::HebrewLetter);
    let is_emoji = matches!(class, Class::Emoji | Class::LetterEmoji);
    match (state, class) {
        // Words and numbers. At the start, `LetterEmoji` is a letter; the scanner also tries it as an emoji.
        (Start | LeadingConnectors, Class::Connector) => LeadingConnectors,
        (Letter | Hebrew | QuotedHebrew | Digit | Katakana | Connector, Class::Connector) => Connector,
        (Start | LeadingConnectors | Connector | Katakana, Class::Katakana) => Katakana,
        (Start | LeadingConnectors | Connector | Letter | Hebrew | QuotedHebrew | Digit, _)
            if is_letter || class == Class::Digit =>
        {
            match class {
                Class::Digit => Digit,
                Class::HebrewLetter => Hebrew,
                _ => Letter,
            }
        }
        (Hebrew, Class::SingleQuote) | (HebrewThenDoubleQuote, Class::HebrewLetter) => QuotedHebrew,
        (Hebrew, Class::DoubleQuote) => HebrewThenDoubleQuote,
        (Letter | Hebrew, Class::MidLetter | Class::MidLetterOrNumber | Class::SingleQuote) => LetterThenMid,
        (LetterThenMid, _) if is_letter => Letter,
        (Digit, Class::MidNumber | Class::MidLetterOrNumber | Class::SingleQuote) => DigitThenMid,
        (DigitThenMid, Class::Digit) => Digit,

        // Scripts without spaces, and flags.
        (Start | SoutheastAsian, Class::SoutheastAsian | Class::SoutheastAsianMark) => SoutheastAsian,
        (Start, Class::Ideograph) | (HalfFlag, Class::RegionalIndicator) => Suffix,
        (Start, Class::RegionalIndicator) => HalfFlag,

        (
            LeadingConnectors
            | LetterThenMid
            | DigitThenMid
            | HebrewThenDoubleQuote
            | HalfFlag
            | Letter
            | Hebrew
            | QuotedHebrew
            | Digit
            | Katakana
            | Connector
            | SoutheastAsian
            | Suffix,
            _,
        ) if class.is_extending() => state,

        // Emoji sequences.
        (Start | LeadingJoiners, Class::Joiner) => LeadingJoiners,
        (Start | LeadingJoiners, _) if is_emoji => FirstEmoji,
        (Start | SelectorThenJoiner, Class::EmojiModifier) => Modifier,
        (FirstEmojiThenJoiner | LaterEmojiThenJoiner | ModifierThenJoiner, _) if is_emoji => LaterEmoji,
        (SelectorThenJoiner | SelectorThenJoiners, _) if is_emoji => LaterEmoji,
        (FirstEmoji | FirstEmojiThenJoiner, Class::Joiner) => FirstEmojiThenJoiner,
        (FirstEmoji | FirstEmojiThenJoiner, Class::EmojiSelector) => FirstEmojiSelector,
        (FirstEmoji | FirstEmojiThenJoiner, _) if class.is_emoji_extending() => FirstEmoji,
        (LaterEmoji | LaterEmojiThenJoiner, Class::Joiner) => LaterEmojiThenJoiner,
        (LaterEmoji | LaterEmojiThenJoiner, Class::EmojiSelector) => LaterEmojiSelector,
        (LaterEmoji | LaterEmojiThenJoiner, _) if class.is_emoji_extending() => LaterEmoji,
        (Modifier | ModifierThenJoiner, Class::Joiner) => ModifierThenJoiner,
        (Modifier | ModifierThenJoiner, _) if class.is_emoji_extending() => Modifier,
        (FirstEmojiSelector | LaterEmojiSelector, Class::Joiner) => SelectorThenJoiner,
        (SelectorThenJoiner | SelectorThenJoiners, Class::Joiner) => SelectorThenJoiners,
        (FirstEmojiSelector | SelectorThenTags, Class::Tag) => SelectorThenTags,
        (SelectorThenTags, Class::TagTerminator) => TerminatedTags,

        // Keycap sequences.
        (Start, Class::KeycapBase) => KeycapBase,
        (KeycapBase, Class::Keycap) => Keycap,
        (KeycapBase | Keycap, Class::EmojiSelector) => KeycapSelector,
        (KeycapSelector, Class::Keycap) => KeycapAfterSelector,
        (KeycapBase | Keycap | KeycapAfterSelector, _) if class.is_emoji_extending() => state,

        _ => Rejected,
    }
}
