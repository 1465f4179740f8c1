//! Lays out the `o200k_base` tables, so that the counter in `src/tokens` has no start-up time.

#[path = "src/tokens/class.rs"]
mod class;
#[path = "src/tokens/merge.rs"]
mod merge;

use std::{env, error::Error, fs, io, path::Path, path::PathBuf};

use class::Class;
use merge::{Merges, Slot};
use regex_syntax::hir::{self, HirKind};

/// A slot that matches no pair.
const EMPTY: Slot = [0xff; 8];

fn main() -> Result<(), Box<dyn Error>> {
    // The binary embeds these folders, and only a build script can watch them for new files.
    println!("cargo:rerun-if-changed=pipelines");
    println!("cargo:rerun-if-changed=fixtures");
    println!("cargo:rerun-if-changed=web");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let stamp = out.join("tables.stamp");
    if !is_newer(&stamp, &env::current_exe()?).unwrap_or(false) {
        fs::write(out.join("classes.bin"), classes()?)?;
        fs::write(out.join("merges.bin"), merges()?.as_flattened())?;
        fs::write(stamp, "written")?;
    }
    Ok(())
}

fn is_newer(file: &Path, than: &Path) -> io::Result<bool> {
    Ok(file.metadata()?.modified()? > than.metadata()?.modified()?)
}

/// Every code point's class, from the Unicode tables that the reference's regex uses.
fn classes() -> Result<Vec<u8>, Box<dyn Error>> {
    let mut table = vec![Class::OTHER.0; char::MAX as usize + 1];
    for (pattern, class) in [
        (r"[\p{Lu}\p{Lt}]", Class::UPPER),
        (r"\p{Ll}", Class::LOWER),
        (r"[\p{Lm}\p{Lo}]", Class::CASELESS),
        (r"\p{M}", Class::MARK),
        (r"\p{N}", Class::NUMBER),
        (r"\s", Class::SPACE),
        (r"[\r\n]", Class::NEWLINE),
    ] {
        let HirKind::Class(hir::Class::Unicode(set)) = regex_syntax::parse(pattern)?.into_kind()
        else {
            return Err(format!("`{pattern}` is no character class").into());
        };
        for range in set.ranges() {
            table[range.start() as usize..=range.end() as usize].fill(class.0);
        }
    }
    Ok(table)
}

/// For each token, the one pair that it is merged from.
///
/// No merge crosses the borders of a token that comes to be, so it is always made in the same way
/// as when it stands alone. Merging its bytes with all the shorter tokens leaves just that pair.
fn merges() -> Result<Vec<Slot>, Box<dyn Error>> {
    let reference = tiktoken_rs::o200k_base()?;
    let mut by_length = vec![Vec::new(); 256];
    for rank in 256.. {
        let Ok(bytes) = reference.decode_bytes(&[rank]) else { break };
        by_length[bytes.len()].push((rank, bytes));
    }
    let mut slots = vec![EMPTY; merge::SLOTS];
    for (rank, bytes) in by_length.into_iter().flatten() {
        let mut parts = Vec::with_capacity(2);
        Merges(slots.as_slice().try_into()?).encode(&bytes, |part| parts.push(part));
        let [left, right] = parts[..] else {
            return Err(format!("token {rank} is not a pair of shorter tokens").into());
        };
        insert(&mut slots, merge::pair(left, right) << merge::TOKEN_BITS | u64::from(rank))?;
    }
    Ok(slots)
}

/// Cuckoo insertion: whatever is in the way moves to its other place.
fn insert(slots: &mut [Slot], mut entry: u64) -> Result<(), &'static str> {
    let mut vacated = usize::MAX;
    for _ in 0..1000 {
        let [first, second] = merge::places(entry >> merge::TOKEN_BITS);
        vacated = if first == vacated { second } else { first };
        match std::mem::replace(&mut slots[vacated], entry.to_le_bytes()) {
            EMPTY => return Ok(()),
            evicted => entry = u64::from_le_bytes(evicted),
        }
    }
    Err("the table of merges is too full")
}
