//! The workflow's steps that install what the agent needs, read from the project's own files.

use std::{ffi::OsStr, fs, path::Path, process::Command};

use forge_harness_core::git;
use serde_json::json;

use super::{
    changes::shown,
    project::{Language, Project},
};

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

/// The steps as lines of YAML, without a last line break.
pub fn steps(project: &Project, repository: &Path) -> String {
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
            let version = node_version(root);
            (
                setup(NODE, "node-version", &version),
                lock.unwrap_or((root, Vec::from_iter(unlocked))),
            )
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
