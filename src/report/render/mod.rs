//! Writes a document's parts in one format. Whatever a part's text holds, it is shown as text.

mod charts;
mod escape;
mod html;
mod markdown;
mod page;
mod terminal;

pub use html::html;
pub use markdown::markdown;
pub use page::{WEB, handout, page};
pub use terminal::terminal;
