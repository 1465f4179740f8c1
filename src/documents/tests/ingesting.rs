use itertools::Itertools;

use super::*;

fn origins(bundle: &Bundle) -> Vec<String> {
    bundle.concepts().iter().map(|it| bundle.locate(it.id).display().to_string()).collect()
}

#[test]
fn text_is_cut_at_headings_and_never_inside_a_table() {
    let table = format!("| A | B |\n|---|---|\n{}", "| 1 | 2 |\n".repeat(1000));
    let text = format!(
        "Intro\n\n# Part\n## Scope\nWords\n\n## Prices\n\n{table}\n{}",
        "Long. ".repeat(99)
    );
    let bundle = Bundle::read(folder(&[("a b/spec #1.txt", text)]).path()).unwrap();
    let places = ["", "#section=Scope", "#section=Prices", "#section=Prices"];
    assert_eq!(origins(&bundle), places.map(|place| format!("a b/spec #1.txt{place}")));
    assert!(bundle.concepts().get("a b/spec #1.txt/3-prices").unwrap().text.ends_with(&table));
}

#[test]
fn indexes_lead_to_every_part_whether_or_not_the_folder_had_one() {
    let documents = [("ø (1)/a: 50%.txt", "# [A]\nOne"), ("b.csv", "x,y\n1,2"), ("c.md", "Three")];
    for own in [&[][..], &[("index.md", "Mine: [c](c.md)")]] {
        let survey = Survey::read(folder(&[&documents[..], own].concat()).path()).unwrap();
        let concepts = ConceptRow::from_batch(&survey.concepts).unwrap();
        assert_eq!(concepts.iter().map(|row| row.reachable).collect_vec(), [true; 3]);
        assert!(LinkRow::from_batch(&survey.links).unwrap().iter().all(|link| !link.broken));
        assert_eq!(survey.bundle.whole(&Scope::default()).contains("Mine"), !own.is_empty());
    }
}

#[test]
fn a_declared_bundle_keeps_its_concepts_and_names_its_attachments() {
    let files = [("index.md", "---\nokf_version: 0.2\n---\n"), ("a.txt", "A"), ("b.png", "B")];
    let dir = folder(&files);
    let survey = Survey::read(dir.path()).unwrap();
    assert!(survey.bundle.concepts().is_empty());
    assert!(matches!(&survey.notices[..], [one] if one.contains("a.txt: not read")));
    let out = tempfile::tempdir().unwrap();
    ingest(dir.path(), out.path()).unwrap();
    assert_eq!(origins(&Bundle::read(out.path()).unwrap()), ["a.txt"]);
}
