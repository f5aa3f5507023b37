//! Themes: a style for each role, from a TOML file that may inherit from another.

use std::collections::HashMap;
use std::path::Path;

use ratatui::style::{Color, Modifier, Style};
use serde::Deserialize;

use crate::config::{parse_toml, read_toml};
use crate::pages::Role;
use crate::{Error, Result};

const ROOT: &str = "terminal";
const BUILT_IN: [(&str, &str); 4] = [
    (ROOT, include_str!("../../themes/terminal.toml")),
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
    roles: HashMap<Role, Look>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Look {
    fg: Option<Colour>,
    bg: Option<Colour>,
    bold: bool,
    dim: bool,
    italic: bool,
    underlined: bool,
    reversed: bool,
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Colour(Color);

impl TryFrom<String> for Colour {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        name.parse()
            .map(Self)
            .map_err(|_| format!("{name:?} is not a colour's name, a number up to 255 or #rrggbb"))
    }
}

impl From<Look> for Style {
    fn from(look: Look) -> Self {
        let marks = [
            (look.bold, Modifier::BOLD),
            (look.dim, Modifier::DIM),
            (look.italic, Modifier::ITALIC),
            (look.underlined, Modifier::UNDERLINED),
            (look.reversed, Modifier::REVERSED),
        ];
        let add_modifier = marks
            .into_iter()
            .filter(|(on, _)| *on)
            .map(|(_, mark)| mark)
            .collect();
        Self {
            fg: look.fg.map(|colour| colour.0),
            bg: look.bg.map(|colour| colour.0),
            add_modifier,
            ..Self::new()
        }
    }
}

#[derive(Debug, Clone)]
pub struct Theme(HashMap<Role, Style>);

impl Theme {
    /// The user's `themes/<name>.toml`, else the built-in theme of that name.
    pub fn load(name: &str, config_dir: &Path) -> Result<Self> {
        let (mut styles, mut own_files) = (HashMap::new(), Vec::new());
        let mut next = Some(name.to_owned());
        while let Some(name) = next.take() {
            let path = config_dir.join("themes").join(format!("{name}.toml"));
            // A second visit goes to the built-in theme, so a file can inherit the one it replaces.
            let own: Option<ThemeFile> = if own_files.contains(&name) {
                None
            } else {
                read_toml(&path)?
            };
            let is_root = own.is_none() && name == ROOT;
            let file = match (own, BUILT_IN.iter().find(|(known, _)| *known == name)) {
                (Some(own), _) => own,
                (None, Some((_, text))) => parse_toml(text, &path)?,
                (None, None) if own_files.contains(&name) => {
                    return Err(Error::new(format!("the theme {name} inherits from itself")));
                }
                (None, None) => {
                    let names = BUILT_IN.map(|(name, _)| name).join(", ");
                    return Err(Error::new(format!("there is no theme {name}"))
                        .hint(format!("use one of {names}, or write {}", path.display())));
                }
            };
            for (role, look) in file.roles {
                styles.entry(role).or_insert(look.into());
            }
            own_files.push(name);
            next = file.inherits.or((!is_root).then(|| ROOT.into()));
        }
        Ok(Self(styles))
    }

    /// For `NO_COLOR`.
    pub fn without_colour(mut self) -> Self {
        self.0
            .values_mut()
            .for_each(|style| (style.fg, style.bg) = (None, None));
        self.0.insert(Role::Selected, Style::new().reversed());
        self
    }

    pub fn style(&self, role: Role) -> Style {
        self.0.get(&role).copied().unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn own(name: &str, text: &str) -> Result<Theme> {
        let dir = tempfile::tempdir()?;
        std::fs::create_dir(dir.path().join("themes"))?;
        std::fs::write(dir.path().join(format!("themes/{name}.toml")), text)?;
        Theme::load(name, dir.path())
    }

    #[test]
    fn built_in_themes_style_every_role() {
        let roles = |name| {
            Theme::load(name, Path::new("/nonexistent"))
                .expect("loads")
                .0
                .len()
        };
        assert!(
            BUILT_IN
                .iter()
                .all(|(name, _)| roles(name) == Role::Type as usize + 1)
        );
    }

    #[test]
    fn a_users_theme_overrides_what_it_inherits() {
        let theme = own("dark", "inherits = \"dark\"\nbad = { fg = \"magenta\" }").expect("loads");
        assert_eq!(theme.style(Role::Bad).fg, Some(Color::Magenta));
        assert_eq!(
            theme.style(Role::Good).fg,
            Some(Color::Rgb(0x8e, 0xd4, 0x8a))
        );
    }

    #[test]
    fn faults_are_named() {
        let cause = |text| own("mine", text).expect_err("refused").cause;
        assert!(cause("bad = { fg = \"reddish\" }").contains("\"reddish\" is not a colour"));
        assert!(cause("baad = {}").contains("baad"));
        assert!(cause("inherits = \"mine\"").contains("inherits from itself"));
    }
}
