//! Where in its repository a run and its cases belong.

use std::{env, path::Path};

use forge_harness_store::report::{CaseReport, Mark, Report, place::split};

use crate::suite::{Case, Package};

/// `folder` from `base`, as a prefix with forward slashes: `crates/bot/`, or nothing.
fn prefix(base: &Path, folder: &Path) -> String {
    let parts = folder.strip_prefix(base).into_iter().flatten();
    parts.map(|part| format!("{}/", part.to_string_lossy())).collect()
}

/// The package's folder from its workspace's, as a prefix: `crates/bot/`, or nothing.
pub fn folder_of(package: &Package) -> String {
    prefix(&package.workspace, &package.root)
}

/// Takes the place, tags and marks of `source`. `folder` is [`folder_of`] its package.
pub fn describe(case: &mut CaseReport, source: &Case, folder: &str) {
    case.place = source.place();
    // A dataset's path starts at the package, and a source file's at the workspace.
    if !folder.is_empty() && !case.place.starts_with(source.task.source.file) {
        case.place.insert_str(0, if case.place.starts_with('/') { "" } else { folder });
    }
    let forge_harness_gate::Case { tags, weight, critical, must_pass, held_out, .. } =
        source.for_gate();
    (case.tags, case.weight) = (tags, (weight != 1.0).then_some(weight));
    let marks =
        [(critical, Mark::Critical), (must_pass, Mark::MustPass), (held_out, Mark::HeldOut)];
    for (marked, mark) in marks {
        if marked {
            case.marks.push(mark);
        }
    }
}

/// Sets `package`, `workspace` and `place`.
pub fn locate(report: &mut Report, package: &Package) {
    report.package = package.compiled.package.into();
    // Without git, GitHub's checkout unpacks an archive.
    let checkout = env::var_os("GITHUB_WORKSPACE").unwrap_or_default();
    let is_root = |folder: &&Path| folder.join(".git").exists() || *folder == checkout;
    let root = package.workspace.ancestors().find(is_root);
    report.workspace = prefix(root.unwrap_or(&package.workspace), &package.workspace);

    // An error in a dataset, the settings or the snapshot starts with its place.
    let reason = report.reasons.first().filter(|_| report.run.is_none());
    let phrases = reason.into_iter().flat_map(|reason| reason.split(": "));
    let named = phrases.take(4).find_map(|phrase| {
        let mut folders = [&package.root, &package.workspace].into_iter();
        let folder = folders.find(|folder| folder.join(split(phrase).0).is_file())?;
        Some(package.show(&folder.join(phrase)))
    });
    report.place = named.unwrap_or_else(|| package.compiled.file.into());
}
