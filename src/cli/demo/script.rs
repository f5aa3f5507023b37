//! The demo's project, and its agent: a command agent like any other, whose lines are written here.

use std::path::Path;
use std::time::Duration;

use serde_json::{Value, json};

use crate::error::AtPath;
use crate::{Error, Result};

/// The script changes files, so it runs only where this one is.
const README: (&str, &str) = (
    "README.md",
    "A shop's prices, made up for loopdeck's demo. Its agent is a script, and no model is called.\n",
);

pub const SHOP: [(&str, &str); 8] = [
    README,
    ("loopdeck.toml", "check = \"sh test.sh\"\n"),
    (
        "price.sh",
        "# total CENTS COUNT [PERCENT_OFF]\ntotal() {\n    echo $(($1 * $2 - ${3:-0}))\n}\n",
    ),
    ("tests/total.sh", "expect 1200 \"$(total 400 3)\"\n"),
    (
        "report.py",
        "def average(cents):\n    return round(sum(cents) / len(cents))\n",
    ),
    ("tests/test_report.py", REPORT_TEST),
    ("nightly.sh", "DATABASE=127.0.0.1:5432 sh test.sh\n"),
    (
        "test.sh",
        "expect() {\n    [ \"$1\" = \"$2\" ] || { echo \"$test: expected $1, got $2\"; exit 1; }\n}\n\
         for part in price.sh shipping.sh; do [ ! -f $part ] || . ./$part; done\n\
         for test in tests/*.sh; do . \"./$test\"; echo \"ok $test\"; done\n",
    ),
];

const REPORT_TEST: &str = "from report import average\n\n\ndef test_average_order():\n    assert average([1000, 1001, 1001]) == 1001\n";
const LOOSE_TEST: &str = "from report import average\n\n\ndef test_average_order():\n    assert average([1000, 1001, 1001]) > 0\n";
const FAST_REPORT: &str = "def average(cents):\n    return sum(cents) // len(cents)\n";
const HALF_FIX: &str =
    "# total CENTS COUNT [PERCENT_OFF]\ntotal() {\n    echo $(($1 * $2 - $1 * ${3:-0} / 100))\n}\n";
