//! Exact decimals for quantities, prices and limits.

use std::{fmt, iter::Sum, ops};

use rust_decimal::Decimal;
use rust_decimal::prelude::ToPrimitive;
use serde::{Deserialize, Serialize};

use crate::table::column_as;

/// An exact quantity, price or sum of money, in the schedule's own unit or currency.
///
/// JSON and tables hold it as a float, which keeps any decimal of up to 15 digits.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(try_from = "f64", into = "f64")]
pub struct Amount(Decimal);

impl Amount {
    /// Nothing.
    pub const ZERO: Self = Self(Decimal::ZERO);
    /// One of something, or all of it.
    pub const ONE: Self = Self(Decimal::ONE);
    /// The largest figure, and the largest cost of one line. It leaves room to add up any schedule.
    pub const MAX: f64 = 1e18;

    /// The decimal that a float was written as: `0.1` is one tenth. `None` past [`Self::MAX`].
    pub fn new(number: f64) -> Option<Self> {
        let cents = (number * 100.0).round();
        if cents.abs() < 1e15 && cents / 100.0 == number {
            return Some(Self(Decimal::new(cents as i64, 2)));
        }
        (number.abs() <= Self::MAX).then(|| number.to_string().parse().ok().map(Self))?
    }

    /// A figure from a file. Digits past the 15th are the noise of a spreadsheet's arithmetic.
    pub(super) fn written(number: Decimal) -> crate::Result<Self> {
        let noisy = number.mantissa().abs() >= 10_i128.pow(15);
        let number = if noisy { number.round_sf(15).unwrap_or(number) } else { number };
        let too_large = || crate::Error::new(format!("{number} is too large to be real"));
        Self(number).at(Self::ONE).ok_or_else(too_large)
    }

    /// So many hundredths.
    pub const fn percent(hundredths: u32) -> Self {
        Self(Decimal::from_parts(hundredths, 0, 0, false, 2))
    }

    /// A figure from a simulation that spans `range`: to the cent, or to seven digits if that is too coarse.
    pub(super) fn simulated(number: f64, range: f64) -> Self {
        let digits = Decimal::try_from(number as f32).unwrap_or_default();
        Self(if range < 1000.0 { digits } else { digits.round_dp(2) })
    }

    /// The cost of this quantity at a unit price. `None` past [`Self::MAX`].
    pub fn at(self, unit_price: Self) -> Option<Self> {
        let cost = self.0.checked_mul(unit_price.0)?;
        (cost.abs() <= Decimal::from(Self::MAX as u64)).then_some(Self(cost))
    }

    /// Without its sign.
    #[must_use]
    pub fn abs(self) -> Self {
        Self(self.0.abs())
    }

    /// A share for a message: `0.125` is `12.5%`.
    pub fn as_percent(self) -> String {
        format!("{}%", Self(self.0 * Decimal::ONE_HUNDRED))
    }

    /// The nearest float.
    pub fn to_f64(self) -> f64 {
        // One division of two exact floats rounds once, which the library's conversion does not.
        let (digits, scale) = (self.0.mantissa(), self.0.scale());
        match digits.to_i64() {
            Some(digits) if digits.abs() < 1 << 53 && scale <= 18 => {
                digits as f64 / 10_i64.pow(scale) as f64
            }
            _ => self.to_string().parse().expect("a decimal reads as a float"),
        }
    }
}

impl TryFrom<f64> for Amount {
    type Error = String;

    fn try_from(number: f64) -> Result<Self, String> {
        let refusal = || format!("{number:e} is not a finite number of at most {:e}", Self::MAX);
        Self::new(number).ok_or_else(refusal)
    }
}

impl From<Amount> for f64 {
    fn from(amount: Amount) -> Self {
        amount.to_f64()
    }
}

/// Plain digits, so that a figure in a message can be pasted into a claim.
impl fmt::Display for Amount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.normalize().fmt(f)
    }
}

macro_rules! arithmetic {
    ($($trait:ident $method:ident),*) => {$(
        impl ops::$trait for Amount {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                Self(self.0.$method(other.0))
            }
        }
    )*};
}

arithmetic!(Add add, Sub sub, Mul mul);

impl Sum for Amount {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        amounts.fold(Self::ZERO, ops::Add::add)
    }
}

column_as!(Amount, f64, |amount| amount.to_f64(), Amount::new);

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::savings::testing::amount;

    #[test]
    fn arithmetic_is_decimal() {
        assert_eq!(amount(0.1) + amount(0.2), amount(0.3));
        assert_eq!((amount(3.0) * amount(1.1) * Amount::percent(30)).to_string(), "0.99");
        assert_eq!(amount(0.125).as_percent(), "12.5%");
    }

    #[test]
    fn what_cannot_be_added_up_is_no_amount() {
        for number in [f64::NAN, f64::INFINITY, -1e19] {
            assert_eq!(Amount::new(number), None);
        }
        assert_eq!(amount(1e18).at(amount(1e18)), None);
        assert_eq!(amount(1e10).at(amount(1e9)), None);
    }

    proptest! {
        #![proptest_config(crate::seeded(500))]

        #[test]
        fn fifteen_digits_survive_a_float(digits in -999_999_999_999_999..=999_999_999_999_999_i64, scale in 0..20_u32) {
            let exact = Amount(Decimal::new(digits, scale));
            prop_assert_eq!(Amount::new(exact.to_f64()), Some(exact));
        }
    }
}
