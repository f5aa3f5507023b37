//! Reads an agent's answer: the last JSON object that it printed. Spelling is read liberally, and
//! whatever is in doubt fails.

use serde_json::{Map, Value};

use strum::VariantArray;

use crate::model::{
    Advice, Answer, ApprovalClass, ApprovalNeed, CallReply, ConfidenceBlock, Criterion, Deviation,
    Failure, FailureClass, FindingStatus, Job, Judgement, NodeResult, ReportedFinding, Review,
    ReviewVerdict, Time, is_unsafe, one_line, truncate,
};
use crate::sources::{Key, is_closed, severity_of, tag_of};

const LONGEST_SUMMARY: usize = 2_000;
const LONGEST_ITEM: usize = 600;
const MAX_ITEMS: usize = 50;
const MAX_FINDINGS: usize = 500;

type Object = Map<String, Value>;

pub struct Answered {
    /// Or why the output holds no answer.
    pub reply: Result<CallReply, String>,
    pub cost_usd: Option<f64>,
    pub tokens: Option<u64>,
}

pub fn read(job: Job, stdout: &[u8], now: Time) -> Answered {
    let object = last_object(&encoding_rs::UTF_8.decode(stdout).0);
    let number = |name| {
        object
            .as_ref()
            .ok()
            .and_then(|object| number(field(object, name)?))
            .filter(|own| *own >= 0.0)
    };
    Answered {
        cost_usd: number("costusd"),
        tokens: number("tokens").map(|tokens| tokens as u64),
        reply: object.and_then(|object| reply(job, &object, now)),
    }
}

/// An object that is begun and broken is still the last, so an earlier one cannot stand in for it.
fn last_object(text: &str) -> Result<Object, String> {
    let (mut last, mut at) = (Err("it printed no JSON object".to_owned()), 0);
    while let Some(found) = text[at..].find('{') {
        let rest = &text[at + found..];
        let mut objects = serde_json::Deserializer::from_str(rest).into_iter::<Object>();
        let taken = match objects.next() {
            // Prose and code have braces too.
            _ if !opens_with_key(rest) => 1,
            Some(Ok(object)) => (objects.byte_offset(), last = Ok(object)).0,
            Some(Err(error)) => {
                last = Err(format!("its last JSON object is broken: {error}"));
                let lines = rest
                    .split_inclusive('\n')
                    .take(error.line().saturating_sub(1));
                rest.ceil_char_boundary(
                    (lines.map(str::len).sum::<usize>() + error.column()).max(1),
                )
            }
            None => 1,
        };
        at += found + taken;
    }
    last
}

fn opens_with_key(text: &str) -> bool {
    let key = text[1..].trim_start().strip_prefix('"');
    let end = key.and_then(|key| Some((key, key.bytes().take(64).position(|byte| byte == b'"')?)));
    end.is_some_and(|(key, end)| key[end + 1..].trim_start().starts_with(':'))
}

/// By its folded name.
fn field<'a>(object: &'a Object, name: &str) -> Option<&'a Value> {
    object
        .iter()
        .find(|(key, value)| &*Key::of(key) == name && !value.is_null())
        .map(|(_, value)| value)
}

fn number(value: &Value) -> Option<f64> {
    value
        .as_f64()
        .or_else(|| value.as_str()?.trim().parse().ok())
        .filter(|number: &f64| number.is_finite())
}

fn line(value: &Value, longest: usize) -> Option<String> {
    let text = value
        .as_str()
        .map_or_else(|| one_line(&value.to_string()), one_line);
    let is_blank = text.is_empty()
        || matches!(value, Value::Null | Value::Bool(_))
        || matches!(&*text, "{}" | "[]");
    (!is_blank).then(|| truncate(&text, longest).into_owned())
}

fn text(object: &Object, names: &[&str]) -> Option<String> {
    names
        .iter()
        .find_map(|name| line(field(object, name)?, LONGEST_ITEM))
}

