//! Splits text into the pieces that are encoded one by one, just as the `o200k_base` regex does.

use super::class::Class;

static CLASSES: &[u8; char::MAX as usize + 1] =
    include_bytes!(concat!(env!("OUT_DIR"), "/classes.bin"));

const EITHER_CASE: Class = Class::CASELESS.or(Class::MARK);
const WORD_HEAD: Class = Class::UPPER.or(EITHER_CASE);
const WORD_TAIL: Class = Class::LOWER.or(EITHER_CASE);
const WORD: Class = WORD_HEAD.or(WORD_TAIL);
const SYMBOL: Class = Class::OTHER.or(Class::MARK);
const WHITE: Class = Class::SPACE.or(Class::NEWLINE);

impl Class {
    const fn or(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    #[inline(always)]
    fn is(self, set: Self) -> bool {
        self.0 & set.0 != 0
    }
}

/// Where the piece that begins at `start` ends.
pub(super) fn piece_end(text: &str, start: usize) -> usize {
    let (first, second_at) = class_at(text, start);
    if first.is(WORD) {
        return word_end(text, start);
    }
    if first.is(Class::NUMBER) {
        return (0..2).fold(second_at, |end, _| match class_at(text, end) {
            (class, next) if class.is(Class::NUMBER) => next,
            _ => end,
        });
    }
    let (second, _) = class_at(text, second_at);
    if second.is(WORD) && !first.is(Class::NEWLINE) {
        word_end(text, second_at)
    } else if first.is(SYMBOL) || (text.as_bytes()[start] == b' ' && second.is(SYMBOL)) {
        let end = run_end(text, second_at, SYMBOL);
        end + text[end..].bytes().take_while(|byte| matches!(byte, b'\r' | b'\n' | b'/')).count()
    } else {
        white_end(text, start)
    }
}

/// The class of the character at `at` and where the next one begins; no class at the text's end.
#[inline(always)]
fn class_at(text: &str, at: usize) -> (Class, usize) {
    let bytes = text.as_bytes();
    if at < bytes.len() && bytes[at] < 0x80 {
        return (Class(CLASSES[bytes[at] as usize]), at + 1);
    }
    match text[at..].chars().next() {
        Some(c) => (Class(CLASSES[c as usize]), at + c.len_utf8()),
        None => (Class(0), at),
    }
}

fn run_end(text: &str, mut at: usize, set: Class) -> usize {
    while let (class, next) = class_at(text, at)
        && class.is(set)
    {
        at = next;
    }
    at
}

/// Capitals, then small letters. Caseless letters pass for both, so capitals after them that lead
/// to no small letter are left for the next piece.
fn word_end(text: &str, mut at: usize) -> usize {
    let mut after_caseless = None;
    let end = loop {
        let (class, next) = class_at(text, at);
        if class.is(Class::LOWER) {
            break run_end(text, next, WORD_TAIL);
        } else if !class.is(WORD_HEAD) {
            break after_caseless.unwrap_or(at);
        } else if class.is(EITHER_CASE) {
            after_caseless = Some(next);
        }
        at = next;
    };
    end + contraction_length(&text.as_bytes()[end..])
}

fn contraction_length(rest: &[u8]) -> usize {
    match rest {
        [b'\'', b's' | b'S' | b't' | b'T' | b'm' | b'M' | b'd' | b'D', ..] => 2,
        [b'\'', b'r' | b'R' | b'v' | b'V', b'e' | b'E', ..]
        | [b'\'', b'l' | b'L', b'l' | b'L', ..] => 3,
        // The long s, `ſ`, is an `s` when case is ignored.
        [b'\'', 0xc5, 0xbf, ..] => 3,
        _ => 0,
    }
}

/// White space goes up to its last line break, or else leaves its last character to what follows.
fn white_end(text: &str, start: usize) -> usize {
    let end = run_end(text, start, WHITE);
    if let Some(last_break) = text[start..end].bytes().rposition(|b| matches!(b, b'\r' | b'\n')) {
        return start + last_break + 1;
    }
    let last = text.floor_char_boundary(end - 1);
    if end == text.len() || last == start { end } else { last }
}
