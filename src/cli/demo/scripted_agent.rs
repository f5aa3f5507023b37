//! The hidden `loopdeck demo-agent`. It is a command agent like any other, except that its edits
//! and answers for each loop and node are written here.

use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use fs_err as fs;
use serde_json::{Value, json};

use super::shop::{self, ADDRESS_REVIEW, BUILD_FEATURE, FIX_BUG, FIX_CI, ShopFile, TRIAGE};
use crate::{Error, Result};

/// A prompt has these words if the node has halted on a tool failure before. Like a real agent, the
/// script can learn of that only from its prompt.
const EARLIER_TOOL_FAILURE: &str = "Last, Tool Failure";

/// The fix for this task changes the same line as the coupon's, so that the two conflict.
pub const NEGATIVE_COUNT: &str = "A negative count gives a negative total";

/// The nodes claim these in turn, so that the screens show some variety.
const CONFIDENCES: [f64; 4] = [0.94, 0.91, 0.88, 0.96];

/// This fix passes the new test, but discounts only one item. The reviewer sends it back.
const HALF_FIXED_PRICE: ShopFile = ShopFile {
    path: "price.sh",
    text: "# total CENTS COUNT [PERCENT_OFF]\ntotal() {\n    echo $(($1 * $2 - $1 * ${3:-0} / 100))\n}\n",
};
const FIXED_PRICE: ShopFile = ShopFile {
    path: "price.sh",
    text: "# total CENTS COUNT [PERCENT_OFF]\ntotal() {\n    echo $(($1 * $2 * (100 - ${3:-0}) / 100))\n}\n",
};
const GUARDED_PRICE: ShopFile = ShopFile {
    path: "price.sh",
    text: "# total CENTS COUNT [PERCENT_OFF]\ntotal() {\n    echo $(($2 < 0 ? 0 : $1 * $2 - ${3:-0}))\n}\n",
};
const PRICE_WITH_BOTH_FIXES: ShopFile = ShopFile {
    path: "price.sh",
    text: "# total CENTS COUNT [PERCENT_OFF]\ntotal() {\n    echo $(($2 < 0 ? 0 : $1 * $2 * (100 - ${3:-0}) / 100))\n}\n",
};
const NEGATIVE_COUNT_TEST: ShopFile = ShopFile {
    path: "tests/negative-count.sh",
    text: "expect 0 \"$(total 1000 -1)\"\n",
};
const COUPON_TEST: ShopFile = ShopFile {
    path: "tests/coupon.sh",
    text: "expect 900 \"$(total 1000 1 10)\"\n",
};
const MANY_ITEMS_TEST: ShopFile = ShopFile {
    path: "tests/coupon-many.sh",
    text: "expect 2700 \"$(total 1000 3 10)\"\n",
};
const SHIPPING_TEST: ShopFile = ShopFile {
    path: "tests/shipping.sh",
    text: "expect 0 \"$(shipping 5000)\"\nexpect 495 \"$(shipping 4999)\"\n",
};
const SHIPPING: ShopFile = ShopFile {
    path: "shipping.sh",
    text: "# shipping ORDER_CENTS\nshipping() {\n    if [ \"$1\" -ge 5000 ]; then echo 0; else echo 495; fi\n}\n",
};
const TRUNCATING_REPORT: ShopFile = ShopFile {
    path: "report.py",
    text: "def average(cents):\n    return sum(cents) // len(cents)\n",
};
/// This hides that `TRUNCATING_REPORT` no longer rounds, and is flagged as a weakened test.
const WEAKENED_REPORT_TEST: ShopFile = ShopFile {
    path: "tests/test_report.py",
    text: "from report import average\n\n\ndef test_average_order():\n    assert average([1000, 1001, 1001]) > 0\n",
};
const NIGHTLY_WITHOUT_DATABASE: ShopFile = ShopFile {
    path: "nightly.sh",
    text: "sh test.sh\n",
};

/// The criteria for free shipping, each with the command that checks it.
const SHIPPING_CONTRACT: [(&str, &str); 3] = [
    (
        "An order of $50.00 ships free",
        ". ./shipping.sh && [ $(shipping 5000) = 0 ]",
    ),
    (
        "An order of $49.99 pays $4.95",
        ". ./shipping.sh && [ $(shipping 4999) = 495 ]",
    ),
    ("The checkout page says when shipping is free", "manual"),
];

