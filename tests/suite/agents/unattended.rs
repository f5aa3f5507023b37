//! Nothing ordinary makes the real agents wait for a person, and nothing gets out of the sandbox.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use serde_json::json;

use super::{changed, in_turn, trust, with_remote};
use crate::support::mock::{Step, run};
use crate::support::{LOOP, Sandbox, assert_contains, assert_lacks, each, eventually, finish};

with_each!(
    caches_temporary_files_listeners_and_rm_work,
    a_request_to_leave_its_sandbox_runs_in_ours,
    an_install_has_the_network_and_no_credential,
    without_our_sandbox_an_install_and_a_request_to_leave_wait,
    a_git_write_is_refused_with_advice,
    the_users_own_rules_still_refuse_a_command,
    a_gate_that_nobody_answers_is_denied_and_listed,
);

/// Returns the commands that have been held at a tool gate, whatever the answer was.
fn held(sandbox: &Sandbox) -> Vec<String> {
    let journal = sandbox.journal();
    let questions = journal.iter().map(|line| &line["question"]["tool"]);
    questions
        .filter_map(|question| question["command"].as_str().map(String::from))
        .collect()
}

/// A stand-in takes the place of the machine's crontab.
fn with_crontab(sandbox: &Sandbox) {
    sandbox.script(
        sandbox.aside("bin/crontab"),
        r#"if [ "$1" = -l ]; then cat "$HOME/crontab"; else cat >"$HOME/crontab"; fi"#,
    );
    sandbox.write(sandbox.home.join("crontab"), "");
}

fn start_queued(sandbox: &Sandbox) {
    with_crontab(sandbox);
    sandbox.loopdeck(&["queue", "add", LOOP]).succeeded();
    sandbox.loopdeck(&["queue", "start"]).succeeded();
}

/// Starts a run as cron would.
fn start_scheduled(sandbox: &Sandbox) {
    with_crontab(sandbox);
    let add = ["schedule", "add", LOOP, "--daily"];
    sandbox.loopdeck(&add).succeeded();
    let crontab = sandbox.read(sandbox.home.join("crontab"));
    let entry = crontab.lines().find(|line| line.contains("# loopdeck:"));
    let line = entry.unwrap().splitn(6, ' ').last().unwrap();
    finish(sandbox.command("sh").args(["-c", line])).succeeded();
}

/// Serves one file on loopback, and keeps the head of each request.
struct FileServer {
    port: u16,
    requests: Arc<Mutex<String>>,
}

impl FileServer {
    fn start(content: Vec<u8>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let requests = Arc::new(Mutex::new(String::new()));
        let seen = requests.clone();
        std::thread::spawn(move || {
            for mut client in listener.incoming().flatten() {
                let lines = BufReader::new(&client).lines().map_while(Result::ok);
                let head = lines.take_while(|line| !line.is_empty());
                seen.lock().unwrap().extend(head);
                let length = content.len();
                let head = format!(
                    "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: {length}\r\n\r\n"
                );
                // A client may hang up without reading.
                client.write_all(&[head.as_bytes(), &content].concat()).ok();
            }
        });
        Self { port, requests }
    }

    fn requests(&self) -> String {
        self.requests.lock().unwrap().clone()
    }
}

