//! Turns text into the terms that are ranked: words in lower case, stemmed, without the commonest.

use rust_stemmers::{Algorithm, Stemmer};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

/// Each language's function words. They tell the language, and say nothing about a subject.
const LANGUAGES: [(Algorithm, &str); 4] = [
    (
        Algorithm::English,
        "a an and are as at be by can do does for from has have how if in is it not of on or that \
         the their there this to was we what when where which who why will with",
    ),
    (
        Algorithm::German,
        "als am an auch auf aus bei das dass dem den der des die durch ein eine einem einen einer \
         eines es für im in ist kann mit nach nicht oder sich sind und vom von wann was welche wenn \
         wer werden wie wird zu zum zur",
    ),
    (
        Algorithm::Norwegian,
        "at av de den det ei eller en er et etter for fra har hva hvor hvordan i ikke kan med og om \
         på seg skal som til ved vi å",
    ),
    (
        Algorithm::Swedish,
        "att av de den det efter eller en ett från för har hur i inte kan med och om på sig ska som \
         till vad vi vid är",
    ),
];

/// The rules of one language.
#[derive(Debug, Clone, Copy)]
pub(super) struct Language {
    stemmer: Algorithm,
    function_words: &'static str,
}

impl Language {
    /// The language whose function words are commonest in `sample`; English in a tie.
    pub fn of<'a>(sample: impl Iterator<Item = &'a str>) -> Self {
        let counts = itertools::Itertools::counts(sample.flat_map(words));
        let uses = |list: &str| list.split(' ').filter_map(|word| counts.get(word)).sum::<usize>();
        let likeliest = LANGUAGES.into_iter().rev().max_by_key(|(_, list)| uses(list));
        let (stemmer, function_words) = likeliest.unwrap_or(LANGUAGES[0]);
        Self { stemmer, function_words }
    }

    /// The term for a word, unless it is a function word. English ones never count, since questions
    /// are often asked in English whatever the bundle's language.
    pub fn term(self, word: &str) -> Option<String> {
        let word = if word.is_ascii() {
            word.to_ascii_lowercase()
        } else {
            word.to_lowercase().nfc().collect()
        };
        let lists = [self.function_words, LANGUAGES[0].1];
        let is_listed = |list: &&str| list.contains(&word) && list.split(' ').any(|w| w == word);
        (!lists.iter().any(is_listed)).then(|| Stemmer::create(self.stemmer).stem(&word).into())
    }
}

/// Runs of letters and digits. A code such as `21.1` is one word, and so is each character of the
/// scripts that put no space between words.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    let stands_alone = |c: char| matches!(c, '\u{3040}'..='\u{9fff}');
    let mut at = 0;
    std::iter::from_fn(move || {
        let (skipped, first) = text[at..].char_indices().find(|(_, c)| c.is_alphanumeric())?;
        let (start, bytes) = (at + skipped, text.as_bytes());
        at = start + first.len_utf8();
        while !stands_alone(first) {
            at += bytes[at..].iter().take_while(|byte| byte.is_ascii_alphanumeric()).count();
            at += match (text[at..].chars().next(), &bytes[at - 1..]) {
                (_, [b'0'..=b'9', b'.', b'0'..=b'9', ..]) => 1,
                (Some(c), _) if c.is_ascii() || stands_alone(c) => break,
                (Some(c), _) if c.is_alphanumeric() || is_combining_mark(c) => c.len_utf8(),
                _ => break,
            };
        }
        Some(&text[start..at])
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn terms(text: &str) -> Vec<String> {
        let language = Language::of([text].into_iter());
        words(text).filter_map(|word| language.term(word)).collect()
    }

    #[test]
    fn words_are_stemmed_in_the_language_of_the_text() {
        assert_eq!(terms("The blasting of post 21.1."), ["blast", "post", "21.1"]);
        assert_eq!(terms("Die Ma\u{308}ngel und der Mangel"), ["mangel", "mangel"]);
        assert_eq!(terms("Lampene og lamper på taket"), ["lamp", "lamp", "tak"]);
        assert_eq!(terms("LED照明"), ["led", "照", "明"]);
    }
}
