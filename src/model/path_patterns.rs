//! The patterns with which a loop or an item names paths.

use std::path::Path;

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

/// Patterns of paths from the top of the repository.
pub struct PathPatterns(GlobSet);

impl PathPatterns {
    /// A pattern covers all that is below what it matches. One such as `*.md`, which has a wildcard
    /// and no folder, matches in every folder. The error says why a pattern is none.
    pub fn new(patterns: &[String]) -> Result<Self, String> {
        let mut set = GlobSetBuilder::new();
        for typed in patterns {
            let pattern = typed.trim_start_matches("./").trim_matches('/');
            let pattern = match pattern {
                "" | "." => "**".into(),
                _ if pattern.contains('*') && !pattern.contains('/') => format!("**/{pattern}"),
                _ => pattern.to_owned(),
            };
            // A name such as `[id].tsx` is meant as it stands.
            let literal = globset::escape(&pattern);
            for pattern in [
                format!("{pattern}/**"),
                format!("{literal}/**"),
                pattern,
                literal,
            ] {
                let glob = GlobBuilder::new(&pattern).literal_separator(true).build();
                set.add(glob.map_err(|error| format!("{typed} is no pattern: {}", error.kind()))?);
            }
        }
        set.build().map(Self).map_err(|error| error.to_string())
    }

    pub fn covers(&self, path: &Path) -> bool {
        self.0.is_match(path)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_covers_what_people_expect() {
        for (pattern, covered, not_covered) in [
            ("src/**", "src/a/b.rs", "tests/src/a.rs"),
            ("src", "src/a/b.rs", "srcs/a.rs"),
            ("./src/", "src/a.rs", "a.rs"),
            ("src/*.rs", "src/a.rs", "src/a/b.rs"),
            ("*.md", "docs/a.md", "a.rs"),
            ("**/*.md", "README.md", "a.rs"),
            ("README.md", "README.md", "docs/README.md"),
            ("app/[id].tsx", "app/[id].tsx", "app/x.tsx"),
            ("{a,b}/c", "b/c", "c/c"),
        ] {
            let patterns = PathPatterns::new(&[pattern.into()]).unwrap();
            assert!(patterns.covers(covered.as_ref()), "{pattern}");
            assert!(!patterns.covers(not_covered.as_ref()), "{pattern}");
        }
        assert!(!PathPatterns::new(&[]).unwrap().covers("a".as_ref()));
        assert!(PathPatterns::new(&["a[".into()]).is_err());
    }
}