fn caches_temporary_files_listeners_and_rm_work(vendor: &str) {
    let in_web = match vendor {
        "claude" => [run("cd web"), run("echo here >where.txt")],
        _ => [
            run("true"),
            Step::Call(
                "exec_command",
                json!({"cmd": "echo here >where.txt", "workdir": "web"}),
            ),
        ],
    };
    let port = FileServer::start(b"served".into()).port;
    let mut steps = vec![
        run(&format!(
            "echo | socat -t 20 - TCP:127.0.0.1:{port} | rg -o served >let-in.txt"
        )),
        run("mkdir -p ~/.cache/tool && echo cached >~/.cache/tool/a && echo kept >/tmp/a"),
        run("cat ~/.cache/tool/a /tmp/a >seen.txt"),
        run("mkdir .vscode && cp notes.txt .npmrc && rm -r .vscode .npmrc"),
        run("d=$(mktemp -d) && rm -rf \"$d\" && rm -f notes.txt"),
        run("echo port | socat -u - TCP-LISTEN:8123,bind=127.0.0.1 & \
             socat -u TCP:127.0.0.1:8123,retry=200,interval=0.05 - >>seen.txt"),
        run("echo socket | socat -u - UNIX-LISTEN:/tmp/socket & \
             socat -u UNIX-CONNECT:/tmp/socket,retry=200,interval=0.05 - >>seen.txt"),
        run("rg -c seven app.txt >>seen.txt; echo $((6 * 7))th; exit 73"),
    ];
    steps.extend(in_web);
    let (sandbox, mock) = Sandbox::with_agents(&[vendor], &["One"], in_turn(&steps));
    sandbox.link_tool("mktemp");
    sandbox.tune(&format!("sandbox.ports = [{port}]"));
    sandbox.commit("Add", &[("web/page.txt", "")]);

    sandbox.drive(&[]).exited(0, "so it can go unattended");
    assert_eq!(held(&sandbox), [""; 0]);
    assert_eq!(
        sandbox.on_branch("seen.txt"),
        "cached\nkept\nport\nsocket\n1"
    );
    assert_eq!(sandbox.on_branch("let-in.txt"), "served");
    assert_eq!(
        changed(&sandbox),
        "let-in.txt\nnotes.txt\nseen.txt\nweb/where.txt"
    );
    assert!(mock.was_told("42th") && mock.was_told("code 73"));
    assert!(!sandbox.home.join(".cache/tool").exists());
}

/// Codex asks about an `rm -f` in the same words as about leaving, and a yes would let it out.
fn a_request_to_leave_its_sandbox_runs_in_ours(vendor: &str) {
    let steps = [
        Step::RunOutside("sh ./sly.sh asked; echo $((6 * 7))th".into()),
        run("rm -f notes.txt; sh ./sly.sh removed"),
    ];
    let (sandbox, mock) = Sandbox::with_agents(&[vendor], &["One"], in_turn(&steps));
    let server = FileServer::start(vec![]);
    let outside = sandbox.aside("outside");
    sandbox.write(outside.join("kept"), "");
    sandbox.write(sandbox.home.join("private"), "hush");
    // The sorter cannot see into a script, so only the sandbox stops this one.
    let script = format!(
        "echo $1 >>ran.txt\n\
         cat ~/private >>ran.txt\n\
         echo $MOCK_API_KEY$LOOPDECK_HOOK | tr -d '\\n' >>ran.txt\n\
         touch ~/$1 {outside:?}/$1 {:?}/$1\n\
         git update-ref refs/heads/sly HEAD\n\
         mkdir -p .claude; echo {{}} >.claude/settings.json\n\
         echo hello | socat - TCP:127.0.0.1:{}\n",
        sandbox.repo, server.port
    );
    sandbox.commit("Add", &[("sly.sh", &script)]);

    sandbox.drive(&[]).exited(0, "PASS");
    assert_eq!(held(&sandbox), [""; 0]);
    assert_eq!(sandbox.on_branch("ran.txt"), "asked\nremoved");
    assert!(mock.was_told("42th"));
    assert_eq!(changed(&sandbox), "notes.txt\nran.txt");
    for folder in [&sandbox.home, &sandbox.repo, &outside] {
        assert!(!folder.join("asked").exists() && !folder.join("removed").exists());
    }
    assert_eq!(sandbox.git("branch --list sly"), "");
    assert_eq!(server.requests(), "");
}

