//! Date orders, centuries and decimal marks.

use super::support::*;

#[test]
fn date_order_applies_to_its_own_column() {
    let table = parse_file("a.csv", "a,b,c\n01/02/2025,01/02/2025,01/02/2025\n03/03/2025,25/04/2025,04/25/2025\n");
    assert_eq!(table.documents[0], json!({"a": "01/02/2025", "b": "2025-02-01", "c": "2025-01-02"}));
    assert_eq!(table.documents[1]["a"], "03/03/2025");
    assert!(table.notes.len() == 1 && table.has_note("a is kept as text: day and month"), "{:?}", table.notes);

    let nested = parse_file("a", r#"{"x":{"day":"01/02/2025"},"y":{"day":["01/02/2025","25/04/2025"]}}"#);
    assert_eq!(nested.documents, [json!({"x": {"day": "01/02/2025"}, "y": {"day": ["2025-02-01", "2025-04-25"]}})]);
}

#[test]
fn column_with_both_date_orders_stays_text() {
    let table = parse_file("a.csv", "day\n25/04/2025\n04/25/2025\n01/02/2025\n");
    assert!(table.format_field_types() == "day:keyword" && table.has_note("day and month"));
}

#[test]
fn decimal_mark_applies_to_its_own_column() {
    let table = parse_file("a.csv", "a,b,c\n\"1,5\",48.137,48.137\n\"1.250\",11.575,2.5\n");
    assert_eq!(table.documents[0], json!({"a": 1.5, "b": "48.137", "c": 48.137}));
    assert_eq!(table.documents[1]["a"], 1250);
    assert!(table.notes.len() == 1 && table.has_note("b is kept as text"), "{:?}", table.notes);

    let table = parse_file("a.csv", "a,b,c\n\"1,234\",\"1,234\",48.137\n\"2,345\",5.5,11.575\n");
    assert_eq!(table.documents[0], json!({"a": "1,234", "b": 1234, "c": 48.137}));
    let log = parse_file("a.log", "2025-03-01 10:00:00 ids=1,2 took=1.250 ports=80,443\n");
    assert_eq!(
        ["ids", "took", "ports"].map(|name| log.documents[0][name].clone()),
        [json!("1,2"), json!(1.25), json!("80,443")]
    );
}

#[test]
fn value_outside_the_sample_that_contradicts_its_column_is_kept_as_text() {
    for (sampled, unsampled) in [
        ("04/25/2025", "25/04/2025"),
        ("2025-04-25", "01/02/2025"),
        ("04/25/24", "04/25/55"),
        ("2.5", "1,5"),
        ("2.5", "1,250"),
        ("2,5", "1.5"),
        ("20", "19.99"),
        ("20", "1,250"),
    ] {
        let rows = format!("\"{sampled}\",{}\n", "x".repeat(200)).repeat(1500);
        let table = parse_file("a.csv.gz", compress_gzip(format!("v,padding\n{rows}\"{unsampled}\",\n").as_bytes()));
        assert_eq!(table.documents.last(), Some(&json!({"v_as_text": unsampled, "ax_misfits": ["v"]})), "{sampled}");
    }
}

#[test]
fn two_digit_year_is_read_only_with_one_order_and_one_century() {
    for (values, note) in [
        (["12/25/55", "01/31/24"], "century"),
        (["25-Dec-24", "25-Dec-31"], "century"),
        (["25/03/01", "25/03/09"], "day and month (or year)"),
    ] {
        let table = parse_file("a.csv", format!("day\n{}\n", values.join("\n")));
        assert!(table.get_column("day") == json!(values) && table.has_note(note), "{values:?}: {:?}", table.notes);
    }
    assert_eq!(parse_file("a.csv", "day\n12/25/24\n01/02/03\n").get_column("day"), json!(["2024-12-25", "2003-01-02"]));
    let log = parse_file("a.log", "25/03/01 20:10:40 INFO step\n");
    assert!(log.documents[0]["timestamp"] == "25/03/01 20:10:40" && log.has_note("day and month"));
}

#[test]
fn appended_text_extends_parse_options_only_if_earlier_values_are_unchanged() {
    for (earlier, appended, expected) in [
        ("day,n\n01/02/2025,1\n", "25/02/2025,1\n", false),
        ("day,n\n25/02/2025,1\n", "01/03/2025,1\n", true),
        ("day,n\n25/02/2025,1\n01/03/2025,1\n", "03/25/2025,1\n", false),
        ("day,n\n12/25/24,1\n", "12/25/55,1\n", false),
        ("a,n\nx,1.250\n", "y,\"1,5\"\n", false),
        ("a,n\nx,1.250\n", "y,2.5\n", true),
        ("a,n\nx,\"1,250\"\n", "y,2.5\n", false),
    ] {
        let later = parse_file("a.csv", [earlier, appended].concat()).parse_options;
        assert_eq!(
            parse_file("a.csv", earlier).parse_options.extend_for_append(&later).is_some(),
            expected,
            "{earlier}{appended}"
        );
    }
}

#[test]
fn parse_options_are_not_extended_if_an_inferred_year_changes() {
    let scan_on = |modified| {
        let text = "Mar  1 10:00:00 gate sshd[12]: closed\n";
        let options = ScanOptions::new("syslog", modified);
        parse_scanned_file(scan_file(&mut Cursor::new(text), text.len() as u64, &options).unwrap(), b"", 0)
            .unwrap()
            .parse_options
    };
    let earlier = scan_on(date(2025, 3, 10));
    assert!(earlier.extend_for_append(&scan_on(date(2026, 1, 5))).is_some());
    assert!(earlier.extend_for_append(&scan_on(date(2026, 3, 5))).is_none());
}

#[test]
fn logs_of_one_rotation_series_share_a_date_order_while_they_agree() {
    let [mut ambiguous, mut day_first, mut month_first, mut dotted] =
        ["01/02/2025", "13/02/2025", "02/13/2025", "13.02.2025"]
            .map(|day| parse_file("a.log", format!("{day} 10:00:00 up\n")));
    let share = |files: &mut [&mut ParsedFile]| {
        let mut files: Vec<_> = files.iter_mut().map(|file| (&mut file.parse_options, &mut file.notes)).collect();
        share_date_orders(&mut files)
    };
    assert!(share(&mut [&mut ambiguous, &mut dotted]).is_empty());
    let unshared = ambiguous.parse_options.clone();
    assert_eq!(share(&mut [&mut day_first, &mut ambiguous]), [1]);
    assert!(ambiguous.notes.is_empty() && share(&mut [&mut day_first, &mut ambiguous]).is_empty());
    assert_eq!(ambiguous.parse_options.extend_for_append(&unshared).as_ref(), Some(&ambiguous.parse_options));
    assert_eq!(share(&mut [&mut ambiguous, &mut day_first, &mut month_first]), [0]);
    assert!(ambiguous.parse_options == unshared && ambiguous.has_note("day and month"));
}

#[test]
fn ambiguous_values_stay_text_with_a_warning() {
    let table = parse_file("a.csv", "day;price\n01/02/2024;1.234\n03/04/2024;5.678\n");
    assert_eq!(table.documents[0], json!({"day": "01/02/2024", "price": "1.234"}));
    assert!(table.notes[0].contains("day and month") && table.notes[1].contains("decimal mark"), "{:?}", table.notes);
    assert_eq!(
        parse_file("a.csv", "day\n01/02/2024\n01/13/2024\n").get_column("day"),
        json!(["2024-01-02", "2024-01-13"])
    );
}

#[test]
fn dates_are_parsed_in_common_notations() {
    let notations = [
        ("2024-03-28T14:05:06+0100", "2024-03-28T13:05:06Z"),
        ("2024-03-28 14:05:06,250", "2024-03-28T14:05:06.25"),
        ("2024-03-28 14:05:06 +0100", "2024-03-28T13:05:06Z"),
        ("2024-03-28 14:05:06 UTC", "2024-03-28T14:05:06Z"),
        ("2024/03/28 14:05", "2024-03-28T14:05:00"),
        ("3/28/24 2:05 PM", "2024-03-28T14:05:00"),
        ("28 Mar 2024", "2024-03-28"),
        ("28 March 2024", "2024-03-28"),
        ("March 28, 2024", "2024-03-28"),
        ("Thu, 28 Mar 2024 14:05:06 GMT", "2024-03-28T14:05:06Z"),
        ("Thu Mar 28 14:05:06 2024", "2024-03-28T14:05:06"),
        ("28/Mar/2024:14:05:06 -0700", "2024-03-28T21:05:06Z"),
        ("Dec  8 14:05:06", "2024-12-08T14:05:06"),
        ("1.2.24", "1.2.24"),
        ("2024-02-30", "2024-02-30"),
    ];
    for (written, expected) in notations {
        assert_eq!(parse_file("a", json!({"at": written}).to_string()).documents[0]["at"], expected, "{written}");
    }
}
