//! Resolves the ambiguous date order of a log from the other files of its rotation series.

use std::collections::BTreeMap;

use crate::formats::file_format::FileFormat;
use crate::formats::parse_options::ParseOptions;
use crate::formats::values::dates::DateOrder;
use crate::formats::values::locale::Ambiguity;

/// Gives a log's ambiguous date column the order that the same column has in the other `files`, if they use the same
/// notation and all agree. `files` must be the parse options and notes of one rotation series, because unrelated
/// programs may use different orders. Returns the indices of the files whose values now parse differently.
pub fn share_date_orders(files: &mut [(&mut ParseOptions, &mut Vec<String>)]) -> Vec<usize> {
    let is_log = |options: &ParseOptions| matches!(options.format, FileFormat::Log(_));
    let mut orders: BTreeMap<(String, String), Option<DateOrder>> = BTreeMap::new();
    for (path, column) in files.iter().filter(|file| is_log(file.0)).flat_map(|file| &file.0.locale.columns) {
        if let Some(evidence) = column.date_order.as_ref().filter(|evidence| evidence.orders.len() <= 1) {
            let order = orders.entry((path.clone(), evidence.notation.clone())).or_insert(evidence.get_order());
            *order = order.filter(|order| evidence.get_order() == Some(*order));
        }
    }
    let mut changed_indices = Vec::new();
    for (index, (options, notes)) in files.iter_mut().enumerate().filter(|(_, file)| is_log(file.0)) {
        let mut is_changed = false;
        for (path, column) in &mut options.locale.columns {
            let Some(evidence) = column.date_order.as_ref().filter(|evidence| evidence.orders.len() > 1) else {
                continue;
            };
            let order = orders.get(&(path.clone(), evidence.notation.clone())).copied().flatten();
            let order = order.filter(|order| evidence.orders.contains(order));
            is_changed |= std::mem::replace(&mut column.shared_date_order, order) != order;
        }
        notes.retain(|note| !note.ends_with(Ambiguity::DateOrder.describe()));
        notes.extend(options.locale.describe_date_orders());
        changed_indices.extend(is_changed.then_some(index));
    }
    changed_indices
}
