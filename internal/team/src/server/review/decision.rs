//! What a reviewer submits.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::database::sql::{Variant, stored_by_name};

const MAX_NAME_CHARS: usize = 100;
const MAX_REASON_CHARS: usize = 4000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ReviewDecision {
    Approve,
    Refuse,
}

/// A decision that is not recorded yet.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ReviewForm {
    pub decision: ReviewDecision,
    pub name: String,
    pub reason: String,
    /// The version of the promotion that the reviewer saw.
    pub version: Option<String>,
}

impl ReviewForm {
    /// Trims the name and the reason, or says what is wrong with them.
    pub fn validated(self) -> Result<Self, String> {
        let check = |field: &str, text: &str, most: usize| match text.trim() {
            text if !text.chars().any(char::is_alphanumeric) => {
                Err(format!("a decision needs a {field}"))
            }
            text if text.chars().count() > most => {
                Err(format!("the {field} is longer than {most} characters"))
            }
            text => Ok(text.to_owned()),
        };
        let name = check("name", &self.name, MAX_NAME_CHARS)?;
        Ok(Self { name, reason: check("reason", &self.reason, MAX_REASON_CHARS)?, ..self })
    }
}

stored_by_name!(ReviewDecision);

impl fmt::Display for ReviewDecision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Approve => "approved",
            Self::Refuse => "refused",
        })
    }
}
