//! The small words that turn a sentence's meaning: negations and numbers, in English, Swedish and Norwegian.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use super::text::{cue, words};

const PLAIN_NOT: &str = "not cannot dont doesnt didnt isnt arent wasnt werent cant couldnt wont \
    wouldnt shouldnt mustnt hasnt havent hadnt";
const NEGATIONS: &str = "no non never none nor neither nothing nobody nowhere without \
    inte ej icke ingen inget inga ingenting ingenstans aldrig utan varken nej \
    ikke ikkje intet aldri uten verken hverken nei";
const NEGATING_PREFIXES: [&str; 8] = ["un", "non", "in", "im", "dis", "de", "o", "u"];
const NUMBER_WORDS: &str = "zero one two three four five six seven eight nine ten eleven twelve \
    thirteen fourteen fifteen sixteen seventeen eighteen nineteen twenty thirty forty fifty sixty \
    seventy eighty ninety hundred thousand million billion once twice half first second third \
    noll två tre fyra fem sex sju åtta nio tio elva tolv tretton fjorton femton sexton sjutton arton \
    nitton tjugo trettio fyrtio femtio sextio sjuttio åttio nittio hundra tusen miljon första tredje \
    fire seks syv åtte ni ti elleve tjue tretti førti femti seksti hundre første";

/// The negation that a word is, with every contraction read as `not`.
pub(crate) fn negation(word: &str) -> Option<&'static str> {
    let word = word.to_lowercase();
    if word.ends_with("n't") || word.ends_with("n’t") || PLAIN_NOT.split(' ').contains(&&*word) {
        return Some("not");
    }
    NEGATIONS.split(' ').find(|negation| *negation == word)
}

/// Whether two lower-case texts negate the same things.
pub(crate) fn same_negations(a: &str, b: &str) -> bool {
    negated(a) == negated(b) && !negates_by_prefix(a, b) && !negates_by_prefix(b, a)
}

/// Each negation with the start of the word after it, so that a negation which moved is a difference.
fn negated(text: &str) -> Vec<(&'static str, String)> {
    let words = words(text).map(|(_, word)| word).chain([""]);
    let with_next =
        |(word, next): (&str, &str)| Some((negation(word)?, next.chars().take(2).collect()));
    words.tuple_windows().filter_map(with_next).collect()
}

/// Whether `a` has a word like `unpaid` where `b` has `paid`.
fn negates_by_prefix(a: &str, b: &str) -> bool {
    let count = |text, wanted: &str| words(text).filter(|(_, word)| *word == wanted).count();
    words(a).filter(|(_, word)| count(a, word) > count(b, word)).any(|(_, word)| {
        let mut stems = NEGATING_PREFIXES.iter().filter_map(|prefix| word.strip_prefix(prefix));
        stems.any(|stem| stem.len() > 2 && count(b, stem) > count(a, stem))
    })
}

/// Whether two lower-case texts hold the same numbers in the same order.
pub(crate) fn same_numbers(a: &str, b: &str) -> bool {
    static FIGURE: LazyLock<Regex> = LazyLock::new(|| cue(r"-?\d+([.,:]\d+)*"));
    let figures = |text| FIGURE.find_iter(text).map(|figure| figure.as_str());
    let spelled = |text| {
        words(text).map(|(_, word)| word).filter(|word| NUMBER_WORDS.split(' ').contains(word))
    };
    figures(a).eq(figures(b)) && spelled(a).eq(spelled(b))
}
