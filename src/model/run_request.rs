//! A run as the operator asks for it, in the launcher, on the command line or in a schedule.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Fingerprint;

/// A request to start a driven run. An option that is `None` is taken from the settings.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RunRequest {
    /// The loop to run. This is its id, a part of its id or title, or the path of its file.
    pub name: String,
    /// What the run is to do, in the operator's words.
    pub task: String,
    /// Without one, the task's first line is the run's title.
    pub title: Option<String>,
    /// With a goal, the loop goes round again until a judge says that the goal is met.
    pub goal: Option<String>,
    pub agent: Option<String>,
    pub reviewer: Option<String>,
    /// The command that prepares a worktree. An empty one means that there is to be none.
    pub setup: Option<String>,
    /// The command that must succeed for the run to pass. An empty one means that there is to be
    /// none.
    pub check: Option<String>,
    pub hidden_check: Option<String>,
    /// The subfolder of the repository in which the request was made. The typed commands run there.
    pub folder: Option<String>,
    /// The revision from which the run starts.
    pub from: Option<String>,
    /// The run's cap as it was typed, which may not be a valid amount.
    pub max_usd: Option<String>,
    /// The key of the suggestion that the run takes up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finding: Option<Fingerprint>,
    /// The values that were set for the loop's inputs, by their names.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub inputs: BTreeMap<String, String>,
    /// The run leaves out the nodes after this one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_node: Option<u32>,
}

impl RunRequest {
    fn options_mut(&mut self) -> [(&'static str, &mut Option<String>); 9] {
        [
            ("title", &mut self.title),
            ("max-usd", &mut self.max_usd),
            ("agent", &mut self.agent),
            ("reviewer", &mut self.reviewer),
            ("setup", &mut self.setup),
            ("check", &mut self.check),
            ("hidden-check", &mut self.hidden_check),
            ("goal", &mut self.goal),
            ("from", &mut self.from),
        ]
    }

    /// Returns the options that are given, each with its name on the command line. An input's name
    /// is one such as `set passes`, and any token in its value is masked.
    pub fn options(&self) -> Vec<(Cow<'static, str>, String)> {
        let mut options: Vec<_> = self
            .clone()
            .options_mut()
            .into_iter()
            .filter_map(|(name, value)| Some((Cow::from(name), value.take()?)))
            .collect();
        options.extend(self.last_node.map(|node| ("to".into(), node.to_string())));
        for (name, value) in &self.inputs {
            options.push((
                format!("set {name}").into(),
                crate::secrets::mask(value).into(),
            ));
        }
        options
    }

    /// Takes over what a form has changed, which was filled in as `before` and sent as `after`.
    pub fn edited(mut self, mut before: Self, mut after: Self) -> Self {
        let changes = before.options_mut().into_iter().zip(after.options_mut());
        for ((_, value), ((_, old), (_, new))) in self.options_mut().into_iter().zip(changes) {
            if old != new {
                *value = new.take();
            }
        }
        if before.name != after.name || before.inputs != after.inputs {
            self.inputs = after.inputs;
        }
        if before.name != after.name {
            self.name = after.name;
            self.last_node = None;
        }
        self.task = after.task;
        self
    }

    /// Fills in the options that this request lacks from another.
    pub fn with_defaults(mut self, mut defaults: Self) -> Self {
        let pairs = self.options_mut().into_iter().zip(defaults.options_mut());
        for ((_, value), (_, default)) in pairs {
            if value.is_none() {
                *value = default.take();
            }
        }
        self.last_node = self.last_node.or(defaults.last_node);
        for (name, value) in defaults.inputs {
            self.inputs.entry(name).or_insert(value);
        }
        self
    }
}
