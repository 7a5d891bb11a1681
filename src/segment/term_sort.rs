//! Sorts the terms of a [`TermTable`], and groups items by term in that order.

use super::term_table::{NO_TERM, TermTable};

/// A sort key is this many bytes of a term, followed by its id.
const DIGIT_BYTES: usize = 4;
/// Fewer terms, and those that are equal up to `MAX_DIGIT_DEPTH`, are sorted by comparing their bytes.
const MIN_DIGIT_SORT_LEN: usize = 4;
const MAX_DIGIT_DEPTH: usize = 64;
const SCATTER_BLOCK_LEN: usize = 256;

/// The items of each term, for terms in ascending order. The buffers are reused.
#[derive(Default)]
pub struct TermGroups {
    /// The low 32 bits are the term's id.
    sort_keys: Vec<u64>,
    /// By id, the index after the term's last item.
    ends: Vec<u32>,
    items: Vec<u32>,
}

impl TermGroups {
    /// A counting sort. `ids` are the items' terms, and `slices` divides them: the items of each slice are consecutive
    /// numbers, from the one that comes with it. Items of [`NO_TERM`] are dropped, and the others keep their order.
    #[inline]
    pub fn group_items<'a>(&mut self, table: &TermTable, ids: &[u32], slices: impl Iterator<Item = (u32, &'a [u32])>) {
        self.sort_keys.clear();
        self.sort_keys.extend(1..table.id_limit() as u64);
        sort_terms(table, &mut self.sort_keys, 0);

        self.ends.clear();
        self.ends.resize(table.id_limit(), 0);
        let ends = &mut self.ends[..];
        ids.iter().for_each(|id| ends[*id as usize] += 1);
        let mut item_count = 0;
        for id in self.sort_keys.iter().map(|key| *key as u32).chain([NO_TERM]) {
            item_count += std::mem::replace(&mut ends[id as usize], item_count);
        }
        self.items.resize(self.items.len().max(ids.len()), 0);
        let items = &mut self.items[..];
        let mut destinations = [0; SCATTER_BLOCK_LEN];
        for (first_item, ids) in slices {
            for (first_item, ids) in (first_item..).step_by(SCATTER_BLOCK_LEN).zip(ids.chunks(SCATTER_BLOCK_LEN)) {
                // In one loop, each load would wait for the previous store's address, which is a cache miss away.
                for (id, destination) in ids.iter().zip(&mut destinations) {
                    let end = &mut ends[*id as usize];
                    *destination = std::mem::replace(end, *end + 1);
                }
                for (index, destination) in destinations[..ids.len()].iter().enumerate() {
                    items[*destination as usize] = first_item + index as u32;
                }
            }
        }
    }

    /// Yields each term's id and items.
    #[inline]
    pub fn iter_groups(&self) -> impl Iterator<Item = (u32, &[u32])> {
        self.sort_keys.iter().scan(0, |start, key| {
            let end = self.ends[*key as u32 as usize] as usize;
            Some((*key as u32, &self.items[std::mem::replace(start, end)..end]))
        })
    }
}

/// Sorts terms whose first `depth` bytes are equal. Sorting integers avoids a cache miss for each comparison.
fn sort_terms(table: &TermTable, sort_keys: &mut [u64], depth: usize) {
    if sort_keys.len() < MIN_DIGIT_SORT_LEN || depth >= MAX_DIGIT_DEPTH {
        return sort_keys.sort_unstable_by_key(|key| table.get_term(*key as u32));
    }
    for key in sort_keys.iter_mut() {
        let (padded_term, len) = table.get_padded_term(*key as u32);
        let digit =
            padded_term.get(depth..).and_then(<[u8]>::first_chunk).map_or(0, |bytes| u32::from_be_bytes(*bytes));
        let padding_mask = u64::MAX >> (8 * len.saturating_sub(depth).min(DIGIT_BYTES));
        *key = u64::from(digit) << 32 & !padding_mask | u64::from(*key as u32);
    }
    sort_keys.sort_unstable();
    for ties in sort_keys.chunk_by_mut(|left, right| left >> 32 == right >> 32).filter(|ties| ties.len() > 1) {
        sort_terms(table, ties, depth + DIGIT_BYTES);
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;
    use crate::segment::term_table::TERM_PADDING;
    use crate::warc::testing::build_seeded_config;

    proptest! {
        #![proptest_config(build_seeded_config(200))]
        #[test]
        fn groups_equal_those_of_an_ordered_map(
            prefix_len in 0..80usize,
            suffixes in vec(vec(prop::sample::select(&[0, 1, 0xff][..]), 0..7), 0..300),
        ) {
            let (mut table, mut expected, mut ids) = (TermTable::default(), BTreeMap::<_, Vec<_>>::new(), Vec::new());
            for (item, suffix) in suffixes.into_iter().enumerate() {
                let term = [vec![0; prefix_len], suffix].concat();
                ids.push(table.intern_term(&[&term[..], &[7; TERM_PADDING]].concat(), term.len()));
                expected.entry(term).or_default().push(item as u32);
            }
            let mut groups = TermGroups::default();
            groups.group_items(&table, &ids, [(0, &ids[..])].into_iter());
            let actual = groups.iter_groups().map(|(id, items)| (table.get_term(id).to_vec(), items.to_vec()));
            prop_assert_eq!(actual.collect::<Vec<_>>(), expected.into_iter().collect::<Vec<_>>());
        }
    }
}
