//! What the stand-ins choose to read, to argue and to claim.

use std::sync::LazyLock;

use foldhash::HashSet;
use itertools::Itertools;
use regex::Regex;
use serde_json::{Value, json};

use crate::documents::quote::MIN_CHARS;
use crate::documents::{Document, mentions, words};
use crate::savings::Approach;
use crate::savings::agents::context::Briefing;
use crate::savings::agents::library::{Config, PricedBundle};
use crate::savings::agents::prices::Price;
use crate::savings::agents::project::Project;
use crate::savings::agents::replies::{Check, Hypothesis, Position, Proposal, ProposedLine};
use crate::savings::agents::work::Work;
use crate::savings::binding::concept_id;
use crate::savings::wording::Topic;

pub const BOLD: &str = "bold";
/// The shares of the affected lines' cost that they claim.
const BOLD_SHARE: f64 = 0.4;
const CAUTIOUS_SHARE: f64 = 0.1;
/// The cost that they reckon with where no line has a price.
const UNPRICED_COST: f64 = 10_000.0;
/// Of fewer units than this, none can be left out.
const MANY_UNITS: f64 = 50.0;
/// How many of the best concepts are searched for a cost code.
const SEARCHED: usize = 3;
const UNSUPPORTED: &str = "No cost line or document matches this approach.";

/// A stand-in at one bundle.
pub struct Heuristic<'a> {
    is_bold: bool,
    project: &'a Project,
    config: &'a Config,
    bundle: &'a PricedBundle,
    briefing: &'a Briefing,
}

impl<'a> Heuristic<'a> {
    pub fn new(name: &str, project: &'a Project, briefing: &'a Briefing) -> Self {
        let bundle = &project.library.bundles[briefing.bundle];
        Self { is_bold: name == BOLD, project, config: &project.library.config, bundle, briefing }
    }

    /// The concepts that it could read, best first.
    fn found(&self, question: &str) -> impl Iterator<Item = Document<'a>> + use<'a> {
        let Self { project, config, bundle, briefing, .. } = *self;
        let ranked = bundle.documents.concepts().rank(question).into_iter().map(|hit| hit.document);
        ranked.filter(move |concept| {
            project.library.scope.contains(concept.id)
                && (config.context.has_tools() || briefing.holds(concept.id))
        })
    }

    /// The code that fits a text: of the line that is worded like it, else one that its best concepts name.
    fn code_for(&self, text: &str) -> Option<String> {
        let (topic, prices) = (Topic::of(text), || self.bundle.prices.iter());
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
    pub fn argue_own<'p>(&self, others: impl Iterator<Item = &'p Position>) -> Position {
        let objective = &self.project.objective;
        let taken: HashSet<_> = others.flat_map(|position| &position.codes).collect();
        let free = self.bundle.prices.iter().filter(|price| !taken.contains(&price.code));
        match costliest(free).or_else(|| self.any_code()) {
            Some(code) => self.position("", vec![code]),
            None => self.position(objective, self.code_for(objective).into_iter().collect()),
        }
    }

    fn any_code(&self) -> Option<String> {
        costliest(self.bundle.prices.iter())
    }

    fn codes_for(&self, approach: &Approach) -> Vec<String> {
        let given = approach.codes().map(String::from).collect_vec();
        let guess = || self.code_for(&approach.label).or(self.any_code().filter(|_| self.is_bold));
        if given.is_empty() { Vec::from_iter(guess()) } else { given }
    }

    fn position(&self, subject: &str, codes: Vec<String>) -> Position {
        let lines = codes.iter().filter_map(|code| self.bundle.prices.get(code));
        let question = lines.map(|line| &*line.description).chain([subject]).join(" ");
        let is_requirement = |concept: &Document| {
            concept.r#type.is_some_and(|kind| kind.eq_ignore_ascii_case("requirement"))
        };
        let binding = self.found(&question).find_or_first(is_requirement);
        let argument = match codes.is_empty() {
            true => UNSUPPORTED.to_owned(),
            false => format!("The best match is {}.", codes.join(" and ")),
        };
        Position {
            argument,
            requirement: binding.map(|concept| concept.path()),
            passage: binding.filter(|_| self.config.evidence).and_then(passage),
            withdrawn: self.config.short_debate && codes.is_empty(),
            codes,
        }
    }

