//! Words, and what English, German, Norwegian and Swedish do with them.

use std::borrow::Cow;

use itertools::Itertools;
use rust_stemmers::{Algorithm, Stemmer};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

/// English comes first.
const LANGUAGES: [Language; 4] = [
    Language {
        stemmer: Algorithm::English,
        function_words: "\
            a an and are as at be by can do does for from has have how if in is it not of on or \
            that the their there this to was we what when where which who why will with",
    },
    Language {
        stemmer: Algorithm::German,
        function_words: "\
            als am an auch auf aus bei das dass dem den der des die durch ein eine einem einen \
            einer eines es für im in ist kann mit nach nicht oder sich sind und vom von wann was \
            welche wenn wer werden wie wird zu zum zur",
    },
    Language {
        stemmer: Algorithm::Norwegian,
        function_words: "\
            at av de den det ei eller en er et etter for fra har hva hvor hvordan i ikke kan med \
            og om på seg skal som til ved vi å",
    },
    Language {
        stemmer: Algorithm::Swedish,
        function_words: "\
            att av de den det efter eller en ett från för har hur i inte kan med och om på sig \
            ska som till vad vi vid är",
    },
];

/// In bytes, with room for a combining mark.
const LONGEST_FUNCTION_WORD: usize = 8;
/// A text is taken to be in a further language once it has so many more of that language's function words.
const CLEAR_LEAD: usize = 4;

/// The rules of one language.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Language {
    stemmer: Algorithm,
    /// They tell the language, and say nothing about a subject.
    function_words: &'static str,
}

impl Language {
    /// The languages of some texts. First comes the one whose function words are commonest, which is English
    /// in a tie, and then any that one of the texts is clearly written in.
    pub fn of<'a>(texts: impl Iterator<Item = &'a str>) -> Vec<Self> {
        let uses = |text| {
            let counts = words(text).filter(|word| word.len() <= LONGEST_FUNCTION_WORD).counts();
            let uses = |list: &str| list.split(' ').filter_map(|word| counts.get(word)).sum();
            LANGUAGES.map(|language| uses(language.function_words))
        };
        let likeliest = |uses: &[usize; 4]| (0..4).rev().max_by_key(|&at| uses[at]).unwrap_or(0);
        let texts = texts.map(uses).collect_vec();
        let main = likeliest(&std::array::from_fn(|at| texts.iter().map(|uses| uses[at]).sum()));
        let others = texts.iter().filter_map(|uses| {
            Some(likeliest(uses)).filter(|&other| uses[other] >= uses[main] + CLEAR_LEAD)
        });
        [main].into_iter().chain(others.sorted()).unique().map(|at| LANGUAGES[at]).collect()
    }

    /// Whether a word says nothing about a subject. English ones never do, since questions are often asked
    /// in English whatever the documents' language.
    pub fn ignores(self, word: &str) -> bool {
        word.len() <= LONGEST_FUNCTION_WORD && {
            let word = lower(word);
            let is_listed = |list: &str| list.contains(&word) && list.split(' ').any(|w| w == word);
            is_listed(self.function_words) || is_listed(LANGUAGES[0].function_words)
        }
    }

    /// What the inflections of a word in lower case have in common.
    pub fn stem(self, word: &str) -> Cow<'_, str> {
        Stemmer::create(self.stemmer).stem(word)
    }

    /// Whether a word in lower case has this stem. Stemming is slow, and changes no first letter of a to z.
    pub fn has_stem(self, word: &str, stem: &str) -> bool {
        let first = word.bytes().next().filter(u8::is_ascii_lowercase);
        first.is_none_or(|first| stem.bytes().next() == Some(first)) && self.stem(word) == stem
    }

    /// Whether it joins words as it pleases.
    pub fn forms_compounds(self) -> bool {
        self.stemmer != Algorithm::English
    }

    /// A word in lower case, in the letters that its stem would have.
    pub fn spell(self, word: &str) -> Cow<'_, str> {
        if self.stemmer == Algorithm::German { without_umlauts(word) } else { word.into() }
    }
}

/// A word in lower case and in normal form C.
pub(super) fn lower(word: &str) -> String {
    if word.is_ascii() { word.to_ascii_lowercase() } else { word.to_lowercase().nfc().collect() }
}

/// A word in lower case, without the marks that a German plural adds.
pub(super) fn without_umlauts(word: &str) -> Cow<'_, str> {
    if word.is_ascii() {
        return word.into();
    }
    let mut plain = String::with_capacity(word.len());
    for letter in word.chars() {
        match letter {
            'ä' => plain.push('a'),
            'ö' => plain.push('o'),
            'ü' => plain.push('u'),
            'ß' => plain.push_str("ss"),
            other => plain.push(other),
        }
    }
    plain.into()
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

    fn stems(text: &str) -> Vec<String> {
        let language = Language::of([text].into_iter())[0];
        let words = words(text).filter(|word| !language.ignores(word));
        words.map(|word| language.stem(&lower(word)).into()).collect()
    }

    #[test]
    fn words_are_stemmed_in_the_language_of_the_text() {
        assert_eq!(stems("The blasting of post 21.1."), ["blast", "post", "21.1"]);
        assert_eq!(stems("Die Ma\u{308}ngel und der Mangel"), ["mangel", "mangel"]);
        assert_eq!(stems("Lampene og lamper på taket"), ["lamp", "lamp", "tak"]);
        assert_eq!(stems("LED照明"), ["led", "照", "明"]);
    }
}
