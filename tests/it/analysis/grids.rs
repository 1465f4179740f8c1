use serde_json::{Value, json};

use super::{RUN, sweep};
use crate::support::Sandbox;

const TRIAGE: &str = "run ask --tickets fixtures/triage/tickets.csv --config fixtures/triage/sweep.toml --truth label";

#[test]
fn the_example_is_read_as_it_was_written() {
    let sandbox = Sandbox::new();
    sandbox.svep(&format!("{TRIAGE} --out out")).exits(0).says("small is worse than large");
    let right = |variant: &str| {
        let rows = sandbox.rows("out", "comparison").into_iter();
        rows.filter(|row| row["variant"] == variant && row["correct"] == true).count()
    };
    assert_eq!([right("large"), right("small")], [57, 44]);
}

#[test]
fn slices_have_each_values_figures_and_wider_intervals() {
    let sandbox = sweep(&["a", "a", "b", "b"], &["a", "a", "b", "b"], &["a", "b", "a", "a"]);
    sandbox
        .svep(&format!("{RUN} --truth label --by label --out out"))
        .exits(0)
        .says("accuracy by label");
    let rows = sandbox.rows("out", "slices").into_iter().filter(|row| row["metric"] == "accuracy");
    let rows: Vec<_> = rows.collect();
    let found = rows
        .iter()
        .map(|it| json!([it["value"], it["variant"], it["n"], it["estimate"], it["difference"]]));
    assert_eq!(
        found.collect::<Value>(),
        json!([
            ["a", "big", 2, 1.0, null],
            ["a", "small", 2, 0.5, -0.5],
            ["b", "big", 2, 1.0, null],
            ["b", "small", 2, 0.0, -1.0]
        ])
    );
    // Wilson's lower end for 2 of 2 is n / (n + z²), here with z for 2.5% in place of 5%.
    assert!((rows[0]["ci_low"].as_f64().unwrap() - 0.284_742_4).abs() < 1e-6, "{}", rows[0]);
    assert_eq!([&rows[3]["p_value"], &rows[3]["p_adjusted"]], [0.5, 1.0]);
}

#[test]
fn a_grid_has_every_variant_with_every_value_under_readable_names() {
    let sandbox = Sandbox::new();
    sandbox
        .write("rows.csv", "text\nx\ny\n")
        .write("brief.md", "B {{ text }}")
        .write("long.md", "L {{ text }}");
    let run = "run ask --tickets rows.csv --variant a=builtin:echo --variant b=builtin:echo --out out \
        --vary prompt=@brief.md --vary prompt=@long.md --vary attempts=1 --set b.system=S";
    sandbox.svep(run).exits(0).says("Leaderboard");
    let query = "query out \"select variant, min(answer) as answer from results group by variant\" --format csv";
    let found = sandbox.svep(query).stdout;
    assert_eq!(
        found,
        "variant,answer\na-brief-attempts-1,B x\na-long-attempts-1,L x\nb-brief-attempts-1,B x\nb-long-attempts-1,L x\n"
    );
    let manifest: Value = serde_json::from_str(&sandbox.read("out/run.json")).unwrap();
    let systems =
        manifest["variants"].as_array().unwrap().iter().map(|it| it["params"]["system"].clone());
    assert_eq!(systems.collect::<Value>(), json!([null, null, "S", "S"]));
}

#[test]
fn another_baseline_is_free_and_the_same_on_run_and_report() {
    let sandbox = Sandbox::new();
    let run = format!(
        "{TRIAGE} --by team --check 'short=answer | length < 60' --primary macro_f1 --margin 0.05 --repeats 2 --out out"
    );
    sandbox.svep(&run).exits(0);
    let guard = "--fail-if 'accuracy.difference > 0'";
    sandbox
        .svep(&format!("report out --baseline small {guard} --out rebased"))
        .exits(1)
        .says("for large");
    sandbox
        .svep(&format!("{run} --baseline small"))
        .exits(0)
        .says("0 calls sent")
        .says("large is better than small");
    assert_eq!(sandbox.column("out", "differences", "baseline")[0], "small");
    sandbox.svep("report out").exits(0);
    let figures = |file| {
        let text = sandbox.read(file);
        text[..text.find("## Unread").unwrap()].to_owned()
    };
    assert_eq!(figures("rebased/summary.md"), figures("out/summary.md"));
}
