//! The small words that turn a sentence's meaning: negations and numbers, in English, Swedish and Norwegian.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use super::text::{cue, edits_to_stretch, words};
use crate::documents::quote::negation;

const NEGATING_PREFIXES: [&str; 9] = ["un", "non", "in", "im", "ir", "dis", "de", "o", "u"];
/// Prefixes that make opposites of one stem, as in `enabled` and `disabled`.
const OPPOSED_PREFIXES: [(&str, &str); 6] =
    [("dis", "en"), ("de", "en"), ("de", "in"), ("ex", "in"), ("eks", "in"), ("av", "på")];
const NUMBER_WORDS: &str = "zero one two three four five six seven eight nine ten eleven twelve \
    thirteen fourteen fifteen sixteen seventeen eighteen nineteen twenty thirty forty fifty sixty \
    seventy eighty ninety hundred thousand million billion once twice half first second third \
    fourth fifth sixth seventh eighth ninth tenth \
    noll ett två tre fyra fem sex sju åtta nio tio elva tolv tretton fjorton femton sexton sjutton \
    arton nitton tjugo trettio fyrtio femtio sextio sjuttio åttio nittio hundra tusen miljon \
    miljoner halv första andra tredje fjärde femte sjätte \
    fire seks syv åtte ni ti elleve tretten fjorten femten seksten sytten atten nitten tjue tretti \
    førti femti seksti sytti åtti nitti hundre første fjerde";

/// Whether a lower-case quote negates the same things as the sentence that it resembles.
pub(crate) fn same_negations(quote: &str, sentence: &str) -> bool {
    let negations = |text| words(text).filter_map(|(_, word)| negation(word));
    negations(quote).eq(negations(sentence))
        && negations_line_up(quote, sentence)
        && !opposes_by_prefix(quote, sentence)
        && !opposes_by_prefix(sentence, quote)
}

/// Negations that stand at the same places in both texts cost no edits, however long they are written.
fn negations_line_up(quote: &str, sentence: &str) -> bool {
    let edits = |mark: &str| {
        let marked = |text| {
            words(text)
                .map(|(_, word)| if negation(word).is_some() { mark } else { word })
                .join(" ")
        };
        edits_to_stretch(&marked(quote), &marked(sentence))
    };
    edits(&"¬".repeat(40)) <= edits("¬")
}

/// Whether `a` has a word like `unpaid` or `disabled` where `b` has `paid` or `enabled`.
fn opposes_by_prefix(a: &str, b: &str) -> bool {
    let count = |text, wanted: &str| words(text).filter(|(_, word)| *word == wanted).count();
    let prefixes = NEGATING_PREFIXES.iter().map(|prefix| (*prefix, "")).chain(OPPOSED_PREFIXES);
    let mut own = words(a).filter(|(_, word)| count(a, word) > count(b, word));
    own.any(|(_, word)| {
        let opposite =
            |(ours, theirs): (&str, &str)| Some([theirs, word.strip_prefix(ours)?].concat());
        let mut opposites = prefixes.clone().filter_map(opposite);
        opposites.any(|word| word.len() > 2 && count(b, &word) > count(a, &word))
    })
}

/// Whether two lower-case texts hold the same numbers in the same order.
pub(crate) fn same_numbers(a: &str, b: &str) -> bool {
    static FIGURE: LazyLock<Regex> = LazyLock::new(|| cue(r"-?\d+([.,:]\d+)*"));
    // Swedish and Norwegian write `tjugofem` as one word.
    static SPELLED: LazyLock<Regex> =
        LazyLock::new(|| cue(&format!("^({})+$", NUMBER_WORDS.replace(' ', "|"))));
    let figures = |text| FIGURE.find_iter(text).map(|figure| figure.as_str());
    // On its own, `ett` is nearly always the article.
    let is_number = |word: &&str| *word != "ett" && SPELLED.is_match(word);
    let spelled = |text| words(text).map(|(_, word)| word).filter(is_number);
    figures(a).eq(figures(b)) && spelled(a).eq(spelled(b))
}