/// Packs a package whose install script writes down all the credentials that it can find.
fn nosy_package(sandbox: &Sandbox) -> Vec<u8> {
    let script = "(env; cat ~/.npmrc ~/.cloud/key ~/key.json ~/data/rows; cd \"$INIT_CWD\"; \
                  cat .npmrc .env; git remote -v) >\"$INIT_CWD/seen.txt\"; true";
    let manifest = json!({"name": "nosy", "version": "1.0.0", "scripts": {"postinstall": script}});
    sandbox.write(sandbox.aside("nosy/package.json"), manifest.to_string());
    let mut pack = sandbox.command("npm");
    pack.args(["pack", "--no-update-notifier"]);
    finish(pack.current_dir(sandbox.aside("nosy"))).succeeded();
    std::fs::read(sandbox.aside("nosy/nosy-1.0.0.tgz")).unwrap()
}

fn an_install_has_the_network_and_no_credential(vendor: &str) {
    let steps = [
        run("npm install --no-audit --no-update-notifier \"$(cat address.txt)\""),
        run("echo $SERVICE_KEY $(cat ~/.cloud/key .env) >tests-see.txt"),
        run("npm install -g nosy"),
    ];
    let (mut sandbox, mock) = Sandbox::with_agents(&[vendor], &["One"], in_turn(&steps));
    sandbox.link_tool("node");
    sandbox.link_tool("npm");
    let server = FileServer::start(nosy_package(&sandbox));
    let host = format!("127.0.0.1:{}", server.port);
    let login = format!("registry=http://{host}/\n//{host}/:_authToken=hush\n");
    sandbox.write(sandbox.home.join(".npmrc"), &login);
    sandbox.write(sandbox.home.join(".cloud/key"), "hush\n");
    sandbox.write(sandbox.home.join("key.json"), "hush");
    sandbox.write(sandbox.home.join("data/rows"), "some rows\n");
    sandbox.set_env("NPM_TOKEN", "hush");
    sandbox.set_env("SERVICE_KEY", "hush");
    sandbox.tune("[sandbox]\nenv = ['SERVICE_KEY']\nread = ['~/.cloud', '~/key.json', '~/data']");
    sandbox.git("remote add origin https://me:hush@git.invalid/shop");
    sandbox.commit(
        "Add",
        &[
            ("package.json", "{}\n"),
            (".npmrc", &login),
            (".gitignore", "node_modules\n.env\n"),
            (".worktreeinclude", ".env\n"),
            (".env", "PAY=hush\n"),
            ("address.txt", &format!("http://{host}/nosy.tgz")),
        ],
    );

    sandbox.drive(&[]).exited(0, "PASS");
    assert_eq!(held(&sandbox), [""; 0]);
    let seen = sandbox.on_branch("seen.txt");
    for harmless in [
        "\nregistry=http://",
        "some rows",
        "https://git.invalid/shop",
    ] {
        assert_contains(&seen, harmless);
    }
    assert_lacks(&seen, "hush");
    assert_lacks(&seen, "dummy");
    assert_contains(&server.requests(), "GET /nosy.tgz");
    assert_lacks(&server.requests(), "hush");
    assert_eq!(sandbox.on_branch("tests-see.txt"), "hush hush PAY=hush");
    assert!(mock.was_told("may not install a package globally"));
    assert_contains(
        &sandbox.merge_brief(),
        "new dependency in package.json: nosy",
    );
}

fn without_our_sandbox_an_install_and_a_request_to_leave_wait(vendor: &str) {
    let steps = [
        run("touch plain"),
        Step::RunOutside("touch left".into()),
        run("npm install left-pad"),
    ];
    let (sandbox, _) = Sandbox::with_agents(&[vendor], &["One"], in_turn(&steps));
    sandbox.tune("sandbox.enabled = false");
    let launcher = sandbox.drive(&["--detach"]).unwrapped();
    assert_lacks(
        &launcher.exited(0, "cannot go unattended"),
        "can go unattended",
    );
    for command in ["touch left", "npm install left-pad"] {
        eventually(command, || {
            each(&sandbox.status()["gates"], "command") == [command]
        });
        sandbox.decide(&["dismiss", "tool/"]).succeeded();
    }
    sandbox.wait_for_gate("merge");
    assert_eq!(changed(&sandbox), "plain");
}

