//! Assigns consecutive ids to distinct terms. This is the innermost loop of both inversion and merging.
//!
//! The hash table holds only ids, and the keys are stored by id. Frequent terms appear early, so their keys share cache
//! lines, and they usually occupy the slot that they hash to.

use xxhash_rust::xxh3::xxh3_64;

use crate::analysis::{TokenBlock, TokenSpan};

/// This many bytes must be readable from the start of a term.
pub const TERM_PADDING: usize = 16;
/// The id of no term, and the content of an empty slot.
pub const NO_TERM: u32 = 0;
const MAX_INLINE_LEN: usize = 15;
const MIN_SLOT_COUNT: usize = 64;
/// The last byte of the key of a longer term. The other bytes are its offset, its length and 56 bits of its hash.
const LONG_MARKER: u8 = 0xff;

/// A term of up to `MAX_INLINE_LEN` bytes, padded with zeros, and its length in the last byte.
#[derive(Clone, Copy)]
#[repr(align(16))]
struct TermKey([u8; 16]);

/// By length. The length 16 stands for all longer terms, and gives a key that equals no stored one.
const INLINE_MASKS: [u128; 17] = {
    let (mut masks, mut len) = ([0; 17], 0);
    while len <= MAX_INLINE_LEN {
        masks[len] = (1 << (8 * len)) - 1;
        len += 1;
    }
    masks
};

impl PartialEq for TermKey {
    /// Compares in registers. Comparing the arrays would store a new key as two halves and stall on loading it whole.
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        let (left, right) = (self.get_halves(), other.get_halves());
        (left.0 ^ right.0) | (left.1 ^ right.1) == 0
    }
}

impl TermKey {
    #[inline(always)]
    fn from_inline_term(padded_term: &[u8], len: usize) -> Self {
        let (bytes, len) = (padded_term.first_chunk().expect("terms are padded"), len.min(MAX_INLINE_LEN + 1));
        Self((u128::from_le_bytes(*bytes) & INLINE_MASKS[len] | (len as u128) << 120).to_le_bytes())
    }

    #[inline(always)]
    fn get_halves(self) -> (u64, u64) {
        let value = u128::from_le_bytes(self.0);
        (value as u64, (value >> 64) as u64)
    }

    #[inline(always)]
    fn hash_inline_term(self) -> usize {
        let (low, high) = self.get_halves();
        let product = u128::from(low ^ 0x243f_6a88_85a3_08d3) * u128::from(high ^ 0x9e37_79b9_7f4a_7c15);
        (product ^ product >> 64) as usize
    }

    #[inline(always)]
    fn is_long(self) -> bool {
        self.0[15] == LONG_MARKER
    }
}

pub struct TermTable {
    /// The length is a power of two.
    slots: Vec<u32>,
    keys: Vec<TermKey>,
    /// Ends with `TERM_PADDING` unused bytes.
    long_terms: Vec<u8>,
}

impl Default for TermTable {
    fn default() -> Self {
        Self {
            slots: vec![NO_TERM; MIN_SLOT_COUNT],
            keys: vec![TermKey([LONG_MARKER - 1; 16])],
            long_terms: vec![0; TERM_PADDING],
        }
    }
}

impl TermTable {
    /// The ids are `1..id_limit`.
    pub fn id_limit(&self) -> usize {
        self.keys.len()
    }

    pub fn long_term_bytes(&self) -> usize {
        self.long_terms.len()
    }

    /// Keeps enough slots for as many terms as it had.
    pub fn clear(&mut self) {
        self.slots.clear();
        self.slots.resize((4 * self.keys.len()).next_power_of_two().max(MIN_SLOT_COUNT), NO_TERM);
        self.keys.truncate(1);
        self.long_terms.truncate(TERM_PADDING);
    }

