//! Tables of text, and how figures are written in them.

use std::fmt;

/// A header and rows, with names on the left and figures on the right. No column is empty.
pub struct TextTable {
    rows: Vec<Vec<String>>,
    /// The headers of the columns that are aligned to the left, besides the first.
    words: &'static [&'static str],
}

impl TextTable {
    /// Leaves out the columns in which every row is empty.
    pub fn new<const N: usize>(header: [&str; N], rows: Vec<[String; N]>) -> Self {
        if rows.is_empty() {
            return Self { rows: Vec::new(), words: &[] };
        }
        let is_used = |column: &usize| rows.iter().any(|row| !row[*column].is_empty());
        let used: Vec<_> = (0..N).filter(is_used).collect();
        let rows = [header.map(String::from)].into_iter().chain(rows);
        let rows = rows.map(|row| used.iter().map(|&column| row[column].clone()).collect());
        Self { rows: rows.collect(), words: &[] }
    }

    /// Aligns the columns with these headers to the left.
    #[must_use]
    pub fn with_words(self, words: &'static [&'static str]) -> Self {
        Self { words, ..self }
    }

    /// The header and then the rows. A table without rows has no header either.
    pub fn rows(&self) -> &[Vec<String>] {
        &self.rows
    }
}

/// In aligned columns, with an empty line after it.
impl fmt::Display for TextTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(header) = self.rows.first() else { return Ok(()) };
        let width = |column: usize| self.rows.iter().map(|row| row[column].chars().count()).max();
        let widths: Vec<_> = (0..header.len()).filter_map(width).collect();
        for row in &self.rows {
            let pad = |column: usize| match (&row[column], widths[column]) {
                (cell, width) if self.words.contains(&&*header[column]) => {
                    format!("   {cell:width$}")
                }
                (cell, width) => format!("   {cell:>width$}"),
            };
            let figures: String = (1..row.len()).map(pad).collect();
            writeln!(f, "{}", format!("{:width$}{figures}", row[0], width = widths[0]).trim_end())?;
        }
        writeln!(f)
    }
}

/// `71.2%`, or nothing.
pub fn percent(score: Option<f64>) -> String {
    score.map(|score| format!("{:.1}%", score * 100.0)).unwrap_or_default()
}

/// `1.2 s` or `35 ms`.
pub fn seconds(seconds: f64) -> String {
    match seconds * 1e3 {
        ms if ms < 10.0 => format!("{ms:.2} ms"),
        ms if ms < 1e3 => format!("{ms:.0} ms"),
        _ => format!("{seconds:.1} s"),
    }
}

/// `$0.0021`.
pub fn dollars(dollars: f64) -> String {
    let places = if dollars > 0.0 && dollars < 1e-3 { 6 } else { 4 };
    format!("${dollars:.places$}")
}
