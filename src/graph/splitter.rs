//! Cuts a template's output into blocks. minijinja writes each text from that text's own memory, so
//! its address tells what it is, and a large one is never copied, hashed or counted again.

use std::borrow::Cow;
use std::io;
use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::RwLock;

use super::variable::Variable;
use crate::tokens::{Block, BlockCache, Text};

/// The name of the blocks that hold a template's own words.
pub const INSTRUCTIONS: &str = "instructions";

/// The texts that live as long as a template does: its source and its parameters.
#[derive(Debug, Default)]
pub(super) struct Constants {
    params: Vec<Arc<str>>,
    /// The stretches of them that have been a whole block, by address and length.
    blocks: RwLock<HashMap<(usize, usize), Block>>,
}

impl Constants {
    /// Adds a parameter's text.
    pub fn add(&mut self, text: String) -> &Arc<str> {
        self.params.push_mut(text.into())
    }

    fn block(&self, text: &str) -> Block {
        let key = (text.as_ptr().addr(), text.len());
        // Counting can run other rayon jobs, so no lock is held meanwhile.
        let known = self.blocks.read().get(&key).cloned();
        known.unwrap_or_else(|| {
            let block = Block::new(INSTRUCTIONS, text);
            self.blocks.write().entry(key).or_insert(block).clone()
        })
    }
}

pub(super) struct Splitter<'a> {
    source: &'a str,
    constants: &'a Constants,
    variables: &'a [(&'a str, Variable)],
    cache: &'a BlockCache,
    blocks: Vec<Block>,
    /// What has been written since the last block. It is borrowed while it is one constant.
    words: Cow<'a, str>,
    /// Whether everything so far is the same for all items.
    fixed: bool,
}

impl<'a> Splitter<'a> {
    pub fn new(
        source: &'a str,
        constants: &'a Constants,
        variables: &'a [(&'a str, Variable)],
        cache: &'a BlockCache,
    ) -> Self {
        let (blocks, words) = Default::default();
        Self { source, constants, variables, cache, blocks, words, fixed: true }
    }

    pub fn finish(mut self) -> Text {
        self.end_instructions();
        Text(self.blocks)
    }

    fn add_words(&mut self, piece: &[u8]) {
        let start = piece.as_ptr().addr().checked_sub(self.source.as_ptr().addr());
        let own = start.and_then(|start| self.source.get(start..)?.get(..piece.len()));
        self.fixed &= own.is_some();
        let param = || self.constants.params.iter().find(|text| is_piece(text, piece));
        match own.or_else(|| param().map(|text| &**text)) {
            Some(constant) if self.words.is_empty() => self.words = constant.into(),
            _ => self.words.to_mut().push_str(str::from_utf8(piece).expect("templates write text")),
        }
    }

    fn end_instructions(&mut self) {
        let block = match std::mem::take(&mut self.words) {
            none if none.is_empty() => return,
            Cow::Borrowed(constant) => self.constants.block(constant),
            Cow::Owned(words) => self.cache.block(INSTRUCTIONS, words),
        };
        self.blocks.push(if self.fixed { block.shared() } else { block });
    }
}

fn is_piece(text: &Arc<str>, piece: &[u8]) -> bool {
    std::ptr::eq(text.as_bytes(), piece)
}

impl io::Write for Splitter<'_> {
    fn write(&mut self, piece: &[u8]) -> io::Result<usize> {
        let mut variables = self.variables.iter();
        let block =
            match variables.find(|(_, it)| it.text().is_some_and(|text| is_piece(text, piece))) {
                Some((_, Variable::Block(block))) => block.clone(),
                Some((name, Variable::Text(text))) => self.cache.block(*name, text.clone()),
                Some((name, Variable::Nested(it))) => self.cache.block(*name, it.text.clone()),
                _ => {
                    self.add_words(piece);
                    return Ok(piece.len());
                }
            };
        self.end_instructions();
        self.fixed &= block.is_shared();
        self.blocks.push(block);
        Ok(piece.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
