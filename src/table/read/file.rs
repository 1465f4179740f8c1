//! A file's bytes and its text, however it was packed and encoded.

use std::borrow::Cow;
use std::io::Read;
use std::path::Path;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::Encoding;
use flate2::read::MultiGzDecoder;

use super::limits;
use crate::{Error, Result};

/// Reads a text file in whatever encoding it was saved, with `\n` for its line ends.
pub fn text(path: &Path) -> Result<String> {
    let bytes = bytes(path)?;
    let (text, _) = decode(&bytes).map_err(|error| error.at(path.display()))?;
    Ok(with_line_feeds(&text).into_owned())
}

/// The text of a JSON file, without a code fence around it. Any other file gives nothing.
pub fn json_text(path: &Path) -> Result<Option<String>> {
    (extension(path) == "json").then(|| Ok(unfenced(&text(path)?).to_owned())).transpose()
}

/// How a file's name ends, in lower case and without `.gz`.
pub fn extension(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let name = name.strip_suffix(".gz").unwrap_or(&name);
    name.rsplit_once('.').map_or("", |(_, extension)| extension).to_owned()
}

/// A file's content, unpacked if it is gzip.
pub(super) fn bytes(path: &Path) -> Result<Vec<u8>> {
    let file = fs_err::File::open(path)?;
    let within = |size| limits::FILE.check(size).map_err(|error| error.at(path.display()));
    let size = usize::try_from(file.metadata()?.len()).unwrap_or(usize::MAX);
    within(size)?;
    let mut bytes = Vec::with_capacity(size);
    // A pipe has no size to check beforehand.
    file.take(limits::FILE.most as u64 + 1).read_to_end(&mut bytes)?;
    within(bytes.len())?;
    if let [0x1f, 0x8b, ..] = bytes[..] {
        let packed = std::mem::take(&mut bytes);
        let mut unpacked = MultiGzDecoder::new(&packed[..]).take(limits::FILE.most as u64 + 1);
        let damaged = |error| Error::new(format!("the gzip file is damaged: {error}"));
        unpacked.read_to_end(&mut bytes).map_err(|error| damaged(error).at(path.display()))?;
        within(bytes.len())?;
    }
    Ok(bytes)
}

pub(super) fn decode(bytes: &[u8]) -> Result<(Cow<'_, str>, &'static Encoding)> {
    /// The detector is slow, and ASCII tells it nothing.
    const SAMPLE: usize = 32 << 10;
    let sample = &bytes[..bytes.len().min(Encoding::ascii_valid_up_to(bytes) + SAMPLE)];
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(sample, sample.len() == bytes.len());
    let (text, encoding, damaged) = detector.guess(None, Utf8Detection::Allow).decode(bytes);
    if damaged || memchr::memchr(0, text.as_bytes()).is_some() {
        let line =
            text.split(['\0', '\u{fffd}']).next().unwrap_or_default().matches('\n').count() + 1;
        let error =
            Error::new(format!("line {line} holds bytes that are not {} text", encoding.name()));
        return Err(error.hint("save the file as UTF-8, with no NUL characters"));
    }
    Ok((text, encoding))
}

/// Text with `\n` for its line ends. Saving `\r\n` again as text on Windows gives `\r\r\n`.
pub(super) fn with_line_feeds(text: &str) -> Cow<'_, str> {
    if memchr::memchr(b'\r', text.as_bytes()).is_none() {
        return text.into();
    }
    text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace('\r', "\n").into()
}

/// A table that was pasted from a chat has a code fence around it. Its lines keep their numbers.
pub(super) fn unfenced(text: &str) -> &str {
    let inner = text.strip_prefix("```").and_then(|rest| rest.trim_end().strip_suffix("\n```"));
    inner.and_then(|inner| Some(&inner[inner.find('\n')?..])).unwrap_or(text)
}
