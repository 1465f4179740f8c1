//! Reads from a reply the answer that a person would read.
//!
//! A [`Reader`] knows the set of labels and is told the [`Kind`] of answer to look for. It is never
//! told which answer is right, so it cannot favour a reply for mentioning it.
//!
//! It looks, in this order, for a JSON field (`object`), for a marked answer (`marks`), and for what
//! the prose concludes with or names (`labels`, `number`). `text` has what they all need.

mod answer;
mod labels;
mod marks;
mod number;
mod object;
#[cfg(test)]
mod tests;
mod text;

use itertools::Itertools;
use regex::Regex;
use serde_json::Value;

pub use answer::{Answer, Kind};
pub use labels::Labels;
pub use marks::worked_result;
pub use number::Notation;
pub use text::bare;

use crate::graph::json_values;
use marks::Marks;

/// A model that is caught in a loop writes any number of marks. Only the last few are tried.
const MOST_MARKS: usize = 8;

/// How a variant's replies are read.
#[derive(Debug, Clone, Default)]
pub enum Method {
    /// As a person would.
    #[default]
    Natural,
    /// The whole reply is the answer.
    Exact,
    /// The last match holds it: in its first group that took part, if there is one.
    Pattern(Regex),
}

/// What a stretch of a reply says.
#[derive(Debug, PartialEq)]
enum Found {
    Nothing,
    One(Answer),
    /// Answers that disagree, or one with an alternative.
    Several,
}

impl Found {
    fn or_else(self, other: impl FnOnce() -> Self) -> Self {
        if self == Self::Nothing { other() } else { self }
    }

    fn first(candidates: impl IntoIterator<Item = Self>) -> Self {
        candidates.into_iter().find(|found| *found != Self::Nothing).unwrap_or(Self::Nothing)
    }

    fn answer(self) -> Option<Answer> {
        if let Self::One(answer) = self { Some(answer) } else { None }
    }
}

impl From<Option<Answer>> for Found {
    fn from(answer: Option<Answer>) -> Self {
        answer.map_or(Self::Nothing, Self::One)
    }
}

impl FromIterator<Answer> for Found {
    fn from_iter<I: IntoIterator<Item = Answer>>(answers: I) -> Self {
        let mut answers = answers.into_iter();
        match answers.next() {
            Some(first) if answers.any(|other| !other.is(&first)) => Self::Several,
            first => first.into(),
        }
    }
}

/// Reads the replies of one run.
#[derive(Debug)]
pub struct Reader {
    labels: Labels,
    marks: Marks,
    /// The fields of a JSON reply that can hold a plain answer, the likeliest first.
    answer_fields: Vec<String>,
}

impl Reader {
    /// A reader for answers that are called `name`, as a field of JSON or before a colon.
    pub fn new(labels: Labels, name: Option<&str>) -> Self {
        let fields = name.into_iter().chain(["final_answer", "answer", "label"]);
        Self { labels, marks: Marks::new(name), answer_fields: fields.map(String::from).collect() }
    }

    /// The reply's answer, unless it has none or several.
    pub fn read(&self, reply: &str, kind: Kind, method: &Method) -> Option<Answer> {
        let reply = text::after_thinking(reply);
        match method {
            Method::Exact => Some(self.labels.exactly(reply)),
            Method::Pattern(pattern) => {
                let groups = pattern.captures_iter(reply).last()?;
                let matched = groups.iter().skip(1).flatten().next().or(groups.get(0))?.as_str();
                let as_it_is = || Some(self.labels.answer(matched)).filter(|_| !matched.is_empty());
                self.stated(matched, kind).answer().or_else(as_it_is)
            }
            Method::Natural if kind == Kind::Object => object::read(reply, &self.labels).answer(),
            Method::Natural => self
                .in_json(reply, kind)
                .or_else(|| self.labels.known(reply).into())
                .or_else(|| self.in_prose(reply, kind))
                .answer(),
        }
    }

    fn in_json(&self, reply: &str, kind: Kind) -> Found {
        if !reply.contains("\":") {
            return Found::Nothing;
        }
        let answer = |value: &Value| match value {
            Value::Null => None,
            Value::String(text) => self.stated(text, kind).answer(),
            Value::Array(members) if members.len() != 1 => None,
            Value::Array(only) => Some(self.labels.truth(&only[0]).0),
            other => Some(self.labels.truth(other).0),
        };
        let values = json_values(reply);
        let fields = values.iter().filter_map(|it| object::answer_field(it, &self.answer_fields));
        // The reply's other fields must not be read in place of one that says nothing.
        fields.map(answer).collect::<Option<Found>>().unwrap_or(Found::Several)
    }

