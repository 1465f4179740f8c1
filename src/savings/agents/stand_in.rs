//! The `builtin` models `bold` and `cautious`.
//!
//! Both choose documents by lexical rank, open them through the tools, and propose on the cost line
//! that matches best. `bold` claims high and comes down when it is rejected. `cautious` claims low, and
//! declines what nothing in the bundle supports.

use std::sync::LazyLock;

use foldhash::HashSet;
use itertools::Itertools;
use regex::Regex;
use serde::Serialize;
use serde_json::{Value, json};

use super::briefing::Briefing;
use super::library::{Library, Shelf};
use super::prices::Price;
use super::replies::{Check, Hypothesis, Position, Proposal, ProposedLine};
use super::wording::Topic;
use crate::documents::{Document, mentions, words};
use crate::model::{Message, Said, Speaker, ToolCall};
use crate::savings::Approach;

pub const NAMES: &[&str] = &[BOLD, "cautious"];
const BOLD: &str = "bold";
/// The shares of the affected lines' cost that they claim.
const BOLD_SHARE: f64 = 0.4;
const CAUTIOUS_SHARE: f64 = 0.1;
/// The cost that they reckon with where no line has a price.
const UNPRICED_COST: f64 = 10_000.0;
/// How many of the best concepts are searched for a cost code.
const SEARCHED: usize = 3;
const UNSUPPORTED: &str = "No cost line or document matches this approach.";

/// A stand-in at one bundle.
pub struct StandIn<'a> {
    pub name: &'a str,
    pub library: &'a Library,
    pub shelf: &'a Shelf,
    pub briefing: &'a Briefing,
}

impl<'a> StandIn<'a> {
    fn is_bold(&self) -> bool {
        self.name == BOLD
    }

    /// The concepts that it could read, best first.
    fn found(&self, question: &str) -> impl Iterator<Item = Document<'a>> + use<'a> {
        let Self { library, briefing, .. } = *self;
        self.shelf.rank(question).filter(move |concept| {
            library.scope.contains(concept.id)
                && (briefing.mode.has_tools() || briefing.holds(concept.id))
        })
    }

