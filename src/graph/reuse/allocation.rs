//! Which call gets which spare. Each serves once, and no choice depends on the order in which cells ran:
//! while they run, a cell takes only from itself and from the cells whose heir it is. All else is
//! [dealt](Allocation::deal) between two passes.

use std::collections::VecDeque;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::spares::{Matches, Spare};
use crate::journal::Position;
use crate::{CellKey, Hash};

/// A call that the journal lacks, and the spares that answer it.
#[derive(Debug, Clone)]
pub(super) struct Want {
    pub key: Hash,
    pub position: Position,
    /// The hash of its request. Equal requests have the same matches.
    pub request: Hash,
    pub matches: Arc<Matches>,
}

/// How a spare is in use.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Use {
    /// Its own call has come after all.
    Kept,
    /// It serves another.
    Given,
}

#[derive(Debug, Default)]
pub(super) struct Allocation {
    uses: HashMap<usize, Use>,
    /// The spare that the call with each key has got.
    given: HashMap<Hash, usize>,
    /// The spares that have been given since the journal was last told, with the calls that got them.
    pub moves: Vec<(usize, Hash, Position)>,
    /// The cells that have an heir, and those of each heir.
    inherited: HashSet<CellKey>,
    forebears: HashMap<CellKey, Vec<CellKey>>,
}

/// Which parts of a cell's key (item, variant, repeat) a spare shares with the call that gets it, best first.
const KINSHIPS: [[bool; 3]; 4] =
    [[true, false, true], [false, true, true], [false, false, true], [false, false, false]];

fn kin(cell: &CellKey, [item, variant, repeat]: [bool; 3]) -> impl std::hash::Hash + Eq {
    (item.then_some(&cell.item_id), variant.then_some(&cell.variant), repeat.then_some(cell.repeat))
}

impl Allocation {
    /// The spare's own call has come. Says whether it can still have it.
    pub fn keep(&mut self, spare: usize) -> bool {
        *self.uses.entry(spare).or_insert(Use::Kept) == Use::Kept
    }

    pub fn is_free(&self, spare: usize) -> bool {
        !self.uses.contains_key(&spare)
    }

    pub fn given_to(&self, key: Hash) -> Option<usize> {
        self.given.get(&key).copied()
    }

    /// Gives `heir` the first claim on all that a cell has left which is no part of the run any more.
    pub fn bequeath(&mut self, gone: &CellKey, heir: &CellKey) {
        if self.inherited.insert(gone.clone()) {
            self.forebears.entry(heir.clone()).or_default().push(gone.clone());
        }
    }

    pub fn forebears(&self, heir: &CellKey) -> &[CellKey] {
        self.forebears.get(heir).map_or(&[], Vec::as_slice)
    }

    /// Those of the spares, listed by cell, that are free and belong to `cell`.
    /// One that has started over has left all from before that behind.
    pub fn belonging<'a>(
        &'a self,
        spares: &'a [Spare],
        cell: &'a CellKey,
        generation: u32,
        of: impl Fn(&CellKey) -> Option<&'a Vec<usize>> + 'a,
    ) -> impl Iterator<Item = usize> + 'a {
        let is_current = move |spare: &&usize| spares[**spare].position.generation == generation;
        let own = of(cell).into_iter().flatten().filter(is_current);
        let forebears = self.forebears(cell).iter().filter(move |_| generation == 0);
        let inherited = forebears.flat_map(move |gone| of(gone).into_iter().flatten());
        own.chain(inherited).copied().filter(|&spare| self.is_free(spare))
    }

    /// Serves a call from what belongs to its cell, and says whether that could be done.
    pub fn take(&mut self, spares: &[Spare], want: &Want) -> bool {
        let Position { cell, generation, .. } = &want.position;
        let own = self.belonging(spares, cell, *generation, |cell| want.matches.get(cell));
        let spare = nearest(own, spares, &want.position);
        spare.inspect(|&spare| self.give(spare, want)).is_some()
    }

    fn give(&mut self, spare: usize, want: &Want) {
        self.uses.insert(spare, Use::Given);
        self.given.insert(want.key, spare);
        self.moves.push((spare, want.key, want.position.clone()));
    }

    /// Serves calls from other cells' spares, nearest kin first, and says whether any was served.
    /// `cells` are those of the run. Whoever takes from another one becomes its heir.
    pub fn deal(
        &mut self,
        spares: &[Spare],
        mut wants: Vec<Want>,
        cells: &HashSet<CellKey>,
    ) -> bool {
        wants.sort_by(|a, b| (&a.position.cell, a.key).cmp(&(&b.position.cell, b.key)));
        let matches: HashMap<_, _> =
            wants.iter().map(|it| (it.request, it.matches.clone())).collect();
        // A new heir gets a pass in which to take what it needs, before anyone else may.
        let (served_before, mut reserved) = (self.given.len(), HashSet::default());
        for kinship in KINSHIPS {
            let mut donors = HashMap::<_, VecDeque<_>>::default();
            for (request, matches) in &matches {
                for (cell, of_cell) in matches.iter() {
                    donors
                        .entry((*request, kin(cell, kinship)))
                        .or_default()
                        .push_back((cell, of_cell));
                }
            }
            for want in &wants {
                if self.given.contains_key(&want.key) || self.take(spares, want) {
                    continue;
                }
                let heir = &want.position.cell;
                let Some(donors) = donors.get_mut(&(want.request, kin(heir, kinship))) else {
                    continue;
                };
                while let Some(&(donor, of_donor)) = donors.front() {
                    let free = of_donor.iter().copied().filter(|&spare| self.is_free(spare));
                    let spare = nearest(free, spares, &want.position);
                    let Some(spare) = spare.filter(|_| !reserved.contains(donor)) else {
                        donors.pop_front();
                        continue;
                    };
                    if !cells.contains(donor) && !self.inherited.contains(donor) {
                        self.bequeath(donor, heir);
                        reserved.insert(donor);
                    }
                    self.give(spare, want);
                    break;
                }
            }
        }
        self.given.len() > served_before
    }
}

