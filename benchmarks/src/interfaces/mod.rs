//! Times each feature as users call it, on a real suite and the real command, at three sizes.

mod cases;
mod programs;
mod repo;
mod scenes;

use std::{fmt, path::Path};

use anyhow::{Context, Result};
pub use programs::Programs;
use repo::Repo;
pub use scenes::{SCENES, Scene};

use crate::usage::Usage;

/// The most that ten times the input may cost, with some room for noise.
const MOST_GROWTH: f64 = 12.0;
/// How often a scene that grows too fast is played, since other work on the machine inflates CPU time.
const ATTEMPTS: usize = 3;

/// The top of the table.
pub const HEADING: &str = "| what | size | CPU | at 10× | at 100× | growth | peak memory |\n\
                           |---|---|--:|--:|--:|--:|--:|";

/// One command at each size.
pub struct Line {
    name: String,
    size: String,
    usages: Vec<Usage>,
}

impl Scene {
    /// Plays it at `sizes` sizes, each ten times the last. Its repos stay only if they are in `keep`.
    pub fn measure(
        &self,
        programs: &Programs,
        sizes: u32,
        keep: Option<&Path>,
    ) -> Result<Vec<Line>> {
        let mut lines: Vec<Line> = Vec::new();
        for attempt in 0..ATTEMPTS {
            for step in 0..sizes {
                let size = self.size * 10_usize.pow(step);
                let name = format!("{}-{size}", self.name);
                let folder = tempfile::tempdir()?;
                let kept = keep.filter(|_| attempt == 0).map(|keep| keep.join(&name));
                let mut repo = Repo::new(programs, kept.as_deref().unwrap_or(folder.path()))?;
                (self.play)(&mut repo, size).context(name)?;
                for (position, (name, usage)) in repo.measured.into_iter().enumerate() {
                    if position == lines.len() {
                        let size = format!("{} {}", self.size, self.unit);
                        lines.push(Line { name, size, usages: Vec::new() });
                    }
                    lines[position].add(step as usize, usage);
                }
            }
            if !lines.iter().any(Line::is_steep) {
                break;
            }
        }
        Ok(lines)
    }
}

impl Line {
    fn add(&mut self, step: usize, usage: Usage) {
        match self.usages.get_mut(step) {
            Some(best) if usage.cpu < best.cpu => *best = usage,
            Some(_) => {}
            None => self.usages.push(usage),
        }
    }

    fn growths(&self) -> impl Iterator<Item = f64> {
        self.usages.windows(2).map(|pair| pair[1].cpu.div_duration_f64(pair[0].cpu))
    }

    /// Whether some tenfold step costs much more than ten times as much.
    pub fn is_steep(&self) -> bool {
        self.growths().any(|growth| growth > MOST_GROWTH)
    }
}

impl fmt::Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "| {} | {} |", self.name, self.size)?;
        for step in 0..3 {
            match self.usages.get(step).map(|usage| usage.cpu.as_secs_f64()) {
                Some(seconds @ ..1.0) => write!(f, " {:.0} ms |", seconds * 1e3)?,
                Some(seconds) => write!(f, " {seconds:.1} s |")?,
                None => f.write_str(" |")?,
            }
        }
        let mark = |growth: f64| match growth > MOST_GROWTH {
            true => format!("**{growth:.1}**"),
            false => format!("{growth:.1}"),
        };
        let growths: Vec<_> = self.growths().map(mark).collect();
        let peaks: Vec<_> = self.usages.iter().map(|it| format!("{:.0}", it.megabytes())).collect();
        write!(f, " {} | {} MB |", growths.join(", "), peaks.join(", "))
    }
}
