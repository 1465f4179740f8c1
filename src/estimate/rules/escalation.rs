//! Which tickets get the more searching spec prompt. It is a rule, so that every variant gets the same.

use std::sync::LazyLock;

use regex::Regex;

use super::text::cue;
use crate::table::words;

words! {
    /// A reason to look harder at a ticket.
    pub enum Risk {
        /// Money changes hands.
        Payment,
        /// Who may do what changes.
        Permissions,
        /// It handles data about people.
        PersonalData,
        /// Data is moved or destroyed.
        IrreversibleData,
        /// It asks for more than one thing.
        SeveralRequests,
    }
}

static CUES: LazyLock<[(Risk, Regex); 5]> = LazyLock::new(|| {
    [
        (
            Risk::Payment,
            r"\b(payments?|refunds?|invoic(e|es|ing)|billing|credit cards?|gift cards?|klarna|swish|stripe|paypal)\b|betal|faktur|presentkort",
        ),
        (
            Risk::Permissions,
            r"\b(permissions?|access (rights?|control)|authori[sz]ation|authentication|passwords?|single sign.on|two.factor|(user|admin) roles?)\b|behörighet|inloggning|lösenord",
        ),
        (
            Risk::PersonalData,
            r"\b(gdpr|personal (data|details|information)|social security|date of birth|consent)\b|personuppgift|personnummer|samtycke",
        ),
        (
            Risk::IrreversibleData,
            r"\b(irreversibl[ey]|permanently|purg(e|ed|ing)|data migration|anonymi[sz]e|(delete|erase|migrate|merge) (all|every|old|existing|duplicate))\b|\bradera|\bgallra|migrer|anonymiser",
        ),
        (
            Risk::SeveralRequests,
            r"\b((two|three|four|several|a few) (separate |unrelated |different )?(things|requests)|unrelated request|on another note|(två|tre|fyra|flera|några) (olika |separata )?(saker|önskemål))\b",
        ),
    ]
    .map(|(risk, pattern)| (risk, cue(pattern)))
});

impl Risk {
    /// Whether a text, in English or Swedish, speaks of this risk.
    pub(crate) fn is_in(self, text: &str) -> bool {
        CUES.iter().any(|(risk, cue)| *risk == self && cue.is_match(text))
    }
}

/// The risks that a ticket speaks of. Any of them escalates it.
pub(crate) fn risks(title: &str, text: &str) -> Vec<Risk> {
    let risks = CUES.iter().map(|(risk, _)| *risk);
    risks.filter(|risk| risk.is_in(title) || risk.is_in(text)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_risk_is_found_in_english_and_in_swedish() {
        for (risk, english, swedish) in [
            (Risk::Payment, "Partial Refunds", "Återbetalning av order"),
            (Risk::Permissions, "Editors need permission", "Ny behörighet"),
            (Risk::PersonalData, "GDPR export", "Visa personnummer"),
            (Risk::IrreversibleData, "Delete all old carts", "Radera gamla korgar"),
            (Risk::SeveralRequests, "Two unrelated things", "Vi har två saker"),
        ] {
            assert_eq!([risks(english, ""), risks("", swedish)], [[risk], [risk]]);
        }
        assert_eq!(risks("Striped rows", "Change the footer's colour."), []);
    }
}
