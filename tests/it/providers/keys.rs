//! Where keys go, and where they never do.

use serde_json::json;
use svep::Status;

use super::harness::{Ask, Setup, assert_says, statuses};
use super::vendor::{always, calm, completion, http, openai_error};
use crate::support::server::{Response, Server};

pub const KEY: &str = "sk-planted/0123456789";

fn saw_key(server: &Server) -> bool {
    format!("{:?}", server.requests()).contains(KEY)
}

#[tokio::test]
async fn a_vendors_key_goes_to_the_base_url_beside_it_and_to_no_other() {
    for (provider, url_variable, key_variable, header, prefix) in [
        ("openai", "OPENAI_BASE_URL", "OPENAI_API_KEY", "authorization", "Bearer "),
        ("anthropic", "ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY", "x-api-key", ""),
        ("azure", "AZURE_OPENAI_ENDPOINT", "AZURE_OPENAI_API_KEY", "api-key", ""),
        ("azure", "AZURE_OPENAI_ENDPOINT", "AZURE_OPENAI_AD_TOKEN", "authorization", "Bearer "),
    ] {
        let (vendor, own) = (calm(), calm());
        let setup = Setup::at(provider, &own).variant("b", &format!("{provider}:m"));
        let run = setup.env(url_variable, &vendor.url).env(key_variable, KEY).start();
        run.models.check_keys().unwrap();
        run.hello().await.unwrap();
        run.send(Ask { variant: "b", ..Ask::item(0) }).await.unwrap();
        assert_eq!(vendor.requests()[0].header(header).unwrap(), format!("{prefix}{KEY}"));
        assert!(!saw_key(&own));
    }
}

#[tokio::test]
async fn a_variants_key_does_not_follow_a_phase_to_another_server() {
    let (own, other) = (calm(), calm());
    let setup = Setup::at("openai", &own).env("MY_KEY", KEY).set_for("a", "api_key_env", "MY_KEY");
    let run = setup.set("model.judge", &format!("openai:m@{}", other.url)).start();
    run.hello().await.unwrap();
    run.send(Ask { step: svep::model::Step::new("judge", "x"), ..Ask::item(0) }).await.unwrap();
    assert_eq!((saw_key(&own), saw_key(&other), other.requests().len()), (true, false, 1));
}

#[test]
fn a_key_that_is_missing_or_could_go_astray_is_refused() {
    let one = Setup::of("openai:m@http://127.0.0.1:1").set("api_key_env", "MY_KEY");
    assert_says(&one.refusal(), "MY_KEY is not set");
    let broken = one.clone().env("MY_KEY", "sk-planted\nmore").refusal();
    assert!(broken.contains("line break") && !broken.contains("planted"), "{broken}");
    let two = one.variant("b", "openai:m@http://127.0.0.1:2").env("MY_KEY", KEY);
    assert_says(&two.refusal(), "would send MY_KEY to http://127.0.0.1:1 and http://127.0.0.1:2");
}

#[tokio::test]
async fn a_redirect_is_not_followed() {
    let elsewhere = calm();
    let server = always(http(307, "").with_header("location", &elsewhere.url));
    let run =
        Setup::at("anthropic", &server).env("MY_KEY", KEY).set("api_key_env", "MY_KEY").start();
    assert_eq!(statuses(&[run.hello().await]), [Status::Pending]);
    assert_says(&run.notices(), "redirect");
    assert!(elsewhere.requests().is_empty());
}

/// Every way in which a server can hand a key back.
pub fn echoes() -> Vec<Response> {
    let mut everywhere = completion(&json!("m"), &format!("your key is {KEY}"));
    everywhere["usage"]["key"] = KEY.into();
    let call = json!({"id": KEY, "function": {"name": KEY, "arguments": KEY}});
    everywhere["choices"][0]["message"]["tool_calls"] = json!([call]);
    everywhere["choices"][0]["message"]["reasoning_content"] = KEY.into();
    let escaped = |body: serde_json::Value| body.to_string().replace('/', "\\/");
    vec![
        http(200, &everywhere),
        http(200, escaped(everywhere)),
        http(200, completion(&json!(KEY), "fine")),
        http(200, format!("<html>{KEY}")),
        http(200, escaped(json!({"headers": KEY}))),
        openai_error(401, KEY, KEY),
        openai_error(400, "context_length_exceeded", KEY),
        http(500, escaped(json!({"error": {"sent": [KEY]}}))),
        // The message is cut short in the middle of the key.
        http(500, format!("{}{KEY}", "x".repeat(578))),
    ]
}

#[tokio::test]
async fn an_echoed_key_is_in_nothing_that_is_kept_or_shown() {
    for echo in echoes() {
        let server = always(echo);
        let run = Setup::at("openai", &server)
            .env("MY_KEY", KEY)
            .set("api_key_env", "MY_KEY")
            .set("tries", "1")
            .start();
        let all = format!("{:?} {:?} {}", run.hello().await, run.journal.replies(), run.notices());
        assert!(
            saw_key(&server) && !all.contains("sk-planted") && all.contains("[redacted]"),
            "{all}"
        );
    }
}
