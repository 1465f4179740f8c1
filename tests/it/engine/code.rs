//! A user's own code as the thing under test, and as a check.

use serde_json::{Value, json};

use crate::support::Sandbox;
use crate::support::server::{Response, Server};

const ASK: &str = "run ask --tickets r.jsonl --set 'prompt=Q: {{ text }}' --out out";

/// Rows `a` onwards with these texts, each with the list `tags` and the truth `label`.
fn with_texts(texts: &[&str]) -> Sandbox {
    let row = |(id, text)| {
        format!("{}\n", json!({"id": id, "text": text, "tags": ["x", "y"], "label": "yes"}))
    };
    let sandbox = Sandbox::new();
    sandbox.write("r.jsonl", ('a'..).zip(texts).map(row).collect::<String>());
    sandbox
}

/// One column of a table, in the order of the items' ids.
fn by_item(sandbox: &Sandbox, table: &str, column: &str) -> Value {
    let mut rows = sandbox.rows("out", table);
    rows.sort_by_key(|row| row["item_id"].to_string());
    rows.iter().map(|row| row[column].clone()).collect()
}

fn metric(sandbox: &Sandbox, name: &str) -> Value {
    let rows = sandbox.rows("out", "summary");
    rows.iter().find(|row| row["metric"] == name).expect(name)["estimate"].clone()
}

#[test]
fn a_function_is_given_what_it_names_and_costs_nothing() {
    let sandbox = with_texts(&["one", "two", "three"]);
    sandbox.write(
        "app.py",
        "import os
async def answer(prompt, tags, messages, tone='dry'):
    print('noise')
    return f'{prompt} {tags[1]} {messages[0][\"role\"]} {tone} {os.getpid()}'",
    );
    let run = format!(
        "{ASK} --variant app=python:app.py:answer --concurrency 1 --max-cost 1 --format json"
    );
    assert_eq!(sandbox.svep(&run).exits(0).says("noise").json()["calls_sent"], 3);
    let answers = by_item(&sandbox, "results", "answer");
    let (_, process) = answers[0].as_str().unwrap().rsplit_once(' ').unwrap();
    assert_eq!(
        answers,
        json!(["one", "two", "three"].map(|it| format!("Q: {it} y user dry {process}")))
    );
    assert_eq!(by_item(&sandbox, "calls", "cost_usd"), json!([0.0, 0.0, 0.0]));
}

