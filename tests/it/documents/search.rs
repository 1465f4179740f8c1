//! `svep search`, the operator `search` and the tool, by words and by meaning.

use serde_json::{Value, json};

use super::DOCUMENTS;
use crate::support::Sandbox;
use crate::support::server::{Response, Server};

#[test]
fn a_search_counts_all_hits_and_shows_the_best() {
    let sandbox = Sandbox::new();
    let search = |flags| sandbox.svep(&format!("search --bundle {DOCUMENTS} {flags}")).exits(0);
    search("blasts vibrations --limit 1")
        .says("specification.pdf#page=2  2 Rock excavation\n    Rock is blasted")
        .says("3 of 7 concepts match");
    search("zeppelin").says("0 of 7");
    sandbox.write("questions.txt", "lux\nneighbour\n");
    let hits = search("--questions questions.txt --format json").json();
    assert_eq!(hits[1]["source"], "conditions.docx#section=Working hours");
}

#[test]
fn a_repository_is_searched_by_text_and_by_name() {
    let sandbox = Sandbox::new();
    sandbox.write("shop/src/cart.js", "\nlet cartTotal = 1;").write("shop/totals.md", "None");
    sandbox.write("shop/.env", "total");
    let hits = sandbox.svep("search --repo shop total --format json").exits(0).json();
    let places = [0, 1, 2].map(|at| json!([hits[at]["path"], hits[at]["line"]]));
    assert_eq!(json!(places), json!([["totals.md", null], ["src/cart.js", 2], [null, null]]));
}

const RETRIEVE: &str = r#"
inputs = { tickets = {}, bundle = {} }
nodes.items = { op = "read_table", input = "tickets" }
nodes.docs = { op = "read_bundles", input = "bundle" }
[nodes.found]
op = "search"
reads = { rows = "items", mounts = "docs.mounts", documents = "docs.documents" }
query = "{{ text }}"
limit = 1
[nodes.cited]
op = "derive"
reads = "found"
columns = { source = "hits | map(attribute='source') | join" }
"#;

/// An embedder to which a lamp and a luminaire are one thing, and all else is another.
fn embedder() -> Server {
    Server::start(|request| {
        let vector = |text: &Value| {
            let text = text.as_str().unwrap();
            let is_light = text.contains("lamp") || text.contains("Luminaires");
            json!({"embedding": if is_light { [1, 0] } else { [0, 1] }})
        };
        let data: Value = request.json()["input"].as_array().unwrap().iter().map(vector).collect();
        Response::json(200, &json!({"data": data, "usage": {"prompt_tokens": 1}}))
    })
}

#[test]
fn a_pipeline_retrieves_by_words_and_with_an_embedder_by_meaning() {
    let (sandbox, server) = (Sandbox::new(), embedder());
    sandbox.write("retrieve.toml", RETRIEVE).write("q.csv", "id,text\n1,lamps\n2,vibrations");
    let run = format!(
        "run retrieve.toml --tickets q.csv --bundle {DOCUMENTS} --out run --variant words \
         --variant a --variant b --set a.embedder=openai:e@{0} --set b.embedder=openai:e@{0}",
        server.url
    );
    sandbox.svep(&run).exits(0);
    let cited = sandbox.rows("run", "cited");
    let source = |variant: &str, item: &str| {
        let row = cited.iter().find(|row| row["variant"] == variant && row["item_id"] == item);
        row.unwrap()["source"].as_str().unwrap().to_owned()
    };
    assert_eq!([source("words", "1"), source("a", "1")], ["", "specification.pdf#page=3"]);
    assert_eq!([source("words", "2"), source("b", "2")], ["specification.pdf#page=2"; 2]);
    assert!(cited.iter().any(|row| row["passages"].as_str().unwrap().contains("20 mm/s")));
    assert_eq!(server.requests().len(), 1 + 4, "the documents once, and each cell's question");
    sandbox.svep(&run).exits(0);
    assert_eq!(server.requests().len(), 5, "nothing is embedded again");
}

#[cfg(feature = "savings")]
#[test]
fn cuts_find_compounds_unless_search_is_off_and_meaning_with_an_embedder() {
    let (sandbox, server) = (Sandbox::new(), embedder());
    sandbox.write("no/a.md", "Sprengningsarealet er ikke stort og det er på tomta");
    sandbox.write("no/b.md", "Luminaires er til salgs og det er på lager");
    let cut = |label: &str, flags: &str| {
        sandbox.write("m.json", json!({"approaches": [{"label": label}]}).to_string());
        _ = std::fs::remove_dir_all(sandbox.path("run"));
        let run = "run savings --bundle no --mandate m.json --variant b=builtin:bold --out run";
        sandbox.svep(&format!("{run} --set context=cut {flags}"))
    };
    cut("sprengning", "").exits(0);
    assert_eq!(sandbox.column("run", "cuts", "delivered"), [1]);
    cut("sprengning", "--set search=false").exits(2).says("is empty");
    cut("lamps", "").exits(2).says("is empty");
    cut("lamps", &format!("--set embedder=openai:e@{}", server.url)).exits(0);
    assert_eq!(sandbox.column("run", "cuts", "delivered"), [1]);
}

#[test]
fn an_agent_of_a_pipeline_can_search() {
    let (sandbox, server) = (Sandbox::new(), embedder());
    let agent = r#"[nodes.answer]
        op = "model"
        reads = { rows = "items", mounts = "docs.mounts", documents = "docs.documents" }
        prompt = "{{ text }}"
        toolboxes = "bundles""#;
    sandbox.write("agent.toml", [RETRIEVE.split("[nodes.found]").next().unwrap(), agent].concat());
    let search = json!({"name": "search", "arguments": {"text": "lamps"}});
    let script = [
        json!({"turn": 1, "tool_calls": [search]}),
        json!({"contains": "3-3-lighting.md", "reply": "Found"}),
    ];
    sandbox.write("script.jsonl", script.map(|line| format!("{line}\n")).concat());
    sandbox.write("q.csv", "text\nHow bright?");
    let models =
        format!("--variant a=scripted:script.jsonl --set embedder=openai:e@{}", server.url);
    let inputs = format!("--tickets q.csv --bundle {DOCUMENTS}");
    sandbox.svep(&format!("run agent.toml {inputs} {models} --out run")).exits(0);
    assert_eq!(sandbox.column("run", "answer", "answer"), ["Found"]);
}
