//! Finds the two secrets that have no prefix and are known by their place: a password in a URL, and
//! the secret half of an AWS key.

use memchr::memmem;

use super::{FoundSecret, count_while, has_both_cases, is_base64, rest_of_escape};

/// What documentation writes in place of a password.
const PLACEHOLDERS: [&str; 5] = ["password", "pass", "passwd", "pwd", "token"];

const AWS_KEY_BYTES: usize = 40;
const AWS_KEY_NAMES: [&str; 3] = ["secret_access_key", "SECRET_ACCESS_KEY", "ecretAccessKey"];

pub fn find_in_urls(text: &str, secrets: &mut Vec<FoundSecret>) {
    for scheme_end in memmem::find_iter(text.as_bytes(), "://") {
        let start = scheme_end + "://".len();
        let length = count_while(&text.as_bytes()[start..], |byte| {
            !byte.is_ascii_control() && !b" /?\"'`\\,|<>[]".contains(byte)
        });
        if let Some((login, _)) = text[start..start + length].rsplit_once('@')
            && let Some((user, password)) = login.split_once(':')
            && !is_placeholder(password)
        {
            secrets.push(FoundSecret {
                kind: "password in a URL",
                range: start + user.len() + 1..start + login.len(),
            });
        }
    }
}

fn is_placeholder(password: &str) -> bool {
    let is_variable = password.starts_with(['$', '{'])
        || password.starts_with("#{")
        || password.starts_with("%(");
    is_variable
        || password == "%s"
        || password.bytes().all(|byte| b"*xX.".contains(&byte))
        || PLACEHOLDERS
            .iter()
            .any(|word| password.eq_ignore_ascii_case(word))
}

pub fn find_aws_keys(text: &str, secrets: &mut Vec<FoundSecret>) {
    let bytes = text.as_bytes();
    for name in AWS_KEY_NAMES {
        for name_start in memmem::find_iter(bytes, name) {
            let mut start = name_start + name.len();
            start += count_while(&bytes[start..], |byte| b" \t\"'\\:=".contains(byte));
            start += rest_of_escape(bytes, start);
            let value = &bytes[start..bytes.len().min(start + AWS_KEY_BYTES + 1)];
            let key = &value[..count_while(value, is_base64)];
            if key.len() == AWS_KEY_BYTES && has_both_cases(key) && !key.ends_with(b"EXAMPLEKEY") {
                secrets.push(FoundSecret {
                    kind: "AWS token",
                    range: start..start + key.len(),
                });
            }
        }
    }
}
