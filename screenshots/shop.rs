//! An invented repository with something of everything in it.

use chrono::{TimeDelta, Utc};

use crate::support::Sandbox;

const LOOPS: [(&str, &str, &[&str]); 4] = [
    (
        "LOOP-31",
        "Backend audit",
        &[
            "Map the routes",
            "[P] Queries",
            "[P] Unbounded reads",
            "[P] Dead code",
            "Access rules",
            "Apply fixes",
            "Regression tests",
        ],
    ),
    (
        "LOOP-32",
        "Fix a bug",
        &[
            "Reproduce it",
            "Write a failing test",
            "Find the cause",
            "Fix it",
            "Review",
        ],
    ),
    (
        "LOOP-33",
        "Repair CI",
        &[
            "Read the logs",
            "Run it locally",
            "Fix the job",
            "Prove it",
            "Review",
        ],
    ),
    (
        "LOOP-34",
        "Update dependencies",
        &["List what is old", "Update", "Run the tests"],
    ),
];

const BEFORE: &str = r#"use crate::money::Cents;

/// What the customer pays for a basket.
pub fn total(items: &[Item], coupon: Option<&Coupon>) -> Cents {
    let sum: Cents = items.iter().map(|item| item.price * item.count).sum();
    match coupon {
        Some(coupon) => sum - coupon.amount,
        None => sum,
    }
}
"#;

const TEST: &str = r#"use shop::cart::{Coupon, Item, total};

#[test]
fn a_coupon_never_makes_the_total_negative() {
    let items = [Item::new("pencil", 120, 1)];
    assert_eq!(total(&items, Some(&Coupon::of(500))), 0);
}
"#;

const REPORT: &str = "# Fix a bug: negative totals

branch: `loop/coupon-total`

## Verdict: PASS

A coupon worth more than the basket made the total negative. It now stops at zero, and expired coupons are ignored.

## Confidence

- score: 0.82
- risk: medium
- unknown: [refunds of orders that were already negative, coupons in other currencies]

## Findings

| id | severity | description | status |
|---|---|---|---|
| F-1 | HIGH | A large coupon makes the total negative | fixed |
| F-2 | MEDIUM | Expiry is compared in the server's time zone | open |
";

fn nodes(shop: &Sandbox, folder: &str, figures: &[(f64, f64)]) {
    let unknown = "behaviour under the production schema";
    for ((confidence, cost), node) in figures.iter().zip(1..) {
        let block = format!(
            r#"{{"confidence": {confidence}, "risk": "medium", "unknown": ["{unknown}"]}}"#
        );
        shop.write(
            format!("{folder}/node-{node}.json"),
            format!(r#"{{"cost_usd": {cost}, "confidence_block": {block}}}"#),
        );
    }
}

fn commit(shop: &mut Sandbox, minutes_ago: i64, message: &str) {
    let date = (Utc::now() - TimeDelta::minutes(minutes_ago)).to_rfc3339();
    for name in ["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"] {
        shop.set_env(name, &date);
    }
    shop.commit(message, &[]);
}

pub fn shop() -> Sandbox {
    let mut shop = Sandbox::bare("shop-api").initialised("");
    let day = |ago| (Utc::now() - TimeDelta::days(ago)).format("%F");
    for (id, title, nodes) in LOOPS {
        let list: String = nodes
            .iter()
            .zip(1..)
            .map(|(title, number)| format!("{number}. {title}\n"))
            .collect();
        shop.write(
            format!("loops/{id}.md"),
            format!("---\nloop-id: {id}\ntitle: {title}\n---\n# Execution DAG\n{list}"),
        );
    }
    shop.write("src/cart.rs", BEFORE);
    for (id, ago, verdict, count) in [
        ("LOOP-31", 9, "FAIL-WITH-ARTIFACT", 7),
        ("LOOP-32", 4, "PASS-WITH-NOTES", 5),
        ("LOOP-34", 2, "PASS", 3),
    ] {
        let folder = format!("_loopstate/{id}/{}", day(ago));
        nodes(&shop, &folder, &vec![(0.9, 0.31); count]);
        shop.write(
            format!("{folder}/AUDIT-ARTIFACT.md"),
            format!("## Verdict: {verdict}\n\nConfidence: 0.9{count}\n"),
        );
        commit(&mut shop, ago * 24 * 60, "Record a run");
    }

    shop.git("switch -qc loop/coupon-total");
    shop.write("tests/cart.rs", TEST);
    commit(
        &mut shop,
        31,
        "loop(LOOP-32): 2 — show the negative total in a test",
    );
    let fixed = concat!(
        "    // A coupon lowers the price. It is never paid out.\n",
        "    let discount = coupon.filter(|coupon| !coupon.is_expired());\n",
        "    sum.saturating_sub(discount.map_or(0, |coupon| coupon.amount))\n",
        "}\n"
    );
    shop.write(
        "src/cart.rs",
        format!("{}{fixed}", &BEFORE[..BEFORE.find("    match").unwrap()]),
    );
    commit(&mut shop, 19, "loop(LOOP-32): 4 — stop the total at zero");
    let folder = format!("_loopstate/LOOP-32/{}", day(0));
    nodes(
        &shop,
        &folder,
        &[
            (0.95, 0.18),
            (0.93, 0.26),
            (0.9, 0.41),
            (0.86, 0.37),
            (0.82, 0.52),
        ],
    );
    shop.write(format!("{folder}/AUDIT-ARTIFACT.md"), REPORT);
    commit(&mut shop, 12, "loop(LOOP-32): 5 — record the run");

    shop.git("switch -qc loop/repair-ci main");
    let folder = format!("_loopstate/LOOP-33/{}", day(0));
    nodes(&shop, &folder, &[(0.9, 0.12), (0.62, 0.33)]);
    shop.write(
        format!("{folder}/AUDIT-ARTIFACT.md"),
        "## Verdict: HALTED-Tool Failure: nothing listens on port 5432\n\nConfidence: 0.62\n",
    );
    commit(&mut shop, 43, "loop(LOOP-33): 3 — halt");

    shop.git("switch -q main");
    nodes(
        &shop,
        &format!("_loopstate/LOOP-31/{}", day(0)),
        &[(0.94, 0.21), (0.91, 0.4), (0.88, 0.35)],
    );
    shop
}
