//! Words and sentences of plain or Markdown text.

use std::borrow::Cow;
use std::sync::LazyLock;

use itertools::Itertools;
use regex::{Regex, RegexSet};

pub(crate) use crate::documents::quote::{place_in, words};

/// Compiles a pattern that ignores letter case. `\b` in it is the ASCII word boundary, which keeps
/// the search on the fast automaton when a text holds other letters.
pub(crate) fn cue(pattern: &str) -> Regex {
    Regex::new(&spelt_out(pattern)).expect("the pattern is a valid constant")
}

/// Several [`cue`]s, which one pass over a text looks for.
pub(crate) fn cues<'a>(patterns: impl IntoIterator<Item = &'a str>) -> RegexSet {
    RegexSet::new(patterns.into_iter().map(spelt_out)).expect("the patterns are valid constants")
}

fn spelt_out(pattern: &str) -> String {
    format!("(?i){}", pattern.replace(r"\b", r"(?-u:\b)"))
}

/// The sentences, without the marks that open a heading, a quotation or a list entry.
pub(crate) fn sentences(text: &str) -> impl Iterator<Item = &str> {
    unwrapped_lines(text).flat_map(|line| {
        let mut rest = without_marker(line);
        std::iter::from_fn(move || {
            let (sentence, after) = rest.split_at(sentence_end(rest));
            rest = after.trim_start();
            (!sentence.is_empty()).then_some(sentence)
        })
    })
}

/// The lines, each with those that go on in lower case because an editor wrapped it.
fn unwrapped_lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().coalesce(move |line, next| {
        let is_lower = |line: &str| line.trim_start().starts_with(char::is_lowercase);
        let has_begun = !line.trim().is_empty() && !line.starts_with('#') && !is_lower(line);
        if has_begun && !line.trim_end().ends_with(['.', '!', '?']) && is_lower(next) {
            Ok(&text[place_in(text, line).start..place_in(text, next).end])
        } else {
            Err((line, next))
        }
    })
}

fn sentence_end(line: &str) -> usize {
    const ABBREVIATIONS: [&str; 5] = ["e.g.", "i.e.", "t.ex.", "bl.a.", "f.eks."];
    let ends_here = |end: &usize| {
        let after = &line[*end..];
        after.starts_with(char::is_whitespace)
            && !after.trim_start().starts_with(char::is_lowercase)
            && !ABBREVIATIONS.iter().any(|short| line[..*end].ends_with(short))
    };
    let stops = memchr::memchr3_iter(b'.', b'!', b'?', line.as_bytes());
    stops.map(|at| at + 1).find(ends_here).unwrap_or(line.len())
}

/// A line without its list, heading or quotation marker.
pub(crate) fn without_marker(line: &str) -> &str {
    let line = line.trim();
    let is_marker = |first: &str| first.chars().all(|c| "#>-*+•".contains(c));
    match line.split_once(' ') {
        Some((first, rest)) if is_marker(first) || is_numbered(line) => rest.trim_start(),
        _ => line,
    }
}

/// Whether a line opens like `1. ` or `2) `.
pub(crate) fn is_numbered(line: &str) -> bool {
    let rest = line.trim_start_matches(|c: char| c.is_ascii_digit());
    (1..=2).contains(&(line.len() - rest.len()))
        && (rest.starts_with(". ") || rest.starts_with(") "))
}

/// The words, with one space between them.
pub(crate) fn single_spaced(text: &str) -> Cow<'_, str> {
    static ODD_SPACE: LazyLock<Regex> = LazyLock::new(|| cue(r"\s{2,}|[\s--\x20]"));
    ODD_SPACE.replace_all(text.trim(), " ")
}

/// At most `chars` characters, ending with a whole word where there is one.
pub(crate) fn clip(text: &str, chars: usize) -> &str {
    match text.char_indices().nth(chars) {
        Some((end, _)) => text[..end].rsplit_once(' ').map_or(&text[..end], |(words, _)| words),
        None => text,
    }
}

/// The fewest edits that turn `quote` into some stretch of `sentence`.
pub(crate) fn edits_to_stretch(quote: &str, sentence: &str) -> usize {
    let quote = quote.chars().collect_vec();
    // `edits[i]` is the distance from the quote's first `i + 1` characters to the best stretch that ends here.
    let mut edits = (1..=quote.len()).collect_vec();
    let mut fewest = quote.len();
    for letter in sentence.chars() {
        let (mut diagonal, mut above) = (0, 0);
        for (wanted, cell) in quote.iter().zip(&mut edits) {
            above = (diagonal + usize::from(*wanted != letter)).min(above + 1).min(*cell + 1);
            diagonal = std::mem::replace(cell, above);
        }
        fewest = fewest.min(above);
    }
    fewest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sentences_end_at_stops_and_lines_but_not_inside_numbers_or_abbreviations() {
        let text = "## Done\n\n1. It shows 2.5 kg, e.g. Here. Åter är det så!\r\n- Last";
        let expected = ["Done", "It shows 2.5 kg, e.g. Here.", "Åter är det så!", "Last"];
        assert_eq!(sentences(text).collect::<Vec<_>>(), expected);
    }

    #[test]
    fn any_white_space_becomes_one_space() {
        assert_eq!(single_spaced(" a b  c\nd\u{a0}e \t\u{2028}f\r\n"), "a b c d e f");
    }

    #[test]
    fn clipping_keeps_whole_words_and_characters() {
        assert_eq!(
            [clip("på väg hem", 8), clip("åäö", 2), clip("a b", 3)],
            ["på väg", "åä", "a b"]
        );
    }
}
