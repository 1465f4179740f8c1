//! `svep tokens`.

use std::io::Write;
use std::process::Stdio;

use serde_json::json;

use crate::support::{Output, Sandbox};

#[test]
fn folders_are_walked_in_order_without_what_is_hidden() {
    let sandbox = Sandbox::new();
    sandbox.write("docs/b.md", "hello world").write("docs/a/c.txt", "").write("one.md", "Hi");
    sandbox.write("docs/.git/config", "hidden").write("docs/.env", "hidden");
    let output = sandbox.svep("tokens one.md docs --format csv").exits(0);
    assert_eq!(output.stdout, "path,bytes,tokens\none.md,2,1\ndocs/a/c.txt,0,0\ndocs/b.md,11,2\n");
    sandbox.svep("tokens one.md docs").exits(0).says("3 tokens in 3 files");
}

#[test]
fn a_file_that_is_not_text_has_no_count() {
    let sandbox = Sandbox::new();
    sandbox.write("logo.png", b"\x89PNG");
    let output = sandbox.svep("tokens logo.png --format json").exits(0).says("not UTF-8");
    assert_eq!(output.json(), json!([{"path": "logo.png", "bytes": 4, "tokens": null}]));
}

#[test]
fn another_encoding_can_be_chosen() {
    let (sandbox, text) = (Sandbox::new(), "Größenänderung 中文");
    sandbox.write("a.txt", text);
    let output = sandbox.svep("tokens a.txt --encoding cl100k_base --format json").exits(0);
    let expected = tiktoken_rs::cl100k_base_singleton().count_ordinary(text);
    assert_ne!(svep::tokens::count(text).0, expected as u64);
    assert_eq!(output.json()[0]["tokens"], expected);
    sandbox.svep("tokens a.txt --encoding gpt").exits(2).says("o200k_base");
}

#[test]
fn a_dash_is_stdin() {
    let sandbox = Sandbox::new();
    let mut child = sandbox.command("tokens - --format csv").stdin(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(b"hello world").unwrap();
    Output::from(child.wait_with_output().unwrap()).exits(0).says("-,11,2");
}

#[test]
fn a_missing_path_is_refused_by_name() {
    Sandbox::new().svep("tokens nowhere.md").exits(2).says("nowhere.md");
}
