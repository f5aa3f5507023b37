//! What a command that cron starts needs of the operator's environment.

use std::collections::BTreeMap;

use crate::agent;
use crate::config::Config;

/// Cron starts a command with almost no environment, so a schedule keeps the variables that find
/// the user's programs, settings and caps.
const KEPT_VARIABLES: [&str; 23] = [
    "HOME",
    "PATH",
    "LANG",
    "LC_ALL",
    "TZ",
    "TMPDIR",
    "LOOPDECK_HOME",
    "XDG_CONFIG_HOME",
    "XDG_STATE_HOME",
    "XDG_CACHE_HOME",
    "XDG_DATA_HOME",
    "CLAUDE_CONFIG_DIR",
    "CODEX_HOME",
    "COMPASS_HOME",
    "COMPASS_MAX_USD",
    "COMPASS_MAX_USD_DAY",
    "GIT_CONFIG_GLOBAL",
    "GIT_CONFIG_NOSYSTEM",
    "CARGO_HOME",
    "RUSTUP_HOME",
    "GOPATH",
    "JAVA_HOME",
    "VIRTUAL_ENV",
];

/// Returns the variables to store for a command that cron will start. None of them is a secret.
pub fn kept_variables(_config: &Config) -> BTreeMap<String, String> {
    KEPT_VARIABLES
        .into_iter()
        .filter_map(|name| Some((name.into(), std::env::var(name).ok()?)))
        .collect()
}

/// Returns the agents' variables that are set here. They may hold secrets, so a schedule does not
/// keep them, and its runs will lack them.
fn unkept_agent_variables() -> Vec<String> {
    std::env::vars_os()
        .filter_map(|(name, _)| name.into_string().ok())
        .filter(|name| is_agent_variable(name))
        .collect()
}

fn is_agent_variable(name: &str) -> bool {
    agent::built_ins()
        .flat_map(|agent| agent.footprint().variable_prefixes)
        .any(|prefix| name.starts_with(prefix))
}

/// Returns a sentence for each thing that a command will lack when cron starts it.
pub fn warnings(_config: &Config) -> Vec<String> {
    let unkept = unkept_agent_variables();
    if unkept.is_empty() {
        return vec![];
    }
    vec![format!(
        "Cron will not have {}. Log your agent in, or put them in its own settings.",
        crate::model::list_some(&unkept)
    )]
}
