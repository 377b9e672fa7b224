//! `FORGE_BASE`: the base branch's settings, so that a change can't lower its own bar.

use std::{collections::BTreeSet, mem, path::PathBuf};

use forge_harness_dataset::field_names;
use forge_harness_gate::Policy;
use forge_harness_store::report::BarChange;
use toml::{Table, Value};

use super::{
    parse::{FILE, parse, read_file},
    run::RunSettings,
    variables,
};
use crate::suite::Invalid;

#[derive(Clone, Debug)]
pub struct BaseBranch {
    /// Holds the base branch's `forge.toml` and `base.snap`, if it has them.
    pub folder: PathBuf,
    /// How the package's own settings differ from the base branch's.
    pub departures: Vec<BarChange>,
}

impl BaseBranch {
    /// Replaces the settings of how strictly the candidate is judged with those in `folder`. `text`
    /// is the package's own file.
    pub(super) fn impose(
        folder: PathBuf,
        text: &str,
        run: &mut RunSettings,
        gate: &mut Policy,
    ) -> Result<Self, Invalid> {
        if !folder.is_dir() {
            return Err(Invalid(format!("FORGE_BASE: {} is no folder", folder.display())));
        }
        refuse_overrides(run)?;
        let base_text = read_file(&folder)?;
        let blame = |error: &dyn std::fmt::Display| Invalid(format!("on the base branch, {error}"));
        let (base_run, base_gate) = parse(&base_text, |_| None).map_err(|error| blame(&error))?;
        let table = |text| toml::from_str::<Table>(text).map_err(|error| blame(&error.message()));
        let (base_table, own_table) = (table(&base_text)?, table(text)?);

        let accepts = mem::take(&mut gate.accepts);
        let new = accepts.iter().filter(|entry| !base_gate.accepts.contains(entry));
        let new = new.map(|entry| BarChange::Accept { entry: entry.clone() });
        let departures = new.chain(changed(&base_table, &own_table)).collect();
        (*gate, run.timeout) = (Policy { accepts, ..base_gate }, base_run.timeout);
        Ok(Self { folder, departures })
    }
}

/// The keys that say how strictly the candidate is judged.
fn held_keys() -> impl Iterator<Item = &'static str> {
    field_names::<Policy>().iter().copied().chain(["timeout"])
}

/// A change can set or unset any variable, and the base branch's variables are not known.
fn refuse_overrides(run: &RunSettings) -> Result<(), Invalid> {
    for key in held_keys() {
        let variable = variables::of(key);
        if variables::value(&variable).is_some() {
            return Err(Invalid(format!(
                "{variable} is set, but this run is held to the base branch's settings; \
                 unset it, and put `{key}` in {FILE}"
            )));
        }
    }
    if run.resume.is_some() || run.rescore.is_some() {
        let why = "a run that is held to the base branch can't `resume` or `rescore`";
        return Err(Invalid(why.into()));
    }
    Ok(())
}

fn changed<'a>(base: &'a Table, own: &'a Table) -> impl Iterator<Item = BarChange> {
    let keys: BTreeSet<_> = base.keys().chain(own.keys()).filter(|key| *key != "accept").collect();
    let shown = |value: Option<&Value>| value.and_then(|value| serde_json::to_string(value).ok());
    keys.into_iter().filter(|key| base.get(*key) != own.get(*key)).map(move |key| {
        let (from, to) = (shown(base.get(key)), shown(own.get(key)));
        BarChange::Setting { key: key.clone(), from, to, held: held_keys().any(|it| it == key) }
    })
}
