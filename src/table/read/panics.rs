//! Turns a library's panic on a user's input into an ordinary error.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use crate::{Result, bail};

thread_local! {
    static IS_CATCHING: Cell<bool> = const { Cell::new(false) };
}

/// Runs a library that can panic on what a user gives it. `meaning` says what a panic means.
pub fn caught<T>(meaning: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
    static HOOK: Once = Once::new();
    HOOK.call_once(print_only_uncaught);
    let was_catching = IS_CATCHING.replace(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(work));
    IS_CATCHING.set(was_catching);
    outcome.unwrap_or_else(|panic| {
        let said = panic.downcast_ref::<String>().map(String::as_str);
        let said = said.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no reason given");
        bail!("{meaning}: {said}")
    })
}

/// polars also works on threads of its own, and hands their panics to the one that called it.
fn print_only_uncaught() {
    let print = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        let thread = std::thread::current();
        let name = thread.name().unwrap_or_default();
        if !(IS_CATCHING.get()
            || name.starts_with("polars-")
            || name.starts_with("async-executor-"))
        {
            print(panic);
        }
    }));
}
