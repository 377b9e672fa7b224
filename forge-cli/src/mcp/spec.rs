//! Reading and editing a spec under the improve loop's rules.
//!
//! A refusal costs a proposer an iteration, and a coding agent nothing: it could try words until one
//! was refused as an answer. So an edit is refused only for what the agent can know. The rules that
//! rest on secrets are checked too, and what they find goes to a log for people.

use std::{
    collections::HashMap,
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
    time::SystemTime,
};

use forge_harness_core::{redact, whole_file};
use serde_json::Value;
use similar::TextDiff;

use super::{
    answers::Edited,
    built::Built,
    trouble::{Result, Trouble},
};
use crate::improve::{
    Request,
    guard::{Guard, plain, styled},
    referee::AIMS,
};

/// In the package's `.forge`.
const LOG: &str = "spec-edits.log";

pub struct Editor {
    growth: Option<usize>,
    /// How long each spec may be, by what it was when first read. Edits take turns on this lock.
    limits: Mutex<HashMap<PathBuf, usize>>,
}

impl Editor {
    pub fn new(growth: Option<usize>) -> Self {
        Self { growth, limits: Mutex::default() }
    }

    /// What a proposer would be asked now.
    pub fn request(&self, built: &Built) -> Result<Request> {
        let path = built.spec();
        let mut limits = self.limits.lock().unwrap_or_else(PoisonError::into_inner);
        let spec = plain(&read(&path)?);
        let most = self.guard(&mut limits, &path, &spec)?.max_characters;
        let mut cases = built.runs().latest(&built.visible);
        let room =
            |it: &super::runs::Seen| built.visible.weight(&it.diagnosed.case) * (1.0 - it.worst);
        cases.sort_by(|a, b| room(b).total_cmp(&room(a)));
        let failures = cases.into_iter().filter_map(|it| it.diagnosed.failure).take(AIMS);
        Ok(Request::new(&spec, most, failures.collect(), &[]))
    }

    pub fn edit(&self, built: &Built, old_text: Option<&str>, new_text: &str) -> Result<Edited> {
        let path = built.spec();
        let mut limits = self.limits.lock().unwrap_or_else(PoisonError::into_inner);
        let saved = read(&path)?;
        let old = plain(&saved);
        let new = plain(&match old_text.filter(|text| !text.is_empty()) {
            None => format!("{old}{new_text}"),
            Some(text) => match old.matches(text).count() {
                1 => old.replacen(text, new_text, 1),
                times => return Err(Trouble::NotOnce(times)),
            },
        });
        let mut guard = self.guard(&mut limits, &path, &old)?;
        let mut asked = HashMap::new();
        for seen in built.runs().latest(&built.visible) {
            let (case, inputs) = (seen.diagnosed.case.id(), seen.inputs);
            guard.learn_case(case, inputs.iter().map(|it| &**it), &Value::Null, [].into_iter());
            asked.insert(case.clone(), inputs);
        }
        guard.check(&old, &new).map_err(Trouble::Refused)?;

        // From here on the guard knows secrets, and has no say in the answer.
        let suite = &built.description;
        for (case, row) in suite.cases.iter().zip(&suite.rows) {
            let inputs = asked.get(&case.id).into_iter().flatten().map(|it| &**it);
            guard.learn_case(&case.id, inputs.chain(row["input"].as_str()), row, [].into_iter());
        }
        let diff = TextDiff::from_lines(&old, &new).unified_diff().to_string();
        let remark = guard.check(&old, &new).err().map(|rule| format!(" REVIEW: {rule}"));
        let now = humantime::format_rfc3339_seconds(SystemTime::now());
        let entry = format!("{now} {}{}\n{diff}\n", path.display(), remark.unwrap_or_default());
        log(&built.suite.root.join(".forge"), &redact(&entry))
            .map_err(Trouble::io("log the edit"))?;

        let characters = new.chars().count();
        whole_file::write(&path, styled(new, &saved)).map_err(Trouble::io("write the spec"))?;
        Ok(Edited { diff, characters, max_characters: guard.max_characters })
    }

    fn guard(
        &self,
        limits: &mut HashMap<PathBuf, usize>,
        path: &Path,
        spec: &str,
    ) -> Result<Guard> {
        let mut guard = Guard::new(spec, self.growth).map_err(|_| Trouble::Unclosed)?;
        let limit = *limits.entry(path.into()).or_insert(guard.max_characters);
        // A person may have written more since.
        guard.max_characters = limit.max(spec.chars().count());
        Ok(guard)
    }
}

fn read(path: &Path) -> Result<String> {
    fs::read_to_string(path).map_err(|error| Trouble::NoSpec(path.into(), error.kind()))
}

fn log(store: &Path, entry: &str) -> io::Result<()> {
    if !store.exists() {
        fs::create_dir_all(store)?;
        fs::write(store.join(".gitignore"), "*\n")?;
    }
    File::options().append(true).create(true).open(store.join(LOG))?.write_all(entry.as_bytes())
}
