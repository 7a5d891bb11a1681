//! Converts each table of a SQLite database to JSON Lines. The database is opened read-only.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::{File, Metadata};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, ErrorCode, OpenFlags, Statement};

use super::output::{ExtractionError, PartWriter};
use crate::json;
use crate::text::decode_utf8_lossy;

pub const SIGNATURE: &[u8; 16] = b"SQLite format 3\0";
const LOCK_TIMEOUT: Duration = Duration::from_secs(5);
/// The header byte that is 2 for a database in WAL mode.
const READ_VERSION_OFFSET: u64 = 19;
/// Omits views, and the tables that store the data of virtual tables.
const TABLE_QUERY: &str = r"SELECT name FROM pragma_table_list
    WHERE schema = 'main' AND type IN ('table', 'virtual') AND name NOT LIKE 'sqlite\_%' ESCAPE '\' ORDER BY name";

/// Returns the metadata of the database's `-wal` file, which holds its latest transactions.
pub fn find_write_ahead_log(database_path: &Path) -> Option<Metadata> {
    let mut path = database_path.canonicalize().ok()?.into_os_string();
    path.push("-wal");
    Path::new(&path).metadata().ok()
}

/// Returns the path of the SQLite database whose `-wal`, `-shm` or `-journal` file is at `path`.
pub fn find_database_of_sidecar(path: &Path) -> Option<PathBuf> {
    let strip_suffix = |suffix: &str| path.as_os_str().as_bytes().strip_suffix(suffix.as_bytes());
    let database_path = Path::new(OsStr::from_bytes(["-wal", "-shm", "-journal"].into_iter().find_map(strip_suffix)?));
    let mut signature = [0; SIGNATURE.len()];
    database_path.is_file().then(|| File::open(database_path).ok()?.read_exact_at(&mut signature, 0).ok())??;
    (signature == *SIGNATURE).then(|| database_path.to_owned())
}

pub fn write_tables(file: &File, path: &Path, writer: &mut PartWriter) -> Result<()> {
    let mut read_version = [0];
    file.read_exact_at(&mut read_version, READ_VERSION_OFFSET)?;
    // Otherwise SQLite creates the `-wal` and `-shm` files of a closed database, even for a reader.
    let is_immutable = read_version == [2] && find_write_ahead_log(path).is_none();
    let escaped_path = percent_encode(path.as_os_str().as_bytes(), NON_ALPHANUMERIC);
    let uri = format!("file:{escaped_path}?immutable={}", u8::from(is_immutable));
    write_database(&uri, writer).map_err(|error| {
        match error.downcast_ref().and_then(rusqlite::Error::sqlite_error_code) {
            Some(
                ErrorCode::DatabaseBusy
                | ErrorCode::DatabaseLocked
                | ErrorCode::CannotOpen
                | ErrorCode::ReadOnly
                | ErrorCode::SystemIoFailure,
            ) => ExtractionError::Transient(error.to_string()).into(),
            _ => error,
        }
    })
}

fn write_database(uri: &str, writer: &mut PartWriter) -> Result<()> {
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let connection = Connection::open_with_flags(uri, flags)?;
    connection.busy_timeout(LOCK_TIMEOUT)?;
    // One transaction gives all tables the same snapshot.
    connection.execute_batch("PRAGMA trusted_schema = OFF; BEGIN")?;
    let names: Vec<String> =
        connection.prepare(TABLE_QUERY)?.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?;
    for name in names {
        // `NOT INDEXED` gives the order of insertion, so that new rows are appended to the text.
        let statement = connection.prepare(&format!("SELECT * FROM \"{}\" NOT INDEXED", name.replace('"', "\"\"")));
        if let Err(error) = statement.map_err(Into::into).and_then(|statement| write_rows(statement, writer)) {
            // A virtual table that needs an extension, or whose content is missing.
            let is_logic_error =
                |error: &rusqlite::Error| error.sqlite_error_code().is_none_or(|code| code == ErrorCode::Unknown);
            if !error.downcast_ref().is_some_and(is_logic_error) {
                return Err(error);
            }
            writer.add_note(format!("the table {name} is not indexed, or only in part: {error}"));
        }
        writer.end_part(&name);
    }
    Ok(())
}

fn write_rows(mut statement: Statement, writer: &mut PartWriter) -> Result<()> {
    let names: Vec<String> = statement.column_names().map(str::to_owned).collect();
    let build_key = |(column_index, name): (usize, &String)| {
        let mut key = vec![if column_index == 0 { b'{' } else { b',' }];
        json::write_string(&mut key, name);
        key.push(b':');
        key
    };
    let keys: Vec<_> = names.iter().enumerate().map(build_key).collect();
    let (mut rows, mut line, mut binary_columns) = (statement.query([])?, Vec::new(), BTreeSet::new());
    while let Some(row) = rows.next()? {
        line.clear();
        for (column_index, key) in keys.iter().enumerate() {
            line.extend_from_slice(key);
            match row.get_ref(column_index)? {
                ValueRef::Null => line.extend_from_slice(b"null"),
                ValueRef::Integer(number) => line.extend_from_slice(itoa::Buffer::new().format(number).as_bytes()),
                ValueRef::Real(number) => serde_json::to_writer(&mut line, &number)?,
                ValueRef::Blob(bytes) if bytes.contains(&0) || str::from_utf8(bytes).is_err() => {
                    binary_columns.insert(column_index);
                    line.extend_from_slice(b"null");
                }
                ValueRef::Text(text) | ValueRef::Blob(text) => json::write_string(&mut line, &decode_utf8_lossy(text)),
            }
        }
        line.extend_from_slice(b"}\n");
        writer.write_text(&line)?;
    }
    for column_index in binary_columns {
        writer.add_note(format!("{} has binary values, which are not indexed", names[column_index]));
    }
    Ok(())
}
