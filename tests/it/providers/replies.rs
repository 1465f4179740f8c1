//! How replies are read: usage, cost, outcomes, and who answered.

use serde_json::{Value, json};
use svep::model::{Outcome, Reply};
use svep::{Status, Usd};

use super::harness::{Ask, Setup, assert_says, counts, statuses};
use super::vendor::{always, completion, http, message};

const PRICES: &str =
    "[prices.m]\ninput = 3\noutput = 15\ncache_read = 0.3\ncache_write = 3.75\ncache_write_1h = 6";

/// The reply to a good body of `provider` in which `pointer` is set to `value`.
async fn reply(provider: &str, pointer: &str, value: Value) -> Reply {
    let good = if provider == "anthropic" { message } else { completion };
    let mut body = good(&json!("m"), "fine");
    *body.pointer_mut(pointer).unwrap() = value;
    let server = always(http(200, body));
    let setup = Setup::file(PRICES).unwrap().variant("a", &format!("{provider}:m@{}", server.url));
    setup.start().hello().await.unwrap()
}

fn micro_dollars(cost: Option<Usd>) -> Option<u64> {
    cost.map(|cost| (cost.0 * 1e6).round() as u64)
}

#[tokio::test]
async fn a_cache_write_is_billed_once_whether_inside_or_outside_the_prompt() {
    let inside = json!({
        "prompt_tokens": 12_407, "completion_tokens": 550, "total_tokens": 12_957,
        "prompt_tokens_details": {"cached_tokens": 100, "cache_write_tokens": 12_304},
        "completion_tokens_details": {"reasoning_tokens": 500},
    });
    let outside = json!({
        "input_tokens": 3, "output_tokens": 550,
        "cache_read_input_tokens": 100, "cache_creation_input_tokens": 12_304,
        "output_tokens_details": {"thinking_tokens": 500},
    });
    for (provider, usage) in [("openai", &inside), ("azure", &inside), ("anthropic", &outside)] {
        let reply = reply(provider, "/usage", usage.clone()).await;
        assert_eq!(counts(&reply), [3, 100, 12_304, 550, 500].map(Some));
        assert_eq!(micro_dollars(reply.cost), Some(54_399 + 30));
        assert_eq!(micro_dollars(reply.cost_without_cache), Some(12_407 * 3 + 550 * 15));
        assert_eq!(reply.invoice.raw_usage, Some(usage.to_string()));
    }
}

#[tokio::test]
async fn an_hour_in_the_cache_has_its_own_price() {
    let split = json!({"ephemeral_5m_input_tokens": 400, "ephemeral_1h_input_tokens": 600});
    let usage = json!({"input_tokens": 0, "output_tokens": 0, "cache_creation_input_tokens": 1000, "cache_creation": split});
    assert_eq!(micro_dollars(reply("anthropic", "/usage", usage).await.cost), Some(1500 + 3600));
}

#[tokio::test]
async fn reasoning_outside_the_completion_is_found_from_the_total() {
    let usage = json!({
        "prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 115,
        "completion_tokens_details": {"reasoning_tokens": 100},
    });
    assert_eq!(
        counts(&reply("openai", "/usage", usage).await),
        [Some(10), None, None, Some(105), Some(100)]
    );
}

#[tokio::test]
async fn counts_are_found_under_other_servers_names() {
    for (more, expected) in [
        (
            json!({"prompt_cache_hit_tokens": 90, "prompt_cache_miss_tokens": 10}),
            [Some(10), Some(90), None, Some(10), None],
        ),
        (
            json!({"cached_tokens": 90, "prompt_tokens_details": {"cached_tokens": 0}}),
            [Some(10), Some(90), None, Some(10), None],
        ),
        (
            json!({"cache_read_input_tokens": 60, "cache_creation_input_tokens": 30}),
            [10, 60, 30, 10, 0].map(|n| (n > 0).then_some(n)),
        ),
        (
            json!({"cache_read_input_tokens": 900, "total_tokens": 1010}),
            [Some(100), Some(900), None, Some(10), None],
        ),
        (
            json!({"total_tokens": 110, "completion_tokens_details": {"reasoning_tokens": 500}}),
            [Some(100), None, None, Some(510), Some(500)],
        ),
        (json!({"reasoning_tokens": 7}), [Some(100), None, None, Some(10), Some(7)]),
    ] {
        let mut usage = more.clone();
        (usage["prompt_tokens"], usage["completion_tokens"]) = (100.into(), 10.into());
        assert_eq!(counts(&reply("openai", "/usage", usage).await), expected, "{more}");
    }
}

#[tokio::test]
async fn the_tier_and_the_place_that_served_a_request_set_its_price() {
    for (tier, cost) in [("default", 105), ("priority", 210), ("flex", 53)] {
        let mut body = completion(&json!("m"), "fine");
        body["service_tier"] = tier.into();
        assert_eq!(micro_dollars(reply("openai", "", body).await.cost), Some(cost));
    }
    let usage =
        json!({"input_tokens": 10, "output_tokens": 5, "speed": "fast", "inference_geo": "us"});
    assert_eq!(micro_dollars(reply("anthropic", "/usage", usage).await.cost), Some(231));
}