    pub fn check(&self, position: &Position) -> Check {
        let objects =
            !self.is_bold && (position.codes.is_empty() || position.requirement.is_none());
        let reason = if objects { UNSUPPORTED } else { "It names a cost line and a document." };
        Check { reason: reason.to_owned(), objects }
    }

    /// A proposal. It takes the first figure in a reviewer's feedback as its claim, and once it has been
    /// rejected it claims no more than the validator allows. But `bold` holds on to a mandate's claim.
    pub fn propose(&self, work: &Work) -> Proposal {
        let (approach, position) = (&work.approach, work.case.position.as_ref());
        let feedback = work.feedback().next_back();
        let codes = position.map_or_else(|| self.codes_for(approach), |p| p.codes.clone());
        let line = |code: &String| {
            let figures = self.bundle.prices.get(code).map(|price| price.figures);
            let given = approach.lines.iter().find(|line| line.code == *code);
            ProposedLine {
                code: code.clone(),
                quantity: figures.map(|f| f.quantity.into()).or_else(|| given?.quantity),
                unit_price: figures.map(|f| f.unit_price.into()).or_else(|| given?.unit_price),
                band: approach.assumptions.get(code).copied(),
                ..ProposedLine::default()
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
            new_costs: None,
        };
        self.work_out(&mut proposal);
        let insists = self.is_bold && self.config.evidence && approach.claimed_saving.is_some();
        if work.fault.is_some() && !(insists && feedback.is_none()) {
            let candidate = approach.adopt(proposal.candidate());
            let ruling = self.project.library.validation.validate(&candidate, &self.bundle.ground);
            let allowed = ruling.assessment.map(|assessed| assessed.max_claim.to_f64().floor());
            proposal.claimed_saving = allowed.unwrap_or(proposal.claimed_saving);
            self.work_out(&mut proposal);
        }
        proposal
    }

    /// Gives the lines figures that save the claim: fewer units where there are many, or else a lower price.
    fn work_out(&self, Proposal { lines, claimed_saving, .. }: &mut Proposal) {
        let cost: f64 =
            lines.iter().filter_map(|line| Some(line.quantity? * line.unit_price?)).sum();
        let less = |figure: f64| (figure * (1.0 - *claimed_saving / cost)).floor().max(0.0);
        for line in lines.iter_mut().filter(|_| self.config.evidence) {
            (line.quantity_after, line.unit_price_after) = match line.quantity {
                Some(quantity) if quantity >= MANY_UNITS => (Some(less(quantity)), line.unit_price),
                quantity => (quantity.or(Some(1.0)), line.unit_price.map(less)),
            };
        }
    }

    fn claim(&self, lines: &[ProposedLine], asked: Option<f64>) -> f64 {
        let cost = |line: &ProposedLine| Some(line.quantity? * line.unit_price?);
        let cost = lines.iter().map(cost).sum::<Option<f64>>().unwrap_or(UNPRICED_COST);
        match self.is_bold {
            true => asked.unwrap_or((cost * BOLD_SHARE).ceil()),
            false => asked.unwrap_or(f64::INFINITY).min((cost * CAUTIOUS_SHARE).ceil()),
        }
    }

    /// Up to `most` approaches, one for each of the concepts that match the objective best.
    pub fn hypotheses(&self, most: usize) -> Vec<(Option<String>, Hypothesis)> {
        let objective = &self.project.objective;
        let hypothesis = |label: &str| Hypothesis {
            label: label.to_owned(),
            bundle_id: Some(self.bundle.id().to_owned()),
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
        let bundle_id = self.bundle.id();
        let is_unseen = |path: &&str| !self.briefing.holds(concept_id(path));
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

fn costliest<'a>(prices: impl Iterator<Item = &'a Price>) -> Option<String> {
    prices.max_by_key(|price| price.figures.total).map(|price| price.code.clone())
}

/// The first line of a document's running text.
fn passage(document: Document<'_>) -> Option<String> {
    let mut lines = document.body().lines().map(|line| line.trim_start_matches(['-', ' ']));
    lines.find(|line| !line.starts_with('#') && line.len() >= 2 * MIN_CHARS).map(Into::into)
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
