//! A run folder of every released format opens, whole, and continues. The verdict store's test is with `savings`.

use svep::journal::RunFolder;

use crate::support::server::Server;
use crate::support::{Output, Sandbox};

const RUN: &str = "fixtures/format-1/run";

#[test]
fn a_run_of_format_1_opens_and_continues() {
    let sandbox = Sandbox::new();
    let svep = |arguments: &str| {
        let output =
            sandbox.command(arguments).current_dir(sandbox.path("fixtures/format-1")).output();
        Output::from(output.unwrap()).exits(0)
    };
    let folder = RunFolder::open(&sandbox.path(RUN)).unwrap();
    assert_eq!(folder.manifest.format_version, 1);
    svep("report run");
    svep("show run").says("comparison");
    let item = sandbox.column(RUN, "cells", "item_id").remove(0);
    svep(&format!("show run {item} gist")).says("Sum this up:");
    assert_eq!(
        svep("query run 'select count(*) as n from calls where not used' --format json").json()[0]
            ["n"],
        6
    );

    let stored = |table| sandbox.rows(RUN, table);
    let before = ["cells", "calls", "label", "tokens"].map(stored);
    svep("resume run").says("0 calls sent, 6 replayed");
    for (table, rows) in ["cells", "calls", "label", "tokens"].into_iter().zip(before) {
        let now = stored(table);
        assert_eq!(now.len(), rows.len());
        // A later release may add columns.
        for (old, new) in rows.iter().zip(now) {
            assert!(
                old.as_object().unwrap().iter().all(|(column, value)| new[column] == *value),
                "{old}\n{new}"
            );
        }
    }

    let server = Server::start(|request| request.completion(r#"{"category": "feature"}"#));
    let variants =
        format!("{} --set a.temperature=0 --variant b=builtin:example", server.variant("a"));
    svep(&format!("run triage.toml --tickets tickets.csv {variants} --out run"))
        .says("3 calls sent, 6 replayed");
}
