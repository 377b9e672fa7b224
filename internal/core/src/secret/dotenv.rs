//! The variables of the `.env` files that an agent may load.
//!
//! Loaders differ over quotes, `$` and lines that don't parse. So this takes every value as it is
//! written, and no line can hide the ones after it.

use std::{fs, path::Path};

const FILES: &str = ".envrc .env .env.local .env.development .env.development.local \
    .env.production .env.production.local .env.test .env.test.local";

/// The variables in the files of a folder and its ancestors. The nearest come last.
pub fn variables(folder: &Path) -> Vec<(String, String)> {
    let folders: Vec<_> = folder.ancestors().collect();
    let files = folders.iter().rev().flat_map(|it| FILES.split(' ').map(|name| it.join(name)));
    // `.env` may also be a virtual environment's folder, or a password manager's pipe.
    let texts = files.filter(|file| file.is_file()).flat_map(fs::read);
    texts.flat_map(|text| parse(&String::from_utf8_lossy(&text))).collect()
}

fn parse(text: &str) -> Vec<(String, String)> {
    let starts = [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1));
    starts.filter_map(|start| assignment(&text[start..])).collect()
}

/// The assignment on the first line. A quoted value may go on over the next ones.
fn assignment(text: &str) -> Option<(String, String)> {
    let equals = text.lines().next()?.find('=')?;
    // The name may follow `export`, a byte order mark, or a `#`: a commented-out key may still be
    // valid.
    let name = text[..equals].trim_end().rsplit([' ', '\t', '#', '\u{feff}']).next()?;
    let rest = text[equals + 1..].trim_start_matches([' ', '\t']);
    let quoted = ['"', '\''].into_iter().find_map(|quote| {
        let inside = rest.strip_prefix(quote)?;
        let (end, _) = inside.match_indices(quote).find(|it| !inside[..it.0].ends_with('\\'))?;
        Some(&inside[..end])
    });
    let value = quoted.or_else(|| Some(rest.lines().next()?.split(" #").next()?.trim()))?;
    Some((name.into(), value.into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_taken_as_written_whatever_stands_before() {
        let text = "\u{feff}A=it's $5 # note\r\nuse flake\nB=\"open\nexport C = 'x\ny' # z\n#D=old";
        let expected = [("A", "it's $5"), ("B", "\"open"), ("C", "x\ny"), ("D", "old")];
        assert_eq!(parse(text), expected.map(|(name, value)| (name.into(), value.into())));
    }
}
