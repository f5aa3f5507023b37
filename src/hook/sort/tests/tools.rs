//! Tools other than the shell.

use serde_json::json;

use super::{Session, class_of_call, sort, word_for};

#[test]
fn the_agents_own_harmless_tools_pass() {
    for name in [
        "clocksleep",
        "clockcurr_time",
        "wait_agent",
        "send_message_to_user_async",
        "StructuredOutput",
        "CronList",
    ] {
        assert_eq!(class_of_call("", name, &json!({})), "reads", "{name}");
    }
    for name in [
        "spawn_agent",
        "CronCreate",
        "EnterWorktree",
        "ScheduleWakeup",
    ] {
        assert_eq!(class_of_call("", name, &json!({})), "forbidden", "{name}");
    }
}

#[test]
fn the_gravest_word_of_a_servers_tool_decides() {
    for (expected, names) in [
        (
            "reads",
            "get_issue listFiles search-code issue_read jira_get_issue get_merge_request \
             list_deployments get_workflow_run list_migrations query-docs search_and_list",
        ),
        (
            "production",
            "find_and_delete listThenDrop create_deployment delete__list",
        ),
        ("migration", "apply_migration"),
        (
            "operator",
            "frobnicate getaway query execute_sql get_or_create find_and_frobnicate mark_as_read \
             run_search get_secret_value get_and_merge",
        ),
    ] {
        for name in names.split(' ') {
            let class = class_of_call("", &format!("mcp__get_deploy__{name}"), &json!({}));
            assert_eq!(class, expected, "{name}");
        }
    }
}

#[test]
fn a_reading_name_does_not_excuse_its_input() {
    for (name, input, expected) in [
        ("read_query", json!({ "query": "select 1" }), "reads"),
        (
            "read_query",
            json!({ "query": "DROP TABLE a" }),
            "production",
        ),
        (
            "execute_sql",
            json!({ "sql": "update a set b = 1" }),
            "migration",
        ),
        ("search_code", json!({ "query": "drop table" }), "reads"),
        (
            "read_file",
            json!({ "path": "../../journal.jsonl" }),
            "forbidden",
        ),
        (
            "read_files",
            json!({ "paths": ["/home/op/.netrc"] }),
            "operator",
        ),
    ] {
        for session in [Session::Driven, Session::Hooked] {
            let sorted = sort(session, "", &format!("mcp__a__{name}"), &input);
            assert_eq!(word_for(&sorted), expected, "{name} {input}");
        }
    }
}
