//! Rendering a prompt to blocks, and counting it.

use divan::{Bencher, black_box};
use svep::documents::Scope;
use svep::graph::{Place, Placed, Template, Variable};
use svep::tokens::{Block, BlockCache};

use crate::BUNDLE;

fn template() -> Template {
    let value = "Read these documents:\n{{ bundle }}\nThen assess this:\n{{ text }}\n".to_owned();
    let source = Placed { value, place: Place::named("benchmark") };
    Template::compile(&source, &["bundle", "text"], |_| unreachable!("it has no parameter"))
        .unwrap()
}

/// A new text of 1.5 kB in every prompt, after a known block of this size.
#[divan::bench(args = [0, 2_500_000])]
fn render_and_count(bencher: Bencher, bytes: usize) {
    let (template, cache) = (template(), BlockCache::default());
    let whole = BUNDLE.whole(&Scope::default());
    let known = Block::new("bundle", &whole[..whole.floor_char_boundary(bytes)]);
    let mut number = 0;
    let variables = || {
        number += 1;
        let text = format!("{number}: {}", &whole[..whole.floor_char_boundary(1500)]);
        [("bundle", known.clone().into()), ("text", Variable::from(text.as_str()))]
    };
    bencher.with_inputs(variables).bench_local_refs(|variables| {
        template.render(black_box(variables), &cache).unwrap().tokens()
    });
}
