//! Which protocol agents are held to, and all that is left of the first.
//!
//! A stored reply is found by its prompt and its schema, and a retry's prompt lists what was refused.
//! So a run continues for free only under the schemas and the checks that it began with.

use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;
use serde_json::{Value, json};

use super::answer::MODE;
use super::effort;
use super::scale::Scale;
use super::schema::{CLASSES, STOPS, anchors, answer, list, object, one_of, or_null, text, texts};
use super::text::{cue, sentences};

/// The parameter `protocol`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
pub enum Protocol {
    /// That of 0.1.0, in which the sizing agents write the whole answer.
    #[serde(rename = "1")]
    First,
    /// They write only what code cannot derive.
    #[default]
    #[serde(rename = "2")]
    Current,
}

impl Protocol {
    /// The schema of a text that must not be empty.
    pub(crate) fn filled_text(self) -> Value {
        match self {
            Self::First => text(),
            Self::Current => json!({"type": "string", "minLength": 1}),
        }
    }

    /// The scale with the scores that are legal on it.
    pub(crate) fn scale(self, scale: Scale) -> Scale {
        match self {
            Self::First => scale.in_quarters(),
            Self::Current => scale,
        }
    }

    /// The sentences of a text that put a price or a time on the work.
    pub(crate) fn estimates<'a>(self, text: &'a str, source: &'a str) -> Vec<&'a str> {
        match self {
            Self::First => first_estimates(text, source).collect(),
            Self::Current => effort::statements(text, source).collect(),
        }
    }
}

pub(crate) fn first_class_schema() -> Value {
    let question = object([
        ("id", one_of(["S1", "S2", "S3", "B1", "B2", "B3"])),
        ("evidence", text()),
        ("answer", one_of(["no", "yes"])),
        ("confidence", json!({"type": "number"})),
    ]);
    let classification = object([
        ("questions", list(question, 6, 6)),
        ("base_class", or_null(one_of(CLASSES))),
        ("outcome", one_of(CLASSES.into_iter().chain(STOPS))),
    ]);
    let customer =
        object([("rationale", text()), ("conditions", texts()), ("dependencies", texts())]);
    whole([("classification", classification), ("customer", customer)])
}

pub(crate) fn first_score_schema(scale: &Scale) -> Value {
    let bound = or_null(object([("anchor", anchors(scale)), ("why", text())]));
    whole([
        ("drivers", list(object([("claim", text()), ("quote", text())]), 2, 3)),
        ("bracket", object([("floor", bound.clone()), ("ceiling", bound)])),
        ("outcome", one_of(["scored", "split"].into_iter().chain(STOPS))),
        ("score", or_null(json!({"type": "number"}))),
        ("confidence", one_of(["high", "medium", "low"])),
        ("conditions", texts()),
        ("customer_rationale", text()),
    ])
}

fn whole(properties: impl IntoIterator<Item = (&'static str, Value)>) -> Value {
    answer([("request_id", text()), ("mode", one_of([MODE]))].into_iter().chain(properties))
}

/// An amount beside a word of estimating, or beside a word of cost when `source` does not have it.
fn first_estimates<'a>(text: &'a str, source: &'a str) -> impl Iterator<Item = &'a str> {
    static AMOUNT: LazyLock<Regex> = LazyLock::new(|| {
        cue(concat!(
            r"[$€£] ?[0-9]([0-9,.]*[0-9])?|\b([0-9]+([ ,.][0-9]+)*|",
            r"(an?|one|two|three|four|five|few|en|två|tre|fyra|fem|några) )",
            r" ?((kr|kronor|sek|nok|usd|eur|euros?|dollars?|h|hrs?|",
            r"(man-|person-|working )?(hours?|days?|weeks?|months?)|sprints?|(story )?points|",
            r"timm(e|ar)|(arbets)?dag(ar)?|veck(a|or)|månad(er)?|poäng)\b|[€$])",
        ))
    });
    static ESTIMATING: LazyLock<Regex> = LazyLock::new(|| {
        cue(concat!(
            r"\b(estimate[ds]?|effort|of work|to (build|implement|develop)|(man|person)-|",
            r"story points|uppskatt|estimat\b|tidsåtgång|arbetsinsats|arbete\b)",
        ))
    });
    static COSTING: LazyLock<Regex> = LazyLock::new(|| {
        cue(concat!(
            r"\b(takes?|costs?|priced?|budget|fee|roughly|approximately|",
            r"tar?|kostar?|kostnad(en)?|pris(et)?|cirka)\b",
        ))
    });
    let is_estimate = move |sentence: &&str| {
        AMOUNT.find_iter(sentence).any(|amount| {
            ESTIMATING.is_match(sentence)
                || COSTING.is_match(sentence) && !source.contains(amount.as_str())
        })
    };
    sentences(if AMOUNT.is_match(text) { text } else { "" }).filter(is_estimate)
}
