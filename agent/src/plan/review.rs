//! What is wrong with the files that a node has now, as for the kubelet's next start.

use super::facts::{KubeletVerdict, Observed, Running};
use super::planner::plan;
use super::target::target;
use super::{host_checks, waiting_edits};
use crate::contract::reason::Reason;
use crate::kubelet::effective::Effective;
use crate::kubelet::problem::{Problem, Severity};
use crate::kubelet::validate::harm;
use crate::machine_config::desired::Desired;

#[derive(Debug)]
pub(crate) struct Review {
    /// Why a change to these files would be refused.
    pub refusal: Option<Reason>,
    /// These hold on any node.
    pub of_config: Vec<Problem>,
    pub of_host: Vec<Problem>,
}

/// `desired` is what the files on disk come from. `put_back` is an overlay that the guard adds where it is missing.
pub(crate) fn review(desired: &Desired, put_back: Option<&Desired>, mut observed: Observed) -> Review {
    let waiting = match put_back {
        Some(overlay) => waiting_edits::find(overlay, &observed),
        None => waiting_edits::find(&Desired::default(), &Observed { merged: None, ..observed.clone() }),
    };
    let last_good = match &observed.running {
        Running::Loaded(loaded) if waiting.is_some() => loaded.clone(),
        _ => observed.disk.clone(),
    };
    // The planner objects to nothing where it can leave the kubelet running.
    observed.running = Running::Unknown { last_good: Some(last_good) };
    observed.accepted = Some(observed.disk.clone());
    // A binary that cannot be asked matters to a change only.
    if let Some(host) = observed.host.as_mut().filter(|host| matches!(host.verdict, KubeletVerdict::NotAsked(_))) {
        host.verdict = KubeletVerdict::Accepted;
    }
    let here = plan(desired, &observed);
    let refusal = here.refusal();
    let anywhere = plan(desired, &Observed { host: None, cluster: None, ..observed.clone() }).problems;
    let (mut of_config, mut of_host): (Vec<_>, Vec<_>) =
        here.problems.into_iter().partition(|it| anywhere.contains(it));
    of_host.extend(waiting);
    let (anywhere, here) = harm_of(desired, &observed);
    of_config.extend(anywhere);
    let is_new = |problem: &Problem| of_host.iter().chain(&of_config).all(|known| known.field != problem.field);
    let here: Vec<_> = here.into_iter().filter(is_new).collect();
    of_host.extend(here);
    Review { refusal, of_config, of_host }
}

/// As warnings, since it stands: on any node, and on this one. What an overlay's base does is not ours to bring up.
fn harm_of(desired: &Desired, observed: &Observed) -> (Vec<Problem>, Vec<Problem>) {
    let Ok(config) = Effective::of(&observed.disk) else { return Default::default() };
    let base = match desired.complete {
        Some(_) => None,
        None => target(&Desired::default(), &observed.disk, observed.merged.as_ref()).ok(),
    };
    let base = base.and_then(|base| Effective::of(&base.inputs).ok());
    let on_host =
        |config| observed.host.iter().flat_map(move |host| host_checks::harm(&observed.disk, config, host, None));
    let inherited: Vec<_> = base.iter().flat_map(on_host).collect();
    let here = on_host(&config).filter(|problem| !inherited.contains(problem));
    let soften = |problem| Problem { severity: Severity::Warning, ..problem };
    (harm::check(&config, base.as_ref()).into_iter().map(soften).collect(), here.map(soften).collect())
}
