//! Divides the terms of one field into ranges of about equal size, by merging the page indices of all runs.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::io;
use std::ops::Range;

use super::run::{Run, read_vint};

const INDEX_BUFFER_BYTES: u32 = 1024;
/// The two integers that precede a term in a page index.
const MAX_PAGE_HEADER_BYTES: usize = 8;

/// The entries of one run that may be in a range.
#[derive(Clone)]
pub struct RunSlice {
    pub run_index: usize,
    /// Entries at its start can be below the range.
    pub bytes: Range<u32>,
    /// Entries from here on can be above the range.
    pub last_page_start: u32,
}

pub struct TermRange {
    pub first_term: Vec<u8>,
    /// Exclusive. `None` in the last range.
    pub end_term: Option<Vec<u8>>,
    /// Whether it is only `first_term`, in which case the slices may not fit into memory together.
    pub is_single_term: bool,
    pub slices: Vec<RunSlice>,
    /// The size of the pages that no earlier range has.
    pub new_bytes: u64,
}

/// Reads the page index of one run.
struct PageCursor {
    buffer: Vec<u8>,
    buffer_offset: usize,
    unread: Range<u32>,
    /// The pages for the next range. It starts with the last page of the previous one, if that has several entries.
    slice: RunSlice,
    is_last_page_shared: bool,
    /// The length of the page that is in the heap, and whether it has several entries.
    next_page: (u32, bool),
}

impl PageCursor {
    /// Reads the next page's description, and replaces `term` by its first term. Returns false at the end.
    fn read_page(&mut self, run: &Run, term: &mut Vec<u8>) -> io::Result<bool> {
        if self.fill_buffer(run, MAX_PAGE_HEADER_BYTES)? == 0 {
            return Ok(false);
        }
        let code = read_vint(&self.buffer, &mut self.buffer_offset);
        let term_len = read_vint(&self.buffer, &mut self.buffer_offset);
        self.fill_buffer(run, term_len)?;
        self.buffer[self.buffer_offset..][..term_len].clone_into(term);
        self.buffer_offset += term_len;
        self.next_page = ((code >> 1) as u32, code & 1 == 0);
        Ok(true)
    }

    /// Returns the number of buffered bytes, which is less than `min_len` only at the end of the index.
    fn fill_buffer(&mut self, run: &Run, min_len: usize) -> io::Result<usize> {
        if self.buffer.len() - self.buffer_offset < min_len {
            self.buffer.drain(..std::mem::take(&mut self.buffer_offset));
            let end = self.unread.end.min(self.unread.start + INDEX_BUFFER_BYTES.max(min_len as u32));
            run.append_range(std::mem::replace(&mut self.unread.start, end)..end, &mut self.buffer)?;
        }
        Ok(self.buffer.len() - self.buffer_offset)
    }
}

pub struct RangePlanner<'a> {
    runs: &'a [Run<'a>],
    range_bytes: u64,
    cursors: Vec<PageCursor>,
    /// The first term of each run's next page, with the run's index.
    heap: BinaryHeap<Reverse<(Vec<u8>, usize)>>,
    /// The elements with the lowest term. They are not in `heap`.
    group: Vec<(Vec<u8>, usize)>,
    /// The start of the next range. `None` after the last one.
    first_term: Option<Vec<u8>>,
}

impl<'a> RangePlanner<'a> {
    pub fn new(runs: &'a [Run<'a>], field_index: usize, range_bytes: u64) -> Self {
        let create_cursor = |(run_index, run): (usize, &Run)| {
            let sections = run.fields[field_index];
            PageCursor {
                buffer: Vec::new(),
                buffer_offset: 0,
                unread: sections.page_index..sections.end,
                slice: RunSlice { run_index, bytes: sections.entries..sections.entries, last_page_start: 0 },
                is_last_page_shared: false,
                next_page: (0, false),
            }
        };
        let cursors = runs.iter().enumerate().map(create_cursor).collect();
        Self { runs, range_bytes, cursors, heap: BinaryHeap::new(), group: Vec::new(), first_term: Some(Vec::new()) }
    }

    pub fn plan_next_range(&mut self) -> io::Result<Option<TermRange>> {
        let Some(first_term) = self.first_term.take() else { return Ok(None) };
        if first_term.is_empty() {
            // Each cursor starts at an empty page, and consuming that reads the first real one.
            self.group = (0..self.cursors.len()).map(|run_index| (Vec::new(), run_index)).collect();
            self.consume_group()?;
        }
        let (mut new_bytes, mut is_single_term) = (0, false);
        self.first_term = loop {
            let group_bytes = self.fill_group();
            let Some((term, _)) = self.group.first() else { break None };
            let is_large = group_bytes >= self.range_bytes;
            if new_bytes >= self.range_bytes || is_large && *term != first_term {
                break Some(term.clone());
            }
            self.consume_group()?;
            new_bytes += group_bytes;
            if is_large {
                is_single_term = true;
                break Some([&first_term[..], &[0]].concat());
            }
        };
        let slices = self.cursors.iter_mut().filter(|cursor| !cursor.slice.bytes.is_empty()).map(|cursor| {
            let slice = cursor.slice.clone();
            cursor.slice.bytes.start = if cursor.is_last_page_shared { slice.last_page_start } else { slice.bytes.end };
            slice
        });
        let end_term = self.first_term.clone();
        Ok(Some(TermRange { first_term, end_term, is_single_term, slices: slices.collect(), new_bytes }))
    }

    /// Makes `group` the pages with the lowest first term, and returns their size.
    fn fill_group(&mut self) -> u64 {
        while let Some(top) = self.heap.peek_mut()
            && self.group.first().is_none_or(|(term, _)| *term == top.0.0)
        {
            self.group.push(PeekMut::pop(top).0);
        }
        self.group.iter().map(|(_, run_index)| u64::from(self.cursors[*run_index].next_page.0)).sum()
    }

    /// Adds the pages of `group` to the next range.
    fn consume_group(&mut self) -> io::Result<()> {
        for (mut term, run_index) in self.group.drain(..) {
            let cursor = &mut self.cursors[run_index];
            cursor.slice.last_page_start = cursor.slice.bytes.end;
            cursor.slice.bytes.end += cursor.next_page.0;
            cursor.is_last_page_shared = cursor.next_page.1;
            if cursor.read_page(&self.runs[run_index], &mut term)? {
                self.heap.push(Reverse((term, run_index)));
            }
        }
        Ok(())
    }
}
