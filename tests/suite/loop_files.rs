//! Writing a loop: the short form, inputs, extensions, `loops new` and `loops --plan`.

use crate::support::{Sandbox, assert_contains, assert_lacks, each};

const ECHO: &str = "---\ninputs:\n  word: what to write\n  passes: {default: 2}\n---\n# Echo\n\
    ## 1. Write\n- Run: `echo \"$LOOPDECK_INPUT_WORD\" >>words`\n- Repeat: at most $passes\n\
    ## 2. Finish\n- Run: `touch finished`\n";

fn with_loops(files: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::driven(&["Look\nRead the till.", "Change"], "");
    sandbox.commit("Add loops", files);
    sandbox
}

fn file_of(sandbox: &Sandbox, run: &str, path: &str) -> String {
    let run = sandbox.run(run);
    sandbox.git(&format!("show {}:{path}", run["branch"].as_str().unwrap()))
}

#[test]
fn a_new_loop_runs_as_it_is_and_is_never_overwritten() {
    let sandbox = with_loops(&[("notes", "")]);
    sandbox.agent("'maker 1 1') answer PASS Looked. ;;");
    sandbox
        .loopdeck(&["loops", "new", "Mend tills"])
        .exited(0, "loops/mend-tills.md");
    sandbox
        .loopdeck(&["validate", "loops"])
        .exited(0, "2 loops checked: valid");
    sandbox
        .loopdeck(&["run", "mend-tills", "The till"])
        .succeeded();
    assert_eq!(sandbox.run("mend-tills")["verdict"], "PASS");
    let prompt = sandbox.prompt("maker 2 1");
    assert_contains(&prompt, "with a test that shows it to work");
    assert_contains(&prompt, "Say here what this loop is for");
    assert_lacks(&prompt, "cargo fmt");

    sandbox.write("loops/mend-tills.md", "mine");
    sandbox
        .loopdeck(&["loops", "new", "mend-tills"])
        .refused("is there already");
    assert_eq!(sandbox.read("loops/mend-tills.md"), "mine");
    sandbox
        .loopdeck(&["loops", "new", "../out"])
        .refused("cannot be a loop's name");
    sandbox
        .loopdeck(&["loops", "new", "fix-a-bug"])
        .refused("LOOP-51 has the name");
}

#[test]
fn a_readme_or_a_skill_with_numbered_headings_is_no_loop() {
    let text = "# Guide\n## 1. Install\n";
    let paths = [
        "loops/README.md",
        "loops/docs/a.md",
        "skills/b.md",
        ".claude/skills/c/SKILL.md",
        "loops/real.md",
    ];
    let sandbox = with_loops(&paths.map(|path| (path, text)));
    let mut ids = each(&sandbox.json(&["loops"])["loops"], "id");
    ids.retain(|id| !id.starts_with("LOOP-"));
    assert_eq!(ids, ["real"]);
}

#[test]
fn inputs_reach_bullets_and_commands_and_a_run_may_stop_early() {
    let sandbox = with_loops(&[("loops/echo.md", ECHO)]);
    let run = |options: &[&str]| sandbox.loopdeck(&[&["run", "echo"], options].concat());
    run(&[]).refused("--set word=VALUE");
    run(&["--set", "word"]).refused("NAME=VALUE");
    run(&["--set", "wrod=a"]).refused("its inputs are word, passes");
    run(&["--set", "word=a", "--set", "passes=many"]).refused("another value");
    run(&["--set", "word=a", "--to", "3"]).refused("no node 3");

    let output = run(&["--set", "word=$(id)=`id`", "--set", "passes=3", "--to", "1"]).succeeded();
    assert_contains(&output, "repeat, at most 3 passes");
    assert_eq!(
        file_of(&sandbox, "echo", "words")
            .lines()
            .collect::<Vec<_>>(),
        ["$(id)=`id`"; 3]
    );
    assert_lacks(&file_of(&sandbox, "echo", ""), "finished");
}

#[test]
fn a_token_in_an_input_is_not_shown() {
    let token = format!("ghp_{}", "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0hL3nR6");
    let sandbox = with_loops(&[(
        "loops/echo.md",
        &ECHO.replace("$LOOPDECK_INPUT_WORD", "${#LOOPDECK_INPUT_WORD}"),
    )]);
    let set = format!("word={token}");
    for args in [
        &["queue", "add", "echo", "Later", "--set", &set][..],
        &["queue", "list", "--json"],
        &["loops", "echo", "--plan", "--set", &set],
        &["run", "echo", "--set", &set],
        &["show", "echo/", "--json"],
    ] {
        assert_lacks(&sandbox.loopdeck(args).succeeded(), &token);
    }
    assert_contains(&file_of(&sandbox, "echo/", "words"), "40");
}

