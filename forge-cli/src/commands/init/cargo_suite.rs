//! The files of a new suite in Rust, and its entry in `Cargo.toml`.

use anyhow::{Context, Result, ensure};
use toml_edit::{Array, ArrayOfTables, DocumentMut, Item, Table, value};

use super::{project::Project, source::HarnessSource};
use crate::planned_files::PlannedFiles;

const DEPENDENCY: &str = "forge-harness";
const TEMPLATES: [(&str, &str); 3] = [
    ("tests/$SUITE.rs", include_str!("../../../templates/suite.rs")),
    ("tests/data/$SUITE.jsonl", include_str!("../../../templates/cases.jsonl")),
    ("tests/snapshots/$SUITE.snap", include_str!("../../../templates/snapshot.snap")),
];

/// The files that add a suite to the project's package, or to a new package that joins its workspace.
/// The rest of a `Cargo.toml` stays as it was.
pub fn plan(
    project: &Project,
    suite: &str,
    paid: bool,
    source: &HarnessSource,
) -> Result<PlannedFiles> {
    let mut new = project.fill(&TEMPLATES, suite);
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
