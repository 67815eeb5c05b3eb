//! What the commands that work on a node have in common.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Context as _;
use tokio::signal::unix::{SignalKind, signal};

use super::ending::{Ending, Outcome};
use super::output::{self, Exit, Format, Output};
use super::plan_view;
use crate::apply::change::{self, Halt, Observer, Request};
use crate::apply::planning::{Planned, briefly};
use crate::apply::report;
use crate::apply::site::Site;
use crate::apply::survey::{self, Survey};
use crate::cluster::own_node;
use crate::cluster::reporting::{self, Gist};
use crate::contract::digest::Digest;
use crate::contract::reason::{Code, NodeState, Reason};
use crate::host::settings_files;
use crate::host::systemd::Systemd;
use crate::kubelet::problem::Problem;
use crate::plan::{Disruption, Plan};
use crate::settings::{DrainPolicy, Settings};
use crate::state::lock::{self, Lock};
use crate::state::model::{Origin, State};
use crate::state::store::{self, Store};
use crate::state::{self, pause};
use crate::telemetry::logging;

#[derive(clap::Args, Clone, Default)]
pub struct ChangeOptions {
    /// Print the plan, and change nothing anywhere
    #[arg(long)]
    pub dry_run: bool,
    /// Let this protected field change; may be repeated
    #[arg(long, value_name = "FIELD")]
    pub allow: Vec<String>,
    /// Go ahead with the pods in place, even where the change needs a drain
    #[arg(long)]
    pub no_drain: bool,
}

pub fn require_root(command: &str) -> anyhow::Result<()> {
    anyhow::ensure!(
        nix::unistd::geteuid().is_root(),
        "`{command}` works on the kubelet's files and credentials, so it needs root on the node. Use sudo, or \
         `kubelet-agent check` to try a file anywhere"
    );
    logging::init_at(log::LevelFilter::Warn)
}

/// Ends a command whose input cannot be read, in the form of a refused plan.
pub fn refuse_unread(problem: Problem, output: Output) -> anyhow::Result<Exit> {
    let plan = Plan::unreadable(Digest::of([]), problem);
    output.show(&Ending::refused(&plan, plan.refusal()), || plan_view::render(&plan))?;
    Ok(Exit::Refused)
}

/// Ends a command that cannot even plan. A host that is not ours to change is a refusal; anything else is a failure.
pub fn give_up(reason: Reason, output: Output) -> anyhow::Result<Exit> {
    if !matches!(reason.code, Code::UnsupportedHost | Code::UnsupportedChange) {
        return Err(reason.into());
    }
    output::complain(&reason.to_string());
    let plan = Plan::unreadable(Digest::of([]), Problem::error("", reason.message.clone()));
    output.show(&Ending::refused(&plan, Some(reason)), String::new)?;
    Ok(Exit::Refused)
}

/// Prints progress. After a signal it cancels a drain, but lets a proof finish: a closed terminal must not cost a node.
pub struct Terminal {
    interrupted: Arc<AtomicBool>,
    paused_at_start: bool,
}

impl Terminal {
    pub fn hold_signals() -> anyhow::Result<Self> {
        let interrupted = Arc::new(AtomicBool::new(false));
        for kind in [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()] {
            let (mut signals, interrupted) = (signal(kind).context("cannot listen for signals")?, interrupted.clone());
            tokio::spawn(async move {
                while signals.recv().await.is_some() {
                    interrupted.store(true, Ordering::Relaxed);
                    output::tell("Stopping as soon as the kubelet is safe.");
                }
            });
        }
        Ok(Self { interrupted, paused_at_start: pause::since().is_some() })
    }
}

impl Observer for Terminal {
    fn progress(&self, reason: Reason) {
        output::tell(&reason.to_string());
    }

    fn cancelled(&self) -> bool {
        self.interrupted.load(Ordering::Relaxed) || (!self.paused_at_start && pause::since().is_some())
    }
}

/// Prints progress, and leaves signals alone.
pub struct Plain;

impl Observer for Plain {
    fn progress(&self, reason: Reason) {
        output::tell(&reason.to_string());
    }

    fn cancelled(&self) -> bool {
        false
    }
}

/// The state, under the host-wide lock.
pub async fn lock_state() -> Result<(Lock, Store), Reason> {
    let waiting = || output::tell("Waiting for another kubelet-agent to finish its change.");
    let lock = tokio::time::timeout(std::time::Duration::from_secs(1), lock::Kind::Change.acquire(|| ())).await;
    let lock = match lock {
        Ok(lock) => lock,
        Err(_) => lock::Kind::Change.acquire(waiting).await,
    };
    let (lock, mut store) = (lock.map_err(store::unusable)?, Store::new(state::FOLDER));
    store.load()?;
    Ok((lock, store))
}

/// Where no daemon runs, the annotations are the commands' to keep true. `failure` is how this command ended.
pub async fn publish(state: &State, failure: Option<&Reason>) {
    if lock::Kind::Daemon.is_held() {
        return;
    }
    let Ok(site) = Site::discover(settings_files::load().unwrap_or_default(), state).await else { return };
    let Some(link) = &site.link else { return };
    let mut report = report::look(&site, &mut state.clone()).await;
    if let Some(reason) = failure {
        (report.state, report.reason) = (reason.code.state(), Some(reason.clone()));
    }
    let publish = async {
        let node = own_node::get(link).await?;
        // What a command did is no answer to a desiredConfig that it did not apply.
        report.observed_config = report.current_config.clone();
        reporting::publish(link, &report, &Gist::on(&node)).await
    };
    if let Err(error) = briefly(publish).await {
        output::tell(&format!("The Node's annotations were not updated: {error}"));
    }
}

