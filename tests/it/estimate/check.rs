//! `svep check`: exit codes and output. The rules themselves have unit tests.

use super::*;

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox
        .write("spec.md", format!("# Filter\n\n{PROBLEM}\n{SOLUTION}\n"))
        .write("impact.md", "The list is touched.");
    sandbox
}

#[test]
fn a_comparison_exits_by_its_verdict_in_either_language() {
    let sandbox = sandbox();
    let swedish = with(with(score(2.5), "/outcome", "POANG"), "/confidence", "hog");
    sandbox.write("a", score(2.0).to_string()).write("far", score(3.0).to_string());
    sandbox.write(
        "close",
        format!("\u{feff}```json\n{swedish}\n```\nMODELL: m\nLÄSTA: spec.md\nAVVIKELSE: läste mer"),
    );
    sandbox
        .write("other", with(score(2.0), "/mode", "review").to_string())
        .write("torn", "{\"mode\": ");

    assert_eq!(sandbox.svep("check compare-scores a a").exits(0).stdout, "same\n");
    let close = sandbox
        .svep("check compare-scores a close --format json --lang sv")
        .exits(0)
        .says("läste mer");
    let difference = json!({"field": "score", "run_1": "2", "run_2": "2.5", "hard": false});
    assert_eq!(
        close.json(),
        json!({"verdict": "LIKA_TOLERANS", "winner": 2, "differences": [difference]})
    );
    assert_eq!(
        line(
            &sandbox.svep("check compare-scores a far --format json").exits(1).json(),
            "verdict winner"
        ),
        "different -"
    );
    for pair in ["scores other other", "scores torn torn", "scores a missing", "classes a a"] {
        assert_eq!(sandbox.svep(&format!("check compare-{pair}")).exits(2).stdout, "");
    }
}

#[test]
fn the_contract_and_the_precheck_list_what_is_wrong() {
    let sandbox = sandbox();
    sandbox.write("class", class("small").to_string()).write("prose", "I cannot say.");
    sandbox.svep("check contract class spec.md impact.md --expect-id T1").exits(0);
    sandbox
        .svep("check contract class spec.md impact.md --expect-id T2")
        .exits(1)
        .says("must be \"T2\"");
    sandbox.svep("check contract prose spec.md impact.md").exits(2);
    sandbox.svep("check precheck .").exits(1).says("Done when").says("Spec hash:");
    sandbox.svep("check precheck fixtures").exits(2);
}

#[test]
fn repair_changes_only_the_quotes_and_all_of_them_or_none() {
    let sandbox = sandbox();
    let file = |first: &str, second: &str| {
        format!(
            "{{ \"score\":2.50, \"x\": \"\\u00e5\",\r\n \"drivers\": [{{\"citat\": \"{first}\"}}, \"Filter: ”{second}”\"] }}\r\nMODELL: m\r\n"
        )
    };
    let (first, second) =
        ("Staff cannot find the order that are on hold", "The orders list gets a filter");
    sandbox.write("answer", file(first, second));
    sandbox.svep("check repair answer spec.md").exits(0).says(first).says(PROBLEM);
    assert_eq!(sandbox.read("answer"), file(PROBLEM, SOLUTION));

    let negated = file("Staff can find the orders that are on hold", second);
    sandbox
        .write("answer", &negated)
        .svep("check repair answer spec.md impact.md")
        .exits(1)
        .says("negation");
    assert_eq!(sandbox.read("answer"), negated);
}
