//! Byte-pair encoding of one piece. `build.rs` compiles this file too, to fill the table.

use std::{cmp::Reverse, collections::BinaryHeap};

/// A byte's own value, or the rank of a longer token. The lowest rank is merged first.
pub type Token = u32;
/// A [`pair`] above the token that it merges into, little-endian.
pub type Slot = [u8; 8];

pub const TOKEN_BITS: u32 = 18;
pub const SLOTS: usize = 1 << SLOT_BITS;
const SLOT_BITS: u32 = 19;
/// Stands for "these two do not merge", and ranks after every token.
const NONE: Token = (1 << TOKEN_BITS) - 1;

/// Two neighbouring tokens as one key.
#[inline(always)]
pub fn pair(left: Token, right: Token) -> u64 {
    (left as u64) << TOKEN_BITS | right as u64
}

/// The two slots in which a pair can be.
#[inline(always)]
pub fn places(pair: u64) -> [usize; 2] {
    let product = (pair ^ 0x243f_6a88_85a3_08d3) as u128 * 0x9e37_79b9_7f4a_7c15;
    let hash = (product >> 64) as u64 ^ product as u64;
    [(hash >> (64 - SLOT_BITS)) as usize, (hash >> 16) as usize % SLOTS]
}

/// A cuckoo table of merges, so that a look-up is two loads and no branch.
#[derive(Clone, Copy)]
pub struct Merges<'a>(pub &'a [Slot; SLOTS]);

impl Merges<'_> {
    /// Gives the tokens of a piece that is not empty, in order.
    #[inline(always)]
    pub fn encode(self, piece: &[u8], emit: impl FnMut(Token)) {
        match piece.len() {
            ..15 => self.encode_short::<16>(piece, emit),
            15..31 => self.encode_short::<32>(piece, emit),
            31..63 => self.encode_short::<64>(piece, emit),
            63..127 => self.encode_short::<128>(piece, emit),
            127..255 => self.encode_short::<256>(piece, emit),
            _ => self.encode_long(piece, emit),
        }
    }

    #[inline(always)]
    fn merged(self, left: Token, right: Token) -> Token {
        let pair = pair(left, right);
        let [first, second] = places(pair);
        // Only the pair's own slot has nothing left above the token.
        let first = u64::from_le_bytes(self.0[first]) ^ pair << TOKEN_BITS;
        let second = u64::from_le_bytes(self.0[second]) ^ pair << TOKEN_BITS;
        first.min(second).min(NONE as u64) as Token
    }

    /// Scans for the next merge. With a fixed number of places that vectorises, and beats a heap.
    /// A part that merges with nothing stands in the first place and after the piece.
    #[inline(always)]
    fn encode_short<const PLACES: usize>(self, piece: &[u8], mut emit: impl FnMut(Token)) {
        // An offer orders by rank and then by position.
        let offer = |token: Token, at: usize| token * PLACES as u32 + at as u32;
        let mut tokens = [NONE; PLACES];
        let mut offers = [offer(NONE, 0); PLACES];
        let mut befores: [u8; PLACES] = const { neighbours(-1) };
        let mut afters: [u8; PLACES] = const { neighbours(1) };
        for (token, &byte) in tokens[1..].iter_mut().zip(piece) {
            *token = byte.into();
        }
        for at in 1..piece.len() {
            offers[at] = offer(self.merged(tokens[at], tokens[at + 1]), at);
        }
        while let best = offers.into_iter().fold(u32::MAX, u32::min)
            && best < offer(NONE, 0)
        {
            let (token, at) = (best / PLACES as u32, best as usize % PLACES);
            let (before, absorbed) = (befores[at] as usize % PLACES, afters[at] as usize % PLACES);
            let after = afters[absorbed] as usize % PLACES;
            (tokens[at], afters[at], befores[after]) = (token, after as u8, at as u8);
            offers[absorbed] = offer(NONE, 0);
            offers[before] = offer(self.merged(tokens[before], token), before);
            offers[at] = offer(self.merged(token, tokens[after]), at);
        }
        let mut at = 1;
        while at <= piece.len() {
            emit(tokens[at]);
            at = afters[at].into();
        }
    }

    /// Takes the next merge from a heap, so that a megabyte of one letter is not quadratic.
    fn encode_long(self, piece: &[u8], emit: impl FnMut(Token)) {
        struct Part {
            token: Token,
            /// What it would merge into with the next part. A heap entry that differs is stale.
            offer: Token,
            before: usize,
            after: usize,
        }
        const PLACE_BITS: u32 = 64 - TOKEN_BITS;
        // A part that merges with nothing stands at each end.
        let tokens = [NONE].into_iter().chain(piece.iter().map(|&byte| byte.into())).chain([NONE]);
        let mut parts: Vec<Part> = (tokens.enumerate())
            .map(|(at, token)| Part {
                token,
                offer: NONE,
                before: at.wrapping_sub(1),
                after: at + 1,
            })
            .collect();
        let offer = |parts: &mut [Part], at: usize| {
            let token = self.merged(parts[at].token, parts[parts[at].after].token);
            parts[at].offer = token;
            (token != NONE).then_some(Reverse(u64::from(token) << PLACE_BITS | at as u64))
        };
        let mut heap: BinaryHeap<_> =
            (1..piece.len()).filter_map(|at| offer(&mut parts, at)).collect();
        while let Some(Reverse(best)) = heap.pop() {
            let (token, at) = ((best >> PLACE_BITS) as Token, (best % (1 << PLACE_BITS)) as usize);
            if parts[at].offer != token {
                continue;
            }
            let Part { before, after: absorbed, .. } = parts[at];
            let after = parts[absorbed].after;
            (parts[absorbed].token, parts[absorbed].offer) = (NONE, NONE);
            (parts[at].token, parts[at].after, parts[after].before) = (token, after, at);
            heap.extend(offer(&mut parts, before));
            heap.extend(offer(&mut parts, at));
        }
        parts.iter().map(|part| part.token).filter(|&token| token != NONE).for_each(emit);
    }
}

/// For each place, the one that lies `step` from it.
const fn neighbours<const PLACES: usize>(step: i8) -> [u8; PLACES] {
    let (mut places, mut at) = ([0; PLACES], 0);
    while at < PLACES {
        places[at] = (at as u8).wrapping_add_signed(step);
        at += 1;
    }
    places
}
