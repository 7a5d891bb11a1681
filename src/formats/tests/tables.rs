//! Table rows, quoting and header inference.

use super::support::*;

fn parse_with_header_row(text: &str, has_header: bool) -> ParsedFile {
    let options =
        ScanOptions { file_name: "a.csv", modified: date(2025, 3, 10), header_row: Some(has_header), source: None };
    parse_scanned_file(scan_file(&mut Cursor::new(text), text.len() as u64, &options).unwrap(), text.as_bytes(), 0)
        .unwrap()
}

#[test]
fn table_columns_get_inferred_types() {
    let table = parse_file("a.csv", SAMPLE_TABLE);
    assert_eq!(table.format_field_types(), "id:long city:keyword amount:double joined:date zip:keyword active:boolean");
    let expected =
        json!({"id": 1, "city": "Malmö", "amount": 1234.5, "joined": "2024-01-15", "zip": "01234", "active": true});
    assert_eq!(table.documents[0], expected);
    assert_eq!(table.positions.iter().map(|position| position.line).collect::<Vec<_>>(), [2, 3, 4]);
}

#[test]
fn table_gives_the_same_documents_in_any_dialect_and_encoding() {
    let german = "id;city;amount;joined;zip;active\n1;Malmö;1.234,5;15.01.2024;01234;TRUE\n\
        2;Paris, Île;7,25;03.02.2024;75001;FALSE\n3;Köln;19,75;28.03.2024;50667;TRUE\n";
    let utf16: Vec<u8> = format!("\u{feff}{SAMPLE_TABLE}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let variants = [
        german.as_bytes().to_vec(),
        utf16,
        encoding_rs::WINDOWS_1252.encode(SAMPLE_TABLE).0.into_owned(),
        format!("\u{feff}{SAMPLE_TABLE}").into(),
        SAMPLE_TABLE.replace('\n', "\r\n").into(),
        SAMPLE_TABLE.replace('\n', "\r").into(),
        SAMPLE_TABLE.replace('\n', ",\n").into(),
        SAMPLE_TABLE.replace(',', ", ").replace(",  ", ", ").into(),
        SAMPLE_TABLE.replace("true\n", "true\n\n,,,,,\n  \n").into(),
        format!("Members,,,,,\nExported:,2025-01-01,,,,\n,,,,,\n{SAMPLE_TABLE}").into(),
        format!("sep=,\n{SAMPLE_TABLE}").into(),
        compress_gzip(SAMPLE_TABLE.as_bytes()),
        zstd::encode_all(SAMPLE_TABLE.as_bytes(), 1).unwrap(),
    ];
    for bytes in variants {
        let table = parse_file("a.csv", &bytes);
        assert_eq!(table.documents, parse_file("a.csv", SAMPLE_TABLE).documents, "{}", String::from_utf8_lossy(&bytes));
        assert_eq!(table.invalid_entries, []);
    }
}

#[test]
fn table_with_quotes_is_sampled_beyond_its_head() {
    let text = format!("name,amount\n{}{}", "\"a, b\",1\n".repeat(40_000), "\"a, b\",1.5\n".repeat(40_000));
    assert_eq!(parse_file("a.csv", text).format_field_types(), "name:keyword amount:double");
}

#[test]
fn table_without_header_keeps_its_first_row() {
    assert_eq!(parse_file("a.csv", "1,ann\n2,bo\n").get_column("column_1"), json!([1, 2]));
    assert_eq!(
        parse_file("a.csv", "land,2023,2024\nSE,1,2\n").format_field_types(),
        "land:keyword 2023:long 2024:long"
    );
}

#[test]
fn invalid_row_does_not_affect_other_rows() {
    let table = parse_file("a.csv", "a,b\n1,\"open\n2,\"two\nlines\"\n3,x,y\n4,5\" disk\n5,\"ok\"\n6,z\n");
    assert_eq!(table.get_column("b"), json!(["two\nlines", "5\" disk", "ok", "z"]));
    assert_eq!(table.invalid_entries.iter().map(|(line, _)| *line).collect::<Vec<_>>(), [2, 5]);
}