/// This host, looked at and ready for a plan. Without the lock, as for a dry run, nothing may be saved.
pub struct Session {
    pub site: Site,
    pub store: Store,
    pub survey: Survey,
    _lock: Option<Lock>,
}

impl Session {
    pub async fn open(options: &ChangeOptions) -> Result<Self, Reason> {
        let mut settings: Settings = settings_files::load()?;
        settings.allow.extend(options.allow.iter().cloned());
        if options.no_drain {
            settings.drain.policy = DrainPolicy::Skip;
        }
        let (lock, mut store) = if options.dry_run {
            let mut store = Store::new(state::FOLDER);
            store.state = store.peek()?;
            (None, store)
        } else {
            let (lock, mut store) = lock_state().await?;
            if let Some(Err(reason)) = change::recover(&mut store, &settings, &Systemd::default(), None, &Plain).await {
                if store.state.transaction.is_some() {
                    return Err(reason);
                }
                output::tell(&format!("An interrupted change was undone first. {reason}"));
            }
            (Some(lock), store)
        };
        let site = Site::discover(settings, &store.state).await?;
        let survey = Survey::take(&site, &mut store.state).await?;
        if let Some(path) = site
            .layout
            .config_file
            .as_ref()
            .filter(|_| survey.disk.inputs.main().is_none() && store.state.baseline.is_none())
        {
            return Err(survey::missing_config_file(path));
        }
        Ok(Self { site, store, survey, _lock: lock })
    }

    /// Makes the change and lifts any cordon. A manual change pauses a managed node, or the daemon would undo it.
    pub async fn carry_out(&mut self, planned: &Planned, change: Intent) -> anyhow::Result<Result<(), Reason>> {
        if let Some(refusal) = &planned.refusal {
            return Ok(Err(refusal.clone()));
        }
        let named_by_node = matches!(&planned.cluster, Some(Ok(seen)) if seen.has_desired_config);
        let pauses = change.pauses && (self.store.state.managed || named_by_node) && pause::since().is_none();
        if pauses && let Err(error) = pause::set() {
            return Ok(Err(store::unusable(error)));
        }
        let terminal = Terminal::hold_signals()?;
        let Intent { origin, goal, owns_main, .. } = change;
        let request = Request { origin, survey: &self.survey, planned, goal, owns_main };
        let outcome =
            change::carry_out(&self.site, &mut self.store, request, &terminal).await.map_err(|halt| match halt {
                Halt::Failed(reason) => reason,
                Halt::LookAgain => Reason::new(
                    Code::DrainFailed,
                    "the drain was interrupted, or the kubelet's files changed during it. Nothing was written",
                ),
            });
        if pauses && outcome.is_err() {
            pause::clear()?;
        }
        if let Some(link) = self.site.link.as_ref().filter(|_| planned.plan.disruption == Disruption::Drain)
            && let Err(error) = change::uncordon(link).await
        {
            output::tell(&format!(
                "The node may still be cordoned ({error}); run `kubelet-agent recover` to lift that."
            ));
        }
        Ok(outcome.and_then(|()| self.store.save()))
    }

    /// Prints the plan, carries it out unless this is a dry run, and prints how that ended.
    pub async fn finish(
        mut self,
        planned: Planned,
        change: Intent,
        options: &ChangeOptions,
        output: Output,
    ) -> anyhow::Result<Exit> {
        if output.format == Format::Text {
            output::print(&plan_view::render(&planned.plan))?;
        }
        let outcome = match &planned.refusal {
            Some(reason) => Err(reason.clone()),
            None if options.dry_run => Ok(()),
            None => self.carry_out(&planned, change).await?,
        };
        let result = match &outcome {
            Err(_) if planned.refusal.is_some() => Outcome::Refused,
            Err(reason) if reason.code.state() == NodeState::Unreconcilable => Outcome::Refused,
            Err(_) => Outcome::Failed,
            Ok(()) if options.dry_run => Outcome::Planned,
            Ok(()) => Outcome::Applied,
        };
        let applied = result == Outcome::Applied;
        if applied || result == Outcome::Failed {
            publish(&self.store.state, outcome.as_ref().err()).await;
        }
        let state = &self.store.state;
        let standing = state.applied().filter(|_| applied);
        let ending = Ending {
            plan: &planned.plan,
            result,
            reason: outcome.as_ref().err().or(state.note.as_ref().filter(|_| applied)).map(ToString::to_string),
            unverified: standing.map(|it| it.unverified.clone()).unwrap_or_default(),
            contradicted: standing.map(|it| it.contradicted.clone()).unwrap_or_default(),
            paused: pause::since().is_some(),
        };
        output.show(&ending, || ending.text())?;
        Ok(result.into())
    }
}

pub struct Intent {
    pub origin: Origin,
    pub goal: state::model::Standing,
    pub owns_main: bool,
    pub pauses: bool,
}
