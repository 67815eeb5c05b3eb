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

use self::answer::PlanOutput;
use super::laptop::{FleetReader, NodeSelection, require_pool};
use super::objects::{self, Given, InFile, Objects};
use super::output::{self, Exit, Output};

#[derive(clap::Args)]
#[command(group(ArgGroup::new("what").required(true).multiple(true).args(["filename", "kubelet_version"])))]
pub(super) struct Args {
    /// Files or directories with KubeletConfigs, MachineConfigs, pools and RolloutPolicies, or - for standard input
    #[arg(short = 'f', long, value_name = "PATH", num_args = 1..)]
    filename: Vec<PathBuf>,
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
    let mut answer = if args.filename.is_empty() {
        let members = FleetReader::fleet(&args.scope).await?;
        let nodes = members.iter().map(|it| NodeForecast::unchanged(it).on_kubelet(args.kubelet_version, it)).collect();
        PlanOutput::new(nodes)
    } else {
        match read(&args) {
            Ok(given) => with_objects(&args, &given).await?,
            Err(problems) => PlanOutput { problems, ..PlanOutput::default() },
        }
    };
    if let Some(version) = args.kubelet_version.filter(|_| !answer.nodes.is_empty()) {
        answer.problems.extend(check_skew(version, &args).await?.map(InFile::nowhere));
    }
    match args.output {
        PlanFormat::Text => output::print(&text::render(&answer))?,
        PlanFormat::Markdown => output::print(&markdown::render(&answer))?,
        PlanFormat::Json => Output { format: output::Format::Json }.show(&answer, String::new)?,
    }
    Ok(answer.exit(args.strict).unless_unknown(args.kubelet_version))
}

/// Kubernetes supports no kubelet that is newer than the API server.
async fn check_skew(kubelet: Version, args: &Args) -> anyhow::Result<Option<Problem>> {
    let server = args.scope.credentials.connect().await?.apiserver_version().await;
    let server = server.context("cannot ask the API server for its version; try again")?.git_version;
    let message =
        format!("the API server is {}, so upgrade the control plane to {kubelet} before any kubelet", inert(&server));
    let is_behind = !server.parse::<Version>().is_ok_and(|server| server >= kubelet);
    Ok(is_behind.then(|| Problem::warning(ProblemCode::VersionSkew, message)))
}

/// With `--prune`, files without any of our objects are how the last KubeletConfig is deleted.
fn read(args: &Args) -> Result<Objects, Vec<InFile>> {
    let given = objects::read(&args.filename)?;
    if given.is_empty() && !args.prune {
        let empty = InFile::nowhere(Problem::error(ProblemCode::EmptyConfig, given.why_empty()));
        return Err([empty].into_iter().chain(given.not_checked).collect());
    }
    Ok(given)
}

async fn with_objects(args: &Args, given: &Objects) -> anyhow::Result<PlanOutput> {
    let cluster = FleetReader::connect(&args.scope.credentials).await?;
    let sources = as_sources(given);
    let read_change = async {
        let (mut members, before) = tokio::try_join!(cluster.nodes(&args.scope), cluster.sources())?;
        let mut after = before.clone();
        after.apply(&sources);
        let pruned = if args.prune { after.prune(&sources) } else { Vec::new() };
        let change = FleetChange::new(before, after, &members, args.scope.selector.is_none());
        if let Some(pool) = &args.scope.pool {
            require_pool(pool, &change.pools())?;
            members.retain(|member| change.is_in_pool(member, pool));
            ensure!(!members.is_empty(), "none of the nodes is in the pool {pool}, before the change or after it");
        }
        cluster.add_reports(&mut members).await?;
        Ok((members, change, pruned))
    };
    let ((members, change, pruned), mut pods) = if args.scope.is_whole_cluster() {
        tokio::try_join!(read_change, cluster.pods(None))?
    } else {
        let read = read_change.await?;
        let names = read.0.iter().map(|member| member.name().to_owned()).collect();
        (read, cluster.pods(Some(names)).await?)
    };
    let mut nodes = Vec::new();
    for member in &members {
        let forecast = change.forecast(member, pods.remove(member.name()).unwrap_or_default());
        nodes.push(forecast.on_kubelet(args.kubelet_version, member));
        cluster.progress.add("nodes planned", 1);
    }
    let pools: Vec<_> = change.pools_after().iter().map(|pool| pool.name()).collect();
    let mut problems = [given.check_policies(&pools, Severity::Error), given.not_checked.clone()].concat();
    problems.extend(change.findings.iter().filter_map(|finding| place(finding, &change, given)));
    let mut rollouts = Vec::new();
    if args.scope.selector.is_none() {
        rollouts = change.forecast_rollouts(&members, &nodes, clock::now());
        problems.extend(find_overfull_pools(&nodes).into_iter().map(InFile::nowhere));
    }
    Ok(PlanOutput { problems, pruned, rollouts, ..PlanOutput::new(nodes) })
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
