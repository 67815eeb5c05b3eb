//! One change by hand, from the look at the host to the last word.

use super::ending::{Ending, Outcome};
use super::terminal::{Plain, Terminal};
use super::{lock_state, publish};
use crate::apply::change::{self, Halt, Request};
use crate::apply::planning::Planned;
use crate::apply::site::Site;
use crate::apply::survey::{self, Survey};
use crate::cli::output::{self, Exit, Format, Output};
use crate::cli::plan_view;
use crate::contract::reason::{Code, NodeState, Reason};
use crate::host::settings_files;
use crate::host::systemd::Systemd;
use crate::plan::Disruption;
use crate::settings::{DrainPolicy, Settings};
use crate::state::lock::Lock;
use crate::state::model::{Origin, Standing};
use crate::state::store::{self, Store};
use crate::state::{self, pause};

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
    pub goal: Standing,
    pub owns_main: bool,
    pub pauses: bool,
}
