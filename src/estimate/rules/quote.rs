//! Quotes: where an answer has them, and whether they are verbatim.

use std::ops::Range;
use std::sync::OnceLock;

use itertools::Itertools;
use serde_json::Value;

use super::answer::is_swedish;
use super::text::place_in;
use crate::documents::quote::flaw;
pub(crate) use crate::documents::quote::{ELISION, Flaw, MIN_CHARS, normalized};

/// What a flaw calls the documents.
pub(crate) const SOURCES: &str = "the spec or the analysis";
const QUOTATION_MARKS: [char; 6] = ['"', '“', '”', '„', '«', '»'];
const SINGLE_MARKS: [char; 3] = ['\'', '‘', '’'];

/// The documents that an answer may quote: the spec, and the analysis if there is one.
#[derive(Debug)]
pub struct Quotable<'a> {
    documents: [&'a str; 2],
    normalized: OnceLock<[String; 2]>,
}

impl<'a> Quotable<'a> {
    /// `impact` may be empty.
    pub fn new(spec: &'a str, impact: &'a str) -> Self {
        Self { documents: [spec, impact], normalized: OnceLock::new() }
    }

    pub(crate) fn documents(&self) -> [&'a str; 2] {
        self.documents
    }

    /// What is wrong with a quote, if anything.
    pub(crate) fn flaw(&self, quote: &str) -> Option<Flaw> {
        flaw(quote, &self.documents, || {
            self.normalized.get_or_init(|| self.documents.map(normalized))
        })
    }
}

/// A quote in an answer.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Quote<'a> {
    /// The JSON pointer of the string that holds it.
    pub field: String,
    /// Its place within that string.
    pub place: Range<usize>,
    pub text: &'a str,
}

/// Every quote of an answer on either axis.
///
/// A driver has one. Evidence is free text, in which only what stands in quotation marks is a quote.
pub(crate) fn quotes_in<'a>(answer: &'a Value, sources: &Quotable) -> Vec<Quote<'a>> {
    let entries = |list: &'a Value| list.as_array().into_iter().flatten().enumerate();
    let mut quotes = Vec::new();
    let mut add = |field: String, string: &'a str, texts: Vec<&'a str>| {
        let quote = |text| Quote { field: field.clone(), place: place_in(string, text), text };
        quotes.extend(texts.into_iter().map(quote));
    };
    for (index, driver) in entries(&answer["drivers"]) {
        if let Some(string) = driver.as_str() {
            add(format!("/drivers/{index}"), string, in_driver(string, sources));
        }
        for key in ["quote", "citat"] {
            if let Some(string) = driver[key].as_str() {
                add(format!("/drivers/{index}/{key}"), string, vec![unwrapped(string)]);
            }
        }
    }
    let (list, key) =
        if is_swedish(answer) { ("fragor", "belagg") } else { ("questions", "evidence") };
    for (index, question) in entries(&answer["classification"][list]) {
        let Some(string) = question[key].as_str() else { continue };
        // In a verbatim sentence, quotation marks are the document's own.
        let mut passages = marked(string);
        passages.retain(|_| sources.flaw(string).is_some());
        add(format!("/classification/{list}/{index}/{key}"), string, passages);
    }
    quotes
}

/// The quotes of a driver that is one string. With no quotation marks, all of it is the quote.
fn in_driver<'a>(driver: &'a str, sources: &Quotable) -> Vec<&'a str> {
    // A quote may itself hold quotation marks, which then pair up wrongly.
    let outermost = enclosed(driver, &QUOTATION_MARKS);
    let mut readings = [Some(driver), outermost].into_iter().flatten();
    if let Some(verbatim) = readings.find(|text| sources.flaw(text).is_none()) {
        return vec![verbatim];
    }
    let is_paired = |passage: &&str| passage.trim() == *passage;
    match marked(driver) {
        passages if !passages.is_empty() && passages.iter().all(is_paired) => passages,
        _ => vec![outermost.or_else(|| enclosed(driver, &SINGLE_MARKS)).unwrap_or(driver)],
    }
}

