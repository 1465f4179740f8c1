use serde_json::{Value, json};

use super::{RUN, summary, sweep};

/// 100 items, half `yes`. Each variant is right, except that its first replies are these.
fn verdict(big: &[(usize, &str)], small: &[(usize, &str)], flags: &str) -> (Value, String) {
    let truths = ["yes", "no"].repeat(50);
    let replies = |odd: &[(usize, &str)]| {
        let odd = odd.iter().flat_map(|(count, reply)| vec![reply.to_string(); *count]);
        let odd: Vec<_> = odd.collect();
        (0..100).map(|n| odd.get(n).cloned().unwrap_or(truths[n].to_owned())).collect::<Vec<_>>()
    };
    let (big, small) = (replies(big), replies(small));
    let [big, small] = [&big, &small].map(|it| it.iter().map(String::as_str).collect::<Vec<_>>());
    let sandbox = sweep(&truths, &big, &small);
    let said = sandbox.svep(&format!("{RUN} --truth label {flags} --out out")).stdout;
    let row = sandbox.rows("out", "primary").pop().unwrap_or_default();
    (json!([row["verdict"], row["direction"], row["no_worse"]]), said)
}

const PRIMARY: &str = "--primary accuracy --margin 0.1";
const WRONG: &str = "maybe";
const UNREAD: &str = "I cannot say.";

#[track_caller]
fn assert_verdict((found, said): (Value, String), expected: Value, words: &str) {
    assert_eq!(found, expected, "{said}");
    assert!(
        said.split("\n\n").next().unwrap().contains(words),
        "no `{words}` at the start of\n{said}"
    );
}

#[test]
fn the_direction_is_said() {
    assert_verdict(
        verdict(&[], &[(40, WRONG)], PRIMARY),
        json!(["outside", "worse", false]),
        "small is worse than big",
    );
    assert_verdict(
        verdict(&[(40, WRONG)], &[], PRIMARY),
        json!(["outside", "better", true]),
        "small is better than big",
    );
    assert_verdict(
        verdict(&[(10, WRONG)], &[], PRIMARY),
        json!(["undecided", "better", true]),
        "No worse",
    );
    assert_verdict(
        verdict(&[], &[(1, WRONG)], PRIMARY),
        json!(["within", "worse", true]),
        "Within the margin",
    );
    assert_verdict(
        verdict(&[], &[(40, WRONG)], ""),
        json!([null, null, null]),
        "small is worse than big",
    );
}

#[test]
fn no_verdict_rests_on_unread_or_failed_replies() {
    let undecided = || json!(["undecided", null, false]);
    assert_verdict(
        verdict(&[(11, UNREAD)], &[(11, UNREAD)], PRIMARY),
        undecided(),
        "11.0% are unread",
    );
    assert_verdict(
        verdict(&[(11, "!refused")], &[(11, "!refused")], PRIMARY),
        undecided(),
        "11.0% failed",
    );
    assert_verdict(
        verdict(&[(10, UNREAD)], &[(10, UNREAD)], PRIMARY),
        json!(["within", null, true]),
        "Within",
    );
    assert_verdict(
        verdict(&[], &[(40, UNREAD)], PRIMARY),
        undecided(),
        "could undo the difference",
    );
    assert_verdict(verdict(&[(40, UNREAD)], &[], PRIMARY), undecided(), "of the replies of big");
    assert_verdict(
        verdict(&[], &[(40, UNREAD)], ""),
        json!([null, null, null]),
        "No verdict on small",
    );
    let hopeless = [(15, UNREAD), (50, WRONG)];
    assert_verdict(verdict(&[], &hopeless, PRIMARY), json!(["outside", "worse", false]), "worse");
}

#[test]
fn two_variants_that_are_never_right_are_not_alike() {
    let (found, said) = verdict(&[(100, WRONG)], &[(100, WRONG)], PRIMARY);
    assert_eq!(found, json!(["undecided", null, false]));
    assert!(said.contains("No variant beats the trivial guess."), "{said}");
}

#[test]
fn two_failures_do_not_agree_and_free_text_has_no_agreement() {
    let sandbox = sweep(&["a"; 2], &["!refused", "Bug."], &["!refused", "**bug**"]);
    sandbox.svep(&format!("{RUN} --out out")).exits(1);
    assert_eq!(summary(&sandbox, "small", "agreement"), json!([2, 0.5]));

    let prose = ["Thank you for writing, we will look into it at once."];
    let sandbox = sweep(&["a"], &prose, &["We are sorry to hear that, and will be in touch soon."]);
    assert!(!sandbox.svep(&format!("{RUN} --out out")).exits(0).stdout.contains(" agreement"));
    assert_eq!(summary(&sandbox, "small", "agreement"), json!([0, null]));
}

#[test]
fn disagreements_and_unread_replies_are_counted_among_what_is_finished() {
    let sandbox = sweep(&["a", "b", "a"], &["a", "b", "a"], &["a or b", "b", "!error"]);
    sandbox
        .svep(&format!("{RUN} --truth label"))
        .exits(3)
        .says("Disagreements (1 of 2 items)")
        .says("Unread replies (1 of 5 cells)");
}
