//! Says which of the operator's variables and tools a room gets.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::shell::Access;
use super::{CleanRoom, credentials, jail};
use crate::process::variables::without_checkout;

/// These say who and where the user is.
const BASICS: [&str; 10] = [
    "PATH", "USER", "LOGNAME", "SHELL", "LANG", "LANGUAGE", "LC_ALL", "LC_CTYPE", "TZ", "CI",
];

/// Each of these names a file or a folder that tools only read.
const TOOL_PLACES: [&str; 25] = [
    "RUSTUP_HOME",
    "PYENV_ROOT",
    "UV_PYTHON_INSTALL_DIR",
    "NVM_DIR",
    "VOLTA_HOME",
    "GOROOT",
    "JAVA_HOME",
    "ANDROID_HOME",
    "DOTNET_ROOT",
    "RBENV_ROOT",
    "ASDF_DIR",
    "ASDF_DATA_DIR",
    "MISE_DATA_DIR",
    "SDKROOT",
    "DEVELOPER_DIR",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "NIX_SSL_CERT_FILE",
    "CURL_CA_BUNDLE",
    "REQUESTS_CA_BUNDLE",
    "NODE_EXTRA_CA_CERTS",
    "GIT_SSL_CAINFO",
    "PIP_CERT",
    "CARGO_HTTP_CAINFO",
    "NPM_CONFIG_CAFILE",
];

/// These choose a tool's version, or where it gets packages. Either letter case counts.
const TOOL_SETTINGS: [&str; 23] = [
    "RUSTUP_TOOLCHAIN",
    "PYENV_VERSION",
    "RBENV_VERSION",
    "GOTOOLCHAIN",
    "GOFLAGS",
    "GOPROXY",
    "GOPRIVATE",
    "GOSUMDB",
    "GONOSUMDB",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "ALL_PROXY",
    "NO_PROXY",
    "PIP_INDEX_URL",
    "PIP_EXTRA_INDEX_URL",
    "UV_INDEX",
    "UV_INDEX_URL",
    "UV_DEFAULT_INDEX",
    "UV_EXTRA_INDEX_URL",
    "UV_NATIVE_TLS",
    "NPM_CONFIG_REGISTRY",
    "COREPACK_NPM_REGISTRY",
    "YARN_NPM_REGISTRY_SERVER",
];

/// Without a private home, tools must find their caches where the user has put them.
const CACHE_PLACES: [&str; 9] = [
    "HOME",
    "TMPDIR",
    "XDG_CACHE_HOME",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
    "CARGO_HOME",
    "GOPATH",
    "GOMODCACHE",
    "GOCACHE",
];

/// Common tools are installed in these places in the home.
const HOME_TOOLS: [&str; 19] = [
    ".cargo/bin",
    ".rustup",
    ".pyenv",
    ".nvm",
    ".volta",
    ".asdf",
    ".tool-versions",
    ".rbenv",
    ".sdkman",
    ".bun/bin",
    ".deno/bin",
    ".local/bin",
    ".local/share/uv/python",
    ".local/share/uv/tools",
    ".local/share/pipx",
    ".local/pipx",
    ".local/share/pypoetry",
    ".local/share/mise",
    ".local/share/fnm",
];

impl CleanRoom {
    /// The variables of a command in a room, apart from those of its call.
    pub(super) fn variables(&self, access: Access) -> BTreeMap<OsString, OsString> {
        let mut variables = BTreeMap::new();
        for (name, value) in std::env::vars_os() {
            let text = name.to_string_lossy();
            if self.sandbox.allowance.env.contains(&*text) && text != "PATH" {
                variables.insert(name, value);
            } else if self.is_on_short_list(&text)
                && (access == Access::Install || !credentials::is_in(&value.to_string_lossy()))
                && let Some(value) = without_checkout(&name, &value, &self.checkout)
            {
                variables.insert(name, value);
            }
        }
        if let Ok(path) = std::env::join_paths(self.path_entries()) {
            variables.insert("PATH".into(), path);
        }
        if self.sandbox.is_confined() {
            variables.insert("HOME".into(), self.home().into());
        }
        // Poetry would otherwise leave an environment in the home for each new folder.
        variables
            .entry("POETRY_VIRTUALENVS_IN_PROJECT".into())
            .or_insert("true".into());
        // An overlay makes a folder look new, so uv builds the project again. It can do that from
        // its cache, but only if it knows not to ask the index.
        if access == Access::Offline && self.sandbox.is_confined() {
            variables.entry("UV_OFFLINE".into()).or_insert("1".into());
        }
        variables
    }

