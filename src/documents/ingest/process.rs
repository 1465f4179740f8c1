//! A process for each document, so that one which never ends or eats all memory takes no other with it.

use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};

use rustix::process::{Resource, Rlimit, Signal, setrlimit};

use super::Content;
use crate::{Error, Result, bail};

const FLAG: &str = "--read-document";
const MOST_MEMORY: u64 = 1 << 30;
const MOST_SECONDS: u64 = 60;

/// Whether this program answers to [`FLAG`]. One that only uses the library does not.
static CAN_SERVE: AtomicBool = AtomicBool::new(false);

/// If this process was started to read a document, does so and exits. A program that calls this
/// first thing has its documents read within limits, by copies of itself.
pub fn serve_if_asked() {
    CAN_SERVE.store(true, Ordering::Relaxed);
    let mut arguments = std::env::args_os().skip(1);
    let Some(path) = arguments.next().filter(|flag| flag == FLAG).and(arguments.next()) else {
        return;
    };
    let limits =
        [(Resource::Data, MOST_MEMORY), (Resource::Cpu, MOST_SECONDS), (Resource::Core, 0)];
    for (resource, most) in limits {
        // This fails where a lower limit holds already.
        _ = setrlimit(resource, Rlimit { current: Some(most), maximum: Some(most + 1) });
    }
    let content = super::content(path.as_ref()).map_err(|error| error.reason());
    let json = serde_json::to_vec(&content).expect("its keys are text");
    let written = std::io::Write::write_all(&mut std::io::stdout(), &[&json[..], b"\n"].concat());
    std::process::exit(i32::from(written.is_err()));
}

pub(super) fn content(path: &Path) -> Result<Content> {
    if !CAN_SERVE.load(Ordering::Relaxed) {
        return super::content(path);
    }
    let output = Command::new(std::env::current_exe()?)
        .args([FLAG.as_ref(), path])
        // What the allocator only reserves counts against the limit too.
        .envs([("RAYON_NUM_THREADS", "1"), ("MIMALLOC_ARENA_RESERVE", "64MiB")])
        .stdin(Stdio::null())
        .output()?;
    if output.status.success() {
        let content: Result<Content, String> = serde_json::from_slice(&output.stdout)?;
        return content.map_err(Error::new);
    }
    match output.status.signal().and_then(Signal::from_named_raw) {
        Some(Signal::XCPU) => bail!("it is past the limit of a minute for a document"),
        _ if output.stderr.starts_with(b"memory allocation") => {
            bail!("it is past the limit of 1 GiB of memory for a document")
        }
        _ => bail!("it is damaged (its reader ended with {})", output.status),
    }
}
