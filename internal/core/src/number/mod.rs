//! Reads numbers as people and models write them, without rounding.
//!
//! [`Numeral`] commits to one reading of a number, as a scorer must. [`possible_numbers`] gives
//! every reading, for a search that must not miss one. Both give [`Decimal`]s.

mod decimal;
mod digits;
mod lenient;
mod numeral;
mod scale;
#[cfg(test)]
mod tests;

pub use decimal::Decimal;
use digits::{first_word, last_word};
pub use lenient::possible_numbers;
pub use numeral::Numeral;
use numeral::{DASHES, NumeralValue};
pub use scale::Percent;

/// The numbers in `text`, and the rest of the text. Neither is in its original order.
///
/// Each number is in its canonical spelling, with the letters that touch it in upper case, as in
/// `10KG`. The parts of a range or a date have spaces between them.
pub fn split_numbers(text: &str) -> (Vec<String>, String) {
    let (mut rest, mut numbers, mut prose) = (text, Vec::new(), Vec::new());
    while let Some(numeral) = Numeral::last_anywhere(rest) {
        let (before, number, after) = match numeral.read(Percent::AsWritten) {
            Some(NumeralValue { before, value, after }) if !is_code(&numeral) => {
                (before, value.to_string(), after)
            }
            _ => (numeral.before, separated(numeral.written), numeral.after),
        };
        let ((before, prefix), (suffix, after)) = (last_word(before), first_word(after));
        numbers.push([prefix, &number, suffix].concat().to_ascii_uppercase());
        prose.push(after);
        rest = before;
    }
    prose.push(rest);
    (numbers, prose.join(" "))
}

/// Whether its zeros count, as in `007` and in the version `3.10`, but not in `12.00` or `$3.10`.
fn is_code(numeral: &Numeral<'_>) -> bool {
    let is_version = |(_, minor): (&str, &str)| matches!(minor.as_bytes(), [b'1'..=b'9', b'0']);
    matches!(numeral.written.as_bytes(), [b'0', b'0'..=b'9', ..])
        || (numeral.written.split_once('.').is_some_and(is_version)
            && !numeral.before.ends_with(['$', '€', '£']))
}

/// The numbers of a range, a date or a list, with spaces between them.
fn separated(written: &str) -> String {
    let parts = written.split(|c| DASHES.contains(&c) || matches!(c, '—' | '/' | ' '));
    let plain = |part: &str| match digits::value(part) {
        Some(value) if part.contains(',') => value.to_string(),
        _ => part.replace(',', " "),
    };
    parts.map(plain).collect::<Vec<_>>().join(" ")
}
