use std::fmt;

/// Where a row was written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place<'a> {
    /// In a file.
    File {
        /// The path from the package folder, with `/` between its parts.
        file: &'a str,
        /// The physical line on which the row starts, from 1.
        line: usize,
    },
    /// In an inline list, or among what a function returned.
    List {
        /// From 0.
        index: usize,
    },
}

impl fmt::Display for Place<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File { file, line } => write!(f, "{file}:{line}"),
            Self::List { index } => write!(f, "cases[{index}]"),
        }
    }
}
