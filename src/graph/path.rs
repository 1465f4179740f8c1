//! A row's key within its item: the cell that it belongs to, and the members of lists that it came through.

use std::sync::Arc;

use itertools::Itertools;

use crate::table::Rows;

/// Where a row stands. Whatever it leaves open, it shares with all who differ only there.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Path {
    /// An index into the variants.
    pub variant: Option<usize>,
    pub repeat: Option<u32>,
    marks: Option<Arc<[Mark]>>,
}

/// One member of a fan-out.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct Mark {
    /// The node that fanned out.
    pub node: usize,
    /// What the members are called, such as `part`.
    pub name: Option<Arc<str>>,
    /// What this one is called, if it has an id of its own.
    pub id: Option<Arc<str>>,
    /// From 1.
    pub number: usize,
    /// How many members there are.
    pub of: usize,
    /// How many it stands for in a plan that does not know the list yet.
    pub weight: u64,
}

/// Rows that have one path.
#[derive(Clone)]
pub(super) struct Piece {
    pub path: Path,
    pub rows: Rows,
}

impl Path {
    pub fn new(variant: Option<usize>, repeat: Option<u32>) -> Self {
        Self { variant, repeat, marks: None }
    }

    fn marks(&self) -> &[Mark] {
        self.marks.as_deref().unwrap_or_default()
    }

    pub fn child(&self, mark: Mark) -> Self {
        Self { marks: Some(self.marks().iter().cloned().chain([mark]).collect()), ..*self }
    }

    /// Whether the two are of different cells, or of different members of one fan-out. Rows that are
    /// apart do not see each other, and the halt of one does not hold the other back.
    pub fn is_apart(&self, other: &Self) -> bool {
        fn differ<T: PartialEq>(a: Option<T>, b: Option<T>) -> bool {
            a.zip(b).is_some_and(|(a, b)| a != b)
        }
        let mut pairs = self.marks().iter().zip(other.marks());
        let fork = pairs.find(|(a, b)| (a.node, a.number) != (b.node, b.number));
        differ(self.variant, other.variant)
            || differ(self.repeat, other.repeat)
            || fork.is_some_and(|(a, b)| a.node == b.node)
    }

    /// Whether it has come of `parent` by a fan-out, which may be one that several cells share.
    pub fn is_member_of(&self, parent: &Self) -> bool {
        self.variant.is_none_or(|_| (self.variant, self.repeat) == (parent.variant, parent.repeat))
            && self.marks().len() > parent.marks().len()
            && self.marks().starts_with(parent.marks())
    }

    /// The path that a row from outside has when it is read at `outer`.
    pub fn within(&self, outer: &Self) -> Self {
        let (own, outers) = (self.marks(), outer.marks());
        let common = own.iter().zip(outers).take_while(|(a, b)| a == b).count();
        let marks = match common {
            _ if common == outers.len() => self.marks.clone(),
            _ if common == own.len() => outer.marks.clone(),
            _ => Some(outers.iter().chain(&own[common..]).cloned().collect()),
        };
        Self {
            variant: outer.variant.or(self.variant),
            repeat: outer.repeat.or(self.repeat),
            marks,
        }
    }

    /// Such as `spec-2` and `part-1`. A member that has no siblings needs no name.
    pub fn labels(&self) -> impl Iterator<Item = String> {
        self.marks().iter().filter_map(|mark| match (&mark.id, &mark.name) {
            (Some(id), _) => Some(id.to_string()),
            _ if mark.of == 1 => None,
            (_, Some(name)) => Some(format!("{name}-{}", mark.number)),
            _ => Some(mark.number.to_string()),
        })
    }

    /// How many rows there are if every fan-out above this one is as wide as its own.
    pub fn width(&self) -> usize {
        self.marks().iter().fold(1, |width, mark| width.saturating_mul(mark.of))
    }

    /// How many rows a plan counts this one as.
    pub fn weight(&self) -> u64 {
        self.marks().iter().fold(1, |weight, mark| weight.saturating_mul(mark.weight))
    }
}

/// Each row by itself, with a path of its own: `node` numbers the rows that share one.
pub(super) fn one_by_one(pieces: Vec<Piece>, node: usize) -> Vec<Piece> {
    if pieces.len() <= 1 && pieces.iter().all(|piece| piece.rows.len() == 1) {
        return pieces;
    }
    let sizes = pieces.iter().map(|piece| (&piece.path, (0, piece.rows.len())));
    let mut counts = sizes.into_grouping_map().reduce(|sum, _, more| (0, sum.1 + more.1));
    let mut single = Vec::new();
    for Piece { path, rows } in &pieces {
        let (number, of) = counts.get_mut(path).expect("every path was counted");
        for rows in rows.one_by_one() {
            *number += 1;
            let mark = || Mark { node, name: None, id: None, number: *number, of: *of, weight: 1 };
            single.push(Piece {
                path: if *of == 1 { path.clone() } else { path.child(mark()) },
                rows,
            });
        }
    }
    single
}

#[cfg(test)]
mod tests {
    use super::*;

    fn path(marks: &[(usize, usize)]) -> Path {
        marks.iter().fold(Path::default(), |path, &(node, number)| {
            path.child(Mark { node, name: Some("part".into()), id: None, number, of: 2, weight: 3 })
        })
    }

    #[test]
    fn only_siblings_and_other_cells_are_apart() {
        let row = path(&[(1, 2), (5, 1)]);
        for related in [path(&[]), path(&[(1, 2)]), path(&[(1, 2), (6, 2)]), path(&[(7, 1)])] {
            assert!(!row.is_apart(&related) && !related.is_apart(&row), "{related:?}");
        }
        assert!(row.is_apart(&path(&[(1, 1)])) && row.is_apart(&path(&[(1, 2), (5, 2)])));
        let cell = |variant, repeat| row.within(&Path::new(Some(variant), repeat));
        assert!(cell(0, Some(1)).is_apart(&cell(1, None)));
        assert!(cell(0, Some(1)).is_apart(&cell(0, Some(2))));
        assert!(!cell(0, Some(1)).is_apart(&cell(0, None)));
    }

    #[test]
    fn a_row_from_outside_takes_the_readers_place() {
        let outer = path(&[(1, 2)]);
        assert_eq!(path(&[]).within(&outer), outer);
        let inner = path(&[(7, 1)]).within(&outer);
        assert_eq!(inner.labels().join("/"), "part-2/part-1");
        assert_eq!((inner.width(), inner.weight()), (4, 9));
    }
}
