//! From the command line to a loop that is ready to run.

use std::{env, fs, path::PathBuf, time::SystemTime};

use anyhow::{Context, Result, bail, ensure};
use forge_harness::{agent::calls::Settings, plan};
use forge_harness_core::whole_file;
use forge_harness_gate::{Policy, Verdict};

use super::{
    History, Lasting, Options,
    binary::Suite,
    climb::{Climb, ITERATIONS},
    display,
    git::Git,
    guard::{Guard, plain},
    history::Limits,
    lab::{Lab, Limit},
    proposer::Proposer,
    referee::{Loss, Referee, hold_out_a_share},
    site::{Claim, Site},
};

/// Runs a loop in the current folder's repository. Gives its summary, and whether an error ended it.
pub fn improve(options: &Options) -> Result<(String, Result<()>)> {
    let proposer = Proposer::choose(options)?;
    let (claim, suite) = locate(options)?;
    let git = Git::at(&claim.user);
    let (folder, mut history) =
        if options.resume { last(&claim, &suite)? } else { begin(&claim, &suite, options)? };
    history.limits = limits(options, history.limits);
    let site = Site::prepare(claim, &suite, &history.start, options)?;
    if !options.resume {
        refuse_uncommitted(&git, &site)?;
    }
    let ready = Ready::new(site, proposer, history.limits)?;
    if options.dry_run {
        return Ok(("this was a dry run: no model was called, and no branch made".into(), Ok(())));
    }
    let mut climb = ready.start(folder, history)?;
    let ended: Result<String> = climb
        .run()
        .or_else(|error| Ok(format!("{}, and add --resume", error.downcast::<Limit>()?)));

    let Climb { lab, history, .. } = &climb;
    let held = history.after(history.held).0;
    let diff =
        git.run("diff --no-color --no-ext-diff", &[&history.start, &held, &"--", &lab.site.spec])?;
    let why = match &ended {
        Ok(why) => why,
        Err(error) if error.is::<Lasting>() => "by an error",
        Err(_) => "by an error; once that is mended, add --resume",
    };
    Ok((display::summary(history, &diff, &lab.ledger, &lab.folder, why), ended.map(drop)))
}

/// A suite that a loop can improve. Nothing is spent or written yet.
pub(super) struct Ready {
    site: Site,
    proposer: Proposer,
    referee: Referee,
    guard: Guard,
    spec: String,
    pub settings: Settings,
}

impl Ready {
    pub fn new(site: Site, proposer: Proposer, limits: Limits) -> Result<Self> {
        let (referee, policy, settings) = referee(&site)?;
        let path = site.spec.display();
        let spec = fs::read_to_string(site.tree.join(&site.spec))
            .with_context(|| format!("can't read the spec {path}"))?;
        let guard = Guard::new(&plain(&spec), limits.growth)?;
        let iterations = limits.iterations.unwrap_or(ITERATIONS);
        display::say(&format!("improving {path}, with {proposer} as the proposer"));
        display::say(&display::estimate(&referee, &policy, iterations));
        Ok(Self { site, proposer, referee, guard, spec, settings })
    }

    pub fn start(self, folder: PathBuf, history: History) -> Result<Climb> {
        let Self { site, proposer, referee, guard, spec, settings } = self;
        let lab = Lab::open(site, folder, settings, history.limits)?;
        fs::create_dir_all(lab.of(0))?;
        whole_file::write(lab.spec(0), spec)?;
        Ok(Climb { lab, referee, proposer, guard, history })
    }
}

