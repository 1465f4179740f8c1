//! What the two sizing agents answer. The aliases are the words of the Swedish protocol.

use serde::de::IntoDeserializer;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use strum::VariantArray;

use crate::table::words;

/// The only mode of answer that svep judges.
pub(crate) const MODE: &str = "pricing";

words! {
    /// One of the two independent ways in which a job is sized.
    pub enum Axis {
        /// A class, from seven questions.
        Class,
        /// A score, from a scale of reference tasks.
        Score,
    }
}

impl Axis {
    /// Both axes, the class first.
    pub const BOTH: [Self; 2] = [Self::Class, Self::Score];

    pub(crate) fn other(self) -> Self {
        match self {
            Self::Class => Self::Score,
            Self::Score => Self::Class,
        }
    }

    /// The axis that an answer is on, by its shape.
    pub fn of(answer: &Value) -> Self {
        if answer.get("classification").is_some() { Self::Class } else { Self::Score }
    }
}

words! {
    /// How large a job is, from the smallest up.
    pub enum Class {
        /// A text or a setting.
        #[serde(alias = "TINY")]
        Tiny,
        /// One place, a known pattern.
        #[serde(alias = "SMALL")]
        Small,
        /// Several places, or new stored data.
        #[serde(alias = "MEDIUM")]
        Medium,
        /// A new flow or integration.
        #[serde(alias = "LARGE")]
        Large,
        /// It needs an offer of its own.
        #[serde(alias = "OFFERT", alias = "OVER")]
        Quote,
    }
}

impl Class {
    /// One step up. Nothing lies above `quote`.
    pub(crate) fn raised(self) -> Self {
        *Self::VARIANTS.get(self as usize + 1).unwrap_or(&self)
    }
}

words! {
    /// What an agent, or the gate, concludes.
    pub enum Conclusion {
        /// The job has a score.
        #[serde(alias = "POANG")]
        Scored,
        /// See [`Class::Tiny`].
        #[serde(alias = "TINY")]
        Tiny,
        /// See [`Class::Small`].
        #[serde(alias = "SMALL")]
        Small,
        /// See [`Class::Medium`].
        #[serde(alias = "MEDIUM")]
        Medium,
        /// See [`Class::Large`].
        #[serde(alias = "LARGE")]
        Large,
        /// See [`Class::Quote`].
        #[serde(alias = "OFFERT")]
        Quote,
        /// No reference task is surely larger, so the job is assessed in parts.
        #[serde(alias = "DELA_UPP")]
        Split,
        /// A part that would have to be split again.
        #[serde(alias = "OVER_SKALAN")]
        OverScale,
        /// The form of the solution is undecided.
        #[serde(alias = "KONCEPT")]
        Concept,
        /// The cause of the fault is unknown.
        #[serde(alias = "DIAGNOS")]
        Diagnosis,
        /// The spec contradicts the system.
        #[serde(alias = "TILLBAKA_TILL_SPEC")]
        BackToSpec,
        /// The documents say too little.
        #[serde(alias = "INPUT_SAKNAS")]
        InputMissing,
        /// A person must decide.
        #[serde(alias = "ESKALERA")]
        Escalate,
    }
}

impl Conclusion {
    /// The class, if this is one.
    pub fn class(self) -> Option<Class> {
        self.as_ref().parse().ok()
    }

    /// Whether an answer on `axis` can have it.
    pub(crate) fn is_on(self, axis: Axis) -> bool {
        match axis {
            Axis::Class => !matches!(self, Self::Scored | Self::Split | Self::OverScale),
            Axis::Score => self.class().is_none(),
        }
    }

    /// Whether a person must take over.
    pub fn stops(self) -> bool {
        self > Self::Split
    }
}

impl From<Class> for Conclusion {
    fn from(class: Class) -> Self {
        class.as_ref().parse().expect("every class is a conclusion by the same word")
    }
}

words! {
    /// How sure the scorer is.
    pub enum Confidence {
        /// The bracket is narrow, and nothing of weight is unknown.
        #[serde(alias = "hog")]
        High,
        /// An assumption could move the score.
        #[serde(alias = "medel")]
        Medium,
        /// The score is a guess within the bracket.
        #[serde(alias = "lag")]
        Low,
    }
}

