//! `--limit`, `--shard` and `svep merge`.

use itertools::Itertools;

use super::{ASK, parrot, results, with_tickets};

#[test]
fn merged_shards_are_the_same_as_one_run_and_a_missing_one_is_pending() {
    let (sandbox, server) = (with_tickets(30), parrot());
    let run = format!("run {ASK} {} {} --limit 24", server.variant("a"), server.variant("b"));
    for shard in 0..3 {
        sandbox.svep(&format!("{run} --shard {shard}/3 --out s{shard}")).exits(0);
    }
    assert_eq!(server.requests().len(), 48);

    sandbox.svep("merge s0 s2 --out merged").exits(3).says("0 calls sent");
    let pending =
        sandbox.rows("merged", "cells").into_iter().filter(|cell| cell["status"] == "pending");
    assert_eq!(
        pending.map(|cell| cell["item_id"].clone()).collect_vec(),
        sandbox.column("s1", "cells", "item_id")
    );
    sandbox.svep("merge s0 s1 s2 --out merged").exits(0).says("48 replayed");
    sandbox.svep("resume merged").exits(0).says("0 calls sent");

    sandbox.svep(&format!("{run} --out whole")).exits(0);
    assert_eq!(results(&sandbox, "merged"), results(&sandbox, "whole"));
}

#[test]
fn shards_of_different_configurations_are_refused() {
    let sandbox = with_tickets(8);
    let run = format!("run {ASK} --variant a=builtin:echo");
    sandbox.svep(&format!("{run} --shard 0/2 --out s0")).exits(0);
    for (out, other) in [
        ("p", "--set system=Hi"),
        ("r", "--repeats 2"),
        ("v", "--variant b=builtin:echo"),
        ("s", "--seed 1"),
    ] {
        sandbox.svep(&format!("{run} --shard 1/2 {other} --out {out}")).exits(0);
        sandbox
            .svep(&format!("merge s0 {out} --out merged"))
            .exits(2)
            .says("different configurations");
    }
    sandbox.svep("merge s0 --out v").exits(2).says("holds another run");
    sandbox
        .write("t.csv", "id,text\n1,new\n")
        .svep("merge s0 --out merged")
        .exits(2)
        .says("input tickets changed");
    assert!(!sandbox.path("merged").exists());
}

#[test]
fn a_limit_takes_a_seeded_sample_that_a_higher_one_extends() {
    let sandbox = with_tickets(50);
    let sample = |out: &str, more: &str| {
        sandbox.svep(&format!("run {ASK} --variant a=builtin:echo {more} --out {out}")).exits(0);
        sandbox.column(out, "cells", "item_id")
    };
    let five = sample("five", "--limit 5");
    assert_eq!(five, sample("ten", "--limit 10")[..5]);
    assert_ne!(five, sample("other", "--limit 5 --seed 1"));
    assert_ne!(five, ["T1", "T2", "T3", "T4", "T5"]);
    sample("odd", "--limit 5 --where 'label == \"odd\"'");
    assert_eq!(sandbox.column("odd", "items", "label"), ["odd"; 5]);
}

#[test]
fn any_shard_that_has_lost_a_journal_file_is_refused() {
    let sandbox = with_tickets(8);
    for shard in 0..2 {
        let run = format!("run {ASK} --variant a=builtin:echo --shard {shard}/2 --out s{shard}");
        sandbox.svep(&run).exits(0);
    }
    std::fs::remove_dir_all(sandbox.path("s1/journal")).unwrap();
    for shards in ["s0 s1", "s1 s0"] {
        sandbox.svep(&format!("merge {shards} --out merged")).exits(2).says("has lost its file");
    }
    assert!(!sandbox.path("merged").exists());
}

#[test]
fn a_merge_that_is_interrupted_leaves_nothing_to_pay_for_again() {
    let (sandbox, server) = (with_tickets(120), parrot());
    for shard in 0..2 {
        let run = format!("run {ASK} {} --shard {shard}/2 --out s{shard}", server.variant("a"));
        sandbox.svep(&run).exits(0);
    }
    // The process dies at the first file that is longer than `run.json` and shorter than a journal.
    let interrupted = |shards: &str| {
        let script = format!("ulimit -c 0 -f 16; exec \"$0\" merge {shards} --out merged");
        let mut bash = std::process::Command::new("bash");
        bash.args(["-c", &script, env!("CARGO_BIN_EXE_svep")]).current_dir(sandbox.path(""));
        assert!(!bash.output().unwrap().status.success());
        sandbox.svep("resume merged").exits(2)
    };
    interrupted("s0 s1").says("a merge into it did not end");
    sandbox.svep("merge s0 --out merged").exits(3);
    interrupted("s0 s1").says("merge again");
    sandbox.svep("merge s0 s1 --out merged").exits(0).says("120 replayed");
    assert_eq!(server.requests().len(), 120);
}
