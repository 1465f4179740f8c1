//! Pointers: the documents' sentences are numbered, and an agent cites one by its number.

use std::fmt::Write;

use super::documents::SPEC_HASH;
use super::quote::{MIN_CHARS, Quotable, unwrapped};
use super::text::{place_in, sentences};

/// The sentences that would hold as quotes, numbered from 1 through the spec and on through the analysis.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Numbered<'a>(&'a Quotable<'a>);

impl<'a> Numbered<'a> {
    pub fn new(sources: &'a Quotable<'a>) -> Self {
        Self(sources)
    }

    /// The sentences, in the order of their numbers.
    pub fn sentences(self) -> impl Iterator<Item = &'a str> {
        (0..2).flat_map(move |which| self.sentences_in(which))
    }

    fn sentences_in(self, which: usize) -> impl Iterator<Item = &'a str> {
        // The spec's title says what the job is. No other heading says anything of it.
        let (document, heading) = (self.0.documents()[which], ["## ", "# "][which]);
        sentences(document).filter(move |sentence| {
            sentence.len() >= MIN_CHARS
                && !document[..place_in(document, sentence).start].ends_with(heading)
                && !sentence.starts_with(SPEC_HASH)
                && self.0.flaw(unwrapped(sentence)).is_none()
        })
    }

    /// The sentence that has this number, or the error to send back.
    pub fn sentence(self, number: usize) -> Result<&'a str, String> {
        number.checked_sub(1).and_then(|index| self.sentences().nth(index)).ok_or_else(|| {
            format!("no sentence has the number {number}; the last is {}", self.sentences().count())
        })
    }

    /// The spec and the analysis as they are, but for a number before each sentence.
    pub fn documents(self) -> [String; 2] {
        let mut number = 0;
        [0, 1].map(|which| {
            let (document, mut marked, mut done) = (self.0.documents()[which], String::new(), 0);
            for sentence in self.sentences_in(which) {
                let start = place_in(document, sentence).start;
                number += 1;
                write!(marked, "{}[{number}] ", &document[done..start]).expect("it is a string");
                done = start;
            }
            marked + &document[done..]
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn numbers_run_on_through_both_documents_and_pass_over_what_is_no_evidence() {
        let spec = "# A filter for the list\n\nToo short. Orders are hard to find.\n";
        let impact = "# Impact analysis\nSpec hash: 0123456789abcdef\n\n## Consequence of failure\n\n- Orders are hidden.";
        let sources = Quotable::new(spec, impact);
        let numbered = Numbered::new(&sources);
        assert_eq!(
            numbered.documents(),
            [
                "# [1] A filter for the list\n\nToo short. [2] Orders are hard to find.\n",
                "# Impact analysis\nSpec hash: 0123456789abcdef\n\n## Consequence of failure\n\n- [3] Orders are hidden."
            ]
        );
        assert_eq!(numbered.sentence(3), Ok("Orders are hidden."));
        assert!([0, 4].iter().all(|number| numbered.sentence(*number).is_err()));
    }

    proptest! {
           #![proptest_config(crate::seeded(128))]

           #[test]
           fn the_numbers_are_all_that_is_added(
               spec in "(\r?\n|#+ |- |1\\. |\\*\\*|Not the order|wrapped line|\"|[ å.X]){0,40}",
           ) {
               let sources = Quotable::new(&spec, &spec);
    let numbered = Numbered::new(&sources);
               let mut marked = numbered.documents().concat();
               for (sentence, number) in numbered.sentences().zip(1..) {
                   prop_assert!(marked.contains(&format!("[{number}] {sentence}")), "{marked}");
                   marked = marked.replace(&format!("[{number}] "), "");
               }
               prop_assert_eq!(marked, spec.repeat(2));
           }
       }
}
