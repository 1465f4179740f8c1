//! The requests of one batch, gathered in a temporary file so that memory does not grow with them.

use std::fs::File;
use std::io::{BufWriter, Read, Seek, Write};

use chrono::Utc;

use super::remote::Remote;
use super::{Batch, Origin};
use crate::Result;
use crate::model::{Call, Model, Provider};

/// More than what surrounds one request's body.
const ENVELOPE: usize = 200;

pub(super) struct Spool {
    batch: Batch,
    file: BufWriter<File>,
}

/// The most requests and bytes that a provider takes in one batch.
fn capacity(provider: Provider) -> (usize, usize) {
    match provider {
        Provider::Anthropic => (100_000, 256_000_000),
        _ => (50_000, 200_000_000),
    }
}

impl Spool {
    /// Adds a request to the last of `spools`, or to a new one if that is full.
    pub fn add(spools: &mut Vec<Self>, model: &Model, call: &Call, body: &[u8]) -> Result<()> {
        let (most_calls, most_bytes) = capacity(model.provider);
        let size = body.len() + ENVELOPE;
        let has_room = |spool: &Self| {
            spool.batch.calls.len() < most_calls && spool.batch.bytes + size <= most_bytes
        };
        if !spools.last().is_some_and(has_room) {
            spools.push(Self::new(model)?);
        }
        let Self { batch, file } = spools.last_mut().expect("one was just added");
        let id = format!("{}-{}", batch.tag, call.key);
        let (before, after) = match model.provider {
            Provider::Anthropic => {
                let opening = if batch.calls.is_empty() { r#"{"requests":["# } else { "," };
                (format!(r#"{opening}{{"custom_id":"{id}","params":"#), "}")
            }
            _ => {
                let path = Remote::of(model).api().path();
                let route = format!(r#""method":"POST","url":"/v1/{path}""#);
                (format!(r#"{{"custom_id":"{id}",{route},"body":"#), "}\n")
            }
        };
        [before.as_bytes(), body, after.as_bytes()]
            .iter()
            .try_for_each(|part| file.write_all(part))?;
        batch.calls.push((call.key, call.counted));
        batch.bytes += size;
        Ok(())
    }

    fn new(model: &Model) -> Result<Self> {
        let batch = Batch {
            tag: format!("{:016x}", rand::random::<u64>()),
            variant: model.variant.clone(),
            model: model.fingerprint,
            at: Utc::now(),
            bytes: 0,
            origin: Some(Origin::of(model)),
            calls: Vec::new(),
        };
        Ok(Self { batch, file: BufWriter::new(tempfile::tempfile()?) })
    }

    /// The batch and its requests. Anthropic's list is still to be closed.
    pub fn finish(self) -> Result<(Batch, Vec<u8>)> {
        let mut file = self.file.into_inner().map_err(|error| error.into_error())?;
        let mut requests = Vec::with_capacity(self.batch.bytes);
        file.rewind()?;
        file.read_to_end(&mut requests)?;
        Ok((self.batch, requests))
    }
}
