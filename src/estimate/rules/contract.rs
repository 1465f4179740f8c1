//! The contract that a sizing answer must keep. Every breach is worded so that an agent can mend it.

use itertools::Itertools;
use serde::Deserialize;
use serde_json::Value;

use super::answer::{
    Axis, Choice, Classification, Conclusion, MODE, QuestionId, Scoring, customer_entries,
    is_swedish,
};
use super::customer::leaks;
use super::quote::{Quotable, SOURCES, quotes_in};
use super::scale::Scale;

/// What an answer is held to.
#[derive(Debug, Clone, Copy)]
pub struct Contract<'a> {
    /// The ticket's id, where it is known.
    pub id: Option<&'a str>,
    /// The spec, and the analysis with any rulings.
    pub sources: &'a Quotable<'a>,
    /// The scale that scores are on.
    pub scale: &'a Scale,
}

impl Contract<'_> {
    /// Every way in which an answer on `axis` breaks the contract.
    pub fn breaches(&self, axis: Axis, answer: &Value) -> Vec<String> {
        let mut breaches = Vec::new();
        match (answer["request_id"].as_str(), self.id) {
            (Some(found), Some(id)) if found != id => {
                breaches.push(format!("`request_id` is \"{found}\", but must be \"{id}\""));
            }
            (None, _) => breaches.push("`request_id` must be the ticket's id, as text".to_owned()),
            _ => {}
        }
        if answer["mode"] != MODE {
            breaches.push(format!("`mode` must be \"{MODE}\""));
        }
        let shape = match axis {
            Axis::Class => Classification::deserialize(&answer["classification"])
                .map(|class| check_class(answer, &class, &mut breaches)),
            Axis::Score => Scoring::deserialize(answer)
                .map(|score| self.check_score(answer, &score, &mut breaches)),
        };
        breaches
            .extend(shape.err().map(|error| format!("the answer has the wrong shape: {error}")));
        for quote in quotes_in(answer, self.sources) {
            let flaw = self.sources.flaw(quote.text);
            breaches.extend(
                flaw.map(|flaw| format!("the quote \"{}\" {}", quote.text, flaw.told(SOURCES))),
            );
        }
        for entry in customer_entries(answer) {
            match entry.as_str() {
                Some(text) => breaches.extend(leaks(text, self.sources, self.scale)),
                None => breaches.push(format!("what the customer reads must be text, not {entry}")),
            }
        }
        breaches
    }

    fn check_score(&self, answer: &Value, scoring: &Scoring, breaches: &mut Vec<String>) {
        let Scoring { outcome, score, confidence, .. } = scoring;
        let drivers = answer["drivers"].as_array().map_or(&[][..], Vec::as_slice);
        let is_whole = |driver: &Value| {
            let has = |keys: [&str; 2]| keys.iter().any(|key| is_text(&driver[key]));
            is_text(driver) || has(["claim", "pastaende"]) && has(["quote", "citat"])
        };
        if !drivers.iter().all(is_whole) {
            breaches.push("every driver needs a `claim` and a `quote`".to_owned());
        }
        if !outcome.is_on(Axis::Score) {
            breaches.push(format!("`{outcome}` is a class, not the outcome of a score"));
        }
        if *outcome == Conclusion::Split && scoring.ceiling().is_some() {
            breaches.push(
                "`split` means that there is no ceiling, so `ceiling` must be null".to_owned(),
            );
        }
        if *outcome != Conclusion::Scored {
            breaches.extend(
                score.map(|_| format!("`score` must be null with the outcome `{outcome}`")),
            );
            return;
        }
        if !(2..=3).contains(&drivers.len()) {
            breaches.push(format!("a score needs 2 or 3 drivers, not {}", drivers.len()));
        }
        if confidence.is_none() {
            breaches.push("`confidence` must be `high`, `medium` or `low`".to_owned());
        }
        if !is_text(&answer["customer_rationale"]) {
            breaches.push("`customer_rationale` must not be empty".to_owned());
        }
        for side in ["floor", "ceiling"] {
            let bound = &answer["bracket"][side];
            if !bound["anchor"].is_null() && !is_text(&bound["why"]) {
                breaches.push(format!("the {side} needs a `why`"));
            }
        }
        let Some(score) = *score else {
            return breaches.push("the outcome `scored` needs a `score`".to_owned());
        };
        if !self.scale.is_legal(score) {
            let legal = self.scale.legal_scores();
            breaches.push(format!("the score {score} is not legal: use {legal}"));
        }
        breaches.extend(self.check_bracket(scoring, score).err());
    }

    fn check_bracket(&self, scoring: &Scoring, score: f64) -> Result<(), String> {
        let position =
            |id| self.scale.position(id).ok_or_else(|| format!("`{id}` is not on the scale"));
        let at = |position: usize| &self.scale.anchors()[position - 1];
        let ceiling =
            position(scoring.ceiling().ok_or("a score needs a ceiling; with none, say `split`")?)?;
        let (lowest, highest) = match scoring.floor().map(position).transpose()? {
            Some(floor) if floor >= ceiling => {
                let (floor, ceiling) = (&at(floor).id, &at(ceiling).id);
                return Err(format!(
                    "the floor {floor} must come before the ceiling {ceiling} on the scale"
                ));
            }
            Some(floor) => (at(floor).points, at(ceiling).points),
            None if score > at(1).points => {
                return Err(format!(
                    "the floor may be null only below {}, the first anchor",
                    at(1).id
                ));
            }
            None => (0.0, at(ceiling).points),
        };
        if (lowest..=highest).contains(&score) {
            return Ok(());
        }
        Err(format!(
            "the score {score} lies outside its bracket, which goes from {lowest} to {highest}"
        ))
    }
}