#[test]
fn a_child_inherits_inputs_and_one_that_it_would_lack_is_refused_at_once() {
    let parent = "---\ninputs: [word, other]\n---\n# Parent\n## 1. Call\n- Loop: echo\n";
    let sandbox = with_loops(&[
        ("loops/echo.md", ECHO),
        ("loops/parent.md", parent),
        ("loops/bare.md", "# Bare\n## 1. Call\n- Loop: echo\n"),
    ]);
    sandbox
        .loopdeck(&["run", "bare"])
        .refused("which needs the input word");
    sandbox
        .loopdeck(&["run", "parent", "--set", "word=hi", "--set", "other=x"])
        .succeeded();
    assert_eq!(file_of(&sandbox, "parent/", "words").trim(), "hi\nhi");
}

#[test]
fn an_extension_runs_with_the_prose_of_both_files() {
    let extension = "---\nextends: LOOP-70\n---\n## 1.\n- Review: none\nMind the drawer.\n";
    let sandbox = with_loops(&[("loops/LOOP-70.md", extension)]);
    sandbox.loopdeck(&["run", "loop-70-extended"]).succeeded();
    for part in ["Be good.", "Read the till.", "Mind the drawer."] {
        assert_contains(&sandbox.prompt("maker 1 1"), part);
    }
    assert_eq!(sandbox.calls("reviewer"), ["2 1 cheap"]);
    assert_lacks(
        &sandbox.loopdeck(&["loops", "LOOP-70"]).succeeded(),
        "drawer",
    );
}

#[test]
fn an_extension_needs_a_base_that_is_not_itself() {
    let sandbox = with_loops(&[
        ("loops/lost.md", "---\nextends: LOOP-18\n---\n## 1.\n"),
        ("loops/hen.md", "---\nextends: egg\n---\n"),
        ("loops/egg.md", "---\nextends: hen\n---\n"),
    ]);
    sandbox
        .loopdeck(&["run", "lost"])
        .refused("LOOP-18, which is not installed");
    sandbox.loopdeck(&["run", "hen"]).refused("hen → egg → hen");
    sandbox
        .loopdeck(&["loops"])
        .exited(0, "cannot be run: line 2");
}

#[test]
fn a_plan_draws_ranges_items_and_children_with_the_most_calls() {
    let text = "---\nattempts: 1\ninputs:\n  passes: {default: 2}\n---\n# Tree\n## 1. List\n- Review: none\n\
        ## 2. Each\n- For each: item of 1, at most 3\n- Loop: leaf\n- Repeat: 1-2, at most $passes\n";
    let leaf = "# Leaf\n## 1. Work\n- Attempts: 2\n- Review: 3\n";
    let sandbox = with_loops(&[("elsewhere/tree.md", text), ("loops/leaf.md", leaf)]);
    let plan = sandbox
        .loopdeck(&["loops", "elsewhere/tree.md", "--plan"])
        .succeeded();
    // A pass has two makers to list, and three children of three makers and eight reviewers.
    for part in [
        "┌▸ 1 List · no review · up to 4 calls",
        "each  item of node 1, at most 3",
        "1 Work · 3 reviewers · 2 attempts · up to 11 calls",
        "└─── repeat, at most 2 passes",
        "at least 1 agent call, and more for each pass",
        "at most 70,",
    ] {
        assert_contains(&plan, part);
    }
    let longer = sandbox.json(&["loops", "elsewhere/tree.md", "--plan", "--set", "passes=4"]);
    assert_eq!(longer["max_calls"], 140);
}

#[test]
fn the_launcher_asks_for_inputs() {
    let sandbox = with_loops(&[("loops/echo.md", ECHO)]);
    let mut console = sandbox.console(80, 24);
    console.press("n", "Fix a bug");
    console.press("echo\r", "required: what to write");
    assert_contains(&console.screen(), "default 2");
    console.press("\r", "needs a value for word");
    console.press("\thello\t1\r", "y confirm");
    assert_contains(&console.screen(), "word = hello");
    console.press("n", "ctrl-t try");
    console.confirm("\r", "Started");
    sandbox.wait_for_gate("merge");
    assert_eq!(file_of(&sandbox, "echo/", "words").trim(), "hello");
}
