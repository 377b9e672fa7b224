//! Finds the last numeral in a text, and works out its value.
//!
//! A numeral is always found whole. One that is not a single number, such as `10:30`, has no
//! value: a part of it is never read in its place.

use std::iter;

use super::{
    Decimal,
    digits::{self, FRACTION_OPENERS, GROUPING, SUPERSCRIPTS, is_digit, is_fraction, last_word},
    scale::{self, MONEY_CODES, Percent, Scale},
};
use crate::json::announces_answer;

/// Separators, other than grouping, that join digits into one numeral. Most of them make it
/// something other than a number, as in `10:30` or `5-7`.
const JOINERS: [&str; 26] = [
    ".", "．", "٫", "/", " / ", "⁄", "}{", "e-", "E-", "e+", "E+", ":", "-", "\u{2011}", "−", "–",
    "—", "~", "±", " ± ", "_", "^", "^-", "^(", "^{", "^{-",
];
/// What starts a superscript or a subscript, as in `m^2` and `x_{1}`.
const SCRIPT_OPENERS: [&str; 6] = ["^", "^-", "^(", "^{", "^{-", "_{"];
/// What makes the digits after it, or before it, part of a formula.
const FORMULA_BEFORE: [&str; 11] =
    ["√", "√(", "sqrt", "sqrt(", "sqrt{", "frac", "}{", "π/", "pi/", ")/", ")^"];
const FORMULA_AFTER: [&str; 5] = ["√", "\\sqrt", "π", "\\pi", "}{"];
/// What stands before the power of ten in `3 × 10^8`.
const TIMES: [&str; 7] = ["×", "x", "*", "·", "⋅", "\\times", "\\cdot"];
pub(super) const DASHES: [char; 3] = ['-', '−', '–'];
const OTHER_MINUSES: [&str; 8] =
    ["\u{2011}", "－", "负", "負", "minus ", "Minus ", "negative ", "Negative "];
const CURRENCY: [char; 6] = ['$', '€', '£', '¥', '₹', '₩'];

/// Digits and the separators that join them, as they stand in a text.
#[derive(Clone, Copy, Debug)]
pub struct Numeral<'a> {
    pub(super) before: &'a str,
    /// The numeral itself, without its sign, currency or scale.
    pub written: &'a str,
    pub(super) after: &'a str,
}

/// A numeral's value, and the text outside the sign and the scale that went into that value.
pub(super) struct NumeralValue<'a> {
    pub before: &'a str,
    pub value: Decimal,
    pub after: &'a str,
}

impl<'a> Numeral<'a> {
    /// The last numeral in `text` that is not part of a word or a unit, such as `H2O` or `m^2`. A
    /// citation such as `[2]` counts only if there is no other numeral.
    pub fn last(text: &'a str) -> Option<Self> {
        let mut rest = text;
        let backwards = iter::from_fn(|| Self::last_anywhere(rest).inspect(|it| rest = it.before));
        let mut numerals = backwards.filter(|it| !it.is_in_word());
        let last = numerals.next()?;
        let numeral = iter::once(last).chain(numerals).find(|it| !it.is_citation()).unwrap_or(last);
        Some(Self { after: &text[numeral.before.len() + numeral.written.len()..], ..numeral })
    }

    /// The numeral in `text`, if there is exactly one.
    pub fn only(text: &'a str) -> Option<Self> {
        Self::last(text).filter(|last| Self::last(last.before).is_none())
    }

    /// The last numeral in `text`, even one inside a word.
    pub(super) fn last_anywhere(text: &'a str) -> Option<Self> {
        let digits = text.trim_end_matches(|c| !is_digit(c) && !is_fraction(c));
        let (last, _) = digits.char_indices().next_back()?;
        let mut before = text[..last].trim_end_matches(is_digit);
        while let Some(rest) = strip_joiner(before, &digits[before.len()..]) {
            before = rest.trim_end_matches(|c| is_digit(c) || is_fraction(c));
        }
        // Take in the decimal point of `.5`, but not the full stop of `No.5` or `so...5`.
        if let Some(rest) = before.strip_suffix('.')
            && !rest.ends_with(|c: char| c.is_alphabetic() || c == '.')
        {
            before = rest;
        }
        let after = text[digits.len()..].trim_start_matches(|c| SUPERSCRIPTS.contains(c));
        Some(Self { before, written: &text[before.len()..text.len() - after.len()], after })
    }

