//! What must not reach a customer: the protocol's own vocabulary, and a reviewer's ruling.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use super::documents::split_rulings;
use super::quote::{MIN_CHARS, Quotable, normalized};
use super::scale::Scale;
use super::text::{cue, sentences, words};

/// So many words of a ruling in a row repeat it.
const RUN_OF_WORDS: usize = 6;

static INTERNAL: LazyLock<Regex> = LazyLock::new(|| {
    cue(concat!(
        r"\b(anchors?|brackets?|story.?points?|[0-9][0-9.,]* points?|score (is|of) [0-9]+|",
        r"base.class|double.run|classified as (tiny|small|medium|large|quote)|",
        r"rulings?|reference tasks?|back_to_spec|input_missing|over_scale|[SB][123]|",
        r"ankar(et?|en|na)|basklass(en)?|poäng(en)?|dubbelkörning(en)?|",
        r"(?-i:TINY|SMALL|MEDIUM|LARGE|OFFERT|POANG|DELA_UPP|OVER_SKALAN|KONCEPT|DIAGNOS|",
        r"TILLBAKA_TILL_SPEC|INPUT_SAKNAS|ESKALERA))\b",
    ))
});

/// Every way in which a text gives away what is internal.
pub(super) fn leaks(text: &str, sources: &Quotable, scale: &Scale) -> Vec<String> {
    let [spec, impact] = sources.documents();
    let (analysis, rulings) = split_rulings(impact);
    // A word that the documents use is the job's own, such as `A4` for paper or `S3` for storage.
    let is_own = |term| uses(spec, term) || uses(analysis, term);
    let foreign = terms(text, scale).unique().filter(|&term| !is_own(term));
    let mut leaks = foreign
        .map(|term| format!("customer text must not use the internal term \"{term}\""))
        .collect_vec();
    if sentences(rulings).any(|ruled| repeats(text, ruled, spec)) {
        leaks.push("customer text must not repeat the reviewer's ruling".to_owned());
    }
    leaks
}

/// The protocol's words and the scale's anchor ids in a text.
fn terms<'a>(text: &'a str, scale: &Scale) -> impl Iterator<Item = &'a str> {
    let is_anchor = |word: &&str| {
        word.contains(|c: char| c.is_ascii_digit())
            && word.contains(char::is_alphabetic)
            && scale.position(word).is_some()
    };
    let anchors = words(text).map(|(_, word)| word).filter(is_anchor);
    INTERNAL.find_iter(text).map(|found| found.as_str()).chain(anchors)
}

/// A word counts inside a longer one, as `poäng` in `bonuspoäng`. A code such as `A1` does not.
fn uses(document: &str, term: &str) -> bool {
    if term.contains(char::is_lowercase) {
        document.to_lowercase().contains(&term.to_lowercase())
    } else {
        words(document).any(|(_, word)| word == term)
    }
}

/// Whether `text` has a sentence of a ruling, or a run of its words, that the spec does not have.
fn repeats(text: &str, ruled: &str, spec: &str) -> bool {
    let folded = |text| words(&normalized(text).to_lowercase()).map(|(_, word)| word).join(" ");
    let [text, ruled, spec] = [text, ruled, spec].map(folded);
    let ruled = ruled.split(' ').collect_vec();
    let mut runs = ruled.windows(RUN_OF_WORDS.min(ruled.len())).map(|run| run.join(" "));
    runs.any(|run| run.chars().count() >= MIN_CHARS && text.contains(&run) && !spec.contains(&run))
}
