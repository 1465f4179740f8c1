//! Who may write to a run folder.

use std::fs::TryLockError;
use std::path::Path;

use crate::{Error, Result};

pub(super) const LOCK: &str = ".lock";

/// The right to write to a run folder. It ends with the process, however that ends.
#[derive(Debug)]
pub struct Lock {
    _file: std::fs::File,
}

impl Lock {
    /// Creates the folder if need be, and fails if another process holds it.
    pub fn take(dir: &Path) -> Result<Self> {
        fs_err::create_dir_all(dir)?;
        let file =
            fs_err::OpenOptions::new().create(true).append(true).open(dir.join(LOCK))?.into_file();
        match file.try_lock() {
            Ok(()) => Ok(Self { _file: file }),
            Err(TryLockError::Error(error)) => Err(Error::new(error).at(dir.display())),
            Err(TryLockError::WouldBlock) => {
                let error = Error::new(format!(
                    "the run in `{}` is locked: another process holds it",
                    dir.display()
                ));
                Err(error.hint("wait for it to end, or give --out another folder"))
            }
        }
    }
}
