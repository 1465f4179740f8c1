//! Telling a bad request from a bad configuration or account, which the server turns away alike.
//!
//! A rejection is in doubt until a call of the same step that started later is answered. When several
//! in the same words are in doubt, the step is held, and if no answer is still to come they are not
//! their requests' fault.

use foldhash::HashMap;

use crate::model::fault::Wording;

/// This many rejections in the same words blame the configuration.
pub(in crate::model) const IDENTICAL_REJECTIONS: usize = 5;

#[derive(Debug, Default)]
struct Doubt {
    /// The start of the earliest such call.
    first: u64,
    calls: usize,
    /// Those of them that had never failed before. The others may all be the same bad items.
    fresh: usize,
}

/// The rejections of one step that are in doubt.
#[derive(Debug, Default)]
pub(super) struct Doubts {
    pub in_flight: usize,
    by_wording: HashMap<Wording, Doubt>,
}

impl Doubts {
    pub fn rejected(&mut self, wording: Wording, serial: u64, is_fresh: bool) {
        let doubt =
            self.by_wording.entry(wording).or_insert(Doubt { first: serial, ..Doubt::default() });
        doubt.first = doubt.first.min(serial);
        doubt.calls += 1;
        doubt.fresh += usize::from(is_fresh);
    }

    /// The wordings that the answer to the call `serial` clears.
    pub fn answered(&mut self, serial: u64) -> impl Iterator<Item = Wording> {
        self.by_wording.extract_if(move |_, doubt| doubt.first < serial).map(|(wording, _)| wording)
    }

    pub fn has(&self, wording: Wording) -> bool {
        self.by_wording.contains_key(&wording)
    }

    pub fn is_held(&self) -> bool {
        self.by_wording.values().any(|doubt| doubt.fresh >= IDENTICAL_REJECTIONS)
    }

    pub fn is_common(&self, wording: Wording) -> bool {
        self.by_wording.get(&wording).is_some_and(|doubt| doubt.calls >= IDENTICAL_REJECTIONS)
    }

    pub fn is_convicted(&self, wording: Wording) -> bool {
        let doubt = self.by_wording.get(&wording);
        self.in_flight == 0 && doubt.is_some_and(|doubt| doubt.fresh >= IDENTICAL_REJECTIONS)
    }
}
