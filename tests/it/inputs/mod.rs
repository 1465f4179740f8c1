//! Users' files and `svep query`, through the binary.

#[path = "../../../src/table/read/tests/damaged.rs"]
mod damaged;

use serde_json::json;

use crate::support::Sandbox;
use crate::support::server::Server;

fn echo() -> Server {
    Server::start(|request| request.completion(&request.prompt()))
}

fn ask(server: &Server, more: &str) -> String {
    format!("run ask {} --out run {more}", server.variant("a"))
}

#[test]
fn a_spreadsheets_csv_reaches_the_prompt_as_it_was_typed() {
    let (sandbox, server) = (Sandbox::new(), echo());
    let saved = b"Saker i mai;;\r\n;;\r\nNr;Sp\xf8rsm\xe5l;Kunde\r\n007;\"S\xf8k p\xe5 {{ navn }};\r\nogs\xe5 \xe6\";\r\n";
    sandbox.write("a.csv", saved);
    let flags = "--tickets a.csv --column id=nr --column text=spørsmål --set 'prompt={{ Nr }}: {{ text }}[{{ Kunde }}]'";
    sandbox.svep(&ask(&server, flags)).exits(0).says("windows-1252").says("the header is row 3");
    assert_eq!(server.requests()[0].prompt(), "007: Søk på {{ navn }};\nogså æ[]");
    assert_eq!(sandbox.column("run", "results", "item_id"), ["007"]);
}

#[test]
fn a_new_row_and_a_new_column_repay_nothing() {
    let (sandbox, server) = (Sandbox::new(), echo());
    let run = ask(&server, "--tickets a.csv --set 'prompt={{ text }}'");
    sandbox.write("a.csv", "text\nA\nB\n").svep(&run).exits(0);
    sandbox.write("a.csv", "label,text\nx,New\ny,A\nz,B\n").svep(&run).exits(0);
    assert_eq!(server.requests().len(), 3);
}

#[test]
fn a_bad_file_or_choice_is_refused_before_any_call() {
    let (sandbox, server) = (Sandbox::new(), echo());
    let run = |more: &str| {
        sandbox.svep(&ask(&server, &format!("--set prompt=Hi --tickets {more}"))).exits(2)
    };
    sandbox.write("twice.csv", "id,text\n1,A\n1,B\n").write("fine.csv", "id,text\n1,A\n");
    run("twice.csv").says("twice.csv, row 3, column `id`: the id `1` is also in row 2");
    run("fine.csv --column txt=text").says("did you mean `text`");
    run("missing.csv").says("missing.csv");
    assert!(server.requests().is_empty() && !sandbox.path("run").exists());
}

#[test]
fn a_library_that_panics_on_a_damaged_file_prints_only_the_error() {
    let sandbox = Sandbox::new();
    let mut messages = damaged::parquet_files().map(|bytes| {
        sandbox.write("a.parquet", bytes).svep("plan ask --set prompt=x --tickets a.parquet").stderr
    });
    let message = messages.find(|message| message.contains("the file is damaged")).unwrap();
    assert!(message.starts_with("error: "), "{message}");
}

#[test]
fn a_huge_file_is_refused_under_a_memory_cap() {
    let sandbox = Sandbox::new();
    std::fs::File::create(sandbox.path("huge.csv")).unwrap().set_len(8 << 30).unwrap();
    let capped = r#"ulimit -d 1000000; exec "$0" plan ask --set prompt=x --tickets huge.csv"#;
    let mut shell = std::process::Command::new("sh");
    shell.args(["-c", capped, env!("CARGO_BIN_EXE_svep")]).current_dir(sandbox.path(""));
    crate::support::Output::from(shell.output().unwrap()).exits(2).says("limit of 1 GiB");
}

#[test]
fn query_reads_the_runs_tables_and_no_other_file() {
    let (sandbox, server) = (Sandbox::new(), echo());
    sandbox.write("a.csv", "id,text\n1,=cmd\n2,it's\n");
    sandbox.svep(&ask(&server, "--tickets a.csv --set 'prompt={{ text }}'")).exits(0);
    let query = |sql: &str, format| sandbox.svep(&format!("query run \"{sql}\" --format {format}"));
    let sql = "-- Both tables.\nSELECT answer, text FROM results JOIN items USING (item_id) ORDER BY item_id";
    let expected = json!([{"answer": "=cmd", "text": "=cmd"}, {"answer": "it's", "text": "it's"}]);
    assert_eq!(query(sql, "json").exits(0).json(), expected);
    assert_eq!(query(sql, "csv").stdout, "answer,text\n'=cmd,'=cmd\nit's,it's\n");
    query("SELECT * FROM result", "csv").exits(2).says("did you mean `results`");
    query("SELECT * FROM read_parquet('run/items.parquet')", "csv").exits(2).says("is not a table");

    let save = |to| sandbox.svep(&format!("query run 'SELECT text FROM items LIMIT 1' --out {to}"));
    assert_eq!(save("run/first.parquet").exits(0).stdout, "");
    assert_eq!(sandbox.rows("run", "first").len(), 1);
    save("run/items.parquet").exits(2).says("one of the run's tables");
}
