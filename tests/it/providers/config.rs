//! The config file, and which settings hold where.

use svep::Tokens;
use svep::model::{Config, Provider};

use super::harness::{Setup, assert_says};

const FILE: &str = r#"
[set]
effort = "low"
keep = 3

[phases.judge]
model = "anthropic:judge@http://127.0.0.1:2"

[endpoints.local]
url = "http://127.0.0.1:1/v1"
concurrency = 30

[variants.big]
model = "openai:big"
endpoint = "local"
context_window = 8000
phases.score = { model = "openai:small", effort = "high" }
set = { keep = 4, max_output_tokens = 77 }

[variants.plain]
model = "builtin:nearest"
"#;

#[test]
fn a_role_goes_before_its_phase_and_that_before_the_variant() {
    let run = Setup::file(FILE).unwrap().variant("plain", "builtin:typical").start();
    let described = |variant, phase, role| {
        let model = run.model(variant, phase, role);
        (model.name(), model.url(), model.effort(), model.context_window())
    };
    let (local, other) = (Some("http://127.0.0.1:1/v1"), Some("http://127.0.0.1:2/v1"));
    assert_eq!(described("big", "ask", "x"), ("big", local, Some("low"), Some(Tokens(8000))));
    assert_eq!(described("big", "score", "x"), ("small", local, Some("high"), None));
    assert_eq!(described("big", "score", "judge"), ("judge", other, Some("high"), None));
    assert_eq!(described("big", "judge", "score"), ("small", local, Some("high"), None));
    assert_eq!(described("plain", "score", "x"), ("typical", None, Some("low"), None));
    assert_eq!(run.model("plain", "judge", "x").provider(), Provider::Anthropic);
    assert_eq!(run.model("big", "score", "x").output_limit(), Tokens(77));
    assert_eq!(run.models.slots(), 30 + 1024);
}

#[test]
fn a_phases_model_for_the_whole_run_is_the_same_in_every_variant() {
    let setup = Setup::file(FILE).unwrap().set("model.judge", "openai:judge");
    let run = setup.env("OPENAI_BASE_URL", "http://127.0.0.1:3/v1").start();
    for variant in ["big", "plain"] {
        assert_eq!(run.model(variant, "judge", "x").url(), Some("http://127.0.0.1:3/v1"));
    }
}

#[test]
fn parameters_are_left_for_the_pipeline_and_paths_lie_beside_the_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("svep.toml");
    std::fs::write(&path, format!("\u{feff}{FILE}[variants.s]\nmodel = 'scripted:s.jsonl'"))
        .unwrap();
    std::fs::write(folder.path().join("s.jsonl"), r#"{"reply": "x"}"#).unwrap();
    let config = Config::read(&path).unwrap();
    assert_eq!(config.variants(), ["big", "plain", "s"].map(Into::into));
    assert_eq!(config.params(None).to_string(), "keep = 3\n");
    assert_eq!(config.params(Some(&"big".into())).to_string(), "keep = 4\n");
    assert!(Setup::read(&path).unwrap().start().model("s", "ask", "x").is_stand_in());
}

#[test]
fn a_mistake_is_refused_with_its_line_and_without_any_key() {
    for (text, expected) in [
        ("\n[variant.a]", "svep.toml:2: unknown field `variant`"),
        (
            "[variants.a]\n\nefort = 'low'",
            "svep.toml:3: unknown setting `efort`\n  hint: did you mean `effort`?",
        ),
        (
            "[variants.a.phases.score]\ntemperature = 9",
            "svep.toml:2: `temperature` must be a number from 0 to 2",
        ),
        ("[variants.a]\napi_key = 'sk-hunter2'", "svep.toml:2: unknown setting `api_key`"),
        ("[endpoints.e]\napi_key = 'sk-hunter2'", "svep.toml:2: unknown field `api_key`"),
        (
            "[endpoints.openai]\napi_key_env = 'sk-hunter2'",
            "svep.toml:2: `api_key_env` takes the name",
        ),
        (
            "[endpoints.e]\nurl = 'http://me:hunter2@127.0.0.1'",
            "svep.toml:2: the URL holds credentials",
        ),
        ("[endpoints.e]\nconcurrency = 2", "svep.toml:1: the endpoint `e` has no `url`"),
        ("[endpoints.openai]\nconcurrency = 0", "svep.toml:2:"),
        ("[prices.m]\ninput = 1", "missing field `output`"),
        ("[prices.m]\ninput = -1\noutput = 1", "0 or more"),
        ("[set]\nextra_body = { stream = true }", "svep.toml:2: `extra_body` cannot set `stream`"),
        ("[variants.shared]", "svep.toml:1: the variant name `shared`"),
        ("key = sk-hunter2", "svep.toml:1:"),
    ] {
        let error = Setup::file(text).err().unwrap().to_string();
        assert_says(&error, expected);
        assert!(!error.contains("hunter2"), "{error}");
    }
}

