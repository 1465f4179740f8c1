//! The set of labels, and where a reply names them.

use std::ops::Range;

use foldhash::HashMap;
use indexmap::IndexSet;
use itertools::Itertools;
use serde_json::Value;

use super::number::{self, Notation};
use super::text::{self, bare, folded, pattern};
use super::{Answer, Found, Kind, object};
use crate::table::text_of;

/// With no more different labels than this, even one that occurs once is a class.
const FEW: usize = 20;
/// A class has a name of at most this many words.
const LONGEST_NAME: usize = 6;

/// Every answer that is right for some item. It does not say for which.
#[derive(Debug, Default)]
pub struct Labels {
    pub(super) notation: Notation,
    /// By key, the spellings that the truth uses.
    spellings: HashMap<Box<str>, IndexSet<Box<str>>>,
    /// The keys of the classes, by their words with a space between.
    classes: HashMap<String, Box<str>>,
    /// The fields of the answers that are objects.
    pub(super) fields: IndexSet<String>,
    last_letter: char,
}

impl Labels {
    /// The set of these labels, which come once for each item that has them.
    pub fn new<'a>(truths: impl Iterator<Item = &'a Value>, notation: Notation) -> Self {
        let mut labels = Self { notation, last_letter: 'e', ..Self::default() };
        let mut counts = HashMap::<Box<str>, usize>::default();
        for (truth, count) in
            truths.counts().into_iter().sorted_by_cached_key(|it| it.0.to_string())
        {
            labels.fields.extend(truth.as_object().into_iter().flat_map(|it| it.keys().cloned()));
            let spelling = text_of(truth);
            let key: Box<str> = labels.key(&spelling).into();
            if !truth.is_object() && !truth.is_number() {
                *counts.entry(key.clone()).or_default() += count;
                labels.spellings.entry(key).or_default().insert(spelling.trim().into());
            }
        }
        let letters = counts.keys().filter_map(|key| letter(key));
        labels.last_letter = letters.fold(labels.last_letter, char::max);
        counts.retain(|key, _| letter(key).is_none() && key.contains(char::is_alphabetic));
        let are_few = counts.len() <= FEW;
        for (key, count) in counts.into_iter().sorted() {
            let words = text::words(&key).map(|word| &key[word]).collect_vec();
            if words.len() <= LONGEST_NAME && (count > 1 || (are_few && words.len() <= 3)) {
                labels.classes.insert(words.join(" "), key.clone());
            }
        }
        for (word, key) in [("yes", "true"), ("no", "false")] {
            if labels.spellings.contains_key(key) {
                labels.classes.insert(word.into(), key.into());
                labels.classes.insert(key.into(), key.into());
            }
        }
        labels
    }

    /// The same for all spellings of an answer.
    fn key(&self, text: &str) -> String {
        if let Some(number) = number::plain(text, self.notation) {
            return number.normalize().to_string();
        }
        match folded(bare(text)) {
            word if word == "yes" => "true".to_owned(),
            word if word == "no" => "false".to_owned(),
            other => other,
        }
    }

    /// A text as an answer, whether it is among the labels or not.
    pub fn answer(&self, text: &str) -> Answer {
        self.spelt(&self.key(text), bare(text))
    }

    /// The answer that a table shows in these words.
    pub fn answer_as_shown(shown: &str) -> Answer {
        let value = serde_json::from_str(shown)
            .ok()
            .filter(Value::is_object)
            .unwrap_or_else(|| shown.into());
        let fields = value.as_object().into_iter().flat_map(|it| it.keys().cloned()).collect();
        Self { fields, ..Self::default() }.truth(&value).0
    }

    /// Spelt as the truth spells it, and if it has several spellings, as `said` does.
    fn spelt(&self, key: &str, said: &str) -> Answer {
        let spellings = || self.spellings.get(key).into_iter().flatten();
        let shown = spellings().find_or_first(|it| bare(it).eq_ignore_ascii_case(said));
        match Answer::new(key, key) {
            number if number.number().is_some() => number,
            _ => Answer::new(key, shown.map_or(said, |it| it)),
        }
    }

    /// An item's truth as an answer, and its kind.
    pub fn truth(&self, truth: &Value) -> (Answer, Kind) {
        let answer = match truth {
            Value::Object(fields) => return (object::answer(fields, self), Kind::Object),
            Value::String(text) => self.answer(text),
            other => other
                .as_f64()
                .and_then(Answer::of_float)
                .unwrap_or_else(|| self.answer(&other.to_string())),
        };
        let kind = match answer.key() {
            _ if answer.number().is_some() => Kind::Number,
            key if letter(key).is_some() => Kind::Letter,
            key if self.class(key).is_some() => Kind::Label,
            key if key.split(' ').count() > 4 && answer.shown().ends_with(['.', '!', '?']) => {
                Kind::Prose
            }
            _ => Kind::Text,
        };
        (answer, kind)
    }

    fn class(&self, folded: &str) -> Option<&str> {
        self.classes.get(&text::words(folded).map(|word| &folded[word]).join(" ")).map(|key| &**key)
    }

    /// A whole reply as an answer, with only its letter case and its way of writing a number set aside.
    pub(super) fn exactly(&self, reply: &str) -> Answer {
        let answer = self.answer(reply);
        let spellings = self.spellings.get(answer.key()).into_iter().flatten();
        let is_number = answer.number().is_some() && bare(reply) == reply;
        if is_number || spellings.map(|it| folded(it)).contains(&folded(reply)) {
            return answer;
        }
        Answer::new(format!("={}", folded(reply)), reply)
    }

    /// The label that a text is, decoration aside.
    pub(super) fn known(&self, text: &str) -> Option<Answer> {
        let longest = 2_000;
        let key = (text.len() <= longest).then(|| self.key(text))?;
        let is_plain = |key: &str| key.chars().all(|c| c.is_alphanumeric() || " -_".contains(c));
        match self.spellings.contains_key(&*key) {
            true => Some(self.spelt(&key, bare(text))),
            false => Some(self.spelt(self.class(&key).filter(|_| is_plain(&key))?, "")),
        }
    }

    /// A text that is plainly given as an answer, though it is not among the labels.
    pub(super) fn unlisted(&self, text: &str, kind: Kind) -> Option<Answer> {
        let text = bare(text);
        let evades = pattern!(
            r"(?i)^(?:I|not|sorry|unfortunately|as an|let|hmm+|it depends|no idea)\b",
            r"|\b(?:cannot|can['’]t|unsure|unclear|hard to)\b|[?:]$|^$",
        );
        let is_plain = match kind {
            Kind::Label => {
                text::words(text).count() <= 3 && self.named_at(&folded(text)).is_empty()
            }
            Kind::Text => text::sentences(text).count() == 1 && !text.contains(" or "),
            _ => false,
        };
        (is_plain && !evades.is_match(text)).then(|| self.answer(text))
    }

    /// The choice that a text is: `B`, `(b)`, `Option B` or `B) whale`.
    pub(super) fn option(&self, text: &str) -> Option<Answer> {
        let text = bare(text);
        let alone = pattern!(r"(?i)^(?:(?:option|choice|letter) )?[*(\[]*[a-z][*)\]]*$").find(text);
        let before_words = || {
            let start = pattern!(r"^(?:(?i:option|choice) )?\**(?:\([A-Za-z]\)|[A-Z][.):])\**\s")
                .find(text)?;
            let rest = &text[start.end()..];
            let goes_on =
                pattern!(r"^(?:or|and|is|seems|looks)\b|(?:^|\s)\(?[A-Z]\)|\n").is_match(rest);
            (!goes_on).then_some(start)
        };
        let written = alone.or_else(before_words)?.as_str();
        Some(self.answer(text::words(written).last().map(|word| &written[word])?))
    }

    /// The choices that prose names. Those that are set off as such go before mere capitals.
    pub(super) fn letters_named(&self, text: &str) -> Found {
        let set_off = pattern!(
            r"\([A-Za-z]\)|\b(?i:option|choice|letter) [A-Z]\b|\*\*[A-Z]\*\*|(?m:^)[A-Z][.)]"
        );
        let capitals = pattern!(r"\b[A-Z]\b").find_iter(text).map(|it| it.range()).filter(|at| {
            let is_word = pattern!(r"^(?:[AI] \w|I['’])").is_match(&text[at.start..]);
            let is_subject = pattern!(r"^(?:A (?:or|and|is|was|because|seems|looks|fits)|I is)\b");
            let is_part = pattern!(r"^.[\p{L}\-.]\w").is_match(&text[at.start..]);
            !is_part && (!is_word || is_subject.is_match(&text[at.start..]))
        });
        let choice = |at: Range<usize>| {
            let written = text[at.clone()].trim_end_matches([')', '*', '.']);
            let letter = written.get(written.len() - 1..)?;
            let is_choice = letter.to_ascii_lowercase().starts_with(|c| c <= self.last_letter);
            is_choice.then(|| (at, self.answer(letter)))
        };
        let set_off = set_off.find_iter(text).map(|it| it.range());
        let asserted = |places: &mut dyn Iterator<Item = Range<usize>>| {
            asserted(text, places.filter_map(choice).collect())
        };
        asserted(&mut { set_off }).or_else(|| asserted(&mut { capitals }))
    }

    /// The classes that prose names.
    pub(super) fn named(&self, text: &str) -> Found {
        let text = text.lines().map(folded).join("\n");
        let flipped = |(at, answer): (Range<usize>, Answer)| {
            let other = match &text[at.clone()] {
                "true" => "false",
                "false" => "true",
                _ => return (at, answer),
            };
            match text[..at.start].strip_suffix("not ") {
                Some(before) => (before.len()..at.end, self.answer(other)),
                None => (at, answer),
            }
        };
        asserted(&text, self.named_at(&text).into_iter().map(flipped).collect())
    }

    /// Where a folded text names a class, by the longest name that stands there.
    fn named_at(&self, text: &str) -> Vec<(Range<usize>, Answer)> {
        let words = text::words(text).collect_vec();
        let (mut named, mut first) = (Vec::new(), 0);
        let mut name = String::new();
        while first < words.len() {
            name.clear();
            let mut longest = None;
            for (last, word) in words.iter().enumerate().skip(first).take(LONGEST_NAME) {
                name.extend([if last > first { " " } else { "" }, &text[word.clone()]]);
                longest = self.classes.get(&name).map(|key| (last, key)).or(longest);
            }
            let last = longest.map_or(first, |(last, _)| last);
            let at = words[first].start..words[last].end;
            // As in `no crash`.
            let is_determiner = pattern!(r"^no[ -]\w").is_match(&text[at.start..]) && first == last;
            if let Some((_, key)) = longest.filter(|_| !is_determiner) {
                named.push((at.clone(), self.spelt(key, &text[at])));
            }
            first = last + 1;
        }
        named
    }
}

/// What a text asserts of the answers that stand at these places.
fn asserted(text: &str, mut named: Vec<(Range<usize>, Answer)>) -> Found {
    named.retain(|(at, _)| !text::is_denied(text, at));
    if named.iter().any(|(at, _)| text::is_hedged(text, at)) {
        return Found::Several;
    }
    named.into_iter().map(|(_, answer)| answer).collect()
}

fn letter(key: &str) -> Option<char> {
    key.chars().exactly_one().ok().filter(char::is_ascii_alphabetic)
}
