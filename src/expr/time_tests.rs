use jiff::{
    Timestamp,
    fmt::strtime,
    tz::{Offset, TimeZone},
};
use serde_json::{Value as Json, json};

use super::{PropertyType, is_rfc_3339, tests::bound, time_format::TimeFormat};

const MOMENT: Option<&str> = Some("2025-03-09T08:15:42Z");
const NEVER: Option<&str> = Some("9999-12-31T23:59:59Z");

/// With no step if `time` is null.
fn read(time: impl Into<Json>, value: impl Into<Json>) -> Option<String> {
    let time = time.into();
    let binding = if time.is_null() { json!("data") } else { json!({"from": "data", "time": time}) };
    let json = bound(binding, PropertyType::Timestamp, &value.into().to_string()).ok()??;
    Some(serde_json::from_str(&json).unwrap())
}

#[track_caller]
fn assert_reads(cases: &[(&str, &str, Option<&str>)]) {
    for (format, text, expected) in cases {
        assert_eq!(read(*format, *text).as_deref(), *expected, "{text} as {format}");
    }
}

#[test]
fn a_year_has_four_digits_and_packed_numbers_their_full_width() {
    let day = Some("2025-03-09T00:00:00Z");
    assert_reads(&[
        ("%d/%m/%Y", "09/03/25", None),
        ("%d/%m/%-Y", "09/03/025", None),
        ("%d/%m/%Y", "09/03/20255", None),
        ("%F", "25-03-09", None),
        ("%G-W%V-%u", "25-W10-7", None),
        ("%d%m%Y", "090325", None),
        ("%Y%m%d", "2025119", None),
        ("%Y%m%d %H%M", "250309 081542", None),
        ("%d/%m/%y %H", "09/03/2015", None),
        ("%d/%m/%Y", "9/3/2025", day),
        ("%d/%m/%y", "09/03/25", day),
        ("%d/%m/20%y", "09/03/25", None),
        ("%Y%m%d", "20250309", day),
        ("%G-W%V-%u", "2025-W10-7", day),
        ("%F", "0025-03-09", Some("0025-03-09T00:00:00Z")),
        ("%C%y-%m-%d", "1925-03-09", Some("1925-03-09T00:00:00Z")),
    ]);
}

#[test]
fn an_offset_is_read_in_every_spelling_with_a_format_or_without() {
    let utc = ["Z", "z", "UTC", "utc", "GMT", "UT", "+00", "+0000", "+00:00", "-00:00", "+00:00:00", "GMT+0"];
    let east = ["+0530", "+05:30", "+5:30", "+053000", "UTC+05:30", "GMT+0530"];
    let west = ["-08", "-8", "-0800", "−08:00", "GMT-8"];
    let unclear =
        ["", "CST", "EST", "Zurich", "Europe/Paris", "+", "+530", "+24:00", "+01:60", "+01:0", "UTC+", "0100"];
    for (clock, offsets, expected) in [
        ("08:15:42", &utc[..], MOMENT),
        ("13:45:42", &east, MOMENT),
        ("00:15:42", &west, MOMENT),
        ("08:15:42", &unclear, None),
    ] {
        for text in offsets.iter().flat_map(|offset| ["", " "].map(|gap| format!("2025-03-09T{clock}{gap}{offset}"))) {
            for time in [json!(null), json!("%FT%T%z"), json!("%FT%T%.f%:z"), json!("%FT%T %::z"), json!("%FT%T %Z")] {
                assert_eq!(read(time.clone(), &*text).as_deref(), expected, "{text} as {time}");
            }
        }
    }
}

#[test]
fn a_zone_s_name_counts_only_if_it_names_utc() {
    assert_reads(&[
        ("%b %e %H:%M:%S %Y %Z", "Mar  9 08:15:42 2025 GMT", MOMENT),
        ("%a %b %e %T %Z %Y", "Sun Mar  9 08:15:42 UTC 2025", MOMENT),
        ("%a %b %e %T %Z %Y", "Sun Mar  9 08:15:42 IST 2025", None),
        ("%F %T %Q", "2025-03-09 08:15:42 Europe/Paris", None),
        ("%F %T %z %Z", "2025-03-09 09:15:42 +0100 CET", MOMENT),
        ("%F %T %z %Z", "2025-03-09 09:15:42 +0100 UTC", None),
        ("%F %T%:z[%Q]", "2025-03-09 09:15:42+01:00[Europe/Paris]", MOMENT),
        ("%F %T %Z%z", "2025-03-09 09:15:42 GMT+0100", MOMENT),
        ("%F %T GMT%z", "2025-03-09 09:15:42 GMT+0100", MOMENT),
    ]);
}

