//! The names that a template takes from outside. One that was missed would not be given to it.

use std::collections::BTreeSet;

use minijinja::Template;
use minijinja::machinery::{Instruction, get_compiled_template};

use super::operators::SLICED;

/// The names that minijinja itself gives inside some tags.
const IMPLICIT: [&str; 4] = ["loop", "caller", "self", "super"];

/// Each name, with any fields that are read from it, as in `params.tone`.
pub(super) fn used(template: &Template<'_, '_>) -> BTreeSet<String> {
    let method = format!(".{SLICED}");
    let mut used = read_before_set(template);
    used.extend(template.undeclared_variables(true).iter().map(|path| path.replace(&method, "")));
    used
}

/// minijinja's own search passes over the arguments of `{% filter %}`, and the second `a` in `{% set a = a %}`.
fn read_before_set(template: &Template<'_, '_>) -> BTreeSet<String> {
    let code = &get_compiled_template(template).instructions;
    let (mut set, mut read) = (BTreeSet::from(IMPLICIT), BTreeSet::new());
    for (at, instruction) in (0..).map_while(|at| Some((at, code.get(at)?))) {
        match (instruction, code.get(at + 1)) {
            (Instruction::StoreLocal(name), _) => _ = set.insert(*name),
            (Instruction::Lookup(name), _) if set.contains(name) => {}
            (Instruction::Lookup(name), Some(Instruction::GetAttr(field))) => {
                read.insert(format!("{name}.{field}"));
            }
            (Instruction::Lookup(name), _) => _ = read.insert((*name).to_owned()),
            _ => {}
        }
    }
    read
}
