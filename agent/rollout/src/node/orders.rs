//! What has become of a node's order.

use std::collections::BTreeSet;
use std::time::Duration;

use agent_api::condition::{Blame, Condition, Severity};
use agent_api::order::{Evictions, OrderPurpose, OrderState};
use agent_api::reason::Code;
use jiff::{SignedDuration, Timestamp};

use super::{DISK_PRESSURE, Node, Progress, Unready};
use crate::record::later;

/// A live agent answers an order within seconds.
const ANSWER_DEADLINE: SignedDuration = SignedDuration::from_mins(2);
const SETTLING: Duration = Duration::from_secs(30);

impl Node {
    pub fn applied_at(&self) -> Option<Timestamp> {
        self.report.as_ref()?.applied_at
    }

    pub(crate) fn order_state(&self) -> Option<OrderState> {
        self.order.as_ref().map(|order| order.state)
    }

    pub(crate) fn order_purpose(&self) -> Option<OrderPurpose> {
        self.order.as_ref().map(|order| order.purpose)
    }

    /// Its last order changes only its override, so what comes of that says nothing of its pool's config.
    pub(crate) fn changes_only_its_override(&self) -> bool {
        self.order_purpose() == Some(OrderPurpose::Override) && self.current() == self.desired
    }

    /// It is given no other config meanwhile, since a late failure of its override would be taken for one of that.
    pub(crate) fn is_proving_its_override(&self) -> bool {
        self.changes_only_its_override()
            && match self.progress() {
                Progress::Busy | Progress::Probation => true,
                Progress::Done => self.probation().is_some(),
                _ => false,
            }
    }

    /// Its agent would begin a change on it.
    pub(crate) fn has_an_order_in_force(&self) -> bool {
        self.order.as_ref().is_some_and(|it| it.state != OrderState::Withdrawn && !it.is_spent(self.applied_at()))
    }

    /// It drains or writes for its desired config.
    pub(crate) fn has_begun(&self) -> bool {
        !self.report_lags() && self.says(&[Code::Draining, Code::Applying, Code::RollingBack])
    }

    /// Something on the node keeps it from its desired config, and it has touched nothing.
    pub(crate) fn is_blocked(&self) -> bool {
        let blocks = |condition: &Condition| {
            let waits = matches!(condition.code, Code::DrainBlocked | Code::DrainFailed | Code::NodePressure);
            condition.blame != Blame::Config && (waits || condition.severity == Severity::Refusal)
        };
        !self.report_lags() && !self.has_its_desired_config() && self.conditions().iter().any(blocks)
    }

    /// It is blocked, and has given up its slot until that is over.
    pub fn is_deferred(&self) -> bool {
        self.progress() == Progress::Held && self.is_blocked()
    }

    /// It waits for the end of a disk pressure, and is otherwise in service.
    pub(crate) fn only_waits_for_disk(&self) -> bool {
        self.is_deferred() && !self.cordoned && self.unready == Some(Unready::Unwell(DISK_PRESSURE))
    }

    pub(crate) fn is_order_overdue(&self, now: Timestamp) -> bool {
        self.order.as_ref().is_some_and(|order| now.duration_since(order.given_at) >= ANSWER_DEADLINE)
    }

    /// Its agent has not answered its order, or it is down and has not changed. It keeps its slot, but the rollout does
    /// not wait for it.
    pub(crate) fn is_stuck(&self, now: Timestamp) -> bool {
        let is_down = self.down().is_some() && !self.has_its_desired_config();
        self.is_order_overdue(now) && (self.report_lags() || is_down)
    }

    /// What it has evicted since its last order that has passed.
    pub(crate) fn unchecked_evictions(&self) -> Option<Evictions> {
        let order = self.order.as_ref().filter(|it| matches!(it.state, OrderState::Given | OrderState::Withdrawn))?;
        let is_for_this_order = order.purpose == OrderPurpose::Rollout && self.current() == self.desired;
        let report = if is_for_this_order { self.report.as_ref() } else { None };
        let mut evictions =
            order.earlier_evictions.clone().unwrap_or(Evictions { workloads: BTreeSet::new(), since: order.given_at });
        evictions.workloads.extend(report.iter().flat_map(|it| it.evicted.split_terminator(',')).map(str::to_owned));
        if evictions.workloads.is_empty() { None } else { Some(evictions) }
    }

    /// Set once a change of its override has been called off. Its agent may just have rolled back, and follows no pods
    /// after that, so the node keeps its slot for a time.
    pub(crate) fn settles_until(&self) -> Option<Timestamp> {
        let order =
            self.order.as_ref().filter(|it| it.purpose == OrderPurpose::Override && it.state == OrderState::Given)?;
        let is_called_off = self.has_its_desired_config() && !order.is_spent(self.applied_at());
        if is_called_off { Some(later(order.given_at, SETTLING)) } else { None }
    }

    /// It has made its change, and has passed only once the controller has checked its evicted pods and the policy's
    /// checks.
    pub(crate) fn awaits_the_controller(&self) -> bool {
        self.settles_until().is_some()
            || self.order.as_ref().is_some_and(|order| {
                order.purpose == OrderPurpose::Rollout
                    && matches!(order.state, OrderState::Given | OrderState::Withdrawn)
                    && self.current() == self.desired
                    && (order.has_checks || self.unchecked_evictions().is_some())
            })
    }
}
