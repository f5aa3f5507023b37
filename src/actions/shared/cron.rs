//! What a command that cron starts needs of the operator's environment.

use std::collections::BTreeMap;

use crate::config::Config;
use crate::model::list_some;
use crate::{agent, room, secrets};

/// Cron starts a command with almost no environment, so a schedule keeps the variables that find
/// the user's programs, settings and caps.
const KEPT_VARIABLES: [&str; 25] = [
    "HOME",
    "PATH",
    "USER",
    "SHELL",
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

/// These hold a proxy's address, in either letter case. An address may have a password in it.
const PROXIES: [&str; 8] = [
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "ALL_PROXY",
    "FTP_PROXY",
    "NO_PROXY",
    "NPM_CONFIG_PROXY",
    "NPM_CONFIG_HTTPS_PROXY",
    "CARGO_HTTP_PROXY",
];

/// These choose certificates or a tool's version, in either letter case. The clean room's list of
/// tools' places has the commonest certificates.
const PLAIN_SETTINGS: [&str; 15] = [
    "AWS_CA_BUNDLE",
    "CLAUDE_CODE_CERT_STORE",
    "CLAUDE_CODE_CLIENT_CERT",
    "CLAUDE_CODE_CLIENT_KEY",
    "CODEX_CA_CERTIFICATE",
    "DENO_CERT",
    "GIT_SSL_CAPATH",
    "NODE_USE_ENV_PROXY",
    "NODE_USE_SYSTEM_CA",
    "NPM_CONFIG_CAFILE",
    "UV_NATIVE_TLS",
    "GOTOOLCHAIN",
    "PYENV_VERSION",
    "RBENV_VERSION",
    "RUSTUP_TOOLCHAIN",
];

/// `gh`, `glab` and git sign in with these.
const FORGE_LOGINS: [&str; 5] = [
    "GH_TOKEN",
    "GH_ENTERPRISE_TOKEN",
    "GITHUB_TOKEN",
    "GITLAB_TOKEN",
    "SSH_AUTH_SOCK",
];

/// The shell that cron starts sets these anew.
const SET_BY_CRON: [&str; 2] = ["LOGNAME", "PWD"];

/// What a variable is needed for that is set here, and cannot be stored.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Need {
    Agent,
    Proxy,
    CleanRoom,
    Registry,
    Forge,
    Notify,
}

impl Need {
    fn of(name: &str, config: &Config) -> Option<Self> {
        let settings = &config.settings;
        let mut notify_words = settings.notify.iter().flat_map(|command| &command.args);
        if is_proxy(name) {
            Some(Self::Proxy)
        } else if settings.sandbox.lets_in(name) {
            Some(Self::CleanRoom)
        } else if notify_words.any(|word| expands(word, name)) {
            Some(Self::Notify)
        } else if is_agent_variable(name) {
            let mut agents = settings.agents.values();
            let is_in_settings = agents.any(|agent| agent.env.contains_key(name));
            (!is_in_settings).then_some(Self::Agent)
        } else if room::is_tool_setting(name) {
            Some(Self::Registry)
        } else {
            FORGE_LOGINS.contains(&name).then_some(Self::Forge)
        }
    }

    fn advice(self) -> &'static str {
        match self {
            Self::Agent => "Log your agent in, or put them in its own settings.",
            Self::Proxy => {
                "A proxy's login is never stored. Set it at the top of your crontab, with \
                 `crontab -e`."
            }
            Self::CleanRoom => {
                "A check that needs what [sandbox] lets in will fail. Set that at the top of your \
                 crontab, with `crontab -e`."
            }
            Self::Registry => "Put a registry in the package manager's own settings.",
            Self::Forge => {
                "To reach your forge, it needs a login on disk, such as that of `gh auth login`."
            }
            Self::Notify => "Have your `notify` command read that from a file.",
        }
    }
}

/// Returns the variables to store for a command that cron will start. None of them is a secret.
pub fn kept_variables(_config: &Config) -> BTreeMap<String, String> {
    variables_here()
        .filter(|(name, value)| is_kept(name, value))
        .collect()
}

