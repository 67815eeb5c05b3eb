//! How a manual change ended.

use serde::Serialize;

use crate::cli::output::{self, BAD, Exit, GOOD, Output};
use crate::cli::plan_view;
use crate::contract::digest::Digest;
use crate::contract::reason::{Code, Reason};
use crate::contract::text::inert;
use crate::kubelet::problem::Problem;
use crate::plan::{Disruption, Plan};
use crate::state::pause;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    /// A dry run that would go ahead.
    Planned,
    Applied,
    Refused,
    Failed,
}

impl From<Outcome> for Exit {
    fn from(outcome: Outcome) -> Self {
        match outcome {
            Outcome::Planned | Outcome::Applied => Self::Done,
            Outcome::Refused => Self::Refused,
            Outcome::Failed => Self::Failed,
        }
    }
}

#[derive(Serialize)]
pub struct Ending<'a> {
    #[serde(flatten)]
    pub plan: &'a Plan,
    pub result: Outcome,
    pub reason: Option<String>,
    pub unverified: Vec<String>,
    pub contradicted: Vec<String>,
    pub paused: bool,
}

impl<'a> Ending<'a> {
    pub fn refused(plan: &'a Plan, reason: Option<Reason>) -> Self {
        let (reason, paused) = (reason.map(|reason| reason.to_string()), pause::since().is_some());
        Self { plan, result: Outcome::Refused, reason, unverified: Vec::new(), contradicted: Vec::new(), paused }
    }

    pub fn text(&self) -> String {
        let reason = self.reason.as_deref().unwrap_or_default();
        let headline = match (self.result, self.plan.disruption) {
            (Outcome::Planned, _) => return "\nThis was a dry run; nothing was changed.\n".to_owned(),
            (_, Disruption::Refused) => return String::new(),
            (Outcome::Applied, Disruption::None) if !self.plan.changed => "the kubelet runs on this config already.",
            (Outcome::Applied, Disruption::None) => "written; the kubelet needed no restart.",
            (Outcome::Applied, _) => "the kubelet is proven on the new config.",
            _ => return format!("\n{BAD}Failed.{BAD:#} {reason}\n"),
        };
        let list =
            |label: &str, fields: &[String]| (!fields.is_empty()).then(|| format!("{label}: {}", fields.join(", ")));
        let notes = [
            self.reason.clone(),
            list("Unverified by /configz", &self.unverified),
            list("Not in effect", &self.contradicted),
            self.paused
                .then(|| "The node is paused: the daemon leaves it alone until `kubelet-agent resume`.".to_owned()),
        ];
        let notes: String = notes.iter().flatten().map(|note| inert(note) + "\n").collect();
        format!("\n{GOOD}Done:{GOOD:#} {headline}\n{notes}")
    }
}

/// Ends a command whose input cannot be read, in the form of a refused plan.
pub fn refuse_unread(problem: Problem, output: Output) -> anyhow::Result<Exit> {
    let plan = Plan::unreadable(Digest::of([]), problem);
    output.show(&Ending::refused(&plan, plan.refusal()), || plan_view::render(&plan))?;
    Ok(Exit::Refused)
}

/// Ends a command that cannot even plan. A host that is not ours to change is a refusal; anything else is a failure.
pub fn give_up(reason: Reason, output: Output) -> anyhow::Result<Exit> {
    if !matches!(reason.code, Code::UnsupportedHost | Code::UnsupportedChange) {
        return Err(reason.into());
    }
    output::complain(&reason.to_string());
    let plan = Plan::unreadable(Digest::of([]), Problem::error("", reason.message.clone()));
    output.show(&Ending::refused(&plan, Some(reason)), String::new)?;
    Ok(Exit::Refused)
}