#[tokio::test]
async fn a_gateways_own_cost_counts_where_the_user_gives_no_price() {
    let upstream = json!({"upstream_inference_cost": 0.02});
    for (is_byok, cost) in [(false, 1000), (true, 21_000)] {
        let mut body = completion(&json!("m"), "fine");
        body["usage"] = json!({"prompt_tokens": 10, "completion_tokens": 5, "cost": 0.001, "is_byok": is_byok, "cost_details": upstream});
        let server = always(http(200, body));
        assert_eq!(
            micro_dollars(Setup::at("openai", &server).start().hello().await.unwrap().cost),
            Some(cost)
        );
    }
}

#[tokio::test]
async fn a_reply_that_the_server_broke_off_is_paid_for_and_asked_again() {
    for reason in ["abort", "insufficient_system_resource"] {
        let server = crate::support::server::Server::start(move |request| {
            let mut body = completion(&json!("m"), "The first half of");
            body["choices"][0]["finish_reason"] =
                if request.number == 0 { reason } else { "stop" }.into();
            http(200, body)
        });
        let run = Setup::at("openai", &server).start();
        run.hello().await.unwrap();
        assert_eq!(run.journal.outcomes(), [Outcome::Error, Outcome::Ok]);
        assert_eq!(run.models.spent().tokens().0, 30);
    }
}

#[tokio::test]
async fn log_probabilities_are_lined_up_with_the_text() {
    let token = |text: &[u8], p: f64| json!({"token": "?", "bytes": text, "logprob": p.ln()});
    let tokens = [
        token(b"<think>", 0.1),
        token(b"So: ", 0.9),
        token(b"\xc3", 0.5),
        token(b"\xa9", 0.8),
        token(b"<eos>", 0.1),
    ];
    let choice = json!({"message": {"content": "So: é"}, "logprobs": {"content": tokens}});
    let said = reply("openai", "/choices/0", choice).await.said;
    let percent = |bytes| said.confidence(bytes).map(|p| (p * 100.0).round());
    assert_eq!((percent(0..6), percent(4..6), percent(1..3)), (Some(36.0), Some(40.0), Some(90.0)));
    assert_eq!(reply("openai", "/id", json!("x")).await.said.confidence(0..4), None);
}

#[tokio::test]
async fn what_is_not_reported_is_null() {
    for usage in [
        json!(null),
        json!({}),
        json!("n/a"),
        json!({"prompt_tokens": 0, "completion_tokens": 0}),
        json!({"prompt_tokens": -1}),
    ] {
        let reply = reply("openai", "/usage", usage).await;
        assert_eq!((reply.outcome, counts(&reply), reply.cost), (Outcome::Ok, [None; 5], None));
    }
    let usage =
        json!({"prompt_tokens": 10.0, "completion_tokens": 5, "prompt_tokens_details": null});
    assert_eq!(
        counts(&reply("openai", "/usage", usage).await),
        [Some(10), None, None, Some(5), None]
    );
}

#[tokio::test]
async fn a_newer_catalogue_prices_its_models_and_caps_the_rest_at_its_highest_price() {
    let mut body = completion(&Value::Null, "fine");
    body["usage"] = json!({"prompt_tokens": 10, "completion_tokens": 4000});
    let server = always(http(200, body));
    let entry = |id, price| json!({"id": id, "match": {"equals": id}, "prices": {"input_mtok": 1, "output_mtok": price}});
    let models = [entry("cheap", 2), entry("dear", 1000)];
    let catalogue =
        json!([{"id": "acme", "name": "Acme", "api_pattern": server.url, "models": models}]);
    let sandbox = crate::support::Sandbox::new();
    sandbox.write("new.json", catalogue.to_string()).write("svep.toml", "catalogue = 'new.json'");
    let at = |model: &str| {
        let setup = Setup::read(&sandbox.path("svep.toml")).unwrap().concurrency(1);
        setup.variant("a", &format!("openai:{model}@{}", server.url))
    };
    assert_eq!(micro_dollars(at("cheap").start().hello().await.unwrap().cost), Some(8010));

    // At $4 each, the default cap has room for four.
    let run = at("unheard-of").start();
    let done = statuses(&run.items(9).await).into_iter().filter(|status| *status == Status::Done);
    assert_eq!((done.count(), run.models.spent().cost()), (4, None));
    assert_says(&run.notices(), "$20");
    assert_eq!(
        statuses(&[at("unheard-of").resume(&run).send(Ask::item(8)).await]),
        [Status::Pending]
    );
    assert_says(
        &at("unheard-of").limit(|limits| limits.max_cost = Some(Usd(1.0))).refusal(),
        "needs a price",
    );
}

