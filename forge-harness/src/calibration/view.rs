//! How a [`Calibration`] is printed.

use std::fmt;

use super::{Calibration, Mistake};

/// How many mistakes the report lists, and how much of each one's reason.
const MISTAKES: usize = 10;
const REASON: usize = 160;

impl fmt::Display for Calibration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let objections = self.false_objections();
        writeln!(f, "samples           {} (errors: {})", self.samples(), self.errors())?;
        writeln!(f, "accuracy          {:.3}", self.accuracy())?;
        writeln!(f, "macro precision   {:.3}", self.precision())?;
        writeln!(f, "macro recall      {:.3}", self.recall())?;
        writeln!(f, "macro F1          {:.3}", self.f1())?;
        writeln!(f, "kappa             {:.3}", self.kappa())?;
        let (count, of, bound) =
            (objections.count, objections.of, 100.0 * objections.upper_bound());
        writeln!(f, "false objections  {count} of {of}, at most {bound:.2}% (95% confidence)\n")?;
        write_matrix(self, f)?;
        if !self.mistakes().is_empty() {
            writeln!(f)?;
        }
        self.mistakes().iter().take(MISTAKES).try_for_each(|mistake| write!(f, "\n{mistake}"))?;
        match self.mistakes().len().saturating_sub(MISTAKES) {
            0 => Ok(()),
            more => write!(f, "\nand {more} more"),
        }
    }
}

fn write_matrix(calibration: &Calibration, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    let labels = calibration.labels();
    let names: Vec<_> = labels.iter().map(|label| plain(label)).collect();
    let width = names.iter().map(|name| name.chars().count()).fold(6, usize::max);
    let first = width.max(16);
    write!(f, "{:first$}", "label \\ scored")?;
    for name in names.iter().map(String::as_str).chain(["error"]) {
        write!(f, "  {name:>width$}")?;
    }
    for (label, name) in labels.iter().zip(&names) {
        write!(f, "\n{name:first$}")?;
        let cells = labels.iter().map(|predicted| calibration.confusion(label, predicted));
        for cell in cells.chain([calibration.errors_on(label)]) {
            write!(f, "  {cell:>width$}")?;
        }
    }
    Ok(())
}

impl fmt::Display for Mistake {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: labelled {}, ", self.place, plain(&self.label))?;
        match &self.predicted {
            Some(predicted) => write!(f, "scored {}", plain(predicted))?,
            None => f.write_str("error")?,
        }
        if self.why.is_empty() { Ok(()) } else { write!(f, ": {}", plain(&self.why)) }
    }
}

/// The start of a text, with spaces for its line breaks and terminal escapes.
fn plain(text: &str) -> String {
    text.chars().take(REASON).map(|c| if c.is_control() { ' ' } else { c }).collect()
}
