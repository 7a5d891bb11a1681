//! Input directories for the `autoindex` groups, generated once and cached in the work directory.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use fastrand::Rng;

use crate::work_directory::get_work_directory;

/// The name of the file that `generate_single_file` writes.
pub const SINGLE_FILE_NAME: &str = "data";
const SMALL_FILE_COUNT: u64 = 10_000;
const WORDS: [&str; 12] =
    ["request", "served", "cache", "miss", "retry", "session", "opened", "closed", "queue", "slow", "upstream", "done"];

/// Generates the line with the given number, including its newline.
pub type LineGenerator = fn(u64, &mut Rng) -> String;

fn compute_timestamp(number: u64) -> jiff::Timestamp {
    jiff::Timestamp::from_millisecond(1_740_000_000_000 + number as i64 * 37).unwrap()
}

pub fn generate_words(word_count: usize, rng: &mut Rng) -> String {
    (0..word_count).map(|_| WORDS[rng.usize(..WORDS.len())]).collect::<Vec<_>>().join(" ")
}

/// Draws words from a skewed distribution, as in natural language.
fn generate_prose(word_count: usize, rng: &mut Rng) -> String {
    let generate_word = |_| {
        let vocabulary_size = 1 << rng.u32(3..16);
        format!("w{:x} ", rng.u32(..vocabulary_size))
    };
    (0..word_count).map(generate_word).collect()
}

/// About 100 bytes, with three `key=value` pairs.
pub fn generate_log_line(number: u64, rng: &mut Rng) -> String {
    let level = ["INFO", "INFO", "DEBUG", "WARN"][rng.usize(..4)];
    let (text, user, duration_ms, trace) =
        (generate_words(4, rng), rng.u32(..5000), rng.u32(..900), rng.u64(..1 << 48));
    format!("{:.3} {level} {text} user=u{user} took={duration_ms} trace=t{trace:012x}\n", compute_timestamp(number))
}

pub fn generate_access_log_line(number: u64, rng: &mut Rng) -> String {
    let (client, page, bytes) = (rng.u8(..), rng.u32(..90_000), rng.u32(..90_000));
    let agent = "Mozilla/5.0 (X11; Linux x86_64; rv:135.0) Gecko/20100101 Firefox/135.0";
    let timestamp = compute_timestamp(number).strftime("%d/%b/%Y:%H:%M:%S %z");
    format!(
        "10.0.0.{client} - - [{timestamp}] \"GET /shop/item/{page} HTTP/1.1\" 200 {bytes} \"https://shop.example/\" \"{agent}\"\n"
    )
}

/// About 90 bytes, in the traditional file format, whose timestamp has no year.
pub fn generate_syslog_line(number: u64, rng: &mut Rng) -> String {
    let program = ["sshd", "cron", "systemd", "postfix/smtpd"][rng.usize(..4)];
    let (host, pid, message) = (rng.u8(..20), rng.u32(100..32_768), generate_words(8, rng));
    format!("{} host{host} {program}[{pid}]: {message}\n", compute_timestamp(number).strftime("%b %e %H:%M:%S"))
}

/// A JSON object of about 170 bytes, with seven values.
pub fn generate_event_line(number: u64, rng: &mut Rng) -> String {
    let (text, user, price) = (generate_words(8, rng), rng.u32(..5000), rng.u32(..90_000));
    format!(
        "{{\"id\":{number},\"at\":\"{:.3}\",\"user\":{{\"name\":\"u{user}\",\"new\":false}},\"price\":{price}.25,\"kind\":\"view\",\"note\":\"{text}\"}}\n",
        compute_timestamp(number)
    )
}

/// A JSON object of about 2 KB, mostly one text field.
pub fn generate_article_line(number: u64, rng: &mut Rng) -> String {
    let text: Vec<_> = (0..5).map(|_| generate_prose(90, rng)).collect();
    format!(
        "{}\n",
        serde_json::json!({"id": number, "url": format!("https://news.example/{number}"), "text": text.join("\n")})
    )
}

pub fn get_or_generate_directory(name: &str, write_files: impl FnOnce(&Path, &mut Rng)) -> PathBuf {
    let directory = get_work_directory().join(format!("autoindex-{name}"));
    if !directory.exists() {
        let partial_directory = tempfile::tempdir_in(get_work_directory()).unwrap();
        write_files(partial_directory.path(), &mut Rng::with_seed(1));
        fs::rename(partial_directory.keep(), &directory).unwrap();
    }
    directory
}

/// Returns a directory with one file, which contains `line_count` lines repeated `repeat_count` times.
pub fn generate_single_file(name: &str, generate_line: LineGenerator, line_count: u64, repeat_count: usize) -> PathBuf {
    get_or_generate_directory(name, |directory, rng| {
        let text: String = (0..line_count).map(|number| generate_line(number, rng)).collect();
        let mut file = BufWriter::new(File::create(directory.join(SINGLE_FILE_NAME)).unwrap());
        (0..repeat_count).for_each(|_| file.write_all(text.as_bytes()).unwrap());
        file.flush().unwrap();
    })
}

fn write_small_files(directory: &Path, extension: &str, mut generate_content: impl FnMut(u64) -> String) {
    (0..SMALL_FILE_COUNT).for_each(|number| {
        fs::write(directory.join(format!("{number}.{extension}")), generate_content(number)).unwrap()
    });
}

pub fn generate_small_logs() -> PathBuf {
    get_or_generate_directory("small-logs", |directory, rng| {
        write_small_files(directory, "log", |file_index| {
            (0..16).map(|line_index| generate_log_line(file_index * 16 + line_index, rng)).collect()
        });
    })
}

/// Returns a directory with 2 KB Markdown notes of one link each, a log, and a CSV table of the log's users.
pub fn generate_linked_notes() -> PathBuf {
    get_or_generate_directory("linked", |directory, rng| {
        write_small_files(directory, "md", |number| {
            format!(
                "# Note {number}\n\n{}[{}]({}.md)\n",
                generate_prose(450, rng),
                generate_words(2, rng),
                rng.u64(..SMALL_FILE_COUNT)
            )
        });
        fs::write(
            directory.join("app.log"),
            (0..164_441).map(|number| generate_log_line(number, rng)).collect::<String>(),
        )
        .unwrap();
        let users: String = (0..5000).map(|number| format!("u{number},{}\n", number % 90)).collect();
        fs::write(directory.join("users.csv"), format!("name,age\n{users}")).unwrap();
    })
}
