//! Counts the tokens of each Markdown file under a folder, on one core: count-with-tiktoken-rs DIR

use std::io::{self, BufWriter, Write};
use std::{env, error::Error, fs, path::Path};

use tiktoken_rs::CoreBPE;

fn count(encoding: &CoreBPE, folder: &Path, out: &mut impl Write) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let path = entry.path();
        if entry.file_name().as_encoded_bytes().starts_with(b".") {
            continue;
        } else if entry.file_type()?.is_dir() {
            count(encoding, &path, out)?;
        } else if path.extension().is_some_and(|extension| extension == "md") {
            let tokens = encoding.encode_ordinary(&fs::read_to_string(&path)?).len();
            writeln!(out, "\"{}\",{tokens}", path.to_string_lossy().replace('"', "\"\""))?;
        }
    }
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    let root = env::args_os().nth(1).ok_or("give a folder")?;
    let mut out = BufWriter::new(io::stdout().lock());
    writeln!(out, "path,tokens")?;
    count(&tiktoken_rs::o200k_base()?, root.as_ref(), &mut out)?;
    Ok(out.flush()?)
}
