//! What a run tells GitHub Actions: annotations, and the job's summary.

use std::{
    env,
    fs::File,
    io::{self, Write},
    path::{Component, Path},
};

use super::{
    markdown,
    sections::{self, Title},
    terminal,
};
use crate::{
    escape,
    report::{Report, place},
};

/// How many annotations of one level a step shows.
const PER_LEVEL: usize = 10;
/// An annotation has room for 4,096 characters.
const MESSAGE_CHARS: usize = 4000;
/// A step's summary is dropped whole if it is larger.
const SUMMARY_BYTES: u64 = 1 << 20;

/// Under GitHub Actions, adds to the job's summary and returns the annotations to print. Elsewhere it
/// does nothing.
pub fn announce(report: &Report) -> String {
    if env::var_os("GITHUB_ACTIONS").is_none_or(|set| set != "true") {
        return String::new();
    }
    let summary = env::var_os("GITHUB_STEP_SUMMARY").filter(|path| !path.is_empty());
    let failed = summary.and_then(|path| summarize(report, path.as_ref()).err());
    let failed = failed.map(|error| format!("note: can't write the job's summary: {error}\n"));
    annotations(report) + &failed.unwrap_or_default()
}

/// Appends as much as there is room for, since other suites of this step write to the same file.
fn summarize(report: &Report, path: &Path) -> io::Result<()> {
    let mut file = File::options().create(true).append(true).open(path)?;
    let room = SUMMARY_BYTES.saturating_sub(file.metadata()?.len());
    // The whole report is written only if that leaves room for the verdicts of later suites.
    let texts = [(markdown::render(report), 1 << 16), (markdown::verdict(report), 0)];
    let fits = texts.into_iter().find(|(text, spare)| text.len() as u64 + 2 + spare <= room);
    let (text, _) = fits.ok_or_else(|| io::Error::other("it is full"))?;
    file.write_all(format!("\n{text}\n").as_bytes())
}

/// Workflow commands: errors for the verdict and the red cases, and warnings for drift and for
/// other cases that are worse or may be.
pub fn annotations(report: &Report) -> String {
    let mut out = String::new();
    let mut annotate = |level, place: &str, title: &str, message: &str| {
        let (file, line) = place::split(place);
        let file = escape_property(&from_root(&report.workspace, file));
        let line = line.map(|line| format!(",line={line}")).unwrap_or_default();
        let title = escape_property(&escape::clip(title, 200));
        let message = escape_data(&escape::clip(message, MESSAGE_CHARS));
        out.push_str(&format!("::{level} file={file}{line},title={title}::{message}\n"));
    };
    let fails = !report.verdict.passes();
    if fails {
        let title = format!("{}: {}", Title::of(report), report.suite);
        annotate("error", &report.place, &title, &escape::block(&sections::headline(report), 0));
    }
    let has_drift = !report.drifted.is_empty();
    if has_drift {
        let cases = escape::line(&report.drifted.join(", ")).into_owned();
        let message = format!("The model has changed, and these cases fell with it: {cases}");
        annotate("warning", &report.place, &format!("Drift: {}", report.suite), &message);
    }
    for (level, red, taken) in [("error", true, fails), ("warning", false, has_drift)] {
        let cases =
            report.cases.iter().filter(|case| case.needs_attention() && case.result.red == red);
        for case in cases.take(PER_LEVEL - usize::from(taken)) {
            annotate(level, &case.place, &case.result.id, &terminal::case(case));
        }
    }
    out
}

/// `file` relative to the repository. GitHub matches paths literally, so `..` is resolved here.
fn from_root(workspace: &str, file: &str) -> String {
    let (path, mut parts) = (Path::new(workspace).join(file), Vec::new());
    for part in path.components() {
        match part {
            Component::Normal(name) => parts.push(name.to_string_lossy()),
            Component::CurDir => {}
            Component::ParentDir if parts.pop().is_some() => {}
            _ => return file.into(),
        }
    }
    parts.join("/")
}

fn escape_data(text: &str) -> String {
    text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A")
}

fn escape_property(text: &str) -> String {
    escape_data(&escape::line(text)).replace(':', "%3A").replace(',', "%2C")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dataset_outside_the_package_has_a_plain_path() {
        assert_eq!(from_root("evals/", "bot/../data/./a.csv"), "evals/data/a.csv");
        assert_eq!(from_root("", "../a.csv"), "../a.csv");
    }
}
