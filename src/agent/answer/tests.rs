//! Tests of reading an agent's answer out of its output.

use proptest::{prop_assert, prop_assert_eq, proptest};
use serde_json::Value;
use strum::VariantArray;

use super::{failure_class, read};
use crate::model::{CallReply, FailureClass, Job, Judgement, NodeResult, Time, truncate};
use crate::testing::seeded_cases;

const PASSING: &str =
    r#"{"result": "PASS", "summary": "Done {a}.", "confidence_block": {"confidence": 0.9}}"#;

fn reply(job: Job, output: &str) -> Result<CallReply, String> {
    read(job, output.as_bytes(), Time::UNIX_EPOCH).reply
}

fn makers_result(output: &str) -> Result<NodeResult, String> {
    match reply(Job::Maker, output)? {
        CallReply::Answer(answer) => Ok(answer.result),
        unexpected => panic!("{unexpected:?}"),
    }
}

#[test]
fn the_last_object_is_found_among_anything() {
    let value: Value = serde_json::from_str(PASSING).unwrap();
    let pretty = format!("{value:#}").replace('\n', "\r\n");
    for output in [
        format!("\u{feff}{PASSING}"),
        format!(
            "fn main() {{ x }} {{\"result\": \"Timeout\"}}\n```json\n{pretty}\n```\nDone {{}}."
        ),
        format!("{{\"a\": [1, oops\n{PASSING}"),
        format!("{{\"quoted {PASSING}"),
        PASSING
            .replace("result", "Result")
            .replace("PASS", "pass")
            .replace("0.9", "\"0.9\""),
    ] {
        assert_eq!(makers_result(&output), Ok(NodeResult::Pass), "{output}");
    }
}

#[test]
fn whatever_is_in_doubt_fails() {
    for (output, cause) in [
        ("PASS".to_owned(), "no JSON"),
        (format!("{PASSING}\n{{\"result\": \"Logic Fai"), "broken"),
        (
            format!("{{\"result\": \"Timeout\", \"for example\": {PASSING}"),
            "broken",
        ),
        (format!("{PASSING} {{\"done\": true}}"), "`result`"),
        (PASSING.replace("PASS", "PASS, mostly"), "`result`"),
        (PASSING.replace("0.9", "90"), "from 0 to 1"),
        (PASSING.replace("0.9", "\"NaN\""), "from 0 to 1"),
        (PASSING.replace("Done {a}.", " "), "`summary`"),
        ("{\"a\":".repeat(100_000), "broken"),
    ] {
        assert!(
            makers_result(&output).is_err_and(|error| error.contains(cause)),
            "{cause}: {}",
            truncate(&output, 200)
        );
    }
}

#[test]
fn a_raw_control_character_in_a_string_is_accepted() {
    for raw in ["\n", "\r\n", "\t", "\u{1b}", "\0", "\n\n\t"] {
        let output = PASSING.replace("Done {a}.", &format!(r#"One \"é\\{raw}two"#));
        let Ok(CallReply::Answer(answer)) = reply(Job::Maker, &output) else {
            panic!("{output}")
        };
        assert_eq!(answer.summary, r#"One "é\ two"#);
    }
    let after_a_cut = format!("{{\"summary\": \"cut\n{PASSING}");
    assert_eq!(makers_result(&after_a_cut), Ok(NodeResult::Pass));
}

#[test]
fn broken_json_is_called_so_and_no_part_of_it_is_taken_for_the_answer() {
    for output in [
        PASSING.replace("Done", r#"Said "hi""#),
        PASSING.replace("Done", "One\n\"two\""),
        PASSING.replace("Done", r#"It returns {"a": 1}"#),
        PASSING.replace("Done", r"Matches \d"),
        PASSING.replace(r#""PASS","#, r#""PASS""#),
        PASSING.replace(r#""result""#, "result"),
        PASSING.replace('"', "'"),
        PASSING.replace("}}", "},}"),
        format!(r#"{{"result": oops, "examples": [{PASSING}, {PASSING}]}}"#),
        "{\"a\":\"\n".repeat(50_000),
    ] {
        let error = makers_result(&output).unwrap_err();
        assert!(
            error.starts_with("its last JSON object is broken") && !error.contains("control"),
            "{error}: {}",
            truncate(&output, 200)
        );
    }
}

#[test]
fn every_class_is_known_by_its_names() {
    for &class in FailureClass::VARIANTS {
        let full_name = class.into_str();
        let as_constant = full_name.to_uppercase().replace(' ', "_");
        let without_failure = full_name.replace(" Failure", "");
        for name in [full_name, &as_constant, &without_failure] {
            assert_eq!(failure_class(name), Some(class), "{name}");
        }
    }
    for name in ["Failure", "FAIL", ""] {
        assert_eq!(failure_class(name), None, "{name}");
    }
}

#[test]
fn only_a_clear_met_is_met() {
    for (verdict, is_met) in [
        (r#""MET""#, true),
        (r#""NOT MET""#, false),
        (r#""MET?""#, false),
        ("true", false),
        (r#"["MET"]"#, false),
    ] {
        let output = format!(r#"{{"verdict": {verdict}}}"#);
        let expected = CallReply::Judgement(Judgement {
            is_met,
            evidence: vec![],
        });
        assert_eq!(reply(Job::Judge, &output), Ok(expected), "{verdict}");
    }
}

#[test]
fn blank_evidence_is_none_and_a_need_is_any_yes() {
    for (value, is_needed) in [
        ("true", true),
        (r#""drops a table""#, true),
        (r#"{"why": 1}"#, true),
        ("false", false),
        (r#""""#, false),
    ] {
        let output =
            format!(r#"{{"verdict": "PASS", "evidence": [" ", null], "needs_approval": {value}}}"#);
        let Ok(CallReply::Review(review)) = reply(Job::Reviewer, &output) else {
            panic!("{output}")
        };
        assert!(review.is_silent(), "{value}");
        assert_eq!(review.needs_approval.is_some(), is_needed, "{value}");
    }
}

proptest! {
    #![proptest_config(seeded_cases(256))]

    #[test]
    fn no_chatter_passes_and_none_hides_an_answer_on_its_own_line(
        chatter in "[{}\\[\\]\":, a1é\n]{0,60}",
    ) {
        prop_assert!(makers_result(&chatter).is_err());

        let output = format!("{chatter}\nMy answer:\n{PASSING}\n");
        prop_assert_eq!(makers_result(&output), Ok(NodeResult::Pass));
    }
}
