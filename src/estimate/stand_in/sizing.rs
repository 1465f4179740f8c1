//! A class and a score, from cue words and from the nearest anchors.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use super::subject;
use crate::estimate::rules::text::cue;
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

struct Cues {
    unknown_cause: Regex,
    undecided: Regex,
    untestable: Regex,
    whole_system: Regex,
    classes: [(Class, Regex); 3],
}

static CUES: LazyLock<Cues> = LazyLock::new(|| Cues {
    unknown_cause: cue(
        r"no idea why|(do not|don.t) know why|cause is (unknown|unclear)|vet inte varför",
    ),
    undecided: cue(r"open to ideas|(have not|haven.t) decided (how|what)|vet inte riktigt hur"),
    untestable: cue(r"no (test environment|sandbox)|(ingen|saknar) testmiljö"),
    whole_system: cue(r"(rebuild|rewrite|replace) the (whole|entire)|replatform|bygga om hela"),
    classes: [
        (Class::Large, cue(r"\b(integrat|synchroni|new flow|self-service|koppl|nytt flöde)")),
        (
            Class::Medium,
            cue(r"\b(store[ds]?|saved?|new field|database|schedul|import|spara|nytt fält)"),
        ),
        (
            Class::Tiny,
            cue(r"\b(typo|wording|spelling|rename|opening hours|setting|stavfel|öppettid)"),
        ),
    ],
});

/// The class reply of the stand-in called `model`.
pub fn class(model: &str, job: Job) -> Value {
    let (subject, reads) = (job.subject(), model != TYPICAL);
    let evidence = |says: &dyn Fn(&str) -> bool| {
        let telling = subject.into_iter().find(|text| says(text))?;
        job.sentences().find(|(sentence, _)| telling.contains(sentence) && says(sentence))
    };
    let found = |id| match id {
        QuestionId::S2 => evidence(&|text| reads && CUES.unknown_cause.is_match(text)),
        QuestionId::S3 => evidence(&|text| reads && CUES.undecided.is_match(text)),
        QuestionId::B1 => evidence(&|text| Risk::IrreversibleData.is_in(text)),
        QuestionId::B2 => evidence(&|text| {
            [Risk::Payment, Risk::Permissions, Risk::PersonalData].iter().any(|it| it.is_in(text))
        }),
        QuestionId::B3 => evidence(&|text| CUES.untestable.is_match(text)),
        QuestionId::S1 | QuestionId::Base => None,
    };
    let says = |cue: &Regex| subject.iter().any(|text| cue.is_match(text));
    let base = match reads {
        true if says(&CUES.whole_system) => Class::Quote,
        true => CUES.classes.iter().find(|(_, cue)| says(cue)).map_or(Class::Small, |cued| cued.0),
        false => Class::Medium,
    };
    let questions = QUESTIONS.map(|(id, key)| match found(id) {
        Some(sentence) => (key, json!({"answer": {"yes": job.cite(sentence)}, "confidence": 0.8})),
        None => (key, json!({"answer": "no", "confidence": 0.6})),
    });
    json!({
        "questions": Value::from_iter(questions),
        "base_class": base,
        "stop": null,
        "customer": {"rationale": RATIONALE, "conditions": [], "dependencies": []},
    })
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
        json!({
            "drivers": job.sentences().take(2).map(driver).collect::<Value>(),
            "bracket": self.bracket(sized.is_ok().then_some(score)),
            "score": score,
            "confidence": confidence,
            "stop": stop,
            "conditions": [],
            "customer_rationale": RATIONALE,
        })
    }

    /// The mean of the nearest anchors' points, weighted by their squared similarity.
    fn by_words(&self, job: Job) -> Result<(f64, Confidence), Conclusion> {
        let subject = job.subject();
        if subject.iter().any(|text| CUES.whole_system.is_match(text)) {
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
        json!({
            "floor": bound(ceiling.and_then(|ceiling| ceiling.checked_sub(1)), "The next below."),
            "ceiling": bound(ceiling, "The next above."),
        })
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
