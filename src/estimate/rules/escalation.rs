//! Which tickets get the more searching spec prompt. It is a rule, so that every variant gets the same.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::RegexSet;
use strum::VariantArray;

use super::text::cues;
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

static CUES: LazyLock<RegexSet> =
    LazyLock::new(|| cues(Risk::VARIANTS.iter().map(|risk| risk.pattern())));

impl Risk {
    pub(crate) const fn pattern(self) -> &'static str {
        match self {
            Self::Payment => concat!(
                r"\b(payments?|refunds?|invoic(e|es|ing)|billing|credit cards?|gift cards?|",
                r"klarna|swish|stripe|paypal)\b|betal|faktur|presentkort",
            ),
            Self::Permissions => concat!(
                r"\b(permissions?|privileges?|acls?|access (rights?|control)|oauth2?|credentials?|",
                r"(un)?(authori[sz]|authenticat)[a-z]+|passwords?|single sign.on|two.factor|",
                r"(user|admin) roles?)\b|behörighet|inloggning|lösenord",
            ),
            Self::PersonalData => concat!(
                r"\b(gdpr|pii|personal (data|details|information)|social security|date of birth|",
                r"consent)\b|personuppgift|personnummer|samtycke",
            ),
            Self::IrreversibleData => concat!(
                r"\b(irreversibl[ey]|permanently|purg(e|ed|ing)|data (migration|loss)|",
                r"anonymi[sz]e|(delete|erase|migrate|merge) ",
                r"(all|every|old|existing|duplicate))\b|",
                r"\bradera|\bgallra|migrer|anonymiser",
            ),
            Self::SeveralRequests => concat!(
                r"\b((two|three|four|several|a few) (separate |unrelated |different )?",
                r"(things|requests)|unrelated request|on another note|",
                r"(två|tre|fyra|flera|några) (olika |separata )?(saker|önskemål))\b",
            ),
        }
    }
}

/// The risks that a ticket speaks of, in English or Swedish. Any of them escalates it.
pub(crate) fn risks(title: &str, text: &str) -> Vec<Risk> {
    let found = [title, text].into_iter().flat_map(|it| CUES.matches(it));
    found.sorted().dedup().map(|index| Risk::VARIANTS[index]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_risk_is_found_in_english_and_in_swedish() {
        for (risk, english, swedish) in [
            (Risk::Payment, "Partial Refunds", "Återbetalning av order"),
            (Risk::Permissions, "Editors need permission", "Ny behörighet"),
            (Risk::Permissions, "Check ACLs in the authorizer", "Byt lösenord"),
            (Risk::PersonalData, "GDPR export", "Visa personnummer"),
            (Risk::IrreversibleData, "Delete all old carts", "Radera gamla korgar"),
            (Risk::SeveralRequests, "Two unrelated things", "Vi har två saker"),
        ] {
            assert_eq!([risks(english, ""), risks("", swedish)], [[risk], [risk]]);
        }
        assert_eq!(risks("Striped rows", "Change the footer's colour."), []);
    }
}
