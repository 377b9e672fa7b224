//! `--format junit`: libtest's lines as XML, which libtest-mimic lacks. It needs no cargo feature.

use std::io::{self, Write};

use forge_harness_store::escape;
use libtest_mimic::{Completion, Failed};

/// Prints each test's name and result.
pub fn print(suite: &str, tests: &[(&str, Result<Completion, Failed>)]) -> io::Result<()> {
    let (mut out, suite) = (io::BufWriter::new(io::stdout().lock()), xml(suite));
    let failures = tests.iter().filter(|(_, result)| result.is_err()).count();
    let skipped = tests.iter().filter(|it| matches!(it.1, Ok(Completion::Ignored { .. }))).count();
    writeln!(out, r#"<?xml version="1.0" encoding="UTF-8"?>"#)?;
    writeln!(
        out,
        r#"<testsuites><testsuite name="{suite}" tests="{}" failures="{failures}" errors="0" skipped="{skipped}">"#,
        tests.len()
    )?;
    for (name, result) in tests {
        write!(out, r#"<testcase classname="{suite}" name="{}">"#, xml(name))?;
        match result {
            Ok(Completion::Completed) => {}
            Ok(Completion::Ignored { reason }) => {
                let reason = xml(reason.as_deref().unwrap_or_default());
                write!(out, r#"<skipped message="{reason}"/>"#)?;
            }
            Err(failed) => {
                let why = xml(failed.message().unwrap_or_default());
                write!(out, r#"<failure type="assert">{why}</failure>"#)?;
            }
        }
        writeln!(out, "</testcase>")?;
    }
    writeln!(out, "</testsuite></testsuites>")?;
    out.flush()
}

/// Escapes text for XML, on one line so that it cannot start a command to a CI runner.
fn xml(text: &str) -> String {
    let line = |line| {
        let line = escape::line(line).replace('&', "&amp;").replace('"', "&quot;");
        line.replace('<', "&lt;").replace('>', "&gt;").replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
    };
    text.lines().map(line).collect::<Vec<_>>().join("&#10;")
}