#[test]
fn what_cannot_be_honoured_is_refused_before_any_call() {
    let local = || Setup::of("openai:m@http://127.0.0.1:1");
    for (setup, expected) in [
        (
            local().set("effort.scor", "low"),
            "unknown phase or role `scor`\n  hint: did you mean `score`?",
        ),
        (local().set("endpoint", "nowhere"), "unknown endpoint `nowhere`"),
        (Setup::of("openai:m@box"), "is not a URL"),
        (Setup::of("azure:m"), "AZURE_OPENAI_ENDPOINT"),
        (
            Setup::of("azure:m@http://127.0.0.1:1").limit(|limits| limits.batch = true),
            "not with `azure`",
        ),
        (Setup::of("command:cat").limit(|limits| limits.batch = true), "not with `command`"),
        (Setup::of("command:no-such-program"), "no program `no-such-program`"),
        (Setup::of("command:claude -p").set("temperature", "0"), "takes no `temperature`"),
        (Setup::of("scripted:missing.jsonl"), "missing.jsonl"),
        (Setup::file("[variants.a]").unwrap(), "variant `a`: it has no model"),
    ] {
        assert_says(&setup.refusal(), expected);
    }
    let mut config = Config::default();
    let mut add = || config.add_variant("a=builtin:x".parse().unwrap());
    assert_eq!((add().is_ok(), add().is_ok()), (true, false));
}

/// Resolving needs no network, and nothing is sent here.
#[test]
fn a_vendors_model_has_its_listed_price_and_window_and_needs_a_key() {
    let setup = Setup::of("openai:gpt-4o-mini").variant("old", "openai:gpt-3.5-turbo");
    let setup = setup.limit(|limits| limits.max_cost = Some(svep::Usd(1.0)));
    assert_says(&setup.refusal(), "OPENAI_API_KEY is not set");
    let run = setup.start();
    let model = run.model("a", "ask", "x");
    assert_eq!(
        (model.context_window(), model.output_limit()),
        (Some(Tokens(128_000)), Tokens(16_384))
    );
    assert_eq!(run.model("old", "ask", "x").output_limit(), Tokens(4096));
}

#[test]
fn the_fingerprint_changes_with_what_changes_answers_and_with_nothing_else() {
    let base = || Setup::of("openai:m@http://127.0.0.1:1");
    let print = |setup: Setup| setup.start().model("a", "ask", "x").fingerprint();
    assert_eq!(print(base()), svep::Hash::of(r#"[["provider","openai"],["model","m"]]"#));
    for (key, value, changes) in [
        ("temperature", "0", true),
        ("max_output_tokens", "9", true),
        ("effort.ask", "low", true),
        ("structured_output", "false", true),
        ("extra_body", r#"{"seed": 1}"#, true),
        ("effort.score", "low", false),
        ("timeout", "9", false),
        ("tries", "9", false),
        ("api_key_env", "K", false),
        ("stands_for", "n", false),
    ] {
        assert_eq!(print(base().set(key, value)) != print(base()), changes, "{key}");
    }
    let elsewhere = Setup::of("openai:m@http://127.0.0.1:2").limit(|limits| limits.batch = true);
    assert_eq!(print(elsewhere), print(base()));
}
