//! The ways in which files lay out the same two rows.

use std::io::Write;

use super::*;

#[test]
fn rows_are_found_wherever_json_keeps_them() {
    let both = json!([{"q": "A", "a": 1}, {"q": "B", "a": 2}]);
    for file in [
        json!({"name": "set", "description": "mine", "questions": both}),
        json!({"meta": {"size": 2}, "result": {"page": {"entries": both}}}),
        json!({"authors": [{"q": "Me"}], "examples": both}),
        json!({"q": ["A", "B"], "a": [1, 2]}),
        json!({"q": {"0": "A", "1": "B"}, "a": {"0": 1, "1": 2}}),
        json!({"columns": ["q", "a"], "index": [0, 1], "data": [["A", 1], ["B", 2]]}),
        json!({"first": both[0], "second": both[1]}),
    ] {
        let read = rows("a.json", format!("{file:#}"));
        assert_eq!(
            [read.column("q"), read.column("a")],
            [json!(["A", "B"]), json!([1, 2])],
            "{file}"
        );
    }
}

#[test]
fn a_choice_between_lists_is_the_users() {
    let file = json!({"train": [{"q": "A"}, {"q": "B"}], "test": [{"q": "C"}]}).to_string();
    rows("a.json", &file).is_refused("a.json: the lists `train`, `test` each hold such a table");
    let test = read("a.json", &file, ItemKind::Rows, &["sheet=test"]);
    assert_eq!(test.column("q"), json!(["C"]));
    let chat = json!({"q": "A", "messages": [{"role": "user"}, {"role": "assistant"}]}).to_string();
    assert_eq!(rows("a.json", &chat).column("q"), json!(["A"]));
    assert!(rows("a.json", &chat).notices().contains("itself was read, and not `messages`"));
}

#[test]
fn a_nested_field_can_be_named() {
    let file = json!([{"meta": {"ref.no": "7"}, "turns": [{"said": "Hello"}]}]).to_string();
    let choose = |choices| read("a.json", &file, ItemKind::Tickets, choices);
    let named = choose(&["id=meta.ref.no", "text=turns.0.said"]);
    assert_eq!([named.column("item_id"), named.column("text")], [json!(["7"]), json!(["Hello"])]);
    choose(&["text=turns.0.sad"]).is_refused("a.json: unknown header `turns.0.sad`");
}

#[test]
fn json_is_read_as_python_and_people_write_it() {
    for (name, file) in [
        ("a.jsonl", "{\"q\": \"NaN\", \"a\": NaN}\n\n{\"q\": \"B\", \"a\": 2}\n"),
        ("a.json", "[\n{\"q\": \"NaN\", \"a\": -Infinity}, // odd\n{\"q\": \"B\", \"a\": 2},\n]"),
    ] {
        let read = rows(name, file);
        assert_eq!([read.column("q"), read.column("a")], [json!(["NaN", "B"]), json!([null, 2])]);
    }
    let deep = format!("{{\"a\": NaN, \"b\": {}", "[".repeat(100_000));
    rows("a.json", deep).is_refused("a.json: this is not JSON rows");
}

#[test]
fn quotes_are_text_where_tabs_show_that_each_line_is_a_row() {
    for (file, expected) in [
        ("q\ta\n\"Great\" is all\t1\nDull\t0", ["\"Great\" is all", "Dull"]),
        ("q\ta\n\"It opens\t1\nand closes\"\t5\"", ["\"It opens", "and closes\""]),
        ("q\ta\n\"Two\nlines\"\t1\n\"Say \"\"no\"\"\"\t0", ["Two\nlines", "Say \"no\""]),
    ] {
        assert_eq!(rows("a.tsv", file).column("q"), json!(expected));
        assert_eq!(rows("a.txt", file).column("q"), json!(expected));
    }
}

#[test]
fn gzip_is_unpacked() {
    let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packed.write_all(br#"{"q": "A", "items": [{"q": "part"}]}"#).unwrap();
    let packed = packed.finish().unwrap();
    assert_eq!(rows("a.jsonl.gz", &packed).column("q"), json!(["A"]));
    rows("a.jsonl.gz", &packed[..20]).is_refused("a.jsonl.gz: the gzip file is damaged");
}

#[test]
fn a_number_keeps_the_zeros_that_its_sheet_shows() {
    let bytes = workbook(|book| {
        let sheet = book.add_worksheet();
        sheet.write_row(0, 0, ["id", "zip", "invoice", "price"]).unwrap();
        let cells = [(21.1, "0.00"), (170.0, "0000"), (7.0, "\"INV-\"000"), (1.125, "0.00")];
        for ((number, format), column) in cells.into_iter().zip(0..) {
            let format = rust_xlsxwriter::Format::new().set_num_format(format);
            sheet.write_with_format(1, column, number, &format).unwrap();
        }
    });
    let read = rows("a.xlsx", bytes);
    let cells = ["item_id", "zip", "invoice", "price"].map(|name| read.column(name)[0].clone());
    assert_eq!(json!(cells), json!(["21.10", "0170", "INV-007", 1.125]));
}

#[test]
fn old_and_open_workbooks_are_read() {
    for bytes in [&include_bytes!("tickets.xls")[..], include_bytes!("tickets.ods")] {
        let expected = json!([{"item_id": "7", "title": "Blåbær", "text": "Soon", "Points": 2.5}]);
        assert_eq!(tickets("a", bytes).rows(), expected);
    }
}
