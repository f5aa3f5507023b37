//! Reviewing in the diff: the cursor, seen files and comments.

use serde_json::Value;

use crate::support::{
    BRANCH, ESC, Pty, RUN, Sandbox, assert_contains, assert_lacks, binary, each, eventually, finish,
};

const CART: &str = "src/cart.py";

/// Returns a file of thirty numbered lines, with some of them replaced.
fn cart(replaced: &[(usize, &str)]) -> String {
    let line = |number| match replaced.iter().find(|(at, _)| *at == number) {
        Some((_, text)) => format!("{text}\n"),
        None => format!("step_{number} = price * {number}\n"),
    };
    (1..=30).map(line).collect()
}

const FIRST_TRY: [(usize, &str); 2] = [(5, "step_5 = cents * 5"), (20, "step_20 = cents * 20")];

/// Makes a gate whose branch changes two lines of the cart and adds a file.
fn waiting_branch() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.commit(
        "Add the cart",
        &[(CART, &cart(&[])), ("untouched.txt", "as ever\n")],
    );
    let work = [(CART, &*cart(&FIRST_TRY)), ("src/tax.py", "rate = 7\n")];
    sandbox.run_on_branch(BRANCH, RUN, "PASS", &work);
    sandbox
}

fn amend(sandbox: &Sandbox, files: &[(&str, &str)]) {
    sandbox.git(&format!("switch -q {BRANCH}"));
    sandbox.commit("Amend", files);
    sandbox.git("switch -q main");
}

fn comments(sandbox: &Sandbox) -> Value {
    sandbox.status()["gates"][0]["comments"].clone()
}

fn comment(sandbox: &Sandbox, place: &str, text: &str) -> String {
    sandbox
        .loopdeck(&["comment", BRANCH, place, text])
        .succeeded()
}

fn open_diff(sandbox: &Sandbox, then: &str) -> Pty {
    let mut console = sandbox.console(80, 24);
    console.press("d", then);
    console
}

fn look_and_leave(sandbox: &Sandbox) {
    let _console = open_diff(sandbox, "step_5 = cents");
    eventually("the look in the journal", || has_looked(sandbox));
}

fn has_looked(sandbox: &Sandbox) -> bool {
    sandbox
        .journal()
        .iter()
        .any(|line| line["looked"].is_string())
}

#[track_caller]
fn assert_in_order(screen: &str, parts: &[&str]) {
    let mut rest = screen;
    for part in parts {
        let Some((_, after)) = rest.split_once(part) else {
            panic!("{part:?} is missing or out of order in\n{screen}");
        };
        rest = after;
    }
}

#[track_caller]
fn wait_for_cursor(console: &Pty, text: &str) {
    console.wait(&format!("the cursor on {text}"), |screen| {
        screen
            .lines()
            .any(|line| line.contains('▸') && line.contains(text))
    });
}

/// Names every file under `.git`, with the time of its last change.
fn git_files(sandbox: &Sandbox) -> String {
    let listing = ["-type", "f", "-printf", "%p %T@\n"];
    finish(sandbox.command("find").arg(".git").args(listing)).succeeded()
}

#[test]
fn a_comment_is_typed_below_its_range_and_can_be_reworded_and_deleted() {
    let sandbox = waiting_branch();
    let mut console = open_diff(&sandbox, "step_5 = cents");
    console.press("jvjm", "Comment on lines 5-6");
    console.press("Round it\x1b\rfirst", "first");
    let typed = ["step_5 = cents", "step_6", "Round it", "first", "step_7"];
    assert_in_order(&console.screen(), &typed);
    console.press("\r", "C-1 not sent yet");
    console.see("r send back (1)");
    let kept = &comments(&sandbox)[0];
    assert_eq!(kept["text"], "Round it\nfirst");
    assert_eq!(kept["quote"], "step_5 = cents * 5\nstep_6 = price * 6");
    assert_eq!([&kept["line"], &kept["last_line"]], [5, 6]);

    let mut console = open_diff(&sandbox, "C-1 not sent yet");
    console.press("]m", "Reword C-1");
    console.press(", please", "first, please");
    console.press(ESC, "Discard what you typed?");
    console.press("\r", "C-1 not sent yet");
    console.see("first, please");
    console.press("g]X", "Deleted C-1.");
    console.see_no("Round it");
    assert_eq!(comments(&sandbox), Value::Array(vec![]));
}

#[test]
fn a_removed_line_can_be_commented_on() {
    let sandbox = waiting_branch();
    let mut console = open_diff(&sandbox, "step_5 = cents");
    console.press("m", "Comment on removed line 5");
    console.press("Keep this\r", "C-1 not sent yet");
    assert_in_order(
        &console.screen(),
        &["step_5 = price", "Keep this", "step_5 = cents"],
    );
    assert_eq!(comments(&sandbox)[0]["is_on_removed"], true);
}

