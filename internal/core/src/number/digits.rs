//! The characters of a numeral: digits of any script, separators, fractions and adjacent letters.

use super::Decimal;

/// Separators between groups of digits, in plain text and in LaTeX.
pub const GROUPING: [&str; 11] =
    [",\\!", "{,}", "\\,", "\\ ", ",", "\u{a0}", "\u{2009}", "\u{202f}", "'", "’", "٬"];
pub const FRACTION_OPENERS: [&str; 6] =
    ["\\dfrac{", "\\tfrac{", "\\frac{", "dfrac{", "tfrac{", "frac{"];
pub const SPACES: [char; 4] = [' ', '\u{a0}', '\u{2009}', '\u{202f}'];
pub const SUPERSCRIPTS: &str = "⁰¹²³⁴⁵⁶⁷⁸⁹⁻";
/// The one-character fractions, and each of them in ASCII.
const FRACTIONS: (&str, &str) = (
    "¼½¾⅐⅑⅒⅓⅔⅕⅖⅗⅘⅙⅚⅛⅜⅝⅞",
    "1/4 1/2 3/4 1/7 1/9 1/10 1/3 2/3 1/5 2/5 3/5 4/5 1/6 5/6 1/8 3/8 5/8 7/8",
);

/// The value of a decimal digit. Unicode keeps the ten of each script together.
fn digit(c: char) -> Option<u32> {
    let code = u32::from(c);
    let zero = match code {
        ..0x660 => 0x30,
        // Arabic, Persian, Thai, Lao, Tibetan, Myanmar, Khmer and full-width.
        0x660..0x670 | 0x6f0..0x700 | 0xe50..0xe60 | 0xed0..0xee0 | 0xf20..0xf30 => code & !0xf,
        0x1040..0x1050 | 0x17e0..0x17f0 | 0xff10..0xff20 => code & !0xf,
        // The ten scripts from Devanagari to Sinhala, which have their digits at the same place.
        0x900..0xe00 => code & !0x7f | 0x66,
        _ => return None,
    };
    code.checked_sub(zero).filter(|digit| *digit < 10)
}

pub fn is_digit(c: char) -> bool {
    digit(c).is_some()
}

/// A fraction in one character, such as `¾`.
pub fn is_fraction(c: char) -> bool {
    matches!(c, '¼'..='¾' | '⅐'..='⅞')
}

/// The value of a decimal, a fraction, or a whole number with a fraction after it.
pub fn value(written: &str) -> Option<Decimal> {
    if let Some(decimal) = Decimal::parse(written) {
        return Some(decimal);
    }
    let ascii = in_ascii(written);
    let Some((above, below)) = ascii.split_once('/') else { return grouped(&ascii) };
    let size = |text: &str| Some(grouped(text.trim())?.to_f64());
    let below = size(below)?;
    let above = match above.trim().rsplit_once(SPACES) {
        Some((whole, part)) if !part.starts_with('0') && size(part)? < below => {
            size(whole).filter(|whole| whole.fract() == 0.0)? * below + size(part)?
        }
        _ => size(above)?,
    };
    Decimal::parse(&(above / below).to_string())
}

/// The exponent of `10^8`, `10^{-19}` or `10⁻³`.
pub fn power_of_ten(written: &str) -> Option<i64> {
    let raised = written.strip_prefix("10")?;
    let lowered = |c| Some(SUPERSCRIPTS.chars().zip("0123456789-".chars()).find(|it| it.0 == c)?.1);
    let exponent = match raised.strip_prefix('^') {
        Some(exponent) => exponent.trim_start_matches(['{', '(']).to_owned(),
        None => raised.chars().map(lowered).collect::<Option<_>>()?,
    };
    exponent.replace('−', "-").parse::<i32>().ok().map(i64::from)
}

/// Respells a numeral in ASCII: both `2½` and `2\frac{1}{2}` become `2 1/2`.
fn in_ascii(written: &str) -> String {
    let mut ascii = String::with_capacity(written.len());
    for c in written.chars() {
        match c {
            '．' | '٫' => ascii.push('.'),
            c if is_fraction(c) => {
                let mut spellings = FRACTIONS.0.chars().zip(FRACTIONS.1.split(' '));
                ascii.extend([" ", spellings.find(|it| it.0 == c).map_or("", |it| it.1)]);
            }
            c => ascii.push(digit(c).and_then(|digit| char::from_digit(digit, 10)).unwrap_or(c)),
        }
    }
    let ascii = FRACTION_OPENERS.iter().fold(ascii, |text, opener| text.replace(opener, " "));
    ascii.replace("}{", "/").replace('⁄', "/")
}

/// Parses a decimal whose whole part may be grouped, as `1,250,000` or the Indian `12,50,000`.
fn grouped(written: &str) -> Option<Decimal> {
    let marks = GROUPING.iter().chain(&[" ", "，"]);
    let commas = marks.fold(written.to_owned(), |text, mark| text.replace(mark, ","));
    let (whole, fraction) = commas.split_at(commas.find('.').unwrap_or(commas.len()));
    let sizes: Vec<_> = whole.split(',').map(str::len).collect();
    let is_regular = match sizes[..] {
        [_] => true,
        [first, ref middle @ .., 3] if !whole.starts_with('0') => {
            let are_of = |size| (1..=size).contains(&first) && middle.iter().all(|it| *it == size);
            are_of(3) || are_of(2)
        }
        _ => false,
    };
    is_regular.then(|| Decimal::parse(&(whole.replace(',', "") + fraction)))?
}

/// Splits off the ASCII letters that `text` ends with.
pub fn last_word(text: &str) -> (&str, &str) {
    text.split_at(text.trim_end_matches(|c: char| c.is_ascii_alphabetic()).len())
}

/// Splits off the ASCII letters that `text` starts with.
pub fn first_word(text: &str) -> (&str, &str) {
    text.split_at(text.find(|c: char| !c.is_ascii_alphabetic()).unwrap_or(text.len()))
}