#[test]
fn a_function_can_report_what_it_used() {
    let sandbox = with_texts(&["tokens", "dollars", "data"]);
    sandbox.write(
        "app.py",
        "def answer(text):
    usage = {'prompt_tokens': 7, 'completion_tokens': 2}
    return {'tokens': {'answer': 'a', 'usage': usage}, 'dollars': {'answer': 'b', 'cost': 0.5}}.get(text, {'cost': 9})",
    );
    sandbox.svep(&format!("{ASK} --variant app=python:app.py:answer")).exits(0);
    assert_eq!(by_item(&sandbox, "results", "answer"), json!(["a", "b", r#"{"cost":9}"#]));
    assert_eq!(by_item(&sandbox, "calls", "output_tokens"), json!([2, 0, 0]));
    assert_eq!(by_item(&sandbox, "calls", "cost_usd"), json!([null, 0.5, 0.0]));
}

const UNRULY: &str = "import os, sys, time
def unruly(text):
    if text == 'raise': raise ValueError('no luck with ' + os.environ['APP_KEY'])
    if text == 'hang': time.sleep(600)
    if text == 'exit': sys.exit(3)
    if text == 'die': os._exit(4)
    if text == 'read': input()
    return True";
const MISHAPS: &[&str] = &["raise", "hang", "exit", "die", "read", "fine", "well", "good"];

#[test]
fn a_function_that_goes_wrong_costs_its_own_cell() {
    let sandbox = with_texts(MISHAPS);
    sandbox.write("app.py", UNRULY);
    let mut run =
        sandbox.command(&format!("{ASK} --variant app=python:app.py:unruly --set timeout=5"));
    crate::support::Output::from(run.env("APP_KEY", "sk-hunter22").output().unwrap()).exits(1);
    let statuses = ["failed"; 5].into_iter().chain(["done"; 3]);
    assert_eq!(by_item(&sandbox, "cells", "status"), Value::from_iter(statuses));
    let reasons = by_item(&sandbox, "cells", "reason");
    for (row, cause) in [
        (0, "ValueError: no luck with [redacted]"),
        (0, "app.py\", line 3, in unruly"),
        (1, "`timeout` of 5 s"),
        (2, "SystemExit: 3"),
        (3, "exit status: 4"),
        (4, "EOFError"),
    ] {
        assert!(reasons[row].as_str().unwrap().contains(cause), "{}", reasons[row]);
    }
}

#[test]
fn a_check_that_goes_wrong_costs_its_own_cell() {
    let sandbox = with_texts(MISHAPS);
    sandbox.write("app.py", UNRULY);
    let run =
        format!("{ASK} --variant e=builtin:echo --check ok=python:app.py:unruly --set timeout=5");
    sandbox.svep(&run).exits(0).says("5 cells").says("unruly() failed");
    assert_eq!(metric(&sandbox, "ok"), 3.0 / 8.0);
}

#[test]
fn code_that_cannot_work_is_refused_before_any_call() {
    let sandbox = with_texts(&["one"]);
    sandbox
        .write("app.py", "def typo(txet): pass\ndef peek(label): pass")
        .write("bad.py", "import nowhere");
    for (flag, cause) in [
        ("--variant a=python:app.py:typo", "did you mean `text`?"),
        ("--variant a=python:app.py:peek --truth label", "unknown column `label`"),
        ("--variant a=python:app.py:other", "has no attribute 'other'"),
        ("--variant a=python:bad.py:f", "No module named 'nowhere'"),
        ("--variant a=python:app.py", "names no function"),
        ("--variant a=builtin:echo --check c=python:app.py:typo", "did you mean `text`?"),
        (
            "--variant a=http:http://127.0.0.1:9/ --set 'body={\"q\": \"{{ txet }}\"}'",
            "did you mean `text`?",
        ),
    ] {
        sandbox.svep(&format!("{ASK} {flag}")).exits(2).says(cause);
        assert!(!sandbox.path("out").exists());
    }
}

#[test]
fn an_edit_to_any_file_that_a_target_imports_asks_first() {
    let sandbox = with_texts(&["one"]);
    sandbox
        .write("shop/__init__.py", "")
        .write("shop/words.py", "WORD = 'old'")
        .write("shop/late.py", "END = '.'")
        .write("shop/unused.py", "")
        .write("shop/app.py", "from .words import WORD\ndef answer():\n    from shop import late\n    return WORD + late.END");
    let run = |flags| {
        sandbox.svep(&format!("{ASK} --variant a=python:shop/app.py:answer --format json {flags}"))
    };
    run("").exits(0);
    sandbox.write("shop/unused.py", "1");
    assert_eq!(run("").exits(0).json()["calls_sent"], 0);
    for (file, text, answer) in
        [("shop/words.py", "WORD = 'new'", "new."), ("shop/late.py", "END = '!'", "new!")]
    {
        sandbox.write(file, text);
        run("").exits(2).says("the code or settings of `a` changed");
        run("--yes").exits(0);
        assert_eq!(by_item(&sandbox, "results", "answer"), json!([answer]));
    }
    run("--set version=2").exits(2);
}

#[test]
fn an_edit_to_a_command_s_script_asks_first_and_one_to_its_log_does_not() {
    let sandbox = with_texts(&["one"]);
    sandbox.write("bot.sh", "echo called >> \"$1\"; echo old").write("calls.log", "");
    let run = || sandbox.svep(&format!("{ASK} --variant 'a=command:sh bot.sh calls.log'"));
    run().exits(0);
    run().exits(0);
    sandbox.write("bot.sh", "echo new");
    run().exits(2).says("the code or settings of `a` changed");
    assert_eq!(sandbox.read("calls.log"), "called\n");
}

#[test]
fn a_check_runs_again_when_it_has_changed_and_no_model_does() {
    let sandbox = with_texts(&["yes", "no"]);
    let check = |value: &str| {
        let code = format!(
            "def score(answer, label, tags):\n    open('log', 'a').write('.')\n    return {value}"
        );
        sandbox.write("checks.py", code);
        let flags = "--variant e=builtin:echo --truth label --check score=python:checks.py:score --format json";
        let sent = sandbox.svep(&format!("{ASK} {flags}")).exits(0).json()["calls_sent"].take();
        json!([sent, metric(&sandbox, "score"), sandbox.read("log").len()])
    };
    assert_eq!(check("label in answer"), json!([2, 0.5, 2]));
    assert_eq!(check("label in answer"), json!([0, 0.5, 2]));
    assert_eq!(check("len(tags)"), json!([0, 2.0, 4]));
}

#[test]
fn a_service_gets_a_templated_body_and_gives_the_answer_at_a_path() {
    let sandbox = with_texts(&["say \"hi\"\n", "crash"]);
    let server = Server::start(|request| match request.json()["q"].as_str().unwrap() {
        "Q: crash" => Response::text(500, "Internal Server Error"),
        question => Response::json(
            200,
            &json!({"out": [{"text": question}], "usage": {"input_tokens": 3, "output_tokens": 1}, "cost": 0.25}),
        ),
    });
    let body = r#"{"q": "{{ prompt }}", "tags": "{{ tags }}", "n": 3}"#;
    let run = |flags| {
        sandbox.svep(&format!(
            "{ASK} --variant app=http:{}/ask --set 'body={body}' {flags}",
            server.url
        ))
    };
    run("--set 'answer_path=out[0].text'").exits(1);
    let request = server.requests().into_iter().find(|it| it.body.contains("hi")).unwrap();
    assert_eq!(request.json(), json!({"q": "Q: say \"hi\"\n", "tags": ["x", "y"], "n": 3}));
    assert!(request.path.ends_with("/ask") && server.requests().len() == 2);
    assert_eq!(by_item(&sandbox, "results", "answer"), json!(["Q: say \"hi\"", null]));
    assert_eq!(by_item(&sandbox, "cells", "status"), json!(["done", "failed"]));
    assert_eq!(by_item(&sandbox, "calls", "cost_usd")[0], 0.25);
}

#[test]
fn a_services_refusal_of_one_row_fails_that_cell_and_its_prices_are_no_bill() {
    let sandbox = with_texts(&["lamp", "unknown", "down"]);
    let server = Server::start(|request| match request.json()["prompt"].as_str().unwrap() {
        "Q: unknown" => Response::text(404, "no such product"),
        "Q: down" => Response::json(200, &json!({"error": "upstream is down"})),
        _ => Response::json(200, &json!({"product": "lamp", "cost": 120})),
    });
    sandbox.svep(&format!("{ASK} --variant app=http:{}/ask", server.url)).exits(1);
    assert_eq!(by_item(&sandbox, "cells", "status"), json!(["done", "failed", "failed"]));
    assert_eq!(by_item(&sandbox, "calls", "cost_usd")[0], 0.0);
}

#[test]
fn a_service_whose_answer_cannot_be_found_is_stopped_early() {
    let sandbox = with_texts(&["same"; 26]);
    let server = Server::start(|_| Response::json(200, &json!({"reply": "yes", "trace": "t"})));
    let output = sandbox.svep(&format!("{ASK} --variant app={}", server.url)).exits(3);
    output.says("set `answer_path`").says("reply, trace");
    assert!(server.requests().len() < 13);
}
