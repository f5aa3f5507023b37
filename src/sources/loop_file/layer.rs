//! The texts of which a loop is made: its file, and each file that extends it.

use std::path::{Path, PathBuf};

/// This line parts a loop's text from that of its extension, in a run's locked copy and in what
/// `loopdeck loops LOOP` prints.
const SEPARATOR: &str = "<!-- loopdeck: what follows extends the loop above -->";

#[derive(Debug, Clone)]
pub struct Layer {
    pub text: String,
    /// It is empty for a text that has no file of its own.
    pub path: PathBuf,
    /// The number of the text's first line in its file.
    pub first_line: u32,
}

impl Layer {
    /// Cuts a text into its layers, of which there is at least one. The first gets the path.
    pub fn split(text: &str, path: &Path) -> Vec<Self> {
        let text = text.trim_start_matches('\u{feff}');
        let mut layers = Vec::new();
        let mut current = Self {
            text: String::new(),
            path: path.into(),
            first_line: 1,
        };
        for (line, number) in text.split_inclusive('\n').zip(1..) {
            if line.trim_end() == SEPARATOR {
                let next = Self {
                    text: String::new(),
                    path: PathBuf::new(),
                    first_line: number + 1,
                };
                layers.push(std::mem::replace(&mut current, next));
            } else {
                current.text.push_str(line);
            }
        }
        layers.push(current);
        layers
    }

    pub fn join(layers: &[Self]) -> String {
        let mut text = String::new();
        for (index, layer) in layers.iter().enumerate() {
            if index > 0 {
                if !text.ends_with('\n') {
                    text.push('\n');
                }
                text.extend([SEPARATOR, "\n"]);
            }
            text.push_str(&layer.text);
        }
        text
    }

    pub fn has_file(&self) -> bool {
        !self.path.as_os_str().is_empty()
    }

    pub fn lines(&self) -> impl Iterator<Item = (&str, u32)> + Clone {
        self.text.lines().zip(self.first_line..)
    }
}
