//! `svep init` and `svep describe`.

use crate::support::Sandbox;

fn empty_folder() -> Sandbox {
    let sandbox = Sandbox::new();
    std::fs::remove_dir_all(sandbox.path("fixtures")).unwrap();
    sandbox
}

#[test]
fn every_pipeline_and_its_copy_run_in_an_empty_folder_after_init() {
    let shipped = Sandbox::new().svep("describe --format json").exits(0).json();
    for name in
        shipped.as_array().unwrap().iter().map(|pipeline| pipeline["pipeline"].as_str().unwrap())
    {
        let sandbox = empty_folder();
        let suggested = sandbox.svep(&format!("init {name}")).exits(0).stdout;
        let arguments = suggested.strip_prefix(&format!("svep run {name} ")).unwrap().trim();
        // `price` waits for a person's approval.
        let exit = if name == "price" { 3 } else { 0 };
        sandbox.svep(&format!("run {name} {arguments} --out out")).exits(exit);
        sandbox
            .svep(&format!("run pipelines/{name}/{name}.toml {arguments} --out out"))
            .exits(exit)
            .says("0 calls sent");
    }
}

#[test]
fn init_overwrites_nothing() {
    let sandbox = empty_folder();
    sandbox
        .write("fixtures/triage/tickets.csv", "mine")
        .svep("init")
        .exits(0)
        .says("kept your own fixtures/triage/tickets.csv");
    assert_eq!(sandbox.read("fixtures/triage/tickets.csv"), "mine");
    sandbox.svep("init askk").exits(2).says("did you mean `ask`?");
}

#[test]
fn describe_lists_what_a_pipeline_takes() {
    let arguments = Sandbox::new().svep("describe ask --format csv").exits(0);
    arguments
        .says("tickets,input,(required),")
        .says("prompt,parameter,(required),")
        .says("system,parameter,,");
}

#[test]
fn the_help_groups_the_commands_with_the_sweep_first() {
    let help = Sandbox::new().svep("--help").exits(0).stdout;
    let headings: Vec<_> = help.lines().filter(|line| line.ends_with(':')).collect();
    assert_eq!(headings[..2], ["Run a sweep:", "Read a run:"]);
    assert!(help.contains("Run a sweep:\n  run "), "{help}");
}
