//! XML and YAML. The integration tests cover the binary formats, which are extracted in a child process.

use std::io::Write;

use super::support::*;
use crate::cancellation::CancellationToken;

fn extract_file(name: &str, bytes: impl AsRef<[u8]>) -> Result<ParsedFile, ExtractionError> {
    let (mut file, mut text) = (tempfile::tempfile().unwrap(), Vec::new());
    file.write_all(bytes.as_ref()).unwrap();
    let extractor = Extractor::detect(bytes.as_ref(), name).ok_or(ExtractionError::NotApplicable)?;
    let extraction = extract_text(extractor, &file, name.as_ref(), &mut text, &CancellationToken::default())?;
    let options = ScanOptions { source: Some(extraction.format), ..ScanOptions::new(name, date(2025, 3, 10)) };
    let outcome = scan_file(&mut Cursor::new(&text), text.len() as u64, &options).unwrap();
    let mut parsed = parse_scanned_file(outcome, &text, 0).expect("readable text");
    parsed.notes.extend(extraction.parts.into_iter().flat_map(|part| part.notes));
    Ok(parsed)
}

fn list_documents(name: &str, bytes: impl AsRef<[u8]>) -> Value {
    extract_file(name, bytes).unwrap().documents.into()
}

#[test]
fn repeated_xml_elements_are_typed_documents() {
    let text = r#"<?xml version="1.0"?><!DOCTYPE shop [<!ENTITY firm "A &amp; B">]>
        <shop xmlns:x="urn:x"><name>&firm;</name><books>
          <book id="1" by="&firm;"><x:price unit="EUR">1.50</x:price><tag>a</tag><tag>b</tag><on>2025-03-01</on></book>
          <book id="2"><zip>01234</zip><note>One <b>bold</b> word &#229;&nbsp;</note><on/><c><![CDATA[<a>]]></c></book>
        </books></shop>"#;
    let parsed = extract_file("export", text).unwrap();
    let expected = json!([
        {"id": 1, "by": "A & B", "price": {"unit": "EUR", "value": 1.5}, "tag": ["a", "b"], "on": "2025-03-01"},
        {"id": 2, "zip": "01234", "note": "One bold word å&nbsp;", "on": null, "c": "<a>"},
        {"name": "A & B"},
    ]);
    assert_eq!(json!(parsed.documents), expected);
    assert!(parsed.format_field_types().contains("price.value:double tag:keyword on:date"));
}

#[test]
fn xml_without_a_list_is_one_document() {
    assert_eq!(
        list_documents("a.xml", "<a v='1'><b>x</b><c><d>2</d></c></a>"),
        json!([{"v": 1, "b": "x", "c": {"d": 2}}])
    );
    assert_eq!(list_documents("a.xml", "<rows><row><n>1</n></row></rows>"), json!([{"n": 1}]));
    assert_eq!(list_documents("a.xml", "<event n='1'/>\n<event n='2'/>"), json!([{"n": 1}, {"n": 2}]));
}

#[test]
fn xml_is_decompressed_and_decoded() {
    let utf16: Vec<u8> = "\u{feff}<a><b>Malmö</b></a>".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let latin1 = b"<?xml version='1.0' encoding='ISO-8859-1'?><a><b>Malm\xf6</b></a>".to_vec();
    for bytes in [compress_gzip(&latin1), utf16, latin1, "\u{feff}<a><b>Malmö</b></a>".into()] {
        assert_eq!(list_documents("a.xml.gz", bytes), json!([{"b": "Malmö"}]));
    }
}

#[test]
fn yaml_documents_and_list_items_are_documents() {
    let text =
        "- &base {n: 1, version: '1.10', on: 2025-03-01}\n- <<: *base\n  n: 2\n---\nusers:\n- n: 3\n- n: ~\n---\n";
    let expected = json!([
        {"n": 1, "version": "1.10", "on": "2025-03-01"}, {"n": 2, "version": "1.10", "on": "2025-03-01"},
        {"n": 3}, {"n": null},
    ]);
    assert_eq!(list_documents("a.yml", text), expected);
}

#[test]
fn nested_yaml_mappings_can_be_merged() {
    let text = "list: &list [{a: {b: 1}}, {c: 2}]\nplain: {d: [{e: 3}]}\nmerged: {<<: *list}\ninline: {<<: [{f: 4}]}\n";
    let expected = json!([{
        "list": [{"a": {"b": 1}}, {"c": 2}], "plain": {"d": [{"e": 3}]}, "merged": {"a": {"b": 1}, "c": 2},
        "inline": {"f": 4},
    }]);
    assert_eq!(list_documents("a.yml", text), expected);
}

#[test]
fn templates_and_pages_are_not_extracted() {
    for (name, text) in
        [("a.yaml", "name: {{ .Values.name }}\n"), ("a.svg", "<?xml version='1.0'?><svg></svg>"), ("a.xml", "text")]
    {
        assert!(matches!(extract_file(name, text), Err(ExtractionError::NotApplicable)), "{name}");
    }
}

#[test]
fn damage_expansion_and_nesting_end_with_a_reason() {
    let entities: String =
        (1..12).map(|n| format!("<!ENTITY e{n} '{}'>", format!("&e{};", n - 1).repeat(10))).collect();
    let aliases: String = (1..12).map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(10))).collect();
    let cases = [
        ("a.xml", format!("<!DOCTYPE a [<!ENTITY e0 'text'>{entities}]><a>&e11;</a>"), "limit of 16 MiB"),
        ("a.yml", format!("a0: &a0 text\n{aliases}"), "aliases expand"),
        ("a.xml", "<a>".repeat(100_000), "limit of 64 levels"),
        ("a.yml", "- ".repeat(100), "limit of 64 levels"),
        ("a.xml", "<a><b>1</b><b>".into(), "is damaged: it ends inside an element"),
        ("a.xml", "<a><b>1</c></a>".into(), "is damaged"),
        ("a.yml", "a: [1\nb: 2\n".into(), "is damaged"),
    ];
    for (name, text, reason) in cases {
        let error = extract_file(name, text).err().expect(reason);
        assert!(matches!(&error, ExtractionError::Invalid(actual) if actual.contains(reason)), "{error}");
    }
}

#[test]
fn only_inline_xml_elements_join_words() {
    let text = "<r><t><i>One</i> <i>un</i><b>believ</b>able H<sub>2</sub>O<p>next</p><p>last</p></t><n>1</n></r>";
    assert_eq!(list_documents("a.xml", text), json!([{"t": "One unbelievable H2O next last", "n": 1}]));
}

#[test]
fn repeated_yaml_key_is_reported_unless_it_overrides_a_merged_one() {
    let list_notes = |text: &str| extract_file("a.yml", text).unwrap().notes;
    assert_eq!(list_notes("a: &a {n: 1}\nb: {<<: *a, n: 2}\n"), [""; 0]);
    assert_eq!(list_notes("n: 1\nn: 2\n"), ["a mapping repeats the key n; only the last value of a key is indexed"]);
}