    fn is_in_word(&self) -> bool {
        let base = strip_any(self.before, &SCRIPT_OPENERS).map(|base| base.trim_end_matches('}'));
        let (rest, word) = last_word(base.unwrap_or(self.before));
        let is_latex_command = rest.ends_with('\\');
        !word.is_empty() && !is_latex_command && !MONEY_CODES.contains(&word)
    }

    /// Whether it is written as `[2]`, `[^2]` or `【4:0†source】` after other text of its line.
    fn is_citation(&self) -> bool {
        let is_short = self.written.len() <= 2 && self.after.starts_with(']');
        let lead = strip_any(self.before, &["[", "[^"]).filter(|_| is_short);
        self.after.starts_with('†')
            || lead.is_some_and(|lead| {
                !lead.trim_end_matches([' ', '*']).ends_with('\n') && !announces_answer(lead)
            })
    }

    /// Its value, unless it is a date, a time, a range, a version, part of a formula or the like.
    pub fn value(&self, percent: Percent) -> Option<Decimal> {
        Some(self.read(percent)?.value)
    }

    pub(super) fn read(&self, percent: Percent) -> Option<NumeralValue<'a>> {
        let Some((factor, power)) = self.scientific() else { return self.read_alone(percent) };
        let NumeralValue { before, value, .. } = factor.read_alone(percent)?;
        let scale = Scale::of(self.after, false, percent)?;
        let value = scale.applied_to(value.shifted(power))?;
        Some(NumeralValue { before, value, after: scale.rest })
    }

    /// The factor and the exponent, if this numeral is the `10^8` of `3 × 10^8`.
    fn scientific(&self) -> Option<(Self, i64)> {
        let power = digits::power_of_ten(self.written)?;
        let factor = strip_any(self.before.trim_end(), &TIMES)?.trim_end();
        Some((Self::last_anywhere(factor).filter(|it| it.after.is_empty())?, power))
    }

    fn read_alone(&self, percent: Percent) -> Option<NumeralValue<'a>> {
        let opened = strip_any(self.before, &FRACTION_OPENERS);
        let is_formula = (strip_any(self.before, &FORMULA_BEFORE).is_some()
            && !ends_in_latex_colour(self.before))
            || FORMULA_AFTER.iter().any(|it| self.after.starts_with(it))
            || (self.written.contains("}{") && opened.is_none() && !self.written.contains("frac"));
        if is_formula || scale::ends_scaled_number(self.before) {
            return None;
        }
        let before = opened.unwrap_or(self.before);
        let scale = Scale::of(self.after, is_money(before), percent)?;
        let size = scale.applied_to(digits::value(self.written)?)?;
        let (before, value) = match strip_minus(before) {
            Some(before) => (before, size.negated()),
            None => (self.before, size),
        };
        Some(NumeralValue { before, value, after: scale.rest })
    }

    /// The part of the numeral that a check's digest covers: a dash, the ASCII digits, and a
    /// percent sign or a word from `thousand` to `trillion`. Snapshots store those digests, so this
    /// must stay as it is when the reader learns new spellings.
    pub fn digest_input(self) -> Self {
        let unsigned = strip_any(self.before, &FRACTION_OPENERS).unwrap_or(self.before);
        let has_dash = strip_currency(unsigned).ends_with(DASHES);
        let written = self.written.trim_end_matches(|c: char| !c.is_ascii_digit());
        Self {
            before: if has_dash { self.before } else { &self.before[unsigned.len()..] },
            written,
            after: if written == self.written { scale::digest_input(self.after) } else { "" },
        }
    }
}

/// Strips the separator off the end of `before`, if it joins earlier digits to `numeral`.
fn strip_joiner<'a>(before: &'a str, numeral: &str) -> Option<&'a str> {
    let after_digits = |rest: &&str| rest.ends_with(|c| is_digit(c) || is_fraction(c));
    let mut joiners = GROUPING.iter().chain(&JOINERS);
    if let Some(rest) = joiners.find_map(|joiner| before.strip_suffix(joiner).filter(after_digits))
    {
        return Some(rest);
    }
    // `2\frac{1}{2}`
    if let Some(rest) = strip_any(before, &FRACTION_OPENERS) {
        return Some(rest.strip_suffix(' ').unwrap_or(rest)).filter(after_digits);
    }
    if let Some(rest) = before.strip_suffix(' ').filter(after_digits) {
        return space_joins(rest, numeral).then_some(rest);
    }
    // The full-width comma groups full-width digits. Between others it makes a list.
    if let Some(rest) = before.strip_suffix('，').filter(after_digits) {
        return (!rest.ends_with(|c: char| c.is_ascii())).then_some(rest);
    }
    // Letters join digits in `4e3` and `1920x1080`, but `25m2` is a number and its unit.
    let (rest, letters) = last_word(before);
    let is_unit = matches!(numeral, "2" | "3") && (letters.ends_with('m') || letters == "ft");
    Some(rest).filter(|rest| !letters.is_empty() && !is_unit && after_digits(rest))
}

