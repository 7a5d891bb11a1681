//! Generates workbooks, databases and documents of any size, with only the parts that their parsers need.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use fastrand::Rng;

use crate::autoindex_inputs::generate_words;

const ROWS_PER_PAGE: usize = 40;
const COLUMN_NAMES: [&str; 4] = ["id", "user", "price", "note"];
const RELATIONSHIP_TYPE: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";

/// About 70 bytes of text.
pub type Row = [String; 4];
pub type FileWriter = fn(&Path, &[Row]);

/// The label, the extension and the writer of each format. CSV needs no extraction, and is the baseline.
pub const FORMATS: [(&str, &str, FileWriter); 10] = [
    ("CSV", "csv", write_csv),
    ("XLSX", "xlsx", write_xlsx),
    ("ODS", "ods", write_ods),
    ("SQLite", "sqlite", write_sqlite),
    ("PDF", "pdf", write_pdf),
    ("DOCX", "docx", write_docx),
    ("PPTX", "pptx", write_pptx),
    ("XML", "xml", write_xml),
    ("YAML list", "yaml", |path, rows| fs::write(path, format_yaml_items(rows)).unwrap()),
    ("YAML wrapper", "yaml", |path, rows| fs::write(path, format!("rows:\n{}", format_yaml_items(rows))).unwrap()),
];

pub fn generate_rows(row_count: usize, rng: &mut Rng) -> Vec<Row> {
    let generate_row = |id: usize| {
        [id.to_string(), format!("u{}", rng.u32(..5000)), format!("{}.25", rng.u32(..900)), generate_words(8, rng)]
    };
    (0..row_count).map(generate_row).collect()
}

fn join_rows(rows: &[Row], format_row: impl Fn(&Row) -> String) -> String {
    rows.iter().map(format_row).collect()
}

fn prepend_header(rows: &[Row]) -> Vec<Row> {
    [&[COLUMN_NAMES.map(String::from)], rows].concat()
}

fn write_zip(path: &Path, members: impl IntoIterator<Item = (impl AsRef<str>, String)>) {
    let mut archive = rawzip::ZipArchiveWriter::new(File::create(path).unwrap());
    for (name, content) in members {
        let (mut entry, config) =
            archive.new_file(name.as_ref()).compression_method(rawzip::CompressionMethod::DEFLATE).start().unwrap();
        let mut writer = config.wrap(flate2::write::DeflateEncoder::new(&mut entry, flate2::Compression::default()));
        writer.write_all(content.as_bytes()).unwrap();
        let (encoder, descriptor) = writer.finish().unwrap();
        encoder.finish().unwrap();
        entry.finish(descriptor).unwrap();
    }
    archive.finish().unwrap();
}

fn write_csv(path: &Path, rows: &[Row]) {
    fs::write(path, join_rows(&prepend_header(rows), |row| row.join(",") + "\n")).unwrap();
}

fn write_xlsx(path: &Path, rows: &[Row]) {
    let format_cell = |cell: &String| match cell.parse::<f64>() {
        Ok(_) => format!("<c><v>{cell}</v></c>"),
        Err(_) => format!("<c t='inlineStr'><is><t>{cell}</t></is></c>"),
    };
    let format_relationship = |kind, target| {
        let relationship = format!("<Relationship Id='r1' Type='{RELATIONSHIP_TYPE}/{kind}' Target='{target}'/>");
        format!("<Relationships>{relationship}</Relationships>")
    };
    let rows =
        join_rows(&prepend_header(rows), |row| format!("<row>{}</row>", row.each_ref().map(format_cell).concat()));
    let members = [
        ("_rels/.rels", format_relationship("officeDocument", "xl/workbook.xml")),
        ("xl/workbook.xml", "<workbook><sheets><sheet name='rows' r:id='r1'/></sheets></workbook>".into()),
        ("xl/_rels/workbook.xml.rels", format_relationship("worksheet", "worksheets/sheet1.xml")),
        ("xl/worksheets/sheet1.xml", format!("<worksheet><sheetData>{rows}</sheetData></worksheet>")),
    ];
    write_zip(path, members);
}

