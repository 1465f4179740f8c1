//! The three classes of error, and interruptions.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use serde_json::json;
use svep::Status::{Done, Failed, Pending};
use svep::model::Outcome;

use super::harness::{Ask, Setup, assert_says, statuses, until};
use super::vendor::{always, answer, anthropic_error, calm, http, openai_error, prompt, stall};
use crate::support::server::{Response, Server};

fn first_then_calm(first: Response) -> Server {
    Server::start(move |request| if request.number == 0 { first.clone() } else { answer(request) })
}

#[tokio::test]
async fn passing_faults_are_tried_again_and_each_try_is_recorded() {
    let by_status = [408, 409, 429, 500, 502, 503, 504]
        .map(|status| ("openai", http(status, "<html>busy</html>")));
    let others = [
        ("anthropic", anthropic_error(529, "overloaded_error", "Overloaded")),
        ("anthropic", anthropic_error(200, "overloaded_error", "Overloaded")),
        ("openai", http(200, json!({"error": {"code": 502, "message": "upstream"}}))),
        (
            "openai",
            http(
                200,
                json!({"choices": [{"finish_reason": "error", "message": {"content": "ha"}}]}),
            ),
        ),
        ("openai", http(200, json!({"choices": []}))),
        ("openai", http(200, "<html>sign in</html>")),
        ("anthropic", http(200, "{}")),
        ("openai", http(400, "{}").with_header("x-should-retry", "true")),
        ("openai", Response::Broken("".into())),
        ("openai", Response::Broken("not HTTP\r\n\r\n".into())),
        ("openai", Response::Broken("HTTP/1.1 200 OK\r\ncontent-length: 99\r\n\r\n{\"cho".into())),
    ];
    let case = async |(provider, fault): (&str, Response)| {
        let server = first_then_calm(fault.clone());
        let run = Setup::at(provider, &server).start();
        run.hello().await.unwrap();
        assert_eq!(run.journal.outcomes(), [Outcome::Error, Outcome::Ok], "{fault:?}");
        assert_eq!(server.requests().len(), 2);
    };
    futures::future::join_all(by_status.into_iter().chain(others).map(case)).await;
}

#[tokio::test]
async fn when_tries_run_out_the_cell_is_pending() {
    for (fault, sent, cause) in [
        (
            http(500, "oops").with_header("retry-after", "0"),
            2,
            "no answer after 2 tries: HTTP 500: oops",
        ),
        (http(500, "oops").with_header("x-should-retry", "false"), 1, "after 1 try"),
    ] {
        let server = always(fault);
        let halt =
            Setup::at("openai", &server).set("tries", "2").start().hello().await.unwrap_err();
        assert_eq!((halt.status(), server.requests().len()), (Pending, sent));
        assert_says(halt.reason(), cause);
    }
}

#[tokio::test]
async fn a_stall_times_out_and_may_have_been_billed() {
    let server = Server::start(|_| stall());
    let run = Setup::at("openai", &server).set("timeout", "0.05").set("tries", "2").start();
    assert_says(run.hello().await.unwrap_err().reason(), "2 tries: no reply within the `timeout`");
    let spent = run.models.spent();
    assert_eq!((spent.unpriced_calls(), spent.uncounted_calls(), spent.tokens().0), (2, 2, 0));
}

#[tokio::test]
async fn a_cool_down_holds_for_the_whole_endpoint_and_ends_on_an_interrupt() {
    let server = first_then_calm(http(429, "slow down").with_header("retry-after", "200"));
    let other = calm();
    let run = Setup::at("openai", &server)
        .variant("b", &format!("openai:m@{}", other.url))
        .concurrency(1)
        .start();
    let meanwhile = async {
        until(|| run.journal.outcomes() == [Outcome::Error]).await;
        run.send(Ask { variant: "b", ..Ask::item(0) }).await.unwrap();
        run.models.interrupt("Ctrl-C");
    };
    let (sent, ()) = tokio::join!(run.items(3), meanwhile);
    assert!(sent.iter().all(|sent| sent.as_ref().is_err_and(|halt| halt.reason() == "Ctrl-C")));
    assert_eq!(server.requests().len(), 1);
}

