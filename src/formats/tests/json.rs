//! JSON Lines and wrapper objects.

use super::support::*;

#[test]
fn json_lines_may_contain_arrays_and_unpaired_surrogates() {
    assert_eq!(parse_file("a", "[1,2]\n[3,4]\n").get_column("value"), json!([[1, 2], [3, 4]]));
    assert_eq!(parse_file("a", "{\"s\":\"\"}\n{\"s\":\"\\ud83d\\ude00\\ud83d\"}").documents[1]["s"], "😀\u{fffd}");
}

#[test]
fn json_line_over_a_limit_is_invalid_and_parsing_continues() {
    let deep = format!("{{\"a\":{}1{}}}", "[".repeat(100_000), "]".repeat(100_000));
    let long = format!("{{\"a\":\"{}\"}}", "x".repeat(MAX_ENTRY_BYTES * 3 / 2));
    let lines = parse_file("a", format!("{{\"a\":1}}\n{{\"a\":2}}\n{deep}\n{long}\n{{\"a\":\n{{\"a\":3}}\n"));
    assert_eq!(lines.get_column("a"), json!([1, 2, 3]));
    let reasons = [(3, "deeper than the limit"), (4, "longer than the limit"), (5, "not valid JSON")];
    assert_eq!(lines.invalid_entries.len(), reasons.len());
    for ((line, reason), (expected_line, expected)) in lines.invalid_entries.iter().zip(reasons) {
        assert!(*line == expected_line && reason.contains(expected), "{line}: {reason}");
    }
}

#[test]
fn wrapper_object_gives_a_document_for_each_element() {
    for element_count in [3, 40, 9000] {
        let elements: Vec<_> = (0..element_count).map(|n| json!({"n": n, "text": "a \"]}\" of some length"})).collect();
        let lines = elements.iter().map(Value::to_string).collect::<Vec<_>>().join(",\n");
        for text in [
            json!({"data": elements}).to_string(),
            format!("{:#}", json!({"ok": true, "data": elements, "next": null, "meta": {"page": 1}, "count": 3})),
            json!({"took": 3, "hits": {"total": {"value": 9, "relation": "eq"}, "hits": elements, "max_score": 1.5}, "next": "}"}).to_string(),
            format!("{{\"type\":\"FeatureCollection\",\"features\":[{lines}]}}\n"),
        ] {
            let file = parse_file("a.json", &text);
            assert!(file.documents == elements && file.invalid_entries.is_empty(), "{text:.200}");
            assert_eq!(file.has_note("is not indexed"), element_count > 40 || !text.starts_with("{\"data"));
        }
    }
}

#[test]
fn large_wrapper_keeps_every_member_outside_its_envelope() {
    let nodes = vec![json!({"name": "a node with a long enough name"}); 9000];
    let (links, ids) = (vec![json!({"from": 1}); 2000], (0..100_000).collect::<Vec<_>>());
    let object = json!({"title": "Map", "year": 2025, "nodes": nodes, "count": 9000, "links": links, "ids": ids,
        "owner": {"city": "Oslo"}, "errors": [{"code": 5}], "next": null});
    let expected = [
        vec![json!({"title": "Map", "year": 2025})],
        nodes,
        links,
        vec![json!({"ids": ids, "owner": {"city": "Oslo"}}), json!({"code": 5})],
    ]
    .concat();
    for text in [object.to_string(), format!("{object:#}")] {
        let mut file = parse_file("a.json", text);
        file.documents.iter_mut().for_each(|document| _ = document.as_object_mut().unwrap().shift_remove("ax_other"));
        assert!(file.documents == expected && file.invalid_entries.is_empty(), "{} documents", file.documents.len());
    }
}

#[test]
fn object_that_is_a_record_stays_one_document() {
    let items = vec![json!({"sku": "a-1", "count": 2}); 3];
    for (name, object) in [
        ("a.json", json!({"id": 7, "items": items})),
        ("a.json", json!({"body": "word ".repeat(50), "comments": items})),
        ("a.json", json!({"nodes": items, "links": items})),
        ("a.json", json!({"id": 7, "items": vec![&items[0]; 20_000]})),
        ("a.json", json!({"invoice_no": "INV-1", "total": 99, "items": vec![&items[0]; 600]})),
        ("a.json", json!({"total": 99.5, "items": items})),
        ("a.json", json!({"items": items, "status": "shipped"})),
        ("a.json", json!({"meta": {"author": "Ann"}, "items": items})),
        ("a.json", json!({"users": vec![&items[0]; 12], "groups": [{"name": "staff"}]})),
        ("a.json", json!({"sizes": [1, 2, 3]})),
        ("a.jsonl", json!({"items": items})),
    ] {
        assert_eq!(parse_file(name, object.to_string()).documents, [object]);
    }
    assert_eq!(parse_file("a.json", format!("{0}\n{0}\n", json!({"items": items}))).documents.len(), 2);
}
