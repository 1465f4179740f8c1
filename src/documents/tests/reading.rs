use itertools::Itertools;
use proptest::prelude::*;

use super::*;
use crate::Tokens;
use crate::documents::file::Markdown;
use crate::tokens::count;

fn survey(files: &[(&str, impl AsRef<[u8]>)]) -> Survey {
    Survey::read(folder(files).path()).unwrap()
}

fn rows(concepts: &RecordBatch, links: &RecordBatch) -> (Vec<ConceptRow>, Vec<LinkRow>) {
    (Row::from_batch(concepts).unwrap(), Row::from_batch(links).unwrap())
}

#[test]
fn every_file_has_a_row_whether_or_not_links_reach_it() {
    let Survey { concepts, links, .. } = survey(&[
        ("index.md", "[a](a/) [gone](gone.md) [out](../out.md) [plan](plan.pdf) [bare](bare/)"),
        ("a/index.md", "[b](b.md#top)"),
        ("a/b.md", "[c](/c.md) [home](..)"),
        ("c.md", "[b](a/b.md)"),
        ("bare/island.md", "[c](../c.md)"),
        ("plan.pdf", ""),
        (".git/hidden.md", ""),
    ]);
    let (concepts, links) = rows(&concepts, &links);
    let reach = concepts.iter().map(|row| (&*row.concept_id, row.reachable)).collect_vec();
    assert_eq!(reach, [("a/b", true), ("bare/island", false), ("c", true)]);
    let broken = links.iter().filter(|link| link.broken).map(|link| &*link.target).collect_vec();
    assert_eq!(broken, ["gone", "../out", "bare"]);
    assert!(links.iter().any(|link| (&*link.source, &*link.target) == ("a/b", "index")));
}

