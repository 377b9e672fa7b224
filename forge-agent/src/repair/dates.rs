//! The dates in a text. One that can be read in two ways, as `3/4/2026` can, counts as both.

use std::collections::HashSet;

/// In English, German, French, Spanish, Italian, Portuguese and Dutch.
const MONTHS: [&[&str]; 12] = [
    &["january", "januari", "jänner", "janvier", "enero", "gennaio", "janeiro"],
    &["february", "februari", "février", "febrero", "febbraio", "fevereiro"],
    &["march", "märz", "mrz", "mars", "marzo", "março", "maart", "mrt"],
    &["april", "aprile", "avril", "abril"],
    &["may", "mayo", "maggio", "maio", "mei"],
    &["june", "juni", "juin", "junio", "giugno", "junho"],
    &["july", "juli", "juillet", "julio", "luglio", "julho"],
    &["august", "augustus", "août", "agosto"],
    &["september", "septembre", "septiembre", "settembre", "setembro"],
    &["october", "oktober", "octobre", "octubre", "ottobre", "outubro"],
    &["november", "novembre", "noviembre", "novembro"],
    &["december", "dezember", "décembre", "diciembre", "dicembre", "dezembro"],
];

/// Words that may stand between the parts of a date.
const FILLERS: [&str; 14] =
    ["st", "nd", "rd", "th", "day", "of", "de", "del", "er", "º", "年", "月", "년", "월"];

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Year {
    Whole(u32),
    LastTwo(u32),
    Unstated,
}

/// The dates in a text, each as its year, month and day.
pub struct Dates(HashSet<(Year, u32, u32)>);

impl Dates {
    pub fn among(lowercase_words: &[&str]) -> Self {
        let words: Vec<_> = lowercase_words.iter().filter(|word| !FILLERS.contains(word)).collect();
        let word = |at: usize| words.get(at).map_or("", |word| word);
        let is_year = |word| matches!(year(word), Some(Year::Whole(_)));
        let mut dates = HashSet::new();
        for at in 0..words.len() {
            let [a, b, c] = [word(at), word(at + 1), word(at + 2)];
            if short_number(b).is_none() && !a.starts_with(|c: char| c.is_ascii_digit()) {
                continue;
            }
            let mut orders = vec![(year(a), b, c), (year(c), b, a), (year(c), a, b)];
            if a.len() == 8 && a.is_ascii() {
                orders.push((year(&a[..4]), &a[4..6], &a[6..]));
            }
            if !is_year(c) && !is_year(word(at.wrapping_sub(1))) {
                let named =
                    [(a, b), (b, a)].into_iter().filter(|(month, _)| short_number(month).is_none());
                // In `4 Mar 26` the 26 is the year, so `Mar 26` is not a date without one.
                let alone = |(month, _): &(&str, &str)| match *month == a {
                    true => short_number(word(at.wrapping_sub(1))).is_none(),
                    false => year(c).is_none(),
                };
                orders.extend(named.filter(alone).map(|(m, d)| (Some(Year::Unstated), m, d)));
            }
            dates.extend(orders.into_iter().filter_map(|(y, m, d)| {
                let (year, day) = y.zip(short_number(d))?;
                Some((year, month(m)?, day))
            }));
        }
        Self(dates)
    }

    /// Whether `lowercase` is one of the dates, written as `YYYY-MM-DD` with or without a time.
    pub fn has(&self, lowercase: &str) -> bool {
        let day = lowercase.split(['t', ' ']).next().filter(|day| day.len() == 10).unwrap_or("");
        let parts: Vec<_> = day.split('-').map(str::parse::<u32>).collect();
        let [Ok(year), Ok(month), Ok(day)] = parts[..] else { return false };
        let years = [Year::Whole(year), Year::LastTwo(year % 100), Year::Unstated];
        years.into_iter().any(|year| self.0.contains(&(year, month, day)))
    }
}

fn year(word: &str) -> Option<Year> {
    match word.len() {
        4 => word.parse().ok().map(Year::Whole),
        2 => word.parse().ok().map(Year::LastTwo),
        _ => None,
    }
}

/// The month that `word` stands for: its number, its name, or at least three letters of its name.
fn month(word: &str) -> Option<u32> {
    let is_named = |names: &[&str]| word.len() >= 3 && names.iter().any(|it| it.starts_with(word));
    short_number(word).or_else(|| Some((1..).zip(MONTHS).find(|(_, names)| is_named(names))?.0))
}

/// A number of one or two digits.
fn short_number(word: &str) -> Option<u32> {
    word.parse().ok().filter(|_| word.len() <= 2)
}
