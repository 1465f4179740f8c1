//! The items that a page carries, compressed, for its script to list and open.

use std::io::Write;

use base64::engine::general_purpose::STANDARD;
use base64::write::EncoderStringWriter;
use flate2::Compression;
use flate2::write::GzEncoder;
use foldhash::HashMap;
use indexmap::IndexMap;
use itertools::Itertools;
use rayon::prelude::*;
use serde::Serialize;

use super::run::RunView;
use crate::browse::{Facets, Interest, Item, Items, Transcripts};
use crate::journal::{Directory, NodeRecord, RunFolder};
use crate::report::metric::label;
use crate::score::Unit;
use crate::{Hash, Result, Status};

/// What a page has room for, which the runs on it share.
struct Room {
    items: usize,
    cells: usize,
    /// Of the items and their results, and as much again of the journal, before compression.
    bytes: usize,
}

/// A run that fits in this is held whole.
const WHOLE: Room = Room { items: 8_000, cells: 64_000, bytes: 64 << 20 };
/// Of a larger one, this much is held, so that the page can still be mailed.
const SAMPLE: Room = Room { items: 1_000, cells: 4_000, bytes: 4 << 20 };
/// A sample seldom meets a rare failure, so up to this many items with one are added to it.
const MOST_FAILED: usize = 50;
/// So many bytes are compressed by themselves, side by side with the others.
const PIECE_BYTES: usize = 512 << 10;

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
    items: &'a [Item],
    /// Their positions, with what is most worth a look first.
    order: Vec<usize>,
    groups: Facets,
    transcripts: Transcripts,
    /// The blocks that are an item's own text, as its position and the column.
    inputs: Vec<(Hash, (usize, &'a str))>,
    /// How many of the first in `order` have their calls here.
    transcribed: usize,
}

/// Some of a run's items, and which they are. `data` is JSON in pieces, each gzipped and in base 64.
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
        let sample = items.first_started(fitting(&room))?;
        let drawn = sample.len();
        let failed = items.facets()?.cells("outcome", Status::Failed.as_ref())?.iter();
        let failed = failed.map(|cell| *cell as usize / items.width()).dedup().take(MOST_FAILED);
        let chosen = sample.into_iter().chain(failed).sorted_unstable().dedup().collect_vec();

        let interest = |place: &usize| -> Interest { items.interest()[chosen[*place]] };
        let order = (0..chosen.len()).sorted_by_key(interest).collect_vec();
        let journal_each = (Directory::size(run.folder)? as usize / items.count()).max(1);
        let transcribed = run.most(0, room.bytes / journal_each).min(chosen.len());
        let ids = order[..transcribed].iter().map(|place| items.id(chosen[*place])).collect_vec();
        // Later items start while the last of these are still at work, so twice their share is read.
        let head = if chosen.len() == drawn { 2 * drawn * journal_each } else { usize::MAX };
        let (loaded, transcripts) =
            rayon::join(|| items.load(&chosen), || transcripts(run.folder, &ids, head));
        let (loaded, mut transcripts) = (loaded?, transcripts?);
        let packed = Packed {
            variants: run.variants(),
            nodes: &run.folder.manifest.nodes,
            choices: Choices::of(items)?,
            inputs: take_inputs(&mut transcripts, &loaded),
            items: &loaded,
            groups: items.facets()?.among(&chosen, items.width()),
            transcripts,
            order,
            transcribed,
        };
        // The page of a whole run is worth making small. A sample must not slow a large run down.
        let level = if drawn == items.count() { Compression::new(3) } else { Compression::fast() };
        let data = compressed(&serde_json::to_vec(&packed)?, level)?;
        Ok(Self { data, drawn, failed: chosen.len() - drawn, transcribed })
    }
}

/// The calls of items that started early are mostly within the `first` bytes of a large journal.
fn transcripts(run: &RunFolder, ids: &[&str], first: usize) -> Result<Transcripts> {
    let mut journal = Directory::new(run);
    journal.take_in(first as u64)?;
    let found = Transcripts::published(run, &journal, ids)?;
    if found.missing == 0 {
        return Ok(found);
    }
    journal.refresh()?;
    Transcripts::published(run, &journal, ids)
}

/// Takes out the blocks that the items hold already, and says where.
fn take_inputs<'a>(from: &mut Transcripts, items: &'a [Item]) -> Vec<(Hash, (usize, &'a str))> {
    let texts = items.iter().enumerate().flat_map(|(place, item)| {
        item.input.iter().filter_map(move |(name, it)| Some((it.as_str()?, (place, name.as_str()))))
    });
    let texts: HashMap<_, _> = texts.collect();
    let held = from.blocks.extract_if(.., |_, text| texts.contains_key(text.as_str()));
    held.map(|(hash, text)| (hash, texts[text.as_str()])).collect()
}

fn compressed(json: &[u8], level: Compression) -> Result<String> {
    let piece = |bytes| {
        let mut gzip = GzEncoder::new(EncoderStringWriter::new(&STANDARD), level);
        gzip.write_all(bytes)?;
        Ok(gzip.finish()?.into_inner())
    };
    Ok(json.par_chunks(PIECE_BYTES).map(piece).collect::<Result<Vec<_>>>()?.join(" "))
}
