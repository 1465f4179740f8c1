//! Numbers in a reply, and which of them is its answer.

use std::borrow::Cow;
use std::ops::Range;

use itertools::Itertools;
use rust_decimal::Decimal;

use super::text::{self, bare, pattern, tail};
use super::{Answer, Found};
use crate::table::read::{self, DecimalMark};

/// What settles a number that can be read in two ways.
#[derive(Debug, Clone, Copy, Default)]
pub struct Notation {
    /// The decimal mark that the user gave. It goes before what a reply's other numbers show.
    pub given: Option<DecimalMark>,
    /// The one that the truth is written with.
    pub usual: Option<DecimalMark>,
    /// The highest label, if all are grades on a short scale: `4/5` is then 4.
    pub top_grade: Option<Decimal>,
}

const WORDS: [&str; 20] = [
    "zero",
    "one",
    "two",
    "three",
    "four",
    "five",
    "six",
    "seven",
    "eight",
    "nine",
    "ten",
    "eleven",
    "twelve",
    "thirteen",
    "fourteen",
    "fifteen",
    "sixteen",
    "seventeen",
    "eighteen",
    "nineteen",
];
const TENS: [&str; 8] =
    ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"];
const SCALES: [(&str, u64); 5] = [
    ("hundred", 100),
    ("thousand", 1_000),
    ("k", 1_000),
    ("million", 1_000_000),
    ("billion", 1_000_000_000),
];

struct Mention {
    at: Range<usize>,
    value: Decimal,
}

/// The number, if the text is that and a currency or a per cent sign at most.
pub fn plain(text: &str, notation: Notation) -> Option<Decimal> {
    if text.len() > 64 || !text.contains(char::is_numeric) {
        return None;
    }
    let text = without_latex(text);
    let text = bare(&text).trim_end_matches(['%', ' ']);
    let mark = notation.given.or(notation.usual);
    match text.split_once('/') {
        Some((above, below)) => fraction(digits(above, mark)?, digits(below, mark)?, notation),
        None => digits(text, mark),
    }
}

/// The number, if the text is that and its unit at most.
pub fn alone(text: &str, notation: Notation) -> Option<Answer> {
    if text.len() > 64 {
        return None;
    }
    let text = without_latex(text);
    let text = bare(&text);
    let [only] = &mentions(text, notation, true)[..] else { return None };
    let is_prefix = pattern!(r"(?i)^(?:[=≈~] ?|about |[a-z]{2,3}\.? ?|[a-z]{0,2}\p{Sc} ?)?$");
    let is_unit = pattern!(r"^\**(?:[ /]?(?:[\p{L}\p{Sc}%°²³]|\^\d)+){0,3}$|^[,.:]-(?: \w+)?$");
    let (before, after) = (&text[..only.at.start], &text[only.at.end..]);
    (is_prefix.is_match(before) && is_unit.is_match(after) && !is_doubted(text, &only.at))
        .then(|| Answer::of_number(only.value))
}

/// The number in a sentence that is given as the answer: its first, unless it goes on to compute.
pub fn stated(sentence: &str, notation: Notation) -> Found {
    let sentence = without_latex(sentence);
    let opens = |first: &&Mention| !sentence[..first.at.start].contains(char::is_alphanumeric);
    let numbers = mentions(&sentence, notation, false);
    let first = numbers.first().filter(opens).map(|first| given(&sentence, first));
    first.unwrap_or(Found::Nothing).or_else(|| concluded(&sentence, notation))
}

