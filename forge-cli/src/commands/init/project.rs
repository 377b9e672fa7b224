//! What kind of project `init` was run in.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use toml_edit::DocumentMut;

const PYTHON: [&str; 4] = ["pyproject.toml", "requirements.txt", "setup.py", "Pipfile"];
const NODE: [&str; 1] = ["package.json"];
/// A project that names one of these can probably reach a paid model.
const CLIENTS: &str = "openai anthropic gemini genai bedrock mistralai groq cohere rig langchain \
    llama ai reqwest ureq";

#[derive(Clone, Copy, PartialEq)]
pub enum Language {
    Rust,
    Python,
    Node,
}

pub struct Project {
    pub root: PathBuf,
    /// The `Cargo.toml` in `root`, as text and parsed.
    pub manifest: Option<(String, DocumentMut)>,
    /// The folder that gets the suite: `root`, or a new one in it.
    pub package: PathBuf,
    pub language: Language,
    /// Its `pyproject.toml`, or an empty table.
    pub pyproject: toml::Table,
    /// Whether its `Cargo.toml` names a model client or an HTTP client.
    pub looks_paid: bool,
}

impl Project {
    pub fn at(root: &Path) -> Result<Self> {
        let manifest = match fs::read_to_string(root.join("Cargo.toml")) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            read => {
                let text = read.context("can't read Cargo.toml")?;
                let parsed: DocumentMut = text.parse().context("Cargo.toml does not parse")?;
                Some((text, parsed))
            }
        };
        let has = |names: &[&str], endings: &[&str]| {
            let files = fs::read_dir(root).into_iter().flatten().flatten().map(|file| file.path());
            let mut endings_here = files.filter_map(|path| Some(path.extension()?.to_owned()));
            names.iter().any(|name| root.join(name).exists())
                || endings_here.any(|ending| endings.iter().any(|wanted| ending == *wanted))
        };
        let (language, beside) = match &manifest {
            Some((_, manifest)) => (Language::Rust, !manifest.contains_key("package")),
            None if has(&PYTHON, &["py"]) => (Language::Python, true),
            None if has(&NODE, &["ts", "js", "mjs"]) => (Language::Node, true),
            None => (Language::Rust, false),
        };
        let pyproject = match fs::read_to_string(root.join("pyproject.toml")) {
            Ok(text) if language == Language::Python => {
                text.parse().context("pyproject.toml does not parse")?
            }
            _ => toml::Table::new(),
        };
        // setuptools would take `evals` for a second package, and refuse to build the project. It
        // ignores a name that Python can't import.
        let is_taken = language == Language::Python && discovers_packages(root, &pyproject);
        let folder = if is_taken { "agent-evals" } else { "evals" };
        Ok(Self {
            root: root.into(),
            package: if beside { root.join(folder) } else { root.into() },
            looks_paid: manifest.as_ref().is_some_and(|(text, _)| names_client(text)),
            manifest,
            language,
            pyproject,
        })
    }

    /// Each template as a file of the suite's folder, with the suite's name for `$SUITE`.
    pub fn fill(&self, templates: &[(&str, &str)], suite: &str) -> Vec<(PathBuf, String)> {
        let fill = |text: &str| text.replace("$SUITE", suite);
        templates.iter().map(|(path, text)| (self.package.join(fill(path)), fill(text))).collect()
    }
}

/// Whether setuptools builds the project from whichever folders it finds in `root`.
fn discovers_packages(root: &Path, pyproject: &toml::Table) -> bool {
    let backend = pyproject.get("build-system").and_then(|it| it.get("build-backend")?.as_str());
    let settings = pyproject.get("tool").and_then(|tool| tool.get("setuptools"));
    let is_told = |key| settings.is_some_and(|settings| settings.get(key).is_some());
    (pyproject.contains_key("project") || root.join("setup.py").exists())
        && backend.is_none_or(|backend| backend.starts_with("setuptools"))
        && !["packages", "py-modules", "package-dir"].into_iter().any(is_told)
        && !root.join("src").is_dir()
}

fn names_client(manifest: &str) -> bool {
    let is_client = |word| CLIENTS.split(' ').any(|client| client == word);
    manifest.contains("forge-harness-agent")
        || manifest.split(|c: char| !c.is_alphanumeric()).any(is_client)
}
