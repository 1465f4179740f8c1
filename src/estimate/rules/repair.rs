//! Quote repair: a slightly wrong quote gives way to the one sentence that it plainly meant.

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::meaning::{same_negations, same_numbers};
use super::quote::{ELISION, Flaw, Quotable, Quote, SOURCES, normalized, quotes_in};
use super::text::{edits_to_stretch, sentences};
use crate::table::row;

/// How plain it must be which sentence a quote meant.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Plainness {
    /// The least similarity between the quote and the sentence's best-matching stretch.
    pub similarity: f64,
    /// The least lead over the next sentence.
    pub lead: f64,
}

impl Default for Plainness {
    fn default() -> Self {
        Self { similarity: 0.8, lead: 0.1 }
    }
}

row! {
    /// One quote and what takes its place.
    #[derive(Serialize)]
    pub struct Repair {
        /// Where in the answer the quote is, as a JSON pointer.
        pub field: String,
        /// What the agent wrote.
        pub original: String,
        /// The sentence that took its place.
        pub repaired: String,
        /// How alike they are, from 0 to 1.
        pub similarity: f64,
    }
}

/// Makes every quote of the answer verbatim, or changes nothing and says why some quote cannot be.
pub fn repair(
    answer: &mut Value,
    sources: &Quotable,
    plain: Plainness,
) -> Result<Vec<Repair>, String> {
    let mut found = Vec::new();
    for quote in quotes_in(answer, sources) {
        let repair = match sources.flaw(quote.text) {
            None => continue,
            Some(Flaw::NotFound) => meant(&quote, sources, plain).map_err(str::to_owned),
            Some(flaw) => Err(format!("it {}", flaw.told(SOURCES))),
        };
        let repair =
            repair.map_err(|why| format!("\"{}\" cannot be repaired: {why}", quote.text))?;
        found.push((quote.place, repair));
    }
    let mut repaired = answer.clone();
    for (place, repair) in found.iter().rev() {
        if let Some(Value::String(string)) = repaired.pointer_mut(&repair.field) {
            string.replace_range(place.clone(), &repair.repaired);
        }
    }
    if quotes_in(&repaired, sources).iter().any(|quote| sources.flaw(quote.text).is_some()) {
        return Err("the sentence that was meant would not stand as a quote".to_owned());
    }
    *answer = repaired;
    Ok(found.into_iter().map(|(_, repair)| repair).collect())
}

