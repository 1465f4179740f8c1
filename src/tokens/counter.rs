//! Counting on one thread: from seam to seam, through the cache.

use std::{cell::RefCell, ops::Range};

use foldhash::HashMap;

use super::cache::{Cache, Key};
use super::merge::{Merges, SLOTS};
use super::pieces::piece_end;
use super::seams::for_each_stretch;

static MERGES: Merges = {
    static BYTES: &[u8; SLOTS * 8] = include_bytes!(concat!(env!("OUT_DIR"), "/merges.bin"));
    Merges(BYTES.as_chunks().0.first_chunk().expect("there are eight bytes to a slot"))
};

/// Long pieces are remembered up to this length and this number: table rules and padding recur.
const LONG_PIECE_BYTES: usize = 512;
const LONG_PIECES: usize = 2048;

thread_local! {
    static COUNTER: RefCell<Counter> =
        RefCell::new(Counter { short: Cache::new(), long: HashMap::default() });
}

/// Counts without calling rayon, which could start another count while the counter is borrowed.
pub(super) fn count_here(text: &str) -> u64 {
    COUNTER.with_borrow_mut(|counter| {
        let mut count = 0;
        for_each_stretch(text.as_bytes(), |stretch| count += counter.stretch(text, stretch));
        count
    })
}

/// A piece is still one piece when it stands alone, so pieces and stretches can share a cache.
struct Counter {
    short: Cache,
    long: HashMap<Box<[u8]>, u64>,
}

impl Counter {
    #[inline(always)]
    fn stretch(&mut self, text: &str, stretch: Range<usize>) -> u64 {
        match Key::of(text.as_bytes(), stretch.start..stretch.end) {
            Some(key) if let Some(count) = self.short.get(key) => count,
            _ => self.new_stretch(text, stretch),
        }
    }

    #[inline(never)]
    fn new_stretch(&mut self, text: &str, stretch: Range<usize>) -> u64 {
        let (mut start, mut count, mut pieces) = (stretch.start, 0, 0);
        while start < stretch.end {
            let end = piece_end(&text[..stretch.end], start);
            count += self.piece(text.as_bytes(), start..end);
            pieces += 1;
            start = end;
        }
        if pieces > 1
            && let Some(key) = Key::of(text.as_bytes(), stretch)
        {
            self.short.insert(key, count);
        }
        count
    }

    fn piece(&mut self, text: &[u8], piece: Range<usize>) -> u64 {
        let Some(key) = Key::of(text, piece.clone()) else {
            return self.long_piece(&text[piece]);
        };
        self.short.get(key).unwrap_or_else(|| {
            let count = merge(&text[piece]);
            self.short.insert(key, count);
            count
        })
    }

    fn long_piece(&mut self, piece: &[u8]) -> u64 {
        if let Some(&count) = self.long.get(piece) {
            return count;
        }
        let count = merge(piece);
        if self.long.len() == LONG_PIECES {
            self.long.clear();
        }
        if piece.len() <= LONG_PIECE_BYTES {
            self.long.insert(piece.into(), count);
        }
        count
    }
}

fn merge(piece: &[u8]) -> u64 {
    let mut count = 0;
    MERGES.encode(piece, |_| count += 1);
    count
}
