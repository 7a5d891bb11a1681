//! Field names, field types, and values that do not match their field.

use super::support::*;

#[test]
fn unexpected_field_type_gets_a_note() {
    for (name, text, note) in [
        ("a.csv", "joined\n45306\n45325\n", "joined is read as numbers"),
        ("a.csv", "price,n\n$12.50,1\n7 €,2\n", "price is kept as text"),
        ("a.json", r#"{"n":"12","m":12}"#, "n is kept as text"),
        ("a.csv", "name,n\na,1\nb,2\nTotal,3\n", "the last row looks like a row of totals"),
    ] {
        let notes = parse_file(name, text).notes;
        assert!(notes.len() == 1 && notes[0].starts_with(note), "{notes:?}");
    }
}

#[test]
fn mismatched_value_is_stored_in_the_as_text_field() {
    let matching = "{\"n\":1,\"user\":{\"ip\":\"10.0.0.1\"}}\n".repeat(20);
    let mismatched = r#"{"n":"007","user":{"ip":"unknown"}}
        {"n":[1,"x"],"user":"nobody"}
        {"n":2,"n":3}"#;
    let lines = parse_file("a", matching + mismatched);
    assert_eq!(lines.format_field_types(), "n:keyword user:object user.ip:ip");
    assert_eq!(lines.documents[20], json!({"n": "007", "user": {"ip_as_text": "unknown"}, "ax_misfits": ["user.ip"]}));
    assert_eq!(lines.documents[21], json!({"n": ["1", "x"], "user_as_text": "nobody", "ax_misfits": ["user"]}));
    assert_eq!(lines.documents[22], json!({"n": "2", "ax_other": ["n: 3"]}));
}

#[test]
fn only_reserved_and_invalid_names_are_sanitized() {
    let lines = parse_file("a", r#"{"_id":"a","ax_path":"b","No.":1,"":2,"log":"c","log.level":"d","Full Name":"e"}"#);
    let expected = json!({"_id_": "a", "ax_path_": "b", "No_": 1, "_": 2, "log_as_text": "c", "log.level": "d", "Full Name": "e", "ax_misfits": ["log"]});
    assert_eq!(lines.documents, [expected]);
}

#[test]
fn fields_over_the_limit_are_stored_and_added_to_ax_other() {
    let wide: serde_json::Map<_, _> = (0..500).map(|number| (format!("f{number}"), json!(number))).collect();
    let lines = parse_file("a", Value::from(wide).to_string());
    assert_eq!(lines.schema.fields.len(), 400);
    assert_eq!((&lines.documents[0]["f499"], &lines.documents[0]["ax_other"][99]), (&json!(499), &json!("f499: 499")));
}
