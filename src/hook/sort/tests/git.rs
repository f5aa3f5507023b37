//! What git may do where its folder is read-only.

use super::{CallClass, Session, assert_all, assert_all_in, sort_line};

#[test]
fn a_write_is_refused_with_what_to_do_instead() {
    for (line, advice) in [
        ("cargo fmt && git add -u", "loopdeck commits them"),
        ("sh -c 'git commit -m a'", "loopdeck commits them"),
        ("git restore --staged a", "loopdeck commits them"),
        (
            "(cd /tmp/a && git init); git add a",
            "loopdeck commits them",
        ),
        ("git -C src mv a b", "plain `mv`"),
        ("git ls-files | xargs git rm", "plain `rm`"),
        ("git stash -u", "git apply -R"),
        ("git checkout main -- a.rs", "git show HEAD:PATH > PATH"),
        ("git reset --hard", "git show HEAD:PATH > PATH"),
        ("git switch -c other", "Stay on this branch"),
        ("git worktree add --detach /tmp/a main", "git archive"),
        ("git apply --3way a.patch", "without that option"),
        ("git revert HEAD", "git show COMMIT | git apply -R"),
        ("git config user.name A", "git -c NAME=VALUE"),
        ("git checkout other", "Stay on this branch"),
        ("git merge main", "bring in the base"),
        ("git pull --rebase", "bring in the base"),
        ("git tag v1", "say in your answer"),
    ] {
        let sorted = sort_line(Session::Driven, line);
        assert!(
            matches!(&sorted, CallClass::Forbidden(why) if why.contains(advice)),
            "{line}: {sorted:?}"
        );
    }
}

#[test]
fn reads_and_changes_to_files_alone_still_run() {
    assert_all(
        "reads",
        r#"git config --get-regexp user a
        git config user.email
        git branch --contains HEAD
        git tag -l 'v*'
        git branch --sort -committerdate
        git stash show -p
        git remote get-url origin
        git symbolic-ref --short HEAD"#,
    );
    assert_all(
        "ordinary",
        r#"git diff HEAD | git apply -R
        git show HEAD:a.rs >a.rs
        git archive main | tar -xC /tmp/base
        git -c color.ui=never branch -a
        git submodule status
        git clean -fd"#,
    );
}

#[test]
fn a_repository_that_the_agent_made_is_its_own_but_for_pushes() {
    assert_all(
        "ordinary",
        r#"cd "$(mktemp -d)" && git init -b main && git commit --allow-empty -m a
        d=$(mktemp -d); git -C "$d" checkout main; git -C $d merge other
        cd "${TMPDIR:-/tmp}/a" && git add .
        git init target/a && cd target/a && git add ."#,
    );
    assert_all(
        "operator",
        "git -C /tmp/a push\ngit commit -am a && git push",
    );
}

#[test]
fn the_operators_own_agent_may_write_but_not_merge() {
    assert_all_in(Session::Hooked, "operator", "git merge other\ngit pull");
    assert_all_in(
        Session::Hooked,
        "ordinary",
        r#"git commit -am 'Do not git push; deploy later'
        git checkout main -- a.rs
        git checkout -b other main
        git rebase main
        git add loopdeck.toml"#,
    );
}
