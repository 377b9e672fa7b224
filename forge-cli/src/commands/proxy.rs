use std::{env, fs, net::SocketAddr, path::PathBuf};

use anyhow::{Context, Result, anyhow};
use forge_harness_agent::{
    Provider,
    proxy::{Standalone, Upstream},
    rules::{Guard, Rules},
};

use crate::exit::{self, Exit};

const TOKEN: &str = "FORGE_PROXY_TOKEN";

/// Put the call rules in front of a model server
///
/// Callers must send FORGE_PROXY_TOKEN as their key. Without that variable a token is made up,
/// unless both ends are on loopback and the upstream takes no key.
#[derive(clap::Args)]
pub struct Args {
    /// A base URL, or a provider such as `ollama` [default: OPENAI_BASE_URL or ANTHROPIC_BASE_URL,
    /// with their keys]
    #[arg(long)]
    upstream: Option<String>,
    /// Where to listen
    #[arg(long, default_value = "127.0.0.1:8081")]
    listen: SocketAddr,
    /// A TOML file of rules [default: only well-formed calls to offered tools]
    #[arg(long)]
    rules: Option<PathBuf>,
    /// How many times in a row the model is nudged before the request fails
    #[arg(long, default_value_t = 3)]
    retries: u32,
}

pub fn run(args: Args) -> Result<Exit> {
    let rules = args.rules.map(|path| {
        let read = || anyhow::Ok(toml::from_str::<Rules>(&fs::read_to_string(&path)?)?);
        read().with_context(|| format!("can't read the rules in {}", path.display()))
    });
    let upstream = match args.upstream {
        None => Upstream::default(),
        Some(url) if url.contains("://") => url.into(),
        Some(name) => {
            let neither =
                "--upstream is no URL that starts with http:// or https://, nor a provider";
            name.parse::<Provider>().map_err(|error| anyhow!("{neither}: {error}"))?.into()
        }
    };
    let guard = Guard::new(rules.transpose()?.unwrap_or_else(Rules::new)).retries(args.retries);
    let proxy = Standalone::new(upstream).listen(args.listen).guard(guard);
    let given = env::var(TOKEN).ok();
    let serving =
        given.iter().fold(proxy, Standalone::token).start().map_err(|error| anyhow!("{error}"))?;
    exit::print(|out| {
        writeln!(out, "OPENAI_BASE_URL={}", serving.url())?;
        let made_up = serving.token().filter(|_| given.is_none());
        made_up.into_iter().try_for_each(|token| writeln!(out, "OPENAI_API_KEY={token}"))
    })?;
    serving.forever()
}