/// Returns a sentence for each thing that a command will lack when cron starts it. They name
/// variables, and never show a value.
pub fn warnings(config: &Config) -> Vec<String> {
    let mut names_by_need = BTreeMap::<_, Vec<_>>::new();
    for name in unkept_names() {
        if let Some(need) = Need::of(&name, config) {
            names_by_need.entry(need).or_default().push(name);
        }
    }
    names_by_need
        .iter()
        .map(|(need, names)| warning(names, need.advice()))
        .collect()
}

/// Returns a sentence about the variables that a shell line reads here, and will lack under cron.
pub fn warning_for_line(line: &str) -> Option<String> {
    let mut names = unkept_names();
    names.retain(|name| expands(line, name));
    (!names.is_empty()).then(|| warning(&names, "Have the command read that from a file."))
}

fn warning(names: &[String], advice: &str) -> String {
    format!("Cron will not have {}. {advice}", list_some(names))
}

fn variables_here() -> impl Iterator<Item = (String, String)> {
    std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
}

fn unkept_names() -> Vec<String> {
    let mut names: Vec<_> = variables_here()
        .filter(|(name, value)| !value.is_empty() && !is_kept(name, value))
        .map(|(name, _)| name)
        .filter(|name| !SET_BY_CRON.contains(&name.as_str()))
        .collect();
    names.sort();
    names
}

/// A registry's address is not kept, since some have a token in their path that nothing marks.
fn is_kept(name: &str, value: &str) -> bool {
    if KEPT_VARIABLES.contains(&name) {
        return true;
    }
    // A proxy may be written without a scheme, and its user's name alone may be a token.
    let is_wanted = (is_proxy(name) && !value.contains(['@', '?']))
        || room::is_tool_place(name)
        || PLAIN_SETTINGS.contains(&&*name.to_ascii_uppercase());
    is_wanted && secrets::find(value).is_empty()
}

fn is_proxy(name: &str) -> bool {
    PROXIES.contains(&&*name.to_ascii_uppercase())
}

/// Command agents, and Codex's other providers, take their keys from variables of many names.
fn is_agent_variable(name: &str) -> bool {
    name.ends_with("_API_KEY")
        || agent::built_ins()
            .flat_map(|agent| agent.footprint().variable_prefixes)
            .any(|prefix| name.starts_with(prefix))
}

/// Whether a shell line has `$NAME` or `${NAME…}` in it.
fn expands(line: &str, name: &str) -> bool {
    line.split('$').skip(1).any(|rest| {
        let mut words = rest
            .trim_start_matches('{')
            .split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        words.next() == Some(name)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_proxy_or_a_certificate_is_kept_unless_it_holds_a_secret() {
        for (name, value, is_stored) in [
            ("https_proxy", "http://proxy.example:3128", true),
            ("NO_PROXY", "localhost,.example", true),
            ("NODE_EXTRA_CA_CERTS", "/home/ann@corp/ca.pem", true),
            ("npm_config_cafile", "/etc/ca.pem", true),
            ("HTTPS_PROXY", "http://ann:pw@proxy.example", false),
            ("HTTPS_PROXY", "ann:p/w@proxy.example:3128", false),
            ("ALL_PROXY", "socks5://abcdef@proxy.example", false),
            ("HTTP_PROXY", "http://proxy.example/?key=abcdef", false),
            ("PIP_INDEX_URL", "https://pypi.example/abcdef/simple", false),
            ("CLAUDE_CODE_CLIENT_KEY_PASSPHRASE", "abcdef", false),
        ] {
            assert_eq!(is_kept(name, value), is_stored, "{name}={value}");
        }
    }

    #[test]
    fn a_line_expands_only_the_whole_name() {
        assert!(expands(r#"curl -u "$CI_USER:${CI_PASS:?}""#, "CI_USER"));
        assert!(expands(r#"curl -u "$CI_USER:${CI_PASS:?}""#, "CI_PASS"));
        assert!(!expands("echo CI $CI_USER", "CI"));
    }
}
