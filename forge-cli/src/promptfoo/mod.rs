//! Turns a config of promptfoo's into suites. It calls no model, and runs none of the config's code.
//!
//! Each reader takes the keys that it knows and reports the rest, so nothing is dropped unseen.

mod agents;
mod assertion;
mod check;
mod code;
mod config;
mod files;
mod findings;
mod keys;
mod model;
mod node;
mod prompt;
mod provider;
mod sheet;
mod suite;
mod test;
mod text;
mod translate;
mod vars;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use agents::{Agent, Definition};
use anyhow::{Result, ensure};
use config::Config;
use files::Folders;
use findings::{Carried, Findings};
use model::Model;
use node::Fields;
use provider::Kind;
use suite::{Case, Suite};
use test::Test;
use text::Names;
use translate::Translator;

use crate::planned_files::PlannedFiles;

/// The judge where a config has no hosted model at all.
const FALLBACK_JUDGE: &str = "gpt-4.1";

pub struct Imported {
    pub files: PlannedFiles,
    /// Which of the files are suites.
    pub suites: Vec<PathBuf>,
    pub findings: Findings,
}

/// Plans the suite `out`. Tests that are only for some providers or prompts get a suite of their own.
pub fn import(config: &Path, out: &Path) -> Result<Imported> {
    let folders = &Folders { config: config.with_file_name(""), suite: out.with_file_name("") };
    let mut findings = Findings::default();
    let config = Config::read(config, folders, &mut findings)?;
    let agents = agents::all(&config.providers, &config.prompts, folders, out);
    let judge = judge_of(&config, folders, &mut findings);
    let mut cases = CaseBuilder {
        folders,
        findings,
        judge,
        agents: &agents,
        uses_judge: false,
        ids: Names::default(),
        by_agents: BTreeMap::new(),
    };
    for test in &config.tests {
        let added = cases.add(test);
        cases.findings.keep(added);
        ensure!(
            cases.by_agents.values().map(Vec::len).sum::<usize>() <= vars::MAX_CASES,
            "the config has more than the limit of {} cases",
            vars::MAX_CASES
        );
    }
    let CaseBuilder { mut findings, judge, uses_judge, by_agents, .. } = cases;
    let judge = uses_judge.then_some(&judge);
    add_notes(&agents, judge, &mut findings);

    // The group with the most agents gets the name that was asked for.
    let mut groups = Vec::from_iter(by_agents);
    groups.sort_by_key(|(chosen, _)| (chosen.first().copied(), usize::MAX - chosen.len()));
    let (mut new, mut suites, no_agent) = (Vec::new(), Vec::new(), Definition::default());
    for (number, (chosen, cases)) in (1..).zip(groups) {
        let stem = out.file_stem().unwrap_or_default().display();
        let path = if number == 1 {
            out.into()
        } else {
            out.with_file_name(format!("{stem}_{number}.yaml"))
        };
        let chosen = Vec::from_iter(chosen.iter().map(|&at| &agents[at].definition));
        let (agent, variants) =
            chosen.split_first().map_or((&no_agent, &[][..]), |(it, rest)| (*it, rest));
        let suite = Suite { description: config.description.as_deref(), agent, variants, judge };
        new.extend(suite.files(cases, &path, &findings)?);
        suites.push(path);
    }
    new.extend(BTreeSet::from_iter(agents.iter().filter_map(|it| it.adapter.clone())));
    Ok(Imported { files: PlannedFiles { new, edited: None }, suites, findings })
}

fn judge_of(config: &Config, folders: &Folders, findings: &mut Findings) -> Model {
    // If this one can't be a judge, each assertion that needs it says so.
    let named =
        config.judge.as_ref().and_then(|it| translate::judge_of(it, folders, findings).ok());
    let mut hosted = config.providers.iter().filter_map(|provider| match &provider.kind {
        Kind::Model(model) => model.as_judge(),
        _ => None,
    });
    named.or_else(|| hosted.next()).unwrap_or(Model::named(FALLBACK_JUDGE))
}

fn add_notes(agents: &[Agent], judge: Option<&Model>, findings: &mut Findings) {
    match agents {
        [] => findings.note("no provider is left, so fill in the suite's `agent`"),
        [_] => {}
        [first, ..] => findings.note(format!(
            "`{}` is the agent under test. The variants cost calls and change no verdict",
            first.definition.name
        )),
    }
    for file in agents.iter().filter_map(Agent::copied_file) {
        findings.note(format!("the prompts of {file} are copied; edit them in the suite"));
    }
    if let Some(Model { model, .. }) = judge {
        findings.note(format!(
            "the `judge` is {model}, with other prompts than promptfoo's, so its grades may differ"
        ));
    }
}

struct CaseBuilder<'a> {
    folders: &'a Folders,
    findings: Findings,
    agents: &'a [Agent<'a>],
    judge: Model,
    uses_judge: bool,
    ids: Names,
    /// The cases, by the numbers of the agents that run them.
    by_agents: BTreeMap<Vec<usize>, Vec<Case>>,
}

impl CaseBuilder<'_> {
    fn add(&mut self, test: &Test) -> Carried<()> {
        let Self { folders, findings, agents, judge, uses_judge, ids, by_agents } = self;
        let chosen = Vec::from_iter((0..agents.len()).filter(|&at| agents[at].runs(test)));
        if chosen.is_empty() && !agents.is_empty() {
            return Err(test
                .place
                .gap("a test for none of the providers and prompts that are carried"));
        }
        let combinations = vars::combinations(test, folders)?;
        let is_one = combinations.len() == 1;
        for mut input in combinations {
            let words = words_for_id(test, &input, is_one);
            let mut translator =
                Translator { folders, findings, test, vars: input.clone(), judge, uses_judge };
            let Some(checks) = translator.checks() else { continue };
            for prompt in chosen.iter().map(|&at| agents[at].prompt) {
                for message in &*prompt.messages {
                    vars::fill(&message.content, &mut input, &prompt.place, findings)?;
                }
            }
            let id = ids.give(&words, &serde_json::json!(input).to_string());
            let metadata = (!test.metadata.0.is_empty()).then(|| test.metadata.clone());
            by_agents.entry(chosen.clone()).or_default().push(Case { id, input, metadata, checks });
        }
        Ok(())
    }
}

/// The description where that stands for one case, and else the start of each variable.
fn words_for_id(test: &Test, input: &Fields, is_one: bool) -> String {
    let most = if input.0.len() == 1 { 12 } else { 4 };
    let start = |text: String| Vec::from_iter(text.split_whitespace().take(most)).join(" ");
    let values = Vec::from_iter(input.0.iter().map(|(_, value)| start(value.text())));
    test.description.clone().filter(|_| is_one).unwrap_or(values.join(" "))
}
