//! Sentences, words and decoration.

use std::ops::Range;

use itertools::Itertools;
use unicode_normalization::UnicodeNormalization;

/// A regular expression that is compiled when it is first used.
macro_rules! pattern {
    ($($part:expr),+ $(,)?) => {{
        static PATTERN: ::std::sync::LazyLock<::regex::Regex> = ::std::sync::LazyLock::new(|| {
            $crate::score::read::text::compiled(concat!($($part),+))
        });
        &*PATTERN
    }};
}
pub(super) use pattern;

/// Compiles one of the reader's own patterns. Word boundaries are ASCII's, which are far faster.
pub fn compiled(pattern: &str) -> regex::Regex {
    regex::Regex::new(&pattern.replace(r"\b", r"(?-u:\b)")).expect("the pattern is valid")
}

/// What follows the reasoning that some models put first. Reasoning that never ends leaves nothing.
pub fn after_thinking(reply: &str) -> &str {
    let end = pattern!("</(?:think|thinking|reasoning)>").find_iter(reply).last();
    let rest = reply[end.map_or(0, |end| end.end())..].trim();
    if pattern!("^<(?:think|thinking|reasoning)>").is_match(rest) { "" } else { rest }
}

const WRAPPERS: [(&str, &str); 21] = [
    ("```", "```"),
    ("`", "`"),
    ("*", "*"),
    ("_", "_"),
    ("\"", "\""),
    ("'", "'"),
    ("“", "”"),
    ("„", "“"),
    ("”", "”"),
    ("‘", "’"),
    ("«", "»"),
    ("「", "」"),
    ("$", "$"),
    (r"\(", r"\)"),
    (r"\[", r"\]"),
    (r"\text{", "}"),
    (r"\textbf{", "}"),
    (r"\mathrm{", "}"),
    ("(", ")"),
    ("[", "]"),
    ("<", ">"),
];

/// The text without the emphasis, quotes, brackets and full stop around it.
pub fn bare(text: &str) -> &str {
    let text = text.trim();
    if text.starts_with(char::is_alphanumeric) && text.ends_with(char::is_alphanumeric) {
        return text;
    }
    let unwrapped = |text: &'_ str| -> Option<Range<usize>> {
        let around = |&(open, close): &(&str, &str)| {
            let inner = text.strip_prefix(open)?.strip_suffix(close)?;
            // In `(a) or (b)` the brackets are not around the whole, and `[ ]` is all there is.
            let is_whole = match (inner.find(open), inner.find(close)) {
                (Some(0), Some(_)) => inner.ends_with(close),
                (opened, closed) => closed.is_none() || (opened.is_some() && opened < closed),
            };
            let is_worded = open == close || inner.contains(char::is_alphanumeric);
            (is_whole && is_worded).then(|| open.len()..text.len() - close.len())
        };
        let ends = text.strip_suffix(['.', '。', '!']).or(text.strip_suffix("**"));
        let starts = text.strip_prefix("**").map(|_| 2..text.len());
        ends.map(|rest| 0..rest.len()).or(starts).or_else(|| WRAPPERS.iter().find_map(around))
    };
    let smaller =
        |text: &&'_ str| unwrapped(text).filter(|inner| !text[inner.clone()].trim().is_empty());
    let mut text = text;
    while let Some(inner) = smaller(&text) {
        text = text[inner].trim();
    }
    text
}

/// The text in small letters, composed, with straight apostrophes and single spaces.
pub fn folded(text: &str) -> String {
    let text = text.split_whitespace().join(" ").to_lowercase();
    if text.is_ascii() { text } else { text.replace('’', "'").nfc().collect() }
}

