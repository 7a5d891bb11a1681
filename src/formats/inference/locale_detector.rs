//! Infers a file's [`ValueLocale`] from its sample. Each column is evaluated by its own values.

use std::collections::BTreeMap;

use jiff::civil::Date;

use super::field::{MAX_NAME_BYTES, MAX_PROFILED_FIELD_COUNT, join_path};
use crate::formats::entry::{Entry, Value};
use crate::formats::file_format::FileFormat;
use crate::formats::text_split::TextSplit;
use crate::formats::values::dates::{self, DateOrder, Year};
use crate::formats::values::locale::{ColumnLocale, DateOrderEvidence, DecimalMark, ValueLocale};
use crate::formats::values::{is_ip_address, numbers};

const DATE_ORDERS: [DateOrder; 3] = [DateOrder::Dmy, DateOrder::Mdy, DateOrder::Ymd];

struct LocaleDetector {
    columns: BTreeMap<String, ColumnEvidence>,
    latest_day: Date,
    earliest_day: Option<Date>,
}

#[derive(Default)]
struct ColumnEvidence {
    date_order: Option<DateOrderEvidence>,
    /// Whether a date has two different interpretations.
    has_ambiguous_date: bool,
    /// The highest two-digit year under each of [`DATE_ORDERS`].
    max_two_digit_years: [Option<i16>; 3],
    requires_point: bool,
    requires_comma: bool,
    has_point: bool,
    has_comma: bool,
}

/// `modified` is the day of the file's last change. Warnings are appended to `notes`. `visit` also
/// receives each entry.
pub fn detect_locale(
    splits: &[TextSplit],
    format: &FileFormat,
    modified: Date,
    notes: &mut Vec<String>,
    mut visit: impl FnMut(&Entry),
) -> ValueLocale {
    // Adds a day, because the file's dates may be in a zone ahead of UTC.
    let latest_day = modified.tomorrow().unwrap_or(modified);
    let mut detector = LocaleDetector { columns: BTreeMap::new(), latest_day, earliest_day: None };
    for split in splits {
        split.for_each_entry(format, |entry| {
            entry.iter_field_members().for_each(|(name, value)| detector.observe_value("", name, value));
            visit(&entry);
        });
    }
    let LocaleDetector { columns, earliest_day, .. } = detector;
    if earliest_day.is_some() {
        notes.push(format!(
            "dates have no year; they are assigned to the twelve months up to the file's last change, {modified}"
        ));
    }
    let is_point_ambiguous = matches!(format, FileFormat::Table(table)
        if table.delimiter == b';' || columns.values().any(|column| column.requires_comma));
    let locales = columns.into_iter().map(|(path, column)| {
        let decimal_mark = column.select_decimal_mark(format, is_point_ambiguous);
        (path, ColumnLocale { decimal_mark, ..column.into_date_locale(format, latest_day.year()) })
    });
    let columns = locales.filter(|(_, locale)| *locale != ColumnLocale::default()).collect();
    let locale =
        ValueLocale { columns, is_point_ambiguous, latest_day: earliest_day.map(|_| latest_day), earliest_day };
    notes.extend(locale.describe_date_orders());
    locale
}

impl LocaleDetector {
    fn observe_value(&mut self, parent: &str, name: &str, value: &Value) {
        match value {
            Value::Cell(text) => {
                self.observe_number(parent, name, text);
                self.observe_date(parent, name, text);
            }
            Value::String(text) => self.observe_date(parent, name, text.trim()),
            Value::List(items) => items.iter().for_each(|item| self.observe_value(parent, name, item)),
            Value::Object(members) => {
                let path = join_path(parent, name);
                members.iter().for_each(|(name, member)| self.observe_value(&path, name, member));
            }
            Value::Null | Value::Bool(_) | Value::Number(_) | Value::Prose(_) => {}
        }
    }

    fn get_column(&mut self, parent: &str, name: &str) -> Option<&mut ColumnEvidence> {
        let path = join_path(parent, name);
        if !self.columns.contains_key(&*path)
            && self.columns.len() < MAX_PROFILED_FIELD_COUNT
            && path.len() <= MAX_NAME_BYTES
        {
            self.columns.insert(path.to_string(), ColumnEvidence::default());
        }
        self.columns.get_mut(&*path)
    }

