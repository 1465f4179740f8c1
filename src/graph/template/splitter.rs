//! Cuts a template's output into blocks.
//!
//! Where a template writes a variable out whole, it is rewritten to write a short mark instead. The
//! [`Splitter`] puts the variable's block in the mark's place, so a large text is never copied, hashed or
//! counted again.

use std::sync::{Arc, LazyLock};
use std::{fmt, io};

use minijinja::Value;
use minijinja::machinery::ast::{BinOpKind, Expr, Stmt};
use minijinja::value::Object;

use super::operators::FILTERED;
use super::rewrite::Edit;
use crate::graph::media::MARK;
use crate::graph::variable::Variable;
use crate::tokens::{Block, BlockCache, Text};

/// The name of the blocks that hold a template's own words.
pub const INSTRUCTIONS: &str = "instructions";
/// Ends the name of a variable where it is written out whole.
const WHOLE: &str = "__whole";

/// Opens a mark, as a boundary does in MIME: no text that a user brings can hold it.
static BOUNDARY: LazyLock<String> = LazyLock::new(|| format!("{:x}:", rand::random::<u128>()));

/// What a template writes straight to its output, and not into a variable, a filter or a macro.
#[derive(Default)]
pub(super) struct Layout<'s> {
    /// Its own words.
    pub words: Vec<&'s str>,
    /// The variables that it writes whole, each with the end of its name in the source.
    whole: Vec<(&'s str, usize)>,
    /// The names that it gives values of its own.
    assigned: Vec<&'s str>,
}

impl<'s> Layout<'s> {
    pub fn of(template: &Stmt<'s>) -> Self {
        let mut layout = Self::default();
        layout.statements(std::slice::from_ref(template));
        layout
    }

    /// The insertions that make the template write marks for these variables.
    pub fn edits(&self, is_variable: impl Fn(&str) -> bool) -> impl Iterator<Item = Edit> {
        let whole = self.whole.iter();
        whole
            .filter(move |(name, _)| is_variable(name) && !self.assigned.contains(name))
            .map(|&(_, end)| (end..end, WHOLE.to_owned()))
    }

    fn statements(&mut self, statements: &[Stmt<'s>]) {
        for statement in statements {
            match statement {
                Stmt::Template(it) => self.statements(&it.children),
                Stmt::EmitRaw(it) => self.words.push(it.raw),
                Stmt::EmitExpr(it) => self.written(&it.expr),
                Stmt::IfCond(it) => {
                    self.statements(&it.true_body);
                    self.statements(&it.false_body);
                }
                Stmt::ForLoop(it) if !it.recursive => {
                    self.assign(&it.target);
                    self.statements(&it.body);
                    self.statements(&it.else_body);
                }
                Stmt::Set(it) => self.assign(&it.target),
                Stmt::SetBlock(it) => self.assign(&it.target),
                _ => {}
            }
        }
    }

    fn written(&mut self, expression: &Expr<'s>) {
        match expression {
            Expr::Var(it) => self.whole.push((it.id, it.span().end_offset as usize)),
            Expr::BinOp(it) if matches!(it.op, BinOpKind::ScOr) => {
                self.written(&it.left);
                self.written(&it.right);
            }
            Expr::IfExpr(it) => {
                self.written(&it.true_expr);
                it.false_expr.iter().for_each(|other| self.written(other));
            }
            Expr::Filter(it) if matches!(it.name.strip_prefix(FILTERED), Some("default" | "d")) => {
                it.expr.iter().for_each(|given| self.written(given));
            }
            _ => {}
        }
    }

    fn assign(&mut self, target: &Expr<'s>) {
        match target {
            Expr::Var(it) => self.assigned.push(it.id),
            Expr::List(it) => it.items.iter().for_each(|target| self.assign(target)),
            Expr::Tuple(it) => it.items.iter().for_each(|target| self.assign(target)),
            _ => {}
        }
    }
}

/// The variables as a rewritten template looks them up.
#[derive(Debug)]
pub(super) struct Context {
    pub values: Vec<(Arc<str>, Variable)>,
    /// Whether a [`Splitter`] takes the output.
    pub marks: bool,
}

impl Object for Context {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        self.get_value_by_str(key.as_str()?)
    }