    /// Appends the id of each token to `ids`.
    #[inline]
    pub fn intern_tokens(&mut self, TokenBlock { bytes, spans }: TokenBlock, ids: &mut Vec<u32>) {
        let first_index = ids.len();
        ids.resize(first_index + spans.len(), NO_TERM);
        for (spans, ids) in spans.chunks(u64::BITS as usize).zip(ids[first_index..].chunks_mut(u64::BITS as usize)) {
            // In the first two passes no branch and no store address depends on the table, so cache misses overlap.
            let (slots, keys, mut missed_bits) = (&self.slots[..], &self.keys[..], 0u64);
            let get_key =
                |span: &TokenSpan| TermKey::from_inline_term(&bytes[span.start as usize..], span.length as usize);
            let mut token_keys = [(0, 0); u64::BITS as usize];
            for ((span, id), token_key) in spans.iter().zip(&mut *ids).zip(&mut token_keys) {
                let key = get_key(span);
                (*id, *token_key) = (slots[key.hash_inline_term() & (slots.len() - 1)], key.get_halves());
            }
            for (id, token_key) in ids.iter().zip(&token_keys).rev() {
                let key = keys[*id as usize].get_halves();
                missed_bits = missed_bits << 1 | u64::from((key.0 ^ token_key.0) | (key.1 ^ token_key.1) != 0);
            }
            while missed_bits != 0 {
                let index = missed_bits.trailing_zeros() as usize;
                ids[index] = self.intern_term(&bytes[spans[index].start as usize..], spans[index].length as usize);
                missed_bits &= missed_bits - 1;
            }
        }
    }

    /// Returns the id of the first `len` bytes of `padded_term`.
    #[inline]
    pub fn intern_term(&mut self, padded_term: &[u8], len: usize) -> u32 {
        if len <= MAX_INLINE_LEN {
            let key = TermKey::from_inline_term(padded_term, len);
            return match self.find_slot(key.hash_inline_term(), |id| self.keys[id as usize] == key) {
                Ok(id) => id,
                Err(slot_index) => self.insert_key(slot_index, key),
            };
        }
        let term = &padded_term[..len];
        let tag = xxh3_64(term) | u64::from(LONG_MARKER) << 56;
        let is_match = |id| self.keys[id as usize].get_halves().1 == tag && self.get_term(id) == term;
        self.find_slot(tag as usize, is_match).unwrap_or_else(|slot_index| {
            let offset = self.long_terms.len() - TERM_PADDING;
            self.long_terms.truncate(offset);
            self.long_terms.extend_from_slice(term);
            self.long_terms.extend_from_slice(&[0; TERM_PADDING]);
            let key = u128::from(tag) << 64 | (len as u128) << 40 | offset as u128;
            self.insert_key(slot_index, TermKey(key.to_le_bytes()))
        })
    }

    #[inline]
    pub fn get_term(&self, id: u32) -> &[u8] {
        let (padded_term, len) = self.get_padded_term(id);
        &padded_term[..len]
    }

    /// Returns at least `TERM_PADDING` bytes that start with the term, and the term's length.
    #[inline]
    pub fn get_padded_term(&self, id: u32) -> (&[u8], usize) {
        let key = &self.keys[id as usize];
        if !key.is_long() {
            return (&key.0, key.0[15].into());
        }
        let location = key.get_halves().0 as usize;
        (&self.long_terms[location & ((1 << 40) - 1)..], location >> 40)
    }

    /// Returns the id for which `is_match` is true, or else the index of the empty slot for it.
    #[inline(always)]
    fn find_slot(&self, hash: usize, is_match: impl Fn(u32) -> bool) -> Result<u32, usize> {
        let mut slot_index = hash;
        loop {
            slot_index &= self.slots.len() - 1;
            match self.slots[slot_index] {
                NO_TERM => return Err(slot_index),
                id if is_match(id) => return Ok(id),
                _ => slot_index += 1,
            }
        }
    }

    #[inline]
    fn insert_key(&mut self, slot_index: usize, key: TermKey) -> u32 {
        let id = self.keys.len() as u32;
        self.slots[slot_index] = id;
        self.keys.push(key);
        if 2 * self.keys.len() > self.slots.len() {
            self.grow_slots();
        }
        id
    }

    #[cold]
    fn grow_slots(&mut self) {
        self.slots = vec![NO_TERM; 4 * self.slots.len()];
        for (id, key) in self.keys.iter().enumerate().skip(1) {
            let hash = if key.is_long() { key.get_halves().1 as usize } else { key.hash_inline_term() };
            let slot_index = self.find_slot(hash, |_| false).expect_err("nothing matches");
            self.slots[slot_index] = id as u32;
        }
    }
}