/// The sentences, of which none runs over a line break.
pub fn sentences(text: &str) -> impl Iterator<Item = &str> {
    let ends = pattern!(r#"[.!?][*"”)]*[ \t]|[\n。]"#).find_iter(text).map(|end| end.end());
    let bounds = [0].into_iter().chain(ends).chain([text.len()]).tuple_windows();
    bounds.map(|(start, end)| text[start..end].trim()).filter(|sentence| !sentence.is_empty())
}

/// A sentence up to where it starts to give reasons.
pub fn main_clause(sentence: &str) -> &str {
    let reasons = pattern!(
        r"(?i),?\s(?:because|since|given|which|as it|as the|as this|weil|denn|parce que|porque)\b",
        r"|\s[-–]\s|—|[:;]\s",
    );
    reasons.find(sentence).map_or(sentence, |reasons| &sentence[..reasons.start()])
}

/// The words that a reply opens with, up to its first reason.
pub fn opening(reply: &str) -> &str {
    let assent = pattern!(r"(?i)^\W*(?:yes|no|true|false)\W*?,").find(reply);
    let first = || main_clause(sentences(reply).next().unwrap_or_default());
    assent.map_or_else(first, |word| word.as_str().trim_end_matches(','))
}

/// What words such as `The sentiment is positive` declare, or else the words themselves.
pub fn declared(words: &str) -> &str {
    let subject = pattern!(
        r"(?i)^(?:the (?:label|category|classification|verdict|sentiment|intent)",
        r"|this (?:review|text|ticket|message)) is (?:an? )?",
    );
    subject.find(words).map_or(words, |subject| &words[subject.end()..])
}

/// Whether a long reply stops in the middle of its `last` sentence, and so concludes nothing.
pub fn breaks_off(reply: &str, last: &str, names_answer: impl Fn() -> bool) -> bool {
    let unended = last.ends_with(|c: char| c.is_alphanumeric() || c == ')');
    let is_closing_line = || last.len() == reply.len() || (last.len() <= 100 && names_answer());
    let dangles = last.ends_with([',', ':', ';', '=', '+', '-', '/', '(', '[', '{', '<']);
    reply.len() > 200 && (dangles || (unended && !is_closing_line()))
}

/// Whether a sentence says that it is the conclusion.
pub fn concludes(sentence: &str) -> bool {
    pattern!(
        r"(?i)^\W*(?:so|therefore|thus|hence|overall|ultimately|in (?:conclusion|summary|short)|daher|donc)\b",
        r"|\bI(?:'d| would| will)? (?:classify|categori[sz]e|label|choose|pick|select|say|go with)\b",
        r"|\b(?:label|category|classification|verdict|sentiment|intent) (?:is|would be|should be)\b",
    )
    .is_match(sentence)
}

/// Whether a reply takes back what it began with.
pub fn retracts(reply: &str) -> bool {
    pattern!(
        r"(?i)\b(?:wait|actually|on second thought|on reflection|correction|or maybe|or perhaps)\b"
    )
    .is_match(reply)
}

/// What stands in bold.
pub fn bold(text: &str) -> impl Iterator<Item = &str> {
    pattern!(r"\*\*[^*\n]+\*\*").find_iter(text).map(|span| span.as_str())
}

fn copula() -> &'static regex::Regex {
    pattern!(r"(?i)\s(?:is|are|was|were|ist|est)\s|^it['’]s\s|:\s")
}

/// What a reply's first and last sentences say that something is, and what they say it of.
pub fn equated(reply: &str) -> impl Iterator<Item = &str> {
    let ends = sentences(reply).next().into_iter().chain(sentences(reply).skip(1).last());
    let sides = |sentence| {
        let verbs = copula().find_iter(sentence).collect_vec();
        Some([&sentence[..verbs.first()?.start()], &sentence[verbs.last()?.end()..]])
    };
    ends.filter_map(sides).flatten()
}

/// What a reply of one sentence says that something is, or else the whole reply.
pub fn predicate(reply: &str) -> &str {
    let verb = copula().find_iter(reply).last().filter(|_| sentences(reply).count() == 1);
    verb.map_or(reply, |verb| &reply[verb.end()..])
}

/// Where the words are. Scripts without spaces get a word for each character.
pub fn words(text: &str) -> impl Iterator<Item = Range<usize>> {
    pattern!(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]|[\p{L}\p{N}\p{M}--\p{Han}--\p{Hiragana}--\p{Katakana}--\p{Thai}]+[+#]*")
        .find_iter(text)
        .map(|word| word.range())
}

/// The last `most` bytes or so of a text.
pub fn tail(text: &str, most: usize) -> &str {
    &text[text.floor_char_boundary(text.len().saturating_sub(most))..]
}

/// Whether what stands at this place is denied.
pub fn is_denied(text: &str, at: &Range<usize>) -> bool {
    let before = pattern!(
        r"(?i)(?:(?:\b(?:not|never|neither|nor|than|instead of|cannot|nicht|keine?n?|ikke|inte|pas)|n['’]t)",
        r"(?: \w+){0,3}|\b(?:whether|hard to (?:call|say|tell))(?: \w+){0,4}|\bnon?)[ \-*_(\x22']+$",
    );
    let after = pattern!(
        r"(?i)^[*)\x22']*(?: label)? (?:(?:is|would be) (?:wrong|incorrect|not (?:right|correct))",
        r"|(?:does|would)(?: not|n['’]t) (?:fit|apply))\b",
    );
    before.is_match(tail(&text[..at.start], 48)) || after.is_match(&text[at.end..])
}

/// Whether what stands at this place is one of some alternatives.
pub fn is_hedged(text: &str, at: &Range<usize>) -> bool {
    pattern!(r"(?i)\bor (?:an? )?[*(\x22']*$").is_match(tail(&text[..at.start], 16))
        || pattern!(r"(?i)^[*)\x22',]* \(?or\b").is_match(&text[at.end..])
}
