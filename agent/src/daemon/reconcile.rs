//! The frame of one pass: take the lock, find the kubelet, finish what was interrupted, and report.

use std::path::PathBuf;
use std::time::Duration;

use tokio::time::Instant;

use super::board::{Board, Want};
use super::setback::Setback;
use super::upkeep::Upkeep;
use super::{Options, source};
use crate::apply::change::{self, Halt, Observer as _};
use crate::apply::probation::Officer;
use crate::apply::report;
use crate::apply::site::Site;
use crate::cluster::link::Link;
use crate::contract::reason::{Code, NodeState, Reason};
use crate::contract::report::Report;
use crate::host::identity::{self, Identity};
use crate::host::layout::{self, Layout, owner};
use crate::host::settings_files;
use crate::host::systemd::Systemd;
use crate::settings::Settings;
use crate::state::model::Origin;
use crate::state::store::{self, Store};
use crate::state::{self, lock, pause};

/// For trouble that no watch covers.
pub const RETRY: Duration = Duration::from_secs(10);

pub struct Reconciler<'a> {
    pub options: Options,
    pub board: &'a Board,
    pub systemd: Systemd,
    pub link: Link,
    pub store: Store,
    /// The last that were valid, and the last that was found: we still need to report while either is broken.
    settings: Settings,
    layout: Option<Layout>,
    credential_files: Vec<PathBuf>,
    pub officer: Officer,
    pub setback: Option<Setback>,
    pub upkeep: Upkeep,
    /// When a rollback that could not be finished is tried again, and why it could not.
    pub rollback_owed: Option<(Instant, Reason)>,
    again_at: Option<Instant>,
}

impl<'a> Reconciler<'a> {
    pub async fn new(options: Options, board: &'a Board) -> Self {
        let (systemd, store) = (Systemd::default(), Store::new(state::FOLDER));
        let settings = with_options(settings_files::load().unwrap_or_default(), &options);
        let layout =
            layout::discover(&systemd, &settings, store.peek().unwrap_or_default().remembered_args()).await.ok();
        let Identity { credentials, files } = Identity::find(&settings, layout.as_ref());
        Self {
            options,
            board,
            systemd,
            link: Link::new(credentials),
            store,
            settings,
            layout,
            credential_files: files,
            officer: Officer::default(),
            setback: None,
            upkeep: Upkeep::default(),
            rollback_owed: None,
            again_at: None,
        }
    }

    pub fn units(&self) -> Vec<String> {
        layout::candidate_units(&self.settings)
    }

    pub fn watched_paths(&self) -> Vec<PathBuf> {
        let mut paths = vec![self.store.path(), pause::path(), owner::OPENSHIFT_DAEMON_FOLDER.into()];
        paths.extend(
            settings_files::paths().into_iter().chain(self.credential_files.clone()).chain(self.options.source.clone()),
        );
        match &self.layout {
            Some(layout) => {
                paths.extend([&layout.config_file, &layout.config_dir, &layout.binary].into_iter().flatten().cloned())
            }
            None => paths.extend(identity::USUAL_KUBECONFIGS.map(PathBuf::from)),
        }
        paths
    }

    pub fn again_in(&mut self, pause: Duration) {
        let due = Instant::now() + pause;
        self.again_at = Some(self.again_at.map_or(due, |earlier| earlier.min(due)));
    }

    /// Returns when another is due even if nothing happens.
    pub async fn pass(&mut self) -> Option<Duration> {
        self.again_at = None;
        if let Some(path) = &self.options.source {
            self.board.want.send_replace(source::read_file(path));
        }
        let lock = self.lock().await;
        let want = self.board.want.borrow().clone();
        let outcome = match &lock {
            Ok(_) => self.converge(&want).await,
            Err(reason) => Err(reason.clone().into()),
        };
        let report = match outcome {
            Ok(report) => report,
            // The cordon stays, since the next config may need it too.
            Err(Halt::LookAgain) if !*self.board.stopping.borrow() => return Some(Duration::ZERO),
            Err(Halt::LookAgain) => {
                self.report(Some(Reason::new(Code::Applying, "the agent was stopped, and goes on when it is started")))
            }
            Err(Halt::Failed(reason)) => {
                self.again_in(RETRY);
                self.report(Some(reason))
            }
        };
        self.lift_cordon().await;
        // Until we know what is wanted, the Node's last word stands.
        self.board.post(Report { observed_config: want.name(), ..report }, want != Want::Unknown);
        self.again_at.map(|due| due.saturating_duration_since(Instant::now()))
    }