#[tokio::test]
async fn a_known_name_at_an_unknown_host_has_no_price() {
    let server = super::vendor::calm();
    let run = Setup::of(&format!("openai:gpt-4o@{}", server.url)).start();
    assert_eq!(run.hello().await.unwrap().cost, None);
    let spent = run.models.spent();
    assert_eq!((spent.cost(), spent.unpriced_calls(), spent.tokens().0), (None, 1, 15));
}

#[tokio::test]
async fn cut_off_refused_and_empty_are_no_answers_and_still_paid_for() {
    let choice = "/choices/0";
    for (provider, pointer, value, outcome) in [
        ("openai", "/choices/0/finish_reason", json!("length"), Outcome::CutOff),
        ("openai", "/choices/0/finish_reason", json!("content_filter"), Outcome::Refused),
        ("openai", "/choices/0/finish_reason", json!("eos"), Outcome::Ok),
        ("openai", "/choices/0/finish_reason", json!(null), Outcome::Ok),
        ("openai", "/choices/0/message/content", json!(null), Outcome::Empty),
        ("openai", "/choices/0/message/content", json!(" \n"), Outcome::Empty),
        (
            "openai",
            "/choices/0/message/content",
            json!([{"type": "text", "text": "x"}]),
            Outcome::Ok,
        ),
        (
            "openai",
            choice,
            json!({"message": {"content": null, "refusal": "no"}}),
            Outcome::Refused,
        ),
        (
            "openai",
            choice,
            json!({"finish_reason": "length", "message": {"content": null}}),
            Outcome::CutOff,
        ),
        ("anthropic", "/stop_reason", json!("max_tokens"), Outcome::CutOff),
        ("anthropic", "/stop_reason", json!("model_context_window_exceeded"), Outcome::CutOff),
        ("anthropic", "/stop_reason", json!("refusal"), Outcome::Refused),
        ("anthropic", "/stop_reason", json!("something_new"), Outcome::CutOff),
        ("anthropic", "/stop_reason", json!("pause_turn"), Outcome::CutOff),
        ("anthropic", "/stop_reason", json!("schema_enforcement_failed"), Outcome::CutOff),
        ("openai", "/choices/0/finish_reason", json!("STOP"), Outcome::Ok),
        ("openai", "/choices/0/finish_reason", json!("MAX_TOKENS"), Outcome::CutOff),
        ("openai", "/choices/0/finish_reason", json!("SAFETY"), Outcome::Refused),
        (
            "openai",
            "/choices/0/finish_reason",
            json!("content_filter: RECITATION"),
            Outcome::Refused,
        ),
        ("openai", "/choices/0/finish_reason", json!("cyber_policy"), Outcome::Refused),
        ("openai", "/choices", json!([]), Outcome::Empty),
        ("anthropic", "/content", json!([]), Outcome::Empty),
    ] {
        let reply = reply(provider, pointer, value.clone()).await;
        assert_eq!((reply.outcome, micro_dollars(reply.cost)), (outcome, Some(105)), "{value}");
        assert_eq!(reply.error.is_none(), outcome == Outcome::Ok);
    }
}

#[tokio::test]
async fn a_prompt_that_the_server_cut_short_fails() {
    let server = always(http(200, completion(&json!("m"), "fine")));
    let run = Setup::at("openai", &server).start();
    let reply = run.send(Ask::text(&"word ".repeat(5000))).await.unwrap();
    assert_eq!(reply.outcome, Outcome::Rejected);
    assert_says(&reply.error.unwrap(), "read only 10 of the prompt's 5,001 tokens");
}

#[tokio::test]
async fn another_models_answer_stops_that_variant_alone() {
    let server = always(http(200, completion(&json!("gpt-4o-mini-2024-07-18"), "fine")));
    let at = |name: &str| format!("openai:{name}@{}", server.url);
    let setup = Setup::of(&at("gpt-4o")).variant("b", &at("gpt-4o-mini")).concurrency(1);
    let run = setup.start();
    assert_eq!(statuses(&run.items(5).await), [Status::Pending; 5]);
    assert_eq!(run.journal.outcomes(), [Outcome::WrongModel]);
    assert_eq!(run.models.spent().tokens().0, 15);
    assert_says(&run.notices(), "--set a.stands_for=gpt-4o-mini-2024-07-18");
    assert!(run.send(Ask { variant: "b", ..Ask::item(0) }).await.is_ok());

    let mut paid = run.journal.replies().remove(0);
    run.model("a", "ask", "ask").reconsider(&mut paid);
    assert_eq!(paid.outcome, Outcome::WrongModel);
    let run = setup.set_for("a", "stands_for", "gpt-4o-mini").resume(&run);
    run.model("a", "ask", "ask").reconsider(&mut paid);
    assert_eq!((paid.outcome, paid.error, &*paid.said.text), (Outcome::Ok, None, "fine"));
    assert_eq!(statuses(&run.items(5).await), [Status::Done; 5]);
}
