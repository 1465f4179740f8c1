//! Newtypes for ids, token counts and money.

use std::{fmt, iter::Sum, ops, sync::Arc};

use serde::{Deserialize, Serialize};

macro_rules! id {
    ($(#[$meta:meta])* $name:ident) => {
        $(#[$meta])*
        #[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name(Arc<str>);

        impl From<&str> for $name {
            fn from(text: &str) -> Self {
                Self(text.into())
            }
        }

        impl ops::Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl AsRef<str> for $name {
            fn as_ref(&self) -> &str {
                self
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(self)
            }
        }
    };
}

id! {
    /// Names a ticket, a row or a mandate.
    ItemId
}

id! {
    /// Names a model together with its parameter overrides.
    VariantName
}

macro_rules! amount {
    ($name:ident) => {
        impl ops::Add for $name {
            type Output = Self;

            fn add(self, other: Self) -> Self {
                Self(self.0 + other.0)
            }
        }

        impl ops::AddAssign for $name {
            fn add_assign(&mut self, other: Self) {
                *self = *self + other;
            }
        }

        impl Sum for $name {
            fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
                amounts.fold(Self::default(), ops::Add::add)
            }
        }
    };
}

/// A number of tokens.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Tokens(pub u64);

/// An amount in US dollars.
#[derive(Debug, Clone, Copy, Default, PartialEq, PartialOrd, Serialize, Deserialize)]
pub struct Usd(pub f64);

amount!(Tokens);
amount!(Usd);

impl Tokens {
    /// What is left when `other` is taken away, or zero.
    #[must_use]
    pub fn saturating_sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

/// Groups the digits: `648,962`.
impl fmt::Display for Tokens {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&indicatif::HumanCount(self.0).to_string())
    }
}

/// Shows cents, or two significant digits of a smaller amount: `$12.50`, `$0.00041`.
impl fmt::Display for Usd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let decimals = if self.0 > 0.0 { (1.0 - self.0.log10().floor()).max(2.0) } else { 2.0 };
        f.pad(&format!("${:.*}", decimals as usize, self.0))
    }
}

/// Item x variant x repeat: the unit that has a status.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct CellKey {
    /// The item.
    pub item_id: ItemId,
    /// The variant, or `shared` for work that all variants share.
    pub variant: VariantName,
    /// Counted from 1.
    pub repeat: u32,
}

/// How a cell ended. Where its nodes end differently, the one that is last here is the cell's.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    strum::AsRefStr,
    strum::Display,
    strum::EnumString,
    strum::VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Status {
    /// It has a result.
    Done,
    /// The protocol ended it, and a person must take over.
    Stopped,
    /// The contract stayed broken, or a request was refused.
    Failed,
    /// It needs a person's answer or a provider's batch.
    Waiting,
    /// It was interrupted or out of budget, or its endpoint or variant was stopped.
    Pending,
    /// `--stop-early` had its variant's verdict without it.
    Skipped,
}

impl Status {
    /// Whether this is an outcome. An unfinished cell is missing data, and the run can be continued.
    pub fn is_finished(self) -> bool {
        self <= Self::Failed
    }

    /// Whether the run is unfinished for its sake.
    pub fn is_open(self) -> bool {
        matches!(self, Self::Waiting | Self::Pending)
    }
}

/// Why a cell goes no further. `?` turns an [`Error`](crate::Error) into a failure of that cell alone.
#[derive(Debug, Clone, PartialEq)]
pub struct Halt {
    status: Status,
    reason: String,
}

impl Halt {
    /// The protocol ends the cell, and a person must take over.
    pub fn stopped(reason: impl fmt::Display) -> Self {
        Self { status: Status::Stopped, reason: reason.to_string() }
    }

    /// The contract stayed broken, or a request was refused.
    pub fn failed(reason: impl fmt::Display) -> Self {
        Self { status: Status::Failed, reason: reason.to_string() }
    }

    /// A person or a provider's batch must answer first.
    pub fn waiting(reason: impl fmt::Display) -> Self {
        Self { status: Status::Waiting, reason: reason.to_string() }
    }

    /// Nothing is wrong with the cell, and continuing the run will try it again.
    pub fn pending(reason: impl fmt::Display) -> Self {
        Self { status: Status::Pending, reason: reason.to_string() }
    }

    /// The run has no need of the cell.
    pub fn skipped(reason: impl fmt::Display) -> Self {
        Self { status: Status::Skipped, reason: reason.to_string() }
    }

    /// The halt that decides a cell's status: the first of the gravest.
    pub fn gravest<H: std::borrow::Borrow<Self>>(halts: impl IntoIterator<Item = H>) -> Option<H> {
        halts.into_iter().reduce(|first, other| {
            if other.borrow().status > first.borrow().status { other } else { first }
        })
    }

    /// The same halt, with what it is about before its reason.
    #[must_use]
    pub fn of(self, subject: impl fmt::Display) -> Self {
        Self { reason: format!("{subject}: {}", self.reason), ..self }
    }

    /// The status that it gives the cell; never `done`.
    pub fn status(&self) -> Status {
        self.status
    }

    /// The cause, for the column `reason`.
    pub fn reason(&self) -> &str {
        &self.reason
    }
}

impl From<crate::Error> for Halt {
    fn from(error: crate::Error) -> Self {
        Self::failed(error)
    }
}