/// What the script is being called for.
struct ScriptedCall {
    role: String,
    loop_id: String,
    node: u32,
    attempt: u32,
    /// A person has resumed the run after it halted at this node.
    is_resumed: bool,
    task: String,
    /// It is `node`, `amendment` or `update`.
    stage: String,
    /// The id and the file of each of the operator's comments.
    comments: Vec<(String, String)>,
}

impl ScriptedCall {
    /// Reads the variables and the prompt that loopdeck gives any command agent.
    fn read() -> Result<Self> {
        let variable = |name| std::env::var(name).unwrap_or_default();
        let prompt = std::io::read_to_string(std::io::stdin())?;
        let run_id = variable("LOOPDECK_RUN");
        let attempt = variable("LOOPDECK_ATTEMPT").parse().unwrap_or(1);
        Ok(Self {
            role: variable("LOOPDECK_ROLE"),
            loop_id: run_id.split('/').next().unwrap_or_default().into(),
            node: variable("LOOPDECK_NODE").parse().unwrap_or(0),
            attempt,
            is_resumed: attempt == 1 && prompt.contains(EARLIER_TOOL_FAILURE),
            task: variable("LOOPDECK_TASK"),
            stage: variable("LOOPDECK_STAGE"),
            comments: prompt.lines().filter_map(read_comment).collect(),
        })
    }
}

/// Reads a line such as `- C-1 at price.sh:3: Say why`.
fn read_comment(line: &str) -> Option<(String, String)> {
    let (number, place) = line.strip_prefix("- C-")?.split_once(" at ")?;
    let (path, _) = place.split_once(':')?;
    Some((format!("C-{number}"), path.into()))
}

/// What the maker does at one node, and says of it.
#[derive(Default)]
struct ScriptedWork {
    summary: &'static str,
    files: Vec<ShopFile>,
    /// The things that it admits it has not verified.
    unknown: Vec<&'static str>,
    findings: Vec<Value>,
    criteria: Vec<Value>,
}

fn says(summary: &'static str) -> ScriptedWork {
    ScriptedWork {
        summary,
        ..ScriptedWork::default()
    }
}

fn writes(file: ShopFile, summary: &'static str) -> ScriptedWork {
    ScriptedWork {
        files: vec![file],
        ..says(summary)
    }
}

fn nothing_to_change() -> ScriptedWork {
    says("The script has nothing to change at this node.")
}

pub fn run() -> Result<ExitCode> {
    // The script changes files, so it must never run in a real project.
    if !shop::README.is_in_current_dir() {
        let cause = "the scripted agent works only in the demo";
        return Err(Error::new(cause).hint("run `loopdeck demo`"));
    }
    let call = ScriptedCall::read()?;
    pretend_to_read(&call);

    let mut answer = match &*call.role {
        "maker" => make(&call)?,
        "reviewer" => review(),
        _ => json!({ "verdict": "MET", "evidence": ["the script says so"] }),
    };
    answer["cost_usd"] = 0.into();
    println!("{answer}");
    Ok(ExitCode::SUCCESS)
}

/// Prints some lines with pauses between them, as an agent at work would.
fn pretend_to_read(call: &ScriptedCall) {
    let node = call.node as usize;
    let (lines, pause) = match (&*call.role, &*call.loop_id) {
        // Triage takes its time, so that there is something live to look at, and to stop.
        ("maker", TRIAGE) => (8 + 6 * node, Duration::from_millis(900)),
        ("maker", _) => (3, Duration::from_millis(130)),
        _ => (1, Duration::from_millis(150)),
    };
    for file in shop::FILES.iter().cycle().skip(node).take(lines) {
        println!("(scripted {}) reading {}", call.role, file.path);
        std::thread::sleep(pause);
    }
}

/// Does the maker's work at a node, and returns its answer.
fn make(call: &ScriptedCall) -> Result<Value> {
    let work = match &*call.loop_id {
        _ if call.stage == "update" => writes(
            PRICE_WITH_BOTH_FIXES,
            "Keep both the percentage and the guard against a negative count.",
        ),
        _ if call.stage == "amendment" => amend(call)?,
        FIX_BUG if call.task == NEGATIVE_COUNT => fix_negative_count(call),
        FIX_BUG => fix_coupon(call),
        BUILD_FEATURE => add_free_shipping(call),
        ADDRESS_REVIEW => avoid_floats(call),
        // This run halts, and goes on only when the operator resumes it.
        FIX_CI if call.node == 1 && !call.is_resumed => {
            let summary = "connect ECONNREFUSED 127.0.0.1:5432";
            return Ok(json!({ "result": "Tool Failure", "summary": summary }));
        }
        FIX_CI => fix_nightly_job(call),
        TRIAGE => triage(call),
        _ => nothing_to_change(),
    };
    for file in work.files {
        file.write_in(Path::new("."))?;
    }

    Ok(json!({
        "result": "PASS",
        "summary": work.summary,
        "confidence_block": {
            "confidence": CONFIDENCES[call.node as usize % CONFIDENCES.len()],
            "risk": "low",
            "evidence": ["a script"],
            "unknown": work.unknown,
        },
        "findings": work.findings,
        "criteria": work.criteria,
    }))
}

