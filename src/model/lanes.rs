//! The gate's lanes: one for each endpoint and each program, however many models share it.

use std::sync::Arc;

use super::Limits;
use super::address::{Address, Env};
use super::config::EndpointConfig;
use super::endpoint::Endpoint;
use super::gate::{Concurrency, Pace};

const HOSTED_CONCURRENCY: Concurrency = Concurrency::Tuned(16, 1024);
/// A server of one's own may work on few requests at once, and the rest would only time out.
const OWN_CONCURRENCY: Concurrency = Concurrency::Tuned(4, 1024);
/// Each call of a program is a process on this machine.
const LOCAL_CONCURRENCY: Concurrency = Concurrency::Fixed(4);

/// What the lane with the same index at the gate leads to.
enum Destination {
    Open,
    Http(Arc<Endpoint>),
    Program(String),
}

pub(super) struct Lanes<'a> {
    limits: &'a Limits,
    env: Env<'a>,
    destinations: Vec<Destination>,
    pub paces: Vec<Pace>,
    /// The most calls that can be in flight in all of them.
    pub slots: usize,
}

impl<'a> Lanes<'a> {
    /// Begins with the open lane, which the stand-ins take.
    pub fn new(limits: &'a Limits, env: Env<'a>) -> Self {
        let (destinations, paces) = (vec![Destination::Open], vec![Pace::UNLIMITED]);
        Self { limits, env, destinations, paces, slots: 0 }
    }

    pub fn program(&mut self, name: &str, described: &EndpointConfig) -> usize {
        let is_it = |to: &Destination| matches!(to, Destination::Program(known) if known == name);
        self.destinations.iter().position(is_it).unwrap_or_else(|| {
            self.add(Destination::Program(name.to_owned()), described, LOCAL_CONCURRENCY)
        })
    }

    pub fn endpoint(
        &mut self,
        address: Address,
        described: &EndpointConfig,
    ) -> (Arc<Endpoint>, usize) {
        if let Some((lane, known)) = self.endpoints().find(|(_, known)| known.address == address) {
            return (known.clone(), lane);
        }
        let usual =
            if address.base.scheme() == "https" { HOSTED_CONCURRENCY } else { OWN_CONCURRENCY };
        let endpoint = Arc::new(Endpoint::new(address, self.env));
        (endpoint.clone(), self.add(Destination::Http(endpoint), described, usual))
    }

    fn endpoints(&self) -> impl Iterator<Item = (usize, &Arc<Endpoint>)> {
        self.destinations.iter().enumerate().filter_map(|(lane, to)| match to {
            Destination::Http(endpoint) => Some((lane, endpoint)),
            _ => None,
        })
    }

    fn add(&mut self, to: Destination, described: &EndpointConfig, usual: Concurrency) -> usize {
        let given =
            self.limits.concurrency.into_iter().chain(described.concurrency.map(usize::from));
        let concurrency = given.min().map_or(usual, Concurrency::Fixed);
        let shards = f64::from(self.limits.shards.max(1));
        let [requests_per_minute, tokens_per_minute] =
            [described.requests_per_minute, described.tokens_per_minute]
                .map(|limit| limit.map(|limit| limit.get() as f64 / shards));
        self.paces.push(Pace { concurrency, requests_per_minute, tokens_per_minute });
        self.slots = self.slots.saturating_add(concurrency.most());
        self.destinations.push(to);
        self.destinations.len() - 1
    }
}
