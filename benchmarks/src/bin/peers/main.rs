//! Times the harness beside evalcore, mira-eval and a bare loop, and prints a Markdown table.
//!
//! The work is N cases, 2 agents and 3 checks, with 64 trials in flight and no reruns.

mod model;
mod programs;
mod race;

use std::{fmt::Display, fs, path::PathBuf, process::Command};

use anyhow::Result;
use clap::{Parser, ValueEnum};
use model::{Manner, Model};
use programs::{EVALCORE_LIBRARY, FLOOR, IN_PROCESS, MIRA, OVER_HTTP, Profile, Programs};
use race::{Figures, Race, evalcore, ours};

/// Times the harness beside its peers.
#[derive(Parser)]
struct Options {
    /// The rows to run [default: all].
    rows: Vec<Row>,
    /// Where to build and run. The long replies need 5 GB there.
    #[arg(long, default_value = concat!(env!("CARGO_MANIFEST_DIR"), "/peers/target"))]
    folder: PathBuf,
}

#[derive(Clone, Copy, ValueEnum)]
enum Row {
    SlowReplies,
    Http,
    InProcess,
    Debug,
    StartUp,
    LongReplies,
    ColdBuild,
}

struct Bench {
    programs: Programs,
    model: Model,
}

fn main() -> Result<()> {
    let Options { rows, folder } = Options::parse();
    fs::create_dir_all(&folder)?;
    let programs = Programs { folder: folder.canonicalize()? };
    let bench = Bench { programs, model: Model::start()? };
    println!("| work | Forge Harness | peer | floor | target |\n|---|---|---|---|---|");
    let rows = if rows.is_empty() { Row::value_variants() } else { &rows };
    rows.iter().try_for_each(|&row| bench.run(row))
}

impl Bench {
    fn run(&self, row: Row) -> Result<()> {
        match row {
            Row::SlowReplies => {
                let [ours, peer, floor] = self.over_http(1000, Manner::Slowly, 1)?;
                let met = [at_most("the floor's time", ours.wall / floor.wall, 1.1)];
                print("1,000 cases, 200 ms replies, 2% of them 2 s", [&ours, &peer, &floor], &met);
            }
            Row::Http => {
                let [ours, peer, floor] = self.over_http(10_000, Manner::AtOnce, 7)?;
                let above = (ours.cpu - floor.cpu) / (peer.cpu - floor.cpu);
                let met = [
                    at_most("the peer's CPU above the floor", above, 0.5),
                    at_most("its memory", ours.megabytes / peer.megabytes, 1.0),
                ];
                print("10,000 cases over HTTP", [&ours, &peer, &floor], &met);
            }
            Row::InProcess => {
                self.in_process("100,000 cases in-process", 100_000, Profile::Release)?
            }
            Row::Debug => self.in_process("10,000 in a debug build", 10_000, Profile::Debug)?,
            Row::StartUp => {
                let [ours, peer, floor] = self.over_http(1, Manner::AtOnce, 21)?;
                let met = [at_most("20 ms", ours.wall / 0.020, 1.0)];
                print("one case over HTTP", [&ours, &peer, &floor], &met);
            }
            Row::LongReplies => {
                let race = Race { cases: 50_000, url: self.model.url(Manner::AtLength), laps: 1 };
                let suite = self.programs.build(OVER_HTTP, Profile::Release)?;
                let [ours] = race.run(&self.programs.folder, [ours(&suite)])?;
                let met = [at_most("200 MB", ours.megabytes / 200.0, 1.0)];
                print("50,000 cases, 40 KB replies", [&ours, &"", &""], &met);
            }
            Row::ColdBuild => {
                let cpu =
                    |command| self.programs.build_cold(command).map(|it| it.cpu.as_secs_f64());
                let peer = cpu(MIRA)?;
                for (work, command, most) in
                    [("without HTTP", IN_PROCESS, 1.5), ("with default features", OVER_HTTP, 3.5)]
                {
                    let ours = cpu(command)?;
                    let met = [at_most("mira-eval's", ours / peer, most)];
                    let [ours, peer] = [ours, peer].map(|cpu| format!("{cpu:.0} s CPU"));
                    print(&format!("cold build, {work}"), [&ours, &peer, &""], &met);
                }
            }
        }
        Ok(())
    }

    fn over_http(&self, cases: usize, manner: Manner, laps: usize) -> Result<[Figures; 3]> {
        let programs = [
            ours(&self.programs.build(OVER_HTTP, Profile::Release)?),
            evalcore(&self.programs.evalcore_command()?),
            Command::new(self.programs.build(FLOOR, Profile::Release)?),
        ];
        Race { cases, url: self.model.url(manner), laps }.run(&self.programs.folder, programs)
    }

    /// A run of ours always writes its journal and reports. The peer is timed with and without.
    fn in_process(&self, work: &str, cases: usize, profile: Profile) -> Result<()> {
        let library = self.programs.build(EVALCORE_LIBRARY, profile)?;
        let mut reporting = Command::new(&library);
        reporting.arg("--reports");
        let programs =
            [ours(&self.programs.build(IN_PROCESS, profile)?), reporting, Command::new(library)];
        let race = Race { cases, url: self.model.url(Manner::AtOnce), laps: 7 };
        let [ours, reporting, silent] = race.run(&self.programs.folder, programs)?;
        for (work, peer) in [(work, reporting), ("the same, the peer writing nothing", silent)] {
            let mut met = vec![at_most("the peer's time", ours.wall / peer.wall, 1.0)];
            if let Profile::Release = profile {
                met.push(at_most("its memory", ours.megabytes / peer.megabytes, 0.5));
            }
            print(work, [&ours, &peer, &""], &met);
        }
        Ok(())
    }
}

fn at_most(of: &str, ratio: f64, most: f64) -> String {
    let outcome = if ratio <= most { "met" } else { "**missed**" };
    format!("{ratio:.2}× {of}, at most {most}: {outcome}")
}

fn print(work: &str, [ours, peer, floor]: [&dyn Display; 3], targets: &[String]) {
    println!("| {work} | {ours} | {peer} | {floor} | {} |", targets.join("; "));
}
