use std::{path::PathBuf, time::Duration};

use forge_harness_store::loops::LoopLimits;

/// The options of `forge-harness improve`.
#[derive(Default, clap::Args)]
pub struct LoopOptions {
    /// The suite, where there are several
    #[arg(long, value_name = "NAME")]
    pub test: Option<String>,
    /// Its package, where there are several
    #[arg(long, short, value_name = "NAME")]
    pub package: Option<String>,
    /// Cargo features to build it with
    #[arg(long, short = 'F', default_value = "", hide_default_value = true)]
    pub features: String,
    /// Where to build it [default: a folder of the loop's own]
    #[arg(long, value_name = "DIR")]
    pub target_dir: Option<PathBuf>,
    /// The branch to create [default: forge/improve- and the time]
    #[arg(long, value_name = "NAME", conflicts_with = "resume")]
    pub branch: Option<String>,
    /// The proposer's model, or its deployment on Azure
    #[arg(long, value_name = "NAME")]
    pub proposer_model: Option<String>,
    /// A shell command as the proposer: the request on its input, the new spec on its output
    #[arg(long, value_name = "CMD", conflicts_with = "proposer_model")]
    pub proposer_command: Option<String>,
    /// How many proposals to try [default: 10]
    #[arg(long, value_name = "N")]
    pub iterations: Option<usize>,
    /// Stop at this many model calls [default: the suite's budget]
    #[arg(long, value_name = "N")]
    pub max_calls: Option<u64>,
    /// Stop at this many dollars [default: the suite's budget]
    #[arg(long, value_name = "AMOUNT", value_parser = dollars)]
    pub max_dollars: Option<f64>,
    /// Stop after this long, such as 30m
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    pub max_time: Option<Duration>,
    /// Characters that the loop may add to the spec [default: half of it, at least 1000]
    #[arg(long, value_name = "N")]
    pub max_growth: Option<usize>,
    /// Go on with the last loop of this suite, under the limits that it had unless given anew
    #[arg(long)]
    pub resume: bool,
    /// Build, check and estimate, with no model call and no branch
    #[arg(long, conflicts_with = "resume")]
    pub dry_run: bool,
}

impl LoopOptions {
    /// The limits that were given, and for the others those of `earlier`.
    pub(super) fn limits(&self, earlier: LoopLimits) -> LoopLimits {
        LoopLimits {
            iterations: self.iterations.or(earlier.iterations),
            calls: self.max_calls.or(earlier.calls),
            dollars: self.max_dollars.or(earlier.dollars),
            time: self.max_time.or(earlier.time),
            growth: self.max_growth.or(earlier.growth),
        }
    }
}

/// Parses an option that is an amount of money.
pub fn dollars(text: &str) -> Result<f64, &'static str> {
    let amount = text.parse().ok().filter(|amount: &f64| amount.is_finite() && *amount >= 0.0);
    amount.ok_or("expected an amount such as 2.50")
}
