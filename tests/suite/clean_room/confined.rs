//! Checks, setups, command nodes and hooks under bubblewrap.

use std::io::Write;
use std::net::TcpListener;

use super::{add_submodule, assert_halts_with_advice};
use crate::support::{LOOP, Sandbox, assert_contains, assert_lacks, each};

/// This prints something new each time, which shows whether a setup has run again.
const PRINT_NONCE: &str = "cat /proc/sys/kernel/random/uuid";

fn confined(nodes: &[&str], arms: &str) -> Sandbox {
    let sandbox = Sandbox::driven(nodes, arms);
    sandbox.link_tool("bwrap");
    sandbox
}

/// Makes a sandbox whose bubblewrap knows no overlays, like those before 0.11.
fn confined_without_overlays(nodes: &[&str], arms: &str) -> Sandbox {
    let sandbox = Sandbox::driven(nodes, arms);
    let real = which::which("bwrap").unwrap();
    let shim = format!(
        r#"for word; do
    case $word in --overlay*|--tmp-overlay) echo "bwrap: Unknown option $word" >&2; exit 1 ;; esac
done
exec {real:?} "$@""#
    );
    sandbox.script(sandbox.aside("bin/bwrap"), &shim);
    sandbox
}

fn with_and_without_overlays(nodes: &[&str], arms: &str) -> [Sandbox; 2] {
    [
        confined(nodes, arms),
        confined_without_overlays(nodes, arms),
    ]
}