/// Strips a minus sign off the end of `before`. After a word, a number or a bracket, a dash is a
/// hyphen or a subtraction instead.
fn strip_minus(before: &str) -> Option<&str> {
    let before = strip_currency(before);
    let rest = before.strip_suffix(DASHES).or_else(|| strip_any(before, &OTHER_MINUSES))?;
    let is_word = before.ends_with(' ');
    let subtracts = rest.ends_with(|c: char| c.is_ascii_alphanumeric() || matches!(c, ')' | '-'))
        || (is_word && rest.trim_end_matches(' ').ends_with(is_digit));
    (!subtracts).then_some(rest)
}

/// Whether `before` ends as `\textcolor{red}{` does, which looks like the middle of a fraction.
fn ends_in_latex_colour(before: &str) -> bool {
    before.strip_suffix("}{").is_some_and(|rest| last_word(rest).0.ends_with("color{"))
}

fn strip_currency(before: &str) -> &str {
    before.trim_end_matches(|c| c == '\\' || CURRENCY.contains(&c))
}

fn is_money(before: &str) -> bool {
    let before = before.strip_suffix([' ', '\u{a0}']).unwrap_or(before);
    before.ends_with(CURRENCY) || MONEY_CODES.contains(&last_word(before).1)
}

fn strip_any<'a>(text: &'a str, ends: &[&str]) -> Option<&'a str> {
    ends.iter().find_map(|end| text.strip_suffix(end))
}

/// Words after which a number is a date or a position, and so does not continue past a space.
const LABELS: &str = "january february march april may june july august september october \
    november december jan feb mar apr jun jul aug sep sept oct nov dec \
    day week month quarter step page chapter row room";

/// More groups of digits than this are taken for a list.
const MOST_GROUPS: usize = 7;

/// Whether a space between the digits that end `left` and those that start `right` is inside one
/// number, as in `12 400` and `1 1/2`, and not between two, as in `May 5 300 people came`.
fn space_joins(left: &str, right: &str) -> bool {
    let tail = right.trim_start_matches(is_digit);
    if tail.starts_with(['/', '⁄']) || tail.starts_with(is_fraction) {
        let (lead, size) = last_digits(left);
        return size <= 3 && !ends_in_label(lead);
    }
    right[..right.len() - tail.len()].chars().count() == 3 && ends_in_groups(left)
}

/// Whether `text` ends with a number of its own that is written as `12` or `12 400`.
fn ends_in_groups(mut text: &str) -> bool {
    for _ in 1..MOST_GROUPS {
        let (lead, size) = last_digits(text);
        match lead.strip_suffix(' ').filter(|earlier| (1..=3).contains(&last_digits(earlier).1)) {
            Some(earlier) if size == 3 => text = earlier,
            // A list, such as `5 17 120`.
            Some(_) => return false,
            None => return size <= 3 && !ends_in_label(lead) && !is_attached(lead),
        }
    }
    false
}

/// Whether digits after `lead` are the end of something else: `B2`, `'19`, `10:30`, `12/05/24`.
/// A range such as `10 000-12 400` has a whole group before its dash.
fn is_attached(lead: &str) -> bool {
    let tied = lead.strip_suffix(['.', ':', '/', '-']).map_or(0, |rest| last_digits(rest).1);
    !matches!(tied, 0 | 3) || lead.ends_with(['\'', '’']) || !last_word(lead).1.is_empty()
}

fn ends_in_label(lead: &str) -> bool {
    let (_, word) = last_word(lead.trim_end_matches(' '));
    LABELS.split(' ').any(|label| word.eq_ignore_ascii_case(label))
}

/// The text before the digits that `text` ends with, and how many those are.
fn last_digits(text: &str) -> (&str, usize) {
    let lead = text.trim_end_matches(is_digit);
    (lead, text[lead.len()..].chars().count())
}
