//! The timestamps of log lines.

use super::support::*;

#[test]
fn common_log_formats_get_their_timestamps() {
    for (line, expected) in [
        ("02-17 08:01:02.345  900  901 D Radio: on", "2025-02-17T08:01:02.345"),
        ("[Mon Feb 17 08:01:02 2025] [notice] on", "2025-02-17T08:01:02"),
        ("[Mon Feb 17 08:01:02.345678 2025] [core:notice] on", "2025-02-17T08:01:02.345678"),
        ("- 1739779262 2025.02.17 rack-1 2025-02-17-00.01.02.5 INFO on", "2025-02-17T08:01:02Z"),
        ("- 1739779262 2025.02.17 n1 Feb 17 00:01:02 n1 cron[2]: on", "2025-02-17T08:01:02Z"),
        ("250217 080102 7 INFO store.Node: on", "2025-02-17T08:01:02"),
        ("20250217-8:1:2:34|Steps|17|on", "2025-02-17T08:01:02.034"),
        ("api.log.2025-02-18_13:53:08 2025-02-17 08:01:02.345 7 INFO on", "2025-02-17T08:01:02.345"),
        ("[02.17 08:01:02] browser.exe - on", "2025-02-17T08:01:02"),
        ("2025-02-17 08:01:02, Info      Setup    on", "2025-02-17T08:01:02"),
        ("2025-02-17 08:01:02,345 - INFO  [main] - on", "2025-02-17T08:01:02.345"),
        ("Feb 17 08:01:02 gate kernel[0]: on", "2025-02-17T08:01:02"),
        ("my-tool 2025-02-17 08:01:02: on", "2025-02-17T08:01:02"),
        ("Mon Feb 17 08:01:02 CET 2025 on", "2025-02-17T07:01:02Z"),
        ("I0217 08:01:02.345678  12 main.go:3] on", "2025-02-17T08:01:02.345678"),
        ("12:M 17 Feb 2025 08:01:02.345 * on", "2025-02-17T08:01:02.345"),
        ("I, [2025-02-17T08:01:02.345 #12]  INFO -- : on", "2025-02-17T08:01:02.345"),
        ("[2025-02-17 08:01:02 INF] on", "2025-02-17T08:01:02"),
        ("1739779262.345    12 10.0.0.1 TCP_MISS/200 on", "2025-02-17T08:01:02.345Z"),
        ("[1739779262345] on", "2025-02-17T08:01:02.345Z"),
        ("Feb 17, 2025 8:01:02 PM org.Main on", "2025-02-17T20:01:02"),
        ("2025-02-17 08:01:02 PM on", "2025-02-17T20:01:02"),
    ] {
        let log = parse_file("a.log", format!("{line}\n  more\n{line}\n"));
        assert_eq!(log.get_column("timestamp"), json!([expected, expected]), "{line}");
        assert!(log.documents[0]["message"].as_str().unwrap().ends_with("on\n  more"), "{line}");
    }
}

#[test]
fn words_before_a_timestamp_are_kept() {
    let expected =
        json!({"timestamp": "2025-02-17T08:01:02", "prefix": "web-1 WARN", "level": "WARN", "message": "slow"});
    assert_eq!(parse_file("a.log", "web-1 WARN 2025-02-17 08:01:02 slow\n").documents, [expected]);
    assert_eq!(parse_file("a.log", "E0217 08:01:02.345678 12 main.go:3] failed\n").documents[0]["level"], "ERROR");
}

#[test]
fn numbers_that_only_resemble_a_timestamp_give_none() {
    for line in ["order 1739779262 shipped", "1012 08:01:02 up", "1.5 08:01:02 up", "a b c d e 2025-02-17 08:01:02"] {
        let log = parse_file("a.log", format!("{line}\n").repeat(3));
        assert_eq!(log.documents[0], json!({"message": line}));
    }
    assert_eq!(parse_file("a.txt", "We meet on 2025-02-17 08:00 at the gate.\n").parse_options.format.name(), "text");
}

#[test]
fn date_in_a_sentence_is_not_a_timestamp() {
    let text = "token expires 2031-01-01 00:00:00\ndone\ncert expires 2032-01-01 00:00:00\n";
    assert_eq!(parse_file("a.log", text).get_column("message"), json!(text.lines().collect::<Vec<_>>()));
    assert_eq!(
        parse_file("a.txt", "Meeting on 2025-03-01 10:00 with Bo\n".repeat(3)).parse_options.format.name(),
        "text"
    );
}

#[test]
fn six_digit_date_requires_evidence_of_its_order() {
    let log = parse_file("a.log", "170325 100000 INFO a\n");
    assert!(log.documents[0]["timestamp"] == "170325 100000" && log.has_note("day and month"));
    assert_eq!(parse_file("a.log", "021725 100000 INFO a\n").documents[0]["timestamp"], "2025-02-17T10:00:00");
    assert_eq!(parse_file("a.log", "081109 203615 148 INFO dfs: a\n").documents[0]["timestamp"], "2008-11-09T20:36:15");
}

