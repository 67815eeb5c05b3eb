//! `export`: what the nodes run, as a KubeletConfig for each pool.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use agent_api::crd::pool::{self, WORKER};
use agent_api::crd::{API_VERSION, kubelet_config};
use agent_api::object::View as _;
use agent_api::text::{shorten, some_of};
use agent_client::collection::Collection;
use agent_config::kubelet::value::{quote, show};
use agent_fleet::export::{Export, LeftOut, export};
use agent_fleet::member::Member;
use agent_rollout::membership;
use agent_rollout::pool::Pool;
use anyhow::{Context as _, bail};
use serde_json::{Value, json};

use super::credentials::Credentials;
use super::laptop::{FleetReader, NodeSelection, count_nodes, some_names};
use super::output::{self, Exit};
use super::yaml::{comments, document};

const MOST_VALUES: usize = 5;

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    credentials: Credentials,
    /// Only this pool
    #[arg(long, value_name = "NAME")]
    pool: Option<String>,
}

pub(super) async fn run(Args { credentials, pool }: Args) -> anyhow::Result<Exit> {
    let cluster = FleetReader::connect(&credentials).await?;
    let mut pools: Vec<_> = cluster.objects(Collection::Pools).await?.into_iter().map(Pool::from_object).collect();
    pools.retain(|it| !it.meta.is_deleting());
    let members = cluster.members(&NodeSelection { credentials, pool: pool.clone(), selector: None }).await?;
    let overrides = cluster.overrides(&members).await?;
    let has_pools = !pools.is_empty();
    if !has_pools {
        pools.push(Pool::from_object(
            serde_json::from_value(pool::default_pool()).context("cannot make the default pool")?,
        ));
    }
    let pools: Vec<&Pool> = pools.iter().collect();
    let mut by_pool: BTreeMap<Option<&str>, Vec<&Member>> = BTreeMap::new();
    for member in &members {
        let claimants = membership::matching_pools(&member.for_rollout, &pools);
        by_pool.entry(if let [only] = claimants[..] { Some(only) } else { None }).or_default().push(member);
    }
    let mut lines =
        vec!["What the nodes run. `kubelet-agent plan -f FILE` shows that applying it changes none.".to_owned()];
    if !has_pools {
        lines.push(format!("The cluster has no pool yet, so this is for the default pool, {WORKER}."));
    }
    if let Some(outside) = by_pool.remove(&None) {
        let names: Vec<_> = outside.iter().map(|it| it.name()).collect();
        lines.push(format!("Left out, since they are in no pool or in several: {}", some_names(&names)));
    }
    let hides_unknown_fields = |member: &&Member| {
        member
            .for_rollout
            .current_override()
            .is_some_and(|id| !overrides.iter().any(|it| it.meta.name == member.name() && it.id == id))
    };
    let describe = |member: &Member| format!("{} (it has yet to give up an override)", member.name());
    let mut unknown: Vec<_> = members.iter().filter(hides_unknown_fields).map(describe).collect();
    let mut documents = Vec::new();
    for it in &pools {
        let Some(members) = by_pool.get(&Some(it.name())) else { continue };
        let export = export(members, &overrides);
        unknown.extend(export.unknown.iter().map(|it| format!("{} ({})", it.node, it.reason)));
        documents.push(render(it, &pools, &export));
    }
    // A value that the known nodes share may be wrong for another.
    if !unknown.is_empty() {
        bail!("nothing is exported, since these nodes are unknown: {}", some_of(&unknown, 5));
    }
    output::print(&(comments(&lines) + &documents.join("---\n")))?;
    Ok(Exit::Done)
}

fn render(pool: &Pool, pools: &[&Pool], export: &Export) -> String {
    let name = pool.name();
    let mut lines = vec![
        String::new(),
        format!("The pool {name}: what is the same on its {}, and is no default.", count_nodes(export.nodes)),
    ];
    if !export.left_out.is_empty() {
        lines.push("Left out:".to_owned());
    }
    lines.extend(export.left_out.iter().map(|(field, why)| format!("  {}: {}", quote(field), explain(field, why))));
    let selects_only_it = |labels: &BTreeMap<&String, &String>| {
        let has_them = |other: &&&Pool| labels.iter().all(|(key, value)| other.meta.labels.get(*key) == Some(value));
        !labels.is_empty() && pools.iter().filter(has_them).count() == 1
    };
    let own_label =
        pool.meta.labels.iter().filter(|(key, _)| key.ends_with(&format!(".openshift.io/{name}"))).collect();
    let Some(labels) = [own_label, pool.meta.labels.iter().collect()].into_iter().find(selects_only_it) else {
        lines.push(
            "No KubeletConfig can select this pool alone. Give it a label of its own, and export it again.".to_owned(),
        );
        return comments(&lines);
    };
    if export.values.is_empty() {
        lines.push("There is nothing to export.".to_owned());
        return comments(&lines);
    }
    let object = json!({
        "apiVersion": API_VERSION,
        "kind": kubelet_config::KIND,
        "metadata": {"name": format!("00-{name}-exported")},
        "spec": {"machineConfigPoolSelector": {"matchLabels": labels}, "kubeletConfig": Value::from(export.values.clone())},
    });
    comments(&lines) + &document(&object)
}

fn explain(field: &str, why: &LeftOut) -> String {
    match why {
        LeftOut::Differs(spread) => {
            let mut by_value: BTreeMap<String, Vec<&String>> = BTreeMap::new();
            for group in &spread.values {
                by_value.entry(shorten(&show(field, group.value.as_ref()), 60)).or_default().extend(&group.nodes);
            }
            let mut groups = Vec::from_iter(by_value);
            groups.sort_by_key(|(_, nodes)| Reverse(nodes.len()));
            let describe = |(value, mut nodes): (String, Vec<&String>)| {
                nodes.sort_unstable();
                format!("{value} on {}", some_of(&nodes, 2))
            };
            let more = if groups.len() > MOST_VALUES { "; and more" } else { "" };
            groups.into_iter().take(MOST_VALUES).map(describe).collect::<Vec<_>>().join("; ") + more
        }
        LeftOut::OfTheMachine => "it belongs to the machine or its image".to_owned(),
        LeftOut::Secret => "it holds a secret".to_owned(),
        LeftOut::Formula => "a formula works it out for each node; keep the KubeletConfig that has that".to_owned(),
        LeftOut::InAnOverride(node) => format!("an override hides its value on {node}"),
        LeftOut::Refused(why) => format!("a KubeletConfig may not have this value: {why}"),
        LeftOut::Unsafe { node, why } => format!("on {node}, {why}"),
    }
}
