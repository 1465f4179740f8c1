//! A call on its way, whether it is sent at once or put in a batch.

use std::hash::BuildHasher;

use super::gate::{Need, Permit, Turn};
use super::{Call, Model, Models, Reply, Reservation};
use crate::{Halt, Result, Tokens};

/// A server of one's own keeps few prefixes, so calls with one this long go in groups of so many items.
const LONG_PREFIX: Tokens = Tokens(256);
const ITEMS_PER_GROUP: usize = 16;

/// Records a call's tries as they happen. An error from a method interrupts the run.
pub trait Trail: Sync {
    /// A try is about to be sent, and may be billed this much.
    fn intent(&self, reserved: &Reservation) -> Result<()>;

    /// The try ended. With no new intent in between, a second reply amends the first.
    fn reply(&self, reply: &Reply) -> Result<()>;

    /// Whether a try of an earlier pass ended in an error.
    fn has_failed(&self) -> bool;
}

#[derive(Clone, Copy)]
pub(super) struct Sending<'a> {
    pub models: &'a Models,
    pub model: &'a Model,
    pub call: &'a Call<'a>,
    pub trail: &'a dyn Trail,
}

impl Sending<'_> {
    pub fn need(&self) -> Need {
        let Self { model, call, trail, .. } = *self;
        let is_fresh = !trail.has_failed();
        let is_own = model.url().is_some_and(|url| url.starts_with("http:"));
        let (group, prefix) = match is_own.then(|| self.shared_prefix(LONG_PREFIX)).flatten() {
            Some((prefix, _)) => (call.priority - call.priority % ITEMS_PER_GROUP, prefix),
            None => (call.priority, 0),
        };
        Need {
            indexes: model.indexes,
            item: call.cell.item_id.clone(),
            turn: Turn { setbacks: u32::from(!is_fresh), group, prefix, item: call.priority },
            quote: model.quote(call),
            bytes: call.request.bytes(),
            is_fresh,
        }
    }

    /// The hash and the size of what the prompt shares with those of other items, unless that is less than `least`.
    pub fn shared_prefix(&self, least: Tokens) -> Option<(u64, Tokens)> {
        let blocks = || self.call.request.shared_prefix();
        let size: Tokens = blocks().map(|block| block.tokens()).sum();
        let hashes = || blocks().map(|block| block.hash()).collect::<Vec<_>>();
        (size >= least).then(|| (foldhash::fast::FixedState::default().hash_one(hashes()), size))
    }

    /// Nothing may be spent that cannot be recorded.
    pub fn recorded(&self, result: Result<()>) -> Result<(), Halt> {
        result.map_err(|error| {
            let reason = format!("the run stopped, as it cannot record its calls: {error}");
            self.models.gate.notice("journal", reason.clone());
            self.models.gate.interrupt(&reason)
        })
    }

    /// Counts and records how a try ended.
    pub fn record(&self, permit: &Permit, reply: &Reply) -> Result<(), Halt> {
        permit.spend(reply);
        self.recorded(self.trail.reply(reply))
    }
}
