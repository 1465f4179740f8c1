//! A class and a score, from cue words and from the nearest anchors.

use std::sync::LazyLock;

use regex::{Regex, RegexSet};
use serde_json::{Value, json};

use super::subject;
use crate::estimate::rules::text::{cue, cues};
use crate::estimate::rules::{
    Class, Conclusion, Confidence, Evidence, Lexicon, Numbered, QUESTIONS, QuestionId, Quotable,
    Risk, Scale, terms,
};

/// The stand-in that answers the middle whatever the ticket says. Any other name goes by its words.
const TYPICAL: &str = "typical";
const NEIGHBOURS: usize = 3;
const RATIONALE: &str =
    "No language model was called: a rule sized this from the words of the request.";

/// The job that is sized.
#[derive(Debug, Clone, Copy)]
pub struct Job<'a> {
    pub sources: &'a Quotable<'a>,
    pub part: Option<&'a str>,
    pub evidence: Evidence,
}

impl<'a> Job<'a> {
    fn subject(&self) -> [&'a str; 2] {
        subject(self.sources.documents()[0], self.part)
    }

    /// The sentences that can be evidence, each with its number.
    fn sentences(&self) -> impl Iterator<Item = (&'a str, usize)> {
        Numbered::new(self.sources).sentences().zip(1..)
    }

    fn cite(&self, (sentence, number): (&str, usize)) -> Value {
        match self.evidence {
            Evidence::Pointers => number.into(),
            Evidence::Quotes => sentence.into(),
        }
    }
}

/// What some words of a ticket tell.
#[derive(Clone, Copy, PartialEq)]
enum Sign {
    Yes(QuestionId),
    Base(Class),
}

const EVERYTHING: &str = r"(rebuild|rewrite|replace) the (whole|entire)|replatform|bygga om hela";
/// The largest class that the words give goes first.
const SIGNS: [(Sign, &str); 11] = [
    (Sign::Base(Class::Quote), EVERYTHING),
    (Sign::Base(Class::Large), r"\b(integrat|synchroni|new flow|self-service|koppl|nytt flöde)"),
    (
        Sign::Base(Class::Medium),
        r"\b(store[ds]?|saved?|new field|database|schedul|import|spara|nytt fält)",
    ),
    (
        Sign::Base(Class::Tiny),
        r"\b(typo|wording|spelling|rename|opening hours|setting|stavfel|öppettid)",
    ),
    (
        Sign::Yes(QuestionId::S2),
        r"no idea why|(do not|don.t) know why|cause is (unknown|unclear)|vet inte varför",
    ),
    (
        Sign::Yes(QuestionId::S3),
        r"open to ideas|(have not|haven.t) decided (how|what)|vet inte riktigt hur",
    ),
    (Sign::Yes(QuestionId::B1), Risk::IrreversibleData.pattern()),
    (Sign::Yes(QuestionId::B2), Risk::Payment.pattern()),
    (Sign::Yes(QuestionId::B2), Risk::Permissions.pattern()),
    (Sign::Yes(QuestionId::B2), Risk::PersonalData.pattern()),
    (Sign::Yes(QuestionId::B3), r"no (test environment|sandbox)|(ingen|saknar) testmiljö"),
];

fn signs(text: &str) -> Vec<Sign> {
    static CUES: LazyLock<RegexSet> = LazyLock::new(|| cues(SIGNS.map(|(_, pattern)| pattern)));
    CUES.matches(text).into_iter().map(|index| SIGNS[index].0).collect()
}

/// The class reply of the stand-in called `model`.
pub fn class(model: &str, job: Job) -> Value {
    let (subject, reads) = (job.subject().map(|text| (text, signs(text))), model != TYPICAL);
    let telling = |sign| subject.iter().find(|(_, signs)| signs.contains(&sign));
    let found = |id| {
        let heeds = reads || QuestionId::RAISING.contains(&id);
        let (text, _) = telling(Sign::Yes(id)).filter(|_| heeds)?;
        job.sentences().find(|(it, _)| text.contains(it) && signs(it).contains(&Sign::Yes(id)))
    };
    let told = SIGNS.iter().find_map(|&(sign, _)| match sign {
        Sign::Base(class) => telling(sign).map(|_| class),
        Sign::Yes(_) => None,
    });
    let base = if reads { told.unwrap_or(Class::Small) } else { Class::Medium };
    let questions = QUESTIONS.map(|(id, key)| match found(id) {
        Some(sentence) => (key, json!({"answer": {"yes": job.cite(sentence)}, "confidence": 0.8})),
        None => (key, json!({"answer": "no", "confidence": 0.6})),
    });
    Value::from_iter([
        ("questions", Value::from_iter(questions)),
        ("base_class", json!(base)),
        ("stop", Value::Null),
        ("customer", json!({"rationale": RATIONALE, "conditions": [], "dependencies": []})),
    ])
}

/// Scores jobs on one scale.
#[derive(Debug)]
pub struct Scorer {
    scale: Scale,
    lexicon: Lexicon,
}

impl Scorer {
    pub fn new(scale: Scale) -> Self {
        Self { lexicon: Lexicon::new(scale.anchors().iter().map(|it| it.task.as_str())), scale }
    }