#[tokio::test]
async fn concurrency_adapts_to_a_server_that_takes_few_at_once() {
    let places = tokio::sync::Semaphore::new(3);
    let server = Server::start(move |request| match places.try_acquire() {
        Ok(_place) => {
            std::thread::sleep(Duration::from_millis(10));
            answer(request)
        }
        Err(_) => http(429, "too many").with_header("retry-after-ms", "1"),
    });
    let run = Setup::at("openai", &server).concurrency(32).set("tries", "30").start();
    assert_eq!(statuses(&run.items(100).await), [Done; 100]);
    assert!(server.requests().len() < 250, "{} requests", server.requests().len());
}

#[tokio::test]
async fn a_rate_limit_holds_calls_back() {
    for limit in ["requests_per_minute = 1", "tokens_per_minute = 1"] {
        let server = calm();
        let file = format!("[endpoints.e]\nurl = '{}/'\n{limit}", server.url);
        let run =
            Setup::file(&file).unwrap().variant("a", &format!("openai:m@{}", server.url)).start();
        let meanwhile = async {
            until(|| run.journal.outcomes().contains(&Outcome::Ok)).await;
            run.models.interrupt("enough");
        };
        assert_eq!(statuses(&tokio::join!(run.items(3), meanwhile).0), [Done, Pending, Pending]);
    }
    let server = calm();
    let file = format!("[endpoints.e]\nurl = '{}'\nrequests_per_minute = 6000", server.url);
    let run = Setup::file(&file).unwrap().variant("a", "openai:m").set("endpoint", "e").start();
    assert_eq!(statuses(&run.items(20).await), [Done; 20]);
}

#[tokio::test]
async fn a_bad_request_fails_its_cell_alone() {
    for (provider, fault, outcome) in [
        ("openai", openai_error(400, "invalid_value", "bad"), Outcome::Rejected),
        ("openai", openai_error(400, "context_length_exceeded", "long"), Outcome::Rejected),
        ("openai", http(413, "<html>"), Outcome::Rejected),
        ("openai", http(200, json!({"error": {"code": 400, "message": "bad"}})), Outcome::Rejected),
        (
            "openai",
            openai_error(429, "rate_limit_exceeded", "Request too large for m"),
            Outcome::Rejected,
        ),
        ("azure", openai_error(400, "content_filter", "filtered"), Outcome::Refused),
        (
            "anthropic",
            anthropic_error(400, "invalid_request_error", "prompt is too long"),
            Outcome::Rejected,
        ),
    ] {
        let server = first_then_calm(fault);
        let run = Setup::at(provider, &server).concurrency(1).start();
        assert_eq!(statuses(&run.items(3).await), [Failed, Done, Done]);
        assert_eq!(run.journal.outcomes(), [outcome, Outcome::Ok, Outcome::Ok]);
    }
}

#[tokio::test]
async fn a_lone_400_fails_even_when_nothing_else_is_sent() {
    let server = always(openai_error(400, "invalid_value", "bad"));
    let run = Setup::at("openai", &server).start();
    assert_eq!(statuses(&run.items(4).await), [Failed; 4]);
    assert_eq!(run.journal.outcomes(), [Outcome::Rejected; 4]);
}

#[tokio::test]
async fn five_identical_400s_are_the_configuration_and_are_sent_again_on_resume() {
    let server = Server::start(|request| match request.number {
        ..5 => openai_error(400, "unsupported_value", "no temperature"),
        _ => answer(request),
    });
    let setup = Setup::at("openai", &server).concurrency(1);
    let run = setup.start();
    assert_eq!(statuses(&run.items(20).await), [Pending; 20]);
    assert_eq!(run.journal.outcomes(), [Outcome::Error; 5]);
    assert_says(&run.notices(), "no temperature");
    assert_eq!(statuses(&setup.resume(&run).items(20).await), [Done; 20]);
}

#[tokio::test]
async fn quick_400s_do_not_stop_a_model_whose_first_answer_is_slow() {
    let released = Arc::new(AtomicBool::new(false));
    let is_released = released.clone();
    let server = Server::start(move |request| {
        if prompt(&request.json()) != "item 0" {
            return openai_error(400, "invalid_value", "bad");
        }
        while !is_released.load(SeqCst) {
            std::thread::sleep(Duration::from_millis(2));
        }
        answer(request)
    });
    let setup = Setup::at("openai", &server).concurrency(8);
    let run = setup.start();
    let release = async {
        until(|| run.journal.replies().len() == 6).await;
        released.store(true, SeqCst);
    };
    assert_eq!(
        statuses(&tokio::join!(run.items(7), release).0),
        [&[Done][..], &[Failed; 6]].concat()
    );

    // A later pass remembers that the model has answered.
    let sent = setup.resume(&run).send_all((10..20).map(Ask::item)).await;
    assert_eq!(statuses(&sent), [Failed; 10]);
}

