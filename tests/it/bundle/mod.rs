//! The pipeline `bundle`, and `svep cut`.

use serde_json::json;
use svep::documents::sample;

use crate::support::Sandbox;

/// Holds `lia-school/`, of twelve concepts, and `mandate.json`.
fn with_sample() -> Sandbox {
    let sandbox = Sandbox::new();
    sample::write(&sandbox.path(""), 12, 1).unwrap();
    sandbox
}

#[test]
fn bundles_become_three_tables() {
    let sandbox = with_sample();
    sandbox.write("notes/a.md", "No frontmatter, and a [broken link](b.md) to post 7.1.");
    let run = sandbox.svep("run bundle --bundle lia-school --bundle notes --out run").exits(0);
    run.says("a.md: no frontmatter");
    let column = |name| sandbox.column("run", "bundles", name);
    assert_eq!(column("bundle_id"), ["lia-school", "notes"]);
    assert_eq!(column("project_name"), ["Lia school", "notes"]);
    assert_eq!(column("concepts"), [12, 1]);
    assert_eq!(column("reachable"), [12, 0]);
    assert_eq!(column("broken_links"), [0, 1]);
    assert_eq!(column("identifiers")[1], 1);
    assert_eq!(column("cost_lines"), [20, 0]);
    assert_eq!(sandbox.rows("run", "concepts").len(), 13);
    let broken = json!({"bundle_id": "notes", "source": "a", "target": "b", "broken": true});
    assert_eq!(sandbox.rows("run", "links").last(), Some(&broken));
    assert!(!sandbox.path("run/documents.parquet").exists());
}

#[test]
fn a_folder_that_is_no_bundle_is_refused() {
    let sandbox = with_sample();
    sandbox.write("empty/notes.txt", "");
    sandbox.svep("run bundle --bundle empty --out run").exits(2).says("no `.md` file");
    sandbox.svep("run bundle --bundle nowhere --out run").exits(2).says("nowhere");
    let twice = "run bundle --bundle lia-school --bundle ./lia-school/ --out run";
    sandbox.svep(twice).exits(2).says("both have the id `lia-school`");
}

#[test]
fn a_cut_accounts_for_every_concept() {
    let sandbox = with_sample();
    let output = sandbox.svep("cut --bundle lia-school --question 'classroom reverberation'");
    let cut = output.exits(0).json();
    assert_eq!(cut["delivered"][0]["concept_id"], "requirements/classroom-reverberation");
    assert_eq!(
        ["delivered", "withheld"]
            .map(|key| cut[key].as_array().unwrap().len())
            .iter()
            .sum::<usize>(),
        12
    );
}

#[test]
fn a_stored_cut_passes_the_gate_until_it_or_the_bundle_changes() {
    let sandbox = with_sample();
    sandbox.svep("cut --bundle lia-school --question vibration --out cut.json").exits(0);
    let check = |file| sandbox.svep(&format!("cut --bundle lia-school --check {file}"));
    check("cut.json").exits(0).says("requirements/blasting-limits");
    sandbox.write("edited.json", sandbox.read("cut.json").replace("18 mm/s", "80 mm/s"));
    check("edited.json").exits(2).says("edited.json").says("another text");
    check("mandate.json").exits(2).says("not a cut");
    sandbox.write("lia-school/new.md", "");
    check("cut.json").exits(2).says("stale");
}

#[test]
fn an_empty_cut_is_refused_and_not_written() {
    let sandbox = with_sample();
    let output = sandbox.svep("cut --bundle lia-school --question 'Is it a zebra?' --out cut.json");
    output.exits(2).says("0 delivered, 12 withheld (12 no_match)");
    assert!(!sandbox.path("cut.json").exists());
}

#[test]
fn the_cut_for_the_sample_mandate_holds_what_binds_each_approach() {
    let sandbox = Sandbox::new();
    sample::write(&sandbox.path(""), sample::CONCEPTS, 1).unwrap();
    let listed = sandbox.svep("cut --bundle lia-school --mandate mandate.json --format csv");
    assert_eq!(listed.exits(0).stdout.matches("requirements/").count(), 4);
}

#[test]
fn the_sample_mandate_is_judged_on_the_sample_schedule() {
    let sandbox = with_sample();
    sandbox.svep("run validate --bundle lia-school --mandate mandate.json --out run").exits(0);
    let outcomes = sandbox.column("run", "candidates", "outcome");
    assert_eq!(outcomes, ["validated", "rejected", "validated", "validated"]);
}
