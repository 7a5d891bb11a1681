//! Prints the results of commands to stdout. Logs and progress go to stderr, through [`crate::progress`].

use std::fmt::Display;
use std::io::{self, BufWriter, ErrorKind, IsTerminal, StdoutLock, Write};

use serde::Serialize;

use crate::text::replace_control_characters;

pub fn print_line(text: impl Display) -> io::Result<()> {
    write_line(|stdout| write!(stdout, "{text}"))
}

/// For commands that install no logger. Returns 1 if `text` could not be written, else 0.
pub fn print_with_exit_code(text: impl Display) -> u8 {
    print_line(text).is_err().into()
}

/// Streams `value`, whose serialized form may not fit in memory.
pub fn print_json(value: &impl Serialize) -> anyhow::Result<()> {
    Ok(write_line(|stdout| Ok(serde_json::to_writer_pretty(stdout, value)?))?)
}

/// Prints aligned columns on a terminal, and otherwise tab-separated rows without `header`.
pub fn print_table<const N: usize>(header: [&str; N], rows: impl Iterator<Item = [String; N]>) -> io::Result<()> {
    let mut rows: Vec<_> = rows.map(|row| row.map(|cell| replace_control_characters(&cell))).collect();
    if !io::stdout().is_terminal() {
        return rows.iter().try_for_each(|row| print_line(row.join("\t")));
    }
    rows.insert(0, header.map(str::to_uppercase));
    let widths: [usize; N] =
        std::array::from_fn(|column_index| rows.iter().map(|row| row[column_index].chars().count()).max().unwrap_or(0));
    for row in &rows {
        let line: String = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  ")).collect();
        print_line(line.trim_end())?;
    }
    Ok(())
}

/// Calls `write_content` and appends a newline. A broken pipe, as after `| head`, is not an error.
fn write_line(write_content: impl FnOnce(&mut BufWriter<StdoutLock>) -> io::Result<()>) -> io::Result<()> {
    let mut stdout = BufWriter::new(io::stdout().lock());
    match write_content(&mut stdout).and_then(|()| writeln!(stdout)).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}
