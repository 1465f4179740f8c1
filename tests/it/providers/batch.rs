//! Batches, with a crash at each step.

use serde_json::json;
use svep::Status::{self, Done, Failed, Pending, Waiting};
use svep::Tokens;

use super::batch_server::BatchServer;
use super::harness::{Run, Setup, assert_says, statuses};
use super::vendor::{calm, http, openai_error};
use crate::support::server::Response;

/// Each provider with a server of its own. The timeout also bounds the wait for a lost batch to show.
fn vendors() -> impl Iterator<Item = (Setup, BatchServer)> {
    ["openai", "anthropic"].into_iter().map(|provider| {
        let vendor = BatchServer::start();
        let setup = Setup::file("[prices.m]\ninput = 2e5\noutput = 4e5").unwrap();
        let setup = setup.variant("a", &format!("{provider}:m@{}/v1", vendor.server.url));
        let setup = setup.set("timeout", "2").set("max_output_tokens", "10").limit(|limits| {
            (limits.batch, limits.max_tokens) = (true, Some(Tokens(1_000_000)));
            limits.max_cost = Some(svep::Usd(1e6));
        });
        (setup, vendor)
    })
}

async fn pass(run: &Run, items: usize) -> svep::Result<Vec<Status>> {
    run.models.collect_batches(&*run.journal).await?;
    let sent = run.items(items).await;
    run.models.submit_batches(&*run.journal).await?;
    Ok(statuses(&sent))
}

#[tokio::test]
async fn results_come_in_any_order_at_half_price_and_only_the_expired_go_again() {
    for (setup, vendor) in vendors() {
        vendor.state.lock().expiring.push("item 1".into());
        vendor.state.lock().rejected.push("item 2".into());
        let run = setup.start();
        assert_eq!(pass(&run, 4).await.unwrap(), [Waiting; 4]);
        assert_says(&run.notices(), "4 requests are in batches");
        let without_flag = setup.clone().limit(|limits| limits.batch = false).resume(&run);
        assert_eq!(pass(&without_flag, 4).await.unwrap(), [Waiting; 4]);
        assert_eq!((vendor.sizes(), run.journal.outcomes().len()), (vec![4], 4));

        vendor.end_all();
        let run = setup.resume(&run);
        assert_eq!(pass(&run, 4).await.unwrap(), [Done, Waiting, Failed, Done]);
        assert_eq!((vendor.sizes(), run.models.spent().cost()), (vec![4, 1], Some(svep::Usd(4.0))));
        let mut reply = run.items(4).await.remove(3).unwrap();
        without_flag.model("a", "ask", "ask").price(&mut reply);
        assert_eq!((&*reply.said.text, reply.cost), ("re: item 3", Some(svep::Usd(2.0))));
    }
}

#[tokio::test]
async fn a_batch_whose_id_was_never_recorded_is_found_and_not_submitted_twice() {
    for crashes in [true, false] {
        for (setup, vendor) in vendors() {
            let run = setup.start();
            match crashes {
                true => *run.journal.fails_on.lock() = Some("submitted"),
                false => {
                    vendor.state.lock().creation_fault = Some((Response::Broken("".into()), true))
                }
            }
            assert_eq!(pass(&run, 3).await.is_err(), crashes);
            // Another run of the same items has a batch of the same size, which is listed first.
            let other = setup.start();
            pass(&other, 3).await.unwrap();

            assert_eq!(pass(&setup.resume(&run), 3).await.unwrap(), [Waiting; 3]);
            vendor.end_all();
            vendor.state.lock().batches[1].0.iter_mut().for_each(|request| {
                let body = if request["body"].is_null() { "params" } else { "body" };
                request[body]["model"] = json!("not ours");
            });
            assert_eq!(pass(&setup.resume(&run), 3).await.unwrap(), [Done; 3]);
            assert_eq!(vendor.sizes(), [3, 3]);
        }
    }
}

#[tokio::test]
async fn a_batch_that_was_never_made_is_submitted_on_resume() {
    for fault in [http(500, "oops"), openai_error(400, "invalid", "no")] {
        for (setup, vendor) in vendors() {
            vendor.state.lock().creation_fault = Some((fault.clone(), false));
            let run = setup.start();
            pass(&run, 3).await.unwrap();
            assert_says(&run.notices(), "submitted: HTTP");
            assert_eq!(pass(&setup.resume(&run), 3).await.unwrap(), [Waiting; 3]);
            assert_eq!(vendor.sizes(), [3]);
        }
    }
}

#[tokio::test]
async fn nothing_is_submitted_that_could_not_be_noted_or_after_an_interrupt() {
    for (setup, vendor) in vendors() {
        let run = setup.start();
        *run.journal.fails_on.lock() = Some("submitting");
        assert!(pass(&run, 3).await.is_err());
        let run = setup.resume(&run);
        run.items(3).await;
        run.models.interrupt("Ctrl-C");
        run.models.submit_batches(&*run.journal).await.unwrap();
        assert_eq!(vendor.sizes(), [0; 0]);
    }
}

#[tokio::test]
async fn a_crash_while_collecting_loses_no_result() {
    for record in ["reply", "closed"] {
        for (setup, vendor) in vendors() {
            let run = setup.start();
            pass(&run, 3).await.unwrap();
            vendor.end_all();
            *run.journal.fails_on.lock() = Some(record);
            assert!(pass(&run, 3).await.is_err());
            assert_eq!(pass(&setup.resume(&run), 3).await.unwrap(), [Done; 3]);
            assert_eq!(vendor.sizes(), [3]);
        }
    }
}

#[tokio::test]
async fn open_batches_keep_their_reservation_across_passes() {
    for (setup, vendor) in vendors() {
        let setup = setup.limit(|limits| limits.max_tokens = Some(Tokens(200)));
        let run = setup.start();
        for _ in 0..2 {
            let run = setup.resume(&run);
            assert_eq!(pass(&run, 3).await.unwrap(), [Waiting, Waiting, Pending]);
            assert_says(&run.notices(), "open batches reserve");
        }
        vendor.end_all();
        assert_eq!(pass(&setup.resume(&run), 3).await.unwrap(), [Done, Done, Waiting]);
    }
}

#[tokio::test]
async fn a_batch_of_identical_rejections_is_the_configuration() {
    for (setup, vendor) in vendors() {
        vendor.state.lock().rejected = (0..5).map(|item| format!("item {item}")).collect();
        let run = setup.start();
        pass(&run, 5).await.unwrap();
        vendor.end_all();
        assert_eq!(pass(&setup.resume(&run), 5).await.unwrap(), [Pending; 5]);
        assert_eq!(vendor.sizes(), [5]);
    }
}

#[tokio::test]
async fn results_are_not_fetched_from_another_server() {
    let (elsewhere, (setup, vendor)) = (calm(), vendors().nth(1).unwrap());
    vendor.state.lock().results_url = Some(elsewhere.url.clone());
    let run = setup.start();
    pass(&run, 1).await.unwrap();
    vendor.end_all();
    assert_eq!(pass(&run, 1).await.unwrap(), [Done]);
    assert!(elsewhere.requests().is_empty());
}
