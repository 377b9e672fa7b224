//! The report as one static page with its data embedded. It needs no network and no other file.

mod transcripts;

use std::io::{self, Write};

pub use transcripts::Transcripts;

use super::Report;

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
    write_with(report, &serde_json::to_string(report)?, transcripts, out)
}

/// `json` is the report's.
pub(super) fn write_with(
    report: &Report,
    json: &str,
    transcripts: Transcripts<'_>,
    out: &mut dyn Write,
) -> io::Result<()> {
    write!(out, "{}<style>\n{STYLE}</style>\n", include_str!("head.html"))?;
    out.write_all(br#"<script type="application/json" id="report">"#)?;
    embed(json, out)?;
    out.write_all(b"</script>\n<script type=\"text/plain\" id=\"trials\">\n")?;
    transcripts.select(report, |case, trial| {
        write!(out, "{case} ")?;
        embed(trial, out)
    })?;
    write!(out, "</script>\n<body>\n<script>{SCRIPT}</script>\n")
}

/// Only a `<` can end a script, and only a `#` can command a runner that is shown the page. In
/// JSON both are always inside a string, where they can be escaped.
fn embed(json: &str, out: &mut dyn Write) -> io::Result<()> {
    for (index, part) in json.split('<').enumerate() {
        out.write_all(if index == 0 { b"" } else { br"\u003c" })?;
        for (index, part) in part.split('#').enumerate() {
            out.write_all(if index == 0 { b"" } else { br"\u0023" })?;
            out.write_all(part.as_bytes())?;
        }
    }
    Ok(())
}
