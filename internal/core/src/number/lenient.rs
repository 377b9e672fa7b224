//! Every number that a text could mean, for asking whether a document states one.

use std::{collections::HashSet, iter};

use super::{Decimal, digits::SPACES};

const SEPARATORS: [char; 4] = ['.', ',', '\'', '’'];
/// How many groups of thousands are joined across spaces.
const MAX_GROUPS: usize = 6;

const NAMES: &str = "zero one two three four five six seven eight nine ten eleven twelve thirteen \
    fourteen fifteen sixteen seventeen eighteen nineteen twenty";

/// Every number that a lowercase text and its `words` could mean, in any locale: `1,234` is both
/// 1234 and 1.234. Signs are dropped, because documents write them in too many ways.
pub fn possible_numbers(lowercase: &str, words: &[&str]) -> HashSet<Decimal> {
    let mut found = HashSet::new();
    let mut from = 0;
    while let Some(start) = lowercase[from..].find(is_ascii_digit).map(|at| from + at) {
        let (before, rest) = lowercase.split_at(start);
        let numeral = &rest[..numeral_len(rest)];
        from = start + numeral.len();

        let ends = iter::successors(Some(numeral.len()), |&end| {
            let next =
                rest[end..].strip_prefix(SPACES).filter(|next| next.starts_with(is_ascii_digit))?;
            Some(rest.len() - next.len() + numeral_len(next))
        });
        for end in ends.take(MAX_GROUPS) {
            for number in readings(&rest[..end]) {
                found.extend(scale(&rest[end..]).map(|power| number.clone().shifted(power)));
                found.insert(number);
            }
        }
        // The numeral may be several numbers, as in a row of CSV.
        let in_row = before.ends_with(',')
            || rest[numeral.len()..].strip_prefix(',').is_some_and(|it| !it.starts_with(SPACES));
        if in_row || readings(numeral).next().is_none() {
            found.extend(numeral.split(',').flat_map(readings));
        }
        if before.ends_with('.') {
            found.extend(Decimal::from_digits("", numeral));
        }
    }
    let names: Vec<_> = NAMES.split(' ').collect();
    let named = words.iter().filter_map(|word| names.iter().position(|name| name == word));
    found.extend(named.filter_map(|number| Decimal::parse(&number.to_string())));
    found
}

fn is_ascii_digit(c: char) -> bool {
    c.is_ascii_digit()
}

/// The length of the digits that start `text`, with any single separators between them.
fn numeral_len(text: &str) -> usize {
    let mut rest = text.trim_start_matches(is_ascii_digit);
    while let Some(more) =
        rest.strip_prefix(SEPARATORS).filter(|more| more.starts_with(is_ascii_digit))
    {
        rest = more.trim_start_matches(is_ascii_digit);
    }
    text.len() - rest.len()
}

/// The numeral read with a decimal point and with a decimal comma, where its groups allow that.
fn readings(numeral: &str) -> impl Iterator<Item = Decimal> {
    ['.', ','].into_iter().filter_map(move |point| {
        let (whole, fraction) = numeral.split_once(point).unwrap_or((numeral, ""));
        let groups: Vec<_> = whole.split(|c| !is_ascii_digit(c)).collect();
        let grouped = match &groups[..] {
            // Indian notation has groups of two before the last.
            [first, middle @ .., last] => {
                first.len() <= 3
                    && !first.starts_with('0')
                    && middle.iter().all(|group| matches!(group.len(), 2 | 3))
                    && last.len() == 3
            }
            _ => true,
        };
        Decimal::from_digits(&groups.concat(), fraction).filter(|_| grouped)
    })
}

/// The power of ten that the word after a numeral could stand for.
fn scale(after: &str) -> Option<i64> {
    let after = after.strip_prefix(SPACES).unwrap_or(after);
    match after.split(|c: char| !c.is_alphabetic() && c != '%').next()? {
        "%" | "percent" | "cents" => Some(-2),
        "k" | "thousand" => Some(3),
        "m" | "mn" | "mio" | "million" => Some(6),
        "b" | "bn" | "billion" => Some(9),
        _ => None,
    }
}
