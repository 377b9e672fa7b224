//! Where in its repository a run belongs.

use std::{env, path::Path};

use super::Report;
use crate::suite::Package;

/// `folder` from `base`, as a prefix with forward slashes: `crates/bot/`, or nothing.
pub(super) fn prefix(base: &Path, folder: &Path) -> String {
    let parts = folder.strip_prefix(base).into_iter().flatten();
    parts.map(|part| format!("{}/", part.to_string_lossy())).collect()
}

/// The file and the line of `file:line`, which may have a column too.
pub(super) fn split(place: &str) -> (&str, Option<u32>) {
    match place.rsplit_once(':').map(|(rest, line)| (split(rest), line.parse())) {
        Some(((file, earlier), Ok(line))) => (file, earlier.or(Some(line))),
        _ => (place, None),
    }
}

impl Report {
    /// Sets `package`, `workspace` and `place`.
    pub(crate) fn locate(&mut self, package: &Package) {
        self.package = package.compiled.package.into();
        // Without git, GitHub's checkout unpacks an archive.
        let checkout = env::var_os("GITHUB_WORKSPACE").unwrap_or_default();
        let is_root = |folder: &&Path| folder.join(".git").exists() || *folder == checkout;
        let root = package.workspace.ancestors().find(is_root);
        self.workspace = prefix(root.unwrap_or(&package.workspace), &package.workspace);

        // An error in a dataset, the settings or the snapshot starts with its place.
        let reason = self.reasons.first().filter(|_| self.run.is_none());
        let phrases = reason.into_iter().flat_map(|reason| reason.split(": "));
        let named = phrases.take(4).find_map(|phrase| {
            let mut folders = [&package.root, &package.workspace].into_iter();
            let folder = folders.find(|folder| folder.join(split(phrase).0).is_file())?;
            Some(package.show(&folder.join(phrase)))
        });
        self.place = named.unwrap_or_else(|| package.compiled.file.into());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_place_splits_into_its_file_and_line() {
        assert_eq!(split("a/b.rs:12"), ("a/b.rs", Some(12)));
        assert_eq!(split("a.snap:3:40"), ("a.snap", Some(3)));
        assert_eq!(split(r"C:\a.csv:2"), (r"C:\a.csv", Some(2)));
        assert_eq!(split("a:b.csv"), ("a:b.csv", None));
    }
}