/// The spare that has most in common with a call's place. Of equal ones, that which was sent first.
fn nearest(
    candidates: impl Iterator<Item = usize>,
    spares: &[Spare],
    wanted: &Position,
) -> Option<usize> {
    candidates.min_by_key(|&number| {
        let Spare { source, position, is_protected, .. } = &spares[number];
        let (had, wants) = (&position.step, &wanted.step);
        let differences = [
            had.run != wants.run,
            had.attempt != wants.attempt,
            position.node != wanted.node,
            had.role != wants.role,
            had.part != wants.part,
            had.round != wants.round,
        ];
        (*source, !is_protected, differences, number)
    })
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;
    use proptest::prelude::*;

    use super::super::spares::Source;
    use super::*;
    use crate::model::Step;

    /// A request's number, and an item, a variant, a repeat and a run.
    type Call = (u8, [u8; 4]);

    fn position([item, variant, repeat, run]: [u8; 4]) -> Position {
        let (item_id, variant) = (item.to_string(), variant.to_string());
        let cell = CellKey {
            item_id: (*item_id).into(),
            variant: (*variant).into(),
            repeat: repeat.into(),
        };
        let step = Step { run: run.into(), ..Step::new("ask", "ask") };
        Position { cell, node: "ask".into(), step, generation: 0 }
    }

    /// The spare that each call gets, if they come in this order in every pass.
    fn allocate(stored: &[Call], calls: &[Call]) -> Vec<(Call, Option<usize>)> {
        let spare = |call: &Call| Spare {
            source: Source::Own,
            key: Hash::of_json(call),
            position: position(call.1),
            is_protected: true,
        };
        let spares = stored.iter().map(spare).collect_vec();
        let want = |call: &Call| {
            let alike = stored.iter().positions(|(request, _)| *request == call.0);
            let matches = alike.into_group_map_by(|&spare| spares[spare].position.cell.clone());
            let (matches, request) = (Arc::new(matches.into_iter().collect()), Hash::of([call.0]));
            Want { key: Hash::of_json(call), position: position(call.1), request, matches }
        };
        let cells = calls.iter().map(|call| position(call.1).cell).collect();
        let mut allocation = Allocation::default();
        loop {
            let mut wants = calls.iter().map(want).collect_vec();
            wants.retain(|it| {
                allocation.given_to(it.key).is_none() && !allocation.take(&spares, it)
            });
            if !allocation.deal(&spares, wants, &cells) {
                let got = |call: &Call| (*call, allocation.given_to(Hash::of_json(call)));
                return calls.iter().map(got).sorted().collect();
            }
        }
    }

    fn calls() -> impl Strategy<Value = Vec<Call>> {
        let call = (0..3u8, [0..4u8, 0..3u8, 0..2u8, 0..2u8]);
        prop::collection::btree_set(call, 0..24).prop_map(Vec::from_iter)
    }

    proptest! {
        #![proptest_config(crate::seeded(256))]

        #[test]
        fn each_spare_serves_once_none_is_wasted_and_the_order_of_cells_is_of_no_account(
            stored in calls(), calls in calls(), seed: u8,
        ) {
            let got = allocate(&stored, &calls);
            prop_assert!(got.iter().filter_map(|(_, spare)| *spare).all_unique());
            for request in 0..3 {
                let count = |all: &[Call]| all.iter().filter(|call| call.0 == request).count();
                let served = got.iter().filter(|(call, _)| call.0 == request).filter_map(|it| it.1);
                let served = served.map(|spare| stored[spare]).collect_vec();
                prop_assert_eq!(count(&served), served.len());
                prop_assert_eq!(served.len(), count(&stored).min(count(&calls)));
            }
            let by_cell = |(_, [item, variant, repeat, _]): &Call| Hash::of([seed, *item, *variant, *repeat]);
            let shuffled = calls.iter().copied().sorted_by_key(by_cell).collect_vec();
            prop_assert_eq!(allocate(&stored, &shuffled), got);
        }
    }
}
