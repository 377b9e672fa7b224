//! Runs the steps of `action.yml` as GitHub's runner does. It knows only the keys, expressions and
//! actions that the file uses, and panics at any other.

use std::{
    collections::BTreeMap,
    env, fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use forge_harness_tests::{Command, checkout};
use serde::Deserialize;
use tempfile::TempDir;

pub type Words = BTreeMap<String, String>;

#[derive(Deserialize)]
pub struct Action {
    inputs: BTreeMap<String, Words>,
    outputs: BTreeMap<String, Words>,
    pub runs: Runs,
}

#[derive(Deserialize)]
pub struct Runs {
    pub steps: Vec<Step>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Step {
    id: String,
    name: String,
    r#if: Option<String>,
    #[serde(rename = "continue-on-error")]
    may_fail: bool,
    pub uses: Option<String>,
    with: Words,
    shell: String,
    pub run: Option<String>,
    pub env: Words,
}

impl Action {
    pub fn read() -> Self {
        serde_saphyr::from_str(&fs::read_to_string(checkout().join("action.yml")).unwrap()).unwrap()
    }
}

/// What outlasts a job.
pub struct Storage {
    folder: TempDir,
    /// Oldest first.
    pub caches: Vec<String>,
    /// Whether uploads of artifacts fail.
    pub is_full: bool,
}

impl Storage {
    pub fn new() -> Self {
        Self { folder: TempDir::new().unwrap(), caches: Vec::new(), is_full: false }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }
}

/// One use of the action, on a fresh machine.
pub struct Job<'a> {
    storage: &'a mut Storage,
    /// What expressions can name.
    context: Words,
    variables: Words,
    workspace: &'a Path,
    log: String,
}

/// How a job ended.
pub struct Ended {
    pub code: i32,
    pub verdict: String,
    pub log: String,
    pub summary: String,
}

impl<'a> Job<'a> {
    pub fn new(
        storage: &'a mut Storage,
        workspace: &'a Path,
        mut variables: Words,
        token: &str,
    ) -> Self {
        let temp = storage.path("temp");
        let _ = fs::remove_dir_all(&temp);
        fs::create_dir_all(temp.join("bin")).unwrap();
        // Stands in for the minutes that `cargo install` takes, and notes what each build is given.
        let cargo = format!(
            "#!/usr/bin/env bash\n[[ \"$*\" =~ ^install|--no-run ]] && env >> '{}'\n\
             [ \"$1\" = install ] || exec '{}' \"$@\"\nset -e\n\
             [[ \"$*\" = *' --no-default-features '* ]] || exit 8\n\
             from=${{*: -1}}\n[ \"$5\" = --root ] && [ -f \"${{from#--path=}}/src/main.rs\" ] || exit 9\n\
             echo installing\nmkdir -p \"$6/bin\"\nln -s '{}' \"$6/bin\"\n",
            storage.path("builds.env").display(),
            env!("CARGO"),
            env!("CARGO_BIN_EXE_forge-harness"),
        );
        fs::write(temp.join("bin/cargo"), cargo).unwrap();
        fs::set_permissions(temp.join("bin/cargo"), fs::Permissions::from_mode(0o755)).unwrap();
        let temp = temp.display().to_string();
        variables.extend([
            ("PATH".into(), format!("{temp}/bin:{}", env::var("PATH").unwrap())),
            ("RUNNER_TEMP".into(), temp.clone()),
            ("GITHUB_STEP_SUMMARY".into(), format!("{temp}/summary")),
        ]);
        variables.entry("CARGO".into()).or_insert(format!("{temp}/bin/cargo"));
        variables.entry("GITHUB_ACTION_PATH".into()).or_insert(checkout().display().to_string());
        let context = [("runner.temp".into(), temp), ("github.token".into(), token.into())].into();
        Self { storage, context, variables, workspace, log: String::new() }
    }

    pub fn run(mut self, inputs: &[(&str, &str)]) -> Ended {
        let action = Action::read();
        for (name, input) in &action.inputs {
            self.context.insert(format!("inputs.{name}"), self.fill(&input["default"]));
        }
        for (name, value) in inputs {
            *self.context.get_mut(&format!("inputs.{name}")).expect(name) = (*value).into();
        }
        let mut code = 0;
        for step in &action.runs.steps {
            if code != 0 || step.r#if.as_ref().is_some_and(|it| self.evaluate(it).is_empty()) {
                continue;
            }
            self.log += &format!("== {}\n", step.name);
            let outputs;
            (code, outputs) = match &step.uses {
                Some(uses) => match self.stand_in(uses, &self.fill_all(&step.with)) {
                    Some(outputs) => (0, outputs),
                    None => (1, Words::new()),
                },
                None => self.shell(step),
            };
            if step.may_fail {
                code = 0;
            }
            let named = outputs
                .into_iter()
                .map(|(name, value)| (format!("steps.{}.outputs.{name}", step.id), value));
            self.context.extend(named);
        }
        let summary =
            fs::read_to_string(&self.variables["GITHUB_STEP_SUMMARY"]).unwrap_or_default();
        let verdict = self.fill(&action.outputs["verdict"]["value"]);
        Ended { code, verdict, summary, log: self.log }
    }

    fn shell(&mut self, step: &Step) -> (i32, Words) {
        assert_eq!(step.shell, "bash");
        let [output, path] = ["output", "path"].map(|name| self.storage.path(name));
        for file in [&output, &path] {
            fs::write(file, "").unwrap();
        }
        let bash = Command::new("bash", self.workspace).args("--noprofile --norc -eo pipefail -c");
        let bash = bash.arg(self.fill(step.run.as_ref().unwrap()));
        let bash = bash.env("GITHUB_OUTPUT", &output).env("GITHUB_PATH", &path);
        let own = self.fill_all(&step.env);
        let variables = self.variables.iter().chain(&own);
        let run = variables.fold(bash, |bash, (name, value)| bash.env(name, value)).run();
        self.log.extend([run.stdout, run.stderr]);
        for folder in fs::read_to_string(path).unwrap().lines() {
            self.variables.get_mut("PATH").unwrap().insert_str(0, &format!("{folder}:"));
        }
        let outputs = fs::read_to_string(output).unwrap();
        let outputs = outputs.lines().map(|line| line.split_once('=').unwrap());
        (run.code.unwrap(), outputs.map(|(name, value)| (name.into(), value.into())).collect())
    }

    /// Does what one of GitHub's own actions does. Gives its outputs, unless it fails.
    fn stand_in(&mut self, uses: &str, with: &Words) -> Option<Words> {
        let (storage, glob) = (&mut *self.storage, with["path"].split_once("/*/"));
        let path = Path::new(glob.map_or(&*with["path"], |(folder, _)| folder));
        match uses.split('@').next().unwrap() {
            "actions/cache/save" => {
                assert!(!storage.caches.contains(&with["key"]), "a cache can't be replaced");
                let kept = storage.path(&format!("caches/{}", with["key"]));
                match glob {
                    Some((_, inner)) => fs::read_dir(path).unwrap().flatten().for_each(|it| {
                        copy(&it.path().join(inner), &kept.join(it.file_name()).join(inner));
                    }),
                    None => copy(path, &kept),
                }
                storage.caches.push(with["key"].clone());
            }
            "actions/cache/restore" => {
                let mut starts = with.get("key").into_iter().chain(with.get("restore-keys"));
                let found = starts
                    .find_map(|start| storage.caches.iter().rfind(|key| key.starts_with(start)));
                let Some(key) = found else { return Some(Words::new()) };
                copy(&storage.path(&format!("caches/{key}")), path);
                let hit = (*key == with["key"]).to_string();
                let matched = ("cache-matched-key".into(), key.clone());
                return Some([("cache-hit".into(), hit), matched].into());
            }
            "actions/upload-artifact" if storage.is_full => return None,
            "actions/upload-artifact" => {
                let artifact = storage.path(&format!("artifacts/{}", with["name"]));
                assert!(fs::remove_dir_all(&artifact).is_err() || with["overwrite"] == "true");
                copy(path, &artifact);
                return Some(
                    [("artifact-url".into(), "http://127.0.0.1/artifacts/1".into())].into(),
                );
            }
            "actions/download-artifact" if with.contains_key("name") => {
                let artifact = storage.path(&format!("artifacts/{}", with["name"]));
                artifact.exists().then(|| copy(&artifact, path))?;
            }
            "actions/download-artifact" => {
                let start = with["pattern"].strip_suffix('*').unwrap();
                let all = fs::read_dir(storage.path("artifacts")).into_iter().flatten().flatten();
                let found = all.filter(|it| it.file_name().to_string_lossy().starts_with(start));
                match &Vec::from_iter(found)[..] {
                    [only] => copy(&only.path(), path),
                    all => all.iter().for_each(|it| copy(&it.path(), &path.join(it.file_name()))),
                }
            }
            unknown => panic!("nothing stands in for {unknown}"),
        }
        Some(Words::new())
    }

    fn fill_all(&self, words: &Words) -> Words {
        words.iter().map(|(name, text)| (name.clone(), self.fill(text))).collect()
    }

    fn fill(&self, text: &str) -> String {
        let Some((before, rest)) = text.split_once("${{") else { return text.into() };
        let (expression, after) = rest.split_once("}}").unwrap();
        [before, &self.evaluate(expression), &self.fill(after)].concat()
    }

    /// False is the empty string.
    fn evaluate(&self, expression: &str) -> String {
        for operator in ["||", "&&", "==", "!="] {
            let Some((left, right)) = expression.split_once(operator) else { continue };
            let (left, right) = (self.evaluate(left), self.evaluate(right));
            return match operator {
                "||" if !left.is_empty() => left,
                "&&" if left.is_empty() => left,
                "||" | "&&" => right,
                _ if (left == right) == (operator == "==") => "true".into(),
                _ => String::new(),
            };
        }
        match expression.trim() {
            literal if literal.starts_with('\'') => literal.trim_matches('\'').into(),
            output if output.starts_with("steps.") => {
                self.context.get(output).cloned().unwrap_or_default()
            }
            name => self.context.get(name).expect(name).clone(),
        }
    }
}

fn copy(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    Command::new("cp", from).args("-RPp .").arg(to).run().exits(0);
}