/// The number that a text ends on, reasons and conditions aside.
pub fn concluded(text: &str, notation: Notation) -> Found {
    let asides = pattern!(
        r"(?i)^\W*(?:(?:so|therefore|thus),? )?(?:since|because|if|after|when|given|assuming|as)\b.*?,\s",
        r"|(?:^because|\sbecause|\ssince|^note|^\(?check)\b.*|\s\([^()]*\)(?:[.,]|$)",
    );
    let text = without_latex(text);
    let notation = Notation { usual: shown_mark(&text).or(notation.usual), ..notation };
    let in_words = !text.contains(|c: char| c.is_ascii_digit());
    let in_sentence = |sentence: &str| {
        let worked_out = sentence.rsplit_once(['=', '≈']).filter(|_| !asides.is_match(sentence));
        let said = worked_out.map_or_else(|| asides.replace_all(sentence, " "), |it| it.1.into());
        let said = said.rsplit(['=', '≈']).next().unwrap_or_default();
        let numbers = mentions(said, notation, in_words);
        // `one` is seldom a number in prose.
        let counts = |it: &&Mention| !said[it.at.clone()].eq_ignore_ascii_case("one");
        let chosen = numbers.iter().filter(counts).max_by_key(|it| prominence(said, &it.at))?;
        // Several in words are more often a list of things than a sum.
        if in_words && numbers.iter().filter(counts).count() > 1 && prominence(said, &chosen.at) < 2
        {
            return Some(Found::Several);
        }
        Some(given(said, chosen).or_else(|| Found::Several))
    };
    let sentences = text::sentences(&text).collect_vec();
    sentences.into_iter().rev().find_map(in_sentence).unwrap_or(Found::Nothing)
}

/// How much a number looks like the point of its sentence. Of equals, the last is taken.
fn prominence(sentence: &str, at: &Range<usize>) -> u8 {
    let before = tail(&sentence[..at.start], 32);
    let is_bold = sentence[..at.start].matches("**").count() % 2 == 1;
    let is_said = pattern!(
        r"(?i)(?:\b(?:is|are|was|were|be|equals|total of|sind|ist|beträgt)|:) (?:about |only |exactly )?\W{0,2}$"
    );
    let is_circumstance = pattern!(
        r"(?i)\b(?:in|on|at|after|before|for|over|per|of|from|with|within|during|than|by|every|each|all|the|her|his|their|its|für|nach) \W{0,2}$"
    );
    match () {
        () if is_bold => 3,
        () if is_said.is_match(before) => 2,
        () if is_circumstance.is_match(before) => 0,
        () => 1,
    }
}

/// A number as an answer. One that is still being computed with is none.
fn given(text: &str, Mention { at, value }: &Mention) -> Found {
    let is_operand = pattern!(r"(?:[\d)] ?[-+*×÷^·]|\d x) ?\p{Sc}?\(?$")
        .is_match(tail(&text[..at.start], 16))
        || pattern!(r"^(?: ?[+×÷^·]| ?[-*x] ?[\d(]|:\d)").is_match(&text[at.end..]);
    match () {
        () if is_doubted(text, at) => Found::Several,
        () if is_operand => Found::Nothing,
        () => Found::One(Answer::of_number(*value)),
    }
}

/// Whether a number is denied, one of two, or an end of a range.
fn is_doubted(text: &str, at: &Range<usize>) -> bool {
    let before =
        pattern!(r"(?i)(?:\b(?:not|or|maybe|perhaps)|n['’]t|\d to|between \S+ and) \p{Sc}?$|\d–$");
    let after = pattern!(
        r"(?i)^(?: \p{L}+)?,? \(?or (?:maybe |perhaps )?\p{Sc}?\d|^(?: to |[-–])\p{Sc}?\d+(?:[^\d=]*)$"
    );
    before.is_match(tail(&text[..at.start], 32)) || after.is_match(&text[at.end..])
}

fn written() -> &'static regex::Regex {
    pattern!(
        r"\d{1,3}(?:[ \x{a0}\x{202f}\x{2009}'’]\d{3}\b)+(?:[.,]\d+)?|(?:\d+(?:[.,]\d+)*|\.\d+)(?:[eE][-+]?\d+)?"
    )
}

/// The decimal mark that a text's numbers show, if they agree on one.
fn shown_mark(text: &str) -> Option<DecimalMark> {
    let may_be_either = pattern!(r"\d[.,]\d{3}\b").is_match(text);
    may_be_either.then(|| read::shown_mark(written().find_iter(text).map(|it| it.as_str())))?
}

