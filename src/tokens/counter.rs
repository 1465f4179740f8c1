//! Counting on one thread: from seam to seam, through the cache.

use std::{cell::RefCell, ops::Range};

use multiversion::multiversion;

use super::cache::Cache;
use super::merge::{Merges, SLOTS};
use super::pieces::piece_end;
use super::seams::{WINDOW, seam_bits};

static MERGES: Merges = {
    static BYTES: &[u8; SLOTS * 8] = include_bytes!(concat!(env!("OUT_DIR"), "/merges.bin"));
    Merges(BYTES.as_chunks().0.first_chunk().expect("there are eight bytes to a slot"))
};

/// Stretches that the cache does not know at once are put aside, up to this many.
const MISSES: usize = 4 * WINDOW;
type Misses = [Range<usize>; MISSES];

thread_local! {
    static SCRATCH: RefCell<(Cache, Misses)> = RefCell::new((Cache::new(), [const { 0..0 }; MISSES]));
}

/// Counts without calling rayon, which could start another count while the cache is borrowed.
pub(super) fn count_here(text: &str) -> u64 {
    SCRATCH.with_borrow_mut(|(cache, misses)| count_with(cache, misses, text))
}

#[multiversion(targets("x86_64+avx2+bmi1+bmi2"))]
fn count_with(cache: &mut Cache, misses: &mut Misses, text: &str) -> u64 {
    let bytes = text.as_bytes();
    let (mut total, mut start, mut missed) = (0, 0, 0);
    for base in (0..bytes.len()).step_by(WINDOW) {
        let mut ends = seam_bits(bytes, base);
        while ends != 0 {
            let end = base + 1 + ends.trailing_zeros() as usize;
            let count = cache.get_short(bytes, start..end);
            // Always written and seldom kept, which is cheaper than a branch.
            misses[missed % MISSES] = start..end;
            missed += (count == 0) as usize;
            total += count;
            start = end;
            ends &= ends - 1;
        }
        if missed >= MISSES - WINDOW {
            total += count_stretches(cache, text, &misses[..missed]);
            missed = 0;
        }
    }
    misses[missed] = start..bytes.len();
    missed += usize::from(start < bytes.len());
    total + count_stretches(cache, text, &misses[..missed])
}

fn count_stretches(cache: &mut Cache, text: &str, stretches: &[Range<usize>]) -> u64 {
    stretches.iter().map(|stretch| count_stretch(cache, text, stretch.clone())).sum()
}

/// A piece is still one piece when it stands alone, so pieces and stretches can share the cache.
fn count_stretch(cache: &mut Cache, text: &str, stretch: Range<usize>) -> u64 {
    if let Some(count) = cache.get(text.as_bytes(), stretch.clone()) {
        return count;
    }
    let Range { mut start, end } = stretch;
    let mut count = 0;
    while start < end {
        let piece = start..piece_end(&text[..end], start);
        start = piece.end;
        if piece == stretch {
            count += count_piece(&text.as_bytes()[piece]);
        } else {
            count += count_stretch(cache, text, piece);
        }
    }
    cache.insert(text.as_bytes(), stretch, count);
    count
}

#[multiversion(targets("x86_64+avx2+bmi1+bmi2"))]
fn count_piece(piece: &[u8]) -> u64 {
    let mut count = 0;
    MERGES.encode(piece, |_| count += 1);
    count
}
