//! Gemini, Bedrock and Vertex, and further headers. Google's tokens are tested in python/tests,
//! where a service account's key can be made.

use serde_json::json;

use super::harness::{Setup, assert_says};
use super::vendor::{always, calm, completion, http};

#[test]
fn each_cloud_has_its_own_address() {
    let project = "v1/projects/acme/locations";
    for (model, location, url) in [
        (
            "gemini:gemini-4-neon",
            "",
            "https://generativelanguage.googleapis.com/v1beta/openai".to_owned(),
        ),
        (
            "bedrock:anthropic.claude-sonnet-5-6",
            "",
            "https://bedrock-mantle.eu-north-1.api.aws/anthropic/v1".into(),
        ),
        (
            "bedrock:openai.gpt-6-luna",
            "",
            "https://bedrock-mantle.eu-north-1.api.aws/openai/v1".into(),
        ),
        (
            "vertex:claude-haiku-4-5@20251001",
            "",
            format!("https://aiplatform.googleapis.com/{project}/global"),
        ),
        (
            "vertex:gemini-4-neon",
            "eu",
            format!("https://aiplatform.eu.rep.googleapis.com/{project}/eu"),
        ),
        (
            "vertex:gemini-4-neon",
            "us-east5",
            format!("https://us-east5-aiplatform.googleapis.com/{project}/us-east5"),
        ),
    ] {
        let setup =
            Setup::of(model).env("AWS_REGION", "eu-north-1").env("GOOGLE_CLOUD_PROJECT", "acme");
        let setup =
            if location.is_empty() { setup } else { setup.env("GOOGLE_CLOUD_LOCATION", location) };
        // Resolving sends nothing.
        let run = setup.start();
        let resolved = run.model("a", "ask", "ask");
        assert_eq!(resolved.url(), Some(&*url));
        assert!(
            resolved.cost(svep::Tokens(9), svep::Tokens(9), chrono::Utc::now()).is_some(),
            "{model}"
        );
    }
    assert_says(&Setup::of("bedrock:m").refusal(), "AWS_REGION");
    assert_says(
        &Setup::of("bedrock:m").env("AWS_REGION", "x.example/").refusal(),
        "name of a region",
    );
    assert_says(&Setup::of("vertex:m").refusal(), "GOOGLE_CLOUD_PROJECT");
    assert_says(&Setup::of("gemini:m").refusal(), "GEMINI_API_KEY is not set");
}

#[tokio::test]
async fn each_family_of_models_has_its_path_and_a_bearer_key() {
    let vertex = "/v1/projects/acme/locations/global";
    for (model, path, name) in [
        (
            "gemini:gemini-4-neon",
            "/v1beta/openai/chat/completions".to_owned(),
            Some("gemini-4-neon"),
        ),
        ("bedrock:anthropic.claude-x", "/anthropic/v1/messages".into(), Some("anthropic.claude-x")),
        ("bedrock:openai.gpt-6-luna", "/openai/v1/responses".into(), Some("openai.gpt-6-luna")),
        ("bedrock:openai.gpt-oss-20b", "/v1/chat/completions".into(), Some("openai.gpt-oss-20b")),
        (
            "vertex:gemini-4-neon",
            format!("{vertex}/endpoints/openapi/chat/completions"),
            Some("google/gemini-4-neon"),
        ),
        (
            "vertex:claude-x",
            format!("{vertex}/publishers/anthropic/models/claude-x:rawPredict"),
            None,
        ),
    ] {
        let server = calm();
        let mut setup = Setup::of(model).env("GOOGLE_CLOUD_PROJECT", "acme");
        for variable in ["GOOGLE_GEMINI_BASE_URL", "AWS_BEDROCK_BASE_URL", "GOOGLE_VERTEX_BASE_URL"]
        {
            setup = setup.env(variable, &server.url);
        }
        setup = match model.split_once(':').unwrap().0 {
            "gemini" => setup.env("GEMINI_API_KEY", "the-key"),
            "bedrock" => setup.env("AWS_BEARER_TOKEN_BEDROCK", "the-key"),
            _ => setup.env("OWN_TOKEN", "the-key").set("api_key_env", "OWN_TOKEN"),
        };
        setup.start().hello().await.unwrap();
        let request = &server.requests()[0];
        assert_eq!(
            (&request.path, request.header("authorization")),
            (&path, Some("Bearer the-key"))
        );
        let body = request.json();
        assert_eq!(
            (body["model"].as_str(), body["anthropic_version"].is_null()),
            (name, name.is_some())
        );
        assert_eq!(request.header("anthropic-version").is_some(), path.ends_with("/messages"));
    }
}

#[tokio::test]
async fn headers_come_from_the_environment_and_are_kept_out_of_replies() {
    let server = always(http(200, completion(&json!("m"), "you are gate-pass-1")));
    let file = format!("[endpoints.gate]\nurl = '{}'\nheaders = {{ x-gate = 'GATE' }}", server.url);
    let setup = Setup::file(&file).unwrap().variant("a", &format!("openai:m@{}", server.url));
    let setup = setup.set("headers", r#"{"X-Team": "${TEAM}"}"#).env("TEAM", "blue");
    assert_says(&setup.refusal(), "GATE is not set");

    let reply = setup.env("GATE", "Basic gate-pass-1").start().hello().await.unwrap();
    assert_eq!(reply.said.text, "you are [redacted]");
    let request = &server.requests()[0];
    assert_eq!(
        (request.header("x-gate"), request.header("x-team")),
        (Some("Basic gate-pass-1"), Some("blue"))
    );
}

#[test]
fn a_header_is_refused_with_its_value_or_where_it_would_reach_two_servers() {
    let error = Setup::file("[endpoints.openai]\nheaders = { x-gate = 'hunter2' }")
        .err()
        .unwrap()
        .to_string();
    assert!(error.contains("environment variable") && !error.contains("hunter2"), "{error}");
    let two = Setup::of("openai:m@http://127.0.0.1:1").variant("b", "openai:m@http://127.0.0.1:2");
    assert_says(&two.set("headers", r#"{"x-gate": "GATE"}"#).refusal(), "would send GATE");
    assert_says(
        &Setup::of("anthropic:m@http://127.0.0.1:1").set("logprobs", "true").refusal(),
        "`logprobs`",
    );
}
