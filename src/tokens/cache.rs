//! Remembers the counts of short stretches of text. Nearly all of a count is look-ups here.

use std::ops::Range;

/// The longest text that a [`Key`] holds. The key's last byte is kept free for the count.
const LONGEST: usize = 31;
const COUNT_SHIFT: u32 = 120;
const FIRST_SETS: usize = 1 << 8;
/// 8 MiB, which only a thread that has met that many distinct words reaches.
const MOST_SETS: usize = 1 << 17;

/// For each length, the bits of a key that hold text.
static MASKS: [[u128; 2]; LONGEST + 1] = {
    let mut masks = [[0; 2]; LONGEST + 1];
    let mut length = 1;
    while length <= LONGEST {
        masks[length] = masks[length - 1];
        masks[length][(length - 1) / 16] |= 0xff << ((length - 1) % 16 * 8);
        length += 1;
    }
    masks
};

/// A short text, inverted and padded with zeros. UTF-8 has no byte 0xff, so no two texts share a key.
#[derive(Clone, Copy, Default)]
pub(super) struct Key(u128, u128);

impl Key {
    /// The key of `text[range]`, if that is short enough.
    #[inline(always)]
    pub fn of(text: &[u8], range: Range<usize>) -> Option<Self> {
        let [low_mask, high_mask] = *MASKS.get(range.end - range.start)?;
        // One wide load and a mask are cheaper than a copy of varying length.
        let window = match text[range.start..].first_chunk::<32>() {
            Some(window) => *window,
            None => padded(&text[range]),
        };
        let ([low, high], []) = window.as_chunks() else { unreachable!("32 is two times 16") };
        Some(Self(!u128::from_le_bytes(*low) & low_mask, !u128::from_le_bytes(*high) & high_mask))
    }

    #[inline(always)]
    fn hash(self) -> usize {
        let mixed = self.0 ^ (self.1 << 8).rotate_left(21);
        let product = (mixed as u64 ^ 0x243f_6a88_85a3_08d3) as u128
            * ((mixed >> 64) as u64 ^ 0x9e37_79b9_7f4a_7c15) as u128;
        ((product >> 64) as u64 ^ product as u64) as usize
    }

    /// Whether both hold the same text, whatever count is stored beside it.
    #[inline(always)]
    fn matches(self, other: Self) -> bool {
        (self.0 ^ other.0) | (self.1 ^ other.1) << 8 == 0
    }

    #[inline(always)]
    fn count(self) -> u64 {
        (self.1 >> COUNT_SHIFT) as u64
    }
}

#[cold]
fn padded(text: &[u8]) -> [u8; 32] {
    let mut window = [0; 32];
    window[..text.len()].copy_from_slice(text);
    window
}

/// The two entries that share a hash, in one cache line.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Set([Key; 2]);

/// A two-way cache that starts small and grows with the variety of the text, up to a limit.
pub(super) struct Cache {
    sets: Vec<Set>,
    inserted: usize,
}

impl Cache {
    pub fn new() -> Self {
        Self { sets: vec![Set::default(); FIRST_SETS], inserted: 0 }
    }

    #[inline(always)]
    pub fn get(&self, key: Key) -> Option<u64> {
        let Set([first, second]) = &self.sets[key.hash() & (self.sets.len() - 1)];
        if first.matches(key) {
            Some(first.count())
        } else if second.matches(key) {
            Some(second.count())
        } else {
            None
        }
    }

    pub fn insert(&mut self, key: Key, count: u64) {
        self.inserted += 1;
        if self.inserted > self.sets.len() / 2 && self.sets.len() < MOST_SETS {
            self.grow();
        }
        self.place(Key(key.0, key.1 | u128::from(count) << COUNT_SHIFT));
    }

    fn place(&mut self, entry: Key) {
        let index = entry.hash() & (self.sets.len() - 1);
        let Set(ways) = &mut self.sets[index];
        *ways = [entry, ways[0]];
    }

    #[cold]
    fn grow(&mut self) {
        let larger = vec![Set::default(); self.sets.len() * 8];
        let old = std::mem::replace(&mut self.sets, larger);
        for entry in old.into_iter().flat_map(|set| set.0).filter(|entry| entry.count() > 0) {
            self.place(entry);
        }
    }
}
