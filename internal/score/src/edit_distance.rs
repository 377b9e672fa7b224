use std::collections::BTreeMap;

use forge_harness_agent::Reply;

use super::{
    Category, Score, ScoreError, Scorer, Scoring, Signature,
    normalize::{MatchOptions, not_empty, option_setters},
};

/// The reply is close to this text, by Levenshtein distance in characters.
///
/// The score is 1 minus the edits over the longer length, and passes from 0.8 up.
pub fn edit_distance<T: AsRef<str>>(expected: T) -> EditDistance<T> {
    EditDistance { expected, at_most: None, options: MatchOptions::default() }
}

/// The scorer of [`edit_distance`].
#[derive(Clone, Debug)]
#[must_use = "a scorer does nothing until it is given to `t.check`"]
pub struct EditDistance<T> {
    expected: T,
    at_most: Option<usize>,
    options: MatchOptions,
}

impl<T: AsRef<str>> EditDistance<T> {
    /// Passes with at most this many edits, whatever the score. A blank reply still fails.
    pub fn at_most(self, edits: usize) -> Self {
        Self { at_most: Some(edits), ..self }
    }

    option_setters!(ignore_case, exact_typography);

    fn compare(&self, text: &str) -> Result<Score, ScoreError> {
        let expected = not_empty(self.expected.as_ref().trim())?;
        let options = self.options.when_expecting(expected);
        let (text, expected) = (options.normalize(text.trim()), options.normalize(expected));
        let edits = levenshtein(&text, &expected);
        let longer = text.chars().count().max(expected.chars().count());
        let similarity = 1.0 - edits as f64 / longer as f64;
        let why = format!("distance {edits}, similarity {similarity:.3}");
        let score = Score::graded(similarity, why).diagnosed(Category::WrongAnswer);
        Ok(match self.at_most {
            Some(most) => Score { passed: edits <= most && !text.is_empty(), ..score },
            None => score.pass_mark(0.8),
        })
    }
}

impl<T: AsRef<str>> Scorer for EditDistance<T> {
    fn signature(&self) -> Signature {
        let signature = Signature::new("edit_distance").text(self.expected.as_ref());
        self.options.sign(signature.amount("at_most", self.at_most.map(|edits| edits as f64)))
    }

    fn score(&self, reply: &Reply) -> Scoring {
        self.compare(&reply.text).into()
    }
}

/// One bit for each row in a strip: the rows of the distance table that are computed together.
type Rows = u128;
const STRIP: usize = Rows::BITS as usize;

/// The edit distance, in time proportional to length times distance. It tries a narrow band around
/// the table's diagonal, and widens it until no path outside could be shorter (Ukkonen, 1985).
pub(crate) fn levenshtein(a: &str, b: &str) -> usize {
    if a == b {
        return 0;
    }
    let mut others = BTreeMap::new();
    let mut symbol = |c: char| {
        let next = 128 + others.len();
        if c.is_ascii() { c as usize } else { *others.entry(c).or_insert(next) }
    };
    let [a, b] = [a, b].map(|text| text.chars().map(&mut symbol).collect::<Vec<_>>());
    let (short, long) = if a.len() <= b.len() { (a, b) } else { (b, a) };
    let gap = long.len() - short.len();
    let mut band = STRIP.max(gap / 2);
    loop {
        let edits = within_band(&short, &long, 128 + others.len(), band);
        // A path that strays n cells from the diagonal costs at least 2n more edits.
        let enough = (edits - gap) / 2;
        if enough <= band || band >= short.len() {
            return edits;
        }
        band = enough.min(band * 4);
    }
}

/// The fewest edits among paths in the band, by Myers's (1999) bit vectors, a strip at a time.
fn within_band(short: &[usize], long: &[usize], symbols: usize, band: usize) -> usize {
    let sum = |steps: &[i8]| steps.iter().map(|&step| isize::from(step)).sum::<isize>();
    // How each cell under the last strip differs from the one to its left.
    let mut steps = vec![1_i8; long.len()];
    let mut rows_with = vec![0 as Rows; symbols];
    // The column where the band starts, and the distance there.
    let (mut left, mut corner) = (0, 0);
    for (index, strip) in short.chunks(STRIP).enumerate() {
        let top = index * STRIP;
        let start = top.saturating_sub(band);
        let end = long.len().min(top + strip.len() + band + (long.len() - short.len()));
        corner += sum(&steps[left..start]) + strip.len() as isize;
        left = start;
        strip.iter().enumerate().for_each(|(row, &symbol)| rows_with[symbol] |= 1 << row);
        sweep(&rows_with, 1 << (strip.len() - 1), &long[start..end], &mut steps[start..end]);
        strip.iter().for_each(|&symbol| rows_with[symbol] = 0);
    }
    (corner + sum(&steps[left..])).unsigned_abs()
}

/// Carries `steps` from the top of a strip to its `bottom` row.
fn sweep(rows_with: &[Rows], bottom: Rows, columns: &[usize], steps: &mut [i8]) {
    // The rows whose cell is one more, and one less, than the cell above.
    let (mut more, mut less) = (Rows::MAX, 0);
    // Indexes, because an iterator's calls would take most of the time in a debug build.
    let (mut column, end) = (0, columns.len());
    while column < end {
        let (rises, falls) = ((steps[column] > 0) as Rows, (steps[column] < 0) as Rows);
        let equal = rows_with[columns[column]] | falls;
        let same = ((equal & more).wrapping_add(more) ^ more) | equal | less;
        let (up, down) = (less | !(same | more), more & same);
        steps[column] = (up & bottom != 0) as i8 - (down & bottom != 0) as i8;
        let (up, down) = (up << 1 | rises, down << 1 | falls);
        (more, less) = (down | !(same | up), up & same);
        column += 1;
    }
}