    fn in_prose(&self, reply: &str, kind: Kind) -> Found {
        let marked = self.marks.answers(reply, kind);
        let after_mark = marked.iter().rev().take(MOST_MARKS).map(|marked| {
            self.stated(marked.stated, kind).or_else(|| self.unmarked(marked.rest, kind))
        });
        let captioned = || {
            let lines = self.marks.captions(reply).into_iter().rev();
            Found::first(lines.map(|line| self.named_at_once(line, kind)))
        };
        Found::first(after_mark).or_else(captioned).or_else(|| match marked.is_empty() {
            true => self.unmarked(reply, kind),
            false => self.set_apart(reply, kind).into(),
        })
    }

    /// The answer in words that are given as the answer.
    fn stated(&self, line: &str, kind: Kind) -> Found {
        self.named_at_once(line, kind).or_else(|| {
            let sentence = text::sentences(line).next().unwrap_or_default();
            let said = if kind == Kind::Label { text::main_clause(sentence) } else { sentence };
            self.labels.unlisted(said, kind).into()
        })
    }

    /// The answer that the first sentence names.
    fn named_at_once(&self, line: &str, kind: Kind) -> Found {
        let sentence = text::sentences(line).next().unwrap_or_default();
        let clause = text::main_clause(sentence);
        let alone = [line, sentence].into_iter().find_map(|text| self.alone(text, kind));
        Found::from(alone).or_else(|| match kind {
            Kind::Number => number::stated(sentence, self.labels.notation),
            _ if let Some(answer) = self.alone(clause, kind) => Found::One(answer),
            _ => self.named(clause, kind),
        })
    }

    /// The answer, if the text is nothing but one.
    fn alone(&self, text: &str, kind: Kind) -> Option<Answer> {
        match kind {
            Kind::Number => number::alone(text, self.labels.notation),
            Kind::Letter => self.labels.option(text),
            _ => self.labels.known(text),
        }
    }

    fn named(&self, text: &str, kind: Kind) -> Found {
        match kind {
            Kind::Number => number::concluded(text, self.labels.notation),
            Kind::Letter => self.labels.letters_named(text),
            Kind::Label => self.labels.named(text),
            _ => text::equated(text).filter_map(|side| self.labels.known(side)).collect(),
        }
    }

    fn unmarked(&self, reply: &str, kind: Kind) -> Found {
        let last = text::sentences(reply).last().unwrap_or_default();
        let names_answer = || kind != Kind::Text && self.named(last, kind) != Found::Nothing;
        let is_whole = !text::breaks_off(reply, last, names_answer);
        let concluded = || match is_whole && text::concludes(last) {
            true => self.named(last, kind).answer().into(),
            false => Found::Nothing,
        };
        let emphasised = || {
            let spans = text::bold(reply).filter(|_| kind != Kind::Number);
            spans.filter_map(|span| self.alone(span, kind)).collect::<Found>().answer().into()
        };
        concluded().or_else(|| self.set_apart(reply, kind).into()).or_else(|| match is_whole {
            true => Found::or_else(emphasised(), || self.named(reply, kind))
                .or_else(|| self.labels.unlisted(text::predicate(reply), kind).into()),
            false => Found::Nothing,
        })
    }

    /// An answer that stands by itself, after the reasons for it or before them.
    fn set_apart(&self, reply: &str, kind: Kind) -> Option<Answer> {
        let lines = reply.lines().filter(|line| !line.trim().is_empty());
        let mut lines = lines.map(|line| self.alone(line, kind)).collect_vec();
        let agreed = lines.iter().flatten().map(Answer::key).all_equal();
        // A sum passes through other numbers, but several labels are a list of the choices.
        let closing = lines.pop()?.filter(|_| agreed || kind == Kind::Number);
        let is_listed = || {
            let heads = reply.lines().filter_map(|line| self.alone(line.split_once(':')?.0, kind));
            heads.count() > 1 && reply.lines().next().is_some_and(|line| line.contains(':'))
        };
        let opening = || match kind {
            Kind::Number => lines.into_iter().next()?,
            // In `Positive: 10%` and `Neutral: 85%`, the first is no more the answer than the second.
            Kind::Label if is_listed() => None,
            _ => self.alone(text::declared(text::opening(reply)), kind),
        };
        closing.or_else(|| opening().filter(|_| agreed && !text::retracts(reply)))
    }
}
