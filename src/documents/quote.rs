//! Whether a quote is verbatim in a document.

use std::borrow::Cow;
use std::ops::Range;

use itertools::Itertools;
use unicode_normalization::{UnicodeNormalization, is_nfc};

pub(crate) const MIN_CHARS: usize = 15;
pub(crate) const ELISION: &str = "[...]";
const PLAIN_NOT: &str = "not cannot dont doesnt didnt isnt arent wasnt werent cant couldnt wont \
    wouldnt shouldnt mustnt hasnt havent hadnt";
const NEGATIONS: &str = "no non never none nor neither nothing nobody nowhere without \
    inte ej icke ingen inget inga ingenting ingenstans aldrig utan varken nej \
    ikke ikkje intet aldri uten verken hverken nei";

/// Why a quote does not hold.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Flaw {
    TooShort,
    ElidesNegation,
    NotFound,
}

impl Flaw {
    /// The rest of a sentence about the quote, in which `sources` names the documents.
    pub(crate) fn told(self, sources: &str) -> String {
        match self {
            Self::TooShort => format!("is shorter than {MIN_CHARS} characters"),
            Self::ElidesNegation => "leaves out a negation".to_owned(),
            Self::NotFound => format!("is not verbatim in {sources}"),
        }
    }
}

/// What is wrong with a quote from one of the `documents`, if anything. `plain` gives them [`normalized`].
pub(crate) fn flaw<P: AsRef<[String]>>(
    quote: &str,
    documents: &[&str],
    plain: impl FnOnce() -> P,
) -> Option<Flaw> {
    // Most quotes are exact copies, and those spare normalising anything.
    let is_long = quote.bytes().filter(u8::is_ascii_alphanumeric).count() >= MIN_CHARS;
    if is_long && documents.iter().any(|document| document.contains(quote)) {
        return None;
    }
    let quote = normalized(quote);
    let pieces = quote.split(ELISION).map(str::trim).filter(|p| !p.is_empty()).collect_vec();
    if pieces.iter().map(|piece| piece.chars().count()).sum::<usize>() < MIN_CHARS {
        return Some(Flaw::TooShort);
    }
    let plain = plain();
    let holding = plain.as_ref().iter().filter(|text| lies_in(&pieces, text, &[])).collect_vec();
    if holding.is_empty() {
        return Some(Flaw::NotFound);
    }
    let is_faithful = |text: &&String| {
        let negations = words(text).filter_map(|(place, word)| negation(word).and(Some(place)));
        pieces.len() == 1 || lies_in(&pieces, text, &negations.collect_vec())
    };
    (!holding.iter().any(is_faithful)).then_some(Flaw::ElidesNegation)
}

/// The form in which texts are compared: NFC, no emphasis marks, single spaces.
pub(crate) fn normalized(text: &str) -> String {
    nfc(text).replace(['*', '_', '`'], "").replace("[…]", ELISION).split_whitespace().join(" ")
}

/// The text with its accents composed.
pub(super) fn nfc(text: &str) -> Cow<'_, str> {
    if is_nfc(text) { text.into() } else { text.nfc().collect() }
}

/// Whether the pieces stand in `text` in order, with none of the `kept` places touching a gap.
fn lies_in(pieces: &[&str], text: &str, kept: &[Range<usize>]) -> bool {
    let end = |(start, piece): (usize, &str)| start + piece.len();
    let mut ends = text.match_indices(pieces[0]).map(end).collect_vec();
    for piece in &pieces[1..] {
        // The shortest gap before a match is the one least likely to hold anything.
        let follows = |&(start, _): &(usize, &str)| {
            let gap_start = ends[..ends.partition_point(|end| *end <= start)].last();
            gap_start.is_some_and(|from| !kept.iter().any(|k| k.start < start && *from < k.end))
        };
        ends = text.match_indices(piece).filter(follows).map(end).collect();
    }
    !ends.is_empty()
}

/// The negation that a word is, with every contraction read as `not`.
pub(crate) fn negation(word: &str) -> Option<&'static str> {
    let word = word.to_lowercase();
    if word.ends_with("n't") || word.ends_with("n’t") || PLAIN_NOT.split(' ').contains(&&*word) {
        return Some("not");
    }
    NEGATIONS.split(' ').find(|negation| *negation == word)
}

/// The words with their places. An apostrophe between letters belongs to its word.
pub(crate) fn words(text: &str) -> impl Iterator<Item = (Range<usize>, &str)> {
    const APOSTROPHES: [char; 2] = ['\'', '’'];
    text.split(|c: char| !c.is_alphanumeric() && !APOSTROPHES.contains(&c))
        .map(|word| word.trim_matches(APOSTROPHES))
        .filter(|word| !word.is_empty())
        .map(move |word| (place_in(text, word), word))
}

/// Where in `text` one of its own slices lies.
pub(crate) fn place_in(text: &str, slice: &str) -> Range<usize> {
    let start = slice.as_ptr().addr() - text.as_ptr().addr();
    start..start + slice.len()
}
