//! `FORGE_BASE`: the base branch's settings, so that a change can't lower its own bar.

use std::{
    collections::BTreeSet,
    env,
    path::{Path, PathBuf},
};

use forge_harness_dataset::field_names;
use forge_harness_gate::{Accept, Policy};
use forge_harness_store::report::Departure;
use toml::{Table, Value};

use super::{
    Invalid, Settings,
    settings::{FILE, read_file},
    variables,
};

/// A folder with the base branch's `forge.toml` and `base.snap`, where it has them.
#[derive(Clone, Debug)]
pub struct Base {
    pub folder: PathBuf,
    /// How the settings differ from its own.
    pub departures: Vec<Departure>,
}

/// Whether a key says how strictly the candidate is judged.
fn is_held(key: &str) -> bool {
    key == "timeout" || field_names::<Policy>().contains(&key)
}

impl Settings {
    /// Takes on the base branch's bar, if `FORGE_BASE` is set. `text` is the package's own file.
    pub(super) fn hold_to_base(&mut self, root: &Path, text: &str) -> Result<(), Invalid> {
        let Some(folder) = env::var_os("FORGE_BASE").filter(|folder| !folder.is_empty()) else {
            return Ok(());
        };
        let folder = root.join(folder);
        if !folder.is_dir() {
            return Err(Invalid(format!("FORGE_BASE: {} is no folder", folder.display())));
        }
        self.refuse_overrides()?;
        let theirs = read_file(&folder)?;
        let blame = |error: &dyn std::fmt::Display| Invalid(format!("on the base branch, {error}"));
        let base = Self::parse(&theirs, |_| None).map_err(|error| blame(&error))?;
        let table = |text| toml::from_str::<Table>(text).map_err(|error| blame(&error.message()));
        let (base_table, own_table) = (table(&theirs)?, table(text)?);

        let accepts = std::mem::take(&mut self.gate.accepts);
        let new = accepts.iter().filter(|entry| !base.gate.accepts.contains(entry));
        let new = new.map(|entry: &Accept| Departure::Accept { entry: entry.clone() });
        let departures = new.chain(changed(&base_table, &own_table)).collect();
        (self.gate, self.run.timeout) = (Policy { accepts, ..base.gate }, base.run.timeout);
        self.base = Some(Base { folder, departures });
        Ok(())
    }

    /// A change can set or remove any variable, and none can be compared with the base branch's.
    fn refuse_overrides(&self) -> Result<(), Invalid> {
        for key in field_names::<Policy>().iter().chain(&["timeout"]) {
            let variable = variables::of(key);
            if env::var_os(&variable).is_some_and(|value| !value.is_empty()) {
                return Err(Invalid(format!(
                    "{variable} is set, but this run is held to the base branch's settings; \
                     unset it, and put `{key}` in {FILE}"
                )));
            }
        }
        if self.run.resume.is_some() || self.run.rescore.is_some() {
            let why = "a run that is held to the base branch can't `resume` or `rescore`";
            return Err(Invalid(why.into()));
        }
        Ok(())
    }
}

fn changed<'a>(base: &'a Table, own: &'a Table) -> impl Iterator<Item = Departure> {
    let keys: BTreeSet<_> = base.keys().chain(own.keys()).filter(|key| *key != "accept").collect();
    let shown = |value: Option<&Value>| value.and_then(|value| serde_json::to_string(value).ok());
    keys.into_iter().filter(|key| base.get(*key) != own.get(*key)).map(move |key| {
        let (from, to) = (shown(base.get(key)), shown(own.get(key)));
        Departure::Setting { key: key.clone(), from, to, held: is_held(key) }
    })
}
