//! Classifies the sampled values of one field, and selects the field's type from the counts.

use serde::{Deserialize, Serialize};

use super::field::{FieldType, MAX_KEYWORD_BYTES};
use crate::formats::entry::Value;
use crate::formats::values::locale::Ambiguity;
use crate::formats::values::numbers::{self, Number};
use crate::formats::values::{ValueLocale, is_ip_address, is_placeholder, parse_boolean};

const MAX_EXAMPLE_COUNT: usize = 3;
const MAX_EXAMPLE_BYTES: usize = 60;
/// The spreadsheet serial numbers of the days in the years 2000 to 2039.
const SERIAL_DATE_RANGE: std::ops::Range<i64> = 36_526..51_136;

/// The journal stores counts in this order.
#[derive(Clone, Copy)]
enum ValueClass {
    Boolean,
    Long,
    Double,
    Date,
    Ip,
    Object,
    Prose,
    /// Digits that a numeric type would alter, such as `007`.
    Identifier,
    /// A JSON string that contains a number. It counts as a number only if the field also has real numbers.
    QuotedNumber,
    AmbiguousDate,
    AmbiguousNumber,
    Other,
    Missing,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TypeCounts {
    counts: [u64; ValueClass::Missing as usize + 1],
    /// The number of `Other` values that resemble a sentence.
    #[serde(rename = "sentences")]
    sentence_count: u64,
    /// The number of `Other` values that are a number with a currency or percent sign.
    #[serde(skip)]
    amount_count: u64,
    /// The number of integers in `SERIAL_DATE_RANGE`.
    #[serde(skip)]
    serial_date_count: u64,
    #[serde(skip)]
    examples: Vec<String>,
    #[serde(skip)]
    first_ambiguity: Option<(String, Ambiguity)>,
}

impl TypeCounts {
    pub fn merge(&mut self, other: &Self) {
        self.counts.iter_mut().zip(other.counts).for_each(|(count, other_count)| *count += other_count);
        self.sentence_count += other.sentence_count;
        other.examples.iter().for_each(|example| self.add_example(example));
    }

    /// Raises each count to its value in `other`.
    pub fn merge_maximum(&mut self, other: &Self) {
        self.counts.iter_mut().zip(other.counts).for_each(|(count, other_count)| *count = other_count.max(*count));
        self.sentence_count = self.sentence_count.max(other.sentence_count);
    }

    pub fn count_values(&self) -> u64 {
        self.counts.iter().sum()
    }

    pub fn has_objects(&self) -> bool {
        self.counts[ValueClass::Object as usize] > 0
    }

    pub fn examples(&self) -> &[String] {
        &self.examples
    }

    pub fn record_value(&mut self, path: &str, value: &Value, locale: &ValueLocale) {
        let (class, text) = match value {
            Value::Null | Value::List(_) => (ValueClass::Missing, ""),
            Value::Object(_) => (ValueClass::Object, ""),
            Value::Bool(value) => (ValueClass::Boolean, if *value { "true" } else { "false" }),
            Value::Number(text) => {
                (numbers::parse_json_number(text).map_or(ValueClass::Identifier, classify_number), *text)
            }
            Value::Prose(text) => (ValueClass::Prose, &**text),
            Value::Cell(text) | Value::String(text) => {
                let (text, is_cell) = (text.trim(), matches!(value, Value::Cell(_)));
                let class = if is_placeholder(text) {
                    ValueClass::Missing
                } else if parse_boolean(text).is_some() {
                    ValueClass::Boolean
                } else if is_ip_address(text) {
                    ValueClass::Ip
                } else {
                    self.classify_text(path, text, is_cell, locale)
                };
                (class, text)
            }
        };
        self.counts[class as usize] += 1;
        if !matches!(class, ValueClass::Missing) {
            self.add_example(text);
        }
    }

