//! Where in its repository a run and its cases belong.

use std::{env, path::Path, sync::Arc};

use forge_harness_gate::CaseInfo;
use forge_harness_store::report::{CaseMark, Report, place::split};

use crate::suite::{Package, SuiteCase};

/// `folder` from `base`, as a prefix with forward slashes: `crates/bot/`, or nothing.
fn prefix(base: &Path, folder: &Path) -> String {
    let parts = folder.strip_prefix(base).into_iter().flatten();
    parts.map(|part| format!("{}/", part.to_string_lossy())).collect()
}

/// Gives each case of the report the place, tags and marks of its source.
pub fn describe_cases(report: &mut Report, sources: &[Arc<SuiteCase>], package: &Package) {
    let folder = prefix(&package.workspace, &package.root);
    for (case, source) in report.cases.iter_mut().zip(sources) {
        case.place = source.place();
        // A dataset's path starts at the package, and a source file's at the workspace.
        if !case.place.starts_with(source.task.source.file) && !case.place.starts_with('/') {
            case.place.insert_str(0, &folder);
        }
        let CaseInfo { tags, weight, critical, must_pass, held_out, .. } = source.for_gate();
        (case.tags, case.weight) = (tags, (weight != 1.0).then_some(weight));
        let marks = [
            (critical, CaseMark::Critical),
            (must_pass, CaseMark::MustPass),
            (held_out, CaseMark::HeldOut),
        ];
        case.marks.extend(marks.into_iter().filter_map(|(marked, mark)| marked.then_some(mark)));
    }
}

/// Sets the report's `package`, `workspace` and `place`.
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