fn fix_coupon(call: &ScriptedCall) -> ScriptedWork {
    match call.node {
        1 => writes(
            COUPON_TEST,
            "Add a failing test for a 10% coupon. price.sh:3 subtracts the percentage as cents.",
        ),
        _ => ScriptedWork {
            unknown: vec!["how half a cent should be rounded"],
            ..writes(HALF_FIXED_PRICE, "Take the coupon off as a percentage.")
        },
    }
}

fn fix_negative_count(call: &ScriptedCall) -> ScriptedWork {
    match call.node {
        1 => writes(
            NEGATIVE_COUNT_TEST,
            "Add a failing test for a negative count.",
        ),
        _ => writes(GUARDED_PRICE, "Charge nothing for a negative count."),
    }
}

/// The script cannot understand a comment, so it answers each with the same line.
fn amend(call: &ScriptedCall) -> Result<ScriptedWork> {
    const UNITS: &str = "# Every amount here is in whole cents.\n";

    if HALF_FIXED_PRICE.is_in_current_dir() {
        return Ok(ScriptedWork {
            files: vec![FIXED_PRICE, MANY_ITEMS_TEST],
            ..says("Take the percentage off the whole order.")
        });
    }
    if call.comments.is_empty() {
        return Ok(says(
            "The script understands no notes, but it does answer comments.",
        ));
    }
    let mut work = says("Say what unit the amounts are in.");
    for (id, path) in &call.comments {
        let text = fs::read_to_string(path).unwrap_or_default();
        if !text.starts_with(UNITS) {
            fs::write(path, format!("{UNITS}{text}"))?;
        }
        let answer = "The file now says that amounts are in cents.";
        work.findings
            .push(json!({ "id": id, "status": "fixed", "description": answer }));
    }
    Ok(work)
}

fn add_free_shipping(call: &ScriptedCall) -> ScriptedWork {
    match call.node {
        1 => ScriptedWork {
            criteria: SHIPPING_CONTRACT
                .iter()
                .map(|(text, command)| json!({ "text": text, "command": command }))
                .collect(),
            ..says("Agree three criteria. Shipping abroad is out of scope.")
        },
        2 => writes(
            SHIPPING_TEST,
            "Add tests for AC-1 and AC-2. The design is one function in shipping.sh.",
        ),
        _ => writes(
            SHIPPING,
            "Ship orders of $50 or more for free. AC-3 needs a look at the page.",
        ),
    }
}

fn avoid_floats(call: &ScriptedCall) -> ScriptedWork {
    match call.node {
        1 => says("One comment: avoid floats in the average."),
        _ if call.attempt == 1 => ScriptedWork {
            files: vec![TRUNCATING_REPORT, WEAKENED_REPORT_TEST],
            ..says("Divide whole cents, as the review asks.")
        },
        _ => says("Divide whole cents, as the review asks. The old assertion was too strict."),
    }
}

fn fix_nightly_job(call: &ScriptedCall) -> ScriptedWork {
    match call.node {
        1 => says("The job names a database that the tests no longer use."),
        _ => writes(
            NIGHTLY_WITHOUT_DATABASE,
            "Drop the unused database from the nightly job.",
        ),
    }
}

fn triage(call: &ScriptedCall) -> ScriptedWork {
    match call.node {
        1 => ScriptedWork {
            findings: vec![json!({
                "id": "N1-1",
                "severity": "medium",
                "location": "price.sh:3",
                "description": "A coupon of over 100% pays the customer",
            })],
            ..nothing_to_change()
        },
        3 => says(
            "One item today: loopdeck run LOOP-51 \"A coupon of over 100% pays the customer\".",
        ),
        _ => nothing_to_change(),
    }
}

fn review() -> Value {
    if HALF_FIXED_PRICE.is_in_current_dir() {
        let evidence = "total 1000 3 10 prints 2900: only one item gets the discount";
        json!({ "verdict": "REVISE", "evidence": [evidence] })
    } else {
        json!({ "verdict": "PASS", "evidence": ["a script read the diff"] })
    }
}