#[test]
fn a_broken_file_costs_only_its_frontmatter() {
    let Survey { bundle, concepts, notices, .. } = survey(&[
        ("a.md", &b"---\ntype: x\ntitle: a: b\n---\nkept"[..]),
        ("b.md", b"\xef\xbb\xbf---\r\ntype: x\r\n---\r\nNUL \0"),
        ("c.md", b"---\ntype: x\n---\nbl\xe5"),
        ("d.md", b""),
        ("e.md", b"---\ntitle: untyped\n---\n"),
    ]);
    let concepts = ConceptRow::from_batch(&concepts).unwrap();
    let found = concepts.iter().map(|row| {
        (row.r#type.as_deref(), row.problem.as_deref().and_then(|text| text.split(':').next()))
    });
    let expected = [
        (None, Some("invalid YAML in line 3")),
        (Some("x"), None),
        (Some("x"), Some("some bytes are not UTF-8")),
        (None, Some("no frontmatter")),
        (None, Some("the frontmatter has no `type`")),
    ];
    assert_eq!(found.collect_vec(), expected);
    assert_eq!(bundle.concepts().get("a").unwrap().body(), "kept");
    assert!(notices[0].contains("a.md: invalid YAML") && notices[0].contains("3 more"));
}

#[cfg(unix)]
#[test]
fn a_symlink_is_followed_only_to_a_visible_file_inside() {
    let dir = folder(&[("in/a.md", "inside"), ("in/.env", "secret"), ("out/b.md", "secret")]);
    let links = [("a.md", "same.md"), ("../out/b.md", "b.md"), ("../out", "out"), (".", "loop")];
    for (target, name) in links.into_iter().chain([(".env", "env.md"), ("none", "none.md")]) {
        std::os::unix::fs::symlink(target, dir.path().join("in").join(name)).unwrap();
    }
    let Survey { bundle, notices, .. } = Survey::read(&dir.path().join("in")).unwrap();
    assert_eq!(bundle.concepts().iter().map(|concept| concept.id).collect_vec(), ["a", "same"]);
    assert_eq!(notices.iter().filter(|notice| notice.contains("not read")).count(), 5);
}

#[test]
fn what_is_not_read_as_its_author_may_expect_gets_a_notice() {
    let files = [("in/index.md", "---\nokf_version: 0.2\n---\n"), ("Notes.MD", "")];
    let notices = survey(&files).notices;
    assert!(notices[0].ends_with("in: a bundle of its own, read as a folder"));
    assert!(notices[1].ends_with("Notes.MD: only files that end in `.md` are read"));
}

#[test]
fn ids_and_names_fall_back_in_order() {
    let dir = folder(&[("plain/a.md", "")]);
    let plain = Bundle::read(&dir.path().join("plain")).unwrap().mount().clone();
    assert_eq!([plain.bundle_id, plain.project_id, plain.project_name], ["plain"; 3]);
    assert_eq!(plain.declared_project_id, None);

    let Survey { bundle, notices, .. } = survey(&[
        ("index.md", "---\nbundle_id: 007\n---\n"),
        ("p.md", &concept("project", "Lia school", "")),
        ("validator-input.json", "\u{feff}{\"project_id\": \"P-1\", \"more\": 1}"),
    ]);
    let Mount { bundle_id, project_id, project_name, .. } = bundle.mount();
    assert_eq!([bundle_id, project_id, project_name], ["007", "P-1", "Lia school"]);
    assert!(notices[0].ends_with("declares the id `007`"));
}

#[test]
fn a_malformed_json_file_is_refused_by_name() {
    for file in [("validator-input.json", "{\"project_id\": []}"), ("cost-baseline.json", "{")] {
        let error = Bundle::read(folder(&[("a.md", ""), file]).path()).unwrap_err();
        assert!(error.to_string().contains(file.0), "{error}");
    }
}

#[test]
fn the_ref_follows_the_content_and_not_the_place() {
    let of = |files: &[(&str, &str)]| survey(files).bundle.mount().r#ref;
    let first = of(&[("a.md", "x")]);
    assert_eq!(first, of(&[("a.md", "x")]));
    assert_ne!(first, of(&[("a.md", "y")]));
    assert_ne!(first, of(&[("b.md", "x")]));
    assert_ne!(first, of(&[("a.md", "x"), ("cost-baseline.json", "{}")]));
}

#[test]
fn verdicts_stay_out_of_what_agents_see() {
    let bundle = school();
    assert_eq!(bundle.verdicts().iter().map(|verdict| verdict.id).collect_vec(), ["verdicts/v1"]);
    let whole = bundle.whole(&Scope::default());
    assert!(whole.contains("[Ground]") && whole.contains("Crushed") && !whole.contains("Secret"));
    assert!(bundle.mentions("21.1") && !bundle.mentions("99.9"));
}

#[test]
fn a_verdict_with_broken_frontmatter_is_still_hidden() {
    let is_hidden = |text| survey(&[("v.md", text)]).bundle.concepts().is_empty();
    for text in [
        "---\ntype: verdict\ntitle: a: b\n---\n",
        "---\ntitle: a: b\n\ntype: \"Verdict\" # kept\n---\n",
        "\n---\r\ntype: verdict\r\n---\r\n",
        "---\ntype: verdict\nNever closed.",
        "---\ntype:verdict\n---\n",
        "type: verdict\n---\n",
    ] {
        assert!(is_hidden(text), "{text}");
    }
    for text in [
        "# How to write one\n\ntype: verdict\n",
        "---\ntitle: a: b\n---\ntype: verdict\n",
        "---\ntitle: a: b\ntype: verdict form\n---\n",
    ] {
        assert!(!is_hidden(text), "{text}");
    }
}

#[test]
fn the_whole_text_is_counted_without_being_built() {
    let bundle = school();
    let ground = scope(&bundle, "/ground/");
    assert!(bundle.whole(&ground).contains("Crushed") && !bundle.whole(&ground).contains("pumps"));
    for scope in [Scope::default(), ground] {
        assert_eq!(bundle.whole_tokens(&scope), count(&bundle.whole(&scope)));
    }
}

#[test]
fn several_bundles_come_back_from_their_tables() {
    let dir = folder(&[("b/index.md", ""), ("b/x.md", "1"), ("a/y.md", "2"), ("c/a/z.md", "3")]);
    let read = |names: [&str; 2]| Tables::read(&names.map(|name| dir.path().join(name)), Tokens(9));
    let tables = read(["b", "a"]).unwrap();
    let bundles = Bundle::from_tables(&tables.mounts, &tables.documents).unwrap();
    let found = bundles.iter().map(|bundle| (bundle.id(), bundle.concepts().at(0).text));
    assert_eq!(found.collect_vec(), [("b", "1"), ("a", "2")]);
    assert!(read(["a", "c/a"]).unwrap_err().to_string().contains("both have the id `a`"));
}

#[test]
fn the_sample_is_whole_seeded_and_of_the_promised_size() {
    let dirs = [(); 3].map(|()| tempfile::tempdir().unwrap());
    let write = |dir: &TempDir, concepts| sample::write(dir.path(), concepts, 1);
    let read = |dir, concepts| Survey::read(&write(dir, concepts).unwrap().bundle).unwrap();
    let Survey { concepts, links, notices, .. } = read(&dirs[0], sample::CONCEPTS);
    let (concepts, links) = rows(&concepts, &links);
    let tokens: Tokens = concepts.iter().map(|concept| concept.tokens).sum();
    assert!(concepts.len() == 630 && (630_000..670_000).contains(&tokens.0), "{tokens}");
    assert!(concepts.iter().all(|concept| concept.reachable));
    assert!(notices.is_empty() && links.iter().all(|link| !link.broken));
    assert_eq!(read(&dirs[1], 9).bundle.mount().r#ref, read(&dirs[2], 9).bundle.mount().r#ref);
    assert!(write(&dirs[1], 9).unwrap_err().to_string().contains("already exists"));
}

fn markdown() -> impl Strategy<Value = String> {
    #[rustfmt::skip]
    const FRAGMENTS: &[&str] = &[
        "---\n", "\n", "\r\n", " ", "- ", ": ", "? ", "type", "tags", "[", "]", "{", "}", ",", "&a ", "*a",
        "\"", "|\n", "[x](", ")", "../", "%ff", "</document>", "å", "\0", "/",
    ];
    prop::collection::vec(prop::sample::select(FRAGMENTS), 0..24).prop_map(|parts| parts.concat())
}

proptest! {
    #![proptest_config(crate::seeded(1000))]

    #[test]
    fn any_file_keeps_its_text_and_has_a_type_or_a_problem(yaml in markdown(), body in markdown()) {
        let text = format!("---\n{yaml}\n---\n{body}");
        let file = Markdown::parse("a/b", text.as_bytes());
        prop_assert!(file.row.r#type.is_some() != file.row.problem.is_some());
        prop_assert_eq!(file.row.tokens, count(&text));
        prop_assert_eq!(file.text, text);
    }
}
