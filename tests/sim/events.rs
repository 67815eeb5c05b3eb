//! What the models tell the invariants, beyond the state that those can see for themselves.

use std::rc::Rc;

use serde_json::Value;

use crate::api::Object;
use crate::kubelet::{Loaded, Rejection, StartCause};
use crate::people::Action;

pub enum Event {
    /// It is about to happen.
    Action(Action),
    /// The JSON that `plan` printed for the edit that follows.
    Forecast(Value),
    /// `rollout undo` has succeeded. It has the name of the config that the pool had before.
    Undone { from: String },
    /// `rollback` has succeeded on this node, which was running this config.
    RolledBackByHand { node: String, from: String },
    /// A person is about to run `resume` on this node.
    ResumedByHand { node: String },
    /// `nodes --wait` has exited 0.
    WaitSucceeded,
    /// By the node's agent.
    Cordoned { node: String },
    /// By the node's agent, through the Eviction API.
    Evicted { node: String, pod: Object },
    /// `before` is what the kubelet ran that this one replaces, if that was healthy.
    KubeletStarted { node: String, cause: StartCause, before: Option<Rc<Loaded>>, loaded: Rc<Loaded> },
    /// A kubelet that has just started refuses a pod that was running.
    PodKilled { node: String, cause: StartCause, pod: Object, why: Rejection },
    /// By the autoscaler. It has the node's `desiredConfig`.
    ScaledDown { config: String },
}
