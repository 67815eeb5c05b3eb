//! Reads the nodes, their reports and what else a command needs, and names a permission that is missing.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use agent_api::crd::kubelet_report;
use agent_api::names::is_dns_subdomain;
use agent_api::object::{Object, View as _};
use agent_api::text::some_of;
use agent_client::budgets::{self, Budget};
use agent_client::collection::Collection;
use agent_client::error::ApiError;
use agent_client::listing::{Listing, Pages};
use agent_client::own_pods;
use agent_config::openshift::policy::{self, entries_in_effect, find_gated};
use agent_config::plan::Pod;
use agent_fleet::forecast::Sources;
use agent_fleet::member::{Member, StoredReport, UnknownReason};
use agent_rollout::membership;
use agent_rollout::overrides::NodeOverride;
use agent_rollout::pool::Pool;
use anyhow::{anyhow, bail, ensure};
use kube::Client;
use serde::de::DeserializeOwned;

use super::progress::Progress;
use crate::cli::credentials::Credentials;

const NOT_ENDED: &str = "status.phase!=Succeeded,status.phase!=Failed";
const PAGE: u32 = 250;
const PAGES_AHEAD: usize = 2;
const REPORT_PAGES_AHEAD: usize = 8;
/// Up to this many nodes are asked for one by one.
pub(crate) const FEW: usize = 20;
/// A report follows its Node's annotations by a moment, so a stale one gets these further looks.
const SECOND_LOOKS: [Duration; 2] = [Duration::from_millis(400), Duration::from_millis(1500)];

/// The options that say which nodes a command answers for.
#[derive(clap::Args)]
pub(crate) struct NodeSelection {
    #[command(flatten)]
    pub credentials: Credentials,
    /// Only the nodes of this pool
    #[arg(long, value_name = "NAME")]
    pub pool: Option<String>,
    /// Only the nodes with these labels, as in kubectl
    #[arg(short = 'l', long, value_name = "SELECTOR")]
    pub selector: Option<String>,
}

/// Reads a fleet from the API server, and shows progress.
pub(crate) struct FleetReader {
    pub client: Client,
    pub progress: Progress,
    /// The list of all reports, if that has begun already. It takes the server longer than the Nodes.
    all_reports: Cell<Option<Pages<StoredReport>>>,
}

impl NodeSelection {
    pub(crate) fn is_whole_cluster(&self) -> bool {
        self.pool.is_none() && self.selector.is_none()
    }
}

impl FleetReader {
    pub(crate) async fn connect(credentials: &Credentials) -> anyhow::Result<Self> {
        Ok(Self { client: credentials.connect().await?, progress: Progress::start(), all_reports: Cell::default() })
    }

    /// The nodes in `scope`, in name order, each with its pool and its report.
    pub(crate) async fn fleet(scope: &NodeSelection) -> anyhow::Result<Vec<Member>> {
        Self::connect(&scope.credentials).await?.members(scope).await
    }

    pub(crate) async fn members(&self, scope: &NodeSelection) -> anyhow::Result<Vec<Member>> {
        let (mut members, pools) = tokio::try_join!(self.nodes(scope), self.objects(Collection::Pools))?;
        let pools: Vec<_> = pools.into_iter().map(Pool::from_object).collect();
        let pools: Vec<_> = pools.iter().filter(|pool| !pool.meta.is_deleting()).collect();
        for member in &mut members {
            if let [pool] = membership::matching_pools(&member.for_rollout, &pools)[..] {
                member.pool = Some(pool.to_owned());
            }
        }
        if let Some(name) = &scope.pool {
            require_pool(name, &pools)?;
            members.retain(|member| member.pool.as_ref() == Some(name));
            ensure!(!members.is_empty(), "none of the nodes is in the pool {name}; `kubelet-agent nodes` shows theirs");
        }
        self.add_reports(&mut members).await?;
        Ok(members)
    }

    /// Those that `members` run. The list is asked for only if there are any.
    pub(crate) async fn overrides(&self, members: &[Member]) -> anyhow::Result<Vec<NodeOverride>> {
        let names = members.iter().filter(|it| it.for_rollout.current_override().is_some()).map(Member::name);
        let names: BTreeSet<_> = names.collect();
        let objects = if names.is_empty() { Vec::new() } else { self.objects(Collection::Overrides).await? };
        Ok(objects.into_iter().filter(|it| names.contains(&*it.metadata.name)).map(NodeOverride::from_object).collect())
    }

    /// These nodes, in this order, each with its report.
    pub(crate) async fn named(&self, names: &[&str]) -> anyhow::Result<Vec<Member>> {
        let mut members = Vec::new();
        for name in names {
            let found = if is_dns_subdomain(name) { self.node(name).await? } else { None };
            members.push(found.ok_or_else(|| anyhow!("there is no node {name}; `kubelet-agent nodes` lists them"))?);
        }
        self.add_reports(&mut members).await?;
        Ok(members)
    }

