//! Every batch is collected and counted once, and no fault makes a run submit for ever.

use super::till::{Mishap, Till, answer, refusal};
use super::{ask, with_rows};
use crate::support::Sandbox;

/// Resumes until the run is complete, and says how many passes that took.
fn finish(sandbox: &Sandbox, till: &Till) -> usize {
    let is_complete = |_: &usize| {
        till.end_batches();
        sandbox.svep("resume out --format json").accounts_for(till).code == 0
    };
    (1..20).find(is_complete).expect("the run never completed")
}

#[test]
fn a_cheap_batch_takes_two_rounds_under_the_default_cap() {
    // At the worst case of $0.50 each, these would take ten.
    let (till, sandbox) =
        (Till::start(|order| answer(20 + order.item as u64 % 100)), with_rows(390));
    sandbox.svep(&format!("{} --batch --set max_output_tokens=100000", ask(&till))).exits(3);
    assert_eq!((finish(&sandbox, &till), till.batch_sizes()), (2, vec![39, 351]));
}

#[test]
fn a_typed_cap_that_splits_a_batch_names_the_output_limit_that_would_not() {
    let till = Till::start(|_| answer(5));
    let command = format!("{} --batch --max-cost 0.5", ask(&till));
    with_rows(100).svep(&command).exits(3).says("--set max_output_tokens=9").says("room for 100");
    with_rows(100).svep(&format!("{command} --set max_output_tokens=900")).exits(3);
    assert_eq!(till.batch_sizes(), [23, 100]);
}

#[test]
fn a_batch_is_collected_and_counted_after_its_variant_has_changed() {
    for (from, to) in [("--batch", "--batch --set temperature=1"), ("a=openai:m", "b=openai:n")] {
        let (till, sandbox) = (Till::start(|_| answer(100)), with_rows(5));
        sandbox.write(
            "prices.toml",
            sandbox.read("prices.toml") + "[prices.n]\ninput = 10\noutput = 10",
        );
        let command = format!("{} --batch", ask(&till));
        sandbox.svep(&command).exits(3).accounts_for(&till);
        sandbox.svep(&format!("{} --yes", command.replace(from, to))).exits(3).accounts_for(&till);
        finish(&sandbox, &till);
        let (known, greatest) = sandbox.svep("resume out --format json").spend();
        assert!((known - till.bill()).abs() < 1e-12 && (greatest - known).abs() < 1e-12);
        assert_eq!(sandbox.column("out", "calls", "outcome"), ["ok"; 10]);
    }
}

#[test]
fn results_that_are_downloaded_three_times_count_once() {
    let (till, sandbox) = (Till::start(|_| answer(1000)), with_rows(40));
    sandbox.svep(&format!("{} --batch", ask(&till))).exits(3);
    let mut breaks = [Mishap::CutShort; 2].into_iter();
    till.books().mishap =
        Some(Box::new(move |request| request.path.ends_with("/content").then(|| breaks.next())?));
    assert_eq!(finish(&sandbox, &till), 3);
    let (known, greatest) = sandbox.svep("resume out --format json").spend();
    assert!((known - till.bill()).abs() < 1e-12 && (greatest - known).abs() < 1e-12);
}

#[test]
fn a_batch_over_the_providers_limit_on_tokens_is_followed_by_smaller_ones() {
    for (message, sizes) in [
        ("Enqueued token limit reached", vec![40, 20, 10, 10, 10, 10]),
        ("Enqueued token limit reached. Limit: 170 enqueued tokens", vec![40, 12, 12, 12, 4]),
    ] {
        let (till, sandbox) = (Till::start(|_| answer(5)), with_rows(40));
        till.books().batch_limit = Some((170, message));
        sandbox.svep(&format!("{} --batch", ask(&till))).exits(3);
        finish(&sandbox, &till);
        assert_eq!((till.batch_sizes(), till.orders()), (sizes, 40));
    }
}

#[test]
fn a_batch_whose_upload_fails_is_not_sent_and_its_cells_are_pending() {
    let (till, sandbox) = (Till::start(|_| answer(5)), with_rows(5));
    till.books().mishap = Some(Box::new(|_| Some(Mishap::Refused(500))));
    let run = sandbox.svep(&format!("{} --batch", ask(&till))).exits(3).says("was not submitted");
    assert_eq!((run.cells("pending"), run.spend()), (5, (0.0, 0.0)));
    assert_eq!(run.json()["calls_sent"], 0);
    assert_eq!(sandbox.column("out", "cells", "reason"), ["not sent: HTTP 500: no"; 5]);
    till.books().mishap = None;
    assert_eq!((finish(&sandbox, &till), till.batch_sizes()), (2, vec![5]));
}

#[test]
fn a_run_of_the_first_release_that_downloaded_its_results_three_times_counts_them_once() {
    let run = Sandbox::of_format(1).svep("resume batch-downloaded-thrice --format json");
    let (known, greatest) = run.exits(0).spend();
    assert!(
        (known - 2.0).abs() < 0.005 && (greatest - known).abs() < 1e-9,
        "{known} to {greatest}"
    );
}

#[test]
fn a_batch_that_is_rejected_whole_after_earlier_answers_leaves_its_cells_pending() {
    let till = Till::start(|order| match order.number {
        10..20 => refusal(400, "", "This organization is on hold"),
        _ => answer(5),
    });
    let sandbox = with_rows(20);
    sandbox.svep(&format!("{} --limit 10", ask(&till))).exits(0);
    sandbox.svep(&format!("{} --batch", ask(&till))).exits(3);
    till.end_batches();
    assert_eq!(sandbox.svep("resume out --format json").says("on hold").cells("pending"), 10);
    finish(&sandbox, &till);
}
