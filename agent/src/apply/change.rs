//! From an accepted plan to a finished change, and from an interrupted one to the same.

use std::path::Path;

use super::planning::Planned;
use super::service::HostKubelet;
use super::site::Site;
use super::survey::Survey;
use super::{drain, failpoint, transaction};
use crate::cluster::error::ApiError;
use crate::cluster::link::{Link, briefly};
use crate::cluster::own_node;
use crate::contract::reason::{Code, Reason};
use crate::contract::report::Mode;
use crate::contract::text::some_of;
use crate::host::installation::RECOVER_UNIT;
use crate::host::layout::owner;
use crate::host::snapshot::Snapshot;
use crate::host::systemd::{Job, Systemd};
use crate::host::{files, probes};
use crate::kubelet::effective::Effective;
use crate::kubelet::inputs::Inputs;
use crate::plan::{Disruption, Plan};
use crate::settings::{DrainPolicy, Settings};
use crate::state::history::{History, OwnFiles};
use crate::state::model::{Before, Change, Failure, FileChange, Origin, Phase, Standing};
use crate::state::store::{self, Store};

pub trait Observer {
    /// A reason whose state is `Working`.
    fn progress(&self, reason: Reason);
    /// Asked during a drain. Once a file is written, the change runs to its end.
    fn cancelled(&self) -> bool;
}

#[derive(Debug)]
pub enum Halt {
    Failed(Reason),
    /// What we knew is out of date: the change was called off during its drain, or another step has moved the host.
    LookAgain,
}

impl From<Reason> for Halt {
    fn from(reason: Reason) -> Self {
        Self::Failed(reason)
    }
}

pub struct Request<'a> {
    pub origin: Origin,
    pub survey: &'a Survey,
    pub planned: &'a Planned,
    /// What stands once it has worked.
    pub goal: Standing,
    /// The whole main file is ours, not only some of its fields.
    pub owns_main: bool,
}

/// The caller holds the change lock, and lifts any cordon afterwards.
pub async fn carry_out(
    site: &Site,
    store: &mut Store,
    request: Request<'_>,
    observer: &dyn Observer,
) -> Result<(), Halt> {
    let Request { origin, survey, planned, goal, owns_main } = request;
    let plan = &planned.plan;
    if let Some(reason) = &planned.refusal {
        return Err(reason.clone().into());
    }
    if store.state.transaction.is_some() {
        return Err(Halt::LookAgain);
    }
    let target =
        plan.target.as_ref().ok_or_else(|| Reason::new(Code::InvalidConfig, "the config has no place on this host"))?;
    let restart = plan.disruption != Disruption::None;
    let last_good = store.state.baseline.as_ref().map(|baseline| &baseline.inputs);
    let mut change = Change {
        origin,
        layout: site.layout.clone(),
        files: file_changes(&survey.disk.inputs, &target.inputs, last_good, owns_main, restart),
        restart,
        checkpoints: plan.checkpoints.iter().map(|name| site.layout.root_dir.join(name)).collect(),
        fields: plan.changes.iter().map(|change| change.field.clone()).collect(),
        goal,
        previous: store.state.standing.clone(),
        before: Before::default(),
    };
    if let Some(Ok(seen)) = &planned.cluster {
        (change.before.node, change.before.pods) = (Some(seen.health.clone()), seen.running_pods.clone());
    }
    if change.restart || !change.files.is_empty() {
        let old = Effective::of(survey.loaded.as_ref().unwrap_or(&change.undone(&survey.disk.inputs))).ok();
        check_host(&change, store.folder(), old.as_ref()).await?;
        if plan.disruption == Disruption::Drain && site.settings.drain.policy == DrainPolicy::Evict {
            drain_for(site, survey, &mut change, observer).await?;
            check_host(&change, store.folder(), old.as_ref()).await?;
        }
        if let Some(address) = old.as_ref().and_then(probes::server_address).filter(|_| restart) {
            change.before.served_tls = probes::serves_tls(address).await;
        }
        if origin != Origin::Gate {
            keep_what_is_there(store, &survey.disk.inputs);
        }
        if restart {
            arm_recovery(&site.systemd, origin).await?;
            observer.progress(Reason::new(Code::Applying, format!("restarting the kubelet for {}", summary(plan))));
        }
    }
    Ok(transaction::begin(store, change, summary(plan), &HostKubelet { site, observer }).await?)
}

