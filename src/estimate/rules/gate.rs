//! From the two axes to one outcome: the double run's trigger, the stamps, the gate and the flag.

use serde::Deserialize;

use super::answer::{Class, Conclusion};
use super::compare::Agreement;
use crate::table::words;

/// From which size a job is sized a second time.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Trigger {
    pub class: Class,
    pub score: f64,
}

impl Trigger {
    /// Whether one answer, on either axis, calls for a second run of both.
    pub fn fires(self, outcome: Conclusion, score: Option<f64>) -> bool {
        outcome.class() >= Some(self.class) || score >= Some(self.score)
    }
}

words! {
    /// What a double run leaves on both of its answers.
    pub enum Stamp {
        /// They are the same.
        Confirmed,
        /// They are within tolerance.
        Tolerance,
        /// They differ, and neither stands.
        Different,
    }
}

impl From<Agreement> for Stamp {
    fn from(verdict: Agreement) -> Self {
        match verdict {
            Agreement::Same => Self::Confirmed,
            Agreement::WithinTolerance => Self::Tolerance,
            Agreement::Different => Self::Different,
        }
    }
}

/// A job's outcome, from the outcomes that stand on its axes. None stands where the runs differed.
pub(crate) fn gate(
    class: Option<Conclusion>,
    score: Option<Conclusion>,
    is_part: bool,
) -> Conclusion {
    let stop = [class, score].into_iter().flatten().find(|outcome| outcome.stops());
    match (stop, class.and(score)) {
        (Some(stop), _) => stop,
        (None, None) => Conclusion::Escalate,
        (None, Some(Conclusion::Split)) if is_part => Conclusion::OverScale,
        (None, Some(sized)) => sized,
    }
}

/// Whether class and score are too far apart to both be right. It changes no outcome.
pub(crate) fn flag(class: Class, score: f64) -> bool {
    match class {
        Class::Tiny | Class::Small => score >= 4.0,
        Class::Medium => score <= 0.75 || score >= 13.0,
        Class::Large | Class::Quote => score <= 3.0,
    }
}

#[cfg(test)]
mod tests {
    use super::Conclusion::*;
    use super::*;

    #[test]
    fn the_trigger_fires_from_its_class_or_its_score() {
        let trigger = Trigger { class: Class::Medium, score: 4.0 };
        assert!(trigger.fires(Medium, None) && trigger.fires(Quote, None));
        assert!(trigger.fires(Scored, Some(4.0)));
        assert!(!trigger.fires(Small, None) && !trigger.fires(Concept, None));
        assert!(!trigger.fires(Scored, Some(3.0)));
    }

    #[test]
    fn a_stop_goes_first_and_the_classs_before_the_scores() {
        for (class, score, outcome) in [
            (Some(Small), Some(Scored), Scored),
            (Some(Large), Some(Split), Split),
            (Some(Diagnosis), Some(Concept), Diagnosis),
            (Some(Small), Some(InputMissing), InputMissing),
            (Some(BackToSpec), Some(Split), BackToSpec),
            (None, Some(Split), Escalate),
            (Some(Small), None, Escalate),
        ] {
            assert_eq!(gate(class, score, false), outcome);
        }
    }

    #[test]
    fn a_part_is_never_split_again() {
        assert_eq!(gate(Some(Large), Some(Split), true), OverScale);
        assert!(OverScale.stops() && !Split.stops());
    }

    #[test]
    fn the_flag_marks_exactly_the_far_pairs() {
        let flagged =
            |class| [0.75, 1.0, 3.0, 4.0, 12.0, 13.0].map(|score| u8::from(flag(class, score)));
        assert_eq!([Class::Tiny, Class::Small].map(flagged), [[0, 0, 0, 1, 1, 1]; 2]);
        assert_eq!(flagged(Class::Medium), [1, 0, 0, 0, 0, 1]);
        assert_eq!([Class::Large, Class::Quote].map(flagged), [[1, 1, 1, 0, 0, 0]; 2]);
    }
}
