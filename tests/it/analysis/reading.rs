use serde_json::{Value, json};

use super::{RUN, difference, row, summary, sweep};
use crate::support::Sandbox;

fn of_small(sandbox: &Sandbox, column: &str) -> Value {
    let rows = sandbox.rows("out", "comparison").into_iter();
    rows.filter(|row| row["variant"] == "small").map(|row| row[column].clone()).collect()
}

/// Items with these truths, which both variants answer with these replies.
fn in_json(cases: &[(Value, &str)]) -> Sandbox {
    let sandbox = Sandbox::new();
    let lines = |line: &dyn Fn(String, &Value, &str) -> Value| {
        let line = |(n, (truth, reply)): (_, &(_, &str))| {
            format!("{}\n", line(format!("t{n}"), truth, reply))
        };
        (1..).zip(cases).map(line).collect::<String>()
    };
    let script = lines(&|id, _, reply| json!({"item": id, "reply": reply}));
    sandbox
        .write("rows.jsonl", lines(&|id, truth, _| json!({"id": id, "text": id, "label": truth})));
    sandbox.write("big.jsonl", &script).write("small.jsonl", &script);
    sandbox
}

fn on_json(flags: &str) -> String {
    format!("{} --truth label --out out {flags}", RUN.replace("rows.csv", "rows.jsonl"))
}

#[test]
fn answers_are_read_and_compared_and_the_reply_stays_whole() {
    let small = ["It is a **bug**.", "bug or task", "chore", "Answer: Task"];
    let sandbox =
        sweep(&["bug", "bug", "task", "task"], &["bug", "bug or task", "task", "task"], &small);
    sandbox
        .svep(&format!("{RUN} --truth label --out out"))
        .exits(0)
        .says("Unread replies (2 of 8 cells)");
    assert_eq!(of_small(&sandbox, "answer"), json!(small));
    assert_eq!(of_small(&sandbox, "parsed"), json!(["bug", null, "chore", "task"]));
    assert_eq!(of_small(&sandbox, "correct"), json!([true, false, false, true]));
    assert_eq!(summary(&sandbox, "small", "unread_rate"), json!([4, 0.25]));
    assert_eq!(
        summary(&sandbox, "small", "agreement"),
        json!([4, 0.5]),
        "two unread replies do not agree"
    );
}

#[test]
fn what_is_read_does_not_depend_on_which_label_is_right() {
    let labels = ["valid", "invalid", "unsure"];
    let pieces =
        ["valid", "invalid", "unsure", "not", "or", "Answer:", "so it is", ".\n", "**valid**"];
    let reply = |n: usize| {
        (0..5)
            .map(|place| pieces[(n * 7919 + 13) / 9usize.pow(place) % 9])
            .collect::<Vec<_>>()
            .join(" ")
    };
    let replies: Vec<String> = (0..300).map(reply).collect();
    let replies: Vec<&str> = replies.iter().map(String::as_str).collect();
    let parsed = |turn: usize| {
        let truths: Vec<_> = (0..300).map(|n| labels[(n + turn) % 3]).collect();
        let sandbox = sweep(&truths, &replies, &replies);
        sandbox.svep(&format!("{RUN} --truth label --out out")).exits(0);
        assert_eq!(
            sandbox.rows("out", "confusion").iter().filter(|it| it["parsed"] == "invalid").count(),
            6
        );
        of_small(&sandbox, "parsed")
    };
    assert_eq!(parsed(0), parsed(1));
}

#[test]
fn one_file_can_mix_kinds_of_truth() {
    let sandbox = in_json(&[
        (json!(1000), "That makes $1,000 in all."),
        (json!("(B)"), "I choose B."),
        (json!(true), "Yes, it is."),
        (json!(["NYC", "New York"]), "The city is New York."),
        (json!("9 * 2 = 18\n#### 18"), "18 eggs"),
        (json!("cafe\u{301}"), "Café"),
        (json!("] ]"), "So the answer is ] ]."),
    ]);
    sandbox.svep(&on_json("")).exits(0);
    assert_eq!(of_small(&sandbox, "correct"), json!(vec![true; 7]));
}

