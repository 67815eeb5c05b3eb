//! What a pool's nodes run, as the values of a KubeletConfig that would change none of them.

use std::collections::{BTreeMap, BTreeSet};

use agent_config::kubelet::document;
use agent_config::kubelet::effective::{Effective, Origin};
use agent_config::kubelet::fields::{self, Protection, RawPath, is_within};
use agent_config::kubelet::merge::Object;
use agent_config::kubelet::validate::shape::{Role, with_header};
use agent_config::kubelet::{validate, value};
use agent_config::machine_config::OVERLAY_PATH;
use agent_config::machine_config::desired::Desired;
use agent_config::plan::{self, Plan};
use agent_rollout::overrides::NodeOverride;
use rayon::prelude::*;
use serde_json::Value;

use crate::member::{Member, Unknown};
use crate::spread::{FieldSpread, Tally, names_one_machine};
use crate::values::ValueSource;

/// What some nodes have in common, and what they have not.
pub struct Export {
    /// For `spec.kubeletConfig`.
    pub values: Object,
    /// Those that were compared.
    pub nodes: usize,
    /// By field.
    pub left_out: BTreeMap<String, LeftOut>,
    pub unknown: Vec<Unknown>,
}

/// Why a field that is not at its default is not exported.
pub enum LeftOut {
    Differs(FieldSpread),
    OfTheMachine,
    Secret,
    Formula,
    /// This node runs a KubeletOverride of it, which hides its own value.
    InAnOverride(String),
    /// The controller would not render it, as this says.
    Refused(String),
    /// In a KubeletConfig it would change this node, or have no effect there, as this says.
    Unsafe {
        node: String,
        why: String,
    },
}

pub fn export(members: &[&Member], overrides: &[NodeOverride]) -> Export {
    let tally = Tally::of_every_field(members);
    let overrides = overrides.iter().filter(|it| members.iter().any(|member| member.name() == it.meta.name));
    let in_overrides: Vec<_> =
        overrides.flat_map(|it| it.values().into_iter().map(|(field, _)| (field, &it.meta.name))).collect();
    let (defaults, _) = Effective::as_far_as_possible(&validate::blank_host(Role::Complete));
    let sized = members.iter().filter_map(|member| member.kubelet().ok()?.1.sizing.as_ref());
    let sized: BTreeSet<&str> = sized.flat_map(|sizing| &sizing.values).map(|it| it.field.as_str()).collect();
    let (mut shared, mut left_out) = (BTreeMap::new(), BTreeMap::new());
    for field in tally.names() {
        let is_set = |source: &ValueSource| *source != ValueSource::Known(Origin::Default);
        let is_default = |it| value::meaning(field, it) == value::meaning(field, defaults.get(RawPath(field)));
        let spread = tally.spread(field, is_set);
        let why = match tally.shared_value(field) {
            _ if let Some((_, node)) =
                in_overrides.iter().find(|(it, _)| is_within(field, it) || is_within(it, field)) =>
            {
                LeftOut::InAnOverride((*node).clone())
            }
            _ if spread.values.is_empty() => continue,
            Some(it) if is_default(it) => continue,
            _ if spread.values.iter().any(|it| it.value.iter().any(|it| it.to_string().contains(value::MASK))) => {
                LeftOut::Secret
            }
            _ if belongs_to_the_machine(field) => LeftOut::OfTheMachine,
            _ if sized.contains(field) => LeftOut::Formula,
            None | Some(None) => LeftOut::Differs(tally.spread(field, |_| true)),
            Some(Some(it)) => {
                shared.insert(field.to_owned(), it.clone());
                continue;
            }
        };
        left_out.insert(field.to_owned(), why);
    }
    while let Some((field, why)) = find_refusal(&shared) {
        shared.remove(&field);
        left_out.insert(field, LeftOut::Refused(why));
    }
    let suspects: Vec<_> = members.par_iter().filter(|member| find_effect(member, &shared).is_some()).collect();
    for member in suspects {
        for (field, why) in find_unsafe(member, &shared) {
            shared.remove(&field);
            left_out.insert(field, LeftOut::Unsafe { node: member.name().to_owned(), why });
        }
    }
    Export { values: nest(&shared), nodes: tally.known.len(), left_out, unknown: tally.unknown }
}

/// A path, a port or a socket that the next image may have elsewhere, and whose change a node would refuse.
fn belongs_to_the_machine(field: &str) -> bool {
    names_one_machine(field)
        || fields::containing(field).is_some_and(|(it, _)| matches!(it.protection, Protection::Change(_)))
}

/// A host may run a value that we take for harmful.
fn find_refusal(values: &BTreeMap<String, Value>) -> Option<(String, String)> {
    let problems = validate::offline(&document::to_yaml(&with_header(nest(values))), true, None);
    problems.into_iter().filter(|problem| problem.is_error()).find_map(|problem| {
        let field = values.keys().find(|it| is_within(it, &problem.field) || is_within(&problem.field, it))?;
        Some((field.clone(), problem.detail))
    })
}

/// The fields that must go before `values` leave this node as it is. Values can depend on each other, so each is tried
/// beside those that have passed, and those that fail get a second try.
fn find_unsafe(member: &Member, values: &BTreeMap<String, Value>) -> BTreeMap<String, String> {
    let mut failed = BTreeMap::new();
    if find_effect(member, values).is_none() {
        return failed;
    }
    let mut passed = BTreeMap::new();
    for (field, it) in values.iter().chain(values) {
        if passed.insert(field.clone(), it.clone()).is_some() {
            continue;
        }
        match find_effect(member, &passed) {
            Some(why) => {
                passed.remove(field);
                failed.insert(field.clone(), why);
            }
            None => drop(failed.remove(field)),
        }
    }
    failed
}

/// What an overlay of `values` would do to the node, beyond what the lack of its pool's other values would.
fn find_effect(member: &Member, values: &BTreeMap<String, Value>) -> Option<String> {
    let (report, kubelet) = member.kubelet().ok()?;
    let node = report.node_input(kubelet);
    let plan_with = |values: &BTreeMap<String, Value>| -> Plan {
        let overlays = [(OVERLAY_PATH.to_owned(), document::to_yaml(&with_header(nest(values))))].into();
        plan::assess(&node, &Desired { overlays, ..Desired::default() }).plan
    };
    let (plan, without) = (plan_with(values), plan_with(&BTreeMap::new()));
    let is_exported = |field: &str| values.keys().any(|it| is_within(it, field) || is_within(field, it));
    let is_new = |field: &str| is_exported(field) || without.changes.iter().all(|it| it.field != field);
    let changes = plan.changes.iter().filter(|it| is_new(&it.field)).map(|it| format!("it would change {it}"));
    let overridden = plan.overridden.iter().map(|it| format!("it would not be in effect: {it}"));
    let errors = plan.problems.iter().filter(|it| it.is_error() && is_exported(&it.field)).map(|it| it.detail.clone());
    changes.chain(overridden).chain(errors).next()
}

fn nest(values: &BTreeMap<String, Value>) -> Object {
    let mut nested = Object::new();
    for (field, it) in values {
        fields::set(&mut nested, field, it.clone());
    }
    nested
}
