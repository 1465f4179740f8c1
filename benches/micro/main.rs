//! Micro-benchmarks of the hot paths: `cargo bench`.

mod bundle;
mod template;
mod tokens;
mod validator;

use std::sync::LazyLock;

use svep::documents::{Bundle, sample};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The sample tender of about 650,000 tokens, written anew under `target/`.
static SAMPLE: LazyLock<sample::Sample> = LazyLock::new(|| {
    let dir = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("micro-sample");
    if dir.exists() {
        fs_err::remove_dir_all(&dir).unwrap();
    }
    sample::write(&dir, sample::CONCEPTS, 1).unwrap()
});

static BUNDLE: LazyLock<Bundle> = LazyLock::new(|| Bundle::read(&SAMPLE.bundle).unwrap());

fn main() {
    divan::main();
}
