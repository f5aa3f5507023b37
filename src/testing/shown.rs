//! Builds a `Run` or a `Gate` as the board would show it.

use std::path::Path;
use std::sync::Arc;

use super::{START, commit};
use crate::model::{
    Commit, Confidence, Controls, Evidence, Fingerprint, Gate, GateSubject, Merge, Outcome, Place,
    RepoIndex, Run, RunClaims, RunId, RunState, Source, Verdict,
};

/// Builds a watched run that has ended. It claims nothing until it is told to.
pub struct RunBuilder(Run);

impl RunBuilder {
    pub fn new(id: &str) -> Self {
        let claims = RunClaims {
            id: RunId::from(id.to_owned()),
            folder: Path::new("_loopstate").join(id).into(),
            verdict: None,
            has_artifact: false,
            summary: None,
            confidence: None,
            branch: None,
            started: Some(START),
            cost_usd: None,
            attempts: vec![],
            findings: vec![],
            trace: vec![],
            files: vec![],
            problems: vec![],
            harness: None,
        };
        Self(Run {
            repo: RepoIndex::default(),
            claims: claims.into(),
            place: Place::Checkout(Path::new("/project").into()),
            definition: None,
            state: RunState::Ended,
            verdict: None,
            confidence: None,
            cost_usd: None,
            is_cost_estimated: false,
            estimate: None,
            nodes: vec![],
            flags: vec![],
            branches_holding_work: vec![],
            work_branch: None,
            work: None,
            has_reached_base: false,
            changed_at: START,
            resumed_at: None,
            decisions: vec![],
            controls: Controls::default(),
            driven: None,
        })
    }

    pub fn verdict(mut self, words: &str, outcome: Outcome) -> Self {
        self.0.verdict = Some(Verdict {
            words: words.into(),
            outcome,
            source: self.artifact(),
            fingerprint: Fingerprint::of(words),
        });
        let claims = Arc::make_mut(&mut self.0.claims);
        claims.verdict = self.0.verdict.clone();
        claims.has_artifact = true;
        self
    }

    pub fn confidence(mut self, score: f64) -> Self {
        self.0.confidence = Some(Confidence::new(Some(score), self.artifact()).into());
        Arc::make_mut(&mut self.0.claims).confidence = self.0.confidence.clone();
        self
    }

    pub fn state(mut self, state: RunState) -> Self {
        self.0.state = state;
        self
    }

    /// Makes it a run that loopdeck has started, and that has no driver at present.
    pub fn driven_by_loopdeck(mut self) -> Self {
        let mut log = super::DrivenRun::new(vec![]).log;
        log.id = self.0.id().clone();
        self.0.driven = Some(Arc::new(crate::model::DrivenState {
            awaited_children: vec![],
            run_log: log.into(),
            is_live: false,
            activity: vec![],
            latest_output: None,
            worktree: None,
            pending: None,
        }));
        self
    }

    pub fn build(self) -> Arc<Run> {
        self.0.into()
    }

    fn artifact(&self) -> Source {
        Source::new(&self.0.claims.folder.join("AUDIT-ARTIFACT.md").into(), 1)
    }
}

/// Builds a gate that has no flags and no evidence.
pub struct GateBuilder(Gate);

impl GateBuilder {
    /// The branch has one commit, `commit('b')`, on top of main's `commit('a')`.
    pub fn merge(branch: &str) -> Self {
        let work = Commit {
            id: commit('b'),
            subject: "Do the work".into(),
            author: "Agent".into(),
            authored_at: START,
        };
        let merge = Merge {
            branch: branch.into(),
            tip: work.id.clone(),
            base: "main".into(),
            base_tip: commit('a'),
            commits: [work].into(),
        };
        Self(Gate {
            repo: RepoIndex::default(),
            id: format!("merge/{branch}@{}", merge.tip.short()),
            subject: GateSubject::Merge(merge),
            runs: vec![],
            reason: String::new(),
            flags: vec![],
            evidence: Evidence::default(),
            review: Default::default(),
            proposal: None,
            rejected: vec![],
            raised_at: START,
        })
    }

    pub fn run(mut self, run: Arc<Run>) -> Self {
        self.0.runs.push(run);
        self
    }

    pub fn build(self) -> Gate {
        self.0
    }
}
