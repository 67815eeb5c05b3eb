//! Where OpenShift's daemon owns the file, we only say whether the kubelet runs on the desired config.

use std::path::Path;

use super::reconcile::Reconciler;
use super::setback::Setback;
use crate::apply::planning;
use crate::apply::site::Site;
use crate::apply::survey::Survey;
use crate::contract::digest::Digest;
use crate::contract::reason::{Code, NodeState, Reason};
use crate::contract::report::Report;
use crate::kubelet::effective::same_meaning;
use crate::kubelet::inputs::Inputs;
use crate::machine_config::desired::Desired;

impl Reconciler<'_> {
    pub async fn observe(&mut self, site: &Site, survey: &Survey, content: Option<&Result<Desired, Reason>>) -> Report {
        let desired = match content.cloned().or_else(|| self.store.state.standing.desired().cloned().map(Ok)) {
            Some(Ok(desired)) => desired,
            Some(Err(reason)) => return self.report(Some(reason)),
            None => return self.report(None),
        };
        let has = |inputs: &Inputs| same_meaning(&as_its_owner_writes(&desired, inputs), inputs);
        let (on_disk, loaded) = (has(&survey.disk.inputs), survey.loaded.as_ref().is_some_and(has));
        let standing = self.store.state.standing.clone();
        let stood = standing.desired().is_some_and(|it| it.hash() == desired.hash());

        if on_disk && loaded && survey.healthy {
            let binary = standing
                .applied
                .as_ref()
                .filter(|_| stood)
                .map_or_else(|| site.layout.binary_stamp(), |it| it.binary.clone());
            let state = &mut self.store.state;
            state.standing = standing.with(&desired, None, binary);
            // What the gate said of a config that was withdrawn, or that OpenShift has since applied by a reboot.
            state
                .note
                .take_if(|note| note.code.state() != NodeState::Done && (note.code != Code::ProbationFailed || !stood));
            return self.all_in_place(site, survey, &desired).await;
        }
        if stood && !on_disk && self.store.state.probation.is_none() {
            let what = self.take_note_of_drift(survey, Some(&as_its_owner_writes(&desired, &survey.disk.inputs)));
            let reason =
                Reason::new(Code::Drift, format!("{what}. The file is OpenShift's, so put its bytes back by hand"));
            return Report { state: NodeState::Degraded, ..self.report(Some(reason)) };
        }
        let reason = self.why_not_yet(site, survey, &desired, on_disk).await;
        self.report(Some(reason))
    }

    async fn why_not_yet(&mut self, site: &Site, survey: &Survey, desired: &Desired, on_disk: bool) -> Reason {
        // The gate sees only the file.
        let as_the_gate_saw_it = Digest::of(desired.complete.iter().map(|content| content.bytes()));
        let state = &self.store.state;
        let from_gate = state
            .failure_of(&as_the_gate_saw_it)
            .or(state.note.as_ref().filter(|it| it.code.state() == NodeState::Degraded));
        if let Some(reason) = from_gate.cloned() {
            return reason;
        }
        if let Some(reason) = self.kubelet_trouble(site, survey).await {
            return reason;
        }
        let circumstances = self.circumstances(site, survey, desired);
        let earlier = self.setback.take().filter(|earlier| earlier.circumstances == circumstances);
        let reason = match earlier {
            Some(earlier) => earlier.reason,
            None => {
                planning::plan(site, &self.store.state, survey, desired, false).await.refusal.unwrap_or_else(|| {
                    let step = if on_disk { "restart the kubelet on" } else { "write" };
                    Reason::new(
                        Code::WaitingForOwner,
                        format!("OpenShift's machine-config daemon has yet to {step} this config"),
                    )
                })
            }
        };
        self.setback = Some(Setback::after(None, circumstances, reason.clone(), false));
        reason
    }
}

/// `inputs` with each file of `desired` at its own path, where the kubelet reads that path.
fn as_its_owner_writes(desired: &Desired, inputs: &Inputs) -> Inputs {
    let mut written = inputs.clone();
    if let Some((path, content)) = inputs.config_file.as_ref().zip(desired.complete.as_ref()) {
        written.set(path, Some(content.clone()));
    }
    for (path, content) in &desired.overlays {
        if inputs.config_dir.as_ref().is_some_and(|folder| Path::new(path).starts_with(folder)) {
            written.set(Path::new(path), Some(content.clone()));
        }
    }
    written
}
