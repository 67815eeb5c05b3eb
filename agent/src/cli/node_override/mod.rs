//! `override`: values for one node, on top of its pool's, until a time. The controller assesses and applies them.

mod store;
mod values;

use std::time::Duration;

use agent_api::crd::kubelet_override::{OverridePhase, OverrideSpec};
use agent_api::names::is_dns_subdomain;
use agent_api::object::View as _;
use agent_api::report::rfc3339;
use agent_api::text::inert;
use agent_client::clock;
use agent_client::collection::Collection;
use agent_client::listing::Listing;
use agent_rollout::overrides::{NodeOverride, to_overlay};
use agent_rollout::record::later;
use anyhow::bail;
use jiff::Timestamp;
use serde_json::json;
use tokio::time::{Instant, sleep};

use self::store::{NO_CONTROLLER, OverrideStore};
use self::values::Setting;
use super::credentials::Credentials;
use super::output::{self, Exit, Output};

/// Long enough for a standby to take over.
const CONTROLLER_PATIENCE: Duration = Duration::from_secs(30);
const QUIET_AT_FIRST: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_millis(250);

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    credentials: Credentials,
    #[command(subcommand)]
    verb: Verb,
}

#[derive(clap::Subcommand)]
enum Verb {
    /// Give one node values of its own for a time: show the plan, apply it, and wait for the result
    Set(SetArgs),
    /// List the overrides: which values, who has asked, why, and until when
    List(Output),
    /// End a node's override now, and wait until the node has gone back
    Remove(ChangeArgs),
}

#[derive(clap::Args)]
struct ChangeArgs {
    /// The Node
    #[arg(value_parser = node_name)]
    node: String,
    /// Go ahead even if that evicts pods
    #[arg(long)]
    disrupt_pods: bool,
    /// Give up waiting after this long. The controller goes on
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = super::nodes::timeout)]
    timeout: Duration,
}

#[derive(clap::Args)]
struct SetArgs {
    #[command(flatten)]
    change: ChangeArgs,
    /// Such as logging.verbosity=5 or evictionHard.memory.available=1Gi
    #[arg(required = true, value_name = "FIELD=VALUE", value_parser = values::setting)]
    settings: Vec<Setting>,
    /// How long it lasts, from now. The same values with another time extend it
    #[arg(long = "for", value_name = "DURATION", value_parser = values::lifetime)]
    lifetime: Duration,
    /// Why, for whoever sees the node next
    #[arg(long, value_name = "TEXT", value_parser = values::reason)]
    reason: String,
}

fn node_name(text: &str) -> Result<String, &'static str> {
    if !is_dns_subdomain(text) {
        return Err("that is no name of a Node; `kubelet-agent nodes` lists them");
    }
    Ok(text.to_owned())
}

pub(super) async fn run(Args { credentials, verb }: Args) -> anyhow::Result<Exit> {
    match verb {
        Verb::Set(args) => set(&credentials, args).await,
        Verb::List(output) => list(&credentials, output).await,
        Verb::Remove(args) => {
            remove(OverrideStore { client: credentials.connect().await?, node: args.node.clone() }, args).await
        }
    }
}

async fn set(
    credentials: &Credentials,
    SetArgs { change, settings, lifetime, reason }: SetArgs,
) -> anyhow::Result<Exit> {
    let (overlay, kubelet_config) = match values::combine(&settings).and_then(|it| Ok((to_overlay(&it)?, it))) {
        Ok(values) => values,
        Err(complaint) => {
            output::complain(&complaint);
            return Ok(Exit::Usage);
        }
    };
    let store = OverrideStore { client: credentials.connect().await?, node: change.node.clone() };
    let spec = OverrideSpec {
        kubelet_config,
        until: whole_seconds(later(clock::now(), lifetime)),
        reason,
        requested_by: store.own_name().await?,
        evict_to_apply: change.disrupt_pods,
        evict_to_remove: false,
    };
    let (written, is_new) = match store.get().await? {
        None => (store.create(&spec).await?, true),
        Some(stored) if matches!(stored.status.phase, OverridePhase::Refused | OverridePhase::Failed) => {
            store.delete().await?;
            (store.create(&spec).await?, true)
        }
        Some(stored) if stored.overlay.as_ref() == Ok(&overlay) => (store.patch(&stored, json!(spec)).await?, false),
        Some(stored) => {
            output::complain(&format!(
                "there is an {}. End that first, with `kubelet-agent override remove {}`",
                stored.describe(),
                store.node
            ));
            return Ok(Exit::Refused);
        }
    };
    await_result(&store, &written, is_new, change.timeout).await
}

