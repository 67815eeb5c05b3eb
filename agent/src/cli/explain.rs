//! `explain`: a field's value on this host, what set it, and what the kubelet is running with.

use anstyle::Style;
use serde::Serialize;

use super::on_host::{self, ChangeOptions, OpenHost};
use super::output::{self, Exit, NOTICE, Output};
use crate::apply::{Host, Scene, not_started, outward, running_config, why_closed};
use crate::cluster::link::with_short_deadline;
use crate::contract::text::inert;
use crate::kubelet::effective::{Effective, Origin, in_file, same_meaning};
use crate::kubelet::explain::{self, Explanation};
use crate::kubelet::fields::{self, FIELDS, Field, Impact, Protection, ValueType, WorstCase};
use crate::kubelet::live::Verdict;
use crate::kubelet::validate::closest;
use crate::kubelet::value::{quote, show};

#[derive(clap::Args)]
pub(super) struct Args {
    /// A field such as maxPods or evictionHard.memory.available, or a section [default: all that are set]
    field: Option<String>,
    /// List the fields that are at their default too
    #[arg(long, conflicts_with = "field")]
    all: bool,
    #[command(flatten)]
    output: Output,
}

#[derive(Serialize)]
struct Answer {
    fields: Vec<Explanation>,
    /// Why the values may not be the running ones.
    notes: Vec<String>,
}

pub(super) async fn run(args: Args) -> anyhow::Result<Exit> {
    on_host::require_root("explain")?;
    let Scene { host, survey } = OpenHost::new(&ChangeOptions { dry_run: true, ..Default::default() }).await?.scene;
    let disk = &survey.disk.inputs;
    let (config, unloadable) = Effective::as_far_as_possible(disk);
    let mut notes: Vec<_> = unloadable.into_iter().map(|(path, problem)| in_file(&path, problem).to_string()).collect();
    if survey.loaded.as_ref().is_some_and(|loaded| !same_meaning(loaded, disk)) {
        notes.push("the files have changed since the kubelet started; the values are those of its next start".into());
    }
    let loaded = survey.loaded.as_ref().and_then(|loaded| Effective::of(loaded).ok());
    let configz = with_short_deadline(running_config(&host, loaded.as_ref().unwrap_or(&config))).await;
    notes.extend(configz.as_ref().err().map(|error| {
        format!("running values that do not show on the Node are unverified: {}", why_closed(error, config.version()))
    }));

    let mut fields = explain::all(disk, configz.as_ref().ok());
    fields.retain(|it| match &args.field {
        Some(asked) => fields::is_within(&it.field, asked),
        None => args.all || it.source != Origin::Default || it.verdict == Verdict::Different,
    });
    if let Some(asked) = args.field.as_deref().filter(|_| fields.is_empty()) {
        output::complain(&no_such_field(asked));
        return Ok(Exit::Usage);
    }
    if configz.is_err() && survey.healthy {
        let outward = outward(&host).await;
        for it in fields.iter_mut().filter(|it| outward.confirms(&config, &it.field)) {
            it.verdict = Verdict::Confirmed;
        }
    }
    notes.extend(not_in_effect(&host, &config, &mut fields).await);
    let answer = Answer { fields, notes };
    args.output.show(&answer, || answer.text(args.field.is_some()))?;
    Ok(Exit::Done)
}

/// Corrects the verdict on what the kubelet ignores or has failed to start, and says why.
async fn not_in_effect(host: &Host, config: &Effective, fields: &mut [Explanation]) -> Vec<String> {
    let mut notes = Vec::new();
    let set: Vec<_> = fields.iter().filter(|it| it.source != Origin::Default).map(|it| it.field.clone()).collect();
    for (field, why) in not_started(host, config, &set).await {
        for it in fields.iter_mut().filter(|it| it.field == field) {
            it.verdict = Verdict::Different;
            it.running = None;
        }
        notes.push(format!("{field} is not in effect: {why}"));
    }
    if let ([one], Some(version)) = (&*fields, config.version())
        && let Some((field, _)) = fields::containing(&one.field).filter(|(field, _)| field.is_unknown_to(version))
    {
        notes.push(format!("it is new in Kubernetes {}, so this {version} kubelet ignores it", field.since));
    }
    notes
}

fn no_such_field(asked: &str) -> String {
    let paths = || FIELDS.iter().map(|field| field.path);
    let meant = closest(asked, paths())
        .or_else(|| {
            FIELDS.iter().find(|it| !it.flag.is_empty() && it.flag == asked.trim_matches('-')).map(|it| it.path)
        })
        .or_else(|| paths().find(|path| closest(asked, path.split('.')).is_some()));
    match (fields::containing(asked), meant) {
        (Some((field, _)), _) => format!("{} is not set on this host; try `explain {}`", quote(asked), field.path),
        (None, Some(meant)) => format!("there is no field {}; did you mean {meant}?", quote(asked)),
        (None, None) => format!("there is no field {}; `explain --all` lists them", quote(asked)),
    }
}

impl Answer {
    fn text(&self, one_was_asked: bool) -> String {
        let body = match self.fields.as_slice() {
            [one] if one_was_asked => in_detail(one),
            many => in_a_table(many),
        };
        let notes = self.notes.iter().map(|note| format!("\n{NOTICE}note:{NOTICE:#} {}\n", inert(note)));
        body + &notes.collect::<String>()
    }
}

fn in_a_table(fields: &[Explanation]) -> String {
    const MAX_VALUE_BYTES: usize = 48;
    let row = |it: &Explanation| {
        let value = crate::contract::text::shorten(&show(&it.field, it.value.as_ref()), MAX_VALUE_BYTES);
        let running = match it.verdict {
            Verdict::Confirmed => "same".to_owned(),
            Verdict::Unverified => "unverified".to_owned(),
            Verdict::Different => show(&it.field, it.running.as_ref()),
        };
        vec![quote(&it.field), value, running, it.source.to_string()]
    };
    let heading = ["FIELD", "VALUE", "RUNNING", "SET BY"].map(String::from).to_vec();
    output::table(&[heading].into_iter().chain(fields.iter().map(row)).collect::<Vec<_>>())
}

fn in_detail(it: &Explanation) -> String {
    let shown = |value: &Option<_>| show(&it.field, value.as_ref());
    let running = match (it.verdict, &it.running) {
        (Verdict::Confirmed, _) => shown(if it.running.is_some() { &it.running } else { &it.value }),
        (Verdict::Different, _) => format!("{} (differs)", shown(&it.running)),
        (Verdict::Unverified, None) => "unverified".to_owned(),
        (Verdict::Unverified, Some(_)) => format!("unverified (/configz says {})", shown(&it.running)),
    };
    let mut rows = vec![("Value", shown(&it.value)), ("Set by", it.source.to_string())];
    rows.extend(it.beats.iter().rev().map(|loser| ("Beats", format!("{} in {}", shown(&loser.value), loser.source))));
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