    /// The score reply of the stand-in called `model`.
    pub fn score(&self, model: &str, job: Job) -> Value {
        let sized = match model {
            TYPICAL => Ok((self.scale.median(), Confidence::Low)),
            _ => self.by_words(job),
        };
        let (score, confidence) = sized.unwrap_or((self.scale.median(), Confidence::Low));
        let stop = sized.err().filter(|outcome| outcome.stops());
        let driver = |it| json!({"claim": "This is asked for.", "evidence": job.cite(it)});
        Value::from_iter([
            ("drivers", job.sentences().take(2).map(driver).collect()),
            ("bracket", self.bracket(sized.is_ok().then_some(score))),
            ("score", json!(score)),
            ("confidence", json!(confidence)),
            ("stop", json!(stop)),
            ("conditions", json!([])),
            ("customer_rationale", json!(RATIONALE)),
        ])
    }

    /// The mean of the nearest anchors' points, weighted by their squared similarity.
    fn by_words(&self, job: Job) -> Result<(f64, Confidence), Conclusion> {
        static TOO_LARGE: LazyLock<Regex> = LazyLock::new(|| cue(EVERYTHING));
        let subject = job.subject();
        if subject.iter().any(|text| TOO_LARGE.is_match(text)) {
            return Err(Conclusion::Split);
        }
        let terms = terms(subject);
        if terms.len() < 2 {
            return Err(Conclusion::InputMissing);
        }
        let nearest = self.lexicon.nearest(&terms, NEIGHBOURS);
        let weighted = nearest.iter().map(|(index, similarity)| (*index, similarity.powi(2)));
        let (sum, weights) = weighted.fold((0.0, 0.0), |(sum, weights), (index, weight)| {
            (sum + weight * self.scale.anchors()[index].points, weights + weight)
        });
        Ok(match nearest.is_empty() {
            true => (self.scale.median(), Confidence::Low),
            false => (self.scale.nearest_legal(sum / weights), Confidence::Medium),
        })
    }

    fn bracket(&self, score: Option<f64>) -> Value {
        let anchors = self.scale.anchors();
        let above = |score| anchors.partition_point(|anchor| anchor.points <= score);
        let ceiling = score.map(|score| above(score).min(anchors.len() - 1));
        let bound = |index: Option<usize>, why| json!({"anchor": index.map(|i| &anchors[i].id), "why": why});
        Value::from_iter([
            ("floor", bound(ceiling.and_then(|ceiling| ceiling.checked_sub(1)), "The next below.")),
            ("ceiling", bound(ceiling, "The next above.")),
        ])
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::super::documents::{impact, specs};
    use super::*;
    use crate::estimate::rules::{Asked, Axis, Contract, Protocol, impact_defects, spec_defects};

    /// Both answers to a ticket, once every document and answer has passed its checks.
    fn answers(model: &str, title: &str, text: &str) -> (Value, Value) {
        static SCORER: LazyLock<Scorer> = LazyLock::new(|| Scorer::new(Scale::shipped()));
        let request = format!("{title}\n\n{text}");
        let spec = &specs(title, text, &request).specs[0].markdown();
        let impact = &impact(spec, None).markdown(spec, None);
        assert_eq!(spec_defects(spec, &request, Protocol::Current), [""; 0]);
        assert_eq!(impact_defects(impact, spec, Protocol::Current), [""; 0]);
        let sources = &Quotable::new(spec, impact);
        let [(class, score), quoting] = [Evidence::Pointers, Evidence::Quotes].map(|evidence| {
            let job = Job { sources, part: None, evidence };
            let whole =
                |axis, reply| Asked { id: "T1", sources }.answer(axis, &reply).unwrap().unwrap();
            (whole(Axis::Class, class(model, job)), whole(Axis::Score, SCORER.score(model, job)))
        });
        assert_eq!(quoting.0["classification"]["outcome"], class["classification"]["outcome"]);
        let contract = Contract { id: Some("T1"), sources, scale: &SCORER.scale };
        let breaches = [
            contract.breaches(Axis::Class, &class),
            contract.breaches(Axis::Score, &score),
            contract.breaches(Axis::Score, &quoting.1),
        ];
        assert_eq!(breaches.concat(), [""; 0]);
        (class["classification"]["outcome"].clone(), json!([score["outcome"], score["score"]]))
    }

    #[test]
    fn nearest_goes_by_the_words_and_typical_by_the_middle() {
        let title = "Change the opening hours in the footer";
        assert_eq!(answers("nearest", title, ""), (json!("tiny"), json!(["scored", 0.25])));
        assert_eq!(answers("typical", title, ""), (json!("medium"), json!(["scored", 4.0])));
        assert_eq!(answers("typical", "Partial refunds for orders", "").0, "large");
    }

    #[test]
    fn nearest_stops_and_splits_where_the_ticket_warrants_it() {
        assert_eq!(
            answers("nearest", "Orders vanish", "We have no idea why they do.").0,
            "diagnosis"
        );
        assert_eq!(answers("nearest", "Loyalty", "We are open to ideas here.").0, "concept");
        assert_eq!(answers("nearest", "Rebuild the whole shop", "").1[0], "split");
        assert_eq!(answers("nearest", "Help", "").1[0], "input_missing");
    }

    proptest! {
        #![proptest_config(crate::seeded(128))]

        #[test]
        fn any_ticket_passes_the_checks(
            title in "(#+ |\\*\\*|Refund|estimate |3 days|Problem|\"|[ å.]){0,6}",
            text in "(\n|#+ |1\\. |\\*\\*|Assumptions|payment for the order |effort |takes |2 h|\"|\\[\\.\\.\\.\\]|[ å.X]){0,24}",
        ) {
            answers("nearest", &title, &text);
        }
    }
}
