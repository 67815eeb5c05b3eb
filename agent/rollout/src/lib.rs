//! Decides what each pool runs, and which of its nodes get that config next. No I/O.
//!
//! [`resolve`] renders a pool's sources and picks its config. [`decision`] moves the rollout on, as far as the
//! [`evidence`] allows, and keeps its progress in a [`record`], which a [`pool_rollout`] stores. [`state`] says where a
//! rollout is: [`status`] turns that into the pool's conditions, and [`verdict`] into the result of `nodes --wait`.
//!
//! A *trial* is a change on a node that goes alone, with a probe before and after. A *canary* is the node of the first
//! trial on its *kind* of node. It must stay healthy for the *soak* before others follow. A *slot* is one unit of
//! `maxUnavailable`.

pub mod amounts;
pub mod census;
pub mod checks;
pub mod cluster;
pub mod decision;
pub mod evidence;
pub mod halt;
pub mod history;
pub mod hold;
pub mod joining;
mod labels;
pub mod membership;
pub mod migration;
pub mod node;
pub mod node_action;
pub mod outlook;
pub mod overrides;
pub mod policy;
pub mod pool;
pub mod pool_rollout;
pub mod probe;
pub mod queue;
pub mod readiness;
pub mod record;
pub mod render;
pub mod resolve;
pub mod state;
pub mod status;
pub mod undo;
mod update_order;
pub mod verdict;
pub mod warnings;
mod window;

#[cfg(test)]
mod tests;
