//! `explain`: a field's value on a host, what set it, and what the kubelet is running with.

pub(super) mod observation;

use agent_api::object::View as _;
use agent_api::text::inert;
use agent_client::collection::Collection;
use agent_config::kubelet::effective::{Effective, Origin, same_meaning};
use agent_config::kubelet::explain::{self, Explanation};
use agent_config::kubelet::field_name;
use agent_config::kubelet::fields::{self, Field, Impact, Protection, ValueType, WorstCase};
use agent_config::kubelet::live::Verdict;
use agent_config::kubelet::sizing::Sizing;
use agent_config::kubelet::value::{quote, show};
use agent_fleet::authorship::{Author, Requests};
use agent_fleet::member::Member;
use agent_fleet::values::find_ineffective;
use agent_rollout::overrides::NodeOverride;
use agent_rollout::pool::Pool;
use agent_rollout::render::inputs::KubeletConfig;
use anstyle::Style;
use serde::Serialize;

use self::observation::Observation;
use super::laptop::{FleetReader, Remote, believe};
use super::on_host;
use super::output::{self, Exit, NOTICE, Output};
use super::sizing_view;

#[derive(clap::Args)]
pub(super) struct Args {
    /// A field such as maxPods or evictionHard.memory.available, or a section [default: all that are set]
    field: Option<String>,
    /// List the fields that are at their default too
    #[arg(long, conflicts_with = "field")]
    all: bool,
    #[command(flatten)]
    remote: Remote,
    #[command(flatten)]
    output: Output,
}

#[derive(Serialize)]
struct ExplainOutput {
    fields: Vec<ExplainedField>,
    /// Of those that follow the node's size.
    #[serde(skip_serializing_if = "Option::is_none")]
    sizing: Option<Sizing>,
    /// Why the values may not be the running ones.
    notes: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ExplainedField {
    #[serde(flatten)]
    explanation: Explanation,
    asked_by: Option<Author>,
}

/// The objects that ask for a node's values.
#[derive(Default)]
struct ClusterObjects {
    pools: Vec<Pool>,
    /// The name of the node's.
    its_pool: Option<String>,
    kubelet_configs: Vec<KubeletConfig>,
    node_override: Option<NodeOverride>,
}

pub(super) async fn run(args: Args) -> anyhow::Result<Exit> {
    let (objects, observation) = match args.remote.find().await? {
        Some((cluster, member)) => {
            (ClusterObjects::read(&cluster, &member).await?, Observation::from_report(believe(member)?)?)
        }
        None => (ClusterObjects::default(), on_host::read_values().await?),
    };
    let answer = observation.answer(&objects.requests(), |it| match &args.field {
        Some(asked) => fields::is_within(&it.field, asked),
        None => args.all || it.source != Origin::Default || it.verdict == Verdict::Different,
    });
    if let Some(asked) = args.field.as_deref()
        && answer.fields.is_empty()
    {
        output::complain(&no_such_field(asked));
        return Ok(Exit::Usage);
    }
    args.output.show(&answer, || answer.text(args.field.is_some()))?;
    Ok(Exit::Done)
}

impl ClusterObjects {
    async fn read(cluster: &FleetReader, member: &Member) -> anyhow::Result<Self> {
        let (pools, kubelet_configs, mut overrides) = tokio::try_join!(
            cluster.objects(Collection::Pools),
            cluster.objects(Collection::KubeletConfigs),
            cluster.overrides(std::slice::from_ref(member)),
        )?;
        let pools: Vec<_> = pools.into_iter().map(Pool::from_object).collect();
        let its_pool =
            pools.iter().find(|pool| member.for_rollout.is_served_by(pool.name())).map(|it| it.name().to_owned());
        let kubelet_configs = kubelet_configs.into_iter().map(KubeletConfig::from_object).collect();
        Ok(Self { pools, its_pool, kubelet_configs, node_override: overrides.pop() })
    }