/// Finishes or undoes a change that a killed process or a reboot left. `None` if there was none.
pub async fn recover(
    store: &mut Store,
    settings: &Settings,
    systemd: &Systemd,
    link: Option<&Link>,
    observer: &dyn Observer,
) -> Option<Result<(), Reason>> {
    let pending = store.state.transaction.clone()?;
    if matches!(pending.phase, Phase::Trying { .. }) {
        observer.progress(Reason::new(Code::Applying, "finishing a change that was interrupted"));
    }
    let site = Site::new(settings.clone(), systemd.clone(), pending.change.layout.clone(), link.cloned());
    Some(transaction::resume(store, pending, &HostKubelet { site: &site, observer }).await)
}

/// Undoes a change that was `Done`.
pub async fn undo(site: &Site, store: &mut Store, change: Change, failure: Failure, observer: &dyn Observer) -> Reason {
    transaction::roll_back(store, change, failure, &HostKubelet { site, observer }).await
}

pub fn summary(plan: &Plan) -> String {
    match plan.changes.as_slice() {
        [] if plan.disruption == Disruption::None => "no change in meaning".to_owned(),
        [] => "a file that it has not loaded".to_owned(),
        changes => some_of(&changes.iter().map(ToString::to_string).collect::<Vec<_>>(), 4),
    }
}

async fn drain_for(site: &Site, survey: &Survey, change: &mut Change, observer: &dyn Observer) -> Result<(), Halt> {
    let link = site.link.as_ref().ok_or_else(|| Reason::new(Code::DrainRefused, "this kubelet is in no cluster"))?;
    let mut expected = survey.disk.inputs.clone();
    if change.origin == Origin::Gate {
        // OpenShift has written the new file already, and a reboot during the drain must not start the kubelet on it.
        for (file, old) in change.files.iter().filter_map(|file| Some((file, file.old.as_ref()?))) {
            files::replace(&file.path, old.bytes()).map_err(store::unusable)?;
            expected.set(&file.path, file.old.clone());
        }
    }
    observer.progress(Reason::new(Code::Draining, "cordoning the node and evicting its pods"));
    drain::drain(link, site.settings.drain.timeout, survey.healthy, observer).await?;
    // What befell the node during the drain is not the config's doing.
    if let Ok(node) = briefly(own_node::get(link)).await {
        change.before.node = Some(node.health);
    }
    if Snapshot::take(&site.layout)?.inputs == expected { Ok(()) } else { Err(Halt::LookAgain) }
}

/// Lifts a cordon of ours. If this fails, the mark on the Node makes the daemon or `recover` try again.
pub async fn uncordon(link: &Link) -> Result<(), ApiError> {
    failpoint("uncordoning");
    crate::cluster::drain::uncordon(link).await
}

async fn check_host(change: &Change, state_folder: &Path, old: Option<&Effective>) -> Result<(), Reason> {
    if change.origin != Origin::Gate && owner::mode() == Mode::Observe {
        return Err(owned_by_openshift());
    }
    let written = change.files.iter().map(|file| files::follow_links(&file.path));
    let needed = written.chain([state_folder.to_owned()]).chain(change.restart.then(|| change.layout.root_dir.clone()));
    if let Some(trouble) = needed.filter_map(|path| probes::disk(&path).err()).next() {
        let message = format!(
            "{trouble}, so nothing was written or restarted. Free space or repair it; the agent then tries again"
        );
        return Err(Reason::new(Code::DiskUnusable, message));
    }
    if let Some(config) = old.filter(|_| change.restart)
        && let Err(trouble) = probes::runtime(config).await
    {
        let message =
            format!("{trouble}. No kubelet could start, so nothing was changed. Repair it; the agent then tries again");
        return Err(Reason::new(Code::RuntimeDown, message));
    }
    Ok(())
}

