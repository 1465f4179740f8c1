//! Ranking by meaning as well as by words, where a variant has a model for embeddings.

use itertools::Itertools;

use super::Query;
use crate::documents::Documents;
use crate::graph::Cell;
use crate::model::Step;
use crate::tokens::Block;
use crate::{Halt, Hash};

/// The phase that embedding the documents is billed to.
const PHASE: &str = "search";
/// The smallest models read about this much.
const PASSAGE_BYTES: usize = 1200;
/// Every document is somewhat like any question, so only the nearest count as found.
const NEAREST: usize = 100;

/// The stretches of some documents that are embedded.
#[derive(Debug)]
pub struct Passages {
    texts: Vec<Block>,
    /// The position of each one's document.
    owners: Vec<usize>,
    hash: Hash,
}

impl Passages {
    pub fn new(documents: &Documents) -> Self {
        let (mut texts, mut owners) = (Vec::new(), Vec::new());
        for (position, document) in documents.iter().enumerate() {
            let name = document.heading().map(|name| format!("{name}\n")).unwrap_or_default();
            for passage in passages(document.body()) {
                texts.push(Block::new("passage", format!("{name}{passage}")));
                owners.push(position);
            }
        }
        let hash = Hash::of_json(&texts.iter().map(Block::hash).collect_vec());
        Self { texts, owners, hash }
    }
}

/// A text in stretches that end at a line's end, or else between words.
fn passages(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        text = text.trim();
        let most = &text[..text.floor_char_boundary(PASSAGE_BYTES)];
        let last = |mark| most.rfind(mark).filter(|&at| at > PASSAGE_BYTES / 2);
        let end = last('\n').or_else(|| last(' ')).filter(|_| most.len() < text.len());
        let passage;
        (passage, text) = text.split_at(end.unwrap_or(most.len()));
        Some(passage).filter(|passage| !passage.is_empty())
    })
}

impl Documents {
    /// As [`Self::query`], and hybrid if the cell has an embedder. The documents are embedded once in a run,
    /// and the question at `step`. The node has declared that it [`embeds`](crate::graph::Node::embeds).
    pub async fn query_in(
        &self,
        cell: &Cell<'_>,
        step: &Step,
        question: &str,
    ) -> Result<Query<'_>, Halt> {
        let query = self.query(question);
        let Some(asked) = passages(question).next().filter(|_| cell.has_embedder()) else {
            return Ok(query);
        };
        let Passages { texts, owners, hash } = self.passages();
        let vectors = cell.embed_shared(PHASE, *hash, texts).await?;
        let asked = cell.embed(step, &[Block::new("question", asked)]).await?.remove(0);
        let mut likeness = vec![-1.0_f64; self.len()];
        for (&owner, vector) in owners.iter().zip(vectors.iter()) {
            likeness[owner] = likeness[owner].max(dot(&asked, vector).into());
        }
        Ok(Query { likeness: Some(likeness), ..query })
    }
}

/// Eight sums side by side, which the compiler can keep in one register.
fn dot(a: &[f32], b: &[f32]) -> f32 {
    let mut sums = [0.0; 8];
    for (a, b) in a.chunks(8).zip(b.chunks(8)) {
        sums.iter_mut().zip(a.iter().zip(b)).for_each(|(sum, (a, b))| *sum += a * b);
    }
    sums.iter().sum()
}

/// Gives words and meaning half of each score. The best match in words has all of its half, and so has the
/// nearest document, with a share that falls to nothing at the hundredth, or halfway through fewer.
pub fn fuse(scored: &mut [(usize, f64)], likeness: &[f64]) {
    let best = scored.iter().map(|&(_, score)| score).fold(f64::MIN_POSITIVE, f64::max);
    let counted = NEAREST.min(scored.len() / 2) + 1;
    let near = scored.iter().map(|&(at, _)| likeness[at]);
    let near = near.k_largest_by(counted, f64::total_cmp).collect_vec();
    let (Some(nearest), Some(edge)) = (near.first(), near.last()) else { return };
    for (at, score) in scored {
        let meaning = (likeness[*at] - edge).max(0.0) / (nearest - edge).max(f64::MIN_POSITIVE);
        *score = (*score / best).midpoint(meaning);
    }
}
