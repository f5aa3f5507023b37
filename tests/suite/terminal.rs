//! The terminal is given back however the console ends.

use rustix::process::Signal;

use crate::support::{Pty, Sandbox, assert_contains, binary};

#[test]
fn after_quitting_or_a_signal() {
    let sandbox = Sandbox::finished_run();
    for signal in [
        None,
        Some(Signal::TERM),
        Some(Signal::HUP),
        Some(Signal::INT),
    ] {
        let mut console = sandbox.console(80, 24);
        assert!(!console.is_restored());
        match signal {
            Some(signal) => console.signal(signal),
            None => console.send("q"),
        }
        console.end().succeeded();
        assert!(console.is_restored(), "{signal:?}");
        assert!(console.output().ends_with("\x1b[23;0t"), "{signal:?}");
    }
}

#[test]
fn during_ctrl_z() {
    let sandbox = Sandbox::finished_run();
    let mut shell = Pty::start(&sandbox, "/bin/sh", &["-i"], 80, 24);
    shell.press(&format!("'{}'\r", binary()), "a approve");
    shell.press("\x1a", "Stopped");
    assert!(!shell.seen().parser.screen().alternate_screen());
    shell.press(
        "stty -a | tr ' ' '\\n' | { while read -r flag; \
         do [ \"$flag\" = icanon ] && echo \"cooked $((1 + 1))\"; done; }\r",
        "cooked 2",
    );
    shell.press("fg\r", "a approve");
    shell.press("?", "Keys");
    shell.send("q");
    shell.see_no("Keys");
}

#[test]
fn after_a_panic_on_any_thread() {
    const IN_CHILD: &str = "PANIC_IN_TERMINAL";
    if std::env::var_os(IN_CHILD).is_some() {
        let _terminal = loopdeck::Terminal::take().unwrap();
        std::thread::spawn(|| panic!("the watcher broke"))
            .join()
            .unwrap();
    }
    let mut sandbox = Sandbox::bare("plain");
    sandbox.set_env(IN_CHILD, "1");
    let mut child = Pty::start(
        &sandbox,
        std::env::current_exe().unwrap(),
        &["after_a_panic_on_any_thread", "--nocapture"],
        80,
        24,
    );
    assert_eq!(child.end().code, 101);
    assert!(child.is_restored());
    assert_contains(&child.output(), "\x1b[?1049h");
    assert_contains(&child.screen(), "the watcher broke");
}

#[test]
fn a_key_that_comes_with_a_resize_is_not_held_back() {
    let sandbox = Sandbox::finished_run();
    let mut console = sandbox.console(80, 24);
    console.signal(Signal::STOP);
    console.resize(90, 30);
    console.send("?");
    console.signal(Signal::CONT);
    console.see("Keys");
}

#[test]
fn without_a_terminal_the_console_points_to_json() {
    Sandbox::new()
        .loopdeck(&[])
        .refused("loopdeck status --json");
}

#[test]
fn the_mouse_is_taken_only_on_request_and_always_given_back() {
    let has_mouse = |pty: &Pty| {
        pty.seen().parser.screen().mouse_protocol_mode() != vt100::MouseProtocolMode::None
    };
    let mut sandbox = Sandbox::finished_run();
    assert!(!has_mouse(&sandbox.console(80, 24)));

    sandbox.configure("mouse = true");
    sandbox.script(sandbox.aside("bin/edit"), "echo editing; read -r line");
    sandbox.set_env("EDITOR", "edit");
    let mut shell = Pty::start(&sandbox, "/bin/sh", &["-i"], 80, 24);
    shell.press(&format!("'{}'\r", binary()), "a approve");
    for (leave, outside, come_back) in [("e", "editing", "\r"), ("\x1a", "Stopped", "fg\r")] {
        assert!(has_mouse(&shell));
        shell.press(leave, outside);
        assert!(!has_mouse(&shell));
        shell.press(come_back, "a approve");
    }

    let mut console = sandbox.console(80, 24);
    console.signal(Signal::TERM);
    console.end().succeeded();
    assert!(!has_mouse(&console));
}
