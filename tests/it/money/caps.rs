//! The bill stays under the cap whatever the server does, and a cap does not stall a cheap run.

use std::time::Duration;

use super::till::{Delivery, Fate, Till, answer};
use super::{ask, kill, with_rows};

#[track_caller]
fn stops_under_a_dollar(till: &Till, flags: &str) {
    let sandbox = with_rows(300);
    let run = sandbox.svep(&format!("{} --max-cost 1 {flags}", ask(till))).exits(3);
    let (_, greatest) = run.says("budget of $1.00 is reached").accounts_for(till).spend();
    assert!(till.bill() <= 1.0 && greatest > 0.6, "${} of at most ${greatest}", till.bill());
    let orders = till.orders();
    sandbox.svep("resume out --format json").exits(3).accounts_for(till);
    assert_eq!(till.orders(), orders);
}

#[test]
fn tries_that_time_out_drop_or_get_a_504_count_at_their_reservation() {
    let late = Delivery::After(Duration::from_secs(2));
    let till = Till::start(move |order| {
        let lost = [late, Delivery::Dropped, Delivery::GatewayTimeout][order.number / 2 % 3];
        Fate::Billed(order.limit(), if order.number % 2 == 1 { lost } else { Delivery::Whole })
    });
    stops_under_a_dollar(&till, "--set timeout=1");
}

#[test]
fn the_closing_line_gives_the_known_and_the_greatest_spend() {
    let till = Till::start(|order| {
        Fate::Billed(992, if order.number == 0 { Delivery::Dropped } else { Delivery::Whole })
    });
    let run = with_rows(1).svep(&ask(&till)).exits(0);
    run.says("$0.010 and 1 calls of unknown cost").says("at most $0.052");
}

#[test]
fn replies_with_no_usage_count_at_their_reservation_or_at_the_reasoning_that_they_show() {
    let till = Till::start(|order| Fate::Billed(order.limit(), Delivery::Unmetered));
    stops_under_a_dollar(&till, "");
    let till = Till::start(|_| Fate::Billed(4000, Delivery::Unmetered));
    stops_under_a_dollar(&till, "--set max_output_tokens=50 --concurrency 64");
}

#[test]
fn calls_that_are_lost_to_ten_kills_count_at_their_reservation() {
    let till =
        Till::start(|order| Fate::Billed(order.limit(), Delivery::After(Duration::from_secs(60))));
    let sandbox = with_rows(300);
    let command = format!("{} --max-cost 1 --set max_output_tokens=3000", ask(&till));
    for _ in 0..10 {
        let (orders, child) = (till.orders(), sandbox.command(&command).spawn().unwrap());
        till.server.wait_for(orders + 1);
        kill(child);
    }
    let calm = Till::start(|order| answer(order.limit()));
    let run = sandbox.svep(&command.replace(&till.server.url, &calm.server.url)).exits(3);
    let (bill, (_, greatest)) = (till.bill() + calm.bill(), run.says("no known bill").spend());
    assert!(bill <= greatest && greatest <= 1.0, "${bill} of at most ${greatest}");
}

#[test]
fn reasoning_beyond_the_output_limit_is_learned_before_it_breaks_the_cap() {
    let slow = Delivery::After(Duration::from_millis(100));
    let till =
        Till::start(move |order| Fate::Billed(6000 + order.number as u64 * 997 % 4000, slow));
    stops_under_a_dollar(&till, "--set max_output_tokens=100 --concurrency 64");
}

