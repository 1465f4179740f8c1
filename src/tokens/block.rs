//! Blocks: the named pieces that prompts are made of.

use std::{fmt, sync::Arc};

use base64::prelude::{BASE64_STANDARD, Engine};
use foldhash::HashMap;
use parking_lot::Mutex;

use super::seams::{Measure, count_joined};
use crate::{Hash, Tokens};

/// A named piece of a prompt, identified by its content. It is hashed and counted when it is made,
/// and cloning it is cheap, so a large text should become a block once and be passed around as one.
#[derive(Debug, Clone)]
pub struct Block {
    name: Arc<str>,
    content: Content,
    shared: bool,
    is_file: bool,
}

#[derive(Debug, Clone)]
struct Content {
    text: Arc<str>,
    hash: Hash,
    measure: Measure,
}

impl Content {
    fn new(text: Arc<str>) -> Self {
        Self { measure: Measure::of(&text), hash: Hash::of(&*text), text }
    }
}

impl Block {
    /// Hashes and counts `text`. The name is what the table `blocks` adds it up under.
    pub fn new(name: impl Into<Arc<str>>, text: impl Into<Arc<str>>) -> Self {
        Self {
            name: name.into(),
            content: Content::new(text.into()),
            shared: false,
            is_file: false,
        }
    }

    /// An image or a PDF. Its name is its media type, its text is a `data:` URL, and its count is `estimate`.
    pub fn file(media_type: &str, bytes: &[u8], estimate: Tokens) -> Self {
        let mut text = format!("data:{media_type};base64,");
        BASE64_STANDARD.encode_string(bytes, &mut text);
        let mut measure = Measure::of("");
        measure.tokens = estimate;
        let content = Content { hash: Hash::of(&text), text: text.into(), measure };
        Self { name: media_type.into(), content, shared: false, is_file: true }
    }

    /// Whether it is an image or a PDF.
    pub fn is_file(&self) -> bool {
        self.is_file
    }

    /// Marks the block as the same for all items, which makes it worth a provider's prompt cache.
    #[must_use]
    pub fn shared(self) -> Self {
        Self { shared: true, ..self }
    }

    /// Whether it is the same for all items.
    pub fn is_shared(&self) -> bool {
        self.shared
    }

    /// Its name, such as `instructions` or `bundle`.
    pub fn name(&self) -> &Arc<str> {
        &self.name
    }

    /// Its text.
    pub fn text(&self) -> &Arc<str> {
        &self.content.text
    }

    /// The hash of its text.
    pub fn hash(&self) -> Hash {
        self.content.hash
    }

    /// The count of its text on its own.
    pub fn tokens(&self) -> Tokens {
        self.content.measure.tokens
    }
}

/// Blocks joined with nothing between them: the text of one message.
#[derive(Debug, Clone, Default)]
pub struct Text(pub Vec<Block>);

impl Text {
    /// The exact count of the joined text. Only the seams are counted again. Files add their estimates.
    pub fn tokens(&self) -> Tokens {
        let joined = |blocks: &[Block]| {
            count_joined(blocks.iter().map(|block| (&**block.text(), block.content.measure)))
        };
        let files = self.0.iter().filter(|block| block.is_file).map(Block::tokens);
        self.0.split(Block::is_file).map(joined).chain(files).sum()
    }

    /// The length of the joined text in bytes.
    pub fn bytes(&self) -> usize {
        self.0.iter().map(|block| block.text().len()).sum()
    }
}

impl From<Block> for Text {
    fn from(block: Block) -> Self {
        Self(vec![block])
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|block| match block.is_file {
            true => write!(f, "[{} {}]", block.name, block.hash()),
            false => f.write_str(block.text()),
        })
    }
}

/// Remembers recently used blocks, so that a text which many cells send is counted once.
///
/// Its memory is bounded: when the young generation is full it becomes the old one, and what was not
/// asked for during a whole generation is forgotten.
#[derive(Debug, Default)]
pub struct BlockCache(Mutex<Generations>);

#[derive(Debug, Default)]
struct Generations {
    young: HashMap<Arc<str>, Content>,
    young_bytes: usize,
    old: HashMap<Arc<str>, Content>,
}

impl BlockCache {
    const GENERATION_BYTES: usize = 4 << 20;

    /// As [`Block::new`], but a text that was seen lately is not hashed, counted or copied again.
    pub fn block(
        &self,
        name: impl Into<Arc<str>>,
        text: impl AsRef<str> + Into<Arc<str>>,
    ) -> Block {
        // Counting can run other rayon jobs, so the lock is not held meanwhile.
        let known = self.0.lock().get(text.as_ref());
        let content = known.unwrap_or_else(|| {
            let content = Content::new(text.into());
            self.0.lock().insert(content.clone());
            content
        });
        Block { name: name.into(), content, shared: false, is_file: false }
    }
}

impl Generations {
    fn get(&mut self, text: &str) -> Option<Content> {
        if let Some(content) = self.young.get(text) {
            return Some(content.clone());
        }
        let content = self.old.remove(text)?;
        self.insert(content.clone());
        Some(content)
    }

    fn insert(&mut self, content: Content) {
        if self.young_bytes > BlockCache::GENERATION_BYTES {
            std::mem::swap(&mut self.old, &mut self.young);
            self.young.clear();
            self.young_bytes = 0;
        }
        self.young_bytes += content.text.len() + size_of::<Content>();
        self.young.insert(content.text.clone(), content);
    }
}