fn meant(quote: &Quote, sources: &Quotable, plain: Plainness) -> Result<Repair, &'static str> {
    /// Keeps a similarity that is exactly on a threshold from falling short by rounding.
    const SLACK: f64 = 1e-9;
    let folded = |text: &str| normalized(&text.replace(ELISION, " ")).to_lowercase();
    let wanted = folded(quote.text);
    let length = wanted.chars().count() as f64;
    let similarity_to = |text: &str| 1.0 - edits_to_stretch(&wanted, text) as f64 / length;
    // A sentence that both documents hold is one candidate, not two close ones.
    let candidates = sources.documents().into_iter().flat_map(sentences);
    let mut ranked = candidates
        .map(|sentence| (sentence, folded(sentence)))
        .unique_by(|(_, text)| text.clone())
        .map(|(sentence, text)| (similarity_to(&text), sentence, text))
        .sorted_by(|a, b| b.0.total_cmp(&a.0));
    let (similarity, sentence, text) = ranked
        .next()
        .filter(|best| best.0 + SLACK >= plain.similarity)
        .ok_or("no sentence is close enough")?;
    if ranked.next().is_some_and(|next| similarity - next.0 + SLACK < plain.lead) {
        return Err("two sentences are about as close");
    }
    if !same_negations(&wanted, &text) {
        return Err("the closest sentence differs in a negation");
    }
    if !same_numbers(&wanted, &text) {
        return Err("the closest sentence differs in a number");
    }
    Ok(Repair {
        field: quote.field.clone(),
        original: quote.text.to_owned(),
        repaired: sentence.lines().map(str::trim).join(" "),
        similarity,
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::{Index, select, subsequence};
    use serde_json::json;

    use super::*;

    fn repaired(quotes: &[&str], spec: &str) -> Result<Vec<String>, String> {
        let drivers = quotes.iter().map(|quote| json!({"quote": quote})).collect_vec();
        let found = repair(
            &mut json!({"drivers": drivers}),
            &Quotable::new(spec, ""),
            Plainness::default(),
        );
        Ok(found?.into_iter().map(|repair| repair.repaired).collect())
    }

    fn refusal(quote: &str, spec: &str) -> String {
        repaired(&[quote], spec).unwrap_err()
    }

    #[test]
    fn the_whole_sentence_replaces_a_slightly_wrong_stretch_of_it() {
        let sentence = "On the start page, the **order list** gets a filter on status.";
        let spec = format!("# Orders\n1. {sentence}\n2. {sentence}\nNothing else changes.");
        assert_eq!(repaired(&["the orders list get a filter"], &spec).unwrap(), [sentence]);
        assert!(refusal("the customer list gains a search box", &spec).contains("close enough"));
    }

    #[test]
    fn the_similarity_threshold_is_inclusive() {
        let spec = "abcdefghijklmnopqrst";
        assert!(repaired(&["aXcdeXghiXklmXopqrst"], spec).is_ok());
        assert!(repaired(&["aXcdeXghiXklmXopqXst"], spec).is_err());
    }

    #[test]
    fn a_contraction_is_its_negation_and_a_moved_or_prefixed_one_differs() {
        let spec = "The invoice does not show the paid amount but it is stored in the ledger.";
        assert!(repaired(&[&spec.replace("does not", "doesn’t")], spec).is_ok());
        for quote in [
            spec.replace("does not show", "does show").replace("is stored", "is not stored"),
            spec.replace("paid", "unpaid"),
        ] {
            assert!(refusal(&quote, spec).contains("negation"), "{quote}");
        }
    }

    #[test]
    fn a_negation_belongs_to_its_own_clause() {
        let spec = "Guests do not see the archive, and staff do see the whole order history.";
        for quote in [
            "Guests do see the archive, and staff do not see the whole order history",
            "and staff do not see the whole order history",
        ] {
            assert!(refusal(quote, spec).contains("negation"), "{quote}");
        }
        assert!(repaired(&["Guests don't se the archive, and staff"], spec).is_ok());
    }

    #[test]
    fn opposites_and_spelled_numbers_are_no_typos() {
        for (ours, theirs, why) in [
            ("enabled", "disabled", "negation"),
            ("excluded", "included", "negation"),
            ("1500", "15000", "number"),
            ("tjugofem", "tjugosex", "number"),
            ("fourth", "fifth", "number"),
        ] {
            let said = |word| format!("The link is {word} for every customer in the shop.");
            assert!(refusal(&said(ours), &said(theirs)).contains(why), "{ours}");
        }
    }

    #[test]
    fn a_wrapped_sentence_is_one_sentence() {
        let spec = "Orders are never\r\n  removed from the archive of the shop.";
        let whole = "Orders are never removed from the archive of the shop.";
        assert_eq!(repaired(&["Orders are never removd from the archive"], spec).unwrap(), [whole]);
        assert!(refusal("are removed from the archive of the shop", spec).contains("negation"));
    }

    const WORDS: [&str; 14] = [
        "customer",
        "invoice",
        "exports",
        "warehouse",
        "nightly",
        "basket",
        "påminnelse",
        "visas",
        "leverans",
        "report",
        "filter",
        "kvittering",
        "shipping",
        "account",
    ];
    const NEGATIONS: [&str; 10] =
        ["not", "never", "no", "doesn't", "can’t", "inte", "aldrig", "ej", "ikke", "uten"];
    const NUMBERS: [&str; 8] = ["3", "30", "3.5", "-3", "2024", "four", "två", "åtte"];

    fn sentence() -> impl Strategy<Value = Vec<&'static str>> {
        subsequence(&WORDS[..], 8..12).prop_shuffle()
    }

    fn with(words: &[&str], at: Index, extra: &str) -> String {
        let mut words = words.to_vec();
        words.insert(at.index(words.len()), extra);
        words.into_iter().filter(|word| !word.is_empty()).join(" ")
    }

    fn with_typo(text: &str) -> String {
        format!("{text}q")
    }

    proptest! {
        #![proptest_config(crate::seeded(96))]

        #[test]
        fn a_typo_is_repaired_but_never_a_negation_or_a_number(
            words in sentence(),
            at: Index,
            ours in select([&NEGATIONS[..], &NUMBERS].concat()),
            theirs in select(&["", "7", "without", "varken"][..]),
        ) {
            let (ours, theirs) = (with(&words, at, ours), with(&words, at, theirs));
            prop_assert_eq!(repaired(&[&with_typo(&ours)], &ours), Ok(vec![ours.clone()]));
            prop_assert!(repaired(&[&with_typo(&ours)], &theirs).is_err());
            prop_assert!(repaired(&[&with_typo(&theirs)], &ours).is_err());
        }

        #[test]
        fn repair_never_picks_between_two_close_sentences(words in sentence(), at: Index) {
            let (one, other) = (with(&words, at, "red"), with(&words, at, "old"));
            let refusal = refusal(&with_typo(&one), &format!("{one}\n{other}"));
            prop_assert!(refusal.contains("about as close"), "{refusal}");
        }

        #[test]
        fn repair_is_all_or_nothing(words in sentence(), at: Index) {
            let spec = words.join(" ");
            let typo = with_typo(&spec);
            let mut quotes = vec![typo.as_str(), spec.as_str(), typo.as_str()];
            prop_assert_eq!(repaired(&quotes, &spec).map(|repairs| repairs.len()), Ok(2));
            quotes.insert(at.index(4), "Something that nobody ever wrote down");
            prop_assert!(repaired(&quotes, &spec).is_err());
        }
    }
}
