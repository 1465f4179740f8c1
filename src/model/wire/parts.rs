//! A message as the parts that the APIs take: its text, cut at files and at the prompt cache's marks.

use serde::{Serialize, Serializer};

use crate::Tokens;
use crate::model::{Message, Request};
use crate::tokens::Block;

/// A shared block of this size may be shared with other prompts too, whatever follows it there.
const LARGE_BLOCK: Tokens = Tokens(1024);

/// Blocks and then some text, written as one JSON string without being joined first.
#[derive(Clone, Copy)]
pub(super) struct Joined<'a>(pub &'a [Block], pub &'a str);

impl std::fmt::Display for Joined<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.iter().try_for_each(|block| f.write_str(block.text()))?;
        f.write_str(self.1)
    }
}

impl Serialize for Joined<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

pub(super) enum Piece<'a> {
    /// With a mark, everything up to the end of this text is to be cached.
    Text {
        text: Joined<'a>,
        is_marked: bool,
    },
    Image(&'a Block),
    Pdf(&'a Block),
}

/// One string where that will do, since every server takes it.
#[derive(Serialize)]
#[serde(untagged)]
pub(super) enum Content<'a, Part> {
    Plain(Joined<'a>),
    Parts(Vec<Part>),
}

/// The positions, among all the blocks of a request, after which the cache is marked: the last
/// shared block, and the two largest before it. That leaves one of the four marks that a request may have.
pub(super) fn marks(request: &Request) -> Vec<usize> {
    let prefix: Vec<Tokens> = request.shared_prefix().map(Block::tokens).collect();
    let Some(last) = prefix.len().checked_sub(1) else { return Vec::new() };
    let mut marks: Vec<usize> = (0..last).filter(|index| prefix[*index] >= LARGE_BLOCK).collect();
    marks.sort_by_key(|index| std::cmp::Reverse(prefix[*index]));
    marks.truncate(2);
    marks.push(last);
    marks
}

/// One message, with the marks that may fall in it.
#[derive(Clone, Copy)]
pub(super) struct Marked<'a, 'm> {
    pub message: &'a Message,
    marks: &'m [usize],
    first_block: usize,
}

impl<'a, 'm> Marked<'a, 'm> {
    pub fn all(request: &Request<'a>, marks: &'m [usize]) -> impl Iterator<Item = Self> {
        request.messages.iter().scan(0, move |next, message| {
            let first_block = *next;
            *next += message.text.0.len();
            Some(Self { message, marks, first_block })
        })
    }

    fn is_marked(&self, index: usize) -> bool {
        self.marks.contains(&(self.first_block + index))
    }

    /// The message followed by `ending`.
    pub fn content<Part>(
        self,
        ending: &'a str,
        part: impl Fn(Piece<'a>) -> Part,
    ) -> Content<'a, Part> {
        let blocks = &self.message.text.0;
        match blocks.iter().enumerate().any(|(i, block)| block.is_file() || self.is_marked(i)) {
            true => Content::Parts(self.pieces(ending).into_iter().map(part).collect()),
            false => Content::Plain(Joined(blocks, ending)),
        }
    }

    /// Anthropic takes no blank part, so white space stays with a neighbouring text or is left out.
    pub fn pieces(self, ending: &'a str) -> Vec<Piece<'a>> {
        let blocks = &self.message.text.0[..];
        let (mut pieces, mut start) = (Vec::new(), 0);
        let text = |blocks: &'a [Block], ending: &'a str, is_marked| {
            let says_something = !is_blank(blocks) || !ending.is_empty();
            says_something.then_some(Piece::Text { text: Joined(blocks, ending), is_marked })
        };
        for (index, block) in blocks.iter().enumerate() {
            if block.is_file() {
                pieces.extend(text(&blocks[start..index], "", false));
                let is_image = block.name().starts_with("image/");
                pieces.push(if is_image { Piece::Image(block) } else { Piece::Pdf(block) });
                start = index + 1;
            } else if self.is_marked(index) && index >= start {
                let end = if is_blank(&blocks[index + 1..]) { blocks.len() } else { index + 1 };
                if let Some(piece) = text(&blocks[start..end], "", true) {
                    pieces.push(piece);
                    start = end;
                }
            }
        }
        pieces.extend(text(&blocks[start..], ending, false));
        pieces
    }
}

pub(super) fn is_blank(blocks: &[Block]) -> bool {
    blocks.iter().all(|block| block.text().trim_start().is_empty())
}
