//! The kinds of character that `o200k_base` tells apart. `build.rs` compiles this file too.

/// A set of kinds, one bit each.
#[derive(Clone, Copy)]
pub struct Class(pub u8);

impl Class {
    pub const UPPER: Self = Self(1);
    pub const LOWER: Self = Self(1 << 1);
    /// A letter of a script without case.
    pub const CASELESS: Self = Self(1 << 2);
    /// A combining mark.
    pub const MARK: Self = Self(1 << 3);
    pub const NUMBER: Self = Self(1 << 4);
    /// CR or LF.
    pub const NEWLINE: Self = Self(1 << 5);
    /// Any other white space.
    pub const SPACE: Self = Self(1 << 6);
    pub const OTHER: Self = Self(1 << 7);
}
