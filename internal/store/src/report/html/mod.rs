//! The report as one static page with its data embedded. It needs no network and no other file.

mod transcripts;

use std::io::{self, BufRead, BufWriter, Write};

pub use transcripts::Transcripts;

use super::{Report, files::buffered};

/// The page's style sheet, for pages that should look like it.
pub const STYLE: &str = concat!(include_str!("base.css"), include_str!("cases.css"));

/// The part of the page's script that needs no report: elements, figures as text, and charts.
pub const PARTS: &str = concat!(include_str!("text.js"), include_str!("charts.js"));

/// The page's only script, for a content security policy that allows it by its digest.
pub const SCRIPT: &str = concat!(
    "\n\"use strict\";\n",
    include_str!("text.js"),
    include_str!("charts.js"),
    include_str!("overview.js"),
    include_str!("diff.js"),
    include_str!("trials.js"),
    include_str!("cases.js"),
    include_str!("main.js"),
);

/// Writes the page. Journals are read as a stream.
pub fn write(report: &Report, transcripts: Transcripts<'_>, out: &mut dyn Write) -> io::Result<()> {
    write_with(report, transcripts, out, |out| Ok(serde_json::to_writer(out, report)?))
}

/// `json` writes the report's.
pub(super) fn write_with(
    report: &Report,
    transcripts: Transcripts<'_>,
    out: &mut dyn Write,
    json: impl FnOnce(&mut BufWriter<Embedded<'_>>) -> io::Result<()>,
) -> io::Result<()> {
    write!(out, "{}<style>\n{STYLE}</style>\n", include_str!("head.html"))?;
    out.write_all(b"<script type=\"text/plain\" id=\"trials\">\n")?;
    transcripts.select(report, |case, trial| {
        write!(out, "{case} ")?;
        Embedded(out).write_all(trial.as_bytes())
    })?;
    out.write_all(b"</script>\n<script type=\"application/json\" id=\"report\">")?;
    let mut embedded = buffered(Embedded(out));
    json(&mut embedded)?;
    let Embedded(out) = embedded.into_inner().map_err(io::IntoInnerError::into_error)?;
    write!(out, "</script>\n<body>\n<script>{SCRIPT}</script>\n")
}

/// Takes JSON into a script. Only a `<` can end one, and only a `#` can command a runner that is
/// shown the page. In JSON both are always inside a string, where they can be escaped.
pub(super) struct Embedded<'a>(&'a mut dyn Write);

impl Embedded<'_> {
    fn escape(&mut self, mut json: &[u8], bytes: &[u8]) -> io::Result<()> {
        let Some((&byte, others)) = bytes.split_first() else { return self.0.write_all(json) };
        while !json.is_empty() {
            // This search is compiled into std, so it is quick in a debug build too.
            let (part, rest) = json.split_at({ json }.skip_until(byte)?);
            let before = part.strip_suffix(&[byte]);
            self.escape(before.unwrap_or(part), others)?;
            if before.is_some() {
                write!(self.0, "\\u{byte:04x}")?;
            }
            json = rest;
        }
        Ok(())
    }
}

impl Write for Embedded<'_> {
    fn write(&mut self, json: &[u8]) -> io::Result<usize> {
        self.escape(json, b"<#").map(|()| json.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn embedded_json_can_end_no_script() {
        let mut page = Vec::new();
        Embedded(&mut page).write_all("<</é##a<".as_bytes()).unwrap();
        assert_eq!(page, r"\u003c\u003c/é\u0023\u0023a\u003c".as_bytes());
    }
}
