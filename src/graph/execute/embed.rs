//! Embeddings, as calls to the model that `--set embedder=` names.

use std::sync::Arc;

use foldhash::HashMap;
use futures::future::join_all;
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::SHARED;
use crate::graph::Cell;
use crate::model::{EMBEDDER, Message, Outcome, Request, Said, Speaker, Step};
use crate::tokens::Block;
use crate::{CellKey, Halt, Hash};

/// Every compatible server takes this many in one request.
const TEXTS_AT_ONCE: usize = 32;
const STAND_IN_DIMENSIONS: usize = 256;

/// The vectors of shared texts, by the embedder's fingerprint and the texts' hash.
pub(super) type SharedVectors =
    Mutex<HashMap<(Hash, Hash), Arc<OnceCell<Result<Arc<[Vec<f32>]>, Halt>>>>>;

impl Cell<'_> {
    /// Whether the cell's variant has a model for embeddings.
    pub fn has_embedder(&self) -> bool {
        self.pass.sweep.models.has_embedder(&self.caller.models)
    }

    /// A vector of length 1 for each text. `step` gives the place and the phase of the calls, and the
    /// node has declared them with [`Node::embeds`](crate::graph::Node::embeds).
    pub async fn embed(&self, step: &Step, texts: &[Block]) -> Result<Vec<Vec<f32>>, Halt> {
        self.embed_for(None, step, texts).await
    }

    /// As [`Self::embed`], for texts that all cells use, and that `hash` stands for. The calls belong to no
    /// cell: whichever comes first in a pass makes them, and the others wait for it.
    pub async fn embed_shared(
        &self,
        phase: &str,
        hash: Hash,
        texts: &[Block],
    ) -> Result<Arc<[Vec<f32>]>, Halt> {
        let step = Step::new(phase, EMBEDDER);
        let key = (self.model(&step).fingerprint(), hash);
        let vectors = self.pass.vectors.lock().entry(key).or_default().clone();
        let nobody = CellKey { item_id: "".into(), variant: SHARED.into(), repeat: 1 };
        let embed = async { self.embed_for(Some(&nobody), &step, texts).await.map(Arc::from) };
        vectors.get_or_init(|| embed).await.clone()
    }

    async fn embed_for(
        &self,
        owner: Option<&CellKey>,
        step: &Step,
        texts: &[Block],
    ) -> Result<Vec<Vec<f32>>, Halt> {
        let step = Step { role: EMBEDDER.into(), ..step.clone() };
        let step = &step;
        let group = |(number, texts): (usize, &[Block])| {
            let texts = texts.to_vec();
            async move {
                let messages: Vec<_> =
                    texts.iter().map(|text| Message::new(Speaker::User, text.clone())).collect();
                let request = Request {
                    messages: &messages,
                    schema: None,
                    tools: &[],
                    stand_in: &word_counts,
                };
                let label = format!("texts-{}", number + 1);
                let part = itertools::join(step.part.as_deref().into_iter().chain([&*label]), "/");
                let step = Step { part: Some(part.into()), ..step.clone() };
                let reply = self.call_for(owner, &step, request).await?;
                let vectors: Vec<_> = reply.said.vectors().map(of_length_one).collect();
                match (reply.outcome, reply.error) {
                    (Outcome::Ok, _) if vectors.len() == texts.len() => Ok(vectors),
                    (_, Some(error)) => Err(Halt::failed(format!("{EMBEDDER}: {error}"))),
                    _ => Err(Halt::failed(format!(
                        "{EMBEDDER}: {} vectors came for {} texts",
                        vectors.len(),
                        texts.len()
                    ))),
                }
            }
        };
        let groups: Vec<_> = texts.chunks(TEXTS_AT_ONCE).enumerate().map(group).collect();
        let groups = join_all(groups).await;
        itertools::process_results(groups, |groups| groups.flatten().collect())
    }
}

fn of_length_one(mut vector: Vec<f32>) -> Vec<f32> {
    let length = vector.iter().map(|x| x * x).sum::<f32>().sqrt().max(f32::MIN_POSITIVE);
    vector.iter_mut().for_each(|x| *x /= length);
    vector
}

/// What `builtin:words` and a plan answer: how often each word occurs, folded into a few dimensions.
fn word_counts(_: &str, messages: &[Message]) -> Said {
    let vector = |message: &Message| {
        let mut counts = vec![0.0; STAND_IN_DIMENSIONS];
        let text = message.text.to_string().to_lowercase();
        for word in text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()) {
            counts[Hash::of(word).to_u64() as usize % STAND_IN_DIMENSIONS] += 1.0;
        }
        counts
    };
    Said::of_vectors(&messages.iter().map(vector).collect::<Vec<_>>())
}