#[test]
fn quote_that_encloses_no_cell_is_kept_as_text() {
    let words =
        parse_file("a.tsv", "word\tcount\nthe\t9\n\"\t7\nof\t5\n\"Hi\" he said\t3\nend\"\t2\n\"two\nlines\"\t1\n");
    assert_eq!(words.get_column("word"), json!(["the", "\"", "of", "\"Hi\" he said", "end\"", "two\nlines"]));
    let parts = parse_file("a.csv", "part,note\n5\" pipe,\"two\nlines\"\nnut,none\n");
    assert_eq!(parts.documents[0], json!({"part": "5\" pipe", "note": "two\nlines"}));
}

#[test]
fn header_may_have_empty_trailing_cells() {
    assert_eq!(parse_file("a.csv", "id,name,,,\n1,ann,x,y,z\n2,bo,x,y,z\n").get_column("name"), json!(["ann", "bo"]));
}

#[test]
fn header_over_the_size_limit_makes_the_file_invalid() {
    assert!(
        matches!(scan_bytes("a.csv", "a,".repeat(200_000).as_bytes()), ScanOutcome::Invalid(reason) if reason.contains("limit"))
    );
}

#[test]
fn header_is_inferred_by_comparing_the_first_row_with_its_columns() {
    for (text, first_name, row_count, is_warned) in [
        ("Ann,Oslo,red,tall,7\nBo,Rome,blue,short,8\n", "column_1", 2, true),
        ("Ann,left\nBo,left\nCy,right\nDi,left\n", "column_1", 4, true),
        ("red,left\nred,right\nblue,left\n", "column_1", 3, true),
        ("key,value\nname,x\nkey,y\nother,z\n", "key", 3, true),
        ("type,label\nfoo,label\nbar,button\n", "type", 2, true),
        ("Ann,1990\nBo,1985\n", "column_1", 2, true),
        ("Ann,n/a,007\nBo,2,008\n", "column_1", 2, true),
        ("region,2018\nA-1,up\nB-2,down\n", "region", 2, false),
        ("region,2018\nA-1,12\nB-2,7\n", "region", 2, true),
        ("region,2018,2019\nA-1,1500,1600\n", "region", 1, false),
        ("id,name,,,\n1,a,,,\n2,b,,,\n3,c,x,y,z\n4,d,x,y,z\n", "id", 4, false),
        ("1,a,,,\n2,b,,,\n3,c,x,y,z\n4,d,x,y,z\n", "column_1", 4, true),
        ("name,city\nAnn,Oslo\nBo,Rome\n", "name", 2, true),
        ("name,active\nAnn,true\nBo,false\n", "name", 2, false),
    ] {
        let table = parse_file("a.csv", text);
        let actual = (&**table.schema.fields.first().unwrap().0, table.documents.len(), table.has_note("--header-row"));
        assert_eq!(actual, (first_name, row_count, is_warned), "{text}");
    }
}

#[test]
fn header_row_option_overrides_the_inference_and_its_warning() {
    for (text, has_header, expected) in [
        ("Ann,Oslo\nBo,Rome\n", false, json!({"column_1": "Ann", "column_2": "Oslo"})),
        ("Ann,Oslo\nBo,Rome\n", true, json!({"Ann": "Bo", "Oslo": "Rome"})),
        ("size,10,20\nS,1,2\n", true, json!({"size": "S", "10": 1, "20": 2})),
        ("id,name,,,\na,b,,,\nc,d,x,y,z\ne,f,x,y,z\n", true, json!({"id": "a", "name": "b"})),
    ] {
        let table = parse_with_header_row(text, has_header);
        assert_eq!((&table.documents[0], &table.notes), (&expected, &vec![]), "{text}");
    }
    assert_eq!(parse_with_header_row("Report,\nname,n\nAnn,1\n", true).documents, [json!({"name": "Ann", "n": 1})]);
}

#[test]
fn table_above_a_wider_summary_is_not_a_title() {
    for row_count in [4, 20] {
        let rows: String = (0..row_count).map(|number| format!("n{number},{number},\n")).collect();
        let table = parse_file("a.csv", format!("Staff,,\nname,age,\n{rows},,\nmin,max,mean\n0,19,9.5\n"));
        assert_eq!((table.documents[3]["name"].clone(), table.documents.len()), (json!("n3"), row_count + 2));
    }
}
