use itertools::Itertools;

use super::*;

const NORWEGIAN: &str = "og det er ikke til å ha på";
const SWEDISH: &str = "och det är inte till för att";
const GERMAN: &str = "und das ist nicht für die";
const ENGLISH: &str = "and this is not for the";

/// Which of some texts a question finds, best first. The `filler` gives each its language.
fn finds<'a>(filler: &str, texts: &[&'a str], question: &str) -> Vec<&'a str> {
    let names = (0..texts.len()).map(|number| format!("{number}.md")).collect_vec();
    let files = names.iter().zip(texts).map(|(name, text)| (&**name, format!("{text} {filler}")));
    let bundle = Bundle::read(folder(&files.collect_vec()).path()).unwrap();
    let found = bundle.concepts().query(question).best(10, |_| true);
    found.hits.iter().map(|hit| texts[hit.document.id.parse::<usize>().unwrap()]).collect()
}

#[test]
fn a_word_is_found_in_its_inflections_first_and_then_in_compounds() {
    for (filler, question, texts) in [
        (NORWEGIAN, "sprengning", ["Sprengningen", "Sprengningsarealet", "sprinkler"]),
        (NORWEGIAN, "stål", ["stålet", "Stålkonstruksjoner", "installasjon"]),
        (NORWEGIAN, "lamper", ["lampene", "taklampe", "klampe"]),
        (SWEDISH, "faktura", ["fakturor", "leverantörsfakturan", "faktum"]),
        (GERMAN, "Bauverträge", ["Bauvertrag", "Bauvertragsrechts", "Bauten"]),
        (GERMAN, "Leistung", ["Leistungen", "Bauleistungen", "Leitung"]),
        (GERMAN, "Maß", ["Masse", "Maßnahme", "Thomas"]),
        (ENGLISH, "studies", ["study", "caseStudy", "student"]),
        (ENGLISH, "header", ["headers", "parseHTTPHeader", "ahead"]),
    ] {
        assert_eq!(finds(filler, &texts, question), texts[..2], "{question}");
    }
}

#[test]
fn letters_that_could_be_chance_need_a_word_beside_them() {
    let texts = ["airport", "air", "important", "report", "transport"];
    assert_eq!(finds(ENGLISH, &texts, "ports"), ["airport"]);
    assert_eq!(
        finds(NORWEGIAN, &["takrenne", "renne", "takknemlig", "kontakt"], "tak"),
        ["takrenne"]
    );
}

#[test]
fn a_compound_that_no_text_has_is_sought_as_its_parts() {
    let texts = ["konstruksjoner av stål", "stål", "betong"];
    assert_eq!(finds(NORWEGIAN, &texts, "Stålkonstruksjoner"), texts[..2]);
    assert_eq!(finds(ENGLISH, &["cart_total", "basket"], "cartTotal"), ["cart_total"]);
}

#[test]
fn a_text_in_a_further_language_is_found_by_the_rules_of_that_language() {
    let (english, german) = ([ENGLISH; 4].join(" "), format!("Die Verträge {GERMAN}"));
    assert_eq!(finds("", &[&english, &english, &german], "Vertrag"), [&german]);
}

#[test]
fn a_hit_shows_the_stretch_of_a_long_line_that_matches() {
    let text = format!("stone\n{} rare stone {}", "å ".repeat(400), "ø ".repeat(400));
    let bundle = Bundle::read(folder(&[("a.md", &*text), ("b.md", "stone")]).path()).unwrap();
    let lines = bundle.concepts().query("rare stones").lines(bundle.concepts().at(0));
    let [(2, long), (1, short)] = &lines[..] else { panic!("{lines:?}") };
    assert!(long.starts_with("...") && long.contains("rare stone") && long.len() < 310);
    assert_eq!(short, "stone");
}