fn is_text(value: &Value) -> bool {
    value.as_str().is_some_and(|text| !text.trim().is_empty())
}

fn check_class(answer: &Value, class: &Classification, breaches: &mut Vec<String>) {
    let outcome = class.outcome;
    if !outcome.is_on(Axis::Class) {
        return breaches.push(format!("`{outcome}` is the outcome of a score, not of a class"));
    }
    if outcome.class().is_some() && !is_text(&answer["customer"]["rationale"]) {
        breaches.push("`customer.rationale` must not be empty".to_owned());
    }
    let ids = class.questions.iter().map(|question| question.id);
    breaches.extend(
        ids.sorted()
            .dedup_with_count()
            .filter(|(times, _)| *times > 1)
            .map(|(_, id)| format!("question {id} is answered more than once")),
    );
    for question in class.questions.iter().filter(|question| question.answer.is_some()) {
        if !question.confidence.is_some_and(|confidence| (0.0..=1.0).contains(&confidence)) {
            breaches.push(format!("the confidence of {} must be from 0 to 1", question.id));
        }
    }
    if is_swedish(answer) {
        return;
    }
    for question in answer["classification"]["questions"].as_array().into_iter().flatten() {
        if question["answer"] == "yes" && !is_text(&question["evidence"]) {
            breaches.push(format!("the yes to {} needs its `evidence`", question["id"]));
        }
    }
    if matches!(outcome, Conclusion::InputMissing | Conclusion::Escalate) {
        return;
    }
    match class_that_follows(class) {
        Ok(follows) if follows == outcome => {}
        Ok(follows) => {
            breaches.push(format!("the outcome is `{outcome}`, but the answers give `{follows}`"))
        }
        Err(breach) => breaches.push(breach),
    }
}

/// The outcome that the answers to the questions and the base class lead to.
pub(super) fn class_that_follows(class: &Classification) -> Result<Conclusion, String> {
    let is_yes = |id| match class.question(id).and_then(|question| question.answer) {
        Some(Choice::Yes) => Ok(true),
        Some(Choice::No) => Ok(false),
        _ => Err(format!("question {id} must be answered `yes` or `no`")),
    };
    for (id, outcome) in QuestionId::STOPPING {
        if is_yes(id)? {
            return Ok(outcome);
        }
    }
    let base = class.base_class.ok_or("`base_class` must be a class")?;
    let raised = QuestionId::RAISING
        .into_iter()
        .try_fold(false, |any, id| is_yes(id).map(|yes| any | yes))?;
    Ok(if raised { base.raised() } else { base }.into())
}

#[cfg(test)]
mod tests;
