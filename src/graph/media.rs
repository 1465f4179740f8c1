//! Images and PDFs that a prompt names by their paths.

use std::path::{Component, Path, PathBuf};
use std::sync::LazyLock;

use imagesize::ImageType;
use minijinja::value::ValueKind;
use minijinja::{ErrorKind, Value};

use crate::tokens::{Block, BlockCache, Text};
use crate::{Error, Result, Tokens, bail};

/// The template filter.
pub(super) const FILTER: &str = "attach";
/// Stands on both sides of a path in what a template writes. No row's text can guess it.
pub(super) static MARK: LazyLock<String> =
    LazyLock::new(|| format!("\u{fffc}{}", rand::random::<u128>()));

/// With Base64 this stays within the 32 MB that Anthropic takes in one request.
const LARGEST_FILE: u64 = 20_000_000;
/// The side of the square of pixels that makes about one token.
const PATCH: u64 = 28;
/// No API spends more on an image, or fewer.
const IMAGE_TOKENS: std::ops::RangeInclusive<u64> = 85..=16_384;
/// A page is read as text and as an image.
const PAGE_TOKENS: u64 = 3000;

/// Marks a path, or each of a list. An empty cell has no file.
pub(super) fn filter(paths: &Value) -> Result<String, minijinja::Error> {
    match paths.as_str().map(str::trim) {
        Some("") => Ok(String::new()),
        Some(path) => Ok(format!("{0}{path}{0}", *MARK)),
        None if paths.is_none() => Ok(String::new()),
        None if paths.kind() == ValueKind::Seq => {
            paths.try_iter()?.map(|path| filter(&path)).collect()
        }
        None if paths.is_undefined() => Err(ErrorKind::UndefinedError.into()),
        None => Err(minijinja::Error::new(
            ErrorKind::InvalidOperation,
            "`attach` takes a path, or a list of them",
        )),
    }
}

/// `text` with the files in place of their marked paths.
pub(super) fn fill(text: Text, folder: Option<PathBuf>, cache: &BlockCache) -> Result<Text> {
    let mut blocks = Vec::new();
    for block in text.0 {
        if !block.text().contains(&*MARK) {
            blocks.push(block);
            continue;
        }
        for (index, piece) in
            block.text().split(&*MARK).enumerate().filter(|(_, piece)| !piece.is_empty())
        {
            let named = |why: Error| Error::new(format!("`{piece}` cannot be attached: {why}"));
            blocks.push(match index % 2 {
                0 => cache.block(block.name().clone(), piece),
                _ => load(folder.as_deref(), piece).map_err(named)?,
            });
        }
    }
    Ok(Text(blocks))
}

/// The file `name`, which must lie in or below `folder` wherever its links lead. A row's text decides
/// what is sent to a vendor here, and it may be anyone's.
fn load(folder: Option<&Path>, name: &str) -> Result<Block> {
    let Some(folder) = folder else { bail!("the items come from no folder") };
    let outside = || Error::new("it lies outside the folder of the input");
    let path = match folder.join(name).canonicalize() {
        Ok(path) if path.starts_with(folder) => path,
        Ok(_) => return Err(outside()),
        Err(_) if name.contains("://") => bail!("it is a URL, and only files are read"),
        // Whether it exists there is not told.
        Err(_) if leads_out(folder, name) => return Err(outside()),
        Err(why) => bail!("{}", why.kind()),
    };
    let about = path.metadata()?;
    if !about.is_file() {
        bail!("it is no file");
    }
    if about.len() > LARGEST_FILE {
        bail!(
            "it has {:.1} MB, and the limit is {} MB",
            about.len() as f64 / 1e6,
            LARGEST_FILE / 1_000_000
        );
    }
    let bytes = std::fs::read(path)?;
    let (media_type, tokens) = measure(&bytes)?;
    Ok(Block::file(media_type, &bytes, Tokens(tokens)))
}

fn leads_out(folder: &Path, name: &str) -> bool {
    let path = folder.join(name);
    !path.starts_with(folder)
        || Path::new(name).components().any(|part| part == Component::ParentDir)
}

/// Its media type, by its content, and about how many tokens a model takes to read it.
fn measure(bytes: &[u8]) -> Result<(&'static str, u64)> {
    let media_type = match imagesize::image_type(bytes) {
        Ok(ImageType::Png) => "image/png",
        Ok(ImageType::Jpeg) => "image/jpeg",
        Ok(ImageType::Gif) => "image/gif",
        Ok(ImageType::Webp) => "image/webp",
        _ if memchr::memmem::find(&bytes[..bytes.len().min(1024)], b"%PDF-").is_some() => {
            return match lopdf::Document::load_metadata_mem(bytes).map(|about| about.page_count) {
                Ok(pages @ 1..) => Ok(("application/pdf", u64::from(pages) * PAGE_TOKENS)),
                _ => bail!("the PDF is damaged, or needs a password"),
            };
        }
        _ => bail!("it is no PNG, JPEG, GIF, WebP or PDF"),
    };
    let Ok(size) = imagesize::blob_size(bytes) else { bail!("the image is damaged") };
    let patches = (size.width as u64).div_ceil(PATCH) * (size.height as u64).div_ceil(PATCH);
    Ok((media_type, patches.clamp(*IMAGE_TOKENS.start(), *IMAGE_TOKENS.end())))
}