#[test]
fn start_of_a_message_is_not_a_zone() {
    let mixed = ["balance", "-10 credits", "+5 credits", "-10°C", "WEST gate opened", "PT started", "[CAT] fed"];
    for messages in [&mixed[..], &["-12 degrees", "+10 points", "-1200 EUR"]] {
        for (timestamp, expected) in [
            ("2025-03-01 10:00:00", "2025-03-01T10:00:00"),
            ("Mar  1 10:00:00", "2025-03-01T10:00:00"),
            ("2025-03-01 10:00:00 UTC", "2025-03-01T10:00:00Z"),
            ("2025-03-01 10:00:00 +0100", "2025-03-01T09:00:00Z"),
        ] {
            let log =
                parse_file("a.log", messages.iter().map(|text| format!("{timestamp} {text}\n")).collect::<String>());
            assert_eq!(log.get_column("message"), json!(messages), "{timestamp}");
            assert_eq!(log.get_column("timestamp"), json!(vec![expected; messages.len()]), "{timestamp}");
        }
    }
}

#[test]
fn unambiguous_offset_is_applied_in_a_log_without_zones() {
    let log = parse_file("a.log", "2025-03-01 10:00:00 a\n2025-03-01 10:00:00 +0300 b\n2025-03-01 10:00:00 UTC +3 c\n");
    assert_eq!(
        log.get_column("timestamp"),
        json!(["2025-03-01T10:00:00", "2025-03-01T07:00:00Z", "2025-03-01T07:00:00Z"])
    );
}

#[test]
fn zone_word_count_survives_serialization() {
    let options = parse_file("a.log", "2025-03-01 10:00:00 CET a\n").parse_options;
    let stored = serde_json::to_value(&options).unwrap();
    assert_eq!(stored["layout"], json!({"log": {"style": "stamped", "zone_word_count": 1}}));
    assert_eq!(serde_json::from_value::<ParseOptions>(stored).unwrap(), options);
}

#[test]
fn zone_offsets_are_applied() {
    for (zone, expected) in [
        (" +03", "07:00"),
        ("-03", "13:00"),
        (" +05:30", "04:30"),
        (" GMT+2", "08:00"),
        (" UTC-03:30", "13:30"),
        (" GMT+0100", "09:00"),
        (" +0100 CET", "09:00"),
        (" GMT +03:00", "07:00"),
        (" UTC +3", "07:00"),
        ("+3", "07:00"),
        (" [+0300]", "07:00"),
        ("  +0300", "07:00"),
        (" (CET)", "09:00"),
        (" +10", "00:00"),
        (" -1000", "20:00"),
        (" +0300 +03", "07:00"),
        (" p.m. UTC", "22:00"),
        (" MSK", "07:00"),
        (" ACST", "00:30"),
    ] {
        let expected = json!(format!("2025-03-01T{expected}:00Z"));
        let log = parse_file("a.log", format!("2025-03-01 10:00:00{zone} INFO up\n"));
        assert_eq!(log.documents, [json!({"timestamp": expected, "level": "INFO", "message": "up"})], "{zone}");
        assert_eq!(parse_file("a.csv", format!("at\n2025-03-01 10:00:00{zone}\n")).documents[0]["at"], expected);
    }
}

#[test]
fn unknown_zones_stay_text_with_a_warning() {
    for timestamp in [
        "2025-03-01 10:00:00 CST",
        "2025-03-01 10:00:00.123 NPT",
        "2025-03-01 10:00:00 XYZ",
        "2025-03-01 10:00:00 Europe/Berlin",
        "2025-03-01 10:00:00 HAST",
        "2025-03-01 10:00:00 Pacific Standard Time",
        "2013-03-01 10:00:00 MSK",
        "Sat Mar  1 10:00:00 XYZ 2025",
    ] {
        let log = parse_file("a.log", format!("{timestamp} [77] LOG:  up\n"));
        assert!(log.documents[0]["timestamp"] == timestamp && log.has_note("the zone's name"), "{timestamp}");
    }
    let log = parse_file("a.log", "2025-03-01 10:00:00 +03 up\n2025-03-01 10:00:00 IST up\n");
    assert_eq!(log.get_column("timestamp"), json!(["2025-03-01T07:00:00Z", null]));
    assert_eq!(log.documents[1]["timestamp_as_text"], "2025-03-01 10:00:00 IST");
}

#[test]
fn ambiguous_zone_is_not_parsed_as_utc() {
    let log = parse_file("a", "2025-03-01 10:00:00 IST [1] up\n");
    assert!(log.documents[0]["timestamp"] == "2025-03-01 10:00:00 IST" && log.notes[0].contains("zone"));
}
