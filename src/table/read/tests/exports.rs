//! Each tracker's export, and each format.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, Date32Array, DictionaryArray, Float32Array, LargeStringArray, ListArray, RecordBatch,
};
use arrow::datatypes::Int32Type;

use super::*;

#[test]
fn jira_keeps_its_repeated_columns() {
    let csv = "Summary,Issue key,Issue id,Labels,Labels,Description,Custom field (Story Points)\n\
        Fix,AB-1,10001,ui,bug,It {{ breaks }},3.0\n";
    let expected = json!([{
        "item_id": "AB-1", "title": "Fix", "text": "It {{ breaks }}", "Issue id": 10001,
        "Labels": "ui", "Labels_2": "bug", "Custom field (Story Points)": 3.0,
    }]);
    assert_eq!(tickets("jira.csv", csv).rows(), expected);
    assert_eq!(tickets("jira.csv", csv.replace("Issue key", "Work item key")).rows(), expected);
}

#[test]
fn asana_ids_keep_every_digit() {
    let expected = json!([{"item_id": "1209876543210987", "title": "Fix", "text": "Soon"}]);
    assert_eq!(tickets("a.csv", "Task ID,Name,Notes\n1209876543210987,Fix,Soon").rows(), expected);
    let task = r#"{"gid": "1209876543210987", "name": "Fix", "notes": "Soon"}"#;
    assert_eq!(tickets("a.json", format!(r#"{{"data": {task}}}"#)).rows(), expected);
    let page =
        tickets("a.json", format!(r#"{{"data": [{task}], "next_page": {{"offset": "x"}}}}"#));
    assert_eq!(page.rows(), expected);
    assert!(page.notices().contains("one page of a longer list"));
}

#[test]
fn github_issues_go_by_number() {
    let issue = |number| json!({"body": "A\r\nB", "id": "I_kw", "labels": [{"name": "bug"}], "number": number, "title": "Fix"});
    let thirty = tickets("gh.json", format!("{:#}", (1..=30).map(issue).collect::<Value>()));
    let first = json!({
        "item_id": "1", "title": "Fix", "text": "A\nB", "id": "I_kw", "labels": r#"[{"name":"bug"}]"#,
    });
    assert_eq!(thirty.rows()[0], first);
    assert!(thirty.notices().contains("`--limit`"));
    assert_eq!(tickets("a.csv", "number,id,title\n5,T-1,Fix").column("item_id"), json!(["T-1"]));
}

#[test]
fn only_azure_devops_has_html_descriptions() {
    let html = "<div>One &amp; two<br>three</div>";
    let azure = format!("ID,Work Item Type,Title,Description\n7,Bug,Fix,{html}");
    assert_eq!(tickets("a.csv", &azure).column("text"), json!(["One & two\nthree"]));
    assert_eq!(rows("a.csv", &azure).column("text"), json!(["One & two\nthree"]));
    let linear = tickets("a.csv", format!("ID,Title,Description\nENG-7,Fix,{html}"));
    assert_eq!(linear.column("text"), json!([html]));
    let bare = tickets("a.csv", "ID,Work Item Type,Title\n7,Bug,Fix");
    assert_eq!(bare.column("text"), json!([""]));
    assert!(bare.notices().contains("only titles"));
}

#[test]
fn choosing_one_of_a_repeated_group_of_columns_chooses_the_group() {
    let choose = |file, choice| read("a.csv", file, ItemKind::Tickets, &[choice]);
    let second = choose("title,text,title,text\nA,a,B,b", "title=title#2");
    assert_eq!([second.column("title"), second.column("text")], [json!(["B"]), json!(["b"])]);
    choose("title,text,title,text,text\nA,a,B,b,c", "title=title#2")
        .is_refused("a.csv: 3 columns could be `text`");
}

#[test]
fn a_workbook_is_searched_for_its_header() {
    let bytes = workbook(|book| {
        book.add_worksheet().set_name("Cover").unwrap().write(0, 0, "Summary").unwrap();
        let sheet = book.add_worksheet().set_name("Backlog").unwrap();
        sheet.write_row(2, 0, ["Made", "by", "the", "team", "in", "May"]).unwrap();
        sheet.write_row(18, 1, ["ID", "Title", "Due", "Share"]).unwrap();
        let date = rust_xlsxwriter::ExcelDateTime::from_ymd(2026, 5, 1).unwrap();
        let as_date = rust_xlsxwriter::Format::new().set_num_format("dd.mm.yyyy");
        sheet.write(19, 1, 7).unwrap().write(19, 2, "Fix").unwrap();
        sheet.write_with_format(19, 3, &date, &as_date).unwrap().write(19, 4, 0.1 + 0.2).unwrap();
    });
    let read = tickets("a.xlsx", bytes);
    let expected =
        json!([{"item_id": "7", "title": "Fix", "text": "", "Due": "2026-05-01", "Share": 0.3}]);
    assert_eq!(read.rows(), expected);
    assert!(read.notices().contains("not `Cover`") && read.notices().contains("header is row 19"));
}

#[test]
fn parquet_columns_become_plain() {
    let list = ListArray::from_iter_primitive::<Int32Type, _, _>([Some([Some(1), None]), None]);
    let columns: [(&str, ArrayRef); 5] = [
        ("id", Arc::new(DictionaryArray::<Int32Type>::from_iter(["a", "b"]))),
        ("title", Arc::new(LargeStringArray::from(vec!["One", "Two"]))),
        ("points", Arc::new(Float32Array::from(vec![0.1, f32::NAN]))),
        ("due", Arc::new(Date32Array::from(vec![Some(1), None]))),
        ("list", Arc::new(list)),
    ];
    let file = tempfile::NamedTempFile::new().unwrap();
    crate::table::Table::from(RecordBatch::try_from_iter(columns).unwrap())
        .save(file.path())
        .unwrap();
    let expected = json!([
        {"item_id": "a", "title": "One", "text": "", "points": 0.1, "due": "1970-01-02", "list": "[1,null]"},
        {"item_id": "b", "title": "Two", "text": "", "points": null, "due": null, "list": null},
    ]);
    assert_eq!(tickets("a.parquet", std::fs::read(file.path()).unwrap()).rows(), expected);
}

#[test]
fn a_folder_has_a_ticket_in_each_markdown_file() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir(folder.path().join("web")).unwrap();
    let write = |name, text| std::fs::write(folder.path().join(name), text).unwrap();
    write("a.md", "\u{feff}--- \r\nID: 007\r\nTitle: Fix\rpoints: 3\r\n--- \r\n\r\nSoon\r\n");
    write("web/b.MD", "# Login\n\nIt fails.\n");
    write("logo.png", "");
    let read = items(folder.path(), ItemKind::Tickets, &Columns::default()).unwrap();
    let expected = json!([
        {"item_id": "007", "title": "Fix", "text": "Soon", "points": 3},
        {"item_id": "web/b", "title": "Login", "text": "It fails.", "points": null},
    ]);
    assert_eq!(json!(json_rows(&read.batch)), expected);
    assert!(read.notices[0].ends_with("not Markdown were left out: 1"));
}

#[test]
fn a_column_is_numeric_only_if_that_loses_nothing() {
    let csv =
        "id,n,x,zeros,long,version,word\na,1,2,007,1209876543210987,1.10,NaN\nb,,0.5,8,1,2,inf";
    let expected = json!([
        {"item_id": "a", "id": "a", "n": 1, "x": 2.0, "zeros": "007", "long": "1209876543210987", "version": "1.10", "word": "NaN"},
        {"item_id": "b", "id": "b", "n": null, "x": 0.5, "zeros": "8", "long": "1", "version": "2", "word": "inf"},
    ]);
    assert_eq!(rows("a.csv", csv).rows(), expected);
    let lines = rows("a.jsonl", "{\"s\":\"1\",\"big\":12345678901234567890}\n{\"ok\":true}");
    assert_eq!(lines.column("s"), json!(["1", null]));
    assert_eq!(lines.column("big"), json!(["12345678901234567890", null]));
    assert_eq!(lines.column("ok"), json!([null, true]));
}

#[test]
fn rows_keep_their_names_and_gain_the_usual_ones() {
    let expected =
        json!([{"item_id": "1", "title": "Fix", "text": "Soon", "id": 1, "description": "Soon"}]);
    assert_eq!(rows("a.csv", "id,Title,description\n1,Fix,Soon").rows(), expected);
    let words = rows("a.csv", "word,kind\nname,text\ntitle,body");
    assert_eq!(words.column("word"), json!(["name", "title"]));
}

#[test]
fn ids_from_content_outlast_new_rows_and_columns() {
    for read in [tickets, rows] {
        let before = read("a.csv", "title\nA\nB\nB").column("item_id");
        let after = read("a.csv", "truth,title\n1,New\n2,A\n3,B\n3,B").column("item_id");
        assert_eq!(before[0], after[1]);
        assert_eq!(after[3], format!("{}-2", after[2].as_str().unwrap()));
    }
    let ids = |csv| tickets("a.csv", csv).column("item_id");
    assert_eq!(ids("title\nB\nB"), ids("title,truth\nB,1\nB,2"));
    let before = rows("a.csv", ",topic,question\n0,maths,A\n1,maths,B").column("item_id");
    let after = rows("a.csv", ",topic,question,truth\n0,maths,C,x\n1,maths,A,y\n2,maths,B,z");
    assert_eq!(before.as_array().unwrap()[..], after.column("item_id").as_array().unwrap()[1..]);
}

#[test]
fn a_lone_object_wraps_rows_only_outside_json_lines() {
    let object = r#"{"title": "Epic", "tasks": [{"title": "Part"}]}"#;
    assert_eq!(tickets("a.jsonl", object).column("title"), json!(["Epic"]));
    let wrapped = tickets("a.json", object);
    assert_eq!(wrapped.column("title"), json!(["Part"]));
    assert!(wrapped.notices().contains("read from `tasks`"));
}

#[test]
fn a_formula_with_no_saved_value_is_not_blank() {
    // Saved by openpyxl, which works out no formulas.
    let scripted = tickets("a.xlsx", include_bytes!("uncalculated.xlsx"));
    assert_eq!(scripted.column("sum"), json!(["#UNCALCULATED"]));
    let blank = workbook(|book| {
        let sheet = book.add_worksheet().set_formula_result_default("");
        sheet.write_row(0, 0, ["title", "sum"]).unwrap().write(1, 0, "A").unwrap();
        sheet.write_formula(1, 1, "=\"\"").unwrap();
    });
    assert_eq!(tickets("a.xlsx", blank).column("sum"), json!([""]));
}