/// The numbers in digits, or if there are none and `or_words`, those in English words.
fn mentions(text: &str, notation: Notation, or_words: bool) -> Vec<Mention> {
    let mark = notation.given.or(notation.usual);
    let (mut found, mut from) = (Vec::new(), 0);
    while let Some(number) = written().find_at(text, from) {
        from = number.end();
        let before = &text[..number.start()];
        // As in `H2O` and `m^2`, but not `kr850`.
        let is_part_of_name = pattern!(r"(?i)(?:\p{L}\^|\p{L})$").is_match(tail(before, 8))
            && !pattern!(r"(?i)\b(?:kr|rs|usd|eur|gbp|chf|nok|sek)$").is_match(tail(before, 8));
        let Some(mut value) = digits(number.as_str(), mark).filter(|_| !is_part_of_name) else {
            continue;
        };
        // As in `2 1/2`.
        if let Some(part) = pattern!(r"^ (\d)/(\d\d?)\b").captures(&text[from..])
            && let (Some(above), Some(below)) = (digits(&part[1], mark), digits(&part[2], mark))
            && above < below
        {
            from += part[0].len();
            value = value.saturating_add(above / below);
        } else if let Some(below) = pattern!(r"^ ?/ ?\d+\b").find(&text[from..]) {
            from += below.len();
            let below = digits(below.as_str().trim_start_matches([' ', '/']), mark);
            let Some(whole) = below.and_then(|it| fraction(value, it, notation)) else { continue };
            value = whole;
        }
        let sign = pattern!(r"(?:^|[^\w)\]%])[-−–]\p{Sc}?$").find(tail(before, 8));
        let signed = sign.and_then(|_| before.rfind(['-', '−', '–']));
        let value = if signed.is_some() { -value } else { value };
        found.extend(scaled(text, Mention { at: signed.unwrap_or(number.start())..from, value }));
    }
    if found.is_empty() && or_words { in_words(text) } else { found }
}

fn in_words(text: &str) -> Vec<Mention> {
    let place =
        |list: &[&str], word: &str| list.iter().position(|it| it.eq_ignore_ascii_case(word));
    let mut found: Vec<Mention> = Vec::new();
    for at in text::words(text) {
        let word = &text[at.clone()];
        let Some(value) = place(&WORDS, word).or(place(&TENS, word).map(|tens| 10 * tens + 20))
        else {
            continue;
        };
        match found.last_mut() {
            Some(tens) if tens.at.end + 1 == at.start && tens.value >= 20.into() && value < 10 => {
                (tens.at.end, tens.value) = (at.end, tens.value + Decimal::from(value));
            }
            _ => found.push(Mention { at, value: value.into() }),
        }
    }
    found.into_iter().filter_map(|mention| scaled(text, mention)).collect()
}

/// `1.5 million` as one number.
fn scaled(text: &str, Mention { at, value }: Mention) -> Option<Mention> {
    let Some(word) =
        pattern!(r"^(?:(?i: (?:hundred|thousand|million|billion))|k)\b").find(&text[at.end..])
    else {
        return Some(Mention { at, value });
    };
    let (_, scale) =
        SCALES.iter().find(|(name, _)| word.as_str().trim().eq_ignore_ascii_case(name))?;
    Some(Mention { at: at.start..at.end + word.len(), value: value.checked_mul((*scale).into())? })
}

fn digits(text: &str, mark: Option<DecimalMark>) -> Option<Decimal> {
    read::number(text, mark.or(Some(DecimalMark::Point)))
}

fn fraction(above: Decimal, below: Decimal, notation: Notation) -> Option<Decimal> {
    let is_scale = |top| below >= top && [5, 10].map(Decimal::from).contains(&below);
    if notation.top_grade.is_some_and(is_scale) { Some(above) } else { above.checked_div(below) }
}

fn without_latex(text: &str) -> Cow<'_, str> {
    if !text.contains(['\\', '{']) {
        return text.into();
    }
    let text = pattern!(r"\\[dt]?frac\{([^{}]*)\}\{([^{}]*)\}").replace_all(text, "$1/$2");
    let text =
        pattern!(r"\\(?:text|textbf|mathrm|mathbf)\{([^{}]*)\}|\{(,)\}|\\([$%])|\\[,!()\[\]]")
            .replace_all(&text, "$1$2$3");
    text.replace(r"\times", "×").replace(r"\cdot", "×").replace(r"\approx", "≈").into()
}