/// What lies between the first mark that opens a word and the last mark.
fn enclosed<'a>(text: &'a str, marks: &[char]) -> Option<&'a str> {
    let opens = |(at, _): &(usize, &str)| !text[..*at].ends_with(char::is_alphanumeric);
    let (at, mark) = text.match_indices(marks).find(opens)?;
    Some(text[at + mark.len()..].rsplit_once(marks)?.0)
}

/// The passages in quotation marks. A short one is a label, such as the name of a button.
fn marked(text: &str) -> Vec<&str> {
    let passages = text.split(QUOTATION_MARKS).skip(1).tuples().map(|(inside, _)| inside);
    passages.filter(|passage| passage.chars().count() >= MIN_CHARS).collect()
}

/// A quote without the quotation marks that enclose all of it.
pub(super) fn unwrapped(quote: &str) -> &str {
    let inside = quote.strip_prefix(QUOTATION_MARKS).and_then(|q| q.strip_suffix(QUOTATION_MARKS));
    inside.unwrap_or(quote)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const SPEC: &str = "The **order list** gets a\n  filter on status. Guests cannot see the \
        archive of orders. Kassan visar inte fraktpriset på sidan.";
    const IMPACT: &str = "The export doesn't change its columns.";

    fn flaw(quote: &str) -> Option<Flaw> {
        Quotable::new(SPEC, IMPACT).flaw(quote)
    }

    #[test]
    fn verbatim_overlooks_emphasis_white_space_and_composition_but_nothing_else() {
        assert_eq!(flaw("The order list gets a filter"), None);
        assert_eq!(flaw("fraktpriset pa\u{30a} sidan"), None);
        assert_eq!(flaw("the order list gets a filter"), Some(Flaw::NotFound));
    }

    #[test]
    fn a_quote_has_fifteen_characters_and_one_document() {
        assert_eq!(flaw("ilter on status"), None);
        assert_eq!(flaw("lter on status"), Some(Flaw::TooShort));
        assert_eq!(flaw("The [...] status"), Some(Flaw::TooShort));
        assert_eq!(flaw("på sidan. [...] The export"), Some(Flaw::NotFound));
    }

    #[test]
    fn an_elision_keeps_the_order_and_every_negation() {
        assert_eq!(flaw("The order list [...] on status"), None);
        assert_eq!(flaw("Guests cannot […] archive of orders"), None);
        assert_eq!(flaw("on status [...] The order list"), Some(Flaw::NotFound));
        for quote in [
            "Guests can[...] see the archive",
            "Kassan visar [...] fraktpriset",
            "The export does[...] change its columns",
        ] {
            assert_eq!(flaw(quote), Some(Flaw::ElidesNegation), "{quote}");
        }
    }

    #[test]
    fn quotes_are_found_in_every_form_of_driver_and_in_evidence() {
        let answer = json!({
            "drivers": [{"quote": "“a”"}, {"citat": "b"}, "Nytt filter: ”a filter on status” i \"Order\""],
            "classification": {"questions": [
                {"answer": "yes", "evidence": "c"},
                {"answer": "no", "evidence": "Nothing of the kind is mentioned."},
                {"answer": "no", "evidence": "It says \"the archive of orders\"."},
            ]},
        });
        let quotes = quotes_in(&answer, &Quotable::new(SPEC, ""));
        let texts = quotes.iter().map(|quote| quote.text).collect_vec();
        assert_eq!(texts, ["a", "b", "a filter on status", "the archive of orders"]);
    }

    #[test]
    fn a_drivers_quote_may_hold_quotation_marks_or_stand_in_single_ones() {
        let spec = "The \"Save all\" button is moved. The shop's logo stays.";
        for (driver, quote) in [
            ("Flytt: \"The \"Save all\" button\"", "The \"Save all\" button"),
            ("\"A \"Buy\" button is moved.\"", "A \"Buy\" button is moved."),
            ("It's kept: 'The shop's logo stays'", "The shop's logo stays"),
            ("Kept: ‘The logo is invented’", "The logo is invented"),
        ] {
            assert_eq!(in_driver(driver, &Quotable::new(spec, "")), [quote]);
        }
    }
}
