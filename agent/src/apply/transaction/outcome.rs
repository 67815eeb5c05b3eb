//! The two ends of a transaction, as they go into the state and the history.

use super::{Direction, Kubelet, files};
use crate::contract::annotations::RETRY;
use crate::contract::reason::{Code, Reason};
use crate::machine_config::desired::Desired;
use crate::state::history::{History, Kind, OwnFiles};
use crate::state::model::{Change, Failure, Fault, Origin, Probation};
use crate::state::store::Store;

pub async fn commit(store: &mut Store, mut change: Change, summary: String, heartbeat: bool, kubelet: &impl Kubelet) {
    let confirmation = kubelet.confirm(&change, Direction::Forward, store.state.baseline.as_ref()).await;
    if let Some(applied) = change.goal.applied.as_mut().filter(|_| change.restart) {
        (applied.unverified, applied.contradicted) = (confirmation.unverified, confirmation.contradicted);
    }
    let state = &mut store.state;
    state.baseline = confirmation.baseline.or(state.baseline.take());
    state.standing = change.goal.clone();
    let touched = change.restart || !change.files.is_empty();
    let hash = |desired: Option<&Desired>| desired.map(Desired::hash);
    let new = hash(change.goal.desired()) != hash(change.previous.desired());
    if touched || (new && change.previous.applied.is_some()) {
        let message = "the API could not be reached, so the proof is the kubelet's own health, without a heartbeat";
        state.note.take_if(|note| change.origin != Origin::Repair || note.code != Code::PodsLost);
        if !heartbeat {
            state.add_note(Reason::new(Code::ProvenWithoutApi, message));
        }
    }
    if change.restart && change.origin != Origin::Repair {
        state.probation = kubelet.probation_start().map(|(boot, began)| Probation {
            change: change.clone(),
            boot,
            began,
            rebooted: false,
        });
    }
    if change.origin != Origin::Repair && (touched || new) {
        record(store, Kind::Applied, &change, summary);
    }
    close(store, &change);
}

pub async fn fail(
    store: &mut Store,
    change: Change,
    failure: Failure,
    restored: Result<bool, Failure>,
    kubelet: &impl Kubelet,
) -> Reason {
    let with_words = async |failure: &Failure| {
        let words = match &failure.invocation {
            Some(invocation) => kubelet.last_words(invocation).await,
            None => None,
        };
        words.map_or_else(|| failure.what.clone(), |words| format!("{}, saying: {words}", failure.what))
    };
    let cause = with_words(&failure).await;
    let second = match &restored {
        Ok(_) => None,
        Err(second) => Some(with_words(second).await),
    };
    let blamed = match (&failure.fault, &restored) {
        (Fault::Config, Ok(_)) => true,
        (Fault::Suspected, Ok(heartbeat)) => *heartbeat,
        (Fault::Host(_), _) | (_, Err(_)) => false,
    };
    let reason = explain(&change, failure.fault.clone(), blamed, &cause, second.as_deref());
    if matches!(restored, Err(Failure { fault: Fault::Host(Code::HostError | Code::DiskUnusable), .. })) {
        // A file is not back, or the kubelet that we stopped is not started. The journal stays, as the rollback is owed.
        return reason;
    }
    if restored.is_ok() {
        let confirmation = kubelet.confirm(&change, Direction::Back, store.state.baseline.as_ref()).await;
        store.state.baseline = confirmation.baseline.or(store.state.baseline.take());
    }
    let held_back = blamed || (second.is_some() && !matches!(failure.fault, Fault::Host(_)));
    let state = &mut store.state;
    let standing = std::mem::replace(&mut state.standing, change.previous.clone());
    // In probation, the same meaning may have arrived since under other bytes.
    let later = standing.desired().filter(|_| standing != change.previous);
    for desired in change.goal.desired().into_iter().chain(later).filter(|_| held_back) {
        state.remember_failure(desired, &reason);
    }
    if later.is_some() {
        (state.probation, state.note) = (None, None);
    }
    if blamed {
        record(store, Kind::Failed, &change, cause);
    }
    close(store, &change);
    reason
}

/// `second` is why the rollback failed, if it did.
fn explain(change: &Change, fault: Fault, blamed: bool, cause: &str, second: Option<&str>) -> Reason {
    let config = change.goal.desired().map_or_else(
        || "the config".to_owned(),
        |desired| desired.name.clone().unwrap_or_else(|| format!("config {}", desired.hash().short())),
    );
    let next = match (blamed, change.origin) {
        (true, _) => format!(
            "Correct the config; these bytes are tried again only after `kubelet-agent resume` or a change of {RETRY}"
        ),
        (false, Origin::Manual) => {
            "That is not held against the config: apply it again once the host is repaired".to_owned()
        }
        (false, _) => "That is not held against the config, which is tried again".to_owned(),
    };
    match (fault, second) {
        (Fault::Host(code @ (Code::RuntimeDown | Code::KubeletDown)), _) | (Fault::Host(code), None) => {
            Reason::new(code, format!("{config} could not be proven: {cause}. The old config is back. {next}"))
        }
        (_, None) => {
            Reason::new(Code::RolledBack, format!("on {config}, {cause}. The old config is back and proven. {next}"))
        }
        (_, Some(second)) => Reason::new(
            Code::RollbackFailed,
            format!(
                "on {config}, {cause}. The agent could not restore a healthy kubelet either: {second}. See `journalctl \
                 -u {}` on the node. The agent goes on by itself once the host is repaired, and still accepts a new config",
                change.layout.unit
            ),
        ),
    }
}

fn record(store: &Store, kind: Kind, change: &Change, summary: String) {
    let Some(mut inputs) = store.state.baseline.as_ref().map(|baseline| baseline.inputs.clone()) else { return };
    change.files.iter().for_each(|file| inputs.set(&file.path, file.new.clone()));
    if let Err(error) =
        History::in_state_folder(store.folder()).add(kind, OwnFiles::of(&inputs), change.goal.clone(), summary)
    {
        log::warn!("this change is missing from the history: {error}");
    }
}

/// The staged files go first: only the journal knows of them.
pub fn close(store: &mut Store, change: &Change) {
    if let Err(error) = files::discard_staged(&change.files) {
        log::warn!("a temporary file is left: {error}");
    }
    store.state.transaction = None;
    store.save_or_log();
}
