//! Makes a template's source call [`operators`](super::operators), as minijinja has no hook for its own.
//!
//! | Written | Becomes |
//! |---|---|
//! | `a + b - c` | `__operated(a, "+", b, "-", c)` |
//! | `a[:3]` | `a.__sliced([], [3])` |
//! | `a \| trim` | `a \| __trim` |

use std::ops::Range;

use itertools::Itertools;
use minijinja::machinery::Token::{self, *};
use minijinja::machinery::tokenize;

use super::operators::{FILTERED, OPERATED, SLICED};

/// A stretch of the source, and its replacement.
pub(super) type Edit = (Range<usize>, std::string::String);

/// The words that bind more loosely than a comparison.
const LOOSER: &[&str] = &["and", "or", "not", "if", "else", "in", "recursive"];
/// Stands for `is NAME` and `is not NAME`, which an argument may follow.
const TEST: &str = "is NAME";
const LEVELS: usize = 5;

/// How tightly a sign binds its two operands.
fn level(sign: &Token<'_>) -> Option<usize> {
    match sign {
        Eq | Ne | Lt | Lte | Gt | Gte | Ident("in" | "not in") => Some(0),
        Plus | Minus => Some(1),
        Tilde => Some(2),
        Mul | Div | FloorDiv | Mod => Some(3),
        Pow => Some(4),
        _ => None,
    }
}

/// The edits for a well-formed template. A filter is renamed if `adopt` says so.
pub(super) fn edits(source: &str, mut adopt: impl FnMut(&str) -> bool) -> Vec<Edit> {
    let (mut edits, mut scope, mut outer) = (Vec::new(), Scope::default(), Vec::new());
    let mut in_loop_target = false;
    for ((previous, before), (token, at)) in tokens(source).iter().tuple_windows() {
        let follows_operand = scope.chains[0].start.is_some()
            && level(previous).is_none()
            && !matches!((previous, token), (Ident(TEST), Minus));
        match (previous, token, level(token)) {
            (.., Some(level)) if follows_operand && !in_loop_target => {
                scope.end(level + 1, before.end, &mut edits);
                let sign = if let Ident(words) = token { words } else { &source[at.clone()] };
                scope.chains[level].signs.push((at.clone(), format!(",{sign:?},")));
            }
            (Pipe, Ident(name), _) => {
                edits.extend(adopt(name).then(|| (at.start..at.start, FILTERED.to_owned())));
            }
            _ if ends_operands(previous, token) => scope.end(0, before.end, &mut edits),
            _ => scope.chains.iter_mut().for_each(|chain| _ = chain.start.get_or_insert(at.start)),
        }
        match (previous, token) {
            (BlockStart, Ident("for")) => in_loop_target = true,
            (_, Ident("in")) => in_loop_target = false,
            (_, ParenOpen | BracketOpen | BraceOpen) => {
                let bracket = matches!(token, BracketOpen).then_some(at.start);
                outer.push(std::mem::replace(&mut scope, Scope { bracket, ..Scope::default() }));
            }
            (_, Colon) => scope.colons.push(at.clone()),
            (_, ParenClose | BracketClose | BraceClose) => {
                let closed = std::mem::replace(&mut scope, outer.pop().unwrap_or_default());
                closed.slice(at.end, &mut edits);
            }
            _ => {}
        }
    }
    edits
}

/// With one token for each of `.name`, `not in` and [`TEST`], so that a word which is left is what it seems.
fn tokens(source: &str) -> Vec<(Token<'_>, Range<usize>)> {
    let tokens = tokenize(source, false, Default::default()).flatten();
    let tokens =
        tokens.map(|(token, at)| (token, at.start_offset as usize..at.end_offset as usize));
    let joined = tokens.coalesce(|first, second| {
        let token = match (&first.0, &second.0) {
            (Dot, Ident(name)) => Str(name),
            (Ident("not"), Ident("in")) => Ident("not in"),
            (Ident("is"), Ident("not")) => Ident("is"),
            (Ident("is"), Ident(_)) => Ident(TEST),
            _ => return Err((first, second)),
        };
        Ok((token, first.1.start..second.1.end))
    });
    joined.collect()
}

/// Whether a token that is no sign between operands is no part of one either. A `*` then unpacks.
fn ends_operands(previous: &Token<'_>, token: &Token<'_>) -> bool {
    match token {
        Ident(word) => matches!(previous, BlockStart) || LOOSER.contains(word),
        TemplateData(_) | VariableStart | VariableEnd | BlockStart | BlockEnd => true,
        Comma | Colon | Assign | Mul | Pow | ParenClose | BracketClose | BraceClose => true,
        _ => false,
    }
}

/// What is open in a tag, or in a pair of brackets.
#[derive(Default)]
struct Scope {
    /// By level.
    chains: [Chain; LEVELS],
    /// Where its bracket stands, if that is square.
    bracket: Option<usize>,
    colons: Vec<Range<usize>>,
}

/// Operands with signs of one level between them.
#[derive(Default)]
struct Chain {
    start: Option<usize>,
    signs: Vec<Edit>,
}

impl Scope {
    /// Ends the chains of this level and the tighter ones.
    fn end(&mut self, level: usize, end: usize, edits: &mut Vec<Edit>) {
        for Chain { start, signs } in self.chains[level..].iter_mut().map(std::mem::take) {
            if let (Some(start), [_, ..]) = (start, &signs[..]) {
                edits.extend([(start..start, format!(" {OPERATED}(")), (end..end, ")".into())]);
                edits.extend(signs);
            }
        }
    }

    fn slice(self, end: usize, edits: &mut Vec<Edit>) {
        if let (Some(start), [_, ..]) = (self.bracket, &self.colons[..]) {
            edits.extend([(start..start, format!(" .{SLICED}(")), (end..end, ")".into())]);
            edits.extend(self.colons.into_iter().map(|colon| (colon, "],[".into())));
        }
    }
}
