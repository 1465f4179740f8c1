use serde_json::{Value, json};

use super::{RUN, difference, row, summary, sweep};
use crate::support::Sandbox;
use crate::support::server::{Request, Server};

fn between<'a>(text: &'a str, tag: &str) -> &'a str {
    text.split(&format!("<{tag}>"))
        .nth(1)
        .and_then(|it| it.split("</").next())
        .unwrap_or_default()
        .trim()
}

/// Says yes to what has `please`, and prefers it. Between two alike, it takes the first.
fn judge(request: &Request) -> String {
    let prompt = request.prompt();
    let is_polite = |tag| between(&prompt, tag).contains("please");
    let verdict = match () {
        () if prompt.contains("garble") => return "no JSON".to_owned(),
        () if prompt.contains("<first>") => {
            json!({"reason": "r", "better": if is_polite("second") && !is_polite("first") { "second" } else { "first" }})
        }
        () if prompt.contains("1 to 5") => {
            json!({"reason": "r", "grade": if is_polite("reply") { 5 } else { 2 }})
        }
        () => json!({"reason": "r", "grade": if is_polite("reply") { "yes" } else { "no" }}),
    };
    verdict.to_string()
}

fn judged(flags: &str) -> (Server, String) {
    let server = Server::start(|request| request.completion(&judge(request)));
    let run = format!("{RUN} --judge-model openai:wise@{} {flags} --out out", server.url);
    (server, run)
}

#[test]
fn a_judge_has_its_own_settings_and_bill_and_is_not_told_whose_output_it_sees() {
    let sandbox = sweep(&["secret"; 3], &["please", "please", "no"], &["please", "no", "!refused"]);
    let (server, run) = judged(
        "--judge 'polite=Is it polite?' --judge 'warm=How warm, from 1 to 5?' \
        --set temperature=1.5 --set judge.max_output_tokens=77 --config prices.toml",
    );
    sandbox.write("prices.toml", "[prices.wise]\ninput = 1000\noutput = 1000\n");
    sandbox.svep(&format!("{RUN} --set temperature=1.5 --out out")).exits(1);
    let before = summary(&sandbox, "small", "tokens_per_item");
    let output = sandbox.svep(&run).exits(1).says("10 calls sent");
    assert!(!output.stderr.contains("no language model was called"), "{}", output.stderr);

    assert_eq!(summary(&sandbox, "big", "polite"), json!([3, 2.0 / 3.0]));
    assert_eq!(summary(&sandbox, "small", "polite"), json!([3, 1.0 / 3.0]), "a failed cell fails");
    assert_eq!(summary(&sandbox, "small", "warm"), json!([3, 8.0 / 3.0]));
    assert_eq!(summary(&sandbox, "small", "tokens_per_item"), before);
    assert_eq!(summary(&sandbox, "small", "cost_per_item"), json!([3, 0.0]));
    let bills = sandbox.rows("out", "tokens");
    assert!(
        bills.iter().any(|it| it["variant"] == "judge" && it["cost_usd"].as_f64() > Some(0.0)),
        "{bills:?}"
    );
    for request in server.requests() {
        let (body, prompt) = (request.json(), request.prompt());
        assert_eq!([&body["temperature"], &body["max_tokens"]], [&Value::Null, &json!(77)]);
        assert!(between(&prompt, "task").starts_with("Ticket"), "{prompt}");
        assert!(["big", "small", "secret"].iter().all(|word| !prompt.contains(word)), "{prompt}");
    }
    sandbox.svep(&run).says("0 calls sent");
}

#[test]
fn the_truth_is_shown_where_the_question_asks_for_it() {
    let sandbox = sweep(&["gold"], &["a"], &["b"]);
    let (server, run) = judged("--judge 'same=Does it say {{ truth }}?'");
    sandbox.svep(&run).exits(2).says("add --truth");
    sandbox.svep(&format!("{run} --truth label")).exits(0);
    assert!(server.requests()[0].prompt().contains("Does it say gold?"));
}

#[test]
fn a_judge_that_fails_leaves_a_missing_value_and_no_verdict() {
    let sandbox = sweep(&["a"; 4], &["please"; 4], &["please", "please", "garble", "garble"]);
    let (_server, run) = judged("--judge 'polite=Is it polite?' --primary polite --margin 0.9");
    sandbox.svep(&run).exits(0).says("failed on 2 outputs");
    assert_eq!(summary(&sandbox, "small", "polite"), json!([2, 1.0]));
    assert_eq!(summary(&sandbox, "small", "polite.ungraded"), json!([4, 0.5]));
    assert_eq!(summary(&sandbox, "small", "failed_rate"), json!([4, 0.0]));
    assert_eq!(sandbox.column("out", "primary", "verdict"), ["undecided"]);
}

