//! What kind of project `init` was run in.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use serde_json::Value;
use toml_edit::DocumentMut;

const PYTHON: [&str; 4] = ["pyproject.toml", "requirements.txt", "setup.py", "Pipfile"];
const NODE: [&str; 1] = ["package.json"];
/// A project that names one of these can probably reach a paid model.
const CLIENTS: &str = "openai anthropic gemini genai bedrock mistralai groq cohere rig langchain \
    langgraph llamaindex llama crewai autogen litellm ai reqwest ureq httpx requests axios";

#[derive(Clone, Copy)]
pub enum Language {
    Rust,
    Python,
    Node,
}

pub struct Project {
    pub root: PathBuf,
    /// The `Cargo.toml` in `root`, as text and parsed.
    pub manifest: Option<(String, DocumentMut)>,
    /// The folder of the package that gets the suite: `root`, or a new one in it.
    pub package: PathBuf,
    pub language: Language,
    /// Its `pyproject.toml`, or an empty table.
    pub pyproject: toml::Table,
    /// Whether it depends on tsx, with which Node imports any TypeScript.
    pub has_tsx: bool,
    /// Whether its manifests name a model client or an HTTP client.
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
        let manifests = ["Cargo.toml"].iter().chain(&PYTHON).chain(&NODE);
        let mut texts = manifests.filter_map(|name| fs::read_to_string(root.join(name)).ok());
        let text = |name| fs::read_to_string(root.join(name)).ok();
        let (mut pyproject, mut has_tsx) = (toml::Table::new(), false);
        match (language, text("pyproject.toml"), text("package.json")) {
            (Language::Python, Some(text), _) => {
                pyproject = text.parse().context("pyproject.toml does not parse")?;
            }
            (Language::Node, _, Some(text)) => {
                has_tsx = depends_on_tsx(&text).context("package.json does not parse")?;
            }
            _ => {}
        }
        // setuptools would take `evals` for a second package, and refuse to build the project. It
        // ignores a name that Python can't import.
        let is_taken = matches!(language, Language::Python) && discovers_packages(root, &pyproject);
        let folder = if is_taken { "agent-evals" } else { "evals" };
        Ok(Self {
            root: root.into(),
            package: if beside { root.join(folder) } else { root.into() },
            manifest,
            language,
            pyproject,
            has_tsx,
            looks_paid: texts.any(|text| names_client(&text)),
        })
    }
}

fn depends_on_tsx(package_json: &str) -> serde_json::Result<bool> {
    let package: Value = serde_json::from_str(package_json.trim_start_matches('\u{feff}'))?;
    Ok(["dependencies", "devDependencies"].iter().any(|list| package[list].get("tsx").is_some()))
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