    fn requests(&self) -> Requests<'_> {
        let pool = self.pools.iter().find(|pool| Some(pool.name()) == self.its_pool.as_deref());
        let inputs =
            pool.map(|pool| pool.inputs(&Vec::from_iter(&self.pools), std::iter::empty(), self.kubelet_configs.iter()));
        Requests {
            kubelet_configs: inputs.map(|it| it.kubelet_configs).unwrap_or_default(),
            node_override: self.node_override.as_ref(),
        }
    }
}

impl Observation {
    fn answer(&self, requests: &Requests, is_wanted: impl Fn(&Explanation) -> bool) -> ExplainOutput {
        let (config, unloadable) = Effective::as_far_as_possible(&self.disk);
        let mut notes = Vec::new();
        for (path, problem) in unloadable {
            let mut problem = problem.in_file(&path);
            if let Some(masked) = &self.masked {
                problem = masked.with_true_error(problem);
            }
            notes.push(problem.to_string());
        }
        if self.loaded.as_ref().is_some_and(|loaded| !same_meaning(loaded, &self.disk)) {
            notes.push(
                "the files or flags have changed since the kubelet started; the values are those of its next start"
                    .into(),
            );
        }
        if let Err(why) = &self.configz {
            notes.push(format!("running values that do not show on the Node are unverified: {why}"));
        }
        let mut fields = explain::all(&self.disk, self.configz.as_ref().ok());
        fields.retain(is_wanted);
        for it in &mut fields {
            if let Some((running, why)) = find_ineffective(&it.field, &config, &self.host, &self.not_started) {
                (it.verdict, it.running) = (Verdict::Different, running);
                notes.push(format!("{} is not in effect: {why}", it.field));
            } else if self.outward.confirms(&config, &it.field) {
                it.verdict = Verdict::Confirmed;
            }
        }
        if let ([one], Some(version)) = (&*fields, config.version())
            && let Some((field, _)) = fields::containing(&one.field).filter(|(field, _)| field.is_unknown_to(version))
        {
            notes.push(format!("it is new in Kubernetes {}, so this {version} kubelet ignores it", field.since));
        }
        let mut sizing = self.sizing.clone();
        if let Some(sizing) = &mut sizing {
            sizing.values.retain(|value| fields.iter().any(|it| it.field == value.field));
        }
        notes.extend(requests.node_override.map(NodeOverride::describe));
        let with_author = |it: Explanation| ExplainedField {
            asked_by: self.authorship.author_of(&it.field, requests),
            explanation: it,
        };
        ExplainOutput {
            fields: fields.into_iter().map(with_author).collect(),
            sizing: sizing.filter(|it| !it.values.is_empty()),
            notes,
        }
    }
}

fn no_such_field(asked: &str) -> String {
    field_name::flaw(asked).unwrap_or_else(|| {
        let map = fields::containing(asked).map_or("--all", |(field, _)| field.path);
        format!("{} is not set on this host; try `explain {map}`", quote(asked))
    })
}

impl ExplainOutput {
    fn text(&self, one_was_asked: bool) -> String {
        let body = match self.fields.as_slice() {
            [one] if one_was_asked => in_detail(one),
            many => in_a_table(many),
        };
        let notes = self.notes.iter().map(|note| format!("\n{NOTICE}note:{NOTICE:#} {}\n", inert(note)));
        let sized = self.sizing.as_ref().map(|it| format!("\n{}", sizing_view::section(it))).unwrap_or_default();
        body + &sized + &notes.collect::<String>()
    }
}