    /// Those that the scope's labels select. Their reports come with [`Self::add_reports`].
    pub(crate) async fn nodes(&self, scope: &NodeSelection) -> anyhow::Result<Vec<Member>> {
        if scope.is_whole_cluster() {
            self.all_reports.set(Some(reports_where("").start(&self.client, REPORT_PAGES_AHEAD)));
        }
        let labels = scope.selector.as_deref().unwrap_or_default();
        let members = self.nodes_where(labels, "").await?;
        match &scope.selector {
            _ if !members.is_empty() => Ok(members),
            Some(selector) => {
                bail!("no node has the labels {selector}; `kubectl get nodes --show-labels` shows theirs")
            }
            None => bail!("the cluster has no nodes; check that the kubeconfig is for the right one"),
        }
    }

    async fn node(&self, name: &str) -> anyhow::Result<Option<Member>> {
        Ok(self.nodes_where("", &format!("metadata.name={name}")).await?.pop())
    }

    async fn nodes_where(&self, labels: &str, fields: &str) -> anyhow::Result<Vec<Member>> {
        let mut members = Vec::new();
        let listing = Listing { path: &Collection::Nodes.path(), labels, fields, page_size: PAGE };
        let listed = self
            .list(&listing, "nodes read", |node| members.push(Member::from_node(node, agent_client::clock::now())))
            .await;
        listed.map_err(|error| cannot_list("nodes", &error))?;
        members.sort_by(|a, b| a.name().cmp(b.name()));
        Ok(members)
    }

    /// The objects that pools are rendered from.
    pub(crate) async fn sources(&self) -> anyhow::Result<Sources> {
        let (pools, machine_configs, kubelet_configs) = tokio::try_join!(
            self.objects(Collection::Pools),
            self.objects(Collection::MachineConfigs),
            self.objects(Collection::KubeletConfigs),
        )?;
        // Under OpenShift's controller there are none, and a reader needs no right to them.
        let has_rollouts = pools.iter().any(|pool| Pool::from_object(pool.clone()).is_ours());
        let (pool_rollouts, policies, overrides) = match has_rollouts {
            true => tokio::try_join!(
                self.objects(Collection::PoolRollouts),
                self.objects(Collection::RolloutPolicies),
                self.objects(Collection::Overrides)
            )?,
            false => Default::default(),
        };
        let mut gated = BTreeSet::new();
        if !has_rollouts && !pools.is_empty() {
            gated.extend(
                self.disruption_policy().await?.iter().flat_map(|it| find_gated(entries_in_effect(&it.status))),
            );
        }
        Ok(Sources {
            pools,
            machine_configs,
            kubelet_configs,
            policies,
            pool_rollouts,
            overrides,
            read_at: agent_client::clock::now(),
            gated,
        })
    }

    /// The MachineConfiguration with OpenShift's NodeDisruptionPolicy, if the cluster has one.
    pub(crate) async fn disruption_policy(&self) -> anyhow::Result<Option<Object>> {
        let objects = self.objects_at(policy::PATH, policy::PLURAL).await?;
        Ok(objects.into_iter().find(|object| object.metadata.name == policy::OBJECT_NAME))
    }

    /// None where their CRD is not installed.
    pub(crate) async fn objects(&self, collection: Collection) -> anyhow::Result<Vec<Object>> {
        self.objects_at(&collection.path(), collection.plural()).await
    }

    async fn objects_at(&self, path: &str, plural: &str) -> anyhow::Result<Vec<Object>> {
        let mut objects = Vec::new();
        let listing = Listing { path, labels: "", fields: "", page_size: 50 };
        match listing.each_page(&self.client, |page| objects.extend(page)).await {
            Err(error) if !error.is_absent() => Err(cannot_list(plural, &error)),
            _ => Ok(objects),
        }
    }

    /// The pods that have not ended, by node, each with what its PodDisruptionBudget would say of an eviction.
    /// Without `nodes`, those of all.
    pub(crate) async fn pods(&self, nodes: Option<BTreeSet<String>>) -> anyhow::Result<BTreeMap<String, Vec<Pod>>> {
        let selectors = match &nodes {
            Some(nodes) if nodes.len() <= FEW => {
                nodes.iter().map(|node| format!("spec.nodeName={node},{NOT_ENDED}")).collect()
            }
            _ => vec![NOT_ENDED.to_owned()],
        };
        let mut budgets: BTreeMap<String, Vec<Budget>> = BTreeMap::new();
        let listing = Listing { path: budgets::PATH, labels: "", fields: "", page_size: PAGE };
        let take = |budget: Budget| budgets.entry(budget.metadata.namespace.clone()).or_default().push(budget);
        self.list(&listing, "budgets read", take).await.map_err(|error| cannot_list(budgets::PLURAL, &error))?;
        let mut by_node: BTreeMap<String, Vec<Pod>> = BTreeMap::new();
        for fields in &selectors {
            let take = |pod: own_pods::Pod| {
                if nodes.as_ref().is_none_or(|nodes| nodes.contains(pod.node())) {
                    let pods = by_node.entry(pod.node().to_owned()).or_default();
                    let budgets = budgets.get(&pod.metadata.namespace).map_or(&[][..], Vec::as_slice);
                    pods.push(Pod { eviction_refusal: budgets::forecast_refusal(&pod, budgets), ..pod.for_plan() });
                }
            };
            let listing = Listing { path: own_pods::PATH, labels: "", fields, page_size: PAGE };
            let pages = listing.start_as_protobuf(&self.client, PAGES_AHEAD);
            self.read(pages, "pods read", take).await.map_err(|error| cannot_list("pods", &error))?;
        }
        Ok(by_node)
    }