fn items(value: Option<&Value>) -> &[Value] {
    value.map_or(&[], |value| {
        value
            .as_array()
            .map_or(std::slice::from_ref(value), Vec::as_slice)
    })
}

fn list(object: &Object, name: &str) -> Vec<String> {
    items(field(object, name))
        .iter()
        .filter_map(|item| line(item, LONGEST_ITEM))
        .take(MAX_ITEMS)
        .collect()
}

/// `Logic Failure`, `logic_failure` or `Logic`.
fn class(words: &str) -> Option<FailureClass> {
    let fold = |words: &str| {
        Key::of(words)
            .trim_end_matches("failure")
            .trim_start_matches("model")
            .to_owned()
    };
    FailureClass::VARIANTS
        .iter()
        .copied()
        .find(|class| fold(class.into_str()) == fold(words))
}

fn reply(job: Job, object: &Object, now: Time) -> Result<CallReply, String> {
    let (result, verdict) = (text(object, &["result"]), text(object, &["verdict"]));
    let summary = field(object, "summary").and_then(|summary| line(summary, LONGEST_SUMMARY));
    let class = [&result, &verdict, &text(object, &["class"])]
        .into_iter()
        .find_map(|words| class(words.as_ref()?));
    let review = ReviewVerdict::VARIANTS.iter().find(|own| {
        verdict
            .as_ref()
            .is_some_and(|said| said.eq_ignore_ascii_case(own.into_str()))
    });
    let objects =
        job == Job::Reviewer && review.is_some_and(|verdict| *verdict != ReviewVerdict::Pass);
    if let Some(class) =
        class.filter(|class| *class == FailureClass::RateLimit || (job != Job::Maker && !objects))
    {
        let resets_at = resets_at(object, now);
        return Ok(CallReply::Fault(Failure {
            resets_at,
            ..Failure::new(class, summary.unwrap_or(class.into_str().into()))
        }));
    }
    let evidence = list(object, "evidence");
    Ok(match job {
        Job::Reviewer => CallReply::Review(Review {
            verdict: *review.ok_or("its `verdict` is not PASS, REVISE or REJECT")?,
            evidence: if evidence.is_empty() && objects {
                summary.into_iter().collect()
            } else {
                evidence
            },
            class,
            findings: findings(object)?,
            needs_approval: need(object),
        }),
        Job::Judge => CallReply::Judgement(Judgement {
            is_met: verdict.is_some_and(|said| said.eq_ignore_ascii_case("MET")),
            evidence,
        }),
        _ => CallReply::Answer(answer(
            object,
            result.as_deref().unwrap_or_default(),
            class,
            summary,
        )?),
    })
}

fn answer(
    object: &Object,
    result: &str,
    class: Option<FailureClass>,
    summary: Option<String>,
) -> Result<Answer, String> {
    let result = match (class, &*result.to_ascii_uppercase()) {
        (Some(class), _) => NodeResult::Failed(class),
        (None, "PASS") => NodeResult::Pass,
        (None, "SKIPPED") => NodeResult::Skipped,
        (None, _) => {
            return Err("its `result` is not PASS, SKIPPED or one of the failure classes".into());
        }
    };
    let block = field(object, "confidenceblock")
        .and_then(Value::as_object)
        .map(|block| ConfidenceBlock {
            confidence: field(block, "confidence")
                .and_then(number)
                .filter(|score| (0.0..=1.0).contains(score)),
            risk: text(block, &["risk"]),
            evidence: list(block, "evidence"),
            unknown: list(block, "unknown"),
            missing_evidence: list(block, "missingevidence"),
        });
    let (block, probe) = (
        block.unwrap_or_default(),
        field(object, "probe").and_then(|probe| line(probe, LONGEST_SUMMARY)),
    );
    // A failure is taken at its word, however it is put: it may be one that must halt the run.
    if class.is_some() {
        let (summary, findings) = (
            summary.unwrap_or(result.into_str().into()),
            findings(object).unwrap_or_default(),
        );
        let (needs_approval, criteria, deviations) = Default::default();
        return Ok(Answer {
            result,
            summary,
            block,
            findings,
            needs_approval,
            probe,
            criteria,
            deviations,
        });
    }
    let stated = field(object, "confidenceblock")
        .and_then(|block| text(block.as_object()?, &["confidence"]));
    block.confidence.ok_or(stated.map_or(
        "it has no `confidence_block` with a `confidence` from 0 to 1".into(),
        |stated| format!("its `confidence` is {stated}, and not a number from 0 to 1"),
    ))?;
    let summary = summary.ok_or("it has no `summary`")?;
    let (criteria, deviations) = (
        criteria(object)?,
        items(field(object, "deviations"))
            .iter()
            .map(deviation)
            .collect::<Result<_, _>>()?,
    );
    Ok(Answer {
        result,
        summary,
        block,
        findings: findings(object)?,
        needs_approval: need(object),
        probe,
        criteria,
        deviations,
    })
}