#[test]
fn the_editor_opens_at_the_cursor() {
    let mut sandbox = waiting_branch();
    sandbox.script(sandbox.aside("bin/edit"), "echo \"$1\" >\"$HOME/edited\"");
    sandbox.set_env("EDITOR", "edit");
    let mut console = open_diff(&sandbox, "step_5 = cents");
    console.send("jjje");
    eventually("the editor", || {
        sandbox.read(sandbox.home.join("edited")) == "+7\n"
    });
}

#[test]
fn changed_words_stand_out_without_colour() {
    let mut sandbox = waiting_branch();
    sandbox.set_env("NO_COLOR", "1");
    let console = open_diff(&sandbox, "step_5 = cents");
    console.wait_until("the changed words in reverse video", |seen| {
        let screen = seen.parser.screen();
        let code =
            (2..23).flat_map(|row| (9..79).filter_map(move |column| screen.cell(row, column)));
        let marked: String = code
            .filter(|cell| cell.inverse())
            .map(|cell| cell.contents())
            .collect();
        marked == "pricecentspricecents"
    });
}

#[test]
fn a_seen_file_stays_seen_until_its_change_differs() {
    let sandbox = waiting_branch();
    let mut console = open_diff(&sandbox, "step_5 = cents");
    console.press("V", "1 seen · file 2 of 3");
    console.press("tV", "2 of 3 seen");
    wait_for_cursor(&console, "AUDIT-ARTIFACT.md");
    console.press("k\r", "✓ seen  src/tax.py");
    console.send("q");
    console.end().succeeded();

    amend(&sandbox, &[("src/tax.py", "rate = 8\n")]);
    let mut console = sandbox.console(160, 45);
    console.press("d", "rate = 8");
    console.press("d", "The whole diff");
    console.see("✓ cart.py");
    console.see("1 of 3 seen");
    assert_lacks(&console.screen(), "✓ tax.py");
}

#[test]
fn a_look_before_there_was_a_store_counts_once_something_is_marked() {
    let sandbox = waiting_branch();
    let mut console = open_diff(&sandbox, "step_5 = cents");
    console.press("V", "1 seen");
    eventually("the look in the journal", || has_looked(&sandbox));
    amend(&sandbox, &[("src/tax.py", "rate = 8\n")]);
    open_diff(&sandbox, "Since you looked").see("− rate = 7");
}

#[test]
fn looking_writes_nothing_in_a_repository_without_a_store() {
    let sandbox = waiting_branch();
    let before = git_files(&sandbox);
    let mut console = open_diff(&sandbox, "step_5 = cents");
    console.send("q");
    console.end().succeeded();
    assert_eq!(git_files(&sandbox), before);
}

#[test]
fn after_an_amendment_the_diff_shows_what_is_new_with_every_comment() {
    let sandbox = waiting_branch();
    comment(&sandbox, "src/cart.py:5", "Name the unit");
    comment(&sandbox, "src/cart.py:20", "This one only moves");
    comment(&sandbox, "src/tax.py:1", "This file stays");
    look_and_leave(&sandbox);
    let second_try = [(5, "# In cents.\nstep_5 = euro_cents * 5"), FIRST_TRY[1]];
    amend(&sandbox, &[(CART, &cart(&second_try))]);

    let mut console = sandbox.console(100, 40);
    console.press("d", "Since you looked");
    console.see("This file stays");
    let parts = [
        "> step_20 = cents * 20",
        "This one only moves",
        "− step_5 = cents",
        "+ step_5 = euro_cents",
        "Name the unit",
        "src/tax.py · not changed",
        "This file stays",
    ];
    assert_in_order(&console.screen(), &parts);

    console.press("d", "The whole diff");
    console.see("21 + step_20 = cents");
    assert_in_order(
        &console.screen(),
        &["21 + step_20", "This one only moves", "step_21"],
    );
    console.press("d", "Since you looked");
    console.press("]]km", "Comment on line 6");
    console.press("Better\r", "C-4 not sent yet");
}

#[test]
fn what_the_base_brought_is_not_new_and_a_resolution_is() {
    let sandbox = waiting_branch();
    comment(&sandbox, "src/tax.py:1", "Why seven?");
    look_and_leave(&sandbox);
    let on_base = [(12, "from_the_base = 1"), (20, "step_20 = price * 21")];
    sandbox.commit(
        "Move the base",
        &[
            (CART, &cart(&on_base)),
            ("base.txt", "from_the_base\n"),
            (".gitattributes", "* text\n"),
        ],
    );
    sandbox.git(&format!(
        "switch -q {BRANCH} && git merge -q --no-commit -s ours main && git checkout -q main -- ."
    ));
    let resolved = [FIRST_TRY[0], on_base[0], (20, "step_20 = cents * 21")];
    sandbox.commit("Merge the base", &[(CART, &cart(&resolved))]);
    sandbox.git("switch -q main");

    let before = git_files(&sandbox);
    let mut console = sandbox.console(100, 40);
    console.press("d", "+ step_20 = cents * 21");
    let screen = console.screen();
    assert_in_order(
        &screen,
        &["Since you looked", "− <<<<<<< loop/fix", "− >>>>>>> main"],
    );
    assert_lacks(&screen, "from_the_base");
    assert_lacks(&screen, "step_5");
    assert_eq!(git_files(&sandbox), before);
}

