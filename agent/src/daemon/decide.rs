//! What is due on a host that could be surveyed: probation first, then the desired config, then the standing one.

use tokio::time::Instant;

use super::attempt::Attempt;
use super::board::Want;
use super::reconcile::{RETRY, Reconciler};
use crate::apply::change::Halt;
use crate::apply::site::Site;
use crate::apply::survey::Survey;
use crate::apply::{admission, probation};
use crate::contract::annotations;
use crate::contract::reason::{Code, NodeState, Reason};
use crate::contract::report::{Mode, Report};
use crate::contract::text::shorten;
use crate::host::layout::owner;
use crate::host::service::Life;
use crate::machine_config::desired::Desired;
use crate::state::model::{Applied, Origin};
use crate::state::pause;

impl Reconciler<'_> {
    /// Invalid `settings` stop everything but the probation, which goes on with the last valid ones.
    pub async fn decide(&mut self, site: &Site, want: &Want, settings: Result<(), Reason>) -> Result<Report, Halt> {
        self.note_what_operators_asked(want);
        let survey = Survey::take(site, &mut self.store.state).await?;
        self.upkeep.require_config_file(site, &self.store.state, &survey)?;
        self.upkeep.keep_original(&self.store, &survey);

        let (node, progress) =
            (self.board.contact.borrow().node().map(|node| node.health.clone()), self.progress(want));
        if let Some(reason) = self.officer.look(site, &mut self.store, &survey, node, &progress).await {
            log::warn!("probation failed: {reason}");
            return Err(Halt::LookAgain);
        }
        if self.store.state.probation.is_some() {
            self.again_in(probation::TICK.min(site.settings.probation.duration));
        }
        settings?;

        if let Some(since) = pause::since() {
            let message = format!("the agent changes nothing since {since:.0}; run `kubelet-agent resume` on the node");
            let reason = self.kubelet_trouble(site, &survey).await.unwrap_or(Reason::new(Code::Paused, message));
            return Ok(self.hands_off(site, &survey, reason));
        }
        if !self.store.state.managed {
            let reason = match want {
                Want::Unknown => Reason::new(Code::WaitingForApi, "the API has yet to say which config is desired"),
                _ => Reason::new(
                    Code::NoDesiredConfig,
                    "the Node has no desiredConfig, so the kubelet's files are left alone",
                ),
            };
            return Ok(self.hands_off(site, &survey, reason));
        }
        let content = match want {
            Want::Config { content, .. } => Some(&**content),
            Want::Unknown | Want::Nothing => None,
        };
        if owner::mode() == Mode::Observe {
            return Ok(self.observe(site, &survey, content).await);
        }
        let complaint = match content {
            Some(Ok(desired)) => self.follow(site, &survey, desired, want).await?,
            Some(Err(reason)) => Some(reason.clone()),
            None => None,
        };
        if self.store.state.transaction.is_some() {
            self.rollback_owed = complaint.map(|reason| (Instant::now() + RETRY, reason));
            return Err(Halt::LookAgain);
        }
        // Whatever became of the desired config, the standing one is looked after.
        let survey = Survey::take(site, &mut self.store.state).await?;
        let upkept = self.keep_up(site, &survey, want).await?;
        Ok(with_complaint(upkept, complaint))
    }

    fn note_what_operators_asked(&mut self, want: &Want) {
        let state = &mut self.store.state;
        if *want != Want::Unknown {
            state.managed = *want != Want::Nothing;
        }
        let retry =
            self.board.contact.borrow().node().and_then(|node| node.annotation(annotations::RETRY).map(str::to_owned));
        if retry.is_some() && retry != state.retry {
            state.retry = retry;
            state.forgive();
        }
    }

    /// Makes `desired` the standing config, or says why not.
    async fn follow(
        &mut self,
        site: &Site,
        survey: &Survey,
        desired: &Desired,
        want: &Want,
    ) -> Result<Option<Reason>, Halt> {
        let standing = &self.store.state.standing;
        if standing.desired() == Some(desired) {
            self.setback = None;
            return Ok(None);
        }
        if let Err(reason) = admission::admit(desired, &self.store.state, &site.settings) {
            return Ok(Some(reason));
        }
        let same_bytes =
            |it: &&Applied| (&it.desired.complete, &it.desired.overlays) == (&desired.complete, &desired.overlays);
        if let Some(applied) = standing.applied.as_ref().filter(same_bytes) {
            self.store.state.standing = standing.with(desired, standing.merged.clone(), applied.binary.clone());
            return Ok(None);
        }
        if survey.status.life == Life::Stopped {
            return Ok(self.kubelet_trouble(site, survey).await);
        }
        let mut setback = self.setback.take();
        let outcome = self.attempt(site, survey, Attempt { desired, origin: Origin::Daemon, want }, &mut setback).await;
        self.setback = setback;
        if matches!(outcome, Ok(None)) && self.store.state.probation.is_some() {
            self.again_in(probation::TICK.min(site.settings.probation.duration));
        }
        outcome
    }
}

/// Why the desired config is not in effect comes first, but must not hide that the standing one is in trouble too.
fn with_complaint(upkept: Report, complaint: Option<Reason>) -> Report {
    let Some(complaint) = complaint else { return upkept };
    let said_already = |other: &Reason| other.code == complaint.code || complaint.code == Code::RollbackFailed;
    match upkept.reason.as_ref().filter(|other| upkept.state == NodeState::Degraded && !said_already(other)) {
        Some(other) => {
            let both = format!("{}. Also, {other}", shorten(&complaint.message, 600));
            Report { reason: Some(Reason::new(complaint.code, both)), ..upkept }
        }
        None => Report { state: complaint.code.state(), reason: Some(complaint), ..upkept },
    }
}
