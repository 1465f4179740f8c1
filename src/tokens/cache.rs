//! Remembers the counts of stretches of text. Nearly all of a count is look-ups here.

use std::hint::select_unpredictable;
use std::ops::Range;

use foldhash::HashMap;

/// The longest text that a [`Key`] holds. The key's last byte is kept free for the count.
const SHORT_BYTES: usize = 15;
const COUNT_SHIFT: u32 = 120;
const FIRST_SETS: usize = 1 << 9;
/// 4 MiB, which only a thread that has met that many distinct words reaches.
const MOST_SETS: usize = 1 << 17;

/// Longer texts are remembered up to this length, and until they take this much memory.
const LONG_BYTES: usize = 512;
const LONG_MEMORY: usize = 4 << 20;

/// For each length, the bits of a key that hold text. A text that is too long gets the empty key.
static MASKS: [u128; SHORT_BYTES + 2] = {
    let mut masks = [0; SHORT_BYTES + 2];
    let mut length = 1;
    while length <= SHORT_BYTES {
        masks[length] = (1 << (8 * length)) - 1;
        length += 1;
    }
    masks
};

/// A short text, inverted and padded with zeros. UTF-8 has no byte 0xff, so no two texts share a key.
#[derive(Clone, Copy, Default)]
struct Key(u128);

impl Key {
    #[inline(always)]
    fn of(text: &[u8], Range { start, end }: Range<usize>) -> Self {
        // One wide load and a mask are cheaper than a copy of varying length.
        let window = match text[start..].first_chunk() {
            Some(window) => u128::from_le_bytes(*window),
            None => padded(&text[start..]),
        };
        Self(!window & MASKS[(end - start).min(SHORT_BYTES + 1)])
    }

    #[inline(always)]
    fn hash(self) -> usize {
        let product = (self.0 as u64 ^ 0x243f_6a88_85a3_08d3) as u128
            * ((self.0 >> 64) as u64 ^ 0x9e37_79b9_7f4a_7c15) as u128;
        ((product >> 64) as u64 ^ product as u64) as usize
    }
}

#[cold]
fn padded(text: &[u8]) -> u128 {
    text.iter().rev().fold(0, |window, &byte| window << 8 | u128::from(byte))
}

/// A key with its count in the last byte. An empty entry gives the empty key the count zero.
#[derive(Clone, Copy, Default)]
struct Entry(u128);

impl Entry {
    /// Its count if it is the entry of `key`, else zero.
    #[inline(always)]
    fn count_of(self, key: Key) -> u64 {
        let difference = self.0 ^ key.0;
        let is_same = difference as u64 | ((difference >> 64) as u64) << 8 == 0;
        select_unpredictable(is_same, (difference >> COUNT_SHIFT) as u64, 0)
    }

    fn key(self) -> Key {
        Key(self.0 & MASKS[SHORT_BYTES])
    }
}

/// The two entries that share a hash, the newer first, within one cache line.
#[derive(Clone, Copy, Default)]
#[repr(align(32))]
struct Set(Entry, Entry);

/// Starts small and grows with the variety of the text, up to a limit.
pub(super) struct Cache {
    sets: Vec<Set>,
    inserted: usize,
    long: HashMap<Box<[u8]>, u64>,
    long_memory: usize,
}

impl Cache {
    pub fn new() -> Self {
        let sets = vec![Set::default(); FIRST_SETS];
        Self { sets, inserted: 0, long: HashMap::default(), long_memory: 0 }
    }

    /// The count of `text[range]` if that is short and known, else zero. With no branch on the
    /// answer, the processor overlaps the waits for memory of several look-ups.
    #[inline(always)]
    pub fn get_short(&self, text: &[u8], range: Range<usize>) -> u64 {
        let key = Key::of(text, range);
        let Set(newer, older) = self.sets[key.hash() & (self.sets.len() - 1)];
        newer.count_of(key) | older.count_of(key)
    }

    /// The count of `text[range]`, if it is known.
    #[inline]
    pub fn get(&self, text: &[u8], range: Range<usize>) -> Option<u64> {
        if range.len() > SHORT_BYTES {
            return self.long.get(&text[range]).copied();
        }
        Some(self.get_short(text, range)).filter(|&count| count > 0)
    }

    pub fn insert(&mut self, text: &[u8], range: Range<usize>, count: u64) {
        if range.len() > SHORT_BYTES {
            return self.insert_long(&text[range], count);
        }
        self.inserted += 1;
        if self.inserted > self.sets.len() / 2 && self.sets.len() < MOST_SETS {
            self.grow();
        }
        self.place(Entry(Key::of(text, range).0 | u128::from(count) << COUNT_SHIFT));
    }

    fn insert_long(&mut self, text: &[u8], count: u64) {
        if text.len() > LONG_BYTES {
            return;
        }
        self.long_memory += text.len() + size_of::<(Box<[u8]>, u64)>();
        if self.long_memory > LONG_MEMORY {
            self.long.clear();
            self.long_memory = 0;
        }
        self.long.insert(text.into(), count);
    }

    fn place(&mut self, entry: Entry) {
        let index = entry.key().hash() & (self.sets.len() - 1);
        self.sets[index] = Set(entry, self.sets[index].0);
    }

    #[cold]
    fn grow(&mut self) {
        let larger = vec![Set::default(); self.sets.len() * 4];
        for Set(newer, older) in std::mem::replace(&mut self.sets, larger) {
            [older, newer].into_iter().filter(|entry| entry.0 != 0).for_each(|e| self.place(e));
        }
    }
}
