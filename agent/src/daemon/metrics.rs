//! The daemon's metrics. Nothing listens unless the settings name an address.

use std::convert::Infallible;
use std::time::Duration;

use jiff::Timestamp;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;
use tokio::net::TcpListener;

use super::board::{Board, Contact};
use crate::contract::reason::{Code, NodeState, Reason};
use crate::telemetry::http;

type Label = [(&'static str, String); 1];
const RESULTS: [&str; 4] = ["applied", "refused", "rolled_back", "failed"];

pub struct Metrics {
    state: Family<Label, Gauge>,
    applies: Family<Label, Counter>,
    duration: Histogram,
    rollbacks: Counter,
    pub drift: Counter,
}

impl Default for Metrics {
    fn default() -> Self {
        let applies = Family::<Label, Counter>::default();
        // A series that appears only with its first event hides that event from `increase`.
        RESULTS.iter().for_each(|result| drop(applies.get_or_create(&[("result", (*result).to_owned())])));
        let duration = Histogram::new([0.5, 1.0, 2.0, 3.0, 5.0, 10.0, 30.0, 60.0, 300.0, 600.0]);
        Self { state: Family::default(), applies, duration, rollbacks: Counter::default(), drift: Counter::default() }
    }
}

impl Metrics {
    pub fn set_state(&self, current: NodeState) {
        for state in NodeState::ALL {
            self.state.get_or_create(&[("state", state.to_string())]).set((state == current).into());
        }
    }

    pub fn count_apply(&self, outcome: Result<(), &Reason>, took: Duration) {
        let [applied, refused, rolled_back, failed] = RESULTS;
        let result = match outcome {
            Ok(()) => applied,
            Err(reason) if reason.code.state() == NodeState::Unreconcilable => refused,
            Err(reason) if reason.code == Code::RolledBack => rolled_back,
            Err(_) => failed,
        };
        self.applies.get_or_create(&[("result", result.to_owned())]).inc();
        if result == applied {
            self.duration.observe(took.as_secs_f64());
        }
    }

    pub fn count_rollback(&self) {
        self.rollbacks.inc();
    }

    fn encode(&self, contact: &Contact) -> String {
        let last_contact = Gauge::<i64>::default();
        last_contact.set(match contact {
            Contact::NotYet => 0,
            Contact::Lost { since } => since.as_second(),
            // A watch that has gone silent turns into `Lost` within a minute.
            Contact::NoNode | Contact::Node(_) => Timestamp::now().as_second(),
        });
        let mut registry = Registry::with_prefix("kubelet_agent");
        registry.register("state", "1 for the state that the node is in", self.state.clone());
        registry.register("applies", "Attempts to apply a config, by result", self.applies.clone());
        registry.register("apply_duration_seconds", "From a new config to Done", self.duration.clone());
        registry.register("rollbacks", "Rollbacks begun, in proof or in probation", self.rollbacks.clone());
        registry.register("drift", "Foreign changes to what the agent owns", self.drift.clone());
        registry.register("api_last_contact_timestamp_seconds", "When the API server was last in reach", last_contact);
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &registry).map(|()| text).unwrap_or_default()
    }
}

pub async fn serve(board: &Board) -> Infallible {
    let mut listen = board.listen.subscribe();
    loop {
        let address = *listen.borrow_and_update();
        let serving = async {
            let Some(address) = address else { return };
            match TcpListener::bind(address).await {
                // Answering at all shows that the daemon's one thread is not stuck.
                Ok(listener) => http::serve(listener, || board.metrics.encode(&board.contact.borrow()), || true).await,
                Err(error) => log::error!("cannot serve metrics on {address}: {error}. Change metrics.listen"),
            }
        };
        tokio::select! {
            () = async { serving.await; std::future::pending().await } => {}
            _ = listen.changed() => {}
        }
    }
}
