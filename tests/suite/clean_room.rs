//! What a check gets in its clean room, and what it does not. These tests have no bubblewrap on
//! their PATH, and those in `confined` have.

mod confined;

use std::ffi::OsString;

use crate::support::{LOOP, Sandbox, assert_contains, assert_lacks, binary, finish};

/// Puts a folder of the checkout first on the operator's PATH, as activating a venv does.
fn activate_venv(sandbox: &mut Sandbox) {
    sandbox.commit("Ignore the venv", &[(".gitignore", ".venv\n")]);
    sandbox.script(".venv/bin/venv-tool", "echo the tool has run");
    let mut path = OsString::from(sandbox.repo.join(".venv/bin"));
    path.push(":");
    path.push(sandbox.aside("bin"));
    sandbox.set_env("PATH", path);
    sandbox.set_env("VIRTUAL_ENV", sandbox.repo.join(".venv"));
}

#[test]
fn a_check_lacks_an_ignored_file_and_the_maker_is_told_which() {
    let sandbox = Sandbox::driven(
        &["One\n- Check: `cat gen/rates.txt`"],
        "'maker 1 1') mkdir gen; echo 20 >gen/rates.txt ;;\n'maker 1 2') : >.gitignore ;;",
    );
    sandbox.commit("Ignore gen", &[(".gitignore", "gen/\n")]);
    sandbox.drive_to("PASS", &[]);
    assert_contains(
        &sandbox.prompt("maker 1 2"),
        "That leaves out: gen/rates.txt",
    );
    assert_eq!(sandbox.on_branch("gen/rates.txt"), "20");
}

#[test]
fn an_ignored_file_that_an_agent_wrote_outlives_its_worktree() {
    let sandbox = Sandbox::driven(&["One"], "maker*) mkdir build; echo mine >build/a.py ;;");
    sandbox.commit("Ignore build", &[(".gitignore", "build/\n")]);
    let output = sandbox.drive_to("PASS", &[]);
    assert_contains(&output, "git ignores build/a.py, which is kept in");
    assert_eq!(sandbox.worktrees(), 1);
    assert_eq!(sandbox.on_branch("build/a.py"), "");
    let mut search = sandbox.command("find");
    search.arg(&sandbox.home).args(["-name", "a.py"]);
    let kept = finish(&mut search).succeeded();
    assert_eq!(sandbox.read(kept.trim()), "mine\n");
}

#[test]
fn a_fix_to_what_the_setup_installs_does_not_pass() {
    let sandbox = Sandbox::driven(&["One"], "maker*) echo true >deps/lib.sh ;;");
    sandbox.commit("Ignore deps", &[(".gitignore", "deps/\n")]);
    let setup = "mkdir -p deps && echo false >deps/lib.sh";
    sandbox.drive_to("FAIL", &["--setup", setup, "--check", ". deps/lib.sh"]);
}

#[test]
fn a_makers_file_is_committed_and_the_setups_beside_it_is_not() {
    let sandbox = Sandbox::driven(&["One"], "maker*) echo routes >conf/routes ;;");
    let setup = "mkdir -p conf && echo local >conf/local";
    let check = "cat conf/local conf/routes";
    sandbox.drive_to("PASS", &["--setup", setup, "--check", check]);
    assert_eq!(sandbox.on_branch("conf/routes"), "routes");
    assert_eq!(sandbox.on_branch("conf/local"), "");
}

