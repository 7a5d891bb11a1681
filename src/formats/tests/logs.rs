//! The fields and continuation lines of log entries.

use super::support::*;

#[test]
fn log_lines_are_parsed_into_fields() {
    let lines = [
        (
            "2025-03-01T10:00:00Z ERROR failed user=ann took=12, note=\"a b\" url=/x?y=1",
            json!({"timestamp": "2025-03-01T10:00:00Z", "level": "ERROR", "message": "failed user=ann took=12, note=\"a b\" url=/x?y=1",
                "user": "ann", "took": 12, "note": "a b", "url": "/x?y=1"}),
        ),
        (
            "2025-03-01 10:00:00,123 - shop - WARNING - low",
            json!({"timestamp": "2025-03-01T10:00:00.123", "level": "WARNING", "message": "shop - WARNING - low"}),
        ),
        (
            "\x1b[32mINFO\x1b[0m [2025-03-01 10:00:00] up",
            json!({"timestamp": "2025-03-01T10:00:00", "level": "INFO", "message": "up"}),
        ),
        ("2025-03-01 10:00:00 PST [1] up", json!({"timestamp": "2025-03-01T18:00:00Z", "message": "[1] up"})),
        (
            r#"a.example:80 10.0.0.1 - - [01/Mar/2025:10:00:00 +0000] "-" 408 0"#,
            json!({"timestamp": "2025-03-01T10:00:00Z", "host": "a.example:80", "client": "10.0.0.1", "status": 408, "bytes": 0}),
        ),
        ("2025/03/01 10:00:00 Error reading", json!({"timestamp": "2025-03-01T10:00:00", "message": "Error reading"})),
        (
            r#"10.0.0.1 - ann [01/Mar/2025:10:00:00 +0100] "GET /a?b HTTP/1.1" 200 - "-" "curl/8""#,
            json!({"timestamp": "2025-03-01T09:00:00Z", "client": "10.0.0.1", "user": "ann", "method": "GET", "path": "/a?b",
                "protocol": "HTTP/1.1", "status": 200, "user_agent": "curl/8"}),
        ),
        (
            "Mar  1 10:00:00 gate sshd[12]: closed",
            json!({"timestamp": "2025-03-01T10:00:00", "host": "gate", "program": "sshd", "pid": 12, "message": "closed"}),
        ),
        (
            "<34>1 2025-03-01T10:00:00Z gate su - ID47 - denied",
            json!({"timestamp": "2025-03-01T10:00:00Z", "level": "CRIT", "facility": 4, "host": "gate", "program": "su",
                "message_id": "ID47", "message": "denied"}),
        ),
        (
            r#"at=2025-03-01T10:00:00Z msg="a \"b\"" n=1"#,
            json!({"at": "2025-03-01T10:00:00Z", "msg": "a \"b\"", "n": 1}),
        ),
    ];
    for (line, expected) in lines {
        assert_eq!(parse_file("a", line).documents, [expected], "{line}");
    }
}

#[test]
fn stack_trace_is_joined_to_its_entry() {
    let log = parse_file(
        "a",
        "2025-03-01 10:00:00 ERROR boom\r\nTraceback:\r\n  at x\r\n\r\n2025-03-01 10:00:01 INFO fine\r\n",
    );
    assert_eq!(log.get_column("message"), json!(["boom\nTraceback:\n  at x", "fine"]));
    assert_eq!(log.positions[1].line, 5);
}