    pub(super) fn is_on_short_list(&self, name: &str) -> bool {
        BASICS.contains(&name)
            || is_tool_place(name)
            || is_tool_setting(name)
            || (!self.sandbox.is_confined() && CACHE_PLACES.contains(&name))
    }

    /// The folders on a room's `PATH`. One that leads into the checkout must have been let in.
    pub(super) fn path_entries(&self) -> Vec<PathBuf> {
        let let_in = self.let_in();
        let mut entries: Vec<_> =
            std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect();
        entries.retain(|entry| {
            let_in.iter().any(|folder| entry.starts_with(folder))
                || without_checkout("PATH".as_ref(), entry.as_ref(), &self.checkout).is_some()
        });
        if self.sandbox.is_confined() {
            entries.push(jail::PROGRAMS.into());
        }
        entries
    }

    fn let_in(&self) -> Vec<PathBuf> {
        let listed = self.sandbox.allowance.read.iter();
        listed.map(|path| self.config.resolve(path)).collect()
    }

    /// The path at which a confined command has its private home.
    pub(super) fn home(&self) -> PathBuf {
        let usable = std::env::home_dir().filter(|home| home.parent().is_some() && home.is_dir());
        usable.unwrap_or(jail::SPARE_HOME.into())
    }

    /// The folders that a confined command finds empty or replaced.
    pub(super) fn hidden_folders(&self) -> Vec<PathBuf> {
        let config = &self.config;
        let ours = [
            &self.checkout,
            &self.git_dir,
            &config.state_dir,
            &config.config_dir,
        ];
        let mut hidden = jail::PRIVATE_FOLDERS.map(PathBuf::from).to_vec();
        hidden.push(self.home());
        for folder in ours {
            if !hidden.iter().any(|outer| folder.starts_with(outer)) {
                hidden.push(folder.clone());
            }
        }
        hidden
    }

    /// What a confined command may read inside the hidden folders.
    pub(super) fn readable(&self) -> Vec<PathBuf> {
        let home = self.home();
        let mut readable = HOME_TOOLS.map(|path| home.join(path)).to_vec();
        readable.extend(
            TOOL_PLACES
                .iter()
                .filter_map(std::env::var_os)
                .map(PathBuf::from),
        );
        readable.retain(|path| !path.starts_with(&self.checkout));
        for entry in self.path_entries() {
            readable.push(self.installation_of(&entry).unwrap_or(&entry).to_owned());
        }
        // A folder that holds the home or the checkout would bring all of that back.
        readable.retain(|path| !home.starts_with(path) && !self.checkout.starts_with(path));
        readable.extend(self.let_in());

        let hidden = self.hidden_folders();
        readable
            .retain(|path| path.exists() && hidden.iter().any(|folder| path.starts_with(folder)));
        readable.sort();
        readable.dedup_by(|inner, outer| inner.starts_with(outer));
        readable
    }

    /// A program in `bin` often needs the `lib` beside that. `~/.local` has one too, among much
    /// that is private.
    fn installation_of<'p>(&self, bin: &'p Path) -> Option<&'p Path> {
        let prefix = bin.parent()?;
        let has_libraries = ["lib", "libexec"]
            .iter()
            .any(|name| prefix.join(name).is_dir());
        let is_private =
            self.home().join(".local").starts_with(prefix) || prefix.join(".git").exists();
        (has_libraries && !is_private).then_some(prefix)
    }
}

/// Whether a variable only names a file or a folder that tools read.
pub fn is_tool_place(name: &str) -> bool {
    TOOL_PLACES.contains(&name)
}

/// Whether a variable chooses a tool's version, or where it gets packages.
pub fn is_tool_setting(name: &str) -> bool {
    TOOL_SETTINGS.contains(&&*name.to_ascii_uppercase())
}
