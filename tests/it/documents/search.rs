//! `svep search`.

use serde_json::json;

use super::DOCUMENTS;
use crate::support::Sandbox;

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
