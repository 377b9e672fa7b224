use std::{fmt, io, process, str::FromStr, time::SystemTime};

/// Names a run and its folder, as in `20270102T101500.123-4711-support`. As text, ids sort by time.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RunId {
    /// When the run started.
    pub started: SystemTime,
    /// The process that started it.
    pub process: u32,
    /// The suite's name, which may itself contain dashes.
    pub suite: String,
}

impl RunId {
    pub(super) fn now(suite: &str) -> Self {
        Self { started: SystemTime::now(), process: process::id(), suite: suite.into() }
    }
}

impl fmt::Display for RunId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}-{}", timestamp(self.started), self.process, self.suite)
    }
}

impl FromStr for RunId {
    type Err = io::Error;

    fn from_str(text: &str) -> io::Result<Self> {
        let parse = || {
            let (process, suite) = text.split_once('-')?.1.split_once('-')?;
            let (started, process) = (parse_timestamp(text)?, process.parse().ok()?);
            Some(Self { started, process, suite: suite.into() })
        };
        parse().ok_or_else(|| io::Error::other(format!("`{text}` is no run's id")))
    }
}

/// `time` in UTC, as the id of a run or a loop starts: `20270102T101500.123`.
pub fn timestamp(time: SystemTime) -> String {
    humantime::format_rfc3339_millis(time).to_string().replace(['-', ':', 'Z'], "")
}

/// Reads the [`timestamp`] at the start of `id`.
pub fn parse_timestamp(id: &str) -> Option<SystemTime> {
    let [year, month, day_and_hour, minute, second] =
        [0..4, 4..6, 6..11, 11..13, 13..19].map(|part| id.get(part));
    let text = format!("{}-{}-{}:{}:{}Z", year?, month?, day_and_hour?, minute?, second?);
    humantime::parse_rfc3339(&text).ok()
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, UNIX_EPOCH};

    use super::*;

    #[test]
    fn an_id_tells_its_time_process_and_suite() {
        let (text, started) =
            ("19700102T000001.002-47-a-b", UNIX_EPOCH + Duration::from_millis(86_401_002));
        let id = RunId { started, process: 47, suite: "a-b".into() };
        assert_eq!((id.to_string(), text.parse().ok()), (text.into(), Some(id)));
        for text in ["", "plan", "1-1-a", "猫猫猫猫猫猫猫猫-1-a", "19700102T000001.002"] {
            assert!(text.parse::<RunId>().is_err(), "{text}");
        }
    }
}
