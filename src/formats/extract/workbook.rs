//! Converts each sheet of an XLSX, XLS or ODS workbook to CSV, with ISO 8601 dates and decimal points.

use std::fmt::Write;
use std::fs::File;
use std::io::{BufReader, Seek};
use std::ops::Range;

use anyhow::{Result, bail, ensure};
use calamine::{Data, DataRef, ExcelDateTime, Ods, OdsError, Reader, SheetType, Xls, XlsError, Xlsx, XlsxError};
use jiff::SignedDuration;
use jiff::civil::DateTime;

use super::output::{ExtractionError, PartWriter};
use crate::formats::source_format::SourceFormat;
use crate::formats::values::numbers::parse_number;

const MAX_COLUMN_COUNT: u32 = 16_384;
const MILLISECONDS_PER_DAY: f64 = 86_400_000.0;
const SERIAL_EPOCH: DateTime = DateTime::constant(1899, 12, 30, 0, 0, 0, 0);

type Input<'a> = BufReader<&'a File>;

/// The non-empty cells of a sheet. Unlike a grid, it needs no memory for the space around a remote cell.
#[derive(Default)]
struct Sheet {
    /// The CSV fields of all cells.
    text: String,
    cells: Vec<Cell>,
    /// A text cell such as `1,5` is evidence that the point in `1.125` separates thousands.
    has_comma_number: bool,
}

struct Cell {
    row: u32,
    column: u32,
    text_range: Range<u32>,
    is_float: bool,
}

pub fn write_sheets(format: SourceFormat, mut file: &File, writer: &mut PartWriter) -> Result<()> {
    let mut open_input = || file.rewind().map(|()| BufReader::with_capacity(64 << 10, file));
    match format {
        SourceFormat::Ods => match Ods::new(open_input()?) {
            Err(OdsError::Password) => bail!(ExtractionError::for_encrypted_file()),
            Err(OdsError::CellLimitExceeded { max, .. }) => bail!(ExtractionError::Invalid(format!(
                "a sheet spans more than the limit of {max} cells; delete its remote cells, or save it as XLSX"
            ))),
            workbook => write_each_sheet(workbook?, writer, read_range),
        },
        SourceFormat::Xls => match Xls::new(open_input()?) {
            Err(XlsError::Password) => bail!(ExtractionError::for_encrypted_file()),
            Err(_) if matches!(Xlsx::new(open_input()?), Err(XlsxError::Password)) => {
                bail!(ExtractionError::for_encrypted_file())
            }
            // Another compound file, such as a DOC file.
            Err(XlsError::Cfb(_)) => bail!(ExtractionError::NotApplicable),
            workbook => write_each_sheet(workbook?, writer, read_range),
        },
        _ => write_each_sheet(Xlsx::new(open_input()?)?, writer, stream_cells),
    }
}

fn write_each_sheet<'a, W: Reader<Input<'a>>>(
    mut workbook: W,
    writer: &mut PartWriter,
    read_sheet: fn(&mut W, &str, &PartWriter) -> Result<Sheet>,
) -> Result<()> {
    let worksheets = workbook.sheets_metadata().iter().filter(|sheet| sheet.typ == SheetType::WorkSheet);
    for name in worksheets.map(|sheet| sheet.name.clone()).collect::<Vec<_>>() {
        read_sheet(&mut workbook, &name, writer)?.write_csv(writer)?;
        writer.end_part(&name);
    }
    Ok(())
}

fn read_range<'a, W: Reader<Input<'a>, Error: std::error::Error + Send + Sync + 'static>>(
    workbook: &mut W,
    name: &str,
    writer: &PartWriter,
) -> Result<Sheet> {
    let (range, mut sheet) = (workbook.worksheet_range(name)?, Sheet::default());
    let (first_row, first_column) = range.start().unwrap_or_default();
    for (row, column, value) in range.used_cells() {
        sheet.add_cell((first_row + row as u32, first_column + column as u32), value, writer)?;
    }
    Ok(sheet)
}

fn stream_cells(workbook: &mut Xlsx<Input>, name: &str, writer: &PartWriter) -> Result<Sheet> {
    let (mut reader, mut sheet) = (workbook.worksheet_cells_reader(name)?, Sheet::default());
    while let Some(cell) = reader.next_cell()? {
        sheet.add_cell(cell.get_position(), &DataRef::clone(cell.get_value()).into(), writer)?;
    }
    Ok(sheet)
}

impl Sheet {
    fn add_cell(&mut self, (row, column): (u32, u32), value: &Data, writer: &PartWriter) -> Result<()> {
        ensure!(column < MAX_COLUMN_COUNT, "a cell is in column {column}");
        let start = self.text.len();
        write_field(&mut self.text, value)?;
        if self.text.len() > start {
            self.cells.push(Cell {
                row,
                column,
                text_range: start.try_into()?..self.text.len().try_into()?,
                is_float: matches!(value, Data::Float(_)),
            });
        }
        self.has_comma_number |=
            matches!(value, Data::String(text) if text.contains(',') && parse_number(text.trim(), true).is_some());
        writer.check_expanded_size(self.text.len() as u64)
    }

