//! A word of a question, and which words of a text count as that word.

use itertools::Itertools;

use super::language::{Language, lower, without_umlauts};

/// A shorter stem is in no compound, and less than this on either side of one is no word.
const SHORTEST_PART: usize = 3;
/// From this many letters, a stem at either end of a word is seldom there by chance.
const SURE_AT_AN_END: usize = 4;
/// From this many, it is seldom anywhere by chance.
const SURE_ANYWHERE: usize = 6;

/// How a word of a text is related to a term. The number is its weight.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Kinship {
    /// The term is a part of it: `stål` in `stålkonstruksjoner`, or `total` in `cartTotal`.
    Compound = 1,
    /// It is the term, in some inflection.
    Inflection = 2,
}

/// A word, as its stem in each language of the documents.
#[derive(Debug)]
pub(super) struct Term {
    stems: Vec<(Language, String)>,
}

impl Term {
    pub fn new(word: &str, languages: &[Language]) -> Self {
        let word = lower(word);
        Self { stems: languages.iter().map(|&it| (it, it.stem(&word).into_owned())).collect() }
    }

    /// What is the same for all words that find the same.
    pub fn name(&self) -> String {
        self.stems.iter().map(|(_, stem)| stem).join(" ")
    }

    /// Letters that each related word has, when it is in lower case and without umlauts.
    pub fn clue(&self) -> String {
        let letters = self.stems.iter().map(|(language, stem)| {
            let mut letters = without_umlauts(stem).into_owned();
            // An English stem may end in a letter that an inflection lacks: `studi`, `hope`, `abl`.
            if !language.forms_compounds() && stem.len() > 2 && stem.ends_with(['e', 'i', 'l']) {
                letters.pop();
            }
            letters
        });
        letters.min_by_key(String::len).unwrap_or_default()
    }

    /// `is_word` tells whether the documents have some word in lower case on its own.
    pub fn kinship(&self, spelling: &str, is_word: impl Fn(&str) -> bool) -> Option<Kinship> {
        let is_inflection =
            |word: &str| self.stems.iter().any(|(it, stem)| it.has_stem(word, stem));
        let word = lower(spelling);
        if is_inflection(&word) {
            return Some(Kinship::Inflection);
        }
        let humps = if spelling == word { Vec::new() } else { humps(spelling) };
        let is_part = (humps.len() > 1 && humps.iter().any(|hump| is_inflection(&lower(hump))))
            || self.stems.iter().any(|(it, stem)| is_part_of(stem, &word, *it, &is_word));
        is_part.then_some(Kinship::Compound)
    }
}

/// Whether `word` is a compound with `stem` in it. Where chance could have put the letters there, the rest
/// has to be a word too: `port` is in `airport`, and not in `important`.
fn is_part_of(stem: &str, word: &str, language: Language, is_word: impl Fn(&str) -> bool) -> bool {
    let letters = |text: &str| text.chars().count();
    let length = letters(stem);
    if length < SHORTEST_PART || !stem.chars().all(char::is_alphabetic) {
        return false;
    }
    let is_sure = |least| language.forms_compounds() && length >= least;
    let completes = |rest: &str| {
        letters(rest) >= SHORTEST_PART
            && (is_sure(SURE_AT_AN_END) || without_link(rest).any(&is_word))
    };
    let word = language.spell(word);
    word.match_indices(stem).any(|(at, _)| {
        is_sure(SURE_ANYWHERE)
            || (at == 0 && completes(&word[stem.len()..]))
            || (language.stem(&word[at..]) == stem && completes(&word[..at]))
    })
}

/// A part of a compound as it stands, and without an `s` or an `e` that may only link it to the next.
fn without_link(part: &str) -> impl Iterator<Item = &str> {
    let forms = [Some(part), part.strip_prefix(['s', 'e']), part.strip_suffix(['s', 'e'])];
    forms.into_iter().flatten().filter(|form| form.chars().count() >= SHORTEST_PART)
}

/// The parts of a name such as `parseHTTPHeader`.
fn humps(name: &str) -> Vec<&str> {
    let letters = name.char_indices().chain([(name.len(), ' ')]).tuple_windows();
    let starts = letters.filter_map(|((_, before), (at, letter), (_, after))| {
        (letter.is_uppercase() && (before.is_lowercase() || after.is_lowercase())).then_some(at)
    });
    let bounds = [0].into_iter().chain(starts).chain([name.len()]);
    bounds.tuple_windows().map(|(start, end)| &name[start..end]).collect()
}

/// The words that a compound is made of, if the documents have them; else none.
pub(super) fn parts(compound: &str, is_word: impl Fn(&str) -> bool) -> Vec<String> {
    let humps = humps(compound);
    if humps.len() > 1 {
        return humps.into_iter().map(String::from).collect();
    }
    let word = lower(compound);
    let is_long = |part: &&str| part.chars().count() >= SURE_AT_AN_END;
    let split = |(at, _)| {
        let (first, second) = word.split_at(at);
        let first = without_link(first).filter(is_long).find(|first| is_word(first))?;
        (is_long(&second) && is_word(second)).then(|| vec![first.to_owned(), second.to_owned()])
    };
    word.char_indices().find_map(split).unwrap_or_default()
}
