//! Scripted replies.

use svep::Status;
use svep::model::{Outcome, Step};

use super::harness::{Ask, Setup, assert_says, counts};

fn scripted(rules: &str) -> (Setup, tempfile::NamedTempFile) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, rules).unwrap();
    (Setup::of(&format!("scripted:{}", file.path().display())), file)
}

#[tokio::test]
async fn the_first_rule_that_fits_the_place_answers() {
    let (setup, _file) = scripted(
        r#"{"attempt": 2, "reply": {"n": 2}}
           {"item": 1, "reply": "one"}
           {"item": "2", "approach": "bold", "turn": 1, "tool_calls": [{"name": "read", "arguments": {"id": 1}}]}
           {"contains": "item 3", "outcome": "cut_off", "reply": "thr"}
           {"item": 4, "outcome": "error"}
           {"role": "ask", "builtin": "nearest"}"#,
    );
    let run = setup.start();
    let at = async |item, step| run.send(Ask { step, ..Ask::item(item) }).await;
    let first = || Step::new("ask", "ask");
    assert_eq!(at(1, Step { attempt: 2, ..first() }).await.unwrap().said.text, r#"{"n":2}"#);
    let one = at(1, first()).await.unwrap();
    assert_eq!(
        (&*one.said.text, one.latency_ms, counts(&one)),
        ("one", None, [Some(3), None, None, Some(1), None])
    );
    let bold = at(2, Step { part: Some("bold".into()), ..first() }).await.unwrap();
    assert_eq!(bold.said.tool_calls[0].arguments, r#"{"id":1}"#);
    assert_eq!(at(2, first()).await.unwrap().said.text, "from nearest");
    assert_eq!(at(3, first()).await.unwrap().outcome, Outcome::CutOff);
    assert_eq!(at(4, first()).await.unwrap_err().status(), Status::Pending);
    assert_says(&at(5, Step::new("ask", "other")).await.unwrap().error.unwrap(), "no rule");
    assert_eq!(run.model("a", "ask", "ask").builtins(), ["nearest"]);
}

#[test]
fn a_script_is_known_by_its_content() {
    let print = |rules| scripted(rules).0.start().model("a", "ask", "ask").fingerprint();
    assert_eq!(print(r#"[{"reply": "a"}]"#), print(r#"[{"reply": "a"}]"#));
    assert_ne!(print(r#"[{"reply": "a"}]"#), print(r#"[{"reply": "b"}]"#));
}

#[test]
fn a_broken_script_is_refused() {
    for (rules, expected) in [
        ("", "no rules"),
        ("{\"reply\": 1}\n{\"rol\": \"x\"}", "line 2"),
        (r#"{"reply": 1} {"role": "x"}"#, "rule 2: a rule needs"),
        (r#"{"outcome": "lost"}"#, "cannot give"),
    ] {
        assert_says(&scripted(rules).0.refusal(), expected);
    }
}
