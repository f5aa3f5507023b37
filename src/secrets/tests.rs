use std::borrow::Cow;

use proptest::prelude::proptest;
use proptest::sample::select;

use super::{find, mask};
use crate::testing::seeded_cases;

/// Makes the random part of a token, so that the repository holds none.
fn random(length: usize) -> String {
    let letters = "Xq7Lm2Rv9Kd4Tn8Wb3Hs6Jc1Pf5Yg0Za7Ue2".chars();
    letters.cycle().take(length).collect()
}

fn tokens() -> Vec<(&'static str, String)> {
    vec![
        ("GitHub token", format!("ghp_{}", random(36))),
        ("GitHub token", format!("ghs_{}", random(40))),
        (
            "GitHub token",
            format!("github_pat_{}_{}", random(22), random(59)),
        ),
        ("GitLab token", format!("glpat-{}", random(20))),
        ("AWS token", format!("AKIA{}", random(16).to_uppercase())),
        ("Anthropic token", format!("sk-ant-api03-{}AA", random(93))),
        ("Anthropic token", format!("sk-ant-oat01-{}", random(60))),
        (
            "OpenAI token",
            format!("sk-{0}T3Blbk{1}{0}", random(20), "FJ"),
        ),
        ("OpenAI token", format!("sk-proj-{}", random(120))),
        (
            "Slack token",
            format!("xoxb-{0}-{0}-{1}", "2940175836201", random(24)),
        ),
        ("Stripe token", format!("sk_live_{}", random(24))),
        ("npm token", format!("npm_{}", random(36))),
        ("PyPI token", format!("pypi-AgEIcHlwaS5vcmc{}", random(70))),
        ("Google token", format!("AIza{}", random(35))),
        ("Google token", format!("ya29.{}", random(60))),
        ("JSON web token", format!("eyJ{0}.eyJ{0}.{0}", random(30))),
    ]
}

fn private_key() -> String {
    let label = "RSA PRIVATE KEY";
    format!(
        "-----BEGIN {label}-----\n{0}\n{0}\nQx7=\n-----END {label}-----",
        random(64)
    )
}

#[test]
fn each_token_is_found_whole_and_named() {
    for (kind, token) in tokens() {
        let found = find(&format!("é {token}."));
        assert_eq!(found.len(), 1, "{token}");
        assert_eq!(
            (found[0].kind, found[0].range.clone()),
            (kind, 3..3 + token.len())
        );
    }
}

#[test]
fn what_stands_around_a_token_stays() {
    let places = [
        "a,@,b",
        "|@|",
        "KEY=@&x=1",
        r#"{"log":"one\n@\ttwo"}"#,
        r#""\"@\"""#,
        r"\u0007@",
        r"\u001b[1;32m@\u001b[0m",
        "Bearer%20@",
        "https://host/@/x",
        "(@)",
    ];
    for (_, token) in tokens() {
        for place in places {
            assert_eq!(
                mask(&place.replace('@', &token)),
                place.replace('@', "[masked]")
            );
        }
    }
}

#[test]
fn passwords_are_known_by_their_place() {
    assert_eq!(
        mask("postgres://shop:tr0ub@dor@db:5432/shop"),
        "postgres://shop:[masked]@db:5432/shop"
    );
    assert_eq!(
        mask(&format!("aws_secret_access_key = {}\n", random(40))),
        "aws_secret_access_key = [masked]\n"
    );
}

#[test]
fn a_private_key_is_masked_within_its_string() {
    let key = private_key();
    assert_eq!(
        mask(&format!("before\n{key}\nafter")),
        "before\n[masked]\nafter"
    );
    let json = serde_json::json!({ "key": key, "next": 1 }).to_string();
    assert_eq!(mask(&json), r#"{"key":"[masked]","next":1}"#);

    let lines: Vec<_> = key.lines().collect();
    let json = serde_json::to_string(&lines).unwrap();
    let masked: Vec<String> = serde_json::from_str(&mask(&json)).unwrap();
    assert_eq!(
        masked,
        [lines[0], "[masked]", "[masked]", "[masked]", lines[4]]
    );

    let cut_off = serde_json::json!([lines[..2].join("\n"), "next"]).to_string();
    assert_eq!(
        mask(&cut_off),
        format!(r#"["{}\n[masked]","next"]"#, lines[0])
    );
}

#[test]
fn ordinary_text_is_left_alone() {
    let texts = [
        "sourcegraph 3f786850e387550fdab836ed7e6dc881de23001b",
        &format!("\"integrity\": \"sha512-{}==\"", random(86)),
        "api_key = 7c9e6679-7425-40de-944b-e07fc1f90ae7",
        "ada@example.com 192.168.10.14 git@github.com:shop/cart.git",
        "token = get_token()",
        "mistral_ChatCompletionRequestBuilder xai_ChatCompletionRequestBuilder",
        "npm_config_registry_with_a_long_name_after_it task_test_ParsesLongNames",
        "AKIAIOSFODNN7EXAMPLE",
        "aws_secret_access_key=wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY",
        &format!("ghp_{}", "X".repeat(36)),
        "http://localhost:8080,ada@example.com",
        "https://user:password@host https://ci:${TOKEN}@host https://ci:[masked]@host",
        &private_key().replace(&random(64), "..."),
    ];
    for text in texts {
        assert!(matches!(mask(text), Cow::Borrowed(_)), "{text}");
    }
}

proptest! {
    #![proptest_config(seeded_cases(500))]

    #[test]
    fn json_stays_well_formed(
        (_, token) in select(tokens()),
        noise in proptest::collection::vec("[\\\\\"\n\t\u{1}é ,|:@%nu/]{0,4}|://a:|pm_", 4),
        cut in 0..200_usize,
    ) {
        let key = private_key();
        let (head, tail) = key.split_at(cut.min(key.len()));
        let fields = [
            format!("{} {token} {}", noise[0], noise[1]),
            format!("{}{}{head}", noise[1], &token[1..]),
            format!("{}{tail}{}", noise[2], noise[3]),
        ];
        let json = serde_json::to_string(&fields).unwrap();
        let masked: [String; 3] = serde_json::from_str(&mask(&json)).unwrap();
        assert!(!masked[0].contains(&token));
    }
}
