//! The table-driven tokenizer. It implements the whole grammar, one character at a time.

use std::ops::Range;

use super::character_class::CharacterClass;
use super::character_table::{CHARACTER_TABLE, CharacterTable};
use super::grammar::{State, TRANSITION_TABLE, TransitionTable};
use super::tokens::TokenBuffer;

/// Lucene matches a token as if the text ended this many UTF-16 code units after the token's start.
pub const MAX_TOKEN_UTF16_LENGTH: usize = 255;

/// All offsets are byte offsets in `text`.
pub struct Scanner<'a> {
    text: &'a str,
    characters: &'static CharacterTable,
    transitions: &'static TransitionTable,
    /// No token starts with a connector before this offset. Without it, each character of a long run of connectors
    /// would be read `MAX_TOKEN_UTF16_LENGTH` times.
    min_connector_start: usize,
    /// The same for zero-width joiners.
    min_joiner_start: usize,
}

impl<'a> Scanner<'a> {
    pub fn new(text: &'a str) -> Self {
        let (characters, transitions) = (&*CHARACTER_TABLE, &*TRANSITION_TABLE);
        Self { text, characters, transitions, min_connector_start: 0, min_joiner_start: 0 }
    }

    /// Appends the tokens that start in `range`, and returns the offset at which to continue. Successive ranges must
    /// be in ascending order.
    pub fn scan_range(&mut self, range: Range<usize>, output: &mut TokenBuffer) -> usize {
        let mut start = range.start;
        while start < range.end
            && let Some(first_character) = self.text[start..].chars().next()
        {
            if let Some(end) = self.match_token(start, first_character) {
                output.push_token(self.text[start..end].chars().map(|c| self.characters.to_lowercase(c)));
                start = end;
            } else {
                start += first_character.len_utf8();
            }
        }
        start
    }

    /// Returns the end of the longest token at `start`.
    fn match_token(&mut self, start: usize, first_character: char) -> Option<usize> {
        let class = self.characters.get_class(first_character);
        let state = self.transitions.get_next_state(State::Start, class);
        match state {
            State::Rejected => return None,
            State::LeadingConnectors if start < self.min_connector_start => return None,
            State::LeadingJoiners if start < self.min_joiner_start => return None,
            _ => {}
        }
        let end = self.find_longest_match(start, first_character, state);
        match (end, class) {
            (None, CharacterClass::Connector) => self.min_connector_start = self.find_min_start(start, state),
            (None, CharacterClass::Joiner) => self.min_joiner_start = self.find_min_start(start, state),
            (_, CharacterClass::LetterEmoji) => {
                return end.max(self.find_longest_match(start, first_character, State::FirstEmoji));
            }
            _ => {}
        }
        end
    }

    /// Runs the automaton from `state`, which is the state after `first_character`.
    #[inline]
    fn find_longest_match(&self, start: usize, first_character: char, mut state: State) -> Option<usize> {
        let mut offset = start + first_character.len_utf8();
        let mut utf16_length = first_character.len_utf16();
        let mut end = state.is_accepting().then_some(offset);
        for character in self.text[offset..].chars() {
            state = self.get_next_state(state, character);
            utf16_length += character.len_utf16();
            if state == State::Rejected || utf16_length > MAX_TOKEN_UTF16_LENGTH {
                break;
            }
            offset += character.len_utf8();
            if state.is_accepting() {
                end = Some(offset);
            }
        }
        end
    }

    /// Finds the run of characters at `start` that keeps the automaton in `leading_state`. Returns the lowest offset
    /// from which a token can include the character after the run, or the run's end if that character is rejected.
    fn find_min_start(&self, start: usize, leading_state: State) -> usize {
        let mut characters = self.text[start..].char_indices();
        let Some((run_length, next_character)) =
            characters.find(|&(_, character)| self.get_next_state(leading_state, character) != leading_state)
        else {
            return self.text.len();
        };
        let mut min_start = start + run_length;
        if self.get_next_state(leading_state, next_character).is_accepting() {
            let mut utf16_length = next_character.len_utf16();
            for character in self.text[start..min_start].chars().rev() {
                utf16_length += character.len_utf16();
                if utf16_length > MAX_TOKEN_UTF16_LENGTH {
                    break;
                }
                min_start -= character.len_utf8();
            }
        }
        min_start
    }

    #[inline]
    fn get_next_state(&self, state: State, character: char) -> State {
        self.transitions.get_next_state(state, self.characters.get_class(character))
    }
}
