//! The words that svep itself puts in a comment, in the ticket's language.

use itertools::Itertools;

use crate::documents::words;

/// As specs are written and kept. Each language has these in the same order, and all say `Problem`.
const ENGLISH: Phrases =
    ["## Solution", "## Done when", "## Not included", "None.", "The spec was rejected"];

type Phrases = [&'static str; 5];

/// Each language's phrases, some common words that the others lack, and the letters that point to it.
const LANGUAGES: [(Phrases, &str, &str); 4] = [
    (ENGLISH, "the and to of is are we it on with not should when that be from our", ""),
    (
        ["## Lösning", "## Klart när", "## Ingår inte", "Inget.", "Specifikationen avvisades"],
        "och att är inte för ska till från när ett jag vår våra kunna också på av som vi lägg byt \
         vill kan den det med en om har",
        "åäö",
    ),
    (
        [
            "## Løsning",
            "## Ferdig når",
            "## Ikke inkludert",
            "Ingenting.",
            "Spesifikasjonen ble avvist",
        ],
        "og å ikke skal til fra når jeg vår våre kunne også på av som vi legg bytt \
         vil kan den det med en om har er",
        "åæø",
    ),
    (
        [
            "## Lösung",
            "## Fertig, wenn",
            "## Nicht enthalten",
            "Nichts.",
            "Die Spezifikation wurde abgelehnt",
        ],
        "und der die das ist nicht für mit wir ein eine soll auf von zu im bitte werden den dem nach",
        "äöüß",
    ),
];

/// The phrases of one language.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Wording(&'static Phrases);

impl Wording {
    /// That of the ticket. One that is too short to tell goes by its spec, and else it is English.
    pub fn of(ticket: &str, spec: &str) -> Self {
        let own_words = spec.lines().filter(|line| !ENGLISH.contains(line)).join("\n");
        Self::likeliest(ticket).or_else(|| Self::likeliest(&own_words)).unwrap_or(Self(&ENGLISH))
    }

    fn likeliest(text: &str) -> Option<Self> {
        let (counts, text) = (words(text).counts(), text.to_lowercase());
        let weigh = |(phrases, common, letters): &'static (Phrases, &str, &str)| {
            let uses: usize = common.split(' ').filter_map(|word| counts.get(word)).sum();
            ((uses, text.chars().filter(|c| letters.contains(*c)).count()), Self(phrases))
        };
        let best = LANGUAGES.iter().rev().map(weigh).max_by_key(|(weight, _)| *weight)?;
        (best.0 != (0, 0)).then_some(best.1)
    }

    /// A spec under this language's headings.
    pub fn spec(self, spec: &str) -> String {
        let phrase = |line| ENGLISH.iter().position(|it| *it == line).map_or(line, |at| self.0[at]);
        spec.lines().map(phrase).join("\n")
    }

    /// A rejection's reason, as a comment.
    pub fn rejection(self, reason: &str) -> String {
        format!("{}: {reason}", self.0[4])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_ticket_decides_and_then_its_spec() {
        let heading = |ticket, spec: &str| Wording::of(ticket, spec).spec("## Done when");
        for (ticket, expected) in [
            ("Kunden vill kunna filtrera listan på status", "## Klart när"),
            ("Sök på ordernummer", "## Klart när"),
            ("Kunden skal kunne søke på ordrenummer", "## Ferdig når"),
            ("Die Liste soll nach Status gefiltert werden", "## Fertig, wenn"),
            ("Add the shop in Malmö to the list", "## Done when"),
            ("Logo", "## Done when"),
        ] {
            assert_eq!(heading(ticket, "## Done when\n## Not included"), expected, "{ticket}");
        }
        assert_eq!(heading("Logo", "## Done when\n1. Loggan är bytt."), "## Klart när");
    }
}
