//! What a RolloutPolicy means.

use crate::checks::{Check, MAX_CHECKS};
use std::fmt;
use std::time::Duration;

use agent_api::crd::rollout_policy::{self, PolicySpec, PolicyStatus};
use agent_api::crd::selector::Selector;
use agent_api::object::{Meta, Object, View, typed};
use agent_config::kubelet::fields::RawPath;
use agent_config::kubelet::problem::{Problem, ProblemCode};

use super::amounts::{IntOrPercent, parse_duration};
use super::window::Window;

/// A RolloutPolicy object, with its spec validated.
pub struct RolloutPolicy {
    pub meta: Meta,
    pub status: PolicyStatus,
    /// The error says what to correct.
    pub rules: Result<Rules, String>,
}

/// What is known of a pool's policy.
#[derive(Clone, Debug, Default)]
pub enum Policy {
    #[default]
    Absent,
    Valid(Rules),
    Invalid(String),
    /// There may be one, and this is why it cannot be read.
    Unknown(String),
}

/// The spec of a valid RolloutPolicy.
#[derive(Clone, Debug)]
pub struct Rules {
    pub canary: Option<Selector>,
    pub steps: Vec<Step>,
    pub window: Option<Window>,
    pub on_failure: OnFailure,
    pub probe: bool,
    pub checks: Vec<Check>,
}

/// One step of a RolloutPolicy.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    /// In all, with those of earlier steps.
    Nodes(IntOrPercent),
    /// All of these nodes.
    Selected(Selector),
    Pause(Duration),
    AwaitPromotion,
}

/// Which of a policy's steps a rollout is in. It prints as "step 2 of 3".
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StepNumber {
    /// From 1.
    pub number: usize,
    pub total: usize,
}

impl fmt::Display for StepNumber {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "step {} of {}", self.number, self.total)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnFailure {
    Halt,
    Revert,
}

static WITHOUT_A_POLICY: Rules = Rules {
    canary: None,
    steps: Vec::new(),
    window: None,
    on_failure: OnFailure::Halt,
    probe: true,
    checks: Vec::new(),
};

impl Policy {
    /// An invalid or unknown policy gives the default rules. It holds its pool, so no change starts under them.
    pub fn rules(&self) -> &Rules {
        match self {
            Self::Valid(rules) => rules,
            Self::Absent | Self::Invalid(_) | Self::Unknown(_) => &WITHOUT_A_POLICY,
        }
    }

    pub fn is_usable(&self) -> bool {
        matches!(self, Self::Absent | Self::Valid(_))
    }
}

impl View for RolloutPolicy {
    fn from_object(Object { metadata: meta, spec, status }: Object) -> Self {
        let spec = serde_path_to_error::deserialize::<_, Option<PolicySpec>>(spec).map_err(|error| {
            let field = format!("spec.{}", error.path());
            format!("{}: {}", field.trim_end_matches('.'), error.inner())
        });
        let spec = spec.map(Option::unwrap_or_default);
        // A status that cannot be read is written again.
        Self { meta, status: typed(status).unwrap_or_default(), rules: spec.and_then(Rules::from_spec) }
    }
}

impl RolloutPolicy {
    pub fn to_policy(&self) -> Policy {
        match &self.rules {
            Ok(rules) => Policy::Valid(rules.clone()),
            Err(error) => Policy::Invalid(format!("the RolloutPolicy {} is invalid: {error}", self.meta.name)),
        }
    }
}

