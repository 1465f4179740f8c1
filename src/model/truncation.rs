//! Noticing that a server read only part of a prompt. Ollama drops what does not fit its window and
//! answers as if nothing had happened, so only the bill can tell.

use parking_lot::Mutex;

use crate::Tokens;

/// No window is smaller.
const LONG_PROMPT: u64 = 2000;
/// Below this a chat template's own tokens hide the ratio between two tokenizers.
const TELLING_PROMPT: u64 = 200;
/// How far from its window a server may stop.
const SLACK: u64 = 16;

/// What the bills of whole prompts have shown about one model.
#[derive(Default)]
pub(super) struct Reading(Mutex<Seen>);

#[derive(Default)]
struct Seen {
    prompts: u32,
    /// The fewest tokens that were billed for each that we counted.
    lowest_ratio: Option<f64>,
    /// Our count and the bill of the shortest prompt, and of the longest.
    shortest: Option<(u64, u64)>,
    longest: (u64, u64),
}

impl Seen {
    /// The tokens that are billed for each of ours, at the least. A fixed preamble inflates the ratio
    /// of a short prompt, but not what a longer one costs more.
    fn usual_ratio(&self) -> Option<f64> {
        let ((short, its_bill), (long, long_bill)) = (self.shortest?, self.longest);
        let slope = match long - short {
            spread @ TELLING_PROMPT.. => long_bill.saturating_sub(its_bill) as f64 / spread as f64,
            _ => 1.0,
        };
        self.lowest_ratio.filter(|_| self.prompts >= 3).map(|lowest| lowest.min(slope))
    }
}

impl Reading {
    /// Whether a prompt of `counted` tokens was cut. A tokenizer may well need fewer tokens than
    /// ours, so short of half it takes a second sign. `framing` is the most that the server adds.
    pub fn is_cut(&self, counted: Tokens, billed: Tokens, framing: impl FnOnce() -> u64) -> bool {
        let (counted, billed) = (counted.0, billed.0);
        if counted < TELLING_PROMPT {
            return false;
        }
        let seen = &mut *self.0.lock();
        let (longest, its_bill) = seen.longest;
        let ratio = billed as f64 / counted as f64;
        let usual = seen.usual_ratio();
        let fills_a_window = billed.next_power_of_two() - billed <= SLACK;
        let has_stopped_growing =
            counted > longest + longest / 10 && billed.abs_diff(its_bill) <= SLACK;
        let is_at_limit = billed + SLACK >= LONG_PROMPT && (fills_a_window || has_stopped_growing);
        let is_cut = is_far_short(Tokens(counted), Tokens(billed))
            || is_at_limit && ratio < 0.9 * usual.unwrap_or(1.0)
            || counted > longest.max(LONG_PROMPT)
                && usual.is_some_and(|usual| ratio < 0.72 * usual);
        if !is_cut {
            let ratio = billed.saturating_sub(framing()) as f64 / counted as f64;
            seen.prompts = seen.prompts.saturating_add(1);
            seen.lowest_ratio = Some(seen.lowest_ratio.map_or(ratio, |lowest| lowest.min(ratio)));
            seen.shortest = seen.shortest.into_iter().chain([(counted, billed)]).min();
            seen.longest = seen.longest.max((counted, billed));
        }
        is_cut
    }
}

/// Whether the bill is too small for any tokenizer.
pub(super) fn is_far_short(counted: Tokens, billed: Tokens) -> bool {
    counted.0 >= LONG_PROMPT && billed.0 < counted.0 / 2
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether the last of these prompts, each counted and billed, was cut. None before it may be.
    fn last_is_cut(prompts: &[(u64, u64)]) -> bool {
        let reading = Reading::default();
        let is_cut =
            |&(counted, billed): &_| reading.is_cut(Tokens(counted), Tokens(billed), || 20);
        let (last, earlier) = prompts.split_last().unwrap();
        assert!(!earlier.iter().any(is_cut));
        is_cut(last)
    }

    #[test]
    fn a_bill_that_fills_a_window_or_stops_growing_or_falls_behind_is_a_cut() {
        assert!(last_is_cut(&[(6000, 4096)]));
        assert!(last_is_cut(&[(6000, 4091)]));
        assert!(last_is_cut(&[(3100, 3000), (3600, 3000)]));
        assert!(last_is_cut(&[(500, 670), (900, 1190), (1500, 1970), (4500, 3900)]));
        assert!(last_is_cut(&[(500, 670), (900, 1190), (1500, 1970), (3800, 4096)]));
    }

    #[test]
    fn a_thriftier_tokenizer_or_a_fixed_preamble_is_none() {
        assert!(!last_is_cut(&[(300, 2300), (400, 2400), (900, 2900), (30_000, 32_000)]));
        assert!(!last_is_cut(&[(6000, 4200)]));
        assert!(!last_is_cut(&[(4100, 4096)]));
        assert!(!last_is_cut(&[(1000, 700), (3000, 2100), (4000, 2750), (6000, 4096)]));
        assert!(!last_is_cut(&[(500, 670), (900, 1190), (1500, 1970), (4500, 4700)]));
    }
}
