//! `plan`: what applying some objects, or another kubelet, would do to each node. It writes nothing.

mod answer;
mod groups;
mod markdown;
mod rollouts;
mod sizes;
mod text;

use std::path::PathBuf;

use agent_api::text::inert;
use agent_client::clock;
use agent_config::kubelet::problem::{Problem, ProblemCode, Severity};
use agent_config::kubelet::version::Version;
use agent_fleet::forecast::{Finding, FleetChange, NodeForecast, Sources, find_overfull_pools};
use anyhow::{Context as _, ensure};
use clap::ArgGroup;
use jiff::Timestamp;

use self::answer::PlanOutput;
use super::credentials::Credentials;
use super::laptop::{FleetReader, NodeSelection, require_pool};
use super::objects::{self, Excluded, Given, InFile, Objects};
use super::output::{self, Exit, Output};

#[derive(clap::Args)]
#[command(group(ArgGroup::new("what").required(true).multiple(true).args(["filename", "kubelet_version"])))]
pub(super) struct Args {
    /// Files or directories with KubeletConfigs, MachineConfigs, pools and RolloutPolicies, or - for standard input
    #[arg(short = 'f', long, value_name = "PATH", num_args = 1..)]
    filename: Vec<PathBuf>,
    #[command(flatten)]
    excluded: Excluded,
    /// Also delete the KubeletConfigs that the files lack; and the objects of another kind, if the files have any
    #[arg(long, requires = "filename")]
    prune: bool,
    /// What each node's kubelet would do as this version, such as 1.35
    #[arg(long, value_name = "VERSION")]
    kubelet_version: Option<Version>,
    /// Exit 3 for a warning too
    #[arg(long)]
    strict: bool,
    #[command(flatten)]
    scope: NodeSelection,
    /// How to print the result
    #[arg(short = 'o', long, value_enum, default_value = "text", value_name = "FORMAT")]
    output: PlanFormat,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum PlanFormat {
    Text,
    /// For a comment on a pull request
    Markdown,
    Json,
}

pub(super) async fn run(args: Args) -> anyhow::Result<Exit> {
    let answer = match read(&args) {
        Ok(given) => ask_the_cluster(&args, given.as_ref()).await?,
        Err(problems) => PlanOutput { problems, ..PlanOutput::default() },
    };
    match args.output {
        PlanFormat::Text => output::print(&text::render(&answer))?,
        PlanFormat::Markdown => output::print(&markdown::render(&answer))?,
        PlanFormat::Json => Output { format: output::Format::Json }.show(&answer, String::new)?,
    }
    Ok(answer.exit(args.strict).unless_unknown(args.kubelet_version))
}

async fn ask_the_cluster(args: &Args, given: Option<&Objects>) -> anyhow::Result<PlanOutput> {
    let cluster = FleetReader::connect(&args.scope.credentials).await?;
    let mut answer = match given {
        Some(given) => with_objects(&cluster, args, given).await?,
        None => {
            let members = cluster.members(&args.scope).await?;
            PlanOutput::new(
                members.iter().map(|it| NodeForecast::unchanged(it).on_kubelet(args.kubelet_version, it)).collect(),
            )
        }
    };
    if let Some(version) = args.kubelet_version {
        answer.problems.extend(check_skew(version, &cluster).await?.map(InFile::nowhere));
    }
    Ok(answer)
}

/// Kubernetes supports no kubelet that is newer than the API server.
async fn check_skew(kubelet: Version, cluster: &FleetReader) -> anyhow::Result<Option<Problem>> {
    let server = cluster.client.apiserver_version().await;
    let server = server.context("cannot ask the API server for its version; try again")?.git_version;
    let message =
        format!("the API server is {}, so upgrade the control plane to {kubelet} before any kubelet", inert(&server));
    let is_behind = !server.parse::<Version>().is_ok_and(|server| server >= kubelet);
    Ok(is_behind.then(|| Problem::warning(ProblemCode::VersionSkew, message)))
}

/// With `--prune`, files without any of our objects are how the last KubeletConfig is deleted.
fn read(args: &Args) -> Result<Option<Objects>, Vec<InFile>> {
    if args.filename.is_empty() {
        return Ok(None);
    }
    let given = objects::read(&args.filename, &args.excluded)?;
    if given.is_empty() && !args.prune {
        let empty = InFile::nowhere(Problem::error(ProblemCode::EmptyConfig, given.why_empty(&args.excluded)));
        return Err([empty].into_iter().chain(given.not_checked).collect());
    }
    Ok(Some(given))
}

/// What `rollout restart` at this time would do to the nodes of `pool`.
pub(super) async fn show_restart(credentials: Credentials, pool: &str, time: Timestamp) -> anyhow::Result<Exit> {
    let scope = NodeSelection { credentials, pool: Some(pool.to_owned()), selector: None };
    let restart = |sources: &mut Sources| {
        for rollout in sources.pool_rollouts.iter_mut().filter(|it| it.metadata.name == pool) {
            rollout.spec["restartedAt"] = time.to_string().into();
        }
        Vec::new()
    };
    let (_, answer) = forecast(&FleetReader::connect(&scope.credentials).await?, &scope, None, restart).await?;
    output::print(&text::render(&answer))?;
    Ok(answer.exit(false))
}

/// `edit` makes the cluster's objects what they are to be, and returns those that it has deleted.
async fn forecast(
    cluster: &FleetReader,
    scope: &NodeSelection,
    version: Option<Version>,
    edit: impl FnOnce(&mut Sources) -> Vec<String>,
) -> anyhow::Result<(FleetChange, PlanOutput)> {
    let read_change = async {
        let (mut members, before) = tokio::try_join!(cluster.nodes(scope), cluster.sources())?;
        let mut after = before.clone();
        let pruned = edit(&mut after);
        let change = FleetChange::new(before, after, &members, scope.selector.is_none());
        if let Some(pool) = &scope.pool {
            require_pool(pool, &change.pools())?;
            members.retain(|member| change.is_in_pool(member, pool));
            ensure!(!members.is_empty(), "none of the nodes is in the pool {pool}, before the change or after it");
        }
        cluster.add_reports(&mut members).await?;
        Ok((members, change, pruned))
    };
    let ((members, change, pruned), pods) = if scope.is_whole_cluster() {
        tokio::try_join!(read_change, cluster.pods(None))?
    } else {
        let read = read_change.await?;
        let names = read.0.iter().map(|member| member.name().to_owned()).collect();
        (read, cluster.pods(Some(names)).await?)
    };
    cluster.progress.add("nodes to plan", members.len());
    let mut answer = PlanOutput { pruned, ..PlanOutput::new(change.forecast_all(&members, pods, version)) };
    if scope.selector.is_none() {
        answer.rollouts = change.forecast_rollouts(&members, &answer.nodes, clock::now());
        answer.problems.extend(find_overfull_pools(&answer.nodes).into_iter().map(InFile::nowhere));
    }
    Ok((change, answer))
}

async fn with_objects(cluster: &FleetReader, args: &Args, given: &Objects) -> anyhow::Result<PlanOutput> {
    let sources = as_sources(given);
    let apply = |live: &mut Sources| {
        live.apply(&sources);
        if args.prune { live.prune(&sources) } else { Vec::new() }
    };
    let (change, mut answer) = forecast(cluster, &args.scope, args.kubelet_version, apply).await?;
    let pools: Vec<_> = change.pools_after().iter().map(|pool| pool.name()).collect();
    let mut problems = [given.check_policies(&pools, Severity::Error), given.not_checked.clone()].concat();
    problems.extend(change.findings.iter().filter_map(|finding| place(finding, &change, given)));
    problems.extend(given.hidden_errors(&problems));
    answer.problems.splice(..0, problems);
    Ok(answer)
}

fn as_sources(given: &Objects) -> Sources {
    let objects = |list: &[Given]| list.iter().map(|given| given.manifest.object.clone()).collect();
    Sources {
        pools: objects(&given.pools),
        machine_configs: objects(&given.machine_configs),
        kubelet_configs: objects(&given.kubelet_configs),
        policies: objects(&given.policies),
        ..Sources::default()
    }
}

/// `None` for what the cluster's other objects have had wrong all along. An error's effect is among the nodes' problems.
fn place(finding: &Finding, change: &FleetChange, given: &Objects) -> Option<InFile> {
    let Finding { kind, name, problem, .. } = finding;
    let problem = Problem { detail: format!("{} (in {kind} {name})", problem.detail), ..problem.clone() };
    match given.all().find(|it| it.manifest.kind == *kind && it.manifest.name() == name) {
        Some(object) => Some(object.locate(problem)),
        None if change.brings_about(finding) => Some(InFile::nowhere(problem.at(None))),
        None => None,
    }
}
