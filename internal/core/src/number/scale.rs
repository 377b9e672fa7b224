//! What follows a numeral and changes its size: `%`, `million`, the `k` of `$45k`.

use super::{
    Decimal,
    digits::{first_word, is_digit, last_word},
};

/// Currencies that are written right before an amount.
pub const MONEY_CODES: [&str; 12] =
    ["USD", "EUR", "GBP", "JPY", "CNY", "RMB", "INR", "CHF", "CAD", "AUD", "RM", "Rs"];

/// Scale words with their powers of ten. They match in any case, and in the plural.
const WORDS: [(&str, i64); 9] = [
    ("thousand", 3),
    ("million", 6),
    ("billion", 9),
    ("trillion", 12),
    ("hundred", 2),
    ("lakh", 5),
    ("crore", 7),
    ("mln", 6),
    ("bn", 9),
];
const CHARACTERS: [(char, i64); 9] = [
    ('百', 2),
    ('千', 3),
    ('万', 4),
    ('萬', 4),
    ('만', 4),
    ('亿', 8),
    ('億', 8),
    ('억', 8),
    ('兆', 12),
];
/// Units that only start like a scale, such as 千克 (kilogram) and the hundred-dollar bill.
const UNITS: [&str; 10] =
    ["千克", "千米", "千瓦", "千卡", "千焦", "千帕", "千伏", "千赫", "百分", "hundred-"];
/// Words that make the number before them a numerator.
const DENOMINATORS: [&str; 7] =
    ["thirds", "fourths", "fifths", "eighths", "tenths", "hundredths", "thousandths"];

/// What `35%` stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Percent {
    /// 35.
    AsWritten,
    /// 0.35.
    AsFraction,
}

/// How the text after a numeral changes its value.
pub struct Scale<'a> {
    and_a_half: bool,
    power: i64,
    /// The text after the scale.
    pub rest: &'a str,
}

impl<'a> Scale<'a> {
    /// The scale that `after` starts with. `None` if the numeral is a numerator, as in `2 thirds`.
    pub fn of(after: &'a str, is_money: bool, percent: Percent) -> Option<Self> {
        let halved = after.strip_prefix(" and a half");
        let after = halved.unwrap_or(after);
        let (mut power, mut rest) = abbreviation(after, is_money).unwrap_or((0, after));
        while let Some((more, after_word)) = word(skip_markup(rest)) {
            (power, rest) = (power + more, after_word);
        }
        let next = skip_markup(rest);
        let (next_word, _) = first_word(next);
        let is_percent = next.starts_with(['%', '％']) || next_word.eq_ignore_ascii_case("percent");
        if is_percent && percent == Percent::AsFraction {
            power -= 2;
        }
        let scale = Self { and_a_half: halved.is_some(), power, rest };
        (!DENOMINATORS.contains(&next_word)).then_some(scale)
    }

    pub fn applied_to(&self, size: Decimal) -> Option<Decimal> {
        let size = if self.and_a_half { Decimal::parse(&format!("{size}.5"))? } else { size };
        Some(size.shifted(self.power))
    }
}

/// The power of ten of a suffix such as `k`, and the text after it. Most suffixes count only after
/// money, since they could be a unit, as in `5m` and `300 K`.
fn abbreviation(after: &str, is_money: bool) -> Option<(i64, &str)> {
    let spaced = after.strip_prefix([' ', '\u{a0}']);
    let (letters, rest) = first_word(spaced.unwrap_or(after));
    // `5kΩ`, `25m2`, and `$5 T-shirt`.
    if rest.starts_with(|c| c == 'Ω' || is_digit(c))
        || (spaced.is_some() && (!is_money || rest.starts_with(['-', '&'])))
    {
        return None;
    }
    let power = match (letters, is_money) {
        ("k" | "K", _) => 3,
        ("M", _) | ("m" | "mm" | "MM" | "mn", true) => 6,
        ("cr" | "Cr", true) => 7,
        ("B", _) | ("b", true) => 9,
        ("T" | "tn", true) => 12,
        _ => return None,
    };
    Some((power, rest))
}

/// The power of the word or character that `text` starts with, and the text after it.
fn word(text: &str) -> Option<(i64, &str)> {
    if UNITS.iter().any(|unit| text.starts_with(unit)) {
        return None;
    }
    let (letters, rest) = first_word(text);
    if let Some(power) = power_of(letters) {
        return Some((power, rest));
    }
    CHARACTERS.iter().find_map(|&(c, power)| Some((power, text.strip_prefix(c)?)))
}

fn power_of(word: &str) -> Option<i64> {
    let singular = word.strip_suffix(['s', 'S']).unwrap_or(word);
    WORDS.iter().find(|(name, _)| singular.eq_ignore_ascii_case(name)).map(|(_, power)| *power)
}

/// Skips the spaces, Markdown and LaTeX between a number and its scale.
fn skip_markup(text: &str) -> &str {
    let text = text.trim_start_matches([' ', '\u{a0}', '\u{202f}', '-', '*', '$', '}', '\\']);
    text.strip_prefix("text{").map_or(text, str::trim_start)
}

/// Whether `before` ends in a scaled number that the next numeral continues, as in `2 thousand 500`
/// or `3万5`.
pub fn ends_scaled_number(before: &str) -> bool {
    let before = before.trim_end_matches(' ');
    let digits = match last_word(before) {
        (rest, word) if power_of(word).is_some() => rest,
        _ => before.trim_end_matches(|c| CHARACTERS.iter().any(|(scale, _)| *scale == c)),
    };
    digits.len() < before.len() && digits.trim_end_matches(' ').ends_with(is_digit)
}

/// The part of the scale in `after` that a check's digest covers. It must never change.
pub fn digest_input(after: &str) -> &str {
    let after = after.trim_start_matches([' ', '\u{a0}', '\\']);
    let (word, _) = first_word(after);
    let mut names = WORDS[..4].iter().map(|(name, _)| *name).chain(["percent"]);
    match after.starts_with('%') {
        true => "%",
        false => names.find(|name| word.eq_ignore_ascii_case(name)).unwrap_or_default(),
    }
}
