//! The cut: the concepts picked for a question, with a declaration of all that was left out.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::Path;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::frame::{DATA_NOTE, count_bare_and_framed, push_framed};
use super::quote::nfc;
use super::{Bundle, Document, Hit, Query, Scope};
use crate::table::words;
use crate::{Error, Hash, Result, Tokens, bail};

const REMAKE: &str = "make the cut again with `svep cut`";

/// How much a cut takes.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Limits {
    /// The most tokens that the delivered concepts may take in a prompt.
    pub budget: Tokens,
    /// The share of the best score that a concept must reach, from 0 to 1.
    pub floor: f64,
}

impl Default for Limits {
    fn default() -> Self {
        Self { budget: Tokens(20_000), floor: 0.15 }
    }
}

words! {
    /// Why a concept was withheld.
    pub enum Rule {
        /// It is an expert's verdict.
        Verdict,
        /// It lies outside the folders in scope.
        OutOfScope,
        /// It shares no term with the question.
        NoMatch,
        /// Its score is below the relevance floor.
        BelowFloor,
        /// What was left of the budget could not hold it.
        OverBudget,
    }
}

/// A cut as it is stored: a claim, until [`Cut::admit`] has held it against the bundle.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Cut {
    /// What the concepts were picked for.
    pub question: String,
    /// The bundle that it was cut from.
    pub bundle_id: String,
    /// That bundle's `ref`.
    pub r#ref: Hash,
    /// The concepts that were picked, best first.
    pub delivered: Vec<Excerpt>,
    /// All the others. This list goes into no prompt and no notice.
    pub withheld: Vec<Withheld>,
}

/// A delivered concept.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Excerpt {
    /// The concept's id.
    pub concept_id: String,
    /// Its score in the ranking.
    pub score: f64,
    /// Its file, in Unicode normal form C.
    pub text: String,
    /// The SHA-256 of `text`, in hexadecimal.
    pub sha256: String,
}

/// A concept that was left out.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Withheld {
    /// The concept's id.
    pub concept_id: String,
    /// Why.
    pub rule: Rule,
}

