//! What the demo's shop has been through, so that the digest and the history have something to show.

use std::path::Path;

use chrono::TimeDelta;

use super::script::{SHOP, write};
use crate::Result;
use crate::git::merge::LEDGER;
use crate::git::program::Git;

struct Merged {
    loop_id: &'static str,
    /// One of the shop's files, which it adds.
    file: &'static str,
    subject: &'static str,
    why: &'static str,
    unknown: &'static str,
    confidence: f64,
    retries: u32,
    tokens: u32,
}

const PAST: [Merged; 5] = [
    Merged {
        loop_id: "LOOP-52",
        file: "price.sh",
        subject: "Work out an order's total",
        why: "It counts in whole cents, since the shell has no fractions.",
        unknown: "a coupon on a real order",
        confidence: 0.95,
        retries: 0,
        tokens: 41_000,
    },
    Merged {
        loop_id: "LOOP-52",
        file: "report.py",
        subject: "Report the average order",
        why: "It rounds, because cutting off the fraction would understate every day's sales.",
        unknown: "a day without orders",
        confidence: 0.92,
        retries: 1,
        tokens: 48_000,
    },
    Merged {
        loop_id: "LOOP-51",
        file: "tests/total.sh",
        subject: "Test a total of several items",
        why: "The count was once ignored, and one item would not have shown that.",
        unknown: "a count of zero",
        confidence: 0.9,
        retries: 1,
        tokens: 23_000,
    },
    Merged {
        loop_id: "LOOP-52",
        file: "nightly.sh",
        subject: "Run the tests every night",
        why: "It names the database, so that a run never reaches the live one by default.",
        unknown: "whether the database is up at night",
        confidence: 0.88,
        retries: 3,
        tokens: 97_000,
    },
    Merged {
        loop_id: "LOOP-51",
        file: "tests/test_report.py",
        subject: "Test how the average is rounded",
        why: "The three amounts average to just under a whole cent, which tells rounding from cutting off.",
        unknown: "an average of exactly half a cent",
        confidence: 0.93,
        retries: 0,
        tokens: 19_000,
    },
];

/// Commits the shop's files: some as a person's start, and each of the rest as a run's work.
pub fn commit(repo: &Path) -> Result<()> {
    let commit = |days: usize, message: &str| {
        let at = (crate::clock::now() - TimeDelta::days(days as i64)).to_rfc2822();
        Git::at(repo).args(["add", "--all"]).run()?;
        let dated = Git::at(repo)
            .env("GIT_AUTHOR_DATE", &at)
            .env("GIT_COMMITTER_DATE", &at);
        dated
            .args(["commit", "--quiet", "--message", message])
            .run()
            .map(drop)
    };
    let add = |is_due: &dyn Fn(&str) -> bool| {
        SHOP.iter()
            .filter(|(path, _)| is_due(path))
            .try_for_each(|(path, text)| write(&repo.join(path), text))
    };
    add(&|path| PAST.iter().all(|own| own.file != path))?;
    commit(3 * PAST.len() + 1, "Open the shop")?;
    let mut ledger =
        "| date | loop | run | verdict | confidence | retry_count | tokens_spent |\n|-|-|-|-|-|-|-|\n".to_owned();
    for (
        at,
        Merged {
            loop_id,
            file,
            subject,
            why,
            unknown,
            confidence,
            retries,
            tokens,
        },
    ) in PAST.iter().enumerate()
    {
        let days = 3 * (PAST.len() - at);
        let day = (crate::clock::now() - TimeDelta::days(days as i64)).date_naive();
        let report = format!(
            "# Run\n\n## Verdict: PASS\n\n## Confidence\n\n- score: {confidence}\n- unknown: {unknown}\n"
        );
        ledger += &format!(
            "| {day} | {loop_id} | {day} | PASS | {confidence} | {retries} | {tokens} |\n"
        );
        add(&|path| path == *file)?;
        write(
            &repo.join(format!("_loopstate/{loop_id}/{day}/AUDIT-ARTIFACT.md")),
            &report,
        )?;
        write(&repo.join("_loopstate").join(LEDGER), &ledger)?;
        commit(
            days,
            &format!("{subject}\n\n{why}\n\nLoop-Run: {loop_id}/{day}"),
        )?;
    }
    Ok(())
}