/// Holds the spec at `HEAD` against the one at `base`, on the held-out cases alone.
pub fn check_held_out(options: &Options, base: &str) -> Result<(String, Verdict)> {
    let (claim, suite) = locate(options)?;
    let (git, folder) = (Git::at(&claim.user), claim.home.join("held-out"));
    let (base, head) = (git.resolve(base)?, git.resolve("HEAD")?);
    let site = Site::prepare(claim, &suite, &head, options)?;
    refuse_uncommitted(&git, &site)?;
    let (referee, _, settings) = referee(&site)?;
    ensure!(!referee.held_out.is_empty(), "the suite has no case to hold out");
    if folder.exists() {
        fs::remove_dir_all(&folder)?;
    }
    let mut lab = Lab::open(site, folder, settings, limits(options, Limits::default()))?;
    let mut record = |number, commit: &str| {
        let object = format!("{commit}:{}", lab.site.spec.display()).replace('\\', "/");
        let shown = git.command("cat-file --filters").arg(&object).output()?;
        ensure!(shown.status.success(), "there is no spec {object}");
        fs::create_dir_all(lab.of(number))?;
        whole_file::write(lab.spec(number), shown.stdout)?;
        let recorded = referee.record(&mut lab.bench(number, 0), &referee.held_out)?;
        recorded.with_context(|| format!("a case could not be measured: {}", lab.last_error))
    };
    let (before, after) = (record(0, &base)?, record(1, &head)?);
    let (word, verdict) = match referee.check_held_out(&mut lab.bench(1, 0), &before)? {
        Ok(()) => ("held", Verdict::Hold),
        Err(Loss::HeldOut) => ("got worse", Verdict::Reject),
        Err(_) => bail!("a case could not be measured: {}", lab.last_error),
    };
    let [from, to] = [before, after].map(|it| referee.score(&it, &referee.held_out).unwrap_or(0.0));
    let (change, cost) = (display::change(from, to), display::cost(&lab.ledger));
    Ok((format!("the held-out cases {word}, {change}\ncost: {cost}"), verdict))
}

pub(super) fn locate(options: &Options) -> Result<(Claim, Suite)> {
    let here = dunce::canonicalize(env::current_dir()?)?;
    let suite = Suite::find(&here, options).map_err(Lasting)?;
    Ok((Claim::take(&here)?, suite))
}

fn last(claim: &Claim, suite: &Suite) -> Result<(PathBuf, History)> {
    let names = [&suite.name, &suite.name_in_runs];
    let is_ours = |it: &History| it.package == suite.package && names.contains(&&it.suite);
    let last = History::all(&claim.user)?.into_iter().rfind(|(_, history)| is_ours(history));
    last.context("this suite has no loop to resume; start one without --resume")
}

fn begin(claim: &Claim, suite: &Suite, options: &Options) -> Result<(PathBuf, History)> {
    let git = Git::at(&claim.user);
    let id = History::id_at(SystemTime::now());
    let branch = options.branch.clone().unwrap_or_else(|| format!("forge/improve-{id}"));
    let name = format!("refs/heads/{branch}");
    ensure!(git.run("check-ref-format", &[&name]).is_ok(), "`{branch}` can't name a branch");
    ensure!(git.resolve(&name).is_err(), "the branch {branch} exists; name another, or --resume");
    let history = super::history::new(id, suite, branch, git.resolve("HEAD")?);
    Ok((History::folder(&claim.user, &history.id)?, history))
}

fn limits(options: &Options, earlier: Limits) -> Limits {
    Limits {
        iterations: options.iterations.or(earlier.iterations),
        calls: options.max_calls.or(earlier.calls),
        dollars: options.max_dollars.or(earlier.dollars),
        time: options.max_time.or(earlier.time),
        growth: options.max_growth.or(earlier.growth),
    }
}

fn refuse_uncommitted(git: &Git, site: &Site) -> Result<()> {
    let status = "status --porcelain --untracked-files=no --";
    ensure!(
        git.run(status, &[&site.spec])?.is_empty(),
        "{} has changes that are not committed, and the loop starts from HEAD; commit or stash them",
        site.spec.display()
    );
    if !git.run(status, &[])?.is_empty() {
        display::say("note: the loop starts from HEAD, without your uncommitted changes");
    }
    Ok(())
}

fn referee(site: &Site) -> Result<(Referee, Policy, Settings)> {
    let (policy, settings) = plan::settings(&site.runner.root)?;
    ensure!(policy.reruns, "with `reruns` off, the loop would take noise for gain");
    let mut cases = site.description.cases.clone();
    hold_out_a_share(&mut cases);
    let referee = Referee::new(cases, policy.clone());
    ensure!(!referee.visible.is_empty(), "the suite has no case that is not held out or ignored");
    Ok((referee, policy, settings))
}