    /// Omits the columns without any value. Empty rows remain, because they separate titles from the header.
    fn write_csv(mut self, writer: &mut PartWriter) -> Result<()> {
        self.cells.sort_by_key(|cell| (cell.row, cell.column));
        self.cells.dedup_by_key(|cell| (cell.row, cell.column));
        let mut is_used = vec![false; MAX_COLUMN_COUNT as usize];
        self.cells.iter().for_each(|cell| is_used[cell.column as usize] = true);
        let columns: Vec<u32> = (0..MAX_COLUMN_COUNT).filter(|column| is_used[*column as usize]).collect();
        let (mut next_row, mut line) = (0, String::new());
        for row_cells in self.cells.chunk_by(|left, right| left.row == right.row) {
            (next_row..row_cells[0].row).try_for_each(|_| writer.write_text(b"\n"))?;
            next_row = row_cells[0].row.saturating_add(1);
            let mut cells = row_cells.iter().peekable();
            line.clear();
            for column in &columns {
                if let Some(Cell { text_range, is_float, .. }) = cells.next_if(|cell| cell.column == *column) {
                    let field = &self.text[text_range.start as usize..text_range.end as usize];
                    line.push_str(field);
                    // With a fourth decimal, the point can only be a decimal mark.
                    let has_three_decimals = || field.split_once('.').is_some_and(|(_, decimals)| decimals.len() == 3);
                    line.extend((self.has_comma_number && *is_float && has_three_decimals()).then_some('0'));
                }
                line.push(',');
            }
            line.pop();
            line.push('\n');
            writer.write_text(line.as_bytes())?;
        }
        Ok(())
    }
}

fn write_field(text: &mut String, value: &Data) -> std::fmt::Result {
    match value {
        Data::Empty => Ok(()),
        // Without an exponent, the digits would be read as an identifier.
        Data::Float(number) if number.abs() >= 1e18 => write!(text, "{number:.14e}"),
        // LibreOffice stores a date before 1900 as a negative number, which calamine does not convert.
        Data::DateTime(date) if !date.is_duration() && date.as_f64() <= -2.0 => {
            let offset = SignedDuration::from_millis((date.as_f64() * MILLISECONDS_PER_DAY).round() as i64);
            match SERIAL_EPOCH.checked_add(offset) {
                Ok(time) => write_iso_date(text, &time.to_string()),
                Err(_) => write!(text, "{}", date.as_f64()),
            }
        }
        Data::DateTime(date) if date.is_duration() || date.as_f64() < 1.0 => {
            write_duration(text, (date.as_f64() * MILLISECONDS_PER_DAY).round() as i128)
        }
        Data::DateTime(date) => write_date(text, date),
        Data::DateTimeIso(date) => write_iso_date(text, date),
        Data::DurationIso(duration) => match duration.parse::<SignedDuration>() {
            Ok(duration) => write_duration(text, duration.as_millis()),
            Err(_) => write_string(text, duration),
        },
        Data::String(string) => write_string(text, string),
        Data::Int(_) | Data::Float(_) | Data::Bool(_) | Data::Error(_) => write!(text, "{value}"),
    }
}

fn write_string(text: &mut String, string: &str) -> std::fmt::Result {
    let string = string.trim();
    // A line that starts with backticks would be skipped as a code fence.
    if !string.bytes().any(|byte| matches!(byte, b',' | b'"' | b'\n' | b'\r' | b'`' | 0)) {
        return text.write_str(string);
    }
    write!(text, "\"{}\"", string.replace('"', "\"\"").replace('\0', ""))
}

fn write_iso_date(text: &mut String, date: &str) -> std::fmt::Result {
    text.write_str(date.strip_suffix("T00:00:00").unwrap_or(date))
}

fn write_date(text: &mut String, date: &ExcelDateTime) -> std::fmt::Result {
    let (year, month, day, hour, minute, second, millisecond) = date.to_ymd_hms_milli();
    write!(text, "{year:04}-{month:02}-{day:02}")?;
    match (hour, minute, second, millisecond) {
        (0, 0, 0, 0) => Ok(()),
        (.., 0) => write!(text, "T{hour:02}:{minute:02}:{second:02}"),
        _ => write!(text, "T{hour:02}:{minute:02}:{second:02}.{millisecond:03}"),
    }
}

/// Also writes a time of day.
fn write_duration(text: &mut String, milliseconds: i128) -> std::fmt::Result {
    let (sign, seconds) = (if milliseconds < 0 { "-" } else { "" }, milliseconds.unsigned_abs() / 1000);
    write!(text, "{sign}{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)?;
    match milliseconds.unsigned_abs() % 1000 {
        0 => Ok(()),
        fraction => write!(text, ".{fraction:03}"),
    }
}

#[cfg(test)]
mod tests {
    use calamine::ExcelDateTimeType;

    use super::*;
    use crate::cancellation::CancellationToken;

    fn convert_column(values: &[Data]) -> String {
        let (mut text, mut sheet, cancellation) = (Vec::new(), Sheet::default(), CancellationToken::default());
        let mut writer = PartWriter::new(&mut text, 0, &cancellation);
        (0..).zip(values).for_each(|(row, value)| sheet.add_cell((row, 0), value, &writer).unwrap());
        sheet.write_csv(&mut writer).unwrap();
        writer.finish(SourceFormat::Xlsx).unwrap();
        String::from_utf8(text).unwrap()
    }

    #[test]
    fn numeric_cell_is_unambiguous_beside_text_with_a_decimal_comma() {
        assert_eq!(convert_column(&[Data::Float(1.125), Data::String("a, b".into())]), "1.125\n\"a, b\"\n");
        assert_eq!(convert_column(&[Data::Float(1.125), Data::String("1,5".into())]), "1.1250\n\"1,5\"\n");
    }

    #[test]
    fn negative_serial_number_is_a_date_before_1900() {
        let create_date = |serial| Data::DateTime(ExcelDateTime::new(serial, ExcelDateTimeType::DateTime, false));
        assert_eq!(
            convert_column(&[-330.0, -18_226.75, 0.5].map(create_date)),
            "1899-02-03\n1850-02-03T06:00:00\n12:00:00\n"
        );
    }
}