#[tokio::test]
async fn an_endpoint_that_cannot_serve_is_called_once_and_the_others_go_on() {
    let spend_limit = json!({"error": {"type": "rate_limit_error", "message": "limit", "details": {"error_code": "enforced_spend_limit_reached"}}});
    for (provider, fault, cause) in [
        ("openai", openai_error(401, "invalid_api_key", "wrong key"), "a.api_key_env=NAME"),
        ("anthropic", anthropic_error(403, "permission_error", "forbidden"), "forbidden"),
        ("openai", openai_error(404, "model_not_found", "no such model"), "check the model's name"),
        ("openai", openai_error(400, "", "m is not a valid model ID"), "check the model's name"),
        ("azure", openai_error(404, "DeploymentNotFound", "no deployment"), "no deployment"),
        (
            "openai",
            openai_error(429, "insufficient_quota", "quota").with_header("x-should-retry", "true"),
            "quota",
        ),
        ("anthropic", http(429, spend_limit), "spend_limit"),
        ("anthropic", anthropic_error(402, "billing_error", "pay"), "billing_error"),
        (
            "anthropic",
            anthropic_error(400, "invalid_request_error", "Your credit balance is too low"),
            "credit",
        ),
        ("openai", http(200, json!({"error": {"code": 402, "message": "no funds"}})), "no funds"),
        ("openai", http(429, "later").with_header("retry-after", "3600"), "wait of 3600 s"),
    ] {
        let (server, other) = (always(fault), calm());
        let run = Setup::at(provider, &server)
            .variant("b", &format!("openai:m@{}", other.url))
            .concurrency(1)
            .start();
        assert_eq!(statuses(&run.items(4).await), [Pending; 4], "{cause}");
        assert_eq!(server.requests().len(), 1);
        assert_says(&run.notices(), cause);
        assert!(run.send(Ask { variant: "b", ..Ask::item(0) }).await.is_ok());
    }
}

#[tokio::test]
async fn nothing_listening_stops_the_endpoint() {
    // Bound, so that no other test gets the port, and not listening.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let run = Setup::of(&format!("openai:m@http://{}", socket.local_addr().unwrap()))
        .concurrency(1)
        .start();
    assert_eq!(statuses(&run.items(4).await), [Pending; 4]);
    assert_eq!(run.journal.outcomes(), [Outcome::Error]);
    assert_says(&run.notices(), "nothing is listening");
}

#[tokio::test]
async fn an_endpoint_that_only_fails_is_given_up() {
    let server = always(http(500, "oops").with_header("retry-after", "0"));
    let run = Setup::at("openai", &server).start();
    assert_eq!(statuses(&run.items(200).await), [Pending; 200]);
    assert!(server.requests().len() < 100, "{} requests", server.requests().len());
    assert_says(&run.notices(), "keeps failing");
}

#[tokio::test]
async fn an_interrupt_keeps_what_is_in_flight_and_abandoning_does_not_wait_for_it() {
    let (release, released) = std::sync::mpsc::channel();
    let released = parking_lot::Mutex::new(released);
    let server = Server::start(move |request| match &*prompt(&request.json()) {
        "item 0" => released.lock().recv().map_or_else(|_| stall(), |()| answer(request)),
        _ => stall(),
    });
    let run = Setup::at("openai", &server).concurrency(2).start();
    let user = async {
        until(|| server.requests().len() == 2).await;
        run.models.interrupt("Ctrl-C");
        release.send(()).unwrap();
        until(|| run.journal.replies().len() == 1).await;
        run.models.abandon();
    };
    assert_eq!(statuses(&tokio::join!(run.items(4), user).0), [Done, Pending, Pending, Pending]);
    assert_eq!(run.journal.outcomes(), [Outcome::Ok, Outcome::Lost]);
}

#[tokio::test]
async fn nothing_more_is_spent_once_the_journal_cannot_be_written() {
    for (record, requests) in [("intent", 0), ("reply", 1)] {
        let server = calm();
        let run = Setup::at("openai", &server).concurrency(1).start();
        *run.journal.fails_on.lock() = Some(record);
        assert_eq!(statuses(&run.items(5).await), [Pending; 5]);
        assert_eq!(server.requests().len(), requests);
        assert_says(&run.notices(), "no space left");
    }
}
