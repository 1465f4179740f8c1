//! Whether a difference is small enough not to matter.

use super::{ALPHA, Interval, Sample};

crate::table::words! {
    /// Where the interval of a difference lies, against a margin on both sides of zero.
    pub enum Margin {
        /// All of it is inside.
        Within,
        /// All of it is outside.
        Outside,
        /// It crosses the margin, or there is no interval.
        Undecided,
    }
}

impl Margin {
    /// The verdict on an interval.
    pub fn judge(interval: Option<Interval>, margin: f64) -> Self {
        match interval {
            Some(Interval { low, high }) if -margin <= low && high <= margin => Self::Within,
            Some(Interval { low, high }) if high < -margin || margin < low => Self::Outside,
            _ => Self::Undecided,
        }
    }
}

impl Sample<'_> {
    /// How many items in all would decide, if further differences were like these. There is no such
    /// number when the mean lies on the margin, or the values are too few to show their spread.
    pub fn items_to_decide(self, margin: f64) -> Option<usize> {
        const OUT_OF_REACH: usize = 1 << 30;
        let decides =
            |items| Margin::judge(self.interval_with(items, ALPHA), margin) != Margin::Undecided;
        let (mut too_few, mut enough) = (self.values.len(), OUT_OF_REACH);
        if !decides(enough) {
            return None;
        }
        while enough - too_few > 1 {
            let middle = too_few.midpoint(enough);
            *(if decides(middle) { &mut enough } else { &mut too_few }) = middle;
        }
        Some(enough)
    }
}
