//! The report as one static page with its data embedded. It needs no network and no other file.

mod transcripts;

use std::io::{self, BufRead, BufWriter, Write};

pub use transcripts::Transcripts;

use crate::report::Report;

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

/// [`write()`], with `json` writing the report's JSON, for a caller that has serialized it already.
pub(crate) fn write_with(
    report: &Report,
    transcripts: Transcripts<'_>,
    out: &mut dyn Write,
    json: impl FnOnce(&mut BufWriter<ScriptEscaper<'_>>) -> io::Result<()>,
) -> io::Result<()> {
    write!(out, "{}<style>\n{STYLE}</style>\n", include_str!("head.html"))?;
    out.write_all(b"<script type=\"text/plain\" id=\"trials\">\n")?;
    transcripts.select(report, |case, trial| {
        write!(out, "{case} ")?;
        ScriptEscaper(out).write_all(trial.as_bytes())
    })?;
    out.write_all(b"</script>\n<script type=\"application/json\" id=\"report\">")?;
    let mut embedded = BufWriter::with_capacity(1 << 16, ScriptEscaper(out));
    json(&mut embedded)?;
    let ScriptEscaper(out) = embedded.into_inner().map_err(io::IntoInnerError::into_error)?;
    write!(out, "</script>\n<body>\n<script>{SCRIPT}</script>\n")
}

/// Escapes JSON for a `<script>` element: `<`, which could end the element, and `#`, which could
/// start a command to a CI runner that prints the page. JSON has both only inside strings.
pub(crate) struct ScriptEscaper<'a>(&'a mut dyn Write);

impl ScriptEscaper<'_> {
    fn escape(&mut self, mut json: &[u8], bytes: &[u8]) -> io::Result<()> {
        let Some((&byte, others)) = bytes.split_first() else { return self.0.write_all(json) };
        while !json.is_empty() {
            // `skip_until` uses std's optimized memchr, so it is fast in a debug build too.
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

impl Write for ScriptEscaper<'_> {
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
        ScriptEscaper(&mut page).write_all("<</é##a<".as_bytes()).unwrap();
        assert_eq!(page, r"\u003c\u003c/é\u0023\u0023a\u003c".as_bytes());
    }
}