#[test]
fn each_field_of_an_object_has_an_accuracy() {
    let sandbox = in_json(&[
        (json!({"city": "Oslo", "days": 3}), r#"Sure: {"days": 3.0, "city": "oslo", "why": "x"}"#),
        (json!({"city": "Rome", "days": 2}), r#"{"city": "Rome", "days": 5}"#),
    ]);
    sandbox.svep(&on_json("")).exits(0);
    let found =
        ["accuracy", "accuracy.city", "accuracy.days"].map(|it| summary(&sandbox, "small", it));
    assert_eq!(json!(found), json!([[2, 0.5], [2, 1.0], [2, 0.5]]));
}

#[test]
fn a_schemas_answer_is_the_field_of_the_truths_name_or_the_one_that_fits() {
    let schema = |name: &str, field: Value| json!({"type": "object", "properties": {"why": {"type": "string"}, name: field}});
    for (name, field, code) in [
        ("label", json!({"type": "string"}), 0),
        ("kind", json!({"type": "string", "enum": ["bug", "task"]}), 0),
        ("kind", json!({"type": "string"}), 2),
    ] {
        let sandbox =
            in_json(&[(json!("bug"), &json!({"why": "a task", name: "bug"}).to_string())]);
        sandbox.write("schema.json", schema(name, field).to_string());
        let output = sandbox.svep(&on_json("--set schema=@schema.json")).exits(code);
        match code {
            0 => assert_eq!(summary(&sandbox, "small", "accuracy"), json!([1, 1.0])),
            _ => drop(output.says("`why` or `kind`").says("answer_field")),
        }
    }
}

#[test]
fn a_pattern_or_an_exact_reading_is_added_for_free() {
    let sandbox = sweep(&["a1", "b2"], &["a1", "B2."], &["b2, then kind=a1", "kind=a1"]);
    sandbox.svep(&format!("{RUN} --out out")).exits(0);
    let again =
        format!(r"{RUN} --truth label --out out --set read=exact --set 'small.pattern=kind=(\w+)'");
    sandbox.svep(&again).exits(0).says("0 calls sent");
    assert_eq!(of_small(&sandbox, "parsed"), json!(["a1", "a1"]));
    assert_eq!(summary(&sandbox, "big", "accuracy"), json!([2, 0.5]));
    sandbox
        .svep(&format!("{RUN} --set 'pattern=(a'"))
        .exits(2)
        .says("--set pattern")
        .says("unclosed group");
    sandbox.svep(&format!("{RUN} --set read=exakt")).exits(2).says("did you mean `exact`?");
}

#[test]
fn a_sample_is_read_with_the_labels_of_all_the_items() {
    let sandbox = sweep(&["bug", "task"], &["bug", "task"], &["A task, and a bug.", "task"]);
    sandbox.svep(&format!("{RUN} --truth label --where 'id == \"t1\"' --out out")).exits(0);
    assert_eq!(of_small(&sandbox, "parsed"), json!([null]));
}

/// The figures are those of scikit-learn's `precision_recall_fscore_support`, with the truth's labels.
#[test]
fn each_label_has_its_precision_recall_and_f1() {
    let truths = ["cat", "cat", "cat", "cat", "dog", "dog", "dog", "eel"];
    let sandbox =
        sweep(&truths, &truths, &["cat", "cat", "dog", "!refused", "dog", "dog", "cat", "fox"]);
    sandbox.svep(&format!("{RUN} --truth label --out out")).exits(1);
    let table = |name: &str, columns: &[&str]| {
        let rows = sandbox.rows("out", name).into_iter().filter(|row| row["variant"] == "small");
        rows.map(|row| columns.iter().map(|it| row[*it].clone()).collect::<Value>())
            .collect::<Value>()
    };
    let third = 2.0 / 3.0;
    assert_eq!(
        table("classes", &["label", "precision", "recall", "f1", "support"]),
        json!([
            ["cat", third, 0.5, 4.0 / 7.0, 4],
            ["dog", third, third, third, 3],
            ["eel", null, 0.0, 0.0, 1]
        ])
    );
    assert_eq!(
        table("confusion", &["truth", "parsed", "n"]),
        json!([
            ["cat", "cat", 2],
            ["cat", "dog", 1],
            ["cat", null, 1],
            ["dog", "cat", 1],
            ["dog", "dog", 2],
            ["eel", "fox", 1]
        ])
    );
    let macro_f1 = row(&sandbox, "summary", "small", "macro_f1")["estimate"].as_f64().unwrap();
    assert!((macro_f1 - 0.412_698_412_698_412_7).abs() < 1e-12, "{macro_f1}");
    assert!(
        (difference(&sandbox, "macro_f1")[2].as_f64().unwrap() - (macro_f1 - 1.0)).abs() < 1e-12
    );
}

#[test]
fn repeats_give_pass_at_k_and_the_majority() {
    let small = ["a/a/b", "b/b/a", "a/b/c", "b/b/b"];
    let sandbox = sweep(&["a"; 4], &["a/a/a"; 4], &small);
    sandbox.svep(&format!("{RUN} --repeats 3 --truth label --out out")).exits(0);
    assert_eq!(summary(&sandbox, "small", "pass_at_k"), json!([4, 0.75]));
    assert_eq!(summary(&sandbox, "small", "majority_accuracy"), json!([4, 0.25]));
}

#[test]
fn truth_ids_that_match_no_item_are_counted() {
    let sandbox = sweep(&["", ""], &["a", "b"], &["a", "b"]);
    let run = format!("{RUN} --truth gold.csv");
    sandbox
        .write("gold.csv", "id,label\nt1,a\nt2,b\nT3,c\n")
        .svep(&run)
        .exits(0)
        .says("1 of the 3 ids");
    sandbox
        .write("gold.csv", "id,label\nt1,a\n2,b\n3,c\n")
        .svep(&run)
        .exits(2)
        .says("2 of the 3 ids");
}
