//! Halts belong to rows: which rows one holds back, and which go on.

use std::borrow::Borrow;
use std::sync::Arc;

use super::frame::Frame;
use super::node_run::NodeRun;
use super::partition::Walk;
use crate::Halt;
use crate::graph::operator::Grain;
use crate::graph::path::Path;
use crate::graph::scope::Scope;

/// Why one row goes no further.
pub(super) struct RowHalt {
    pub path: Path,
    pub halt: Halt,
    /// The scope of the node that raised it; `None` if it only passes on another.
    pub raised_in: Option<Scope>,
}

impl RowHalt {
    /// The gravest of the halts that hold a row back.
    pub fn gravest_at<'h>(halts: &'h [Arc<Self>], path: &Path) -> Option<&'h Self> {
        Halt::gravest(halts.iter().map(AsRef::as_ref).filter(|it: &&Self| !it.path.is_apart(path)))
    }

    /// Whether it has ended the work of one variant, which says nothing of the others'.
    fn ends_one_variant(&self) -> bool {
        self.path.variant.is_some() && self.halt.status().is_finished()
    }
}

impl Borrow<Halt> for &RowHalt {
    fn borrow(&self) -> &Halt {
        &self.halt
    }
}

impl Frame<'_> {
    /// Gives a row a halt of this frame's own making.
    pub(super) fn halt(&self, run: &mut NodeRun, path: &Path, halt: Halt) {
        let halt = match self.label(path) {
            Some(label) => halt.of(label),
            None => halt,
        };
        run.halts.push(
            RowHalt { path: path.clone(), halt, raised_in: Some(self.walk.scope.clone()) }.into(),
        );
    }

    /// Whether a halt holds this row back. One cell's halt then spreads to all whose row it is.
    pub(super) fn holds_back(
        &self,
        run: &mut NodeRun,
        before: &[Arc<RowHalt>],
        path: &Path,
        grain: Grain,
    ) -> bool {
        let gravest = RowHalt::gravest_at(before, path);
        let binding = gravest.filter(|_| !(grain == Grain::Row && self.outlives(before, path)));
        let Some(RowHalt { path: at, halt, .. }) = binding else { return false };
        if self.walk.scope != Scope::Cell && path.variant.is_none() {
            let whose = at.variant.and(self.label(&Path::new(at.variant, at.repeat)));
            let halt = whose.into_iter().fold(halt.clone(), Halt::of);
            run.halts.push(RowHalt { path: path.clone(), halt, raised_in: None }.into());
        }
        true
    }

    /// Whether a row that an item's cells share goes on without those that have failed or stopped.
    /// It does while any is left, so that no variant fails for another's fault.
    pub(super) fn outlives(&self, before: &[Arc<RowHalt>], path: &Path) -> bool {
        let is_left = |cell: &Walk| RowHalt::gravest_at(before, &cell.path).is_none();
        let mut halts = before.iter().filter(|halt| !halt.path.is_apart(path));
        path.variant.is_none()
            && halts.all(|halt| halt.ends_one_variant())
            && self.partition.walks_of(&Scope::Cell).iter().any(is_left)
    }
}
