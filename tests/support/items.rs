//! A scripted agent that lists items and works through them.

use super::Sandbox;

/// The maker of node 1 lists `ITEMS`. An item's maker logs its id and writes a file of that name,
/// and the test's `ARMS`, which match the id, then come before its answer.
const ITEM_ARMS: &str = r#"'maker 1 '*) if [ "${LOOPDECK_RUN%/*}" = LOOP-70 ]; then
        answer PASS Listed. 0.9 ', "items": ITEMS'
    fi
    work_on "${LOOPDECK_TASK%%[!a-z]*}" ;;
maker*) [ -z "$LOOPDECK_ITEM" ] || work_on "$LOOPDECK_ITEM" ;;"#;

const WORK_ON: &str = r#"work_on() {
    printf '%s ' "$1" >>"$HOME/items"
    echo "$1" >>"$1.txt"
    case $1 in ARMS esac
    answer PASS "Did $1." 0.9 ', "cost_usd": 1'
}"#;

impl Sandbox {
    /// Makes a sandbox as `driven` does. Each item is its id, and then any further fields. Its id is
    /// also its task, by which the maker of a child run knows it.
    pub fn listing(nodes: &[&str], items: &[&str], arms: &str) -> Self {
        let items = items.iter().map(|item| {
            let (id, more) = item.split_at(item.find(',').unwrap_or(item.len()));
            format!(r#"{{"id": "{id}", "task": "{id}"{more}}}"#)
        });
        let items = format!("[{}]", items.collect::<Vec<_>>().join(", "));
        let sandbox = Self::driven(nodes, &ITEM_ARMS.replace("ITEMS", &items));
        let agent = sandbox.read(sandbox.aside("bin/agent"));
        let with_helper = format!("{}\ncase $call in", WORK_ON.replace("ARMS", arms));
        let body = agent
            .split_once('\n')
            .unwrap()
            .1
            .replace("case $call in", &with_helper);
        sandbox.script(sandbox.aside("bin/agent"), &body);
        sandbox
    }

    /// Returns the ids of the items that makers were called for, in order.
    pub fn item_calls(&self) -> String {
        self.read(self.home.join("items")).trim().into()
    }

    /// Returns the files that a branch changes.
    pub fn changed_on(&self, branch: &str) -> String {
        self.git(&format!("diff --name-only 'main...{branch}'"))
            .replace('\n', " ")
    }
}
