//! A file saved another way reads like the clean one.

use proptest::prelude::*;

use super::*;

const CLEAN: &str = "id,title,text,points\n\
    T-1,Blåbærsyltetøy på lager,\"Første linje, og\nså den andre\",3\n\
    T-2,Søk i ordrehistorikk,Kunden ønsker å søke; gjerne raskt,5\n";

#[test]
fn separators_titles_and_line_ends_make_no_difference() {
    let semicolons = CLEAN.replace("Kunden", "\"Kunden").replace("raskt", "raskt\"");
    let with =
        |separator| semicolons.replace(',', separator).replace(&format!("{separator} og"), ", og");
    for saved in [
        format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', "\r\r\n"),
        format!("```csv\n{CLEAN}```\n"),
        with("; ").replace("; \"", ";\""),
        with(";"),
        with("\t"),
        with("|"),
        format!("sep=;\r\n{}", with(";")),
        format!("Backlog, May\nSummary\n\n{}", with(";")),
        format!("Backlog,,,\n,,,\n{CLEAN},,,\n\n"),
        CLEAN.replace("id,title,text", " ID ,TITLE\u{a0},Text"),
        CLEAN.replace("T-2", "id,title,text,points\nT-2"),
        CLEAN.replace("s\n", "s,\n").replace("3\n", "3,\n").replace("5\n", "5,,\n"),
    ] {
        assert_eq!(tickets("a.csv", &saved).rows(), tickets("a.csv", CLEAN).rows(), "{saved}");
    }
}

#[test]
fn encodings_make_no_difference() {
    let clean = tickets("a.csv", CLEAN).rows();
    let utf16: Vec<u8> =
        format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(tickets("a.csv", utf16).rows(), clean);
    let legacy = tickets("a.csv", encoding_rs::WINDOWS_1252.encode(CLEAN).0);
    assert_eq!(legacy.rows(), clean);
    assert_eq!(legacy.notices(), "a.csv: it is not UTF-8, and was read as windows-1252");
}

#[test]
fn punctuation_in_a_single_column_is_no_separator() {
    let read = rows("a.csv", "question\nA; B\nC; D\nE | F");
    assert_eq!(read.column("question"), json!(["A; B", "C; D", "E | F"]));
}

#[test]
fn commas_in_a_title_and_in_text_are_no_separator() {
    let read = tickets("a.csv", "Backlog, May\nid;title\n007;As CSV, from the list\n");
    assert_eq!(read.column("title"), json!(["As CSV, from the list"]));
}

proptest! {
    #![proptest_config(crate::seeded(256))]

    #[test]
    fn any_text_survives_any_format(
        texts in prop::collection::vec("[a-zæ😀 ,;|\t\n\"{}\\\\]{0,30}", 1..6),
        separator in prop::sample::select(b",;\t|".to_vec()),
    ) {
        let ticket = |(id, text)| json!({"item_id": format!("T{id}"), "title": "A", "text": text});
        let expected: Vec<Value> = texts.iter().enumerate().map(ticket).collect();
        let mut csv = csv::WriterBuilder::new().delimiter(separator).from_writer(Vec::new());
        csv.write_record(["id", "title", "text"]).unwrap();
        for (id, text) in texts.iter().enumerate() {
            csv.write_record([&format!("T{id}"), "A", text]).unwrap();
        }
        let lines = itertools::join(&expected, "\n");
        let expected = json!(expected);
        prop_assert_eq!(&tickets("a.csv", csv.into_inner().unwrap()).rows(), &expected);
        prop_assert_eq!(&tickets("a.jsonl", lines).rows(), &expected);
        prop_assert_eq!(&tickets("a.json", format!("{expected:#}")).rows(), &expected);
    }
}
