//! Folders of PDF, Word and Excel files, and searching.

mod pdf;
mod search;

use serde_json::{Value, json};

use crate::support::Sandbox;

const DOCUMENTS: &str = "fixtures/documents";

#[cfg(feature = "savings")]
#[test]
fn documents_go_to_a_savings_report_that_cites_file_and_page() {
    let sandbox = Sandbox::new();
    let approach = json!({"label": "Luminaires of another make", "codes": ["3.1"]});
    sandbox.write("mandate.json", json!({"approaches": [approach]}).to_string());
    let flags = "--mandate mandate.json --set context=cut --out run";
    sandbox.svep(&format!("run savings --bundle {DOCUMENTS} {flags}")).exits(0);
    assert!(
        sandbox.column("run", "citations", "locator").contains(&json!("specification.pdf#page=3"))
    );
    let steel = &sandbox.rows("run", "cost_lines")[2];
    assert_eq!(steel["quantity"], 41.125);
    assert_eq!(steel["source"], "prices.xlsx#sheet=Prices, row 6");
    assert!(sandbox.path("run/report.html").exists());
}

#[cfg(feature = "savings")]
#[test]
fn a_kept_bundle_is_what_a_run_reads_from_the_documents() {
    let sandbox = Sandbox::new();
    sandbox.write(&format!("{DOCUMENTS}/notes.md"), "---\ntype: note\n---\nMine");
    sandbox.svep(&format!("ingest {DOCUMENTS} --out kept")).exits(0).says("3 of 3 files");
    sandbox.svep(&format!("run bundle --bundle {DOCUMENTS} --bundle kept --out run")).exits(0);
    let column = |name| sandbox.column("run", "bundles", name);
    assert_eq!(column("ref")[0], column("ref")[1]);
    assert_eq!(
        [column("concepts"), column("reachable"), column("cost_lines")],
        [[8; 2], [8; 2], [4; 2]]
    );
    let page = sandbox.read("kept/specification.pdf/2-2-rock-excavation.md");
    assert!(page.contains("resource: \"specification.pdf#page=2\"") && page.contains("20 mm/s"));
    assert!(!page.contains("Mill Lane depot, specification"), "{page}");
    assert!(sandbox.read("kept/conditions.docx/1-working-hours.md").contains("from 9 to 15"));
    sandbox.svep(&format!("ingest {DOCUMENTS} --out kept")).exits(2).says("not empty");
    sandbox.svep(&format!("ingest {DOCUMENTS} --out {DOCUMENTS}/kept")).exits(2).says("among");
}

#[cfg(feature = "savings")]
#[test]
fn a_file_that_cannot_be_read_is_named_and_costs_only_itself() {
    let sandbox = Sandbox::new();
    let whole = |name| std::fs::read(sandbox.path(DOCUMENTS).join(name)).unwrap();
    sandbox.write("in/a.docx", &whole("conditions.docx")[..600]).write("in/b.pdf", "Not found");
    sandbox
        .write("in/c.dwg", "?")
        .write("in/d.pdf", "")
        .write("in/e.ods", include_bytes!("vast.ods"));
    let huge = std::fs::File::options().write(true).open(sandbox.path("in/d.pdf"));
    huge.unwrap().set_len(300 << 20).unwrap();
    sandbox.write("in/f.pdf", include_bytes!("locked.pdf"));
    sandbox
        .svep("run bundle --bundle in --out run")
        .exits(2)
        .says("f.pdf: not read: it is encrypted");
    sandbox.write("in/g.pdf", whole("specification.pdf"));
    let files = sandbox.svep("ingest in --out kept --format json").exits(0).json();
    let reasons = ["damaged", "damaged", "kind of file", "256 MiB", "1 GiB of memory", "encrypted"];
    for (at, reason) in reasons.into_iter().enumerate() {
        assert!(files[at]["problem"].as_str().unwrap().contains(reason), "{}", files[at]);
    }
    assert_eq!(files[6], json!({"file": "g.pdf", "concepts": 3, "problem": Value::Null}));
    sandbox.svep("run bundle --bundle in --out run").exits(0).says("c.dwg: not read");
}

#[cfg(feature = "estimate")]
#[test]
fn the_agents_of_estimate_can_read_documents() {
    let sandbox = Sandbox::new();
    sandbox.write("one.csv", "title,text\nExport,As CSV");
    sandbox
        .svep(&format!("run estimate --tickets one.csv --bundle {DOCUMENTS} --out run"))
        .exits(0);
    let paths = sandbox.column("run", "manifest", "path");
    assert!(paths.contains(&json!("bundle/specification.pdf/3-3-lighting.md")), "{paths:?}");
}
