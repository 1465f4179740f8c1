//! Each call in flight takes a socket, and a process may have only so many files open.

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// Kept for the journal, the tables and the inputs.
const SPARE: u64 = 256;

/// Raises the soft limit as far as `calls` need and the hard one allows, and says how many then fit.
pub(super) fn make_room(calls: usize) -> usize {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    // A connection that is being opened can overlap with one that becomes free.
    let wanted =
        (calls as u64).saturating_mul(2).saturating_add(SPARE).min(maximum.unwrap_or(u64::MAX));
    if current.is_some_and(|current| current < wanted) {
        _ = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum });
    }
    let limit = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
    usize::try_from(limit - SPARE.min(limit / 2)).unwrap_or(usize::MAX)
}
