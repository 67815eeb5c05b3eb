//! Assesses each new KubeletOverride on its node, and keeps the overrides' statuses. The controller does that, so that
//! whoever asks for one needs no right to read nodes or pods.

use std::time::Duration;

use agent_api::crd::kubelet_override::OverridePhase;
use agent_api::crd::kubelet_report;
use agent_client::collection::Collection;
use agent_client::error::ApiError;
use agent_client::fleet::api::Edit;
use agent_client::fleet::mirror::Mirror;
use agent_client::listing::Listing;
use agent_client::{clock, own_pods};
use agent_fleet::forecast::OverrideRequest;
use agent_fleet::member::{Member, StoredReport};
use agent_rollout::membership;
use agent_rollout::overrides::{NodeOverride, OverridePlan, OverrideStep, PlanVerdict};
use jiff::Timestamp;
use kube::Client;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::jobs::Jobs;
use super::write::Write;

/// Before another try, where the node is unknown.
const PAUSE: Duration = Duration::from_secs(2);

/// The writes that are due. It starts the assessments that are missing.
pub(super) fn follow(client: &Client, mirror: &Mirror, plans: &mut Jobs<OverridePlan>, now: Timestamp) -> Vec<Write> {
    plans.retain(|node| mirror.overrides.get(node).is_some());
    let pools = mirror.active_pools();
    let mut writes = Vec::new();
    for it in mirror.overrides.iter() {
        let (name, node) = (&it.meta.name, mirror.nodes.get(&it.meta.name));
        let pool = match node.map(|node| membership::matching_pools(node, &pools)).as_deref() {
            Some([pool]) => mirror.pools.get(pool),
            _ => None,
        };
        let plan = plans.results.get(name);
        let status = match it.next_step(node, pool, plan, now) {
            OverrideStep::Report(status) => status,
            OverrideStep::Delete => {
                let edit = Edit::DeleteVersion(it.meta.resource_version.clone());
                writes.push(
                    Write::new(Collection::Overrides, name, edit)
                        .log_on_success(format!("the override on {name} is over")),
                );
                continue;
            }
        };
        if status.phase == OverridePhase::Pending {
            let is_again = plan.is_some_and(|plan| plan.uid == it.meta.uid && plan.generation == it.meta.generation);
            plans.start(name, || {
                Some(assess(client.clone(), it, OverrideRequest::new(it, node, &mirror.snapshot()), is_again))
            });
        }
        if status != it.status {
            let patch = json!({"metadata": {"resourceVersion": it.meta.resource_version}, "status": status});
            let mut write = Write::new(Collection::Overrides, name, Edit::PatchStatus(patch));
            if status.phase != it.status.phase {
                write = write.log_on_success(NodeOverride { status, ..it.clone() }.describe());
            }
            writes.push(write);
        }
    }
    writes
}

fn assess(
    client: Client,
    it: &NodeOverride,
    request: Result<OverrideRequest, String>,
    is_again: bool,
) -> impl Future<Output = OverridePlan> + use<> {
    let (name, uid, generation) = (it.meta.name.clone(), it.meta.uid.clone(), it.meta.generation);
    async move {
        if is_again {
            tokio::time::sleep(PAUSE).await;
        }
        let read = async { Ok(request?.assess(read_node(&client, &name).await.map_err(|error| error.to_string())?)) };
        let (verdict, lines) = read.await.unwrap_or_else(|why| (PlanVerdict::Unknown(why), Vec::new()));
        OverridePlan { uid, generation, verdict, lines }
    }
}

async fn read_node(client: &Client, name: &str) -> Result<(Member, Vec<agent_config::plan::Pod>), ApiError> {
    let named = format!("metadata.name={name}");
    let node = list(client, &Collection::Nodes.path(), &named).await?.pop();
    let mut member =
        Member::from_node(node.ok_or_else(|| ApiError::Unreachable("its Node is gone".into()))?, clock::now());
    for report in list::<StoredReport>(client, kubelet_report::PATH, &named).await? {
        member.take_report(&report);
    }
    let pods = list::<own_pods::Pod>(client, own_pods::PATH, &format!("spec.nodeName={name}")).await?;
    Ok((member, pods.iter().filter(|pod| !pod.finished()).map(own_pods::Pod::for_plan).collect()))
}

async fn list<T: DeserializeOwned>(client: &Client, path: &str, fields: &str) -> Result<Vec<T>, ApiError> {
    let mut all = Vec::new();
    Listing { path, labels: "", fields, page_size: 500 }.each_page(client, |page| all.extend(page)).await?;
    Ok(all)
}
