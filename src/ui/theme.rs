//! Loads a theme, which gives a style to each role. A theme is a TOML file, and may inherit the
//! roles that it leaves out from another.

use std::collections::HashMap;
use std::path::Path;

use ratatui::style::{Color, Modifier, Style};
use serde::Deserialize;

use crate::config::{parse_toml, read_toml};
use crate::pages::Role;
use crate::{Error, Result};

/// This built-in theme styles every role, and every other theme inherits from it in the end.
const ROOT_THEME: &str = "terminal";
const BUILT_IN_THEMES: [(&str, &str); 4] = [
    (ROOT_THEME, include_str!("../../themes/terminal.toml")),
    ("dark", include_str!("../../themes/dark.toml")),
    ("light", include_str!("../../themes/light.toml")),
    (
        "high-contrast",
        include_str!("../../themes/high-contrast.toml"),
    ),
];

#[derive(Deserialize)]
struct ThemeFile {
    inherits: Option<String>,
    #[serde(flatten)]
    roles: HashMap<Role, RoleStyle>,
}

/// A style as a theme's file writes it.
#[derive(Default, Deserialize)]
// `expecting` sets the words that the user sees when a role's value is not a table.
#[serde(default, deny_unknown_fields, expecting = "struct Look")]
struct RoleStyle {
    fg: Option<ThemeColour>,
    bg: Option<ThemeColour>,
    bold: bool,
    dim: bool,
    italic: bool,
    underlined: bool,
    reversed: bool,
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct ThemeColour(Color);

impl TryFrom<String> for ThemeColour {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        name.parse()
            .map(Self)
            .map_err(|_| format!("{name:?} is not a colour's name, a number up to 255 or #rrggbb"))
    }
}

impl From<RoleStyle> for Style {
    fn from(style: RoleStyle) -> Self {
        let mut modifiers = Modifier::empty();
        modifiers.set(Modifier::BOLD, style.bold);
        modifiers.set(Modifier::DIM, style.dim);
        modifiers.set(Modifier::ITALIC, style.italic);
        modifiers.set(Modifier::UNDERLINED, style.underlined);
        modifiers.set(Modifier::REVERSED, style.reversed);
        Self {
            fg: style.fg.map(|colour| colour.0),
            bg: style.bg.map(|colour| colour.0),
            add_modifier: modifiers,
            ..Self::new()
        }
    }
}

#[derive(Debug, Clone)]
pub struct Theme {
    styles: HashMap<Role, Style>,
}

impl Theme {
    /// Loads the user's `themes/<name>.toml`, or else the built-in theme of that name.
    pub fn load(name: &str, config_dir: &Path) -> Result<Self> {
        let mut styles = HashMap::new();
        let mut visited_names = Vec::new();
        let mut next_name = Some(name.to_owned());
        while let Some(name) = next_name {
            let file = read_theme_file(&name, config_dir, &visited_names)?;
            for (role, style) in file.roles {
                styles.entry(role).or_insert(style.into());
            }
            visited_names.push(name);
            next_name = file.inherits;
        }
        Ok(Self { styles })
    }

    /// Drops every colour, as `NO_COLOR` asks. The selection and the changed words of a diff are
    /// shown in reverse video instead.
    pub fn without_colour(mut self) -> Self {
        for style in self.styles.values_mut() {
            style.fg = None;
            style.bg = None;
        }
        for role in [Role::Selected, Role::AddedWord, Role::RemovedWord] {
            self.styles.insert(role, Style::new().reversed());
        }
        self
    }

    pub fn style(&self, role: Role) -> Style {
        self.styles.get(&role).copied().unwrap_or_default()
    }
}

impl ThemeFile {
    fn inheriting_root_by_default(mut self) -> Self {
        self.inherits.get_or_insert_with(|| ROOT_THEME.into());
        self
    }
}

/// Reads one theme of a chain. `visited_names` holds the themes that inherit from it.
fn read_theme_file(name: &str, config_dir: &Path, visited_names: &[String]) -> Result<ThemeFile> {
    let path = config_dir.join("themes").join(format!("{name}.toml"));
    // A name that comes up a second time means the built-in theme, so the user's `dark.toml` can
    // inherit from the `dark` that it replaces.
    let is_second_visit = visited_names.iter().any(|visited| visited == name);
    if !is_second_visit && let Some(file) = read_toml::<ThemeFile>(&path)? {
        return Ok(file.inheriting_root_by_default());
    }

    match BUILT_IN_THEMES
        .iter()
        .find(|(built_in, _)| *built_in == name)
    {
        Some((ROOT_THEME, text)) => parse_toml(text, &path),
        Some((_, text)) => parse_toml(text, &path).map(ThemeFile::inheriting_root_by_default),
        None if is_second_visit => {
            Err(Error::new(format!("the theme {name} inherits from itself")))
        }
        None => {
            let names = BUILT_IN_THEMES.map(|(name, _)| name).join(", ");
            Err(Error::new(format!("there is no theme {name}"))
                .hint(format!("use one of {names}, or write {}", path.display())))
        }
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use fs_err as fs;
    use ratatui::style::Color;

    use super::{BUILT_IN_THEMES, Theme};
    use crate::Result;
    use crate::pages::Role;

    fn load_user_theme(name: &str, text: &str) -> Result<Theme> {
        let config_dir = tempfile::tempdir()?;
        fs::create_dir(config_dir.path().join("themes"))?;
        fs::write(config_dir.path().join(format!("themes/{name}.toml")), text)?;
        Theme::load(name, config_dir.path())
    }

    #[test]
    fn built_in_themes_style_every_role() {
        let role_count = Role::Type as usize + 1;
        for (name, _) in BUILT_IN_THEMES {
            let theme = Theme::load(name, Path::new("/nonexistent")).expect("loads");
            assert_eq!(theme.styles.len(), role_count, "{name}");
        }
    }

    #[test]
    fn a_users_theme_overrides_what_it_inherits() {
        let text = "inherits = \"dark\"\nbad = { fg = \"magenta\" }";
        let theme = load_user_theme("dark", text).expect("loads");
        assert_eq!(theme.style(Role::Bad).fg, Some(Color::Magenta));
        assert_eq!(
            theme.style(Role::Good).fg,
            Some(Color::Rgb(0x8e, 0xd4, 0x8a))
        );
    }

    #[test]
    fn faults_are_named() {
        let cause = |text| load_user_theme("mine", text).expect_err("refused").cause;
        assert!(cause("bad = { fg = \"reddish\" }").contains("\"reddish\" is not a colour"));
        assert!(cause("baad = {}").contains("baad"));
        assert!(cause("inherits = \"mine\"").contains("inherits from itself"));
    }
}