#[test]
fn a_win_needs_both_orders() {
    let big = ["no", "please do", "x", "same", "x", "!refused"];
    let small = ["please", "no", "y", "same", "!refused", "y"];
    let sandbox = sweep(&["a"; 6], &big, &small);
    let (server, run) = judged("--prefer 'kind=Which is kinder?'");
    sandbox.svep(&run).exits(1).says("Preferences against big").says("is unsteady");
    assert_eq!(
        sandbox.column("out", "preferences", "outcome"),
        ["win", "loss", "tie", "tie", "loss", "win"]
    );
    assert_eq!(server.requests().len(), 6, "equal and missing outputs are not put to the judge");
    assert_eq!(summary(&sandbox, "small", "kind"), json!([6, 0.5]));
    assert_eq!(difference(&sandbox, "kind"), json!([6, 0, 0.0]));
    assert_eq!(summary(&sandbox, "small", "kind.consistency"), json!([3, 2.0 / 3.0]));
    assert_eq!(summary(&sandbox, "small", "kind.longer_wins"), json!([2, 1.0]));
}

#[test]
fn the_ties_of_a_judge_that_always_takes_the_first_are_no_verdict() {
    let sandbox = sweep(&["a"; 60], &["x"; 60], &["y"; 60]);
    let (_server, run) = judged("--prefer 'kind=Which is kinder?' --primary kind --margin 0.2");
    sandbox.svep(&run).exits(0);
    assert_eq!(sandbox.column("out", "primary", "verdict"), ["undecided"]);
    assert!(sandbox.column("out", "primary", "reason")[0].to_string().contains("both orders"));
}

#[test]
fn there_is_no_judging_with_no_judge_named() {
    let sandbox = sweep(&["a"], &["a"], &["a"]);
    sandbox.svep(&format!("{RUN} --judge 'a=Is it?'")).exits(2).says("--judge-model");
    let (server, run) = judged("--judge 'a=Is it {{ txet }}?'");
    sandbox.svep(&run).exits(2).says("--judge a").says("did you mean `text`?");
    assert!(server.requests().is_empty());
}

/// 60 items. The check passes all that has `please`, and people only what also has `thanks`.
fn checked() -> (Sandbox, String) {
    let replies = ["please thanks", "please", "no"].repeat(20);
    let sandbox = sweep(&["a"; 60], &replies, &replies);
    let run = format!("{RUN} --check 'polite=\"please\" in answer' --out out");
    sandbox.svep(&run).exits(0);
    (sandbox, run)
}

fn fill_in(sample: &str) -> String {
    let mut rows = csv::Reader::from_reader(sample.as_bytes());
    let header = rows.headers().unwrap().clone();
    assert_eq!(
        header,
        vec!["item_id", "text", "output", "polite", "variant", "repeat", "fingerprint"]
    );
    let line = |row: csv::StringRecord| {
        let grade = if row[2].contains("thanks") { "Yes" } else { "no" };
        format!("{},{},{grade},{}\n", &row[0], &row[4], &row[6])
    };
    "item_id,variant,polite,fingerprint\n".to_owned()
        + &rows.records().map(|it| line(it.unwrap())).collect::<String>()
}

#[test]
fn peoples_grades_of_a_sample_correct_a_check_that_is_too_kind() {
    let (sandbox, run) = checked();
    let (few, more) =
        (sandbox.svep("sample out 10").exits(0).stdout, sandbox.svep("sample out 80").stdout);
    assert!(more.starts_with(&few) && more.lines().count() == 81);
    sandbox
        .write("labels.csv", fill_in(&few))
        .svep(&format!("{run} --labels labels.csv"))
        .says("needs 20 grades");
    assert_eq!(summary(&sandbox, "small", "polite.corrected"), json!([0, null]));
    sandbox.svep("sample out 5 --out labels.csv").exits(2).says("exists");

    sandbox
        .write("labels.csv", fill_in(&more))
        .svep(&format!("{run} --labels labels.csv"))
        .exits(0)
        .says("0 calls sent");
    let corrected = row(&sandbox, "summary", "small", "polite.corrected");
    let [low, high] = ["ci_low", "ci_high"].map(|it| corrected[it].as_f64().unwrap());
    assert!(low < 1.0 / 3.0 && (1.0 / 3.0..0.6).contains(&high), "{corrected}");
    let agreement = summary(&sandbox, "small", "polite.agreement");
    assert!(agreement[0] == 40 && agreement[1].as_f64() < Some(0.8), "{agreement}");

    sandbox.write("labels.csv", "item_id,variant,polite\nt1,small,so-so\n");
    sandbox
        .svep(&format!("{run} --labels labels.csv"))
        .exits(2)
        .says("labels.csv")
        .says("not yes or no");
}

#[test]
fn a_grade_lapses_when_its_text_changes() {
    for has_fingerprints in [true, false] {
        let (sandbox, run) = checked();
        let labels = fill_in(&sandbox.svep("sample out 120").stdout);
        sandbox.write(
            "labels.csv",
            if has_fingerprints { labels } else { labels.replacen("fingerprint", "note", 1) },
        );
        sandbox.svep(&format!("{run} --labels labels.csv")).exits(0);
        assert_eq!(summary(&sandbox, "small", "polite.agreement")[0], 60);

        sandbox.write("small.jsonl", sandbox.read("small.jsonl").replace("\"no\"", "\"never\""));
        sandbox
            .svep(&format!("{run} --labels labels.csv --yes"))
            .exits(0)
            .says("20 grades have lapsed");
        assert_eq!(summary(&sandbox, "small", "polite.agreement")[0], 40);
    }
}
