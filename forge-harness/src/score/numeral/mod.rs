//! Reads numbers as people and models write them. A numeral is found whole, and then has a value
//! or is not one number: no piece of it ever stands in for it.

mod digits;
mod scale;
mod spacing;

use std::iter;

use digits::{FRACTION_OPENERS, GROUPING, SUPERSCRIPTS, is_digit, is_fraction};
pub(super) use scale::Percent;
use scale::{MONEY_CODES, Scale};

use super::decimal::Decimal;
use forge_harness_core::json::announces_answer;

/// What ties digits into one numeral besides grouping. With most, as in `10:30` or `5-7`, it is no
/// number.
const TIES: [&str; 26] = [
    ".", "．", "٫", "/", " / ", "⁄", "}{", "e-", "E-", "e+", "E+", ":", "-", "\u{2011}", "−", "–",
    "—", "~", "±", " ± ", "_", "^", "^-", "^(", "^{", "^{-",
];
/// What starts a power or an index, as in `m^2` and `x_{1}`.
const RAISERS: [&str; 6] = ["^", "^-", "^(", "^{", "^{-", "_{"];
/// What makes the digits after it, or before it, part of a formula.
const FORMULA_BEFORE: [&str; 11] =
    ["√", "√(", "sqrt", "sqrt(", "sqrt{", "frac", "}{", "π/", "pi/", ")/", ")^"];
const FORMULA_AFTER: [&str; 5] = ["√", "\\sqrt", "π", "\\pi", "}{"];
/// What stands before the power of ten in `3 × 10^8`.
const TIMES: [&str; 7] = ["×", "x", "*", "·", "⋅", "\\times", "\\cdot"];
const DASHES: [char; 3] = ['-', '−', '–'];
const OTHER_MINUSES: [&str; 8] =
    ["\u{2011}", "－", "负", "負", "minus ", "Minus ", "negative ", "Negative "];
const CURRENCY: [char; 6] = ['$', '€', '£', '¥', '₹', '₩'];

/// Digits and what ties them together, in their text.
#[derive(Clone, Copy)]
pub(super) struct Numeral<'a> {
    pub before: &'a str,
    pub written: &'a str,
    pub after: &'a str,
}

/// A numeral's value, and the text around the sign and scale that went into it.
pub(super) struct Reading<'a> {
    pub before: &'a str,
    pub value: Decimal,
    pub after: &'a str,
}

impl<'a> Numeral<'a> {
    /// The last one in `text` that is not part of a word or unit, such as `H2O` or `m^2`. A citation
    /// gives way to an earlier number.
    pub fn last(text: &'a str) -> Option<Self> {
        let mut rest = text;
        let backwards = iter::from_fn(|| Self::last_anywhere(rest).inspect(|it| rest = it.before));
        let mut numerals = backwards.filter(|it| !it.is_in_word());
        let last = numerals.next()?;
        let numeral = iter::once(last).chain(numerals).find(|it| !it.is_citation()).unwrap_or(last);
        Some(Self { after: &text[numeral.before.len() + numeral.written.len()..], ..numeral })
    }

    /// The last one in `text`, even inside a word.
    pub fn last_anywhere(text: &'a str) -> Option<Self> {
        let digits = text.trim_end_matches(|c| !is_digit(c) && !is_fraction(c));
        let (last, _) = digits.char_indices().next_back()?;
        let mut before = text[..last].trim_end_matches(is_digit);
        while let Some(rest) = strip_tie(before, &digits[before.len()..]) {
            before = rest.trim_end_matches(|c| is_digit(c) || is_fraction(c));
        }
        // The point of `.5`, but not that of `No.5` or `so...5`.
        if let Some(rest) = before.strip_suffix('.')
            && !rest.ends_with(|c: char| c.is_alphabetic() || c == '.')
        {
            before = rest;
        }
        let after = text[digits.len()..].trim_start_matches(|c| SUPERSCRIPTS.contains(c));
        Some(Self { before, written: &text[before.len()..text.len() - after.len()], after })
    }

    fn is_in_word(&self) -> bool {
        let base = strip_any(self.before, &RAISERS).map(|base| base.trim_end_matches('}'));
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
    pub fn read(&self, percent: Percent) -> Option<Reading<'a>> {
        let Some((factor, power)) = self.scientific() else { return self.read_alone(percent) };
        let Reading { before, value, .. } = factor.read_alone(percent)?;
        let scale = Scale::of(self.after, false, percent)?;
        Some(Reading { before, value: scale.applied_to(value.shifted(power))?, after: scale.rest })
    }