impl Rules {
    /// What is allowed, and is most likely not meant.
    pub fn warnings(&self) -> Vec<Problem> {
        let warning = |field: &str, message| Problem::warning(ProblemCode::InvalidObject, message).on(RawPath(field));
        let mut warnings = Vec::new();
        let goals: Vec<_> = self
            .steps
            .iter()
            .filter_map(|step| if let Step::Nodes(goal) = step { Some(*goal) } else { None })
            .collect();
        for (index, goal) in goals.iter().enumerate() {
            if let Some(earlier) = goals[..index].iter().find(|earlier| earlier.covers(*goal)) {
                let message = format!(
                    "`nodes: {goal}` adds no node after `nodes: {earlier}`, since a step counts the nodes of earlier \
                     steps too; give the total"
                );
                warnings.push(warning("spec.steps", message));
            }
        }
        for (index, Check { name, .. }) in self.checks.iter().enumerate() {
            if self.checks[..index].iter().any(|earlier| earlier.name == *name) {
                let message = format!("two are named {name:?}, so a halt would not say which has failed; rename one");
                warnings.push(warning("spec.checks", message));
            }
        }
        warnings
    }

    fn from_spec(spec: PolicySpec) -> Result<Self, String> {
        // The API server drops a misspelt key, and what is left would allow everything.
        let no_selector = "spec.canary has no nodeSelector; add one, or leave canary out";
        let canary = spec.canary.map(|canary| canary.node_selector.ok_or(no_selector)).transpose()?;
        let canary = canary.map(valid_selector).transpose().map_err(|error| format!("spec.canary.{error}"))?;
        let checks = spec.checks.unwrap_or_default();
        if checks.len() > MAX_CHECKS {
            return Err(format!("spec.checks is past the limit of {MAX_CHECKS}; combine some"));
        }
        let checks = checks.iter().enumerate();
        let checks =
            checks.map(|(index, it)| Check::from_spec(it).map_err(|error| format!("spec.checks[{index}]: {error}")));
        let steps = spec.steps.iter().flatten().enumerate();
        let steps =
            steps.map(|(index, step)| Step::from_spec(step).map_err(|error| format!("spec.steps[{index}]: {error}")));
        let window = spec.window.as_ref().map(Window::from_spec).transpose();
        Ok(Self {
            canary,
            steps: steps.collect::<Result<_, _>>()?,
            window: window.map_err(|error| format!("spec.window: {error}"))?,
            on_failure: match spec.on_failure.as_deref() {
                None | Some("Halt") => OnFailure::Halt,
                Some("Revert") => OnFailure::Revert,
                Some(other) => return Err(format!("spec.onFailure is {other:?}; use Halt or Revert")),
            },
            probe: spec.probe.unwrap_or(true),
            checks: checks.collect::<Result<_, _>>()?,
        })
    }
}

fn valid_selector(selector: Selector) -> Result<Selector, String> {
    let empty = selector.is_empty().then(|| "it is empty; name a label, or leave it out".to_owned());
    selector.validation_error().or(empty).map_or(Ok(selector), |error| Err(format!("nodeSelector: {error}")))
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Nodes(share) => write!(f, "nodes {share}"),
            Self::Selected(selector) => write!(f, "nodes with {selector}"),
            Self::Pause(length) => write!(f, "pause {length:?}"),
            Self::AwaitPromotion => f.write_str("pause"),
        }
    }
}

impl Step {
    fn from_spec(
        rollout_policy::StepSpec { nodes, node_selector, pause }: &rollout_policy::StepSpec,
    ) -> Result<Self, String> {
        match (nodes.is_null(), node_selector, pause.as_ref().map(|pause| pause.duration.as_deref())) {
            (true, Some(selector), None) => valid_selector(selector.clone()).map(Self::Selected),
            (true, None, Some(None)) => Ok(Self::AwaitPromotion),
            (true, None, Some(Some(text))) => parse_duration(text)
                .map(Self::Pause)
                .ok_or_else(|| format!("pause.duration is {text:?}; use a duration such as 10m or 1d")),
            (false, None, None) => IntOrPercent::from_json(nodes)
                .filter(|share| share.is_valid_step())
                .map(Self::Nodes)
                .ok_or_else(|| format!("nodes is {nodes}; use a number from 1, or a percentage from 1% to 100%")),
            _ => {
                Err("a step has either `nodes`, `nodeSelector` or `pause`, as in `nodes: 10%` or `pause: {}`"
                    .to_owned())
            }
        }
    }
}
