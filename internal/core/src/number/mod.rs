//! Reads numbers as people and models write them, without rounding.
//!
//! [`Numeral`] commits to one reading of a number, as a scorer must. [`possible_numbers`] gives
//! every reading, for a search that must not miss one. Both give [`Decimal`]s.

mod decimal;
mod digits;
mod lenient;
mod numeral;
mod scale;
mod spacing;
mod split;
#[cfg(test)]
mod tests;

pub use decimal::Decimal;
pub use lenient::possible_numbers;
pub use numeral::Numeral;
pub use scale::Percent;
pub use split::split_numbers;