/// A new override that has touched nothing is taken back if it does not come about.
async fn await_result(
    store: &OverrideStore,
    written: &NodeOverride,
    is_new: bool,
    timeout: Duration,
) -> anyhow::Result<Exit> {
    let (node, began) = (&store.node, Instant::now());
    let (mut progress, mut has_shown_the_plan) = (Progress::default(), !is_new);
    loop {
        let Some(it) = store.get().await?.filter(|it| it.meta.uid == written.meta.uid && it.spec == written.spec)
        else {
            bail!("the override on {node} has ended, or someone has changed it; see `kubelet-agent override list`");
        };
        let (status, is_current) = (&it.status, it.status.observed_generation == it.meta.generation);
        if is_current && !status.plan.is_empty() && !std::mem::replace(&mut has_shown_the_plan, true) {
            output::print(&status.plan.iter().map(|line| inert(line) + "\n").collect::<String>())?;
        }
        let is_late = began.elapsed() >= timeout;
        match status.phase {
            OverridePhase::Pending if began.elapsed() < QUIET_AT_FIRST.min(timeout) => {}
            _ if !is_current && began.elapsed() < QUIET_AT_FIRST.min(timeout) => {}
            _ if !is_current && began.elapsed() < CONTROLLER_PATIENCE.min(timeout) => progress.tell(
                node,
                "no controller has answered yet. If you stop this command, the override stays until `override remove`",
            ),
            _ if !is_current && !is_new => {
                bail!("the new end is stored, but no controller has answered; check that it runs")
            }
            _ if !is_current => {
                store.delete().await?;
                bail!("no controller has answered, so nothing was changed: {NO_CONTROLLER}");
            }
            OverridePhase::Active => {
                output::print(&format!(
                    "{node} runs {} until {}\n",
                    inert(&it.describe_values()),
                    rfc3339(it.spec.until)
                ))?;
                return Ok(Exit::Done);
            }
            OverridePhase::Refused => {
                store.delete().await?;
                output::complain(&format!("nothing was changed on {node}: {}", status.message));
                return Ok(Exit::Refused);
            }
            OverridePhase::Failed => {
                bail!("the override has failed on {node}, and is withdrawn: {}", status.message)
            }
            OverridePhase::Ending => bail!("the override's time ran out before {node} had it; set it again"),
            OverridePhase::Pending if is_late => {
                store.delete().await?;
                bail!("timed out, and nothing was changed on {node}: {}", status.message);
            }
            OverridePhase::Applying if is_late => bail!(
                "timed out: {}. The override is applied when it can be; `kubelet-agent override remove {node}` takes it back",
                status.message
            ),
            OverridePhase::Pending | OverridePhase::Applying => progress.tell(node, &status.message),
        }
        sleep(POLL).await;
    }
}

async fn remove(store: OverrideStore, ChangeArgs { node, disrupt_pods, timeout }: ChangeArgs) -> anyhow::Result<Exit> {
    let Some(stored) = store.get().await? else {
        bail!("{node} has no override; `kubelet-agent override list` lists them");
    };
    // The controller's clock may be behind this one.
    let until = stored.spec.until.min(stored.meta.created());
    let ended = json!({"until": until, "evictToRemove": disrupt_pods, "requestedBy": store.own_name().await?});
    let (written, began, mut progress) = (store.patch(&stored, ended).await?, Instant::now(), Progress::default());
    while let Some(it) = store.get().await?.filter(|it| it.meta.uid == written.meta.uid) {
        let message = match it.status.observed_generation >= written.meta.generation {
            true => &it.status.message,
            false => "no controller has answered",
        };
        if began.elapsed() >= timeout || !disrupt_pods && message.contains("--disrupt-pods") {
            bail!("the override has ended, but {node} has yet to go back: {message}");
        }
        if it.status.phase == OverridePhase::Ending {
            progress.tell(&node, message);
        }
        sleep(POLL).await;
    }
    output::print(&format!("{node} runs its pool's values\n"))?;
    Ok(Exit::Done)
}

async fn list(credentials: &Credentials, output: Output) -> anyhow::Result<Exit> {
    let (client, mut all) = (credentials.connect().await?, Vec::new());
    let listing = Listing { path: &Collection::Overrides.path(), labels: "", fields: "", page_size: 500 };
    let listed = listing.each_page(&client, |page| all.extend(page.into_iter().map(NodeOverride::from_object))).await;
    listed.map_err(|error| store::explain("list", &error))?;
    let row = |it: &NodeOverride| {
        let OverrideSpec { until, reason, requested_by, .. } = &it.spec;
        vec![
            it.meta.name.clone(),
            format!("{:?}", it.status.phase),
            it.describe_values(),
            rfc3339(*until),
            requested_by.clone(),
            reason.clone(),
        ]
    };
    let text = || {
        let heading = ["NODE", "PHASE", "VALUES", "UNTIL", "BY", "REASON"].map(String::from).to_vec();
        let note = |it: &NodeOverride| {
            let message = match it.status.phase {
                OverridePhase::Active if it.has_ended(clock::now()) => {
                    "its time is over, but no controller has ended it yet"
                }
                _ if it.status.message.is_empty() => return None,
                _ => &it.status.message,
            };
            Some(format!("\n{}\n", inert(&format!("{}: {message}", it.meta.name))))
        };
        let notes: String = all.iter().filter_map(note).collect();
        match all.is_empty() {
            true => "No node has an override\n".to_owned(),
            false => output::table(&[heading].into_iter().chain(all.iter().map(row)).collect::<Vec<_>>()) + &notes,
        }
    };
    output.show(&json!({"overrides": all.iter().map(NodeOverride::to_record).collect::<Vec<_>>()}), text)?;
    Ok(Exit::Done)
}

fn whole_seconds(time: Timestamp) -> Timestamp {
    Timestamp::from_second(time.as_second()).unwrap_or(time)
}

/// Says each thing once.
#[derive(Default)]
struct Progress(String);

impl Progress {
    fn tell(&mut self, node: &str, message: &str) {
        if self.0 != message {
            output::tell(&format!("{node}: {message}"));
            message.clone_into(&mut self.0);
        }
    }
}
