//! `openshift`: puts our entries into OpenShift's NodeDisruptionPolicy, or takes them out.

use std::time::Duration;

use agent_api::object::Object;
use agent_api::report::Mode;
use agent_api::text::some_of;
use agent_client::fleet::api;
use agent_config::openshift::policy::{self, GatedFile, OBJECT_NAME, entries_asked, entries_in_effect};
use agent_fleet::member::Member;
use anyhow::{Context as _, bail};
use kube::api::{Patch, PatchParams};
use kube::core::Request;
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use super::credentials::Credentials;
use super::laptop::{FleetReader, NodeSelection};
use super::output::{self, Exit};

/// OpenShift's operator usually takes a second to put a policy into effect.
const PATIENCE: Duration = Duration::from_secs(60);
const MOST_CONFLICTS: u32 = 10;
const POLL: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(subcommand)]
    action: Action,
    /// Show what would change, and write nothing
    #[arg(long, global = true)]
    dry_run: bool,
    #[command(flatten)]
    credentials: Credentials,
}

#[derive(Clone, Copy, PartialEq, clap::Subcommand)]
enum Action {
    /// Check that every node has a gate, and have OpenShift start that in place of a reboot
    Enable,
    /// Have OpenShift reboot for kubelet settings again. Run it before you uninstall the agent
    Disable,
}

pub(super) async fn run(args: Args) -> anyhow::Result<Exit> {
    let cluster = FleetReader::connect(&args.credentials).await?;
    if args.action == Action::Enable {
        read_policy(&cluster).await?;
        if let Some(complaint) = find_nodes_without_gate(&cluster, &args.credentials).await? {
            output::complain(&complaint);
            return Ok(Exit::Refused);
        }
    }
    // It is read again if someone else writes it in between, so that their entry is kept.
    for _ in 0..MOST_CONFLICTS {
        let object = read_policy(&cluster).await?;
        let before = entries_asked(&object.spec);
        let after = match args.action {
            Action::Enable => policy::with_gate(before),
            Action::Disable => Ok(policy::without_gate(before)),
        };
        let after = match after {
            Ok(after) => after,
            Err(file) => {
                output::complain(&format!(
                    "the NodeDisruptionPolicy has someone else's entry for {}, so nothing was changed. Remove it with \
                     `oc edit machineconfiguration {OBJECT_NAME}`, and try again",
                    file.path()
                ));
                return Ok(Exit::Refused);
            }
        };
        if after != before && !args.dry_run && !write(&cluster, &object, &after).await? {
            sleep(POLL).await;
            continue;
        }
        output::print(&describe(before, &after, args.dry_run))?;
        if !args.dry_run {
            await_operator(&cluster, args.action).await?;
        }
        return Ok(Exit::Done);
    }
    bail!("something else keeps changing the MachineConfiguration {OBJECT_NAME}, so nothing was written; try again")
}

async fn read_policy(cluster: &FleetReader) -> anyhow::Result<Object> {
    cluster.disruption_policy().await?.with_context(|| {
        format!(
            "this cluster has no MachineConfiguration {OBJECT_NAME}, so it is not OpenShift 4.17 or later. Check the \
             kubeconfig; other clusters do not need this command"
        )
    })
}

/// The policy holds for every node, and the MCD degrades one that lacks the gate. An older gate would pass
/// reservations without applying them.
async fn find_nodes_without_gate(cluster: &FleetReader, credentials: &Credentials) -> anyhow::Result<Option<String>> {
    // Windows nodes have no MCD.
    let selector = Some("kubernetes.io/os!=windows".to_owned());
    let mut members = cluster.nodes(&NodeSelection { credentials: credentials.clone(), pool: None, selector }).await?;
    cluster.add_reports(&mut members).await?;
    let lack = |member: &Member| match &member.report {
        Ok(report) if report.gated.len() == GatedFile::ALL.len() => None,
        Ok(report) if report.gated.is_empty() => Some("it lacks the gate's unit; install the agent again".to_owned()),
        Ok(_) => Some("its agent is too old; upgrade it".to_owned()),
        Err(unknown) => Some(unknown.to_string()),
    };
    // The MCD does not run on a host that only our agent manages.
    members.retain(|member| member.report.as_ref().map_or(true, |it| it.agent.mode == Mode::Observe));
    let lacking: Vec<_> = members.iter().filter_map(|it| Some(format!("{} ({})", it.name(), lack(it)?))).collect();
    Ok((!lacking.is_empty()).then(|| {
        format!(
            "nothing was changed, because these nodes are not known to have a new enough gate: {}. If the DaemonSet \
             skips nodes, give its namespace the annotation openshift.io/node-selector=\"\"",
            some_of(&lacking, 5)
        )
    }))
}

/// Returns false if the object has changed since it was read.
async fn write(cluster: &FleetReader, object: &Object, entries: &[Value]) -> anyhow::Result<bool> {
    let patch = json!({
        "metadata": {"resourceVersion": object.metadata.resource_version},
        "spec": {"nodeDisruptionPolicy": {"files": entries}},
    });
    let request = Request::new(policy::PATH).patch(OBJECT_NAME, &PatchParams::default(), &Patch::Merge(patch));
    match api::send::<Object>(&cluster.client, request).await {
        Ok(_) => Ok(true),
        Err(error) if error.is_conflict() => Ok(false),
        Err(error) if error.is_denied() => {
            bail!("cannot change the MachineConfiguration {OBJECT_NAME}: {error}; use credentials that may patch it")
        }
        Err(error) => {
            bail!("cannot change the MachineConfiguration {OBJECT_NAME}: {error}; correct that, and try again")
        }
    }
}

fn describe(before: &[Value], after: &[Value], is_dry_run: bool) -> String {
    let line = |file: GatedFile| {
        let verb = match (before.contains(&file.entry()), after.contains(&file.entry())) {
            (false, true) => "added",
            (true, false) => "removed",
            (true, true) => "unchanged",
            (false, false) => "absent",
        };
        format!("{:<9} {}{}\n", verb, file.path(), if is_dry_run { " (dry run)" } else { "" })
    };
    let others = match policy::without_gate(after).len() {
        0 => String::new(),
        1 => "kept      1 other entry\n".to_owned(),
        count => format!("kept      {count} other entries\n"),
    };
    GatedFile::ALL.into_iter().map(line).chain([others]).collect()
}

async fn await_operator(cluster: &FleetReader, action: Action) -> anyhow::Result<()> {
    let is_in_effect = |entries: &[Value]| {
        GatedFile::ALL.iter().all(|file| entries.contains(&file.entry()) == (action == Action::Enable))
    };
    let wait = async {
        while !is_in_effect(entries_in_effect(&read_policy(cluster).await?.status)) {
            sleep(POLL).await;
        }
        anyhow::Ok(())
    };
    timeout(PATIENCE, wait).await.ok().context(
        "the policy is written, but OpenShift has not put it into effect; see `oc get clusteroperator machine-config`",
    )??;
    output::print(match action {
        Action::Enable => "OpenShift now changes these files with no reboot.\n",
        Action::Disable => "OpenShift now reboots for these files.\n",
    })
}
