//! Turns a pool's MachineConfigs and KubeletConfigs into one rendered MachineConfig. No I/O.
//!
//! Only the kubelet's files are carried over. No agent would apply the rest, and it may hold secrets.

mod blame;
pub mod changes;
pub mod inputs;
pub mod offline;
pub mod rendered;
mod sized;
pub mod upkeep;
pub mod verdict;

use std::collections::BTreeMap;
use std::fmt;

use agent_api::crd::pool::Source;
use agent_api::crd::{kubelet_config, machine_config};
use agent_api::text::some_of;
use agent_config::field;
use agent_config::kubelet::accepted_risk;
use agent_config::kubelet::content::Content;
use agent_config::kubelet::merge::Object as Fields;
use agent_config::kubelet::problem::{Problem, Severity};
use agent_config::kubelet::validate::shape::with_header;
use agent_config::kubelet::{document, merge, restart_request, sizing, validate};
use agent_config::machine_config::{COMPLETE_PATH, OVERLAY_PATH};
use jiff::Timestamp;
use serde_json::Value;

pub use self::blame::Conflict;
use self::inputs::{Inputs, KubeletConfig, MachineConfig};
use self::rendered::Rendered;

/// What a pool's sources render to, and what is wrong with each of them.
pub struct Rendering {
    pub result: Result<Rendered, RenderError>,
    /// For each KubeletConfig of the pool, by name.
    pub notes: BTreeMap<String, Notes>,
    /// The MachineConfigs that hold more than the kubelet's files, each with a summary of the rest.
    pub ignored: Vec<String>,
    /// Each with its MachineConfig's name.
    pub machine_config_errors: Vec<(String, Problem)>,
}

/// What rendering one pool found in one KubeletConfig.
#[derive(Debug, Default)]
pub struct Notes {
    pub problems: Vec<Problem>,
    pub conflicts: Vec<Conflict>,
}

/// The errors that keep a pool's sources from rendering.
#[derive(Clone, Debug, PartialEq)]
pub struct RenderError(pub Vec<SourceError>);

/// An error in one MachineConfig or KubeletConfig.
#[derive(Clone, Debug, PartialEq)]
pub struct SourceError {
    pub kind: &'static str,
    /// The object at fault, or each of those that may be.
    pub names: Vec<String>,
    pub problem: Problem,
}

impl fmt::Display for RenderError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut lines = Vec::new();
        for SourceError { kind, names, problem } in &self.0 {
            lines.push(format!("{kind} {}: {problem}", names.join(" or ")));
        }
        f.write_str(&some_of(&lines, 3))
    }
}

/// `current` is the pool's current config. An error that it has too is only a warning, so that a validation rule which
/// a newer release adds does not block unrelated edits.
pub fn render(pool: &str, inputs: &Inputs, current: Option<&MachineConfig>) -> Rendering {
    let notes_on = |config: &KubeletConfig| {
        let problems = [config.selector.as_ref().err(), config.overlay.as_ref().err()];
        let problems =
            problems.into_iter().flatten().chain(&config.annotation_warnings).cloned().chain(inputs.stranding(config));
        Notes { problems: problems.collect(), conflicts: Vec::new() }
    };
    let mut notes = inputs.kubelet_configs.iter().map(|config| (config.meta.name.clone(), notes_on(config))).collect();
    let ignored = inputs.machine_configs.iter().filter_map(|config| {
        Some(format!("{} ({})", config.meta.name, config.content.as_ref().ok()?.ignored.as_ref()?.summary))
    });
    let mut machine_config_errors = Vec::new();
    let result = build(pool, inputs, current, &mut notes, &mut machine_config_errors);
    Rendering { result, notes, ignored: ignored.collect(), machine_config_errors }
}

/// The object whose value of the dotted `field` gets into the rendered config.
pub fn source_of(inputs: &Inputs, field: &str) -> Option<Source> {
    if let Some(name) = blame::setter(&layers(inputs), field) {
        return Some(inputs::source(kubelet_config::KIND, name));
    }
    Some(inputs::source(machine_config::KIND, Base::read(&inputs.machine_configs).ok()?.setter(field)?))
}

fn layers<'a>(inputs: &Inputs<'a>) -> Vec<blame::Layer<'a>> {
    let configs = inputs.kubelet_configs.iter();
    configs.filter_map(|config| Some((config.meta.name.as_str(), config.overlay.as_ref().ok()?))).collect()
}