    pub(crate) async fn add_reports(&self, members: &mut [Member]) -> anyhow::Result<()> {
        self.take_reports(members).await?;
        for pause in SECOND_LOOKS {
            let lags = |it: &&mut Member| matches!(it.report, Err(UnknownReason::Stale(_) | UnknownReason::Missing));
            let lagging: Vec<_> = members.iter_mut().filter(lags).collect();
            if !(1..=FEW).contains(&lagging.len()) {
                break;
            }
            tokio::time::sleep(pause).await;
            for member in lagging {
                if let Some(fresh) = self.node(member.name()).await? {
                    let pool = member.pool.take();
                    *member = fresh;
                    member.pool = pool;
                    self.take_reports(std::slice::from_mut(member)).await?;
                }
            }
        }
        Ok(())
    }

    async fn take_reports(&self, members: &mut [Member]) -> anyhow::Result<()> {
        let start = |fields: &str| reports_where(fields).start(&self.client, 1);
        let lists = match self.all_reports.take() {
            Some(all) => vec![all],
            None if members.len() <= FEW => {
                members.iter().map(|it| start(&format!("metadata.name={}", it.name()))).collect()
            }
            None => vec![start("")],
        };
        let mut by_name: BTreeMap<_, _> = members.iter_mut().map(|it| (it.name().to_owned(), it)).collect();
        for pages in lists {
            let take = |stored: StoredReport| {
                if let Some(member) = by_name.get_mut(&stored.metadata.name) {
                    member.take_report(&stored);
                }
            };
            self.read(pages, "reports read", take).await.map_err(|error| match error.is_absent() {
                true => anyhow!(
                    "this cluster has no KubeletReport CRD; install it with `kubelet-agent manifests | kubectl apply \
                     -f -`"
                ),
                false => cannot_list(kubelet_report::PLURAL, &error),
            })?;
        }
        Ok(())
    }

    pub(crate) async fn list<T: DeserializeOwned>(
        &self,
        listing: &Listing<'_>,
        words: &'static str,
        take: impl FnMut(T),
    ) -> Result<(), ApiError> {
        self.read(listing.start(&self.client, PAGES_AHEAD), words, take).await
    }

    async fn read<T>(&self, pages: Pages<T>, words: &'static str, mut take: impl FnMut(T)) -> Result<(), ApiError> {
        let take_page = |page: Vec<T>| {
            self.progress.add(words, page.len());
            for item in page {
                take(item);
            }
        };
        pages.each(take_page).await
    }
}

fn reports_where(fields: &str) -> Listing<'_> {
    Listing { path: kubelet_report::PATH, labels: "", fields, page_size: PAGE }
}

pub(crate) fn require_pool(name: &str, pools: &[&Pool]) -> anyhow::Result<()> {
    let names: Vec<_> = pools.iter().map(|pool| pool.name()).collect();
    let others = match names.is_empty() {
        true => "nor any other, as after an install that only reports; leave out --pool, or create the pool".to_owned(),
        false => format!("only {}", some_of(&names, 10)),
    };
    ensure!(names.contains(&name), "there is no pool named {name}, {others}");
    Ok(())
}

pub(crate) fn cannot_list(plural: &str, error: &ApiError) -> anyhow::Error {
    let is_for_plan = ["pods", budgets::PLURAL, Collection::MachineConfigs.plural(), policy::PLURAL].contains(&plural);
    let role = if is_for_plan { "kubelet-agent-planner" } else { "kubelet-agent-reader" };
    match error.code() {
        Some(403) => anyhow!(
            "these credentials may not `list` {plural}: {error}. The ClusterRole {role} has all that is \
             needed; bind it with `kubectl create clusterrolebinding NAME --clusterrole {role} --user \
             USER`"
        ),
        Some(400) => anyhow!("cannot list {plural}: {error}. A selector looks like zone=a,size!=small"),
        Some(401) => anyhow!("cannot list {plural}: {error}. Log in again, or check the kubeconfig"),
        Some(410) => anyhow!("cannot list {plural}: {error}"),
        _ => anyhow!("cannot list {plural}: {error}. Check the kubeconfig, and that its API server is up"),
    }
}
