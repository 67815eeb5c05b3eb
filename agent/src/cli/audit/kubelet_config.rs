//! What fixes an audit's failures, for `kubectl apply`. All else is a comment.

use std::collections::BTreeMap;

use agent_fleet::audit::fix::{PoolFix, Remediation, Unfixed};
use agent_fleet::member::Unknown;

use crate::cli::laptop::{count_nodes, some_names};
use crate::cli::yaml::{comments, document};

const MOST_CARE: usize = 20;

pub(super) fn render(Remediation { objects, left }: &Remediation, unknown: &[Unknown]) -> String {
    let mut lines = vec![match (objects.is_empty(), left.is_empty()) {
        (false, _) => "Before you apply this file, `kubelet-agent plan -f FILE` shows what it does to pods.".to_owned(),
        (true, false) => "No overlay fixes any of the failures, so there is nothing to apply.".to_owned(),
        (true, true) => "No failure is known, so there is nothing to apply.".to_owned(),
    }];
    for Unfixed { id, subject, why, nodes } in left {
        let control = if id == subject { subject.clone() } else { format!("{id} ({subject})") };
        lines.extend([String::new(), format!("Not fixed: {control}, on {}", named(nodes)), format!("  {why}")]);
    }
    let mut by_reason: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for it in unknown {
        by_reason.entry(&it.reason).or_default().push(&it.node);
    }
    for (reason, nodes) in by_reason {
        lines.extend([String::new(), format!("Unknown, on {}", named(&nodes)), format!("  {reason}")]);
    }
    comments(&lines) + &objects.iter().map(object).collect::<Vec<_>>().join("---\n")
}

fn object(PoolFix { pool, object, control_ids, care }: &PoolFix) -> String {
    let mut lines = vec![format!("In the pool {pool}, this fixes {}", control_ids.join(", "))];
    lines.extend(care.iter().take(MOST_CARE).map(|care| format!("Take care: {care}")));
    if care.len() > MOST_CARE {
        lines.push(format!("Take care: `kubelet-agent plan` has {} more such notes", care.len() - MOST_CARE));
    }
    format!("\n{}{}", comments(&lines), document(object))
}

fn named(nodes: &[&str]) -> String {
    format!("{}: {}", count_nodes(nodes.len()), some_names(nodes))
}