impl Cut {
    /// The question that a mandate asks of a bundle: its objective, and its approaches' labels.
    pub fn question<'a>(
        objective: Option<&'a str>,
        labels: impl Iterator<Item = &'a str>,
    ) -> String {
        objective.into_iter().chain(labels).join("\n")
    }

    /// Takes concepts by rank, passing over those that no longer fit. The result may be empty.
    pub fn make(bundle: &Bundle, question: &str, limits: Limits, scope: &Scope) -> Result<Self> {
        Self::by(&bundle.concepts().query(question), bundle, question, limits, scope)
    }

    /// As [`Self::make`], by a `query` of the bundle's concepts that is at hand.
    pub fn by(
        query: &Query<'_>,
        bundle: &Bundle,
        question: &str,
        limits: Limits,
        scope: &Scope,
    ) -> Result<Self> {
        if !(0.0..=1.0).contains(&limits.floor) {
            bail!("a cut's floor is a share of the best score, from 0 to 1, not {}", limits.floor);
        }
        let hits = query.best(usize::MAX, |id| scope.contains(id)).hits;
        let floor = hits.first().map_or(0.0, |best| best.score * limits.floor);
        let (mut delivered, mut left) = (Vec::new(), limits.budget);
        let mut rule_for = |Hit { document: concept, score }| {
            if score < floor {
                return Some(Rule::BelowFloor);
            }
            let Some((text, tokens)) = excerpt_within(concept, left) else {
                return Some(Rule::OverBudget);
            };
            left = left.saturating_sub(tokens);
            let (concept_id, sha256) = (concept.id.to_owned(), sha256(&text));
            delivered.push(Excerpt { concept_id, score, sha256, text: text.into() });
            None
        };
        let ranked: HashMap<&str, Option<Rule>> =
            hits.into_iter().map(|hit| (hit.document.id, rule_for(hit))).collect();
        let unranked = |id| if scope.contains(id) { Rule::NoMatch } else { Rule::OutOfScope };
        let rules = (bundle.concepts().iter())
            .filter_map(|c| {
                Some((c.id, ranked.get(c.id).copied().unwrap_or(Some(unranked(c.id)))?))
            })
            .chain(bundle.verdicts().iter().map(|verdict| (verdict.id, Rule::Verdict)));
        Ok(Self {
            question: question.to_owned(),
            bundle_id: bundle.id().to_owned(),
            r#ref: bundle.mount().r#ref,
            delivered,
            withheld: rules
                .map(|(id, rule)| Withheld { concept_id: id.to_owned(), rule })
                .collect(),
        })
    }

    /// Reads a payload that `svep cut` wrote.
    pub fn read(path: &Path) -> Result<Self> {
        let bytes = fs_err::read(path)?;
        serde_json::from_str(&encoding_rs::UTF_8.decode(&bytes).0).map_err(|error| {
            Error::new(format!("this is not a cut: {error}")).at(path.display()).hint(REMAKE)
        })
    }

    /// How many concepts each rule withheld.
    pub fn withheld_by_rule(&self) -> BTreeMap<Rule, usize> {
        self.withheld.iter().map(|withheld| withheld.rule).counts().into_iter().collect()
    }

    /// The counts in words, such as `2 delivered, 9 withheld (8 no_match, 1 over_budget)`.
    pub fn tally(&self) -> String {
        let rules =
            self.withheld_by_rule().iter().map(|(rule, n)| format!("{n} {rule}")).join(", ");
        let rules = if rules.is_empty() { rules } else { format!(" ({rules})") };
        format!("{} delivered, {} withheld{rules}", self.delivered.len(), self.withheld.len())
    }

    /// The one gate between a payload and a prompt: its shape, then that it is true to the mounted
    /// bundle, then that it is not empty.
    pub fn admit(self, bundle: &Bundle, scope: &Scope) -> Result<Admitted> {
        (self.check_shape().and_then(|()| self.check_against(bundle, scope)))
            .map_err(|error| error.hint(REMAKE))?;
        if self.delivered.is_empty() {
            return Err(self.empty());
        }
        Ok(Admitted(self))
    }

    fn check_shape(&self) -> Result<()> {
        let withheld = self.withheld.iter().map(|withheld| &withheld.concept_id);
        let mut ids = self.delivered.iter().map(|excerpt| &excerpt.concept_id).chain(withheld);
        let mut seen = HashSet::default();
        if self.question.trim().is_empty() {
            bail!("the cut has no question");
        } else if !ids.all(|id| seen.insert(id)) {
            bail!("the cut lists a concept twice");
        }
        Ok(())
    }

    fn check_against(&self, bundle: &Bundle, scope: &Scope) -> Result<()> {
        let (id, mounted) = (bundle.id(), bundle.mount().r#ref);
        if self.bundle_id != id {
            bail!("the cut is of the bundle `{}`, and `{id}` is mounted", self.bundle_id);
        } else if self.r#ref != mounted {
            bail!("the cut is stale: its ref is {}, and `{id}` now has {mounted}", self.r#ref);
        }
        for Excerpt { concept_id, text, sha256: hash, .. } in &self.delivered {
            let fault = match bundle.concepts().get(concept_id) {
                None => "is no concept that agents may see",
                Some(concept) if nfc(concept.text) != *text => "has another text in the bundle",
                Some(_) if sha256(text) != *hash => "does not have that SHA-256",
                Some(_) if !scope.contains(concept_id) => "lies outside the folders in scope",
                Some(_) => continue,
            };
            bail!("the cut delivers `{concept_id}`, which {fault}");
        }
        let exists = |Withheld { concept_id, rule }: &Withheld| {
            let shelf = if *rule == Rule::Verdict { bundle.verdicts() } else { bundle.concepts() };
            shelf.get(concept_id).is_some()
        };
        let all = bundle.concepts().len() + bundle.verdicts().len();
        if self.delivered.len() + self.withheld.len() != all || !self.withheld.iter().all(exists) {
            bail!("the cut ({}) does not add up to the {all} concepts of `{id}`", self.tally());
        }
        Ok(())
    }

    fn empty(&self) -> Error {
        let Self { question, bundle_id, r#ref: content, .. } = self;
        let hint = if self.withheld_by_rule().contains_key(&Rule::OverBudget) {
            "raise the cut's token budget"
        } else {
            "ask in the words and the language of the bundle"
        };
        let tally = self.tally();
        Error::new(format!(
            "the cut of `{bundle_id}` (ref {content}) for {question:?} is empty: {tally}"
        ))
        .hint(hint)
    }
}

/// A concept's text as it is delivered, and its tokens in a prompt, if `budget` allows them.
fn excerpt_within(concept: Document<'_>, budget: Tokens) -> Option<(Cow<'_, str>, Tokens)> {
    // Most hits of a large bundle end here, before their text is looked at.
    if concept.framed_tokens() > budget {
        return None;
    }
    let text = nfc(concept.text);
    let (_, tokens) = count_bare_and_framed(&concept.path(), &text);
    (tokens <= budget).then_some((text, tokens))
}

fn sha256(text: &str) -> String {
    Sha256::digest(text).iter().map(|byte| format!("{byte:02x}")).join("")
}

/// Whether an agent can read what a cut withheld.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Rest {
    /// The context mode `cut`: the navigation tools are withdrawn.
    Unreachable,
    /// The context mode `seeded`: the cut is a starting point.
    Reachable,
}

/// A cut that has passed the gate. Only this can become a prompt.
#[derive(Debug, Clone)]
pub struct Admitted(Cut);

impl Admitted {
    /// The payload.
    pub fn cut(&self) -> &Cut {
        &self.0
    }

    /// The text that `cut` or `seeded` sends: the counts per rule, and the excerpts framed as data.
    pub fn text(&self, rest: Rest) -> String {
        let rest = match rest {
            Rest::Unreachable => "You cannot read the rest, so say when something is missing.",
            Rest::Reachable => "It is a starting point: `read_dir` and `read_file` reach the rest.",
        };
        let mut text = format!(
            "A cut of the bundle `{}` follows: {}. Its concepts were picked by the words that they \
             share with the question, which is no proof that the answer is in them. {rest} \
             {DATA_NOTE}\n",
            self.0.bundle_id,
            self.0.tally(),
        );
        for excerpt in &self.0.delivered {
            push_framed(&mut text, &format!("{}.md", excerpt.concept_id), &excerpt.text);
        }
        text
    }
}