    fn observe_number(&mut self, parent: &str, name: &str, text: &str) {
        if !text.contains(['.', ',']) || is_ip_address(text) {
            return;
        }
        let [parses_with_point, parses_with_comma] =
            [false, true].map(|decimal_comma| numbers::parse_number(text, decimal_comma).is_some());
        if (parses_with_point || parses_with_comma)
            && let Some(column) = self.get_column(parent, name)
        {
            column.requires_point |= !parses_with_comma;
            column.requires_comma |= !parses_with_point;
            column.has_point |= text.contains('.');
            column.has_comma |= text.contains(',');
        }
    }

    fn observe_date(&mut self, parent: &str, name: &str, text: &str) {
        // A date that begins with a four-digit year needs no evidence.
        if matches!(text.as_bytes(), [_, b'0'..=b'9', b'0'..=b'9', b'0'..=b'9', b'-', ..]) {
            return;
        }
        let candidates: Vec<_> = dates::parse_candidates(text, None).collect();
        let Some(&(first_format, first_parts)) = candidates.first() else { return };
        let yearless = candidates.iter().filter(|(_, parts)| parts.year == Year::Missing);
        let days = yearless.filter_map(|(_, parts)| parts.resolve_day(Some(self.latest_day)));
        self.earliest_day = days.chain(self.earliest_day).min();
        let Some(column) = self.get_column(parent, name) else { return };
        for (format, parts) in &candidates {
            let Year::TwoDigit(year) = parts.year else { continue };
            for order in
                DATE_ORDERS.into_iter().filter(|order| format.order.is_none_or(|format_order| format_order == *order))
            {
                column.max_two_digit_years[order as usize] = column.max_two_digit_years[order as usize].max(Some(year));
            }
        }
        if first_format.order.is_some() {
            let evidence = column.date_order.get_or_insert_with(|| DateOrderEvidence {
                notation: first_format.pattern.replace(['d', 'm', 'y'], "_"),
                orders: DATE_ORDERS.to_vec(),
            });
            evidence.orders.retain(|order| candidates.iter().any(|(format, _)| format.order == Some(*order)));
            column.has_ambiguous_date |= candidates.iter().any(|(_, parts)| *parts != first_parts);
        }
    }
}

impl ColumnEvidence {
    /// Returns `None` if the file's default parses the sampled values, so that appended text rarely changes the result.
    fn select_decimal_mark(&self, format: &FileFormat, is_point_ambiguous: bool) -> Option<DecimalMark> {
        // In a log, `ids=1,2` is a list.
        let is_table = matches!(format, FileFormat::Table(_));
        match (self.requires_point, self.requires_comma) {
            (true, false) => (self.has_comma || is_point_ambiguous).then_some(DecimalMark::Point),
            (false, true) => is_table.then_some(DecimalMark::Comma),
            (true, true) => is_table.then_some(DecimalMark::Mixed),
            (false, false) => (self.has_point && self.has_comma).then_some(DecimalMark::Mixed),
        }
    }

    fn into_date_locale(self, format: &FileFormat, latest_year: i16) -> ColumnLocale {
        let date_order = self.date_order.filter(|evidence| evidence.orders.len() == 1 || self.has_ambiguous_date);
        let orders = date_order.as_ref().map_or(&DATE_ORDERS[..], |evidence| &evidence.orders);
        let max_year = orders.iter().filter_map(|order| self.max_two_digit_years[*order as usize]).max();
        // One future year shows that the column spans another century or contains future dates. A log's order may still
        // come from another file, so its years are checked individually.
        let is_readable =
            |year: &i16| *year <= latest_year || (matches!(format, FileFormat::Log(_)) && orders.len() > 1);
        let max_two_digit_year = max_year.filter(is_readable).map(|_| latest_year);
        ColumnLocale { date_order, max_two_digit_year, ..ColumnLocale::default() }
    }
}
