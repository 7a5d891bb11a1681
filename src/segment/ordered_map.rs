//! Maps the items of an iterator on the rayon pool, and yields the results in order.

use std::collections::VecDeque;

use anyhow::{Context, Result};
use crossbeam_channel::bounded;
use rayon::Scope;

/// At most `max_pending_count` items are started and not yet yielded. The caller blocks, so it must not be on the pool.
pub fn map_in_order<'scope, T: Send + 'scope, U: Send + 'scope>(
    scope: &Scope<'scope>,
    items: impl Iterator<Item = Result<T>>,
    max_pending_count: usize,
    map: &'scope (impl Fn(T) -> Result<U> + Sync),
) -> impl Iterator<Item = Result<U>> {
    let (mut items, mut pending) = (items.fuse(), VecDeque::new());
    std::iter::from_fn(move || {
        for item in items.by_ref().take(max_pending_count - pending.len()) {
            let (sender, receiver) = bounded(1);
            scope.spawn(move |_| drop(sender.send(item.and_then(map))));
            pending.push_back(receiver);
        }
        Some(pending.pop_front()?.recv().context("a merge task panicked").flatten())
    })
}
