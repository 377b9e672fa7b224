//! The files of the package that gets the new suite.

use std::{
    fs::{self, File},
    io::Write,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use forge_harness_core::whole_file;
use toml_edit::{Array, ArrayOfTables, DocumentMut, Item, Table, value};

use super::{
    project::{Language, Project},
    source::HarnessSource,
};

const DEPENDENCY: &str = "forge-harness";

/// Paths with their new text. All are worked out before any is written, so an error changes nothing.
pub struct PlannedFiles {
    pub new: Vec<(PathBuf, String)>,
    pub edited: Option<(PathBuf, String)>,
}

impl PlannedFiles {
    pub fn apply(&self) -> Result<()> {
        for (path, text) in &self.new {
            fs::create_dir_all(path.with_file_name(""))
                .and_then(|()| File::create_new(path)?.write_all(text.as_bytes()))
                .with_context(|| format!("can't write {}", path.display()))?;
        }
        self.edited.iter().try_for_each(|(path, text)| {
            whole_file::write(path, text).with_context(|| format!("can't write {}", path.display()))
        })
    }
}

/// `path` relative to `from`, with forward slashes.
pub fn shown(path: &Path, from: &Path) -> String {
    match path.strip_prefix(from).unwrap_or(path).to_string_lossy().replace('\\', "/") {
        itself if itself.is_empty() => ".".into(),
        path => path,
    }
}

/// The files that add a suite to the project's package, or to a new package that joins its workspace.
/// The rest of a `Cargo.toml` stays as it was.
pub fn plan(
    project: &Project,
    suite: &str,
    paid: bool,
    source: &HarnessSource,
) -> Result<PlannedFiles> {
    let mut new = suite_files(project, suite);
    let mut existing = project.manifest.clone();
    if let Some((_, manifest)) = existing.as_mut().filter(|_| project.package == project.root) {
        add_suite(manifest, suite, paid, source)?;
    } else {
        let mut manifest = new_package(existing.is_none());
        add_suite(&mut manifest, suite, paid, source)?;
        new.push((project.package.join("Cargo.toml"), manifest.to_string()));
        existing.iter_mut().try_for_each(|(_, workspace)| add_member(workspace))?;
    }
    let edited = existing.map(|(before, manifest)| {
        // toml_edit writes bare line feeds.
        let after = manifest.to_string().replace("\r\n", "\n");
        let after = if before.contains("\r\n") { after.replace('\n', "\r\n") } else { after };
        (project.root.join("Cargo.toml"), after)
    });
    Ok(PlannedFiles { new, edited })
}

fn new_package(standalone: bool) -> DocumentMut {
    let mut manifest = DocumentMut::new();
    let package = [("name", value("evals")), ("edition", value("2024")), ("publish", value(false))];
    manifest["package"] = Table::from_iter(package).into();
    if standalone {
        manifest["workspace"] = Table::new().into();
    }
    manifest
}

fn add_member(workspace: &mut DocumentMut) -> Result<()> {
    let workspace = workspace.get_mut("workspace").and_then(Item::as_table_like_mut);
    let workspace = workspace.context("Cargo.toml has neither [package] nor [workspace]")?;
    let members = workspace.entry("members").or_insert(value(Array::new())).as_array_mut();
    members.context("`workspace.members` in Cargo.toml is not a list")?.push("evals");
    Ok(())
}

fn add_suite(
    manifest: &mut DocumentMut,
    suite: &str,
    paid: bool,
    source: &HarnessSource,
) -> Result<()> {
    let has = |table| manifest.get(table).is_some_and(|table| table.get(DEPENDENCY).is_some());
    if !has("dependencies") && !has("dev-dependencies") {
        let table = manifest.entry("dev-dependencies").or_insert(Table::new().into());
        let table = table.as_table_like_mut().context("`dev-dependencies` is not a table")?;
        table.insert(DEPENDENCY, value(source.dependency()));
    }
    let tests = manifest.entry("test").or_insert(ArrayOfTables::new().into());
    let tests =
        tests.as_array_of_tables_mut().context("write the tests in Cargo.toml as [[test]]")?;
    ensure!(
        tests.iter().all(|test| test.get("name").and_then(Item::as_str) != Some(suite)),
        "Cargo.toml has a test `{suite}`, so nothing was written; choose another --name"
    );
    let mut test = Table::from_iter([("name", value(suite)), ("harness", value(false))]);
    if paid {
        test["test"] = value(false);
    }
    tests.push(test);
    Ok(())
}

/// The suite's source, dataset and snapshot, and a worker for an agent that is not written in Rust.
fn suite_files(project: &Project, suite: &str) -> Vec<(PathBuf, String)> {
    let folder = shown(&project.package, &project.root);
    let with_arguments = |template: &str, arguments: &[&str]| {
        let arguments: Vec<_> = arguments.iter().map(|argument| format!("{argument:?}")).collect();
        template.replace("$ARGUMENTS", &arguments.join(", "))
    };
    let mut files = vec![
        (format!("tests/data/{suite}.jsonl"), include_str!("../../../templates/cases.jsonl")),
        (format!("tests/snapshots/{suite}.snap"), include_str!("../../../templates/snapshot.snap")),
    ];
    let agent = match project.language {
        Language::Rust => include_str!("../../../templates/suite.rs").to_owned(),
        Language::Python => {
            files
                .push((format!("{suite}_worker.py"), include_str!("../../../templates/worker.py")));
            let module = format!("{folder}.{suite}_worker");
            with_arguments(include_str!("../../../templates/suite-python.rs"), &["-m", &module])
        }
        Language::Node => {
            let name = format!("{suite}_worker.mjs");
            let script = format!("{folder}/{name}");
            files.push((name, include_str!("../../../templates/worker.mjs")));
            let loader: &[_] = if project.has_tsx { &["--import", "tsx"] } else { &[] };
            let arguments = [loader, &[&script]].concat();
            with_arguments(include_str!("../../../templates/suite-node.rs"), &arguments)
        }
    };
    let source = agent + include_str!("../../../templates/tasks.rs");
    files.insert(0, (format!("tests/{suite}.rs"), &source));
    let fill =
        |(path, text): (_, &str)| (project.package.join(path), text.replace("$SUITE", suite));
    files.into_iter().map(fill).collect()
}
