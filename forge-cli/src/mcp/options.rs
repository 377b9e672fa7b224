use forge_harness_team::database::DatabaseArgs;

/// What the person who starts the server decides, and no tool can change.
#[derive(Clone, clap::Args)]
#[group(id = "mcp")]
pub struct McpOptions {
    /// The cargo features to build suites with
    #[arg(long, default_value = "", hide_default_value = true)]
    pub features: String,
    /// How many characters a spec may grow by [default: half of it, and at least 1000]
    #[arg(long, value_name = "CHARACTERS")]
    pub max_growth: Option<usize>,
    /// The most model calls that the session may make [default: the suite's budget]
    #[arg(long, value_name = "N")]
    pub max_calls: Option<u64>,
    /// The most dollars that it may spend [default: the suite's budget]
    #[arg(long, value_name = "AMOUNT", value_parser = crate::improve::dollars)]
    pub max_dollars: Option<f64>,
    /// The history that memory searches.
    #[command(flatten)]
    pub database: DatabaseArgs,
}
