//! The nine invariants of docs/internals/architecture.md, checked after every step.
//!
//! They are judged as a user would: by the Node's annotations, the pool, and what commands print, against what the
//! models know to be true. None calls the product's decisions.

mod budget;
mod convergence;
mod done;
mod fault;
mod forecast;
mod harm;
mod pods;
mod starts;
mod undo;
mod view;

use std::cell::RefCell;

pub use convergence::is_at_rest;
pub use fault::{Fault, Violation};
use tokio::time::timeout;

use self::view::View;
use crate::events::Event;
use crate::script::Script;
use crate::world::{secs, world};

type Verdict = Result<(), Violation>;

/// One or two invariants, with what they remember.
trait Invariant {
    fn on_event(&mut self, _event: &Event, _view: &View) -> Verdict {
        Ok(())
    }

    fn after_step(&mut self, _view: &View) -> Verdict {
        Ok(())
    }

    /// Once faults have stopped, and the cluster has had time to come to rest.
    fn at_the_end(&mut self, _view: &View) -> Verdict {
        Ok(())
    }
}

/// Checks each pool on its own.
pub struct Checker(Vec<PoolChecker>);

impl Checker {
    pub fn new(script: &Script) -> Self {
        Self(script.pools().into_iter().map(|pool| PoolChecker::new(pool, script.max_unavailable)).collect())
    }

    fn check(&mut self) -> Verdict {
        let events = world().events.take();
        self.0.iter_mut().try_for_each(|pool| pool.check(&events))
    }

    pub fn check_at_the_end(&mut self) -> Verdict {
        self.check()?;
        let check = |PoolChecker { invariants, view }: &mut PoolChecker| {
            invariants.iter_mut().try_for_each(|it| it.at_the_end(view))
        };
        self.0.iter_mut().try_for_each(check)
    }
}

struct PoolChecker {
    invariants: Vec<Box<dyn Invariant>>,
    view: View,
}

impl PoolChecker {
    fn new(pool: &'static str, max_unavailable: u64) -> Self {
        let invariants: Vec<Box<dyn Invariant>> = vec![
            Box::new(pods::NoPodEndsUnannounced::default()),
            Box::new(pods::NoDataIsLost),
            Box::new(starts::NoStartLosesTheNode::default()),
            Box::new(done::DoneIsTrue::default()),
            Box::new(harm::BadConfigReachesOneNode::default()),
            Box::new(budget::BudgetHolds::new(max_unavailable)),
            Box::new(undo::GoingBackGoesBackOneChange::default()),
            Box::new(forecast::ForecastIsTheOutcome::default()),
            Box::new(convergence::ItConverges::default()),
        ];
        Self { invariants, view: View::new(pool) }
    }

    fn check(&mut self, events: &[Event]) -> Verdict {
        self.view.refresh();
        for event in events {
            self.view.take_in(event);
            for invariant in &mut self.invariants {
                invariant.on_event(event, &self.view)?;
            }
        }
        self.invariants.iter_mut().try_for_each(|invariant| invariant.after_step(&self.view))
    }
}

/// Ends at the first violation.
pub async fn watch(checker: &RefCell<Checker>) -> Violation {
    let mut steps = world().steps.subscribe();
    loop {
        // Some invariants are about how long a state lasts.
        drop(timeout(secs(15), steps.changed()).await);
        if let Err(violation) = checker.borrow_mut().check() {
            return violation;
        }
    }
}