pub fn owned_by_openshift() -> Reason {
    let message = format!(
        "OpenShift's machine-config daemon owns the kubelet's file here ({} exists), and would degrade the node over \
         a foreign write. Change a KubeletConfig instead",
        owner::OPENSHIFT_DAEMON_FOLDER
    );
    Reason::new(Code::UnsupportedChange, message)
}

/// History is a convenience, so it never holds up a change.
pub fn keep_what_is_there(store: &Store, disk: &Inputs) -> Option<u64> {
    let own = OwnFiles::of(disk);
    if disk.config_file.is_some() && own.main.is_none() {
        return None;
    }
    let kept = History::in_state_folder(store.folder()).keep_found(own, "written by someone else");
    kept.inspect_err(|error| log::warn!("the present config is not in the history: {error}")).ok()
}

/// The recovery unit waits for our lock, so it takes over the moment we die. A daemon that systemd itself restarts has
/// no need of it.
async fn arm_recovery(systemd: &Systemd, origin: Origin) -> Result<(), Reason> {
    let daemon = matches!(origin, Origin::Daemon | Origin::Repair);
    if daemon && std::env::var_os("NOTIFY_SOCKET").is_some() {
        return Ok(());
    }
    let Err(error) = systemd.enqueue(Job::Restart, RECOVER_UNIT).await else { return Ok(()) };
    // Nothing starts a pod again while the kubelet is down, whereas a person can run `recover`.
    if daemon && std::env::var_os("KUBERNETES_SERVICE_HOST").is_some() {
        let message = format!(
            "{error:#}. A pod changes nothing without that unit; unmask it, or delete the pod so that the next one installs it"
        );
        return Err(Reason::new(Code::HostError, message));
    }
    log::warn!("if this process is killed now, run `kubelet-agent recover`: {error:#}");
    Ok(())
}

/// The files to write, and those that a rollback would have to. What is ours goes back to the last good copy, because
/// what is on disk may be the very bytes that fail. What is someone else's goes back to what they wrote.
fn file_changes(
    disk: &Inputs,
    target: &Inputs,
    last_good: Option<&Inputs>,
    owns_main: bool,
    restart: bool,
) -> Vec<FileChange> {
    let last_good =
        last_good.filter(|good| (&good.config_file, &good.config_dir) == (&disk.config_file, &disk.config_dir));
    let change = |path: std::path::PathBuf| {
        let (found, new) = (disk.files.get(&path), target.files.get(&path));
        let merged_already = disk.config_dir.is_none() && found == new;
        let ours = owns_main || merged_already || disk.config_file.as_ref() != Some(&path);
        let old = last_good.filter(|_| ours).map_or(found, |good| good.files.get(&path));
        (found != new || (restart && old != new)).then(|| FileChange { old: old.cloned(), new: new.cloned(), path })
    };
    disk.config_file.clone().into_iter().chain(disk.our_drop_in()).filter_map(change).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn main_file(text: &str) -> Inputs {
        Inputs { config_file: Some("/c".into()), files: [("/c".into(), text.into())].into(), ..Inputs::default() }
    }

    fn old_and_new(disk: &str, target: &str, good: Option<&str>, owns_main: bool) -> Vec<(String, String)> {
        let text = |content: Option<crate::kubelet::content::Content>| {
            String::from_utf8(content.unwrap().bytes().into()).unwrap()
        };
        let changes = file_changes(&main_file(disk), &main_file(target), good.map(main_file).as_ref(), owns_main, true);
        changes.into_iter().map(|change| (text(change.old), text(change.new))).collect()
    }

    #[test]
    fn a_rollback_goes_to_the_last_good_copy_not_to_what_was_copied_in() {
        assert_eq!(old_and_new("new", "new", Some("good"), true), [("good".into(), "new".into())]);
        assert_eq!(old_and_new("junk", "new", Some("good"), true), [("good".into(), "new".into())]);
        assert_eq!(old_and_new("found", "new", None, true), [("found".into(), "new".into())]);
        assert_eq!(old_and_new("new", "new", None, true), []);
    }

    #[test]
    fn a_base_that_an_upgrade_wrote_is_not_rolled_back_with_our_overlay() {
        assert_eq!(old_and_new("upgraded", "merged", Some("older"), false), [("upgraded".into(), "merged".into())]);
    }
}