    /// The `3` and the `8`, if this is the end of `3 × 10^8`.
    fn scientific(&self) -> Option<(Self, i64)> {
        let power = digits::power_of_ten(self.written)?;
        let factor = strip_any(self.before.trim_end(), &TIMES)?.trim_end();
        Some((Self::last_anywhere(factor).filter(|it| it.after.is_empty())?, power))
    }

    fn read_alone(&self, percent: Percent) -> Option<Reading<'a>> {
        let opened = strip_any(self.before, &FRACTION_OPENERS);
        let is_formula = (strip_any(self.before, &FORMULA_BEFORE).is_some()
            && !is_coloured(self.before))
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
        Some(Reading { before, value, after: scale.rest })
    }

    /// The numbers of a range, a date or a list, with spaces between them.
    pub fn separated(&self) -> String {
        let parts = self.written.split(|c| DASHES.contains(&c) || matches!(c, '—' | '/' | ' '));
        let plain = |part: &str| match digits::value(part) {
            Some(value) if part.contains(',') => value.to_string(),
            _ => part.replace(',', " "),
        };
        parts.map(plain).collect::<Vec<_>>().join(" ")
    }

    /// The part that a check's digest covers: a dash, the ASCII digits, and a percent sign or a
    /// word from `thousand` to `trillion`. Snapshots store digests, so this can never grow.
    pub fn digested(self) -> Self {
        let unsigned = strip_any(self.before, &FRACTION_OPENERS).unwrap_or(self.before);
        let has_dash = strip_currency(unsigned).ends_with(DASHES);
        let written = self.written.trim_end_matches(|c: char| !c.is_ascii_digit());
        Self {
            before: if has_dash { self.before } else { &self.before[unsigned.len()..] },
            written,
            after: if written == self.written { scale::digested(self.after) } else { "" },
        }
    }
}

/// `before` without its end, if that ties earlier digits to `numeral`.
fn strip_tie<'a>(before: &'a str, numeral: &str) -> Option<&'a str> {
    let after_digits = |rest: &&str| rest.ends_with(|c| is_digit(c) || is_fraction(c));
    let mut ties = GROUPING.iter().chain(&TIES);
    if let Some(rest) = ties.find_map(|tie| before.strip_suffix(tie).filter(after_digits)) {
        return Some(rest);
    }
    // `2\frac{1}{2}`
    if let Some(rest) = strip_any(before, &FRACTION_OPENERS) {
        return Some(rest.strip_suffix(' ').unwrap_or(rest)).filter(after_digits);
    }
    if let Some(rest) = before.strip_suffix(' ').filter(after_digits) {
        return spacing::joins(rest, numeral).then_some(rest);
    }
    // The full-width comma groups full-width digits. Between others it makes a list.
    if let Some(rest) = before.strip_suffix('，').filter(after_digits) {
        return (!rest.ends_with(|c: char| c.is_ascii())).then_some(rest);
    }
    // Letters tie in `4e3` and `1920x1080`, but `25m2` is a number and its unit.
    let (rest, letters) = last_word(before);
    let is_unit = matches!(numeral, "2" | "3") && (letters.ends_with('m') || letters == "ft");
    Some(rest).filter(|rest| !letters.is_empty() && !is_unit && after_digits(rest))
}

/// `before` without its minus. After a word, a number or a bracket it is a hyphen or a subtraction.
fn strip_minus(before: &str) -> Option<&str> {
    let before = strip_currency(before);
    let rest = before.strip_suffix(DASHES).or_else(|| strip_any(before, &OTHER_MINUSES))?;
    let is_word = before.ends_with(' ');
    let subtracts = rest.ends_with(|c: char| c.is_ascii_alphanumeric() || matches!(c, ')' | '-'))
        || (is_word && rest.trim_end_matches(' ').ends_with(is_digit));
    (!subtracts).then_some(rest)
}

/// Whether `before` ends as `\textcolor{red}{` does, which looks like the middle of a fraction.
fn is_coloured(before: &str) -> bool {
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

/// Splits off the ASCII letters that `text` ends with.
pub(super) fn last_word(text: &str) -> (&str, &str) {
    text.split_at(text.trim_end_matches(|c: char| c.is_ascii_alphabetic()).len())
}

/// Splits off the ASCII letters that `text` starts with.
pub(super) fn first_word(text: &str) -> (&str, &str) {
    text.split_at(text.find(|c: char| !c.is_ascii_alphabetic()).unwrap_or(text.len()))
}
