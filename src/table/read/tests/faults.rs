//! Files that cannot be read one way only, and files past a limit.

use super::*;

#[test]
fn a_fault_is_named_with_its_place() {
    for (file, message) in [
        (
            "id,title\n1,\"A\nB\"\n\n1,C",
            "a.csv, row 4 (line 5), column `id`: the id `1` is also in row 2",
        ),
        ("id,title\r\n1,A\r\n,B", "a.csv, row 3, column `id`: this row has no id"),
        ("id,title,text\n1,A,\n2, ,", "a.csv, row 3: this ticket has neither"),
        (
            "id,title\n1,Hello, world\n2,B, too",
            "a.csv, row 2: this row has 3 cells, and the header 2",
        ),
        (
            "id,title\n1,\"Open\n2,B\n",
            "a.csv, row 2: a cell opens with a quote that is never closed",
        ),
        ("id,title\n1,\"Open\n2,\"B\"\n", "a.csv, row 2: a cell opens with a quote, and goes on"),
        ("id,sak\n1,text", "a.csv: no column for `title` or `text` among `id`, `sak`"),
        ("id,title\n", "a.csv: there are no rows below the header"),
        ("", "a.csv: there are no rows"),
        ("id,title\n1,\0", "a.csv: line 2 holds bytes that are not UTF-8 text"),
        ("id,title\n1.20988E+15,A", "a.csv, row 2, column `id`: a spreadsheet has rounded"),
        (
            "{\"title\":\"A\"}\n{\"title\":",
            "a.csv: this is not JSON rows: EOF while parsing a value at line 2",
        ),
        ("[{\"title\":\"A\"},\n3]", "a.csv, row 2: this is not an object"),
        (
            "{\"title\":\"A\",\"title\":\"B\"}",
            "a.csv, row 1, `title`: the object has this key twice",
        ),
    ] {
        tickets("a.csv", file).is_refused(message);
    }
}

#[test]
fn the_user_chooses_among_headers() {
    let csv = "Nr,Notes,Notes,Title\n1,A,B,C";
    let choose = |choices| read("a.csv", csv, ItemKind::Tickets, choices);
    choose(&[]).is_refused(
        "a.csv: 2 columns could be `text`\n  hint: choose `--column 'text=Notes#1'` or `--column 'text=Notes#2'`",
    );
    let expected = json!([{"item_id": "1", "title": "C", "text": "B", "Notes": "A"}]);
    assert_eq!(choose(&["id=nr", "text=Notes#2"]).rows(), expected);
    assert_eq!(choose(&["text=Title"]).column("title"), json!([""]));
    choose(&["text=Nots"])
        .is_refused("a.csv: unknown header `Nots`\n  hint: did you mean `Notes`?");
}

#[test]
fn the_user_chooses_among_sheets() {
    let bytes = workbook(|book| {
        for name in ["May", "June"] {
            book.add_worksheet()
                .set_name(name)
                .unwrap()
                .write_column(0, 0, ["Title", name])
                .unwrap();
        }
    });
    tickets("a.xlsx", &bytes).is_refused("a.xlsx: the sheets `May`, `June` each hold such a table");
    let june = read("a.xlsx", &bytes, ItemKind::Tickets, &["sheet=june"]);
    assert_eq!(june.column("title"), json!(["June"]));
    read("a.csv", "title\nA", ItemKind::Tickets, &["sheet=June"])
        .is_refused("a.csv: `--column sheet=`");
}

#[test]
fn input_past_a_limit_is_refused() {
    let long = format!("title\n{}", "x".repeat(limits::ROW.most + 1));
    tickets("a.csv", long).is_refused("a.csv, row 2: this is past the limit of 16 MiB");
    let wide = "x,".repeat(limits::COLUMNS.most + 1);
    tickets("a.csv", wide).is_refused("a.csv, row 1: this is past the limit of 16,384 columns");
    let sparse: String = (0..8_000).map(|key| format!("{{\"{key}\":1}}\n")).collect();
    rows("a.jsonl", sparse)
        .is_refused("a.jsonl, row 7072, `7071`: this is past the limit of 50 million");
    let deep = format!("{{\"a\":{}{}}}", "[".repeat(100_000), "]".repeat(100_000));
    rows("a.json", deep).is_refused("a.json, row 1, `a`: recursion limit exceeded");
    let huge = tempfile::NamedTempFile::new().unwrap();
    huge.as_file().set_len(limits::FILE.most as u64 + 1).unwrap();
    assert!(text(huge.path()).unwrap_err().to_string().contains("limit of 1 GiB"));
}

#[test]
fn a_workbook_that_unpacks_past_the_limit_is_not_unpacked() {
    let mut bytes = workbook(|book| _ = book.add_worksheet().write_column(0, 0, ["Title", "A"]));
    assert_eq!(tickets("a.xlsx", &bytes).column("title"), json!(["A"]));
    let entry = memchr::memmem::rfind(&bytes, b"PK\x01\x02").unwrap();
    bytes[entry + 27] = 0x7f;
    tickets("a.xlsx", bytes).is_refused("a.xlsx: this is past the limit of 1 GiB");
}

#[test]
fn a_damaged_parquet_file_is_an_error() {
    let damaged =
        damaged::parquet_files().filter_map(|bytes| grids_in("a.parquet".as_ref(), bytes).err());
    assert!(
        damaged
            .map(|error| error.to_string())
            .any(|error| error.starts_with("the file is damaged"))
    );
}