/// Whole and as it is, or not at all: a command that is cut short or joined up means something else.
fn command(object: &Object, name: &str) -> Result<Option<String>, String> {
    let given = field(object, name).and_then(Value::as_str).map(str::trim);
    match given.filter(|own| !own.is_empty() && !own.eq_ignore_ascii_case("manual")) {
        Some(own) if own.len() > LONGEST_ITEM || own.contains(is_unsafe) => Err(format!(
            "a `command` must be one line of at most {LONGEST_ITEM} bytes; put more in a script"
        )),
        own => Ok(own.map(str::to_owned)),
    }
}

fn criterion(item: &Value, number: usize) -> Result<Criterion, String> {
    let object = item.as_object().cloned().unwrap_or_default();
    let words = text(&object, &["text", "description", "criterion"])
        .or_else(|| line(item.as_str().map(|_| item)?, LONGEST_ITEM));
    Ok(Criterion {
        id: text(&object, &["id"]).map_or(format!("AC-{number}"), |id| safe_id(&id)),
        text: words.ok_or("one of its criteria has no `text`")?,
        command: command(&object, "command")?,
    })
}

fn criteria(object: &Object) -> Result<Vec<Criterion>, String> {
    let all = items(field(object, "criteria"));
    let criteria = all
        .iter()
        .take(MAX_ITEMS)
        .zip(1..)
        .map(|(item, number)| criterion(item, number));
    let criteria = criteria.collect::<Result<Vec<_>, _>>()?;
    let ids: std::collections::HashSet<_> = criteria
        .iter()
        .map(|own| own.id.to_ascii_lowercase())
        .collect();
    (ids.len() == all.len()).then_some(criteria).ok_or(format!(
        "its `criteria` must be at most {MAX_ITEMS}, each with an id of its own"
    ))
}

fn deviation(item: &Value) -> Result<Deviation, String> {
    let object = item.as_object().cloned().unwrap_or_default();
    let part = |name| {
        text(&object, &[name]).ok_or("each of its `deviations` needs `required`, `done` and `why`")
    };
    Ok(Deviation {
        criterion: text(&object, &["criterion", "id"]).map(|id| safe_id(&id)),
        required: part("required")?,
        done: part("done")?,
        why: part("why")?,
        replacement: match field(&object, "replacement") {
            Some(own) if !own.is_object() => {
                return Err("a `replacement` must be an object with `text` and `command`".into());
            }
            own => own.map(|own| criterion(own, 1)).transpose()?,
        },
    })
}

fn resets_at(object: &Object, now: Time) -> Option<Time> {
    let stated = field(object, "resetsat").and_then(|at| {
        let written = at
            .as_str()
            .and_then(|at| chrono::DateTime::parse_from_rfc3339(at).ok());
        written
            .map(|at| at.to_utc())
            .or_else(|| Time::from_timestamp(number(at)? as i64, 0))
    });
    let after = || {
        chrono::TimeDelta::try_milliseconds((number(field(object, "retryafter")?)? * 1e3) as i64)
    };
    stated.or_else(|| now.checked_add_signed(after()?))
}