#[test]
fn a_dearer_tier_that_the_server_picks_is_reserved_for() {
    let priority = Delivery::Spoiled("{", r#"{"service_tier":"priority","#);
    let till = Till::start(move |order| Fate::Billed(order.limit(), priority));
    // Each costs $0.082, which is twice what the till books and what the first one reserves.
    let run = with_rows(40).svep(&format!("{} --max-cost 1.05", ask(&till))).exits(3);
    assert_eq!(run.says("$0.99 spent").cells("done"), 12);
}

#[test]
fn replies_with_a_price_and_no_usage_count_in_full_under_the_default_cap() {
    let till =
        Till::start(|order| Fate::Billed(order.limit(), Delivery::Spoiled("usage", "other")));
    with_rows(30).svep(&format!("{} --set max_output_tokens=100000", ask(&till))).exits(3);
    assert!(till.bill() <= 20.0, "{}", till.bill());
}

#[test]
fn a_capped_run_goes_on_after_a_gateways_restart() {
    let till = Till::start(|order| match order.number {
        10..13 => Fate::Billed(5, Delivery::Dropped),
        13..19 => Fate::Refused(502, "Bad Gateway".into()),
        _ => Fate::Billed(5, Delivery::After(Duration::from_millis(20))),
    });
    with_rows(40).svep(&format!("{} --max-cost 0.27 --concurrency 16", ask(&till))).exits(0);
}

#[test]
fn the_same_command_without_its_cap_keeps_it() {
    let (till, sandbox) = (Till::start(|order| answer(order.limit())), with_rows(50));
    sandbox.svep(&format!("{} --max-cost 0.5", ask(&till))).exits(3);
    sandbox.svep(&ask(&till)).exits(3).says("budget of $0.50 is reached");
    assert!(till.bill() <= 0.5);
}

#[test]
fn a_cap_on_tokens_leaves_the_default_cap_on_cost_in_place() {
    let till = Till::start(|order| answer(order.limit()));
    let flags = "--max-tokens 99000000 --set max_output_tokens=100000";
    let run = with_rows(50).svep(&format!("{} {flags}", ask(&till))).exits(3);
    assert_eq!(run.says("the default budget of $20.00").cells("done"), 19);
    assert!(till.bill() <= 20.0);
}

#[test]
fn a_typed_cap_that_holds_the_run_back_names_the_output_limit_that_frees_it() {
    let till = Till::start(|_| Fate::Billed(5, Delivery::After(Duration::from_millis(20))));
    let command = format!("{} --max-cost 0.2 --concurrency 16", ask(&till));
    let run = with_rows(60).svep(&command).exits(0).says("so 2 fit at once");
    let after = |words| {
        let rest = run.stderr.split_once(words).unwrap().1;
        rest.split([',', '\n']).next().unwrap().parse::<u64>().unwrap()
    };
    // Half of the cap is worth 10,000 tokens.
    let tokens = after("--set max_output_tokens=") * after("would make room for ");
    assert!((7000..10_000).contains(&tokens), "{}", run.stderr);
    let freed = with_rows(60).svep(&format!("{command} --set max_output_tokens=300"));
    assert!(!freed.exits(0).stderr.contains("holds the run back"));
}

#[test]
fn a_cap_that_no_call_fits_names_the_output_limit_that_would() {
    let till = Till::start(|_| answer(5));
    let run = with_rows(2).svep(&format!("{} --max-cost 0.01", ask(&till))).exits(3);
    run.says("--set max_output_tokens=17");
    assert_eq!(till.orders(), 0);
}

#[test]
fn the_default_cap_reserves_by_what_replies_have_cost() {
    // The worst case is $1.25 a call, so 16 would fit. The last 40 are answered only all together.
    let together = std::sync::Barrier::new(40);
    let server = crate::support::server::Server::start(move |request| {
        if request.number >= 40 {
            together.wait();
        }
        request.completion("fine")
    });
    let flags = "--concurrency 40 --set max_output_tokens=124000 --set timeout=60 --set tries=1";
    with_rows(80).svep(&format!("{} {flags}", super::ask_at(&server.url))).exits(0);
}

#[test]
fn a_row_that_can_never_fit_the_cap_waits_alone_and_is_named() {
    let till = Till::start(|_| answer(5));
    let sandbox = with_rows(20);
    let rows =
        sandbox.read("rows.csv").replace("\n7,x", &format!("\n7,{}", "word ".repeat(20_000)));
    sandbox.write("rows.csv", rows);
    let run = sandbox.svep(&format!("{} --max-cost 0.1 --set max_output_tokens=10", ask(&till)));
    let run = run.exits(3).says("no room for the long prompt of item `7`");
    assert_eq!((run.cells("done"), run.cells("pending")), (19, 1));
}

#[test]
fn a_billed_reply_that_is_not_quite_json_is_paid_once_and_counted() {
    for (from, to, answer) in [
        (";", r" \ud83d", "answer 0 \u{fffd}"),
        ("{", "\u{feff}{", "answer 0;"),
        (
            r#""finish_reason""#,
            r#""logprobs":{"content":[{"logprob":-Infinity}]},"finish_reason""#,
            "answer 0;",
        ),
    ] {
        for batch in ["", "--batch"] {
            let till = Till::start(move |_| Fate::Billed(100, Delivery::Spoiled(from, to)));
            let sandbox = with_rows(1);
            sandbox.svep(&format!("{} {batch}", ask(&till)));
            till.end_batches();
            let (known, _) = sandbox.svep("resume out --format json").exits(0).spend();
            assert_eq!(sandbox.column("out", "results", "answer"), [answer]);
            assert!(till.orders() == 1 && (known - till.bill()).abs() < 1e-12, "{to} {batch}");
        }
    }
}

#[test]
fn a_reply_with_usage_and_no_choices_is_paid_once_and_counted() {
    for batch in ["", "--batch"] {
        let till = Till::start(|_| {
            Fate::Billed(100, Delivery::Spoiled(r#""choices":"#, r#""choices":[],"x":"#))
        });
        let sandbox = with_rows(1);
        sandbox.svep(&format!("{} {batch}", ask(&till)));
        till.end_batches();
        let (known, _) = sandbox.svep("resume out --format json").exits(1).spend();
        assert_eq!(sandbox.column("out", "calls", "outcome"), ["empty"]);
        assert!(till.orders() == 1 && (known - till.bill()).abs() < 1e-12);
    }
}