/// The questions that a class follows from.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, strum::Display,
)]
pub(crate) enum QuestionId {
    S1,
    S2,
    S3,
    /// The Swedish protocol lists the base class among the questions.
    #[serde(rename = "BASKLASS")]
    #[strum(serialize = "BASKLASS")]
    Base,
    B1,
    B2,
    B3,
}

impl QuestionId {
    /// The questions whose first yes is the outcome.
    pub const STOPPING: [(Self, Conclusion); 3] = [
        (Self::S1, Conclusion::BackToSpec),
        (Self::S2, Conclusion::Diagnosis),
        (Self::S3, Conclusion::Concept),
    ];
    /// The questions of which any yes raises the class.
    pub const RAISING: [Self; 3] = [Self::B1, Self::B2, Self::B3];
}

/// The answer to one question.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize, strum::Display)]
#[serde(try_from = "String")]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Choice {
    Yes,
    No,
    #[strum(transparent)]
    Base(Class),
}

impl TryFrom<String> for Choice {
    type Error = String;

    fn try_from(word: String) -> Result<Self, String> {
        match word.as_str() {
            "yes" | "JA" => Ok(Self::Yes),
            "no" | "NEJ" => Ok(Self::No),
            other => Class::deserialize(other.into_deserializer()).map(Self::Base).map_err(
                |_: serde::de::value::Error| format!("the answer `{other}` is not `yes` or `no`"),
            ),
        }
    }
}

/// What the classifier decided, without its wording.
#[derive(Debug, Deserialize)]
pub(crate) struct Classification {
    #[serde(alias = "utfall")]
    pub outcome: Conclusion,
    #[serde(alias = "basklass")]
    pub base_class: Option<Class>,
    #[serde(alias = "fragor", default)]
    pub questions: Vec<Question>,
}

#[derive(Debug, Deserialize)]
pub(crate) struct Question {
    pub id: QuestionId,
    #[serde(alias = "svar")]
    pub answer: Option<Choice>,
    #[serde(alias = "konfidens")]
    pub confidence: Option<f64>,
}

impl Classification {
    pub fn question(&self, id: QuestionId) -> Option<&Question> {
        self.questions.iter().find(|question| question.id == id)
    }
}

/// What the scorer decided, without its wording.
#[derive(Debug, Deserialize)]
pub(crate) struct Scoring {
    pub outcome: Conclusion,
    pub score: Option<f64>,
    pub confidence: Option<Confidence>,
    bracket: Option<Bracket>,
}

#[derive(Debug, Deserialize)]
struct Bracket {
    floor: Option<Bound>,
    ceiling: Option<Bound>,
}

#[derive(Debug, Deserialize)]
struct Bound {
    anchor: Option<String>,
}

impl Scoring {
    /// The id of the anchor that is surely smaller.
    pub fn floor(&self) -> Option<&str> {
        self.bracket.as_ref()?.floor.as_ref()?.anchor.as_deref()
    }

    /// The id of the anchor that is surely larger.
    pub fn ceiling(&self) -> Option<&str> {
        self.bracket.as_ref()?.ceiling.as_ref()?.anchor.as_deref()
    }
}

/// Whether a class answer is written in the Swedish protocol.
pub(crate) fn is_swedish(answer: &Value) -> bool {
    answer["classification"].get("utfall").is_some()
}

/// Every entry of an answer that a customer may read, in the order in which it is shown.
pub(crate) fn customer_entries(answer: &Value) -> impl Iterator<Item = &Value> {
    let customer = &answer["customer"];
    let fields = [
        &answer["customer_rationale"],
        &customer["rationale"],
        &answer["conditions"],
        &customer["conditions"],
        &customer["dependencies"],
    ];
    fields.into_iter().flat_map(entries).filter(|entry| !entry.is_null())
}

/// The entries of a field that may be a list or a single value.
pub(super) fn entries(field: &Value) -> &[Value] {
    field.as_array().map_or(std::slice::from_ref(field), Vec::as_slice)
}
