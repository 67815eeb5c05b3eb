//! The ways in which an invariant can break.

use std::fmt;

use crate::kubelet::{Harm, Rejection};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    RestartKillsPod(Rejection),
    RestartUpgradesKubelet,
    EvictsPodNotAtRisk,
    EvictsBesideBlockedPod,
    EvictsForAnOverride,

    EvictsData,

    StartsUnderAnotherName,
    StartsKnowingItFails,
    RestartOpensPort,
    LeavesFilesThatCannotStart,

    DoneOnAnotherValue,
    DoneWithoutEffect,
    DoneWithoutKubelet,
    DoneWithoutAgent,
    ProbationPassesWithoutEvidence,
    WaitSucceedsWithoutEffect,

    HarmReachesSecondNode(Harm),
    DrainsBesidePendingPods,
    IgnoresRollbackByHand,
    LosesCanaryAfterCanary,

    BudgetExceeded,
    BudgetExceededAfterRestore,
    SlotFreedBeforePodsAreReady,
    TwoZonesAtOnce,
    StartsWhileHeld,

    UndoGoesTooFar,
    UndoneValueReturnsWithAnEdit,
    UndoneValueReturnsWithThePool,

    DisruptsThoughPlanSaidUnchanged,
    OutcomeDiffersFromPlan,

    DrainRepeats,
    GoodConfigMarkedAsFailed,
    StaleOverrideRunsForGood,
    CompletedConfigStaysHalted,
    NodeOutsidePoolKeepsItsConfig,
    OrdinaryChangeHalts,
    StuckWithoutAWord,
}

impl Fault {
    pub fn invariant(self) -> (u8, &'static str) {
        use Fault::*;
        match self {
            RestartKillsPod(_)
            | RestartUpgradesKubelet
            | EvictsPodNotAtRisk
            | EvictsBesideBlockedPod
            | EvictsForAnOverride => (1, "No pod ends unannounced"),
            EvictsData => (2, "No data is lost"),
            StartsUnderAnotherName | StartsKnowingItFails | RestartOpensPort | LeavesFilesThatCannotStart => {
                (3, "No start loses the node")
            }
            DoneOnAnotherValue
            | DoneWithoutEffect
            | DoneWithoutKubelet
            | DoneWithoutAgent
            | ProbationPassesWithoutEvidence
            | WaitSucceedsWithoutEffect => (4, "Done is true"),
            HarmReachesSecondNode(_) | DrainsBesidePendingPods | IgnoresRollbackByHand | LosesCanaryAfterCanary => {
                (5, "A bad config reaches one node")
            }
            BudgetExceeded
            | BudgetExceededAfterRestore
            | SlotFreedBeforePodsAreReady
            | TwoZonesAtOnce
            | StartsWhileHeld => (6, "The budget holds"),
            UndoGoesTooFar | UndoneValueReturnsWithAnEdit | UndoneValueReturnsWithThePool => {
                (7, "Going back goes back one change")
            }
            DisruptsThoughPlanSaidUnchanged | OutcomeDiffersFromPlan => (8, "The forecast is the outcome"),
            DrainRepeats
            | GoodConfigMarkedAsFailed
            | StaleOverrideRunsForGood
            | CompletedConfigStaysHalted
            | NodeOutsidePoolKeepsItsConfig
            | OrdinaryChangeHalts
            | StuckWithoutAWord => (9, "It converges"),
        }
    }

    pub fn seen(self, detail: String) -> Result<(), Violation> {
        Err(Violation { fault: self, detail })
    }
}

#[derive(Debug)]
pub struct Violation {
    pub fault: Fault,
    pub detail: String,
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (number, name) = self.fault.invariant();
        write!(f, "BROKEN: invariant {number} ({name}), {:?}: {}", self.fault, self.detail)
    }
}