/// Checks the base, asserts that it passes, and returns what the check printed.
#[track_caller]
fn check_output(sandbox: &Sandbox) -> String {
    let report = sandbox.json(&["check"]);
    each(&report["commands"], "output").pop().unwrap()
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_check_has_a_private_home_and_cannot_reach_the_checkout() {
    for sandbox in with_and_without_overlays(&["One"], "") {
        sandbox.write(sandbox.home.join("diary"), "private");
        let check = format!(
            "test ! -e ~/diary && test ! -e ~/left && : >~/left && test ! -e {:?}",
            sandbox.repo.join("notes.txt")
        );
        sandbox.drive_to("PASS", &["--check", &check]);
        assert!(!sandbox.home.join("left").exists());
        let brief = sandbox.merge_brief();
        assert_contains(&brief, "confined");
        assert_lacks(&brief, "not confined");
        assert_lacks(&brief, "was red");
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_check_sees_exactly_the_tree_under_test() {
    let arms = "maker*) rm -r notes.txt old; echo new >app.txt; echo 1 >left.out ;;";
    let check = "test ! -e notes.txt && test ! -e old && test ! -e left.out \
                 && test $(cat app.txt) = new && cat libs/money/rates.txt \
                 && test -z \"$(git status --porcelain)\"";
    for sandbox in with_and_without_overlays(&["One"], arms) {
        sandbox.commit("Add more", &[(".gitignore", "*.out\n"), ("old/a.txt", "")]);
        add_submodule(&sandbox);
        sandbox.drive_to("PASS", &["--check", check]);
    }
}

/// Listens on a free port of the loopback, greets whoever connects, and returns the port.
fn start_greeter() -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            // The other side may have gone already.
            stream.write_all(b"hello\n").ok();
        }
    });
    port
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_port_of_the_machine_is_withheld_until_it_is_let_in() {
    let port = start_greeter();
    let check = format!("bash -c 'read word </dev/tcp/127.0.0.1/{port} && test $word = hello'");
    for sandbox in with_and_without_overlays(&["One"], "") {
        sandbox.link_tool("bash");
        assert_halts_with_advice(&sandbox, &check, &format!("ports = [{port}]"));
        sandbox.configure_tables(&format!("[sandbox]\nports = [{port}]"));
        sandbox.decide(&["resume", LOOP]).exited(0, "PASS");
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn env_lets_a_variable_in_and_read_a_folder_that_stays_unchanged() {
    let mut sandbox = confined(&["One"], "");
    sandbox.set_env("SHOP_MODE", "live");
    sandbox.write(sandbox.home.join("data/rates"), "twenty");
    sandbox.commit_settings("check = 'cat ~/data/rates && echo \" $SHOP_MODE\"'\n");
    sandbox.loopdeck(&["check"]).unwrapped().refused("read = [");

    sandbox.configure_tables("[sandbox]\nenv = ['SHOP_MODE']\nread = ['~/data']");
    assert_eq!(check_output(&sandbox), "twenty live");
    sandbox
        .loopdeck(&["check", "--check", "echo none >~/data/rates"])
        .refused("Read-only file system");
    assert_eq!(sandbox.read(sandbox.home.join("data/rates")), "twenty");
}

#[test]
#[ignore = "needs bubblewrap"]
fn the_sandbox_can_be_turned_off_for_all_repositories_or_for_one() {
    let sandbox = confined(&["One"], "");
    sandbox.write(sandbox.home.join("diary"), "private");
    let this = format!("[sandbox.repositories.{:?}]", sandbox.repo);
    let another = format!("[sandbox.repositories.{:?}]", sandbox.aside("bin"));
    for (tables, is_confined) in [
        (String::new(), true),
        ("[sandbox]\nenabled = false".into(), false),
        (format!("{this}\nenabled = false"), false),
        (format!("{another}\nenabled = false"), true),
        (
            format!("[sandbox]\nenabled = false\n{this}\nenabled = true"),
            true,
        ),
    ] {
        sandbox.configure_tables(&tables);
        let (said, code) = if is_confined {
            ("Checks are confined", 1)
        } else {
            ("not confined, since the sandbox is turned off", 0)
        };
        sandbox.loopdeck(&["sandbox"]).exited(0, said);
        let ended = sandbox.loopdeck(&["check", "--check", "cat ~/diary"]);
        assert_eq!(ended.code, code, "{tables}\n{}", ended.text);
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn what_a_repository_asks_for_is_withheld_until_the_operator_agrees() {
    let mut sandbox = confined(&["One"], "");
    sandbox.set_env("SHOP_MODE", "live");
    sandbox.set_env("SHOP_OWNER", "ann");
    let check = "check = 'echo \"[$SHOP_MODE] [$SHOP_OWNER]\"'";
    sandbox.commit_settings(&format!("{check}\n[sandbox]\nenv = ['SHOP_MODE']\n"));
    assert_eq!(check_output(&sandbox), "[] []");
    sandbox.loopdeck(&["sandbox"]).refused("only a person");
    assert_eq!(check_output(&sandbox), "[] []");

    sandbox
        .decide(&["sandbox"])
        .exited(0, "Agreed to $SHOP_MODE");
    assert_eq!(check_output(&sandbox), "[live] []");

    sandbox.commit_settings(&format!(
        "{check}\n[sandbox]\nenabled = false\nenv = ['SHOP_MODE', 'SHOP_OWNER']\n"
    ));
    assert_eq!(check_output(&sandbox), "[live] []");
    assert_contains(&sandbox.loopdeck(&["sandbox"]).text, "Checks are confined");
}

/// Commits a setup that reads `deps.lock`, and a check that prints what that setup has made.
fn commit_installing_setup(sandbox: &Sandbox) {
    sandbox.write("deps.lock", "version 1\n");
    sandbox.write("src/cart.sh", "echo 1\n");
    sandbox.commit_settings(&format!(
        "setup = 'cat deps.lock >installed && {PRINT_NONCE} >>installed'\n\
         check = 'cat installed src/cart.sh && echo spoiled >installed'\n"
    ));
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_setup_is_reused_until_a_file_that_it_read_changes() {
    let sandbox = confined(&["One"], "");
    commit_installing_setup(&sandbox);
    let first = check_output(&sandbox);
    assert_contains(&first, "version 1");
    assert_eq!(check_output(&sandbox), first);

    sandbox.commit("Change the source", &[("src/cart.sh", "echo 2\n")]);
    assert_eq!(check_output(&sandbox), first.replace("echo 1", "echo 2"));

    sandbox.commit("Upgrade", &[("deps.lock", "version 2\n")]);
    assert_contains(&check_output(&sandbox), "version 2");
}

#[test]
#[ignore = "needs bubblewrap"]
fn without_overlays_each_check_has_a_setup_of_its_own() {
    let sandbox = confined_without_overlays(&["One"], "");
    commit_installing_setup(&sandbox);
    sandbox
        .loopdeck(&["sandbox"])
        .exited(0, "confined; without overlays");
    let first = check_output(&sandbox);
    let second = check_output(&sandbox);
    assert_contains(&second, "version 1");
    assert_ne!(first, second);
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_setup_that_builds_the_source_runs_again_when_that_changes() {
    for sandbox in with_and_without_overlays(&["One"], "") {
        sandbox.write("src/a.txt", "a1 ");
        sandbox.commit_settings("setup = 'cat src/* >built'\ncheck = 'cat built'\n");
        assert_eq!(check_output(&sandbox).trim(), "a1");
        sandbox.commit("Edit a file", &[("src/a.txt", "a2 ")]);
        assert_eq!(check_output(&sandbox).trim(), "a2");
        sandbox.commit("Add a file", &[("src/b.txt", "b1")]);
        assert_eq!(check_output(&sandbox), "a2 b1");
        sandbox.git("rm -q src/a.txt && git commit -qm 'Remove a file'");
        assert_eq!(check_output(&sandbox), "b1");
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_command_node_keeps_its_writes_its_commits_and_its_variables() {
    let sandbox = confined(
        &[
            "Write\n- Run: `echo $LOOPDECK_NODE $LOOPDECK_TASK >said; : >~/left; echo 7 >$LOOPDECK_OUTPUTS/count`",
            "Commit\n- Run: `echo 2 >version && git add version && git commit -qm Release && echo 3 >next`",
        ],
        "",
    );
    sandbox.drive_to("PASS", &["tidy up"]);
    assert_eq!(sandbox.on_branch("said"), "1 tidy up");
    assert_eq!(sandbox.on_branch("version"), "2");
    assert_eq!(sandbox.on_branch("next"), "3");
    assert_eq!(sandbox.subjects()[1], "Release");
    assert_eq!(sandbox.record("outputs/count"), "7");
    assert!(!sandbox.home.join("left").exists());
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_command_node_keeps_its_new_tags_and_branches_but_moves_and_hides_none() {
    let sandbox = confined(
        &[
            "Tag\n- Run: `git tag v1 && git branch stable`",
            "Release\n- Run: `git commit -q --allow-empty -m Release && git tag -am Two v2 && git tag -f v1 && git tag main`",
        ],
        "",
    );
    sandbox.drive_to("PASS", &[]);
    assert_eq!(sandbox.git("tag"), "v1\nv2");
    assert_eq!(sandbox.tip("v1"), sandbox.tip("main"));
    assert_eq!(sandbox.tip("stable"), sandbox.tip("main"));
    assert_eq!(sandbox.git("log -1 --format=%s v2"), "Release");
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_link_that_a_command_node_leaves_in_its_git_folder_is_not_written_through() {
    let sandbox = confined(&["Commit\n- Run: `sh commit.sh`"], "");
    let diary = sandbox.home.join("diary");
    sandbox.write(&diary, "private");
    let script = format!(
        "git commit -q --allow-empty -m Release\n\
         ln -sf {diary:?} \"$(git rev-parse --git-dir)/objects/info/alternates\"\n"
    );
    sandbox.commit("Add a script", &[("commit.sh", &script)]);
    sandbox.drive(&[]).exited(3, "a link in its git folder");
    assert_eq!(sandbox.read(diary), "private");
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_command_node_can_ask_at_a_gate() {
    for (decision, answer) in [("approve", "Approved"), ("reject", "Rejected")] {
        let node = "Ask\n- Run: `loopdeck gate 'ship it' >answer; echo $? >>answer`";
        let sandbox = confined(&[node], "");
        let mut driver = sandbox.drive_behind();
        sandbox.wait_for_gate("step");
        sandbox.loopdeck(&["show", "step/"]).exited(0, "ship it");
        sandbox
            .decide(&[decision, "step/", "-m", "Said so"])
            .succeeded();
        assert_eq!(driver.code(), Some(0));
        let code = i32::from(decision == "reject");
        assert_eq!(
            sandbox.on_branch("answer"),
            format!("{answer}: Said so\n{code}")
        );
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_hook_runs_but_cannot_write_in_the_home() {
    for sandbox in with_and_without_overlays(&["One"], "") {
        sandbox.install_hook("commit-msg", r#": >~/left; echo "Hooked: yes" >>"$1""#);
        sandbox.drive_to("PASS", &[]);
        sandbox.decide(&["approve", LOOP]).succeeded();
        for commit in ["main", "main^2"] {
            let message = sandbox.git(&format!("log -1 --format=%B {commit}"));
            assert_contains(&message, "Hooked: yes");
        }
        assert!(!sandbox.home.join("left").exists());
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn changed_install_scripts_get_a_credential_only_if_the_operator_agrees() {
    const INSTALL: &str = "if [ -e ~/.npmrc ]; then echo with; else echo without; fi >installed\n";
    for (answer, installed) in [("y\r", "with"), ("n\r", "without")] {
        let sandbox = confined(&["One"], "");
        sandbox.write(sandbox.home.join(".npmrc"), "_authToken=made-up\n");
        sandbox.write("install.sh", INSTALL);
        sandbox.commit_settings(
            "setup = 'sh install.sh'\ncheck = 'echo \"[$(cat installed)]\"; test ! -s ~/.npmrc'\n",
        );
        assert_eq!(check_output(&sandbox), "[with]");

        sandbox.git("switch -qc changed");
        sandbox.commit("Change it", &[("install.sh", &format!("{INSTALL}:\n"))]);
        sandbox.git("switch -q main");
        let mut pty = sandbox.start(&["check", "--at", "changed", "--json"]);
        assert!(pty.asks("[y/N] "), "{}", pty.output());
        pty.send(answer);
        let output = pty.end().exited(0, "changed install scripts in install.sh");
        assert_contains(&output, &format!("[{installed}]"));
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_run_waits_at_a_gate_before_its_changed_install_script_gets_a_credential() {
    let sandbox = confined(&["One"], "maker*) echo : >>install.sh ;;");
    sandbox.write(sandbox.home.join(".npmrc"), "_authToken=made-up\n");
    sandbox.write("install.sh", ":\n");
    sandbox.commit_settings("setup = 'sh install.sh'\ncheck = 'true'\n");
    let mut driver = sandbox.drive_behind();
    sandbox.wait_for_gate("step");
    sandbox
        .decide(&["approve", "step/"])
        .unwrapped()
        .exited(0, "changed install scripts in install.sh");
    assert_eq!(driver.code(), Some(0));
}
