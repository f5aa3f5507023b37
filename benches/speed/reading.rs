//! The commands and screens that read a change, a history or a ledger.

use std::fmt::Write;
use std::process::Command;

use crate::support::{Sandbox, binary};
use crate::{Table, inputs, key_to_frame, medians, settled};

fn command(sandbox: &Sandbox, program: &str, args: &str) -> Command {
    let mut command = sandbox.command(program);
    command.args(args.split(' '));
    command
}

/// Returns one test of a file, in the file's language. Version 1 changes every other test.
fn test_text(file: usize, index: usize, version: usize) -> String {
    let name = format!("{file}_{index}");
    let words = inputs::prose(file * 100 + index, 3);
    let wanted = index + version * (index % 2);
    match file % 3 {
        0 => format!(
            r#"#[test]
fn sums_{name}() {{
    let cart = cart("{words}");
    assert_eq!(cart.total({index}), {wanted});
    assert!(cart.is_open());
}}

"#
        ),
        1 => format!(
            r#"def test_{name}():
    cart = make("{words}")
    assert cart.total({index}) == {wanted}
    with raises(KeyError):
        cart.drop()


"#
        ),
        _ => format!(
            "\
it('sums {name}', () => {{
  const cart = make('{words}');
  expect(cart.total({index})).toBe({wanted});
  expect(cart.open).toBe(true);
}});


"
        ),
    }
}

/// Test files in three languages, of which every other test is edited: about `lines` lines of diff.
fn edited_tests(lines: usize) -> Sandbox {
    let sandbox = Sandbox::new();
    for version in [0, 1] {
        for file in 0..lines / 100 {
            let test = |index| test_text(file, index, version);
            let name = [
                format!("t{file}.rs"),
                format!("test_{file}.py"),
                format!("t{file}.test.js"),
            ];
            sandbox.write(
                format!("tests/{}", name[file % 3]),
                (0..22).map(test).collect::<String>(),
            );
        }
        sandbox.commit("Test", &[]);
    }
    sandbox.git("gc -q");
    sandbox
}

pub fn audit(table: &mut Table) {
    for (lines, name) in [(5_000, "5,000"), (50_000, "50,000")] {
        let sandbox = edited_tests(lines);
        let both = [
            (binary(), "audit HEAD~1..HEAD --json"),
            ("git", "diff HEAD~1..HEAD"),
        ];
        let [measured, git] = medians(
            31,
            both.map(|(program, args)| command(&sandbox, program, args)),
        );
        table.row(
            &format!("`audit`, a {name}-line diff of tests"),
            measured,
            "`git diff`",
            git,
            "ms",
            20.0,
        );
    }
}

/// Each commit changes three of 2,000 files in 200 folders, and every third is an agent's.
fn long_history(commits: usize) -> Sandbox {
    let sandbox = Sandbox::bare("long");
    let mut stream = String::new();
    for index in 0..commits {
        let trailer = if index % 3 == 0 {
            "\n\nCo-authored-by: Claude <noreply@anthropic.com>"
        } else {
            ""
        };
        let message = format!("{}{trailer}", inputs::prose(index, 8));
        let who = format!(
            "Operator <operator@example.invalid> {} +0000",
            1_600_000_000 + index * 600
        );
        write!(
            stream,
            "commit refs/heads/main\ncommitter {who}\ndata {}\n{message}\n",
            message.len()
        )
        .unwrap();
        for file in [1, 7, 13].map(|step| (index * step * 37 + step) % 2_000) {
            write!(
                stream,
                "M 644 inline src/p{}/m{}/f{file}.rs\ndata 8\n{index:07}\n\n",
                file % 20,
                file % 200
            )
            .unwrap();
        }
    }
    sandbox.write(sandbox.aside("stream"), stream);
    sandbox.git("init -q -b main && git fast-import --quiet <../stream && git reset -q --hard");
    sandbox
}

pub fn digest(table: &mut Table) {
    for (commits, name) in [(1_000, "1,000"), (100_000, "100,000")] {
        let sandbox = long_history(commits);
        let both = [
            (binary(), "digest --json"),
            ("git", "log --first-parent -60 --name-only"),
        ];
        let [measured, git] = medians(
            101,
            both.map(|(program, args)| command(&sandbox, program, args)),
        );
        table.row(
            &format!("`digest --json`, {name} commits"),
            measured,
            "`git log --first-parent -60 --name-only`",
            git,
            "ms",
            2.0,
        );
    }
}

fn ledger(rows: usize) -> Sandbox {
    let row = |index: usize| {
        let id = inputs::run_id(index);
        let verdict = ["PASS", "FAIL", "PASS-WITH-NOTES"][index % 3];
        let day = &id[8..18];
        let id = id.replace('/', " | ");
        format!(
            "| {day} | {id} | {verdict} | 0.9 | {} | {}% | {}k | {} |\n",
            index % 4,
            index % 100,
            index % 90,
            inputs::prose(index, 8)
        )
    };
    let header = "| date | loop | run | verdict | confidence | retries | \
                  tool_success_pct | tokens | note |\n";
    let sandbox = Sandbox::new();
    sandbox.write(
        "_loopstate/governance-ledger.md",
        header.to_owned() + &(0..rows).map(row).collect::<String>(),
    );
    sandbox
}

pub fn history(table: &mut Table) {
    let [few, many, most] = [10, 10_000, 100_000].map(ledger);
    let [tenth, whole] = medians(
        9,
        [&many, &most].map(|sandbox| command(sandbox, binary(), "history --json")),
    );
    table.row(
        "`history --json`, 100,000 rows",
        whole,
        "ten times that of 10,000",
        tenth * 10.0,
        "ms",
        1.5,
    );
    let mut consoles = [settled(&few), settled(&most)];
    for console in &mut consoles {
        console.press("5", "no run");
    }
    let [few, most] = key_to_frame(&mut consoles, |index, turn| {
        if index == 0 && turn / 9 % 2 == 1 {
            "k"
        } else {
            "j"
        }
    });
    table.row(
        "Key to frame, p99: `j`, history of 100,000 rows",
        most,
        "10 rows",
        few,
        "ms",
        2.0,
    );
}