#[test]
fn the_command_finds_paths_masks_tokens_and_withdraws() {
    let sandbox = waiting_branch();
    let token = ["ghp", "_wWPw5k4aXcaT4fNP0UcnZwJUVFk6LO0pINUx"].concat();
    for place in ["cart.py:5-6", "src/tax.py:1", "../untouched.txt:1"] {
        let text = format!("Not {token}");
        sandbox
            .loopdeck(&["-C", "src", "comment", BRANCH, place, &text])
            .succeeded();
    }
    let kept = comments(&sandbox);
    assert_eq!(each(&kept, "path"), [CART, "src/tax.py", "untouched.txt"]);
    assert_eq!(each(&kept, "text"), ["Not [masked]"; 3]);
    assert_eq!(each(&kept, "state"), ["unsent"; 3]);

    sandbox
        .loopdeck(&["comment", BRANCH, "--withdraw", "C-3"])
        .succeeded();
    assert_contains(
        &comment(&sandbox, "src/tax.py:1", "Again"),
        "C-4 on src/tax.py:1",
    );
    let listed = sandbox.loopdeck(&["comment", BRANCH]).succeeded();
    assert_contains(&listed, "C-1 not sent yet · src/cart.py:5-6");
    assert_lacks(&listed, "C-3");
}

#[test]
fn the_command_says_what_is_wrong() {
    let mut sandbox = waiting_branch();
    for (args, cause) in [
        (["nowhere.py:1", "x"], "has no file nowhere.py"),
        (["src:1", "x"], "has no file src"),
        (["../../etc/passwd:1", "x"], "has no file"),
        (["src/cart.py:29-31", "x"], "has no line 31"),
        (["src/cart.py:1", " "], "the comment is empty"),
        (["--withdraw", "C-9"], "has no comment C-9"),
    ] {
        sandbox
            .loopdeck(&[&["comment", BRANCH], &args[..]].concat())
            .refused(cause);
    }
    for (place, cause) in [
        ("a.py", "write it as"),
        ("a.py:0", "from 1"),
        ("a.py:3-2", "ends before"),
    ] {
        sandbox
            .loopdeck(&["comment", BRANCH, place, "x"])
            .exited(2, cause);
    }
    sandbox.set_env("CLAUDECODE", "1");
    sandbox
        .loopdeck(&["comment", BRANCH, "src/cart.py:1", "x"])
        .refused("only a person");
    assert_eq!(comments(&sandbox), Value::Array(vec![]));
}

#[test]
fn writers_at_the_same_moment_get_different_ids() {
    let sandbox = waiting_branch();
    let start = |_| {
        let mut command = sandbox.command(binary());
        command.args(["comment", BRANCH, "src/tax.py:1", "x"]);
        command.stdout(std::process::Stdio::null()).spawn().unwrap()
    };
    let writers: Vec<_> = (0..6).map(start).collect();
    for mut writer in writers {
        assert!(writer.wait().unwrap().success());
    }
    assert_eq!(
        each(&comments(&sandbox), "id"),
        ["C-1", "C-2", "C-3", "C-4", "C-5", "C-6"]
    );
}

/// Clicks on the first cell of a text on screen.
fn click_on(console: &mut Pty, text: &str) {
    let screen = console
        .seen()
        .parser
        .screen()
        .rows(0, 500)
        .collect::<Vec<_>>();
    let (row, line) = screen
        .iter()
        .enumerate()
        .find(|(_, line)| line.contains(text))
        .unwrap();
    let column = line[..line.find(text).unwrap()].chars().count();
    let place = format!("{};{}", column + 1, row + 1);
    console.send(&format!("\x1b[<0;{place}M\x1b[<0;{place}m"));
}

#[test]
fn the_mouse_selects_and_scrolls_but_decides_nothing() {
    let sandbox = waiting_branch();
    sandbox.configure("mouse = true");
    let mut console = sandbox.console(160, 24);
    click_on(&mut console, "2 Gates");
    console.see("[2 Gates");
    console.press("d", "step_5 = cents");
    click_on(&mut console, "step_7");
    wait_for_cursor(&console, "step_7");
    console.send("\x1b[<65;100;10M");
    wait_for_cursor(&console, "step_17");
    click_on(&mut console, "tax.py  src");
    console.see("file 2 of 3");

    let before = sandbox.everything();
    console.press("a", "y confirm");
    click_on(&mut console, "y confirm");
    click_on(&mut console, "1 Runs");
    console.press("n", "file 2 of 3");
    assert_eq!(sandbox.everything(), before);
}
