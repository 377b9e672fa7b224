//! A new suite's workflows, and a copy of the action where they need one.

use std::{
    collections::BTreeSet,
    num::NonZeroU16,
    path::{Path, PathBuf},
};

use forge_harness_core::Git;
use serde_json::json;

use super::{changes::shown, project::Project, setup, source::HarnessSource};

/// Where the action is copied to, for a Forge Harness that GitHub does not host.
pub const COPY: &str = ".github/actions/forge-harness";

/// What the workflows are written for.
pub struct Workflows<'a> {
    pub repository: &'a Path,
    pub project: &'a Project,
    pub suite: &'a str,
    pub source: &'a HarnessSource,
    pub shards: Option<NonZeroU16>,
}

impl Workflows<'_> {
    /// The required check's workflow, and the weekly one.
    pub fn files(&self) -> [(PathBuf, String); 2] {
        let Self { repository, project, suite, source, shards } = *self;
        let jobs = match shards {
            None => include_str!("../../../templates/jobs.yml"),
            Some(_) => include_str!("../../../templates/jobs-sharded.yml"),
        };
        let values = [
            ("$JOBS", jobs.trim_end().into()),
            ("$SUITE", suite.into()),
            ("$SHARDS", format!("{:?}", Vec::from_iter(1..=shards.map_or(1, NonZeroU16::get)))),
            ("$BRANCHES", json!(default_branches(repository)).to_string()),
            ("$ACTION", on_github(source).unwrap_or(format!("./{COPY}"))),
            ("$FOLDER", json!(shown(&project.package, repository)).to_string()),
            ("$SETUP", setup::steps(project, repository)),
        ];
        let templates = [
            (suite.to_owned(), include_str!("../../../templates/workflow.yml")),
            (format!("{suite}-drift"), include_str!("../../../templates/workflow-drift.yml")),
        ];
        templates.map(|(name, template)| {
            let fill = |text: String, (name, value): &(&str, String)| text.replace(name, value);
            let text = values.iter().fold(template.into(), fill).replace("\r\n", "\n");
            (repository.join(format!(".github/workflows/{name}.yml")), text)
        })
    }

    /// A copy of the action, unless GitHub hosts it.
    pub fn action(&self) -> Vec<(PathBuf, String)> {
        if on_github(self.source).is_some() {
            return Vec::new();
        }
        let folder = self.repository.join(COPY);
        vec![
            (folder.join("action.yml"), include_str!("../../../templates/action.yml").into()),
            (folder.join("source"), install_arguments(self.source).join("\n") + "\n"),
        ]
    }
}

/// The default branch, or the names that it is likely to get. A push to it is held to its own
/// snapshot, so the branch that is checked out will do only if there is no other.
fn default_branches(repository: &Path) -> Vec<String> {
    let git = |words| Git::at(repository).run(words, &[]).ok().filter(|text| !text.is_empty());
    let named = git("symbolic-ref --quiet refs/remotes/origin/HEAD");
    if let Some(branch) = named.as_deref().and_then(|it| it.strip_prefix("refs/remotes/origin/")) {
        return vec![branch.into()];
    }
    let all = git("for-each-ref --format=%(refname:short) refs/heads refs/remotes/origin");
    let all = all.iter().flat_map(|all| all.lines());
    let all: BTreeSet<_> = all.map(|name| name.strip_prefix("origin/").unwrap_or(name)).collect();
    let usual = ["main", "master", "trunk", "develop"].into_iter().filter(|it| all.contains(it));
    match (usual.map(String::from).collect::<Vec<_>>(), git("branch --show-current")) {
        (usual, _) if !usual.is_empty() => usual,
        (_, Some(only)) if all.len() == 1 => vec![only],
        // Before the first push a branch is often renamed.
        (_, Some(first)) if all.is_empty() && first != "main" => vec!["main".into(), first],
        _ => vec!["main".into(), "master".into()],
    }
}

/// What a workflow's `uses` takes: `owner/repository@commit`.
fn on_github(source: &HarnessSource) -> Option<String> {
    let HarnessSource::Git { url, rev: Some(rev) } = source else { return None };
    let name = url.strip_prefix("https://github.com/")?.trim_end_matches('/');
    Some(format!("{}@{rev}", name.strip_suffix(".git").unwrap_or(name)))
}

/// With these, `cargo install` gets the command from where the suite gets the library.
fn install_arguments(source: &HarnessSource) -> Vec<String> {
    let package = env!("CARGO_PKG_NAME");
    match source {
        HarnessSource::Git { url, rev } => {
            let rev = rev.iter().map(|rev| format!("--rev={rev}"));
            [format!("--git={url}")].into_iter().chain(rev).chain([package.into()]).collect()
        }
        HarnessSource::Path(checkout) => {
            vec![format!("--path={}", checkout.join("forge-cli").display())]
        }
        HarnessSource::Registry => vec![format!("{package}@{}", env!("CARGO_PKG_VERSION"))],
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_action_is_copied_unless_github_hosts_it() {
        let folder = tempfile::tempdir().unwrap();
        let (repository, project) = (folder.path(), &Project::at(folder.path()).unwrap());
        let written = |url: &str| {
            let source = &HarnessSource::Git { url: url.into(), rev: Some("abc".into()) };
            let ci = Workflows { repository, project, suite: "agent", source, shards: None };
            let [(_, workflow), _] = ci.files();
            (workflow, ci.action())
        };
        let (workflow, copy) = written("https://github.com/owner/harness.git");
        assert!(workflow.contains("uses: owner/harness@abc\n") && copy.is_empty(), "{workflow}");

        let (workflow, copy) = written("https://git.example/harness");
        assert!(workflow.contains("uses: ./.github/actions/forge-harness\n"));
        assert!(copy[0].1.contains("using: composite"));
        assert_eq!(copy[1].1, "--git=https://git.example/harness\n--rev=abc\nforge-harness-cli\n");
    }
}
