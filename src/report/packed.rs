//! The items that a page carries, compressed, for its script to list and open.

use std::io::{BufWriter, IntoInnerError};

use base64::engine::general_purpose::STANDARD;
use base64::write::EncoderStringWriter;
use flate2::Compression;
use flate2::write::GzEncoder;
use indexmap::IndexMap;
use itertools::Itertools;
use rand::SeedableRng;
use rand::rngs::StdRng;
use serde::Serialize;

use super::run::RunView;
use crate::browse::{Facets, Interest, Item, Items, Transcripts};
use crate::journal::{Directory, NodeRecord};
use crate::report::metric::label;
use crate::score::Unit;
use crate::{Result, Status};

/// What a page has room for, which the runs on it share.
struct Room {
    items: usize,
    cells: usize,
    /// Of the items and their results, and as much again of the journal, before compression.
    bytes: usize,
}

/// A run that fits in this is held whole.
const WHOLE: Room = Room { items: 8_000, cells: 64_000, bytes: 64 << 20 };
/// Of a larger one, this much is drawn at random, so that the page can still be mailed.
const SAMPLE: Room = Room { items: 1_000, cells: 4_000, bytes: 4 << 20 };
/// A sample seldom meets a rare failure, so up to this many items with one are added to it.
const MOST_FAILED: usize = 50;

/// What can be asked of a run's items.
#[derive(Serialize)]
pub struct Choices<'a> {
    /// The values of each facet.
    facets: IndexMap<&'a str, Vec<&'a str>>,
    /// The metrics to sort by.
    measures: Vec<Measure>,
}

#[derive(Serialize)]
struct Measure {
    name: String,
    label: String,
    unit: Unit,
}

impl<'a> Choices<'a> {
    pub fn of(items: &'a Items) -> Result<Self> {
        let measures = items.measures()?.into_iter();
        let measures =
            measures.map(|it| Measure { label: label(&it.metric), name: it.metric, unit: it.unit });
        Ok(Self { facets: items.facets()?.values(), measures: measures.collect() })
    }
}

#[derive(Serialize)]
struct Packed<'a> {
    /// The baseline first.
    variants: Vec<&'a str>,
    nodes: &'a [NodeRecord],
    choices: Choices<'a>,
    /// In the input's order.
    items: Vec<Item>,
    /// Their positions, with what is most worth a look first.
    order: Vec<usize>,
    groups: Facets,
    transcripts: Transcripts,
    /// How many of the first in `order` have their calls here.
    transcribed: usize,
}

/// Some of a run's items as gzipped JSON in base 64, and which they are.
pub struct Pack {
    pub data: String,
    pub drawn: usize,
    pub failed: usize,
    /// How many have their prompts with them.
    pub transcribed: usize,
}

impl Pack {
    pub fn of(run: &RunView<'_>, items: &Items) -> Result<Self> {
        let bytes_each = (items.bytes()? / items.count()).max(1);
        let fitting = |room: &Room| {
            let alone = room.items.min(room.cells / items.width()).min(room.bytes / bytes_each);
            run.most(1, alone).min(items.count())
        };
        let room = if fitting(&WHOLE) == items.count() { WHOLE } else { SAMPLE };
        let drawn = fitting(&room);
        let sample = rand::seq::index::sample(&mut StdRng::seed_from_u64(0), items.count(), drawn);
        let failed = items.facets()?.cells("outcome", Status::Failed.as_ref())?.iter();
        let failed = failed.map(|cell| *cell as usize / items.width()).dedup().take(MOST_FAILED);
        let chosen = sample.into_iter().chain(failed).sorted_unstable().dedup().collect_vec();

        let interest = |place: &usize| -> Interest { items.interest()[chosen[*place]] };
        let order = (0..chosen.len()).sorted_by_key(interest).collect_vec();
        let mut journal = Directory::new(run.folder);
        journal.refresh()?;
        let journal_each = (journal.bytes() as usize / items.count()).max(1);
        let transcribed = run.most(0, room.bytes / journal_each).min(chosen.len());
        let ids = order[..transcribed].iter().map(|place| items.id(chosen[*place])).collect_vec();
        let packed = Packed {
            variants: run.variants(),
            nodes: &run.folder.manifest.nodes,
            choices: Choices::of(items)?,
            items: items.load(&chosen)?,
            groups: items.facets()?.among(&chosen, items.width()),
            transcripts: Transcripts::published(run.folder, &journal, &ids)?,
            order,
            transcribed,
        };
        // The page of a whole run is worth making small. A sample must not slow a large run down.
        let level = if drawn == items.count() { Compression::new(3) } else { Compression::fast() };
        let gzip = GzEncoder::new(EncoderStringWriter::new(&STANDARD), level);
        let mut json = BufWriter::with_capacity(1 << 17, gzip);
        serde_json::to_writer(&mut json, &packed)?;
        let data = json.into_inner().map_err(IntoInnerError::into_error)?.finish()?.into_inner();
        Ok(Self { data, drawn, failed: chosen.len() - drawn, transcribed })
    }
}
