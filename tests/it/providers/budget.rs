//! Caps, with many calls in flight and over several passes.

use itertools::Itertools;
use serde_json::json;
use svep::Status::{Done, Pending};
use svep::{Tokens, Usd};

use super::harness::{Ask, Setup, assert_says, statuses};
use super::vendor::{always, calm, completion, http, prompt};
use crate::support::server::Server;

/// Bills each request for its whole output limit.
fn greedy() -> Server {
    Server::start(|request| {
        let mut reply = completion(&json!("m"), "fine");
        reply["usage"] =
            json!({"prompt_tokens": 50, "completion_tokens": request.json()["max_tokens"]});
        http(200, reply)
    })
}

fn priced(server: &Server, dollars_per_million: u32) -> Setup {
    let prices =
        format!("[prices.m]\ninput = {dollars_per_million}\noutput = {dollars_per_million}");
    let setup = Setup::file(&prices).unwrap().variant("a", &format!("openai:m@{}", server.url));
    setup.set("max_output_tokens", "950").concurrency(64)
}

#[tokio::test]
async fn a_cap_is_never_passed_and_the_run_goes_on_with_nothing_paid_twice() {
    let caps: [fn(&mut svep::model::Limits); 2] = [
        |limits| limits.max_cost = Some(Usd(1.005)),
        |limits| limits.max_tokens = Some(Tokens(100_500)),
    ];
    for cap in caps {
        let server = greedy();
        let setup = priced(&server, 10).limit(cap);
        let run = setup.start();
        let expected = [[Done; 100], [Pending; 100]].concat();
        assert_eq!(statuses(&run.items(200).await), expected);
        assert_eq!(run.models.spent().tokens(), Tokens(100_000));
        assert_says(&run.notices(), "resume with a higher --max-");

        assert_eq!(statuses(&setup.resume(&run).items(200).await), expected);
        assert_eq!(statuses(&priced(&server, 10).resume(&run).items(200).await), [Done; 200]);
        assert!(server.requests().iter().map(|request| prompt(&request.json())).all_unique());
    }
}

#[tokio::test]
async fn calls_wait_for_reservations_that_turn_out_unused() {
    let server = calm();
    let run = priced(&server, 1).limit(|limits| limits.max_tokens = Some(Tokens(3000))).start();
    assert_eq!(statuses(&run.items(100).await), [Done; 100]);
}

#[tokio::test]
async fn the_earliest_item_goes_first() {
    let server = calm();
    Setup::at("openai", &server).concurrency(1).start().send_all([9, 5, 7, 1].map(Ask::item)).await;
    let order: Vec<_> = server.requests().iter().map(|request| prompt(&request.json())).collect();
    assert_eq!(order, ["item 9", "item 1", "item 5", "item 7"]);
}

#[tokio::test]
async fn with_no_cap_a_run_stops_at_twenty_dollars() {
    let server = greedy();
    let run = priced(&server, 3000).variant("b", "builtin:x").start();
    assert_eq!(statuses(&run.items(10).await), [&[Done; 6][..], &[Pending; 4]].concat());
    assert_says(&run.notices(), "the default budget of $20.00 is reached: $18.00 spent");
    assert!(run.send(Ask { variant: "b", ..Ask::item(0) }).await.is_ok());
}

#[tokio::test]
async fn a_try_that_was_lost_with_no_reservation_on_record_counts_at_the_present_one() {
    let server = greedy();
    let setup = priced(&server, 1000).limit(|limits| limits.max_cost = Some(Usd(5.0)));
    let earlier = setup.start();
    earlier.journal.tally.lock().intent(svep::Hash::of("lost"), "m", Tokens(600), None);
    assert_eq!(statuses(&setup.resume(&earlier).items(4).await), [Done, Done, Done, Pending]);
}

#[tokio::test]
async fn replies_with_no_usage_still_use_up_a_cap() {
    let mut reply = completion(&json!("m"), &"word ".repeat(900));
    reply["usage"].take();
    let server = always(http(200, reply));
    let run = priced(&server, 1).limit(|limits| limits.max_tokens = Some(Tokens(5000))).start();
    run.items(50).await;
    // Each counts at its whole reservation, of a little over 1,000.
    assert_eq!(server.requests().len(), 4);
}

#[tokio::test]
async fn a_provider_that_counts_more_than_we_do_is_reserved_for() {
    let mut reply = completion(&json!("m"), "fine");
    reply["usage"] = json!({"prompt_tokens": 3000, "completion_tokens": 10});
    let server = always(http(200, reply));
    let setup = priced(&server, 1).set("max_output_tokens", "10");
    let run = setup.limit(|limits| limits.max_tokens = Some(Tokens(20_000))).start();
    let ask = |item| Ask { item, ..Ask::text(&"word ".repeat(1000)) };
    run.send(ask(0)).await.unwrap();
    run.send_all((1..30).map(ask)).await;
    assert_eq!(run.models.spent().tokens(), Tokens(6 * 3010));
}

#[tokio::test]
async fn stand_ins_are_free_and_obey_an_explicit_token_cap() {
    let run = Setup::of("builtin:x").limit(|limits| limits.max_tokens = Some(Tokens(12))).start();
    assert_eq!(statuses(&run.items(3).await), [Done, Done, Pending]);
    assert_eq!(run.models.spent().cost(), Some(Usd(0.0)));
}

#[test]
fn a_cost_cap_on_an_unpriced_model_is_refused() {
    let setup =
        Setup::of("openai:m@http://127.0.0.1:1").limit(|limits| limits.max_cost = Some(Usd(1.0)));
    assert_says(&setup.refusal(), "variant `a`: --max-cost needs a price");
}