fn write_ods(path: &Path, rows: &[Row]) {
    let format_cell = |cell: &String| {
        let attributes = match cell.parse::<f64>() {
            Ok(_) => format!("office:value-type='float' office:value='{cell}'"),
            Err(_) => "office:value-type='string'".into(),
        };
        format!("<table:table-cell {attributes}><text:p>{cell}</text:p></table:table-cell>")
    };
    let rows = join_rows(&prepend_header(rows), |row| {
        format!("<table:table-row>{}</table:table-row>", row.each_ref().map(format_cell).concat())
    });
    let members = [
        ("mimetype", "application/vnd.oasis.opendocument.spreadsheet".into()),
        ("META-INF/manifest.xml", "<manifest:manifest/>".into()),
        ("content.xml", format!("<office:body><table:table table:name='rows'>{rows}</table:table></office:body>")),
    ];
    write_zip(path, members);
}

fn write_sqlite(path: &Path, rows: &[Row]) {
    let connection = rusqlite::Connection::open(path).unwrap();
    let schema = "CREATE TABLE rows (id INTEGER, user TEXT, price REAL, note TEXT)";
    connection.execute_batch(&format!("PRAGMA synchronous = OFF; BEGIN; {schema}")).unwrap();
    let mut statement = connection.prepare("INSERT INTO rows VALUES (?, ?, ?, ?)").unwrap();
    rows.iter().for_each(|row| _ = statement.execute(rusqlite::params_from_iter(row)).unwrap());
    connection.execute_batch("COMMIT").unwrap();
}

fn write_pdf(path: &Path, rows: &[Row]) {
    // Objects 1 to 3 are the catalog, the page tree and the font. Each page and its content follow.
    let page_numbers = (4..).step_by(2).take(rows.len().div_ceil(ROWS_PER_PAGE));
    let references: Vec<_> = page_numbers.clone().map(|number| format!("{number} 0 R")).collect();
    let mut objects = vec![
        "<< /Type /Catalog /Pages 2 0 R >>".to_owned(),
        format!("<< /Type /Pages /Count {} /Kids [{}] >>", references.len(), references.join(" ")),
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>".to_owned(),
    ];
    for (number, rows) in page_numbers.zip(rows.chunks(ROWS_PER_PAGE)) {
        let content =
            format!("BT /F1 9 Tf 12 TL 50 750 Td {}ET", join_rows(rows, |row| format!("({}) Tj T* ", row.join(" "))));
        let keys = "/Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] /Resources << /Font << /F1 3 0 R >> >>";
        objects.push(format!("<< {keys} /Contents {} 0 R >>", number + 1));
        objects.push(format!("<< /Length {} >>\nstream\n{content}\nendstream", content.len()));
    }
    let entry_count = objects.len() + 1;
    let (mut text, mut table) = ("%PDF-1.4\n".to_owned(), format!("xref\n0 {entry_count}\n0000000000 65535 f \n"));
    for (number, object) in (1..).zip(objects) {
        table += &format!("{:010} 00000 n \n", text.len());
        text += &format!("{number} 0 obj\n{object}\nendobj\n");
    }
    let trailer = format!("trailer\n<< /Size {entry_count} /Root 1 0 R >>\nstartxref\n{}\n%%EOF\n", text.len());
    fs::write(path, text + &table + &trailer).unwrap();
}

fn format_paragraphs(rows: &[Row]) -> String {
    format!("<body>{}</body>", join_rows(rows, |row| format!("<p><r><t>{}</t></r></p>", row.join(" "))))
}

fn write_docx(path: &Path, rows: &[Row]) {
    write_zip(path, [("word/document.xml", format_paragraphs(rows))]);
}

fn write_pptx(path: &Path, rows: &[Row]) {
    let slides = (1..).zip(rows.chunks(ROWS_PER_PAGE));
    let slides = slides.map(|(number, rows)| (format!("ppt/slides/slide{number}.xml"), format_paragraphs(rows)));
    write_zip(path, slides.chain([("ppt/presentation.xml".into(), "<presentation/>".into())]));
}

fn write_xml(path: &Path, rows: &[Row]) {
    let rows = join_rows(rows, |[id, user, price, note]| {
        format!("<row id='{id}'><user>{user}</user><price>{price}</price><note>{note}</note></row>\n")
    });
    fs::write(path, format!("<rows>{rows}</rows>")).unwrap();
}

fn format_yaml_items(rows: &[Row]) -> String {
    join_rows(rows, |[id, user, price, note]| format!("- id: {id}\n  user: {user}\n  price: {price}\n  note: {note}\n"))
}
