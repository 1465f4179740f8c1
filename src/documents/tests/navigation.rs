use serde_json::{Value, json};

use super::*;

fn call(bundle: &Bundle, scope: &Scope, name: &str, arguments: Value) -> ToolUse {
    FileTools::of_bundles(std::slice::from_ref(bundle), scope)
        .call(name, &arguments.to_string())
        .unwrap()
}

#[test]
fn a_folder_lists_its_folders_and_then_its_concepts() {
    let listed = call(&school(), &Scope::default(), "read_dir", json!({"path": "/ground/"}));
    assert_eq!(
        listed.text,
        "<document path=\"ground/\">\nground/rock/\t1 concepts\nground/fill.md\tnote | Fill\n</document>\n"
    );
    assert_eq!((listed.access, listed.opened), (Access::Listed, None));
}

#[test]
fn a_filter_searches_below_the_folder_in_any_case() {
    let found = call(&school(), &Scope::default(), "read_dir", json!({"filter": "RULE blast"}));
    assert_eq!(found.text.lines().nth(1), Some("ground/rock/blasting.md\trule | Blasting"));
    assert_eq!(found.text.lines().count(), 3);
}

#[test]
fn only_a_concept_counts_as_opened() {
    let open = |path| call(&school(), &Scope::default(), "read_file", json!({"path": path}));
    for path in ["ground/fill.md", "/ground/fill", "./ground/rock/../fill.md#top"] {
        let ToolUse { text, access, opened, .. } = open(path);
        assert!(text.contains("Crushed"), "{text}");
        assert_eq!((access, opened.as_deref()), (Access::Opened, Some("ground/fill")));
    }
    assert_eq!(open("index.md").access, Access::Listed);
}

#[test]
fn a_guess_is_refused_with_the_nearest_folder() {
    let bundle = school();
    for (path, nearest) in [
        ("ground/rock/deep/er.md", "`ground/rock/`."),
        ("../../outside.md", "`/`."),
        ("verdicts/v1.md", "`/`."),
        ("log.md", "`/`."),
    ] {
        for tool in ["read_file", "read_dir"] {
            let refused = call(&bundle, &Scope::default(), tool, json!({"path": path}));
            assert_eq!((refused.access, refused.path.as_deref()), (Access::Guessed, Some(path)));
            assert!(refused.text.ends_with(nearest), "{}", refused.text);
        }
    }
}

#[test]
fn no_tool_shows_a_verdict() {
    for (tool, arguments) in [
        ("read_bundle", json!({})),
        ("read_dir", json!({"filter": "v1"})),
        ("search", json!({"text": "secret blasting approved"})),
    ] {
        let shown = call(&school(), &Scope::default(), tool, arguments);
        assert!(shown.access.is_served());
        assert!(
            !shown.text.contains("Secret") && !shown.text.contains("verdict"),
            "{}",
            shown.text
        );
    }
}

#[test]
fn a_scope_limits_listings_searches_and_files() {
    let bundle = school();
    let rock = scope(&bundle, "ground/rock");
    let call = |name, arguments| call(&bundle, &rock, name, arguments);
    let top = call("read_bundle", json!({})).text;
    assert!(
        top.contains("ground/\t1 concepts") && !top.contains("water") && !top.contains("index")
    );
    assert!(!call("read_dir", json!({"path": "ground"})).text.contains("fill"));
    assert!(call("read_dir", json!({"filter": "note"})).text.starts_with("No concept"));
    assert_eq!(call("read_file", json!({"path": "ground/fill.md"})).access, Access::OutOfScope);
    let found = call("search", json!({"text": "rock stone"})).text;
    assert!(found.starts_with("1 concept matches") && found.contains("blasting.md:5: Blasting of"));
    assert_eq!(call("search", json!({"text": "a", "path": "project"})).access, Access::OutOfScope);
    assert_eq!(call("read_dir", json!({"path": "ground-water"})).access, Access::OutOfScope);
    assert_eq!(call("read_file", json!({"path": "ground/rock/blasting"})).access, Access::Opened);
    let unknown = Scope::new(&["grund"], std::slice::from_ref(&bundle)).unwrap_err();
    assert!(unknown.to_string().contains("did you mean `ground`?"));
}

#[test]
fn long_listings_and_files_come_in_pages() {
    let names: Vec<String> = (0..60).map(|number| format!("{number:02}.md")).collect();
    let long = "å".repeat(15_000) + "\nthe end";
    let files: Vec<_> =
        names.iter().map(|n| (&**n, if n == "00.md" { &*long } else { "" })).collect();
    let bundle = Bundle::read(folder(&files).path()).unwrap();
    let call = |name, arguments| call(&bundle, &Scope::default(), name, arguments).text;
    assert!(call("read_dir", json!({})).contains("49.md\t\n</document>\nPage 1 of 2."));
    assert!(call("read_dir", json!({"page": 2})).contains(">\n50.md"));
    assert!(call("read_dir", json!({"page": 0})).ends_with("from 1 to 2"));
    let pages = [1, 2].map(|page| call("read_file", json!({"path": "00.md", "page": page})));
    assert_eq!(pages.concat().matches('å').count(), 15_000);
    assert!(pages[0].contains("Page 1 of 2") && pages[1].contains("the end"));
}

#[test]
fn arguments_that_do_not_fit_are_refused() {
    let other = Bundle::read(folder(&[("a.md", "")]).path()).unwrap();
    let tools = FileTools::of_bundles(&[school(), other], &Scope::default());
    let access = |name, arguments| tools.call(name, arguments).map(|result| result.access);
    assert_eq!(access("list_bundles", ""), Some(Access::Listed));
    assert_eq!(access("read_bundle", "{}"), Some(Access::Malformed));
    assert_eq!(access("read_bundle", r#"{"bundle_id": "x"}"#), Some(Access::Guessed));
    assert_eq!(access("read_file", "{oops"), Some(Access::Malformed));
    let folder_as_file = r#"{"bundle_id": "school", "path": "ground"}"#;
    assert_eq!(access("read_file", folder_as_file), Some(Access::Malformed));
    assert_eq!(access("quick_validate", "{}"), None);
    assert!(tools.tools().iter().all(|tool| tools.call(&tool.name, "{}").is_some()));
}
