//! Which cases the user asks to have recorded.

use std::env;

use crate::suite::Invalid;

const VARIABLE: &str = "FORGE_RECORD";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RecordScope {
    /// Every case.
    All,
    /// The cases without a line. No others run.
    New,
    /// The added, edited and removed cases. All run, since only that shows an edited check.
    Changed,
    /// The cases that the filters select.
    Selected,
}

impl RecordScope {
    /// What `FORGE_RECORD` asks for.
    pub fn from_env() -> Result<Option<Self>, Invalid> {
        let value = |name| env::var_os(name).filter(|value| !value.is_empty());
        let Some(text) = value(VARIABLE) else { return Ok(None) };
        // It would narrow a run whose verdict has to cover every case.
        if let Some(other) = ["FORGE_SHARD", "FORGE_BASE"].iter().find(|it| value(it).is_some()) {
            return Err(Invalid(format!("a run with {other} records nothing; unset {VARIABLE}")));
        }
        let mut scopes = [Self::All, Self::New, Self::Changed, Self::Selected].into_iter();
        scopes.find(|scope| text == scope.name()).map(Some).ok_or_else(|| {
            let text = text.display();
            Invalid(format!("{VARIABLE}: expected all, new, changed or selected, not `{text}`"))
        })
    }

    fn name(self) -> &'static str {
        match self {
            Self::All => "all",
            Self::New => "new",
            Self::Changed => "changed",
            Self::Selected => "selected",
        }
    }

    /// The variable that asks for it, as written before a command.
    pub fn assignment(self) -> String {
        match self {
            Self::All => "INSTA_UPDATE=always".into(),
            _ => format!("{VARIABLE}={}", self.name()),
        }
    }

    /// Whether it records from a run of only some cases, and keeps the lines of the others.
    pub fn allows_partial_run(self) -> bool {
        matches!(self, Self::New | Self::Selected)
    }
}
