//! Providers that a program adds to its [`Registry`](crate::Registry).

use futures::future::BoxFuture;
use strum::VariantArray;

use super::fault::Fault;
use super::{Model, Outcome, Provider, Reply, Request, Said, Usage};
use crate::{Error, Result, entry};

type Answering<'a> = BoxFuture<'a, Result<(Said, Usage)>>;

/// What answers the variants that are written `NAME:MODEL`.
///
/// It turns one request into one reply. The journal, retries, limits, budget and prices are around it
/// already, and it is taken for a remote one, so the default cap holds.
#[derive(Debug)]
pub struct CustomProvider {
    /// The word before the colon.
    pub name: &'static str,
    /// Answers as the model of the given name. It is polled on tokio, so it must not block. After an
    /// error the request is sent again, and may have been billed.
    pub answer: for<'a> fn(&'a str, Request<'a>) -> Answering<'a>,
}
entry!(CustomProvider, "provider");

impl CustomProvider {
    /// The one that `NAME:MODEL` names.
    pub(super) fn find(model: &str, known: &[&'static Self]) -> Result<&'static Self> {
        let name = model.split(':').next().unwrap_or_default();
        known.iter().copied().find(|provider| provider.name == name).ok_or_else(|| {
            let own = Provider::VARIANTS.iter().filter(|it| **it != Provider::Custom);
            let names = own.map(AsRef::as_ref).chain(known.iter().map(|provider| provider.name));
            Error::unknown("provider", name, names)
        })
    }

    pub(super) async fn run(&self, model: &Model, request: Request<'_>) -> Result<Reply, Fault> {
        let answer = (self.answer)(&model.name[self.name.len() + 1..], request);
        let answer = tokio::time::timeout(model.timeout(), answer).await;
        let answer = answer.map_err(|_| Fault::timeout(model.timeout()))?;
        let (said, usage) = answer.map_err(|error| Fault::unanswered(error.to_string()))?;
        Ok(Reply { usage, ..Reply::saying(Outcome::Ok, said) })
    }
}
