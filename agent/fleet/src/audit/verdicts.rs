//! Every control of a profile on every node.

use std::collections::BTreeSet;

use rayon::prelude::*;

use super::control::{Control, Profile};
use super::judge::{Outcome, Seen, judge};
use crate::member::{Member, Unknown};
use crate::values::Values;

/// The results of a profile's controls on a set of nodes.
pub struct Audit<'a> {
    pub profile: &'a Profile,
    pub members: &'a [Member],
    /// In the profile's order.
    pub controls: Vec<ControlResult<'a>>,
}

/// The results of one control on every node.
pub struct ControlResult<'a> {
    pub control: &'a Control,
    /// One for each member, in their order.
    pub outcomes: Vec<(&'a Member, Outcome<'a>)>,
}

/// Of a control on all nodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Grade {
    NotApplicable,
    Pass,
    Unknown,
    Fail,
}

impl<'a> Audit<'a> {
    pub fn run(profile: &'a Profile, members: &'a [Member]) -> Self {
        let empty = |control| ControlResult { control, outcomes: Vec::with_capacity(members.len()) };
        let mut controls: Vec<_> = profile.controls.iter().map(empty).collect();
        let judge_node = |member: &'a Member| -> Vec<Outcome<'a>> {
            let values = Values::from_member(member);
            let outcome = |control| match &values {
                Ok(values) => judge(control, &member.node.place.labels, values),
                Err(unknown_reason) => Outcome::Unknown(unknown_reason.to_string()),
            };
            profile.controls.iter().map(outcome).collect()
        };
        for (member, outcomes) in members.iter().zip(members.par_iter().map(judge_node).collect::<Vec<_>>()) {
            for (control, outcome) in controls.iter_mut().zip(outcomes) {
                control.outcomes.push((member, outcome));
            }
        }
        Self { profile, members, controls }
    }

    pub fn grade(&self) -> Grade {
        self.controls.iter().map(ControlResult::grade).max().unwrap_or(Grade::Unknown)
    }

    /// Each node that some control cannot judge, once for each reason.
    pub fn unknown(&self) -> Vec<Unknown> {
        let all: BTreeSet<_> = self.controls.iter().flat_map(ControlResult::unknown).collect();
        all.into_iter().map(|(node, reason)| Unknown { node: node.to_owned(), reason: reason.to_owned() }).collect()
    }
}

impl<'a> ControlResult<'a> {
    pub fn grade(&self) -> Grade {
        self.outcomes.iter().map(|(_, outcome)| Grade::from_outcome(outcome)).max().unwrap_or(Grade::Unknown)
    }

    pub fn nodes(&self, grade: Grade) -> impl Iterator<Item = &'a str> {
        self.outcomes
            .iter()
            .filter(move |(_, outcome)| Grade::from_outcome(outcome) == grade)
            .map(|(member, _)| member.name())
    }

    pub fn failed(&self) -> impl Iterator<Item = (&'a Member, &Seen<'a>)> {
        self.outcomes.iter().filter_map(|(member, outcome)| match outcome {
            Outcome::Failed(seen) => Some((*member, seen)),
            _ => None,
        })
    }

    fn unknown(&self) -> impl Iterator<Item = (&str, &str)> {
        self.outcomes.iter().filter_map(|(member, outcome)| match outcome {
            Outcome::Unknown(reason) => Some((member.name(), reason.as_str())),
            _ => None,
        })
    }
}

impl Grade {
    pub fn from_outcome(outcome: &Outcome) -> Self {
        match outcome {
            Outcome::Passed(_) => Self::Pass,
            Outcome::Failed(_) => Self::Fail,
            Outcome::NotApplicable(_) => Self::NotApplicable,
            Outcome::Unknown(_) => Self::Unknown,
        }
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::NotApplicable => "n/a",
            Self::Pass => "pass",
            Self::Unknown => "unknown",
            Self::Fail => "fail",
        }
    }
}
