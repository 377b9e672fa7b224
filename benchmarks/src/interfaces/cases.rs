//! Seeded datasets in every format. They are written as they are made, so that the measuring
//! process stays small.

use std::{
    fs::File,
    io::{BufWriter, Write},
    path::Path,
};

use anyhow::{Result, bail};
use fastrand::Rng;
use serde::Serialize;
use serde_json::to_string as quoted;

const WORDS: &str = "the order left our store by train on time with a box, but \"nobody\" signed \
    for it: refund #4711 <b>now</b> Größe naïve 注文は 届きません почему 🙂 line\nbreak 0010";

#[derive(Serialize)]
pub(super) struct Row {
    id: String,
    input: String,
    expected: String,
    tags: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    each_word: Option<EachWord>,
}

/// What a case does with each word of its input.
#[derive(Clone, Copy, Serialize)]
pub(super) enum EachWord {
    Check,
    Ask,
    Call,
    Field,
}

impl Row {
    /// A row whose input has this many words.
    pub fn new(number: usize, words: usize, each_word: Option<EachWord>) -> Self {
        let (rng, known) = (&mut Rng::with_seed(number as u64), Vec::from_iter(WORDS.split(' ')));
        let words: Vec<_> = (0..words).map(|_| known[rng.usize(..known.len())]).collect();
        Self {
            id: format!("row_{number}_{:04x}", rng.u16(..)),
            input: words.join(" "),
            expected: words[rng.usize(..words.len())].into(),
            tags: format!("topic_{}", rng.u8(..20)),
            each_word,
        }
    }

    /// Most rows are a sentence, some a paragraph, and one in a hundred a few pages.
    pub fn varied(number: usize) -> Self {
        let words = match number % 100 {
            50 => 1000,
            0..10 => 100,
            _ => 3 + number % 23,
        };
        Self::new(number, words, None)
    }
}

/// Writes rows in the format of the path's extension.
pub(super) fn write(path: &Path, rows: impl Iterator<Item = Row>) -> Result<()> {
    let mut out = BufWriter::new(File::create(path)?);
    let format = path.extension().and_then(|it| it.to_str()).unwrap_or_default();
    if let "csv" | "tsv" = format {
        let delimiter = if format == "csv" { b',' } else { b'\t' };
        let mut sheet = csv::WriterBuilder::new().delimiter(delimiter).from_writer(out);
        rows.into_iter().try_for_each(|row| sheet.serialize(row))?;
        return Ok(sheet.flush()?);
    }
    for (number, row) in rows.enumerate() {
        // A JSON string is one in YAML and TOML too.
        let Row { id, input, expected, tags, .. } = &row;
        match format {
            "jsonl" => writeln!(out, "{}", quoted(&row)?)?,
            "json" => {
                let before = if number == 0 { '[' } else { ',' };
                writeln!(out, "{before}{}", serde_json::to_string_pretty(&row)?)?;
            }
            "yaml" => {
                let (input, expected) = (input.replace('\n', "\n    "), quoted(expected)?);
                writeln!(out, "- id: {id}\n  input: |-\n    {input}")?;
                writeln!(out, "  expected: {expected}\n  tags: [{tags}]")?;
            }
            "toml" => {
                writeln!(out, "[[cases]]\nid = '{id}'\ninput = {}", quoted(input)?)?;
                writeln!(out, "expected = {}\ntags = ['{tags}']\n", quoted(expected)?)?;
            }
            _ => bail!("no writer for {}", path.display()),
        }
    }
    out.write_all(if format == "json" { b"]" } else { b"" })?;
    Ok(out.flush()?)
}