#[test]
fn rfc_3339_is_told_from_what_only_resembles_it() {
    for (text, is_strict, instant) in [
        ("2025-03-09T08:15:42Z", true, MOMENT),
        ("2025-03-09t10:15:42.000000000000+02:00", true, MOMENT),
        ("2025-03-09T08:15:42.0000000001Z", true, None),
        ("2016-12-31T15:59:60-08:00", true, None),
        ("2025-03-09T08:15:60Z", false, None),
        ("20161231T235960Z", false, None),
        ("2025-02-30T08:15:42Z", false, None),
        ("2025-03-09T08:15.5Z", false, None),
        ("2025-03-09T08:15:42Z+0100", false, None),
        ("2025-03-09T08:15:42Z PST", false, None),
        ("2025-03-09 +0100", false, None),
        ("2025-03-09T09:15:42+0100 UTC", false, None),
        ("2025-03-09T09:15:42+0100 or so", false, None),
        ("2025-03-09T10:15:42+0200", false, MOMENT),
        ("2025-03-09 08:15:42Z", false, MOMENT),
        ("20250309T081542,0Z", false, MOMENT),
        ("2025-03-09T09:15:42+01:00[Europe/Paris]", false, MOMENT),
        ("2025-03-09 09:15:42 +0100 CET", false, MOMENT),
        ("2025-03-09T08:15Z", false, Some("2025-03-09T08:15:00Z")),
    ] {
        assert_eq!((is_rfc_3339(text), read((), text).as_deref()), (is_strict, instant), "{text}");
    }
}

#[test]
fn the_last_second_of_9999_is_itself() {
    for (time, value, expected) in [
        (json!(null), json!("9999-12-31T23:59:59Z"), NEVER),
        (json!(null), json!("9999-12-31 18:59:59-05"), NEVER),
        (json!(null), json!("9999-12-31T23:59:59.999999999Z"), Some("9999-12-31T23:59:59.999999999Z")),
        (json!(null), json!("9999-12-31T23:59:59+01:00"), Some("9999-12-31T22:59:59Z")),
        (json!(null), json!("9999-12-31T23:59:59-01:00"), None),
        (json!(null), json!("0000-01-01T00:00:00Z"), Some("0000-01-01T00:00:00Z")),
        (json!(null), json!("0000-01-01T00:00:00+01:00"), None),
        (json!("%F %T"), json!("9999-12-31 23:59:59"), NEVER),
        (json!("%s"), json!("253402300799"), NEVER),
        (json!("epoch-seconds"), json!(253_402_300_799u64), NEVER),
        (json!("epoch-seconds"), json!(253_402_300_800u64), None),
        (json!("epoch-seconds"), json!(i64::MIN), None),
        (json!("epoch-seconds"), json!("1e29"), None),
        (json!("epoch-millis"), json!(253_402_300_799_999u64), Some("9999-12-31T23:59:59.999Z")),
        (json!("epoch-nanos"), json!("253402300799000000000"), NEVER),
    ] {
        assert_eq!(read(time.clone(), value.clone()).as_deref(), expected, "{value} as {time}");
    }
}

#[test]
fn a_format_loses_no_part_of_a_second() {
    assert_reads(&[
        ("%s%.f", "1741508142.25", Some("2025-03-09T08:15:42.25Z")),
        ("%s%.f", "-0.25", Some("1969-12-31T23:59:59.75Z")),
        ("%F %T", "2016-12-31 23:59:60", None),
        ("%F %T%.f", "2025-03-09 08:15:42.0000000001", None),
    ]);
}

#[test]
fn a_format_that_can_read_nothing_says_why() {
    for (format, words) in [
        ("%b %e %H:%M:%S", "no year"),
        ("%%", "no year"),
        ("%Y-%m", "no day"),
        ("%F %M:%S", "skips a unit"),
        ("%c", "`%c` can only be written"),
        ("%F %r", "`%r` can only be written"),
        ("%s%3f", "run together"),
    ] {
        let flaw = TimeFormat::parse(format).unwrap().flaw();
        assert!(flaw.as_ref().is_some_and(|flaw| flaw.contains(words)), "{format}: {flaw:?}");
    }
}

#[test]
fn a_format_reads_what_jiff_writes_as_jiff_reads_it_and_survives_damage() {
    let formats = [
        "%FT%T%.f%:z",
        "%Y%m%d%H%M%S%z",
        "%a, %d %b %Y %T %z",
        "%A %B %-d %Y, %l:%M:%S %p %:::z",
        "%D %P %I.%M %::z",
        "%Y-%j %k:%M:%S,%3f %z",
        "%G-W%V-%u %R%t%z",
        "%Y %U %w %T.%N %z",
        "%Y %W %a %_H%% %z",
        "%Y年%m月%e日 %5H %z",
        "%s",
    ];
    let mut random = fastrand::Rng::with_seed(3);
    for written in formats {
        let format = TimeFormat::parse(written).unwrap();
        assert_eq!(format.flaw(), None, "{written}");
        for _ in 0..200 {
            let zone = TimeZone::fixed(Offset::from_seconds(random.i32(-48..56) * 900).unwrap());
            let instant = Timestamp::new(random.i64(-30_000_000_000..200_000_000_000), random.i32(1..1_000_000_000));
            let text = strtime::format(written, &instant.unwrap().to_zoned_datetime(zone)).unwrap();
            let expected = strtime::parse(written, &text).unwrap().to_timestamp().unwrap().to_string();
            assert_eq!(format.read(&text).map(|time| time.to_string()), Some(expected), "{text} as {written}");

            let mut damaged: Vec<char> = text.chars().collect();
            let at = random.usize(..damaged.len());
            damaged.splice(at..=at, random.choice(['0', '9', ':', '+', '-', '−', 'é', ' ', 'Z', 'T', '.', '[']));
            let damaged: String = damaged.into_iter().collect();
            for time in [read(written, &*damaged), read((), &*damaged)].into_iter().flatten() {
                assert!(is_rfc_3339(&time), "{damaged} gave {time}");
            }
        }
    }
}
