//! One attempt by the daemon to change the kubelet's config.

use std::cell::Cell;
use std::path::PathBuf;

use tokio::time::Instant;

use super::board::{Board, Want};
use super::reconcile::Reconciler;
use super::setback::{Circumstances, Setback};
use super::source;
use crate::apply::change::{self, Halt, Observer, Request};
use crate::apply::planning;
use crate::apply::site::Site;
use crate::apply::survey::Survey;
use crate::cluster::drain;
use crate::contract::reason::{Code, NodeState, Reason};
use crate::contract::report::Report;
use crate::machine_config::desired::Desired;
use crate::plan::Disruption;
use crate::state::model::Origin;
use crate::state::pause;

#[derive(Clone, Copy)]
pub struct Attempt<'a> {
    pub desired: &'a Desired,
    pub origin: Origin,
    pub want: &'a Want,
}

/// Tells the Node of a change as it goes, and says when a drain has lost its purpose.
pub struct Progress<'a> {
    board: &'a Board,
    want: &'a Want,
    source: Option<PathBuf>,
    report: Report,
    /// It is another try at a rollback whose failure is on the Node already.
    pub quiet: bool,
    /// The kubelet has been restarted.
    pub touched: Cell<bool>,
}

impl Observer for Progress<'_> {
    fn progress(&self, reason: Reason) {
        if self.quiet {
            return;
        }
        self.touched.set(self.touched.get() || reason.code != Code::Draining);
        if reason.code == Code::RollingBack {
            self.board.metrics.count_rollback();
        }
        let report = Report { state: NodeState::Working, reason: Some(reason), ..self.report.clone() };
        self.board.post(report, true);
    }

    fn cancelled(&self) -> bool {
        let want = self.source.as_deref().map_or_else(|| self.board.want.borrow().clone(), source::read_file);
        let superseded = want != *self.want && want != Want::Unknown;
        superseded || *self.board.stopping.borrow() || pause::since().is_some()
    }
}

impl<'a> Reconciler<'a> {
    pub fn circumstances(&self, site: &Site, survey: &Survey, desired: &Desired) -> Circumstances {
        Circumstances {
            desired: desired.clone(),
            settings: site.settings.clone(),
            disk: survey.disk.inputs.clone(),
            binary: site.layout.binary_stamp(),
            healthy: survey.healthy,
            retries: self.store.state.retries,
        }
    }

    /// The reason of a setback that still holds.
    pub fn held_back(&mut self, setback: Option<&Setback>, circumstances: &Circumstances) -> Option<Reason> {
        let setback = setback.filter(|setback| setback.holds(circumstances))?;
        self.again_in(setback.retry_at.saturating_duration_since(Instant::now()));
        Some(setback.reason.clone())
    }

    /// Plans and makes one change, unless `setback` says that it would only fail again. `None` is success.
    pub async fn attempt(
        &mut self,
        site: &Site,
        survey: &Survey,
        attempt: Attempt<'_>,
        setback: &mut Option<Setback>,
    ) -> Result<Option<Reason>, Halt> {
        let circumstances = self.circumstances(site, survey, attempt.desired);
        if let Some(reason) = self.held_back(setback.as_ref(), &circumstances) {
            return Ok(Some(reason));
        }
        let earlier = setback.as_ref().filter(|it| it.circumstances == circumstances).map(|it| it.reason.clone());
        let (progress, began) = (self.progress(attempt.want), Instant::now());
        let outcome = match earlier.clone().filter(|reason| reason.code == Code::DrainFailed) {
            // Draining again would evict the pods that have come back, for nothing.
            Some(reason) if !drain::unblocked(&self.link, survey.healthy).await => Err(reason),
            _ => match self.change(site, survey, &attempt, &progress).await {
                Ok(()) => Ok(()),
                Err(Halt::Failed(reason)) => Err(reason),
                Err(Halt::LookAgain) => return Err(Halt::LookAgain),
            },
        };
        if outcome.as_ref().err() != earlier.as_ref() || outcome.is_ok() {
            self.board.metrics.count_apply(outcome.as_ref().copied(), began.elapsed());
        }
        let marked_bad = self.store.state.bad_hashes().contains(&attempt.desired.hash());
        let unmarked = outcome.clone().err().filter(|_| !marked_bad);
        *setback = unmarked
            .map(|reason| Setback::after(setback.take(), circumstances.clone(), reason, progress.touched.get()));
        self.held_back(setback.as_ref(), &circumstances);
        Ok(outcome.err())
    }

    async fn change(
        &mut self,
        site: &Site,
        survey: &Survey,
        attempt: &Attempt<'_>,
        progress: &Progress<'_>,
    ) -> Result<(), Halt> {
        let Attempt { desired, origin, .. } = *attempt;
        let state = &self.store.state;
        let planned = planning::plan(site, state, survey, desired, origin == Origin::Repair).await;
        // A rollback cannot revive a pod, so a config from the API waits for the API to say which pods there are.
        if let Some(Err(error)) = &planned.cluster
            && matches!(planned.plan.disruption, Disruption::Restart | Disruption::Drain)
            && origin == Origin::Daemon
            && self.options.source.is_none()
        {
            let message =
                format!("cannot check that this node's pods fit the new config: {error}. The agent tries again");
            return Err(Reason::new(Code::ConfigUnreadable, message).into());
        }
        let merged = planned.plan.target.as_ref().and_then(|target| target.merged.clone());
        let goal = match state.standing.applied.as_ref().filter(|_| origin == Origin::Repair) {
            Some(applied) => {
                state.standing.with(&applied.desired, merged.or(state.standing.merged.clone()), applied.binary.clone())
            }
            None => state.standing.with(desired, merged, site.layout.binary_stamp()),
        };
        let request = Request { origin, survey, planned: &planned, goal, owns_main: desired.complete.is_some() };
        change::carry_out(site, &mut self.store, request, progress).await?;
        for problem in planned.plan.problems.iter().filter(|_| origin == Origin::Daemon) {
            log::info!("note on the config: {problem}");
        }
        Ok(())
    }

    pub fn progress<'b>(&self, want: &'b Want) -> Progress<'b>
    where
        'a: 'b,
    {
        let report = Report { observed_config: want.name(), ..self.report(None) };
        Progress {
            board: self.board,
            want,
            source: self.options.source.clone(),
            report,
            quiet: false,
            touched: Cell::new(false),
        }
    }
}