    async fn lock(&self) -> Result<lock::Lock, Reason> {
        let say_who_has_it = async {
            loop {
                tokio::time::sleep(Duration::from_millis(200)).await;
                if let Some(origin) = self.store.peek().ok().and_then(|state| Some(state.transaction?.change.origin)) {
                    let who = if origin == Origin::Gate { "the gate" } else { "another kubelet-agent command" };
                    let want = self.board.want.borrow().clone();
                    self.progress(&want)
                        .progress(Reason::new(Code::Applying, format!("{who} is changing the kubelet's config")));
                    return std::future::pending().await;
                }
            }
        };
        tokio::select! {
            lock = lock::Kind::Change.acquire(|| ()) => lock.map_err(store::unusable),
            never = say_who_has_it => never,
        }
    }

    async fn converge(&mut self, want: &Want) -> Result<Report, Halt> {
        let settings = settings_files::load().map(|settings| self.settings = with_options(settings, &self.options));
        self.board.listen.send_if_modified(|old| std::mem::replace(old, self.settings.metrics.listen) != *old);
        let loaded = self.store.load();
        let layout = layout::discover(&self.systemd, &self.settings, self.store.state.remembered_args()).await;
        self.layout = layout.clone().ok().or(self.layout.take());
        let Identity { credentials, files } = Identity::find(&self.settings, self.layout.as_ref());
        self.link.set_credentials(credentials);
        self.credential_files = files;
        loaded?;

        self.finish_interrupted(want).await?;
        let layout = layout.map_err(|reason| settings.clone().err().unwrap_or(reason))?;
        let site = Site::new(self.settings.clone(), self.systemd.clone(), layout, Some(self.link.clone()));
        let report = self.decide(&site, want, settings).await;
        match (self.store.save(), report) {
            (Err(reason), Ok(report)) if report.state == NodeState::Done => Err(reason.into()),
            (_, report) => report,
        }
    }

    /// Nothing else may happen while the journal holds a change.
    async fn finish_interrupted(&mut self, want: &Want) -> Result<(), Halt> {
        let owed = self.rollback_owed.take().filter(|_| self.store.state.transaction.is_some());
        if let Some((due, reason)) = owed.clone().filter(|(due, _)| Instant::now() < *due) {
            self.again_in(due - Instant::now());
            self.rollback_owed = owed;
            return Err(reason.into());
        }
        let (mut progress, began) = (self.progress(want), Instant::now());
        progress.quiet = owed.is_some();
        match change::recover(&mut self.store, &self.settings, &self.systemd, Some(&self.link), &progress).await {
            None => return Ok(()),
            Some(Err(reason)) if self.store.state.transaction.is_some() => {
                self.rollback_owed = Some((Instant::now() + RETRY, reason.clone()));
                return Err(reason.into());
            }
            Some(outcome) => {
                self.board.metrics.count_apply(outcome.as_ref().copied(), began.elapsed());
                outcome.unwrap_or_else(|reason| log::warn!("an interrupted change was undone: {reason}"));
            }
        }
        Err(Halt::LookAgain)
    }

    async fn lift_cordon(&mut self) {
        let cordoned = self.board.contact.borrow().node().is_some_and(|node| node.cordoned_by_us());
        if cordoned && let Err(error) = change::uncordon(&self.link).await {
            log::warn!("cannot lift our cordon: {error}. Trying again");
            self.again_in(RETRY);
        }
    }

    pub fn report(&self, reason: Option<Reason>) -> Report {
        report::report(&self.store.state, reason, self.upkeep.overridden.clone())
    }
}

fn with_options(settings: Settings, options: &Options) -> Settings {
    Settings {
        kubeconfig: options.kubeconfig.clone().or(settings.kubeconfig),
        node_name: options.node_name.clone().or(settings.node_name),
        ..settings
    }
}
