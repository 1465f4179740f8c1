//! The progress bar, which is drawn only on a terminal.

use std::sync::atomic::Ordering::Relaxed;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::output::notice;
use crate::graph::Progress;
use crate::model::Spent;
use crate::run::Watcher;

pub(super) struct Bar(ProgressBar);

impl Bar {
    pub fn new() -> Self {
        let style = ProgressStyle::with_template(
            "{wide_bar} {human_pos}/{human_len} cells  {msg}  {prefix}  {eta} left",
        );
        let bar = ProgressBar::no_length().with_style(style.expect("the template is valid"));
        Self(bar.with_finish(ProgressFinish::AndClear))
    }
}

impl Watcher for Bar {
    fn progress(&self, progress: &Progress, cells: u64, spent: &Spent) {
        let rate = progress.sent.load(Relaxed) as f64 / self.0.elapsed().as_secs_f64();
        let cost = spent
            .cost()
            .map_or_else(|| format!("{} tokens", spent.tokens()), |cost| cost.to_string());
        self.0.set_length(cells);
        self.0.set_position(progress.cells.load(Relaxed));
        self.0.set_message(format!("{rate:.1} calls/s  {cost}"));
    }

    fn traffic(&self, in_flight: usize, holdup: Option<&str>) {
        let holdup = holdup.map(|holdup| format!(" ({holdup})")).unwrap_or_default();
        self.0.set_prefix(format!("{in_flight} in flight{holdup}"));
    }

    fn notice(&self, text: &str) {
        self.0.suspend(|| notice(format_args!("note: {text}")));
    }
}
