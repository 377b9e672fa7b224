use std::{
    env,
    io::{self, IsTerminal},
    net::{AddrParseError, IpAddr, Ipv4Addr, SocketAddr},
    time::Duration,
};

use anyhow::Result;
use forge_harness_store::escape;
use forge_harness_team::{
    database::DatabaseArgs,
    server::{self, GeneratedToken, ServerToken, TeamServer},
    upload::LocalRepo,
};

use crate::exit::{self, Exit};

/// How long a stopping server waits for the database to close, and then for blocking tasks.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(2);

/// Serve the dashboard, the review queue and the JSON API
///
/// Every write needs FORGE_TOKEN, and off loopback so does every request. On loopback without that
/// variable, it makes a token and prints a link that signs in.
#[derive(clap::Args)]
pub struct Args {
    /// The port; 0 takes a free one
    #[arg(long, default_value_t = 8080)]
    port: u16,
    /// The IP address to listen on, such as 0.0.0.0 for all
    #[arg(long, default_value = "localhost", value_name = "ADDRESS", value_parser = ip_address)]
    host: IpAddr,
    /// Want the token for every request on loopback too: behind a proxy, or on a shared machine
    #[arg(long)]
    require_token: bool,
    /// Start nothing, and exit with 0 if the server at this port is healthy
    #[arg(long)]
    check: bool,
    #[command(flatten)]
    database: DatabaseArgs,
}

fn ip_address(text: &str) -> Result<IpAddr, AddrParseError> {
    if text == "localhost" { Ok(Ipv4Addr::LOCALHOST.into()) } else { text.parse() }
}

pub fn run(args: Args) -> Result<Exit> {
    let runtime = tokio::runtime::Runtime::new()?;
    let served = runtime.block_on(serve(args));
    runtime.shutdown_timeout(SHUTDOWN_TIMEOUT);
    served.map(|()| Exit::Done)
}

async fn serve(args: Args) -> Result<()> {
    let address = SocketAddr::new(args.host, args.port);
    let given = env::var_os("FORGE_TOKEN").unwrap_or_default();
    let given = Some(given.to_string_lossy()).filter(|text| !text.trim().is_empty());
    let token = given.as_deref().map(ServerToken::given).transpose()?;
    if args.check {
        return server::check(address, token.as_ref()).await;
    }
    let server = TeamServer::bind(address, token, args.require_token).await?;
    let repo = LocalRepo::here()?;
    let db = args.database.open(&repo).await?;
    let is_repo = repo.git_folder.is_some()
        || ["Cargo.toml", ".forge"].iter().any(|name| repo.root.join(name).exists());
    let repo = is_repo.then_some(repo);
    let stop = crate::stop::signal()?;
    exit::print(|out| {
        writeln!(out, "listening on http://{}", server.address)?;
        writeln!(out, "history:     {}", escape::line(&db.location().to_string()))?;
        if let Some(repo) = &repo {
            writeln!(out, "following:   {}", escape::line(&repo.root.to_string_lossy()))?;
        }
        if let Some(GeneratedToken { token, link }) = &server.generated {
            writeln!(out, "sign in:     {link}")?;
            // Output that is not a terminal may end up in a log.
            if io::stdout().is_terminal() {
                writeln!(out, "token:       {}", token.expose())?;
            }
        }
        Ok(())
    })?;
    server.run(db.clone(), repo, stop).await?;
    let _ = tokio::time::timeout(SHUTDOWN_TIMEOUT, db.close()).await;
    Ok(())
}
