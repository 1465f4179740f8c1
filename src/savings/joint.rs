//! What several claims can save together, when they draw on the same cost lines.
//!
//! Nothing says that two computed savings on one line are different money, so the larger claim counts
//! first and the other only by what it saves beyond that. Claims that are held only to the cap share what
//! is left of each line's cap: money flows from a source to each claim, on to its lines, and from each line
//! to a sink, and they count by the maximum flow, found with Dinic's algorithm.

use std::cmp::Reverse;
use std::collections::VecDeque;

use foldhash::HashMap;
use itertools::Itertools;

use super::{Amount, Basis};

const SOURCE: usize = 0;
const SINK: usize = 1;

/// A claimed saving, as far as it can overlap with others.
#[derive(Debug, Clone)]
pub struct Claim<'a> {
    /// What is claimed.
    pub amount: Amount,
    /// What it is held to.
    pub basis: Basis,
    /// Each line's code, with what a computed claim saves on it, or else the line's cap.
    pub lines: Vec<(&'a str, Amount)>,
}

/// What each claim adds to a total that counts nothing twice.
pub fn counted(claims: &[Claim<'_>]) -> Vec<Amount> {
    let mut counted = vec![Amount::ZERO; claims.len()];
    let on = |basis| claims.iter().enumerate().filter(move |(_, claim)| claim.basis == basis);
    let mut taken = HashMap::<&str, Amount>::default();
    for (at, claim) in on(Basis::Computed).sorted_by_key(|(_, claim)| Reverse(claim.amount)) {
        let savings = || claim.lines.iter().copied().filter(|(_, saving)| *saving > Amount::ZERO);
        let twice = savings().filter_map(|(code, saving)| Some(saving.min(*taken.get(code)?)));
        counted[at] = (claim.amount - twice.sum()).max(Amount::ZERO);
        for (code, saving) in savings().filter(|_| counted[at] > Amount::ZERO) {
            taken.entry(code).and_modify(|most| *most = saving.max(*most)).or_insert(saving);
        }
    }

    let mut network = Network { edges: Vec::new(), leaving: vec![Vec::new(); 2] };
    let mut line_nodes = HashMap::default();
    for (_, claim) in on(Basis::Cap) {
        let node = network.add_node();
        network.add_edge(SOURCE, node, claim.amount);
        for &(code, cap) in &claim.lines {
            let line = *line_nodes.entry(code).or_insert_with(|| {
                let line = network.add_node();
                network.add_edge(line, SINK, cap - taken.get(code).copied().unwrap_or_default());
                line
            });
            network.add_edge(node, line, claim.amount);
        }
    }
    while let Some(levels) = network.levels() {
        network.saturate(&levels);
    }
    for ((at, _), edge) in on(Basis::Cap).zip(&network.leaving[SOURCE]) {
        counted[at] = network.edges[edge ^ 1].room;
    }
    counted
}

struct Edge {
    to: usize,
    room: Amount,
}

/// Edges come in pairs: `edge ^ 1` runs the other way, and its room is the flow that can be undone.
struct Network {
    edges: Vec<Edge>,
    leaving: Vec<Vec<usize>>,
}

impl Network {
    fn add_node(&mut self) -> usize {
        self.leaving.push(Vec::new());
        self.leaving.len() - 1
    }

    fn add_edge(&mut self, from: usize, to: usize, room: Amount) {
        for (from, to, room) in [(from, to, room), (to, from, Amount::ZERO)] {
            self.leaving[from].push(self.edges.len());
            self.edges.push(Edge { to, room });
        }
    }

    /// Each node's distance from the source over edges with room, while the sink can be reached.
    fn levels(&self) -> Option<Vec<usize>> {
        let mut levels = vec![usize::MAX; self.leaving.len()];
        levels[SOURCE] = 0;
        let mut queue = VecDeque::from([SOURCE]);
        while let Some(node) = queue.pop_front() {
            for &edge in &self.leaving[node] {
                let Edge { to, room } = self.edges[edge];
                if levels[to] == usize::MAX && room > Amount::ZERO {
                    levels[to] = levels[node] + 1;
                    queue.push_back(to);
                }
            }
        }
        (levels[SINK] != usize::MAX).then_some(levels)
    }

    /// Fills every shortest path. The walk keeps its own stack, as a path can pass every claim.
    fn saturate(&mut self, levels: &[usize]) {
        let mut tried = vec![0; self.leaving.len()];
        let mut path: Vec<usize> = Vec::new();
        loop {
            let node = path.last().map_or(SOURCE, |&edge| self.edges[edge].to);
            if node == SINK {
                self.fill(&path);
                path.clear();
            } else if let Some(&edge) = self.leaving[node].get(tried[node]) {
                let Edge { to, room } = self.edges[edge];
                let exhausted = to != SINK && tried[to] == self.leaving[to].len();
                if levels[to] == levels[node] + 1 && room > Amount::ZERO && !exhausted {
                    path.push(edge);
                } else {
                    tried[node] += 1;
                }
            } else if path.pop().is_none() {
                return;
            }
        }
    }

    fn fill(&mut self, path: &[usize]) {
        let flow = path.iter().map(|&edge| self.edges[edge].room).min().unwrap_or_default();
        for &edge in path {
            self.edges[edge].room = self.edges[edge].room - flow;
            self.edges[edge ^ 1].room = self.edges[edge ^ 1].room + flow;
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::{btree_set, vec};
    use proptest::prelude::*;

    use super::*;
    use crate::savings::testing::amount;

    const CODES: [&str; 5] = ["a", "b", "c", "d", "e"];

    fn joint_total<'a>(
        claims: impl IntoIterator<Item = (Amount, impl IntoIterator<Item = (&'a str, Amount)>)>,
    ) -> Amount {
        let claims = claims.into_iter().map(|(amount, lines)| Claim {
            amount,
            basis: Basis::Cap,
            lines: lines.into_iter().collect(),
        });
        counted(&claims.collect_vec()).into_iter().sum()
    }

    #[test]
    fn a_computed_saving_on_a_line_counts_once() {
        let claim = |basis, claimed, lines: &[(&'static str, f64)]| Claim {
            amount: amount(claimed),
            basis,
            lines: lines.iter().map(|&(code, saving)| (code, amount(saving))).collect(),
        };
        let with_new_costs = claim(Basis::Computed, 150.0, &[("a", 200.0)]);
        let claims = [
            claim(Basis::Computed, 130.0, &[("a", 100.0), ("b", 30.0)]),
            with_new_costs.clone(),
            with_new_costs,
            claim(Basis::Cap, 500.0, &[("a", 300.0), ("b", 20.0)]),
        ];
        assert_eq!(counted(&claims), [30.0, 150.0, 0.0, 100.0].map(amount));
    }

    #[test]
    fn an_early_claim_makes_way_for_one_with_no_other_line() {
        let (a, b) = (("a", amount(10.0)), ("b", amount(10.0)));
        assert_eq!(
            joint_total([(amount(10.0), vec![a, b]), (amount(10.0), vec![a])]),
            amount(20.0)
        );
        assert_eq!(joint_total([(amount(8.0), [a]), (amount(7.5), [a])]), amount(10.0));
    }

    proptest! {
        #![proptest_config(crate::seeded(300))]

        /// Any set of lines bounds the total by its caps plus the claims that reach outside it.
        #[test]
        fn equals_the_tightest_bound(
            caps in vec(0..5000_u32, CODES.len()),
            claims in vec((1..5000_u32, btree_set(0..CODES.len(), 1..4)), 0..8),
        ) {
            let bound = |set: usize| {
                let inside = |line: &usize| set >> line & 1 == 1;
                let lines: u32 = (0..CODES.len()).filter(inside).map(|line| caps[line]).sum();
                let outside = claims.iter().filter(|(_, lines)| !lines.iter().all(inside));
                lines + outside.map(|(claim, _)| claim).sum::<u32>()
            };
            let tightest = (0..1 << CODES.len()).map(bound).min().unwrap();
            let line = |&line: &usize| (CODES[line], Amount::percent(caps[line]));
            let claims = claims.iter().map(|(claim, lines)| (Amount::percent(*claim), lines.iter().map(line)));
            prop_assert_eq!(joint_total(claims), Amount::percent(tightest));
        }
    }
}