fn in_a_table(fields: &[ExplainedField]) -> String {
    const MAX_VALUE_BYTES: usize = 48;
    let row = |ExplainedField { explanation: it, asked_by }: &ExplainedField| {
        let value = agent_api::text::shorten(&show(&it.field, it.value.as_ref()), MAX_VALUE_BYTES);
        let running = match it.verdict {
            Verdict::Confirmed => "same".to_owned(),
            Verdict::Unverified => "unverified".to_owned(),
            Verdict::Different => show(&it.field, it.running.as_ref()),
        };
        let author = match asked_by {
            None | Some(Author::Host | Author::AppliedConfig(_)) => String::new(),
            Some(Author::Override(_)) => " (an override)".to_owned(),
            Some(author) => format!(" ({author})"),
        };
        vec![quote(&it.field), value, running, format!("{}{author}", it.source)]
    };
    let heading = ["FIELD", "VALUE", "RUNNING", "SET BY"].map(String::from).to_vec();
    output::table(&[heading].into_iter().chain(fields.iter().map(row)).collect::<Vec<_>>())
}

fn in_detail(ExplainedField { explanation: it, asked_by }: &ExplainedField) -> String {
    let shown = |value: &Option<_>| show(&it.field, value.as_ref());
    let running = match (it.verdict, &it.running) {
        (Verdict::Confirmed, _) => shown(if it.running.is_some() { &it.running } else { &it.value }),
        (Verdict::Different, _) => format!("{} (differs)", shown(&it.running)),
        (Verdict::Unverified, None) => "unverified".to_owned(),
        (Verdict::Unverified, Some(_)) => format!("unverified (/configz says {})", shown(&it.running)),
    };
    let mut rows = vec![("Value", shown(&it.value)), ("Set by", it.source.to_string())];
    rows.extend(asked_by.iter().map(|author| ("Asked by", author.to_string())));
    rows.extend(
        it.beats.iter().rev().map(|loser| ("Overrides", format!("{} in {}", shown(&loser.value), loser.source))),
    );
    rows.extend([("Running", running), ("Default", shown(&it.default))]);
    rows.extend(fields::containing(&it.field).into_iter().flat_map(|(field, _)| facts(field)));
    let rows: Vec<_> = rows.into_iter().map(|(label, text)| vec![format!("  {label}"), text]).collect();
    let bold = Style::new().bold();
    format!("{bold}{}{bold:#}\n{}", quote(&it.field), output::table(&rows))
}

fn facts(field: &Field) -> impl Iterator<Item = (&'static str, String)> {
    let change = match field.impact {
        Impact::Restart => "restart",
        Impact::NewPods => "restart; only new pods see it",
        Impact::Registration => "restart; used only when the Node is first registered",
        Impact::Capacity => "restart, or drain if the running pods no longer fit",
        Impact::Drain => "drain",
        Impact::CpuManager => "drain, to, from or under the static CPU policy",
        Impact::MemoryManager => "drain, to, from or under the Static memory policy",
    };
    let protection = match field.protection {
        Protection::None => None,
        Protection::Change(why) => Some(format!("any change: it {why}")),
        Protection::Set(why) if matches!(field.kind, ValueType::Bool) => Some(format!("turning it on {why}")),
        Protection::Set(why) => Some(format!("setting it {why}")),
        Protection::Unset(why) => Some(format!("turning it off {why}")),
        Protection::Loopback(why) => Some(format!("the loopback {why}")),
        Protection::LeaveDefault(why) => Some(format!("leaving the default {why}")),
    };
    let gate = (!field.gate.is_empty()).then(|| field.gate.to_owned());
    let worst = match field.worst_case {
        WorstCase::Harmless(_) => None,
        WorstCase::Harm { what, .. } => Some(what.to_owned()),
    };
    let facts =
        [("Change", Some(change.to_owned())), ("At worst", worst), ("Protected", protection), ("Feature gate", gate)];
    facts.into_iter().filter_map(|(label, text)| Some((label, text?)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_that_is_nearly_right_gets_a_suggestion() {
        for (asked, meant) in [
            ("maxpods", "mean maxPods?"),
            ("--kube-api-content-type", "mean contentType?"),
            ("clientCAFile", "mean authentication.x509.clientCAFile?"),
            ("evictionSoft.memory.available", "try `explain evictionSoft`"),
            ("colour", "explain --all"),
        ] {
            assert!(no_such_field(asked).contains(meant), "{}", no_such_field(asked));
        }
    }
}