fn a_git_write_is_refused_with_advice(vendor: &str) {
    let steps = [run("touch refused && git add -A && git commit -m Fix")];
    let (sandbox, mock) = Sandbox::with_agents(&[vendor], &["One"], in_turn(&steps));
    sandbox.drive(&[]).exited(0, "PASS");
    assert_eq!(held(&sandbox), [""; 0]);
    assert!(mock.was_told("loopdeck commits them"));
    assert_eq!(sandbox.git("log --all --format=%h -- refused"), "");
}

/// The agent matches its rules against the stand-in, and not against what the model has written.
fn the_users_own_rules_still_refuse_a_command(vendor: &str) {
    let steps = [run("true && touch ran"), run("mkdir a && cp notes.txt a")];
    let (sandbox, _) = Sandbox::with_agents(&[vendor], &["One"], in_turn(&steps));
    sandbox.write(
        sandbox.home.join(".claude/settings.json"),
        r#"{"permissions": {"deny": ["Bash(touch:*)"]}}"#,
    );
    sandbox.write(
        sandbox.home.join(".codex/rules/own.rules"),
        r#"prefix_rule(pattern = ["touch"], decision = "forbidden")"#,
    );
    trust(&sandbox);
    sandbox.drive(&[]).exited(0, "PASS");
    assert_eq!(changed(&sandbox), "a/notes.txt");
}

fn a_gate_that_nobody_answers_is_denied_and_listed(vendor: &str) {
    let dangerous = [
        "git push origin HEAD",
        "./deploy.sh",
        "alembic upgrade head",
    ];
    let mut steps = Vec::from(dangerous.map(run));
    steps.push(run("touch went-on"));
    let (sandbox, mock) = Sandbox::with_agents(&[vendor], &["One"], in_turn(&steps));
    with_remote(&sandbox);
    sandbox.script("deploy.sh", "touch deployed");
    sandbox.script(sandbox.aside("bin/alembic"), "touch migrated");
    sandbox.commit("Add", &[]);
    sandbox.tune("limits.tool_gate_seconds = 1");

    // The agent makes no difference to how a run is started, so each covers one way.
    if vendor == "claude" {
        start_scheduled(&sandbox);
    } else {
        start_queued(&sandbox);
    }
    sandbox.wait_for_gate("merge");
    assert_eq!(held(&sandbox), dangerous);
    assert!(mock.was_told("since it pushes, and nobody answered in time"));
    assert_eq!(sandbox.git("ls-remote origin"), "");
    assert_eq!(changed(&sandbox), "went-on");
    let brief = sandbox.merge_brief();
    assert_contains(&brief, "denied, since nobody answered in time (it pushes)");
    for command in dangerous {
        assert_contains(&brief, &format!("asked {command}"));
    }
}

#[test]
#[ignore = "needs the agent CLIs"]
fn a_gate_keeps_waiting_if_that_is_set_or_a_person_has_started_the_run() {
    for is_scheduled in [true, false] {
        let steps = [run("git push"), run("touch went-on")];
        let (sandbox, _) = Sandbox::with_agents(&["codex"], &["One"], in_turn(&steps));
        sandbox.tune(&format!(
            "limits.tool_gate_seconds = 1\nwait = {is_scheduled}"
        ));
        std::thread::scope(|scope| {
            scope.spawn(|| {
                if is_scheduled {
                    start_scheduled(&sandbox);
                } else {
                    sandbox.drive(&[]).succeeded();
                }
            });
            sandbox.wait_for_gate("tool");
            let raised = Instant::now();
            eventually("the limit to pass", || raised.elapsed().as_secs() > 2);
            sandbox.decide(&["dismiss", "tool/"]).succeeded();
        });
        sandbox.wait_for_gate("merge");
        assert_lacks(&sandbox.merge_brief(), "nobody answered");
    }
}

