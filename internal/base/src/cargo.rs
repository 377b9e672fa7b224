//! The arguments with which cargo builds the base as it built the candidate.

use std::{
    fs,
    path::{Path, PathBuf},
};

use serde_json::Value;
use toml::Table;

/// The profile, the platform and the features of the test binary at `binary`, as far as its place in
/// the target folder tells them. `ours` and `theirs` are the package's folders now and in the base.
pub(crate) fn arguments_like(
    binary: &Path,
    package: &str,
    ours: &Path,
    theirs: &Path,
) -> Vec<String> {
    let deps = binary.parent().filter(|folder| folder.ends_with("deps"));
    let Some(profile) = deps.and_then(Path::parent) else { return Vec::new() };
    let name =
        |folder: &Path| folder.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let mut arguments = Vec::new();
    if name(profile) != "debug" {
        arguments.push(format!("--profile={}", name(profile)));
    }
    let is_target_dir = |folder: &Path| folder.join(".rustc_info.json").exists();
    if let Some(platform) = profile.parent().filter(|it| !is_target_dir(it))
        && platform.parent().is_some_and(is_target_dir)
    {
        arguments.push(format!("--target={}", name(platform)));
    }
    if let Some(enabled) = enabled_features(binary, profile, package) {
        arguments.extend(feature_arguments(&enabled, &manifest(ours), &manifest(theirs)));
    }
    arguments
}

/// The file in `folder` that configures cargo, if it has one.
pub(crate) fn config_in(folder: &Path) -> Option<PathBuf> {
    [".cargo/config", ".cargo/config.toml"]
        .map(|it| folder.join(it))
        .into_iter()
        .find(|it| it.is_file())
}

pub(crate) fn manifest(folder: &Path) -> Table {
    let text = fs::read_to_string(folder.join("Cargo.toml")).unwrap_or_default();
    text.parse().unwrap_or_default()
}

/// The features that cargo noted in the binary's fingerprint.
fn enabled_features(binary: &Path, profile: &Path, package: &str) -> Option<Vec<String>> {
    let hash = binary.file_stem()?.to_str()?.rsplit('-').next()?;
    let folder = profile.join(".fingerprint").join(format!("{package}-{hash}"));
    let mut files = fs::read_dir(folder).ok()?.flatten().map(|entry| entry.path());
    let file = files.find(|file| file.extension().is_some_and(|it| it == "json"))?;
    let fingerprint: Value = serde_json::from_slice(&fs::read(file).ok()?).ok()?;
    serde_json::from_str(fingerprint["features"].as_str()?).ok()
}

/// Asks for the features that the user must have asked for, and that the base has. What they imply
/// is left to the base's manifest, since that may be the change.
fn feature_arguments(enabled: &[String], ours: &Table, theirs: &Table) -> Vec<String> {
    let implied_by = |feature: &str| ours.get("features")?.get(feature)?.as_array();
    let is_implied = |feature: &str| {
        let mut implied = enabled.iter().filter_map(|it| implied_by(it)).flatten();
        implied.any(|it| it.as_str() == Some(feature))
    };
    let exists = |feature: &str| {
        let entry = |table| theirs.get(table).and_then(|table| table.get(feature));
        entry("features").is_some()
            || entry("dependencies").is_some_and(|it| it.get("optional").is_some())
    };
    let asked = enabled.iter().filter(|it| *it != "default" && !is_implied(it) && exists(it));
    let no_default = implied_by("default").is_some() && !enabled.iter().any(|it| it == "default");
    let asked = asked.map(|feature| format!("--features={feature}"));
    asked.chain(no_default.then(|| "--no-default-features".into())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_base_gets_the_features_that_were_asked_for_and_that_it_has() {
        let ours =
            "[features]\ndefault = ['fast']\nfast = []\nloud = []\nnew = []".parse().unwrap();
        let theirs = "[features]\ndefault = []\nfast = []\nloud = []".parse().unwrap();
        let arguments = |enabled: &str| {
            let enabled: Vec<_> = enabled.split(' ').map(String::from).collect();
            feature_arguments(&enabled, &ours, &theirs).join(" ")
        };
        assert_eq!(arguments("default fast"), "");
        assert_eq!(arguments("default fast loud new"), "--features=loud");
        assert_eq!(arguments("fast"), "--features=fast --no-default-features");
    }
}
