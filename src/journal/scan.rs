//! Going through one file of the journal: stretches of it are read and decoded side by side, and
//! their records are handed over in order.

use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;

use itertools::Itertools;
use rayon::prelude::*;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::record::{Origin, Record, checked};
use crate::{Error, Result};

const STRETCH_BYTES: u64 = 512 << 10;
const STRETCHES_PER_THREAD: usize = 4;

/// A record without the texts of its prompt.
pub(super) type Outline = Record<'static, IgnoredAny, Asked>;

/// What an index keeps of an intent.
#[derive(Debug, Deserialize)]
pub(super) struct Asked {
    pub model: String,
    pub generation: u32,
    pub reused: Option<Origin>,
}

/// A line's place in its file, and what it holds if it is wanted.
type Line = (Range<u64>, Result<Option<Outline>>);

/// Gives `take` every record whose JSON `is_wanted`, with its place.
/// A last line may be torn; damage before that is an error.
pub(super) fn scan(
    path: &Path,
    is_wanted: &(impl Fn(&[u8]) -> bool + Sync),
    mut take: impl FnMut(Outline, Range<u64>) -> Result<()> + Send,
) -> Result<()> {
    let (mut number, mut damage) = (0, None);
    let mut hand_over = |stretches: Vec<Vec<Line>>| {
        for (place, record) in stretches.into_iter().flatten() {
            if let Some(cause) = damage.take() {
                return Err(Error::new(format!("the journal is damaged: {cause}"))
                    .at(format_args!("{}:{number}", path.display()))
                    .hint("restore the file from a copy, or delete that line and pay for its call again"));
            }
            number += 1;
            damage = record.and_then(|record| record.map_or(Ok(()), |it| take(it, place))).err();
        }
        Ok(())
    };

    let stretches = stretches(0..fs_err::metadata(path)?.len());
    let mut decoded = Vec::new();
    for next in stretches.chunks(STRETCHES_PER_THREAD * rayon::current_num_threads()) {
        let decode = || {
            next.par_iter().map(|stretch| lines(path, stretch, is_wanted)).collect::<Result<_>>()
        };
        let (handed, next) = rayon::join(|| hand_over(decoded), decode);
        decoded = handed.and(next)?;
    }
    hand_over(decoded)
}

/// Cuts a part of a file into stretches to be read side by side.
pub(super) fn stretches(Range { start, end }: Range<u64>) -> Vec<Range<u64>> {
    let starts = (start..end).step_by(STRETCH_BYTES as usize);
    starts.map(|start| start..end.min(start + STRETCH_BYTES)).collect_vec()
}

/// The records of the lines that start within `stretch`.
fn lines(
    path: &Path,
    stretch: &Range<u64>,
    is_wanted: impl Fn(&[u8]) -> bool,
) -> Result<Vec<Line>> {
    let decode = |line: &[u8]| {
        let json = checked(line)?;
        Ok(is_wanted(json).then(|| serde_json::from_slice(json)).transpose()?)
    };
    let mut lines = Vec::new();
    each_line(path, stretch, |start, line| {
        lines.push((start..start + line.len() as u64, decode(line)))
    })?;
    Ok(lines)
}

/// Gives `take` each line that starts within `stretch`, after its offset.
pub(super) fn each_line(
    path: &Path,
    stretch: &Range<u64>,
    mut take: impl FnMut(u64, &[u8]),
) -> Result<()> {
    let mut reader = BufReader::with_capacity(64 << 10, fs_err::File::open(path)?);
    let mut start = stretch.start;
    if start > 0 {
        start = reader.seek(SeekFrom::Start(start - 1))?;
        start += reader.by_ref().take(stretch.end - start).skip_until(b'\n')? as u64;
    }
    let mut line = Vec::new();
    while start < stretch.end && reader.read_until(b'\n', &mut line)? > 0 {
        take(start, &line);
        start += line.len() as u64;
        line.clear();
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::super::record::Outgoing;
    use super::*;
    use crate::Hash;

    proptest! {
        #![proptest_config(crate::seeded(64))]

        #[test]
        fn every_line_is_in_one_stretch_wherever_they_are_cut(
            lengths in prop::collection::vec(0..300usize, 1..8),
            stretch in 1..200u64,
        ) {
            let (mut bytes, mut places) = (Vec::new(), Vec::new());
            for length in lengths {
                let start = bytes.len() as u64;
                Outgoing::Block { hash: Hash::of(""), text: &"x".repeat(length) }.encode(&mut bytes);
                places.push(start..bytes.len() as u64);
            }
            let file = tempfile::NamedTempFile::new().unwrap();
            fs_err::write(&file, &bytes).unwrap();
            let starts = (0..bytes.len() as u64).step_by(stretch as usize);
            let found = starts.flat_map(|start| lines(file.path(), &(start..start + stretch), |_| true).unwrap());
            let whole = found.map(|(place, record)| record.map(|_| place));
            prop_assert_eq!(whole.collect::<Result<Vec<_>>>(), Ok(places));
        }
    }
}