/// Anything but a plain no asks for a person.
fn need(object: &Object) -> Option<ApprovalNeed> {
    let asked = field(object, "needsapproval")?;
    let why =
        line(asked, LONGEST_ITEM).or((*asked == true).then(|| "the agent gave no reason".into()));
    let class = text(object, &["approvalclass"]).unwrap_or_default();
    let class = ApprovalClass::VARIANTS
        .iter()
        .find(|own| class.eq_ignore_ascii_case(own.into_str()));
    let why = why.filter(|why| {
        !matches!(
            &*why.to_ascii_lowercase(),
            "no" | "false" | "none" | "null" | "n/a"
        )
    })?;
    Some(ApprovalNeed {
        class: class.copied().unwrap_or(ApprovalClass::Operator),
        why,
    })
}

fn findings(object: &Object) -> Result<Vec<ReportedFinding>, String> {
    match items(field(object, "findings")) {
        all if all.len() > MAX_FINDINGS => Err(format!(
            "it lists over {MAX_FINDINGS} findings; report the gravest"
        )),
        all => Ok(all.iter().filter_map(finding).collect()),
    }
}

fn finding(item: &Value) -> Option<ReportedFinding> {
    let Some(object) = item.as_object() else {
        let text = line(item, LONGEST_ITEM)?;
        let severity = text.split_once(':').and_then(|(word, _)| severity_of(word));
        return Some(ReportedFinding {
            severity,
            ..ReportedFinding::open(text)
        });
    };
    let said = text(object, &["status", "fixstatus"]).unwrap_or_default();
    let is_refuted = ["refuted", "invalid", "withdrawn", "falsepositive"]
        .iter()
        .any(|word| Key::of(&said).starts_with(word));
    let status = match field(object, "open")
        .and_then(Value::as_bool)
        .unwrap_or(!is_closed(&said))
    {
        true => FindingStatus::Open,
        false if is_refuted => FindingStatus::Refuted,
        false => FindingStatus::Fixed,
    };
    let line_number = text(object, &["line"])
        .map(|line| format!(":{line}"))
        .unwrap_or_default();
    Some(ReportedFinding {
        id: text(object, &["id"]).map(|id| safe_id(&id)),
        severity: text(object, &["severity"])
            .and_then(|words| severity_of(words.split([' ', '/']).next()?)),
        status,
        text: text(object, &["description", "text", "title", "summary"]).unwrap_or_default(),
        location: text(object, &["location", "fileline", "file"]).map(|file| file + &line_number),
        domain: text(object, &["domain"]),
        tag: ["tag", "class", "kind"]
            .iter()
            .find_map(|name| tag_of(&text(object, &[name])?)),
        advice: Advice {
            diagnosis: field(object, "diagnosis").and_then(|own| line(own, LONGEST_SUMMARY)),
            instead: text(object, &["verifyinstead"]),
            command: command(object, "verifycommand").unwrap_or_default(),
        },
    })
    .filter(|own| own.id.is_some() || own.severity.is_some() || !own.text.is_empty())
}

