//! A new suite's workflows, and a copy of the action where they need one.

use std::{
    collections::BTreeSet,
    ffi::OsStr,
    fs,
    num::NonZeroU16,
    path::{Path, PathBuf},
    process::Command,
};

use forge_harness_core::{Git, git};
use serde_json::json;

use super::{
    project::{Language, Project},
    source::HarnessSource,
};
use crate::planned_files::shown;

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
        let folder = shown(&project.package, repository);
        let guarded = match project.language {
            Language::Rust => ".github/, .cargo/, tests/, forge.toml and *.snap".into(),
            _ => format!(".github/ and {folder}/"),
        };
        let values = [
            ("$GUARDED", guarded),
            ("$JOBS", jobs.trim_end().into()),
            ("$SUITE", suite.into()),
            ("$SHARDS", format!("{:?}", Vec::from_iter(1..=shards.map_or(1, NonZeroU16::get)))),
            ("$BRANCHES", json!(default_branches(repository)).to_string()),
            ("$ACTION", on_github(source).unwrap_or(format!("./{COPY}"))),
            ("$FOLDER", json!(folder).to_string()),
            ("$SETUP", setup_steps(project, repository)),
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

const PYTHON: &str = "actions/setup-python@a309ff8b426b58ec0e2a45f0f869d46889d02405 # v6.2.0";
const NODE: &str = "actions/setup-node@48b55a011bda9f5d6aeb4c2d9c7362e8dae4041e # v6.4.0";

/// Lock files, each with the commands that install what it lists.
type Locks = &'static [(&'static str, &'static [&'static str])];

const PYTHON_LOCKS: Locks = &[
    ("uv.lock", &["python -m pip install uv", "uv sync --locked"]),
    ("poetry.lock", &["pipx install poetry", "POETRY_VIRTUALENVS_IN_PROJECT=true poetry install"]),
    ("Pipfile.lock", &["python -m pip install pipenv", "pipenv install --system --deploy"]),
];
const NODE_LOCKS: Locks = &[
    ("pnpm-lock.yaml", &["npm install --global pnpm", "pnpm install --frozen-lockfile"]),
    ("yarn.lock", &["npm install --global --force corepack", "yarn install"]),
    ("bun.lock", &["npm install --global bun", "bun install --frozen-lockfile"]),
    ("package-lock.json", &["npm ci"]),
];

/// The steps that install what the agent needs, going by the project's own files. They are lines of
/// YAML, without a last line break.
fn setup_steps(project: &Project, repository: &Path) -> String {
    let root = &*project.root;
    let (language, (folder, commands)) = match project.language {
        Language::Rust => return "      # Install here what the agent needs besides Rust.".into(),
        Language::Python => {
            let commands = locked(root, PYTHON_LOCKS).unwrap_or_else(|| unlocked_python(project));
            (setup(PYTHON, "python-version", &python_version(root)), (root, commands))
        }
        Language::Node => {
            // The packages of a workspace share the lock file at its top.
            let mut above = root.ancestors().take_while(|folder| folder.starts_with(repository));
            let lock = above.find_map(|folder| Some((folder, locked(folder, NODE_LOCKS)?)));
            let unlocked =
                root.join("package.json").exists().then_some("npm install --no-package-lock");
            let install = lock.unwrap_or((root, Vec::from_iter(unlocked)));
            (setup(NODE, "node-version", &node_version(root)), install)
        }
    };
    let mut lines = vec![language];
    if !commands.is_empty() {
        lines.push("      - name: Install what the agent needs".into());
        lines.push(format!("        working-directory: {}", json!(shown(folder, repository))));
        lines.push("        run: |".into());
        lines.extend(commands.iter().map(|command| format!("          {command}")));
    }
    lines.join("\n")
}

fn setup(action: &str, input: &str, version: &str) -> String {
    format!("      - uses: {action}\n        with:\n          {input}: {}", json!(version))
}

fn locked(folder: &Path, locks: Locks) -> Option<Vec<&'static str>> {
    locks.iter().find(|(file, _)| folder.join(file).exists()).map(|(_, commands)| commands.to_vec())
}

fn unlocked_python(project: &Project) -> Vec<&'static str> {
    let has = |file| project.root.join(file).exists();
    let declares = |table| project.pyproject.contains_key(table);
    let mut commands = Vec::new();
    if has("requirements.txt") {
        commands.push("python -m pip install -r requirements.txt");
    }
    if has("setup.py") || declares("build-system") || (declares("project") && has("src")) {
        commands.push("python -m pip install -e .");
    } else if declares("project") {
        // It is no package, and pip can't install only a project's dependencies.
        commands.extend(["python -m pip install uv", "uv pip install --system -r pyproject.toml"]);
    } else if has("Pipfile") {
        commands.extend(["python -m pip install pipenv", "pipenv install --system --skip-lock"]);
    }
    commands
}

/// The version that the project pins, or else the one that runs it here, such as `3.12`.
fn python_version(root: &Path) -> String {
    let venv = [".venv/bin/python", ".venv/Scripts/python.exe"].map(|path| root.join(path));
    let mut programs = venv.into_iter().chain(["python3", "python"].map(Into::into));
    let version = pinned(root, ".python-version").or_else(|| {
        let line = programs.find_map(|python| version_of(python, root))?;
        Some(line.strip_prefix("Python ")?.rsplit_once('.')?.0.into())
    });
    version.unwrap_or("3.x".into())
}

/// The version that the project pins, or else the one that runs it here, such as `24`.
fn node_version(root: &Path) -> String {
    let version = pinned(root, ".nvmrc")
        .or_else(|| pinned(root, ".node-version"))
        .or_else(|| Some(version_of("node", root)?.strip_prefix('v')?.split_once('.')?.0.into()));
    version.unwrap_or("lts/*".into())
}

fn version_of(program: impl AsRef<OsStr>, root: &Path) -> Option<String> {
    git::text(Command::new(program).arg("--version").current_dir(root)).ok()
}

/// The version number in `file`. pyenv's file may instead name an environment of this machine.
fn pinned(root: &Path, file: &str) -> Option<String> {
    let text = fs::read_to_string(root.join(file)).ok()?;
    let version = text.lines().next()?.trim().trim_start_matches('v');
    let is_number = !version.is_empty() && version.chars().all(|c| c.is_ascii_digit() || c == '.');
    is_number.then(|| version.into())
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