fn build(
    pool: &str,
    inputs: &Inputs,
    current: Option<&MachineConfig>,
    notes: &mut BTreeMap<String, Notes>,
    machine_config_errors: &mut Vec<(String, Problem)>,
) -> Result<Rendered, RenderError> {
    let base = Base::read(&inputs.machine_configs).map_err(|(name, problem)| {
        machine_config_errors.push((name.to_owned(), problem.clone()));
        RenderError(vec![SourceError { kind: machine_config::KIND, names: vec![name.to_owned()], problem }])
    })?;
    let layers = layers(inputs);
    let mut asked = Fields::new();
    let nothing = Fields::new();
    let below = base.complete.as_ref().map_or(&nothing, |file| &file.fields);
    for (_, overlay) in &layers {
        merge::compose(&mut asked, overlay, below);
    }
    for (loser, conflict) in blame::conflicts(&layers, &asked) {
        notes.entry(loser.to_owned()).or_default().conflicts.push(conflict);
    }

    make_room_for_reserved_cpus(&mut asked, below);
    let accepted = find_accepted_risks(inputs, &layers);

    // Validation rules span several fields, so only the combined config can be validated.
    let current = current.and_then(|config| Base::read(&[config]).ok()).map(|it| it.problems_with(&nothing, &[]));
    let problems_with = |asked| {
        let mut problems = base.problems_with(asked, &accepted);
        for problem in &mut problems {
            if current.as_ref().is_some_and(|current| current.iter().any(|old| old.is_same_as(problem))) {
                problem.severity = Severity::Warning;
            }
        }
        problems
    };
    let inherited = problems_with(&nothing);
    let mut errors = Vec::new();
    for problem in problems_with(&asked) {
        let setter = blame::setter(&layers, &problem.field);
        if setter.is_none() && inherited.contains(&problem) {
            if problem.is_error() {
                errors.push(SourceError { kind: machine_config::KIND, names: base.names(), problem: problem.clone() });
                let name = base.setter(&problem.field).or(base.files().next().map(|file| file.machine_config));
                machine_config_errors.push((name.unwrap_or_default().to_owned(), problem));
            }
            continue;
        }
        for (name, _) in layers.iter().filter(|(name, _)| setter.is_none_or(|setter| setter == *name)) {
            notes.entry((*name).to_owned()).or_default().problems.push(problem.clone());
        }
    }
    for (name, notes) in &*notes {
        for problem in notes.problems.iter().filter(|problem| problem.is_error()) {
            errors.push(SourceError {
                kind: kubelet_config::KIND,
                names: vec![name.clone()],
                problem: problem.clone(),
            });
        }
    }
    if errors.is_empty() {
        Ok(base.rendered(pool, &asked, &accepted, inputs.restarted_at))
    } else {
        Err(RenderError(errors))
    }
}

/// An object accepts the risk of its own values only, so not of one that a later object overrides.
fn find_accepted_risks(inputs: &Inputs, layers: &[blame::Layer]) -> Vec<String> {
    let mut accepted = Vec::new();
    for config in &inputs.kubelet_configs {
        let is_used = |field: &&String| blame::setter(layers, field) == Some(&config.meta.name);
        accepted.extend(config.accepted_risks.iter().filter(is_used).cloned());
    }
    accepted.sort_unstable();
    accepted
}

/// The kubelet refuses `reservedSystemCPUs` beside the `systemReservedCgroup` of OpenShift's stock file. OpenShift then
/// drops the cgroup and its enforcement, and KubeletConfigs written for it rely on that.
fn make_room_for_reserved_cpus(asked: &mut Fields, base: &Fields) {
    const CGROUP: &str = field!("systemReservedCgroup").as_str();
    const ENFORCED: &str = field!("enforceNodeAllocatable").as_str();
    let sets = |fields: &Fields, key| fields.get(key).and_then(Value::as_str).is_some_and(|text| !text.is_empty());
    if !sets(asked, "reservedSystemCPUs") || !sets(base, CGROUP) || asked.contains_key(CGROUP) {
        return;
    }
    asked.insert(CGROUP.to_owned(), Value::Null);
    if let Some(enforced) = base.get(ENFORCED).and_then(Value::as_array) {
        let needs_cgroup = |entry: &Value| entry.as_str().is_some_and(|entry| entry.starts_with("system-reserved"));
        let rest: Vec<Value> = enforced.iter().filter(|entry| !needs_cgroup(entry)).cloned().collect();
        // An empty list would read as the default, which enforces `pods`.
        asked.entry(ENFORCED).or_insert(if rest.is_empty() { ["none"].into() } else { rest.into() });
    }
}