/// An id that reads back as itself from a table: it starts with a letter, and does not say "none".
fn safe_id(id: &str) -> String {
    let id: String = id
        .chars()
        .take(64)
        .map(|c| {
            if c.is_ascii_alphanumeric() || "._".contains(c) {
                c
            } else {
                '-'
            }
        })
        .collect();
    let first = id
        .split(|c: char| !c.is_alphanumeric())
        .next()
        .unwrap_or_default()
        .to_ascii_lowercase();
    let says_none = matches!(&*first, "no" | "none" | "zero" | "null" | "na");
    if id.starts_with(char::is_alphabetic) && !says_none {
        id
    } else {
        format!("F-{id}")
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const GOOD: &str =
        r#"{"result": "PASS", "summary": "Done {a}.", "confidence_block": {"confidence": 0.9}}"#;

    fn said(job: Job, output: &str) -> Result<CallReply, String> {
        read(job, output.as_bytes(), Time::UNIX_EPOCH).reply
    }

    fn result(output: &str) -> Result<NodeResult, String> {
        match said(Job::Maker, output)? {
            CallReply::Answer(answer) => Ok(answer.result),
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn the_last_object_is_found_among_anything() {
        let pretty = format!("{:#}", serde_json::from_str::<Value>(GOOD).expect("JSON"))
            .replace('\n', "\r\n");
        for output in [
            format!("\u{feff}{GOOD}"),
            format!(
                "fn main() {{ x }} {{\"result\": \"Timeout\"}}\n```json\n{pretty}\n```\nDone {{}}."
            ),
            format!("{{\"a\": [1, oops\n{GOOD}"),
            format!("{{\"quoted {GOOD}"),
            GOOD.replace("result", "Result")
                .replace("PASS", "pass")
                .replace("0.9", "\"0.9\""),
        ] {
            assert_eq!(result(&output), Ok(NodeResult::Pass), "{output}");
        }
    }

    #[test]
    fn whatever_is_in_doubt_fails() {
        for (output, cause) in [
            ("PASS".to_owned(), "no JSON"),
            (format!("{GOOD}\n{{\"result\": \"Logic Fai"), "broken"),
            (
                format!("{{\"result\": \"Timeout\", \"for example\": {GOOD}"),
                "broken",
            ),
            (format!("{GOOD} {{\"done\": true}}"), "`result`"),
            (GOOD.replace("PASS", "PASS, mostly"), "`result`"),
            (GOOD.replace("0.9", "90"), "from 0 to 1"),
            (GOOD.replace("0.9", "\"NaN\""), "from 0 to 1"),
            (GOOD.replace("Done {a}.", " "), "`summary`"),
            ("{\"a\":".repeat(100_000), "broken"),
        ] {
            assert!(
                result(&output).is_err_and(|own| own.contains(cause)),
                "{cause}: {}",
                truncate(&output, 200)
            );
        }
    }

    #[test]
    fn every_class_is_known_by_its_names() {
        for own in FailureClass::VARIANTS {
            let bare = own.into_str().replace(" Failure", "");
            for name in [
                own.into_str().to_owned(),
                own.into_str().to_uppercase().replace(' ', "_"),
                bare,
            ] {
                assert_eq!(class(&name), Some(*own), "{name}");
            }
        }
        assert_eq!([class("Failure"), class("FAIL"), class("")], [None; 3]);
    }

    #[test]
    fn only_a_clear_met_is_met() {
        for (verdict, is_met) in [
            ("\"MET\"", true),
            ("\"NOT MET\"", false),
            ("\"MET?\"", false),
            ("true", false),
            ("[\"MET\"]", false),
        ] {
            let reply = said(Job::Judge, &format!("{{\"verdict\": {verdict}}}"));
            assert_eq!(
                reply,
                Ok(CallReply::Judgement(Judgement {
                    is_met,
                    evidence: vec![]
                })),
                "{verdict}"
            );
        }
    }

    #[test]
    fn blank_evidence_is_none_and_a_need_is_any_yes() {
        for (asked, is_needed) in [
            ("true", true),
            ("\"drops a table\"", true),
            ("{\"why\": 1}", true),
            ("false", false),
            ("\"\"", false),
        ] {
            let output = format!(
                "{{\"verdict\": \"PASS\", \"evidence\": [\" \", null], \"needs_approval\": {asked}}}"
            );
            let Ok(CallReply::Review(review)) = said(Job::Reviewer, &output) else {
                panic!("{output}")
            };
            assert_eq!(
                (review.is_silent(), review.needs_approval.is_some()),
                (true, is_needed),
                "{asked}"
            );
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn no_chatter_passes_and_none_hides_an_answer_on_its_own_line(chatter in "[{}\\[\\]\":, a1é\n]{0,60}") {
            prop_assert!(result(&chatter).is_err());
            prop_assert_eq!(result(&format!("{chatter}\nMy answer:\n{GOOD}\n")), Ok(NodeResult::Pass));
        }
    }
}