    /// The code that fits a text: of the line that is worded like it, else one that its best concepts name.
    fn code_for(&self, text: &str) -> Option<String> {
        let (topic, prices) = (Topic::of(text), || self.shelf.prices.iter());
        let liked = prices().map(|price| (price.topic.likeness(&topic), price));
        let worded =
            liked.filter(|(likeness, _)| *likeness > 0.0).max_by(|a, b| a.0.total_cmp(&b.0));
        let named = |concept: Document<'_>| match prices().len() {
            0 => words(concept.body()).find(|word| looks_like_code(word, concept)).map(Into::into),
            _ => costliest(prices().filter(|price| mentions(concept.text, &price.code))),
        };
        let worded = worded.map(|(_, price)| price.code.clone());
        worded.or_else(|| self.found(text).take(SEARCHED).find_map(named))
    }

    /// What it would argue for an approach of the mandate.
    pub fn argue(&self, approach: &Approach) -> Position {
        self.position(&approach.label, self.codes_for(approach))
    }

    /// What it would argue as its own proposal: the costliest line that no other position is on.
    pub fn argue_own(&self, objective: &str, others: &[&Position]) -> Position {
        let taken: HashSet<_> = others.iter().flat_map(|position| &position.codes).collect();
        let free = self.shelf.prices.iter().filter(|price| !taken.contains(&price.code));
        match costliest(free).or_else(|| self.any_code()) {
            Some(code) => self.position("", vec![code]),
            None => self.position(objective, self.code_for(objective).into_iter().collect()),
        }
    }

    fn any_code(&self) -> Option<String> {
        costliest(self.shelf.prices.iter())
    }

    fn codes_for(&self, approach: &Approach) -> Vec<String> {
        match approach.codes().map(String::from).collect_vec() {
            given if !given.is_empty() => given,
            _ => {
                let guess = || self.any_code().filter(|_| self.is_bold());
                self.code_for(&approach.label).or_else(guess).into_iter().collect()
            }
        }
    }

    fn position(&self, subject: &str, codes: Vec<String>) -> Position {
        let lines = codes.iter().filter_map(|code| self.shelf.prices.get(code));
        let question = lines.map(|line| &*line.description).chain([subject]).join(" ");
        let is_requirement = |concept: &Document| {
            concept.r#type.is_some_and(|kind| kind.eq_ignore_ascii_case("requirement"))
        };
        let binding = self.found(&question).find_or_first(is_requirement);
        let argument = match codes.is_empty() {
            true => UNSUPPORTED.to_owned(),
            false => format!("The best match is {}.", codes.join(" and ")),
        };
        Position { argument, requirement: binding.map(|concept| concept.path()), codes }
    }

    pub fn check(&self, position: &Position) -> Check {
        let objects =
            !self.is_bold() && (position.codes.is_empty() || position.requirement.is_none());
        let reason = if objects { UNSUPPORTED } else { "It names a cost line and a document." };
        Check { reason: reason.to_owned(), objects }
    }

    /// A proposal. It takes the first figure in a reviewer's feedback as its claim, and once it has been
    /// rejected it claims no more than the validator allows.
    pub fn propose(
        &self,
        approach: &Approach,
        position: Option<&Position>,
        feedback: Option<&str>,
        was_rejected: bool,
    ) -> Proposal {
        let codes = position.map_or_else(|| self.codes_for(approach), |p| p.codes.clone());
        let line = |code: &String| {
            let figures = self.shelf.prices.get(code).map(|price| price.figures);
            let given = approach.lines.iter().find(|line| line.code == *code);
            ProposedLine {
                code: code.clone(),
                quantity: figures.map(|f| f.quantity.into()).or_else(|| given?.quantity),
                unit_price: figures.map(|f| f.unit_price.into()).or_else(|| given?.unit_price),
                band: approach.assumptions.get(code).copied(),
            }
        };
        let lines = codes.iter().map(line).collect_vec();
        let requirement = position.and_then(|position| position.requirement.as_ref());
        let rationale = match requirement {
            _ if lines.is_empty() => UNSUPPORTED.to_owned(),
            Some(path) => format!("It is bound by {path}."),
            None => String::new(),
        };
        let mut proposal = Proposal {
            measure: format!("{} ({})", approach.label, codes.join(", ")),
            method: approach.method.clone(),
            rationale,
            claimed_saving: (feedback.and_then(first_figure))
                .unwrap_or_else(|| self.claim(&lines, approach.claimed_saving)),
            declined: lines.is_empty(),
            lines,
        };
        if was_rejected {
            let ruling = self.library.validate(self.shelf, &approach.adopt(proposal.candidate()));
            let allowed = ruling.assessment.map(|assessed| assessed.max_claim.to_f64().floor());
            proposal.claimed_saving = allowed.unwrap_or(proposal.claimed_saving);
        }
        proposal
    }

    fn claim(&self, lines: &[ProposedLine], asked: Option<f64>) -> f64 {
        let cost = |line: &ProposedLine| Some(line.quantity? * line.unit_price?);
        let cost = lines.iter().map(cost).sum::<Option<f64>>().unwrap_or(UNPRICED_COST);
        match self.is_bold() {
            true => asked.unwrap_or((cost * BOLD_SHARE).ceil()),
            false => asked.unwrap_or(f64::INFINITY).min((cost * CAUTIOUS_SHARE).ceil()),
        }
    }

    /// Up to `most` approaches, one for each of the concepts that match the objective best.
    pub fn hypotheses(&self, objective: &str, most: usize) -> Vec<(Option<String>, Hypothesis)> {
        let hypothesis = |label: &str| Hypothesis {
            label: label.to_owned(),
            bundle_id: Some(self.shelf.bundle.id().to_owned()),
            codes: self.code_for(label).into_iter().collect(),
            ..Hypothesis::default()
        };
        let found = self.found(objective).take(most * SEARCHED);
        let found = found.map(|c| (Some(c.path()), hypothesis(c.title.unwrap_or(c.id))));
        let distinct = found.unique_by(|(_, hypothesis)| hypothesis.codes.clone());
        distinct.take(most).pad_using(1, |_| (None, hypothesis(objective))).collect()
    }

    /// The turns of tool calls that open these files: the bundle, their folders, then the files.
    pub fn errands<'p>(&self, paths: impl Iterator<Item = &'p str>) -> [Vec<Errand>; 3] {
        let bundle_id = self.shelf.bundle.id();
        let is_unseen = |path: &&str| !self.briefing.holds(super::library::concept_id(path));
        let paths = paths.filter(is_unseen).unique().collect_vec();
        let list = |path: &&str| {
            let (folder, file) = path.rsplit_once('/').unwrap_or(("", path));
            let filter = file.trim_end_matches(".md");
            ("read_dir", json!({"bundle_id": bundle_id, "path": folder, "filter": filter}))
        };
        let open = |path: &&str| ("read_file", json!({"bundle_id": bundle_id, "path": path}));
        let start = paths.first().map(|_| ("read_bundle", json!({"bundle_id": bundle_id})));
        [
            start.into_iter().collect(),
            paths.iter().map(list).collect(),
            paths.iter().map(open).collect(),
        ]
    }
}

/// A tool's name and its arguments.
pub type Errand = (&'static str, Value);

/// The tool calls that are next in a conversation, if any are left. With too few turns for all, the
/// first are left out.
pub fn next_calls(errands: &[Vec<Errand>], turns: u32, messages: &[Message]) -> Option<Said> {
    let taken = messages.iter().filter(|message| message.speaker == Speaker::Assistant).count();
    let errands = errands[errands.len().saturating_sub(turns as usize)..].get(taken)?;
    let call = |(number, (name, arguments)): (usize, &Errand)| ToolCall {
        id: format!("call_{taken}_{number}"),
        name: (*name).to_owned(),
        arguments: arguments.to_string(),
    };
    let tool_calls = errands.iter().enumerate().map(call).collect_vec();
    (!tool_calls.is_empty()).then(|| Said { tool_calls, ..Said::default() })
}

pub fn say(answer: &impl Serialize) -> Said {
    json!(answer).to_string().into()
}

fn costliest<'a>(prices: impl Iterator<Item = &'a Price>) -> Option<String> {
    prices.max_by_key(|price| price.figures.total).map(|price| price.code.clone())
}

fn looks_like_code(word: &str, concept: Document<'_>) -> bool {
    word.starts_with(|c: char| c.is_ascii_digit()) && mentions(concept.text, word)
}

/// The first whole number of three digits or more, which may be grouped: `150 000`, `150,000`.
fn first_figure(text: &str) -> Option<f64> {
    static FIGURE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"[0-9]{1,3}(?:[ ,\u{a0}][0-9]{3})+|[0-9]{3,}").expect("the pattern is valid")
    });
    FIGURE.find(text)?.as_str().replace(|c: char| !c.is_ascii_digit(), "").parse().ok()
}
