//! The files of a new suite for a Python or TypeScript agent.

use super::project::{Language, Project};
use crate::planned_files::{PlannedFiles, shown};

pub fn plan(project: &Project, suite: &str) -> PlannedFiles {
    let (key, file, function) = match project.language {
        Language::Node => {
            ("javascript", "$SUITE_under_test.mjs", include_str!("../../../templates/agent.mjs"))
        }
        _ => ("python", "$SUITE_under_test.py", include_str!("../../../templates/agent.py")),
    };
    // It runs where the project's own code expects to.
    let folder = shown(&project.package, &project.root);
    let agent = format!("{key}: {folder}/{file}:answer\n  dir: ..");
    let definition = include_str!("../../../templates/suite.yaml").replace("$AGENT", &agent);
    let snapshot =
        include_str!("../../../templates/snapshot-yaml.snap").replace("$FOLDER", &folder);
    let templates =
        [("$SUITE.yaml", &*definition), (file, function), ("snapshots/$SUITE.snap", &snapshot)];
    PlannedFiles { new: project.fill(&templates, suite), edited: None }
}
