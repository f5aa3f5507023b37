//! Turns gitleaks' rules, as the `secrets_scanner` crate ships them, into tables for `src/secrets/`.
//!
//! Parsing the rules and compiling their patterns takes far longer than a short-lived process can
//! spare. So they are parsed here, and each is filed under the prefixes that its tokens start with.

use std::collections::BTreeSet;
use std::error::Error;
use std::fmt::Write;
use std::path::PathBuf;
use std::{env, fs};

use regex_syntax::ParserBuilder;
use regex_syntax::hir::Hir;
use regex_syntax::hir::literal::Extractor;
use toml::{Table, Value};

/// A shorter prefix starts too many ordinary words.
const MIN_PREFIX_BYTES: usize = 3;

/// The rules whose ids start like this also match names in code, or parts of base64 images. All but
/// the last are the crate's additions to gitleaks.
const UNWANTED_IDS: [&str; 9] = [
    "brave-",
    "clipdrop-",
    "deepseek-",
    "kingfisher",
    "mistral-",
    "my-internal-",
    "vapi-",
    "xai-",
    "square-access-token",
];

/// gitleaks wants a quote or a space after most tokens, which would miss one in a table or a URL.
const GITLEAKS_ENDING: &str = r#"(?:[\x60'"\s;]|\\[nr]|$)"#;
const ENDING: &str = "(?:[^0-9A-Za-z+]|$)";

/// The vendors whose names are not spelled with one capital.
const VENDORS: [(&str, &str); 9] = [
    ("aws", "AWS"),
    ("digitalocean", "DigitalOcean"),
    ("gcp", "Google"),
    ("github", "GitHub"),
    ("gitlab", "GitLab"),
    ("jwt", "JSON web"),
    ("npm", "npm"),
    ("openai", "OpenAI"),
    ("pypi", "PyPI"),
];

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rerun-if-changed=src/secrets/extra_rules.toml");
    let extra_rules = fs::read_to_string("src/secrets/extra_rules.toml")?;
    let mut entries = Vec::new();
    let mut prefixes = BTreeSet::new();
    for source in [secrets_scanner::rules::BUNDLED_RULES, &extra_rules] {
        let rule_set: Table = source.parse()?;
        for rule in items(rule_set.get("rules")) {
            let Some((entry, rule_prefixes)) = table_entry(rule) else {
                continue;
            };
            for prefix in rule_prefixes {
                prefixes.insert((prefix, entries.len()));
            }
            entries.push(entry);
        }
    }

    let mut code = String::new();
    writeln!(
        code,
        "static RULES: [Rule; {}] = [{}];",
        entries.len(),
        entries.join(",\n")
    )?;
    writeln!(code, "static PREFIXES: &[(&[u8], usize)] = &[")?;
    for (prefix, index) in prefixes {
        writeln!(code, "(b\"{}\", {index}),", prefix.escape_ascii())?;
    }
    writeln!(code, "];")?;
    fs::write(
        PathBuf::from(env::var("OUT_DIR")?).join("secret_rules.rs"),
        code,
    )?;
    Ok(())
}

/// Writes a rule as Rust, if it is for a token that can be known by its prefix. A rule that goes by
/// the words near a value would also mask hashes and ids.
fn table_entry(rule: &Value) -> Option<(String, Vec<Vec<u8>>)> {
    let id = rule.get("id")?.as_str()?;
    let pattern = rule
        .get("regex")?
        .as_str()?
        .replace(GITLEAKS_ENDING, ENDING);
    let spans_words = pattern.contains(r"\s") || pattern.contains(r"[ \t");
    let is_unwanted = UNWANTED_IDS.iter().any(|start| id.starts_with(start));
    if spans_words || is_unwanted || rule.get("path").is_some() {
        return None;
    }
    let mut parser = ParserBuilder::new().unicode(false).utf8(false).build();
    let syntax = parser.parse(&pattern).ok()?;
    let prefixes = prefixes_of(&syntax)?;
    let min_length = syntax.properties().minimum_len()?;
    let min_entropy = match rule.get("entropy") {
        Some(Value::Float(bits)) => *bits,
        Some(Value::Integer(bits)) => *bits as f64,
        _ => 0.0,
    };
    let mut placeholders = Vec::new();
    for allowlist in items(rule.get("allowlists")) {
        placeholders.extend(
            items(allowlist.get("regexes"))
                .iter()
                .filter_map(Value::as_str),
        );
    }
    let kind = kind_of(id);
    let anchored = format!("^(?:{pattern})");
    let placeholders = placeholders.join("|");
    let entry = format!(
        "Rule::new({kind:?}, {anchored:?}, {placeholders:?}, {min_length}, {min_entropy:?})"
    );
    Some((entry, prefixes))
}

fn prefixes_of(syntax: &Hir) -> Option<Vec<Vec<u8>>> {
    let mut prefixes = Vec::new();
    // Classes are only spelled out where they stand for a few letters, such as both cases of one.
    for literal in Extractor::new().limit_class(4).extract(syntax).literals()? {
        if literal.len() >= MIN_PREFIX_BYTES {
            prefixes.push(literal.as_bytes().to_ascii_lowercase());
        }
    }
    (!prefixes.is_empty()).then_some(prefixes)
}

fn kind_of(id: &str) -> String {
    let vendor = id.split('-').next().unwrap_or(id);
    if let Some((_, name)) = VENDORS.iter().find(|(key, _)| *key == vendor) {
        return format!("{name} token");
    }
    let (initial, rest) = vendor.split_at(1);
    format!("{}{rest} token", initial.to_uppercase())
}

fn items(list: Option<&Value>) -> &[Value] {
    list.and_then(Value::as_array).map_or(&[], Vec::as_slice)
}
