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

/// Test files in three languages, of which every other test is edited: about `lines` lines of diff.
fn edited_tests(lines: usize) -> Sandbox {
    let sandbox = Sandbox::new();
    for version in [0, 1] {
        for file in 0..lines / 100 {
            let test = |at: usize| {
                let (name, words) = (format!("{file}_{at}"), inputs::prose(file * 100 + at, 3));
                let wanted = at + version * (at % 2);
                match file % 3 {
                    0 => format!(
                        "#[test]\nfn sums_{name}() {{\n    let cart = cart(\"{words}\");\n    assert_eq!(cart.total({at}), {wanted});\n    assert!(cart.is_open());\n}}\n\n"
                    ),
                    1 => format!(
                        "def test_{name}():\n    cart = make(\"{words}\")\n    assert cart.total({at}) == {wanted}\n    with raises(KeyError):\n        cart.drop()\n\n\n"
                    ),
                    _ => format!(
                        "it('sums {name}', () => {{\n  const cart = make('{words}');\n  expect(cart.total({at})).toBe({wanted});\n  expect(cart.open).toBe(true);\n}});\n\n\n"
                    ),
                }
            };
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
        let [own, git] = medians(
            31,
            both.map(|(program, args)| command(&sandbox, program, args)),
        );
        table.row(
            &format!("`audit`, a {name}-line diff of tests"),
            own,
            "`git diff`",
            git,
            "ms",
            20.0,
        );
    }
}

/// Each commit changes three of 2,000 files in 200 folders, and every third is an agent's.
fn long_history(commits: usize) -> Sandbox {
    let (sandbox, mut stream) = (Sandbox::bare("long"), String::new());
    for at in 0..commits {
        let trailer = if at % 3 == 0 {
            "\n\nCo-authored-by: Claude <noreply@anthropic.com>"
        } else {
            ""
        };
        let message = format!("{}{trailer}", inputs::prose(at, 8));
        let who = format!(
            "Operator <operator@example.invalid> {} +0000",
            1_600_000_000 + at * 600
        );
        write!(
            stream,
            "commit refs/heads/main\ncommitter {who}\ndata {}\n{message}\n",
            message.len()
        )
        .unwrap();
        for file in [1, 7, 13].map(|step| (at * step * 37 + step) % 2_000) {
            write!(
                stream,
                "M 644 inline src/p{}/m{}/f{file}.rs\ndata 8\n{at:07}\n\n",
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
        let [own, git] = medians(
            101,
            both.map(|(program, args)| command(&sandbox, program, args)),
        );
        table.row(
            &format!("`digest --json`, {name} commits"),
            own,
            "`git log --first-parent -60 --name-only`",
            git,
            "ms",
            2.0,
        );
    }
}

fn ledger(rows: usize) -> Sandbox {
    let row = |at: usize| {
        let (id, verdict) = (
            inputs::run_id(at),
            ["PASS", "FAIL", "PASS-WITH-NOTES"][at % 3],
        );
        let (day, id) = (&id[8..18], id.replace('/', " | "));
        format!(
            "| {day} | {id} | {verdict} | 0.9 | {} | {}% | {}k | {} |\n",
            at % 4,
            at % 100,
            at % 90,
            inputs::prose(at, 8)
        )
    };
    let header = "| date | loop | run | verdict | confidence | retries | tool_success_pct | tokens | note |\n";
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
        [&many, &most].map(|own| command(own, binary(), "history --json")),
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
    consoles
        .iter_mut()
        .for_each(|console| console.press("5", "no run"));
    let [few, most] = key_to_frame(&mut consoles, |at, turn| {
        if at == 0 && turn / 9 % 2 == 1 {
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
