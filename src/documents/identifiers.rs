//! Identifiers, such as the cost code `21.1`: letters and digits, joined by `.`, `-` or `_`.

use foldhash::HashSet;
use memchr::memmem::Finder;
use rayon::prelude::*;

use super::Bundle;

impl Bundle {
    /// Whether `code` stands in some concept as a whole identifier: `21.1` is not in `21.10` or `4.21.1`.
    pub fn mentions(&self, code: &str) -> bool {
        let code = Finder::new(code.trim());
        self.concepts().par_iter().any(|concept| stands_whole(concept.text, &code))
    }

    /// The number of distinct identifiers with a digit in the concepts' bodies.
    pub(super) fn count_identifiers(&self) -> usize {
        let merge = |a: HashSet<_>, b: HashSet<_>| {
            let (mut larger, smaller) = if a.len() > b.len() { (a, b) } else { (b, a) };
            larger.extend(smaller);
            larger
        };
        let add = |mut found: HashSet<_>, body| {
            found.extend(numbered(body));
            found
        };
        let bodies = self.concepts().par_iter().map(|concept| concept.body());
        bodies.fold(HashSet::default, add).reduce(HashSet::default, merge).len()
    }
}

/// Whether `code` stands in `text` as a whole identifier.
pub fn mentions(text: &str, code: &str) -> bool {
    stands_whole(text, &Finder::new(code.trim()))
}

fn stands_whole(text: &str, code: &Finder) -> bool {
    let length = code.needle().len();
    length > 0
        && code.find_iter(text.as_bytes()).any(|at| {
            step(text[..at].chars().rev()).is_none() && step(text[at + length..].chars()).is_none()
        })
}

/// By how many bytes an identifier goes on into `neighbours`, up to its next letter or digit.
fn step(mut neighbours: impl Iterator<Item = char>) -> Option<usize> {
    let (joiner, next) = match neighbours.next()? {
        '.' | '-' | '_' => (1, neighbours.next()?),
        next => (0, next),
    };
    next.is_alphanumeric().then(|| joiner + next.len_utf8())
}

/// The identifiers that hold a digit.
fn numbered(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let digit = text.bytes().position(|byte| byte.is_ascii_digit())?;
        let (mut start, mut end) = (digit, digit + 1);
        while let Some(bytes) = step(text[..start].chars().rev()) {
            start -= bytes;
        }
        while let Some(bytes) = step(text[end..].chars()) {
            end += bytes;
        }
        let identifier = &text[start..end];
        text = &text[end..];
        Some(identifier)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_code_must_stand_whole() {
        for text in ["21.1", "see 21.1.", "|21.1|", "(21.1/24.2)", "21.10 and _21.1_"] {
            assert!(mentions(text, "21.1"), "{text}");
        }
        for text in ["21.10", "121.1", "4.21.1", "21.1.3", "Ø21.1", "21.1-b", "21,1"] {
            assert!(!mentions(text, "21.1"), "{text}");
        }
        assert!(!mentions("any text", " "));
    }

    #[test]
    fn identifiers_are_found_around_their_digits() {
        let found: Vec<_> = numbered("Post 21.1, NS-EN-206 og Ø12. Ingen-tall 7").collect();
        assert_eq!(found, ["21.1", "NS-EN-206", "Ø12", "7"]);
    }
}
