//! The steps that the daemon can take, in the order in which `next_step` considers them. docs/internals/architecture.md lists
//! them.

use std::collections::BTreeSet;

use agent_api::reason::Reason;
use agent_config::machine_config::desired::Desired;
use tokio::time::Instant;

use crate::state::model::Failure;

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    /// `recover --guard` has nothing left to do, or a daemon has come to do it.
    Retire,
    ResumeJournal,
    /// Stores what the Node says, which then holds through an outage.
    Record {
        managed: bool,
        retry: Option<String>,
    },
    RollBack(Failure),
    UpdateProbation(ProbationUpdate),
    KeepOriginal,
    /// Has systemd run `prestart` before each start of this unit.
    InstallPrestartHook,
    /// Takes a config as the applied one, since the kubelet has its files already.
    Adopt(Desired),
    Apply(Desired),
    /// Plans a config that the MCD is to apply.
    Forecast(Desired),
    /// Counts drift, and keeps the files if they are someone else's.
    NoteDrift {
        foreign_files: bool,
    },
    /// With what is different.
    Repair(String),
    /// Asks the planner what the kubelet's next start would meet.
    Review,
    /// Takes the node out of service, which stops OpenShift's rollout.
    Cordon,
    LiftCordon,
    /// Until something changes, or this time.
    Wait {
        until: Option<Instant>,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub enum ProbationUpdate {
    BeginAnew,
    Crashes(BTreeSet<String>),
    Note(Reason),
    /// It ends on a failure that we may not undo.
    Condemn(Reason),
    End {
        api_in_reach: bool,
    },
}