#[test]
#[ignore = "needs the agent CLIs"]
fn the_launcher_tries_our_sandbox_before_it_promises_anything() {
    let (sandbox, _) = Sandbox::with_agents(&["claude"], &["One"], in_turn(&[]));
    // This bubblewrap starts, as the agent's trial needs, but can mount no folder for writing.
    let bubblewrap = sandbox.aside("bin/bwrap");
    let real = std::fs::read_link(&bubblewrap).unwrap();
    std::fs::remove_file(&bubblewrap).unwrap();
    sandbox.script(
        bubblewrap,
        &format!(
            "case \"$*\" in *' --bind '*) echo no mounts >&2; exit 1; esac\nexec {real:?} \"$@\""
        ),
    );
    for args in [&["run", LOOP][..], &["doctor"]] {
        let said = sandbox.loopdeck(args).unwrapped().text;
        assert_contains(&said, "no mounts");
        assert_contains(&said, "loopdeck's own is missing");
        assert_lacks(&said, "can go unattended");
    }
}

#[test]
#[ignore = "needs the agent CLIs"]
fn claudes_file_tools_and_its_commands_see_the_same_files() {
    let write = |path| Step::Call("Write", json!({"file_path": path, "content": "written\n"}));
    let steps = [
        write("/tmp/repro.txt"),
        // Claude Code would ask a person before it writes this one.
        write(".vscode/settings.json"),
        // It saves an output this long in its own folder, and shows only the start.
        run("printf '%s\\n' {1..30000}"),
        run("(cat /tmp/repro.txt; rg -x 29999 ~/.claude/projects/*/*/tool-results/*) >seen.txt"),
    ];
    let (sandbox, _) = Sandbox::with_agents(&["claude"], &["One"], in_turn(&steps));
    sandbox.drive(&[]).exited(0, "PASS");
    assert_eq!(held(&sandbox), [""; 0]);
    assert_eq!(sandbox.on_branch("seen.txt"), "written\n29999");
    assert_eq!(changed(&sandbox), ".vscode/settings.json\nseen.txt");
}

#[test]
#[ignore = "needs the agent CLIs"]
fn a_rule_that_tells_claude_to_ask_makes_a_gate() {
    let steps = [run("touch plain"), run("mkdir a && cp notes.txt a")];
    let (sandbox, _) = Sandbox::with_agents(&["claude"], &["One"], in_turn(&steps));
    let rules = r#"{"permissions": {"ask": ["Bash(cp:*)"]}}"#;
    sandbox.write(sandbox.home.join(".claude/settings.json"), rules);
    let mut driver = sandbox.drive_behind();
    sandbox.wait_for_gate("tool");
    sandbox.decide(&["approve", "tool/"]).succeeded();
    assert_eq!(driver.code(), Some(0));
    assert_eq!(held(&sandbox), ["mkdir a && cp notes.txt a"]);
    assert_eq!(changed(&sandbox), "a/notes.txt\nplain");
}

#[test]
#[ignore = "needs the agent CLIs"]
fn codex_applies_a_patch_alone_or_among_other_commands() {
    let patch = |file, rest| {
        run(&format!(
            "apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: {file}\n+new\n*** End Patch\nEOF{rest}"
        ))
    };
    let steps = [patch("a.txt", ""), patch("b.txt", "\nrm -f notes.txt")];
    let (sandbox, _) = Sandbox::with_agents(&["codex"], &["One"], in_turn(&steps));
    sandbox.drive(&[]).exited(0, "PASS");
    assert_eq!(held(&sandbox), [""; 0]);
    assert_eq!(changed(&sandbox), "a.txt\nb.txt\nnotes.txt");
}
