//! Reads and edits a spec under the improve loop's rules.
//!
//! A refusal costs a proposer an iteration, but a coding agent nothing: it could try words until one
//! was refused for being an answer. So an edit is refused only on grounds that the agent can know. The
//! rules that rest on secrets are checked too, but what they find only goes to a log for people.

use std::{
    collections::HashMap,
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
    sync::Mutex,
    time::SystemTime,
};

use forge_harness_core::{lock, redact, whole_file};
use forge_harness_gate::proposal::AIMS;
use forge_harness_store::run::RunStore;
use serde_json::Value;
use similar::TextDiff;

use super::{
    answers::SpecEdit,
    call::{Result, ToolError},
    runs::CaseInRun,
    suite::BuiltSuite,
};
use crate::improve::{
    proposer::ProposalRequest,
    rules::{EditRules, normalize, with_line_endings_of},
};

/// The log's name, in the package's `.forge`.
const LOG: &str = "spec-edits.log";

pub struct SpecEditor {
    growth: Option<usize>,
    /// Each spec's maximum length, from its length when it was first read. The lock also keeps two
    /// edits from running at once.
    limits: Mutex<HashMap<PathBuf, usize>>,
}

impl SpecEditor {
    pub fn new(growth: Option<usize>) -> Self {
        Self { growth, limits: Mutex::default() }
    }

    /// What a proposer would be asked now.
    pub fn request(&self, built: &BuiltSuite) -> Result<ProposalRequest> {
        let (path, mut limits) = (built.spec(), lock(&self.limits));
        let spec = normalize(&read(&path)?);
        let most = self.rules(&mut limits, &path, &spec)?.max_characters;
        let mut cases = built.runs().latest(&built.visible);
        let lost = |it: &CaseInRun| built.visible.weight(&it.diagnosis.case) * (1.0 - it.worst);
        cases.sort_by(|a, b| lost(b).total_cmp(&lost(a)));
        let failures = cases.into_iter().filter_map(|it| it.diagnosis.failure).take(AIMS);
        Ok(ProposalRequest::new(&spec, most, failures.collect(), &[]))
    }

    /// Replaces `old_text`, or appends if there is none.
    pub fn edit(
        &self,
        built: &BuiltSuite,
        old_text: Option<&str>,
        new_text: &str,
    ) -> Result<SpecEdit> {
        let (path, mut limits) = (built.spec(), lock(&self.limits));
        let saved = read(&path)?;
        let old = normalize(&saved);
        let new = normalize(&match old_text.filter(|text| !text.is_empty()) {
            None => format!("{old}{new_text}"),
            Some(text) => match old.matches(text).count() {
                1 => old.replacen(text, new_text, 1),
                times => return Err(ToolError::NotOnce(times)),
            },
        });
        let mut rules = self.rules(&mut limits, &path, &old)?;
        let mut asked = HashMap::new();
        for seen in built.runs().latest(&built.visible) {
            let (case, inputs) = (seen.diagnosis.case.id(), seen.inputs);
            rules.add_case(case, inputs.iter().map(|it| &**it), &Value::Null, [].into_iter());
            asked.insert(case.clone(), inputs);
        }
        rules.check(&old, &new).map_err(ToolError::Refused)?;

        // From here on the rules know secrets, so they must not affect the answer.
        let suite = &built.description;
        for (case, row) in suite.cases.iter().zip(&suite.rows) {
            let inputs = asked.get(&case.id).into_iter().flatten().map(|it| &**it);
            rules.add_case(&case.id, inputs.chain(row["input"].as_str()), row, [].into_iter());
        }
        let diff = TextDiff::from_lines(&old, &new).unified_diff().to_string();
        let remark = rules.check(&old, &new).err().map(|rule| format!(" REVIEW: {rule}"));
        let now = humantime::format_rfc3339_seconds(SystemTime::now());
        let entry = format!("{now} {}{}\n{diff}\n", path.display(), remark.unwrap_or_default());
        log(RunStore::of_package(&built.target.root).path(), &redact(&entry))
            .map_err(ToolError::io("log the edit"))?;

        let characters = new.chars().count();
        whole_file::write(&path, with_line_endings_of(&saved, new))
            .map_err(ToolError::io("write the spec"))?;
        Ok(SpecEdit { diff, characters, max_characters: rules.max_characters })
    }

    fn rules(
        &self,
        limits: &mut HashMap<PathBuf, usize>,
        path: &Path,
        spec: &str,
    ) -> Result<EditRules> {
        let mut rules = EditRules::new(spec, self.growth).map_err(|_| ToolError::Unclosed)?;
        let limit = *limits.entry(path.into()).or_insert(rules.max_characters);
        // A person may have made the spec longer since.
        rules.max_characters = limit.max(spec.chars().count());
        Ok(rules)
    }
}

fn read(path: &Path) -> Result<String> {
    fs::read_to_string(path).map_err(|error| ToolError::NoSpec(path.into(), error.kind()))
}

fn log(store: &Path, entry: &str) -> io::Result<()> {
    if !store.exists() {
        fs::create_dir_all(store)?;
        fs::write(store.join(".gitignore"), "*\n")?;
    }
    File::options().append(true).create(true).open(store.join(LOG))?.write_all(entry.as_bytes())
}
