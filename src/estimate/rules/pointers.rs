//! Pointers: the documents' sentences are numbered, and an agent cites one by its number.

use std::fmt::Write;

use super::documents::SPEC_HASH;
use super::quote::{MIN_CHARS, Quotable, unwrapped};
use super::text::{place_in, sentences};

/// The sentences that would hold as quotes, numbered from 1 through the spec and on through the analysis.
#[derive(Debug)]
pub(crate) struct Numbered<'a> {
    documents: [&'a str; 2],
    sentences: [Vec<&'a str>; 2],
}

impl<'a> Numbered<'a> {
    pub fn new(sources: &Quotable<'a>) -> Self {
        // The spec's title says what the job is. No other heading says anything of it.
        let citable = |(document, heading): (&'a str, &str)| {
            let says_something = |sentence: &&str| {
                let is_heading = document[..place_in(document, sentence).start].ends_with(heading);
                !is_heading && !sentence.starts_with(SPEC_HASH)
            };
            let holds = |sentence: &&str| {
                sentence.len() >= MIN_CHARS && sources.flaw(unwrapped(sentence)).is_none()
            };
            sentences(document).filter(says_something).filter(holds).collect()
        };
        let documents = sources.documents();
        Self { documents, sentences: [(documents[0], "## "), (documents[1], "# ")].map(citable) }
    }

    /// The sentences, in the order of their numbers.
    pub fn sentences(&self) -> impl Iterator<Item = &'a str> {
        self.sentences.iter().flatten().copied()
    }

    /// The sentence that has this number, or the error to send back.
    pub fn sentence(&self, number: usize) -> Result<&'a str, String> {
        number.checked_sub(1).and_then(|index| self.sentences().nth(index)).ok_or_else(|| {
            format!("no sentence has the number {number}; the last is {}", self.sentences().count())
        })
    }

    /// The spec and the analysis as they are, but for a number before each sentence.
    pub fn documents(&self) -> [String; 2] {
        let mut number = 0;
        [0, 1].map(|which| {
            let (document, mut marked, mut done) = (self.documents[which], String::new(), 0);
            for sentence in &self.sentences[which] {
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
        let numbered = Numbered::new(&Quotable::new(spec, impact));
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
            let numbered = Numbered::new(&Quotable::new(&spec, &spec));
            let mut marked = numbered.documents().concat();
            for (sentence, number) in numbered.sentences().zip(1..) {
                prop_assert!(marked.contains(&format!("[{number}] {sentence}")), "{marked}");
                marked = marked.replace(&format!("[{number}] "), "");
            }
            prop_assert_eq!(marked, spec.repeat(2));
        }
    }
}