    fn get_value_by_str(self: &Arc<Self>, key: &str) -> Option<Value> {
        let whole = key.strip_suffix(WHOLE);
        let position = self.values.iter().rposition(|(name, _)| **name == *whole.unwrap_or(key))?;
        let variable = &self.values[position].1;
        let value = variable.value();
        let is_marked =
            self.marks && whole.is_some() && variable.text().is_some_and(|it| !it.is_empty());
        Some(if is_marked {
            Value::from_object(Mark { position, is_true: value.is_true() })
        } else {
            value
        })
    }
}

/// Stands for the variable at this position.
#[derive(Debug)]
struct Mark {
    position: usize,
    is_true: bool,
}

impl Object for Mark {
    fn is_true(self: &Arc<Self>) -> bool {
        self.is_true
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // In one piece, as the splitter looks at each piece alone.
        f.write_str(&format!("{}{}", *BOUNDARY, self.position))
    }
}

/// The texts that live as long as a template does, as blocks: its own words, and its parameters.
#[derive(Debug, Default)]
pub(super) struct Constants {
    pub words: Vec<Constant>,
    pub params: Vec<Constant>,
}

/// One of them.
#[derive(Debug)]
pub(super) struct Constant {
    block: Block,
    /// Where the template holds the text, by which even megabytes are known again at once.
    address: usize,
}

impl Constant {
    /// `text` must stay where it is for as long as this does.
    pub fn new(text: &str) -> Self {
        Self { block: Block::new(INSTRUCTIONS, text), address: text.as_ptr().addr() }
    }

    fn is(&self, piece: &[u8]) -> bool {
        let text = self.block.text().as_bytes();
        (self.address, text.len()) == (piece.as_ptr().addr(), piece.len()) || text == piece
    }
}

/// What has been written since the last block.
enum Instructions<'a> {
    None,
    Constant(&'a Block),
    Joined(String),
}

pub(super) struct Splitter<'a> {
    constants: &'a Constants,
    variables: &'a [(&'a str, Variable)],
    cache: &'a BlockCache,
    blocks: Vec<Block>,
    open: Instructions<'a>,
    /// Whether everything so far is the same for all items.
    fixed: bool,
}

impl<'a> Splitter<'a> {
    pub fn new(
        constants: &'a Constants,
        variables: &'a [(&'a str, Variable)],
        cache: &'a BlockCache,
    ) -> Self {
        Self {
            constants,
            variables,
            cache,
            blocks: Vec::new(),
            open: Instructions::None,
            fixed: true,
        }
    }

    pub fn finish(mut self) -> Text {
        self.end_instructions();
        Text(self.blocks)
    }

    fn marked(&self, piece: &[u8]) -> Option<Block> {
        let position = str::from_utf8(piece.strip_prefix(BOUNDARY.as_bytes())?).ok()?;
        match self.variables.get(position.parse::<usize>().ok()?)? {
            (_, Variable::Block(block)) => Some(block.clone()),
            (name, variable) => Some(self.cache.block(*name, variable.text()?.clone())),
        }
    }

    fn add_words(&mut self, piece: &[u8]) {
        // The words before a file may still be shared.
        if piece.starts_with(MARK.as_bytes()) {
            self.end_instructions();
        }
        let among = |all: &'a [Constant]| all.iter().find(|it| it.is(piece)).map(|it| &it.block);
        let own = among(&self.constants.words);
        self.fixed &= own.is_some();
        let words = || str::from_utf8(piece).expect("templates write text");
        self.open = match std::mem::replace(&mut self.open, Instructions::None) {
            Instructions::None => own
                .or_else(|| among(&self.constants.params))
                .map_or_else(|| Instructions::Joined(words().to_owned()), Instructions::Constant),
            Instructions::Constant(first) => {
                Instructions::Joined([&**first.text(), words()].concat())
            }
            Instructions::Joined(so_far) => Instructions::Joined(so_far + words()),
        };
    }

    fn end_instructions(&mut self) {
        let block = match std::mem::replace(&mut self.open, Instructions::None) {
            Instructions::None => return,
            Instructions::Constant(block) => block.clone(),
            Instructions::Joined(words) => self.cache.block(INSTRUCTIONS, words),
        };
        self.blocks.push(if self.fixed { block.shared() } else { block });
    }
}

impl io::Write for Splitter<'_> {
    fn write(&mut self, piece: &[u8]) -> io::Result<usize> {
        match self.marked(piece) {
            Some(block) => {
                self.end_instructions();
                self.fixed &= block.is_shared();
                self.blocks.push(block);
            }
            None => self.add_words(piece),
        }
        Ok(piece.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