/// The kubelet's files in a pool's MachineConfigs.
#[derive(Default)]
struct Base<'a> {
    complete: Option<File<'a>>,
    overlays: BTreeMap<&'a str, File<'a>>,
}

struct File<'a> {
    machine_config: &'a str,
    content: &'a Content,
    fields: Fields,
}

impl<'a> Base<'a> {
    /// The error has the name of the MachineConfig at fault.
    fn read(configs: &[&'a MachineConfig]) -> Result<Self, (&'a str, Problem)> {
        let (mut complete, mut overlays) = (None, BTreeMap::new());
        for config in configs {
            let name = config.meta.name.as_str();
            let desired = config.content.as_ref().map_err(|problem| (name, problem.clone()))?;
            complete = desired.complete.as_ref().map(|content| (name, content)).or(complete);
            overlays.extend(desired.overlays.iter().map(|(path, content)| (path.as_str(), (name, content))));
        }
        let read = |(machine_config, content): (&'a str, &'a Content)| match document::parse(content.bytes()) {
            Ok(document) => Ok(File { machine_config, content, fields: document.value }),
            Err(problem) => Err((machine_config, problem)),
        };
        let overlays = overlays.into_iter().map(|(path, file)| Ok((path, read(file)?))).collect::<Result<_, _>>()?;
        Ok(Self { complete: complete.map(read).transpose()?, overlays })
    }

    fn files(&self) -> impl Iterator<Item = &File<'a>> {
        self.complete.iter().chain(self.overlays.values())
    }

    fn setter(&self, field: &str) -> Option<&str> {
        blame::setter(&self.files().map(|file| (file.machine_config, &file.fields)).collect::<Vec<_>>(), field)
    }

    fn names(&self) -> Vec<String> {
        let mut names: Vec<_> = self.files().map(|file| file.machine_config.to_owned()).collect();
        names.dedup();
        names
    }

    fn problems_with(&self, asked: &Fields, accepted: &[String]) -> Vec<Problem> {
        let layers: Vec<_> = self.overlays.values().map(|file| &file.fields).chain([asked]).collect();
        let (whole, sized) = sized::whole(self.complete.as_ref().map(|file| &file.fields), &layers);
        let problems = validate::offline(&accepted_risk::to_yaml(&whole, accepted), self.complete.is_none(), None);
        // Drop the line numbers, which refer to a generated file.
        let problems = problems.into_iter().map(|problem| problem.at(None));
        match sized {
            Ok(example) => problems.map(|problem| sizing::only_on_the_example(problem, &example)).collect(),
            Err(faults) => faults.into_iter().chain(problems).collect(),
        }
    }

    fn rendered(&self, pool: &str, asked: &Fields, accepted: &[String], restarted_at: Option<Timestamp>) -> Rendered {
        let mut files: Vec<(String, Content)> = Vec::new();
        if let Some(File { content, fields, .. }) = &self.complete {
            let mut merged = fields.clone();
            merge::apply(&mut merged, &sizing::without_requests(asked));
            let content =
                if merged == *fields { (*content).clone() } else { accepted_risk::to_yaml(&merged, accepted) };
            files.push((COMPLETE_PATH.to_owned(), content));
        }
        files.extend(self.overlays.iter().map(|(path, file)| ((*path).to_owned(), file.content.clone())));
        // KubeletConfigs override the MachineConfigs' overlays, which the node applies in path order.
        let last = self.overlays.keys().next_back();
        let path = last.map_or_else(|| OVERLAY_PATH.to_owned(), |last| format!("{last}.kubeletconfigs.conf"));
        // A complete file is written byte for byte, so requests need an overlay beside it.
        let overlay =
            if last.is_none() && self.complete.is_some() { sized::only_requests(asked) } else { asked.clone() };
        let mut layers = self.overlays.values().map(|file| &file.fields).chain([asked]);
        let file = |overlay| restart_request::add(accepted_risk::to_yaml(&overlay, accepted), restarted_at);
        if layers.any(|layer| !sizing::requests(layer).is_empty()) {
            files.push((path, file(sizing::mark(overlay))));
        } else if !overlay.is_empty() || restarted_at.is_some() {
            files.push((path, file(with_header(overlay))));
        }
        Rendered::new(pool, files.iter().map(|(path, content)| (path.as_str(), content)))
    }
}

#[cfg(test)]
mod tests;