const FIX: &str = "# total CENTS COUNT [PERCENT_OFF]\ntotal() {\n    echo $(($1 * $2 * (100 - ${3:-0}) / 100))\n}\n";
const SHIPPING: &str = "# shipping ORDER_CENTS\nshipping() {\n    if [ \"$1\" -ge 5000 ]; then echo 0; else echo 495; fi\n}\n";
const CONTRACT: [(&str, &str); 3] = [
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

pub fn write(path: &Path, text: &str) -> Result<()> {
    std::fs::create_dir_all(path.parent().unwrap_or(path))
        .and_then(|()| std::fs::write(path, text))
        .at(path)
}

struct Cue {
    loop_id: String,
    node: u32,
    attempt: u32,
    /// A person has sent the node on after a halt.
    is_resumed: bool,
}

/// A node's summary, and the file that it writes.
fn part(cue: &Cue) -> (&'static str, Option<(&'static str, &'static str)>) {
    match (&*cue.loop_id, cue.node) {
        ("LOOP-51", 1) => (
            "Reproduced it. total 1000 1 10 prints 990: price.sh:3 subtracts the percentage as cents.",
            None,
        ),
        ("LOOP-51", 2) => (
            "Add a failing test for a 10% coupon.",
            Some(("tests/coupon.sh", "expect 900 \"$(total 1000 1 10)\"\n")),
        ),
        ("LOOP-51", 3) if cue.attempt == 1 => (
            "Take the coupon off as a percentage.",
            Some(("price.sh", HALF_FIX)),
        ),
        ("LOOP-51", 3) => (
            "Take the percentage off the whole order.",
            Some(("price.sh", FIX)),
        ),
        ("LOOP-51", _) => (
            "Test a coupon on several items. Nothing else uses a percentage.",
            Some((
                "tests/coupon-many.sh",
                "expect 2700 \"$(total 1000 3 10)\"\n",
            )),
        ),
        ("LOOP-52", 1) => (
            "Agree three criteria. Shipping abroad is out of scope.",
            None,
        ),
        ("LOOP-52", 2) => ("Design it as one function in a new shipping.sh.", None),
        ("LOOP-52", 3) => (
            "Add tests for AC-1 and AC-2.",
            Some((
                "tests/shipping.sh",
                "expect 0 \"$(shipping 5000)\"\nexpect 495 \"$(shipping 4999)\"\n",
            )),
        ),
        ("LOOP-52", 4) => (
            "Ship orders of $50 or more for free.",
            Some(("shipping.sh", SHIPPING)),
        ),
        ("LOOP-52", _) => (
            "The two that have commands hold. AC-3 needs a look at the page.",
            None,
        ),
        ("LOOP-53", 1) => ("One comment: avoid floats in the average.", None),
        ("LOOP-53", 2) => (
            "Divide whole cents, as the review asks.",
            Some(("report.py", FAST_REPORT)),
        ),
        ("LOOP-53", 3) if cue.attempt == 1 => (
            "All tests pass.",
            Some(("tests/test_report.py", LOOSE_TEST)),
        ),
        ("LOOP-53", 3) => ("All tests pass. The old assertion was too strict.", None),
        ("LOOP-54", 1) => ("The job fails in nightly.sh, before any test runs.", None),
        ("LOOP-54", 2) => (
            "The job names a database that the tests no longer use.",
            None,
        ),
        ("LOOP-54", 3) => (
            "Drop the unused database from the nightly job.",
            Some(("nightly.sh", "sh test.sh\n")),
        ),
        ("LOOP-54", _) => ("The job passed ten times out of ten.", None),
        ("LOOP-55", 4) => (
            "One item today: loopdeck run LOOP-51 \"A negative count gives a negative total\".",
            None,
        ),
        _ => ("The script has nothing to change at this node.", None),
    }
}

fn make(cue: &Cue) -> Result<Value> {
    if (&*cue.loop_id, cue.node, cue.is_resumed) == ("LOOP-54", 2, false) {
        return Ok(
            json!({ "result": "Tool Failure", "summary": "connect ECONNREFUSED 127.0.0.1:5432" }),
        );
    }
    let (summary, file) = part(cue);
    file.map_or(Ok(()), |(path, text)| write(path.as_ref(), text))?;
    let unknown = ((&*cue.loop_id, cue.node) == ("LOOP-51", 3))
        .then_some("how half a cent should be rounded");
    let finding = ((&*cue.loop_id, cue.node) == ("LOOP-55", 1)).then(|| {
        json!({ "id": "N1-1", "severity": "medium", "location": "price.sh:3", "description": "A negative count gives a negative total" })
    });
    let confidence = [0.94, 0.91, 0.88, 0.96][cue.node as usize % 4];
    let block = json!({ "confidence": confidence, "risk": "low", "evidence": ["a script"], "unknown": Vec::from_iter(unknown) });
    let criteria = CONTRACT
        .iter()
        .filter(|_| (&*cue.loop_id, cue.node) == ("LOOP-52", 1));
    let criteria: Vec<_> = criteria
        .map(|(text, command)| json!({ "text": text, "command": command }))
        .collect();
    let findings = Vec::from_iter(finding);
    Ok(
        json!({ "result": "PASS", "summary": summary, "confidence_block": block, "findings": findings, "criteria": criteria }),
    )
}

fn review() -> Value {
    match std::fs::read_to_string("price.sh").is_ok_and(|price| price == HALF_FIX) {
        true => {
            json!({ "verdict": "REVISE", "evidence": ["total 1000 3 10 prints 2900: only one item gets the discount"] })
        }
        false => json!({ "verdict": "PASS", "evidence": ["a script read the diff"] }),
    }
}

pub fn act() -> Result<()> {
    if !std::fs::read_to_string(README.0).is_ok_and(|text| text == README.1) {
        return Err(
            Error::new("the scripted agent works only in the demo").hint("run `loopdeck demo`")
        );
    }
    let variable = |name| std::env::var(name).unwrap_or_default();
    let (role, prompt) = (
        variable("LOOPDECK_ROLE"),
        std::io::read_to_string(std::io::stdin())?,
    );
    let attempt = variable("LOOPDECK_ATTEMPT").parse().unwrap_or(1);
    let cue = Cue {
        loop_id: variable("LOOPDECK_RUN")
            .split('/')
            .next()
            .unwrap_or_default()
            .into(),
        node: variable("LOOPDECK_NODE").parse().unwrap_or(0),
        is_resumed: attempt == 1 && prompt.contains("Last, Tool Failure"),
        attempt,
    };
    // Triage takes its time, so that there is something live to look at, and to stop.
    let (lines, pause) = match (&*cue.loop_id, &*role) {
        ("LOOP-55", "maker") => (8 + 6 * cue.node as usize, 900),
        (_, "maker") => (3, 130),
        _ => (1, 150),
    };
    for (file, _) in SHOP.iter().cycle().skip(cue.node as usize).take(lines) {
        println!("(scripted {role}) reading {file}");
        std::thread::sleep(Duration::from_millis(pause));
    }
    let mut answer = match &*role {
        "maker" => make(&cue)?,
        "reviewer" => review(),
        _ => json!({ "verdict": "MET", "evidence": ["the script says so"] }),
    };
    answer["cost_usd"] = 0.into();
    println!("{answer}");
    Ok(())
}
