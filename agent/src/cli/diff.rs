//! `diff`: the fields in which two nodes' kubelets differ, each with what set it.

use agent_api::text::shorten;
use agent_config::kubelet::value::{quote, show};
use agent_fleet::spread::{self, Difference};
use agent_fleet::values::Values;
use anyhow::anyhow;
use serde::Serialize;

use super::credentials::Credentials;
use super::laptop::{EvidenceAge, FleetReader};
use super::output::{self, Exit, Output};

#[derive(clap::Args)]
pub(super) struct Args {
    #[arg(value_name = "NODE")]
    one: String,
    #[arg(value_name = "NODE")]
    other: String,
    #[command(flatten)]
    credentials: Credentials,
    #[command(flatten)]
    age: EvidenceAge,
    #[command(flatten)]
    output: Output,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct DiffOutput<'a> {
    nodes: [&'a str; 2],
    kubelet_versions: [&'a str; 2],
    differences: Vec<Difference>,
    /// Fields whose running value is secret, or not known on one of them.
    unknown: Vec<String>,
}

pub(super) async fn run(args: Args) -> anyhow::Result<Exit> {
    let members = FleetReader::connect(&args.credentials).await?.named(&[&args.one, &args.other]).await?;
    let [one, other] = [members.first(), members.last()].map(|member| {
        let member = member.ok_or_else(|| anyhow!("two nodes are needed"))?;
        let values = Values::from_member(member)
            .map_err(|unknown_reason| anyhow!("{} is unknown: {unknown_reason}", member.name()))?;
        anyhow::Ok((member, values))
    });
    let ((one, of_one), (other, of_other)) = (one?, other?);
    let (differences, unknown) = spread::between(&of_one, &of_other);
    let kubelet_versions = [one, other].map(|member| member.kubelet_version.as_str());
    let answer = DiffOutput { nodes: [one.name(), other.name()], kubelet_versions, differences, unknown };
    args.output.show(&answer, || answer.text())?;
    args.age.tell(&members);
    Ok(Exit::Done)
}

impl DiffOutput<'_> {
    fn text(&self) -> String {
        let mut rows = vec![["FIELD", "NODE", "VALUE", "SET BY"].map(String::from).to_vec()];
        for it in &self.differences {
            let names = [quote(&it.field), String::new()];
            for (((name, node), value), source) in names.into_iter().zip(self.nodes).zip(&it.values).zip(&it.sources) {
                rows.push(vec![name, node.to_owned(), shorten(&show(&it.field, value.as_ref()), 60), source.clone()]);
            }
        }
        let ([one, other], [version, other_version]) = (self.nodes, self.kubelet_versions);
        let mut notes = Vec::new();
        if self.differences.is_empty() {
            rows.clear();
            notes.push(format!("No value that can be compared differs between {one} and {other}."));
        }
        if version != other_version {
            notes.push(format!("Their kubelets differ: {version} on {one}, {other_version} on {other}."));
        }
        if !self.unknown.is_empty() {
            notes.push(format!("Not compared, being secret or not known on both: {}.", self.unknown.join(", ")));
        }
        output::table(&rows) + &output::table(&notes.into_iter().map(|note| vec![note]).collect::<Vec<_>>())
    }
}
