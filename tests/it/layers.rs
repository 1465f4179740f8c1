//! The modules depend on each other as the table on the crate's front page says.

use std::path::Path;

use itertools::Itertools;
use regex::regex;

#[test]
fn a_module_uses_only_those_below_it() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let front_page = fs_err::read_to_string(source.join("lib.rs")).unwrap();
    let rows = regex!(r"(?m)^//! \| (\[?`[^|]+)").captures_iter(&front_page).collect_vec();
    let row_of = |module: &str| rows.iter().position(|row| row[1].contains(&format!("`{module}`")));

    let files = ignore::Walk::new(&source).map(|entry| entry.unwrap().into_path());
    let mut uses = 0;
    for file in files.filter(|file| file.extension().is_some_and(|it| it == "rs")) {
        let top = Path::new(file.strip_prefix(&source).unwrap().iter().next().unwrap());
        let own = top.file_stem().unwrap().to_str().unwrap();
        assert!(row_of(own).is_some() || top.extension().is_some(), "`{own}` is not in the table");
        let text = fs_err::read_to_string(&file).unwrap();
        let code = regex!("//.*").replace_all(&text, "");
        let paths = regex!(r"crate::(\{[^;]*|\w+)").captures_iter(&code);
        let names = paths.flat_map(|path| regex!(r"\w+").find_iter(path.get(1).unwrap().as_str()));
        for used in names.map(|name| name.as_str()).filter(|it| *it != own && row_of(it).is_some())
        {
            uses += 1;
            let is_below = row_of(own).is_some_and(|row| Some(row) < row_of(used));
            assert!(is_below, "{} uses `{used}`", file.display());
        }
    }
    assert!(uses > 100, "only {uses} uses were found");
}
