//! Seams: places where a text can be cut, in any surroundings, without changing its count.
//!
//! They cut text into short stretches that are worth caching, cut a large text for several threads,
//! and let texts that were counted before be joined without counting them again.

use super::count;
use crate::Tokens;

/// How many places [`seam_bits`] looks at.
pub(super) const WINDOW: usize = 64;

/// Whether there is a seam between the bytes `before` and `at`. Some seams are missed, which costs
/// only time. It has no branch, so that a loop over it vectorises.
#[inline(always)]
fn is_seam(before: u8, at: u8, after: u8) -> bool {
    let space_leads = (at == b' ') & starts_no_white_space(after);
    let line_starts = (before == b'\n') & starts_no_white_space(at) & (at != b'/');
    let word_ends = is_alphanumeric(before) & !is_alphanumeric(at) & (at < 0x80) & (at != b'\'');
    let space_starts = within(before, b'!', b'~') & (at == b' ');
    space_leads | line_starts | word_ends | space_starts
}

/// White space outside ASCII starts with one of four bytes.
#[inline(always)]
fn starts_no_white_space(byte: u8) -> bool {
    (byte > b' ') & (byte != 0xc2) & !within(byte, 0xe1, 0xe3)
}

#[inline(always)]
fn is_alphanumeric(byte: u8) -> bool {
    within(byte | 0x20, b'a', b'z') | within(byte, b'0', b'9')
}

#[inline(always)]
fn within(byte: u8, low: u8, high: u8) -> bool {
    byte.wrapping_sub(low) <= high - low
}

/// The seams at `from` or later.
fn seams(text: &[u8], from: usize) -> impl DoubleEndedIterator<Item = usize> {
    (from.max(1)..text.len().saturating_sub(1))
        .filter(|&at| is_seam(text[at - 1], text[at], text[at + 1]))
}

/// Bit `i` tells whether there is a seam at `base + 1 + i`.
#[inline(always)]
pub(super) fn seam_bits(text: &[u8], base: usize) -> u64 {
    let rest = &text[base..];
    if let Some(window) = rest.first_chunk() {
        return window_bits(window);
    }
    let mut window = [0; WINDOW + 2];
    window[..rest.len()].copy_from_slice(rest);
    window_bits(&window) & ((1 << rest.len().saturating_sub(2)) - 1)
}

#[inline(always)]
fn window_bits(window: &[u8; WINDOW + 2]) -> u64 {
    let mut flags = [0; WINDOW];
    let mut at = 0;
    // A `while` loop keeps unoptimised builds, and so the tests, tolerably fast.
    while at < WINDOW {
        flags[at] = is_seam(window[at], window[at + 1], window[at + 2]) as u8;
        at += 1;
    }
    // The product gathers the low bit of each of eight bytes in the top byte.
    let gather = |flags: &[u8; 8]| u64::from_le_bytes(*flags).wrapping_mul(0x0102_0408_1020_4080);
    flags.as_chunks().0.iter().rev().fold(0, |bits, flags| bits << 8 | gather(flags) >> 56)
}

/// Cuts a text at seams, into parts of at least `bytes` each, the last one aside.
pub(super) fn parts(mut text: &str, bytes: usize) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let end = seams(text.as_bytes(), bytes).next().unwrap_or(text.len());
        let (part, rest) = text.split_at(end);
        text = rest;
        (!part.is_empty()).then_some(part)
    })
}

/// What is kept of a text so that it never has to be counted again.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Measure {
    /// The count of the text on its own.
    pub tokens: Tokens,
    middle: Option<Middle>,
}

/// A text from its first seam to its last, which counts the same wherever the text stands.
#[derive(Debug, Clone, Copy)]
struct Middle {
    start: usize,
    end: usize,
    tokens: Tokens,
}

impl Measure {
    pub fn of(text: &str) -> Self {
        let mut seams = seams(text.as_bytes(), 0);
        let Some(start) = seams.next() else {
            return Self { tokens: count(text), middle: None };
        };
        let end = seams.next_back().unwrap_or(start);
        let middle = Middle { start, end, tokens: count(&text[start..end]) };
        let tokens = count(&text[..start]) + middle.tokens + count(&text[end..]);
        Self { tokens, middle: Some(middle) }
    }
}

/// The exact count of the texts joined with nothing between them.
pub(crate) fn count_joined<'a>(texts: impl Iterator<Item = (&'a str, Measure)>) -> Tokens {
    let mut texts = texts.peekable();
    let Some(first) = texts.next() else { return Tokens(0) };
    if texts.peek().is_none() {
        return first.1.tokens;
    }
    let mut total = Tokens(0);
    let mut joint = String::new();
    for (text, measure) in std::iter::once(first).chain(texts) {
        let Some(Middle { start, end, tokens }) = measure.middle else {
            joint.push_str(text);
            continue;
        };
        joint.push_str(&text[..start]);
        total += count(&joint) + tokens;
        text[end..].clone_into(&mut joint);
    }
    total + count(&joint)
}
