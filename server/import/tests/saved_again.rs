//! A file as people really save it gives the clean file's result, or a message that names the cause.

use std::io::Write;

use serde_json::Value;

use super::all_fixtures;
use crate::testing::{open, refusal, stacks, try_import};

fn texts() -> impl Iterator<Item = (String, String)> {
    all_fixtures()
        .into_iter()
        .filter_map(|(name, bytes)| Some((name, String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'))?)))
}

#[track_caller]
fn check(name: &str, clean: impl AsRef<[u8]>, variants: Vec<(&str, Vec<u8>)>) {
    let expected = stacks(&open(clean), "names=raw");
    for (how, bytes) in variants {
        let profile = try_import(bytes).unwrap_or_else(|error| panic!("{name}, {how}: {error}"));
        assert_eq!(stacks(&crate::view::LoadedProfile::new(profile).into(), "names=raw"), expected, "{name}, {how}");
    }
}

#[test]
fn every_format_reads_the_same_compressed() {
    for (name, bytes) in all_fixtures() {
        let gzip = |part: &[u8]| {
            let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
            encoder.write_all(part).unwrap();
            encoder.finish().unwrap()
        };
        let (first, second) = bytes.split_at(bytes.len() / 2);
        check(
            &name,
            &bytes,
            vec![
                ("two gzip members", [gzip(first), gzip(second)].concat()),
                ("zstd", zstd::encode_all(&bytes[..], 1).unwrap()),
            ],
        );
    }
}

#[test]
fn every_text_format_survives_editors_and_shells() {
    for (name, text) in texts() {
        let crlf = text.replace('\n', "\r\n");
        let utf16 = format!("\u{feff}{crlf}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        check(
            &name,
            &text,
            vec![
                ("CRLF twice over", text.replace('\n', "\r\r\n").into()),
                ("CRLF", crlf.into()),
                ("UTF-16", utf16),
                ("byte order mark", format!("\u{feff}{text}").into()),
                ("no final newline", text.trim_end().into()),
                ("blank lines around it", format!("\n\n{text}\n\n").into()),
                ("a comment above it", format!("# run of Friday\n{text}").into()),
                ("output above it", format!("Starting up...\nloaded 12 \"files, in 3 s\n{text}").into()),
            ],
        );
    }
}

#[test]
fn json_reads_the_same_pretty_and_with_its_keys_in_another_order() {
    fn reversed(value: Value) -> Value {
        match value {
            Value::Object(fields) => fields.into_iter().rev().map(|(key, value)| (key, reversed(value))).collect(),
            Value::Array(items) => items.into_iter().map(reversed).collect(),
            value => value,
        }
    }
    let documents: Vec<(String, Value)> =
        texts().filter_map(|(name, text)| Some((name, serde_json::from_str(&text).ok()?))).collect();
    assert!(documents.len() > 10);
    for (name, value) in documents {
        check(&name, value.to_string(), vec![("reversed", format!("{:#}", reversed(value)).into())]);
    }
}

#[test]
fn csv_reads_the_same_from_a_spreadsheet() {
    for (name, text) in texts().filter(|(name, _)| name.contains(".csv")) {
        let lines: String =
            text.lines().skip_while(|line| !line.contains("Name")).map(|line| format!("{line}\n")).collect();
        let rows: Vec<csv::StringRecord> = csv::ReaderBuilder::new()
            .has_headers(false)
            .flexible(true)
            .from_reader(lines.as_bytes())
            .records()
            .flatten()
            .collect();
        let saved = |delimiter: char, quote_style, cell: &dyn Fn(usize, &str) -> String| {
            let mut out = csv::WriterBuilder::new()
                .delimiter(delimiter as u8)
                .quote_style(quote_style)
                .flexible(true)
                .from_writer(format!("Kernels of Friday{delimiter}{delimiter}\n").into_bytes());
            for (at, row) in rows.iter().enumerate() {
                out.write_record(row.iter().map(|text| cell(at, text))).unwrap();
                out.write_record(row.iter().map(|_| "")).unwrap();
            }
            out.into_inner().unwrap()
        };
        let decimal_comma =
            |_, text: &str| if text.parse::<f64>().is_ok() { text.replace('.', ",") } else { text.into() };
        check(
            &name,
            &text,
            vec![
                ("semicolons and decimal commas", saved(';', csv::QuoteStyle::Necessary, &decimal_comma)),
                ("quoted decimal commas", saved(',', csv::QuoteStyle::Necessary, &decimal_comma)),
                ("tabs, all quoted", saved('\t', csv::QuoteStyle::Always, &|_, text| text.into())),
                (
                    "upper-case header",
                    saved(',', csv::QuoteStyle::Necessary, &|row, text| {
                        if row == 0 { text.to_uppercase() } else { text.into() }
                    }),
                ),
            ],
        );
    }
}

#[test]
fn a_character_across_two_chunks_of_json_stays_whole() {
    for pad in 0..3 {
        let name = format!("{}{}", "a".repeat(pad), "€".repeat(200_000));
        let event = |start| format!(r#"{{"ph": "X", "name": "{name}", "ts": {start}, "dur": 1}}"#);
        assert!(stacks(&open(format!("[{}, {}]", event(0), event(1))), "") == [format!("{name} 2000")]);
    }
}

#[test]
fn what_is_added_below_the_data_is_not_counted_in_silence() {
    let warnings = |bytes: &[u8]| try_import(bytes).unwrap().about.warnings.join(" ");
    assert_eq!(try_import("Name,Calls,TotalDurationNs\na,2,30\nb,1,5\nSumme,3,35\n").unwrap().metrics[0].total, 35.0);
    assert!(warnings(b"main (a.py:1);f (a.py:2) 30\nElapsed 3600\n").contains("Line 2 is counted"));
    assert!(warnings(b"EXPOSE 8080\nUSER 1000\n").contains("may be no profile"));
    assert!(warnings(&crate::testing::fixture("recorded/cprofile.pstats.gz").repeat(2)).contains("left out"));
    assert!(warnings(b"app 7 1.5: 1 cycles: \n\n\t10 f (/x)\n\n\t20 main (/x)\n").contains("blank line"));
}

#[test]
fn thousands_are_read_where_they_are_certain_and_refused_where_not() {
    for number in ["1.234.567", "1,234,567", "1 234 567", "1.234.567,0", "1,234567E+06"] {
        assert_eq!(
            try_import(format!("Name;Calls;TotalDurationNs\nk;1;{number}\n")).unwrap().metrics[0].total,
            1_234_567.0
        );
    }
    assert_eq!(try_import("Name;Calls;TotalDurationNs\nk;1;1.234\n").unwrap().metrics[0].total, 1234.0);
    assert!(
        refusal("ID;Process ID;Kernel Name;gpu__time_duration.sum\n;;;us\n0;1;k;1,234\n")
            .contains("fraction or thousands")
    );
    assert!(refusal("Kernel_Name,Start_Timestamp,End_Timestamp\nk,3.42331E+14,3.42331E+14\n").contains("lost digits"));
    assert!(refusal("a;b 1,234\n").contains("fraction or thousands"));
}