    fn classify_text(&mut self, path: &str, text: &str, is_cell: bool, locale: &ValueLocale) -> ValueClass {
        let ambiguity = match locale.parse_number(path, text) {
            Ok(number) => {
                self.serial_date_count +=
                    u64::from(matches!(number, Number::Long(day) if SERIAL_DATE_RANGE.contains(&day)));
                return if is_cell { classify_number(number) } else { ValueClass::QuotedNumber };
            }
            Err(None) if numbers::is_identifier(text) => return ValueClass::Identifier,
            Err(None) => match locale.parse_date(path, text) {
                Ok(_) => return ValueClass::Date,
                Err(ambiguity) => ambiguity,
            },
            Err(ambiguity) => ambiguity,
        };
        let Some(ambiguity) = ambiguity else {
            self.sentence_count += u64::from(is_sentence(text));
            self.amount_count += u64::from(is_amount(text));
            return ValueClass::Other;
        };
        // `ValueLocale` reports an unknown date order, because another file may still supply the order.
        if ambiguity != Ambiguity::DateOrder {
            self.first_ambiguity.get_or_insert_with(|| (text.to_owned(), ambiguity));
        }
        if ambiguity == Ambiguity::DecimalMark { ValueClass::AmbiguousNumber } else { ValueClass::AmbiguousDate }
    }

    fn add_example(&mut self, text: &str) {
        let example = &text[..text.floor_char_boundary(MAX_EXAMPLE_BYTES)];
        if self.examples.len() < MAX_EXAMPLE_COUNT
            && !example.is_empty()
            && self.examples.iter().all(|known| known != example)
        {
            self.examples.push(example.to_owned());
        }
    }

    /// Explains why the field may have another type than the user expects.
    pub fn describe_type_warning(&self, is_table: bool) -> Option<String> {
        let total_count = self.count_values() - self.counts[ValueClass::Missing as usize];
        Some(match &self.first_ambiguity {
            Some((value, ambiguity)) => format!("is kept as text: in {value:?}, {}", ambiguity.describe()),
            None if total_count == 0 => return None,
            None if self.counts[ValueClass::QuotedNumber as usize] == total_count => {
                "is kept as text: its numbers are written as strings".into()
            }
            None if self.amount_count * 2 > total_count => {
                "is kept as text: its numbers have a currency or a percent sign".into()
            }
            None if is_table && self.serial_date_count == total_count => {
                "is read as numbers; if they are a spreadsheet's dates, export them as dates".into()
            }
            None => return None,
        })
    }

    pub fn infer_field_type(&self) -> FieldType {
        let count = |class: ValueClass| self.counts[class as usize];
        let total_count = self.count_values() - count(ValueClass::Missing);
        // A few outliers, such as a row of units, do not change the column's type.
        let is_dominant = |class_count: u64| {
            class_count > 0
                && (class_count * 10 >= total_count * 9 || (class_count >= 2 && class_count + 1 == total_count))
        };
        let number_count = count(ValueClass::Long) + count(ValueClass::Double);
        if count(ValueClass::Object) > 0 && count(ValueClass::Object) * 2 >= total_count {
            FieldType::Object
        } else if count(ValueClass::Prose) > 0 {
            FieldType::Text
        } else if number_count > 0
            && count(ValueClass::Identifier) == 0
            && is_dominant(number_count + count(ValueClass::QuotedNumber))
        {
            if count(ValueClass::Double) > 0 { FieldType::Double } else { FieldType::Long }
        } else if count(ValueClass::Date) > 0 && is_dominant(count(ValueClass::Date) + count(ValueClass::AmbiguousDate))
        {
            // Ambiguous dates are stored in `<field>_as_text`, and do not change the column's type.
            FieldType::Date
        } else {
            let typed_classes = [(ValueClass::Boolean, FieldType::Boolean), (ValueClass::Ip, FieldType::Ip)];
            let string_type = if self.sentence_count > 0 && self.sentence_count * 5 >= total_count {
                FieldType::Text
            } else {
                FieldType::Keyword
            };
            typed_classes
                .into_iter()
                .find(|(class, _)| is_dominant(count(*class)))
                .map_or(string_type, |(_, field_type)| field_type)
        }
    }
}

fn classify_number(number: Number) -> ValueClass {
    if matches!(number, Number::Long(_)) { ValueClass::Long } else { ValueClass::Double }
}

/// Names and labels have at most three words. Chinese and Japanese sentences have no spaces, but are long.
fn is_sentence(text: &str) -> bool {
    let space_count = memchr::memchr_iter(b' ', text.as_bytes()).take(3).count();
    space_count == 3
        || (space_count == 2 && text.len() > 30)
        || text.len() > MAX_KEYWORD_BYTES
        || (text.len() > 40 && !text.is_ascii())
}

fn is_amount(text: &str) -> bool {
    let digits = text.trim_matches(['$', '€', '£', '¥', '%']).trim();
    digits.len() < text.len()
        && [false, true].into_iter().any(|decimal_comma| numbers::parse_number(digits, decimal_comma).is_some())
}