#[test]
fn no_variable_leads_a_setup_a_check_or_an_agent_into_the_checkout() {
    let mut sandbox = Sandbox::driven(&["One"], r#"maker*) env >"$HOME/agent-env" ;;"#);
    activate_venv(&mut sandbox);
    sandbox.set_env("PYTHONPATH", sandbox.repo.clone());
    sandbox.set_env("CARGO_TARGET_DIR", sandbox.aside("target"));
    sandbox.set_env("SHOP_MODE", "live");
    let setup = r#"env >>"$HOME/setup-env""#;
    let check = r#"env >>"$HOME/check-env""#;
    sandbox.drive_to("PASS", &["--setup", setup, "--check", check]);

    let variables_of = |who: &str| sandbox.read(sandbox.home.join(format!("{who}-env")));
    for who in ["setup", "check", "agent"] {
        let variables = variables_of(who);
        let path = format!("PATH={}\n", sandbox.aside("bin").display());
        assert_contains(&variables, &path);
        for withheld in ["VIRTUAL_ENV=", "PYTHONPATH", "CARGO_TARGET_DIR", ".venv"] {
            assert_lacks(&variables, withheld);
        }
    }
    assert_lacks(&variables_of("setup"), "SHOP_MODE");
    assert_lacks(&variables_of("check"), "SHOP_MODE");
    // An agent needs its own settings, so it only loses what leads into the checkout.
    assert_contains(&variables_of("agent"), "SHOP_MODE=live");
}

/// Adds the submodule `libs/money`, which has the file `rates.txt`.
fn add_submodule(sandbox: &Sandbox) {
    // `git submodule` is a shell script that needs these.
    for tool in ["basename", "sed", "uname"] {
        sandbox.link_tool(tool);
    }
    sandbox.git("init -q -b main ../money");
    sandbox.write("../money/rates.txt", "twenty\n");
    sandbox.git("-C ../money add . && git -C ../money commit -qm Start");
    sandbox.git("-c protocol.file.allow=always submodule -q add ../money libs/money");
    sandbox.commit("Add a submodule", &[]);
}

#[test]
fn a_check_and_an_agent_get_the_submodules() {
    let sandbox = Sandbox::driven(&["One"], "maker*) cp libs/money/rates.txt copy.txt ;;");
    add_submodule(&sandbox);
    sandbox.drive_to("PASS", &["--check", "cat libs/money/rates.txt"]);
    assert_eq!(sandbox.on_branch("copy.txt"), "twenty");
}

#[test]
fn a_file_written_inside_a_submodule_passes_no_check_and_stays() {
    let sandbox = Sandbox::driven(
        &["One\n- Check: `cat libs/money/new.txt`"],
        "maker*) echo mine >libs/money/new.txt ;;",
    );
    add_submodule(&sandbox);
    assert_eq!(sandbox.drive(&[]).code, 3);
    assert_contains(
        &sandbox.prompt("maker 1 2"),
        "the changes inside the submodule libs/money",
    );
    let written = sandbox.worktree().join("libs/money/new.txt");
    assert_eq!(sandbox.read(written), "mine\n");
}

#[test]
fn only_the_ignored_files_that_the_base_lists_are_copied_in() {
    let sandbox = Sandbox::driven(&["One"], "maker*) echo '*.local' >.worktreeinclude ;;");
    sandbox.commit(
        "List a local file",
        &[
            (".gitignore", "*.local\n"),
            (".worktreeinclude", "db.local\n"),
        ],
    );
    sandbox.write("db.local", "listed\n");
    sandbox.write("other.local", "not listed\n");
    sandbox.drive_to(
        "PASS",
        &["--check", "cat db.local && test ! -e other.local"],
    );
    assert_eq!(sandbox.on_branch("db.local"), "");
}

#[test]
fn a_check_of_several_lines_fails_if_any_line_does() {
    let sandbox = Sandbox::new();
    sandbox.commit_settings("check = '''\ntest -e wanted && echo found\necho linted\n'''\n");
    sandbox.loopdeck(&["check"]).refused("check exited with 1");
    sandbox.commit("Add it", &[("wanted", "")]);
    sandbox.loopdeck(&["check"]).exited(0, "check passed");
}

#[test]
fn the_settings_are_the_bases_with_uncommitted_edits_over_them() {
    let sandbox = Sandbox::driven(&["One"], "");
    sandbox.git("branch older");
    sandbox.commit_settings("check = 'echo from main; cat prepared'\n");
    sandbox.git("switch -q older");
    sandbox.loopdeck(&["check"]).refused("from main");

    sandbox.write("loopdeck.toml", "check = 'true'\nsetup = ': >prepared'\n");
    sandbox.drive_to("PASS", &[]);
    assert_contains(&sandbox.merge_brief(), "check passed: echo from main");
}

#[test]
fn a_run_from_a_subfolder_runs_typed_commands_there_and_tells_the_maker() {
    let run_in_subfolder = |args: &[&str]| {
        let sandbox = Sandbox::driven(&["One"], "");
        sandbox.commit("Add an app", &[("apps/till/till.txt", "")]);
        sandbox.commit_settings("check = 'cat notes.txt'\n");
        let mut command = sandbox.command(binary());
        command.current_dir(sandbox.repo.join("apps/till"));
        finish(command.args(["run", LOOP]).args(args)).exited(0, "PASS");
        assert_contains(&sandbox.prompt("maker 1 1"), "in the folder apps/till");
    };
    run_in_subfolder(&["--setup", ": >ready", "--check", "cat till.txt ready"]);
    // The check from `loopdeck.toml` passes only beside that file.
    run_in_subfolder(&[]);
}

#[test]
fn a_red_base_is_told_to_the_maker_and_the_brief_and_the_run_goes_on() {
    let sandbox = Sandbox::driven(&["One"], "");
    sandbox.drive_to("PASS", &["--check", "cat node-1.txt"]);
    let prompt = sandbox.prompt("maker 1 1");
    assert_contains(&prompt, "The base is red");
    assert_contains(&prompt, "node-1.txt: No such file");
    assert_contains(&sandbox.merge_brief(), "the base was red already");
}

#[test]
fn the_base_is_checked_once_for_each_tree() {
    let sandbox = Sandbox::driven(&["One"], "");
    let check = r#"test -e node-1.txt || echo base >>"$HOME/checked""#;
    let base_checks_after_a_run = || {
        sandbox.drive(&["--check", check]).exited(0, "PASS");
        sandbox.read(sandbox.home.join("checked")).lines().count()
    };
    assert_eq!(base_checks_after_a_run(), 1);
    assert_lacks(&sandbox.prompt("maker 1 1"), "The base is red");
    sandbox.commit("Keep the same tree", &[]);
    assert_eq!(base_checks_after_a_run(), 1);
    sandbox.commit("Change the tree", &[("other.txt", "")]);
    assert_eq!(base_checks_after_a_run(), 2);
}

/// Asserts that a run with this check halts before any agent call, and gives this advice.
#[track_caller]
fn assert_halts_with_advice(sandbox: &Sandbox, check: &str, advice: &str) {
    let ended = sandbox.drive(&["--check", check]).unwrapped();
    assert_contains(&ended.exited(3, "fails on the base"), advice);
    assert_eq!(sandbox.calls("maker"), [""; 0]);
}

#[test]
fn a_withheld_variable_halts_the_run_until_it_is_let_in() {
    let mut sandbox = Sandbox::driven(&["One"], "");
    sandbox.set_env("SHOP_MODE", "live");
    assert_halts_with_advice(&sandbox, "test -n \"$SHOP_MODE\"", "env = [\"SHOP_MODE\"]");
    sandbox.configure_tables("[sandbox]\nenv = ['SHOP_MODE']");
    sandbox.decide(&["resume", LOOP]).exited(0, "PASS");
    assert_lacks(&sandbox.prompt("maker 1 1"), "The base is red");
}

#[test]
fn a_withheld_tool_halts_the_run_until_it_is_let_in() {
    let mut sandbox = Sandbox::driven(&["One"], "");
    activate_venv(&mut sandbox);
    assert_halts_with_advice(&sandbox, "venv-tool", "/.venv\"]");
    let venv = sandbox.repo.join(".venv");
    sandbox.configure_tables(&format!("[sandbox]\nread = [{venv:?}]"));
    sandbox.decide(&["resume", LOOP]).exited(0, "PASS");
}

#[test]
fn a_setup_that_fails_on_the_base_costs_no_agent_call() {
    let sandbox = Sandbox::driven(&["One"], "");
    let ended = sandbox.drive(&["--setup", "echo no luck; exit 4"]);
    ended.unwrapped().exited(3, "the setup");
    assert_eq!(sandbox.calls("maker"), [""; 0]);
}

#[test]
fn the_brief_says_why_a_check_was_not_confined() {
    let sandbox = Sandbox::driven(&["One"], "");
    sandbox.script(
        sandbox.aside("bin/bwrap"),
        "echo 'bwrap: no user namespaces' >&2; exit 1",
    );
    let output = sandbox.drive_to("PASS", &[]);
    let why = if cfg!(target_os = "linux") {
        "not confined, since bubblewrap does not start: bwrap: no user namespaces"
    } else {
        "not confined, since that needs Linux"
    };
    assert_contains(&output, why);
    assert_contains(&sandbox.merge_brief(), "not confined");
}

#[test]
fn a_command_node_that_lacks_a_variable_says_what_to_let_in() {
    let mut sandbox = Sandbox::driven(&["Ship\n- Run: `test -n \"$DEPLOY_TARGET\"`"], "");
    sandbox.set_env("DEPLOY_TARGET", "staging");
    sandbox.drive(&[]).exited(3, r#"env = ["DEPLOY_TARGET"]"#);
}
