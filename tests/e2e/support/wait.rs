//! Waiting for conditions. Deadlines are generous: they end a broken test, and measure nothing.

use std::fmt::Display;
use std::thread::sleep;
use std::time::{Duration, Instant};

pub const DEADLINE: Duration = Duration::from_secs(120);

/// What a probe may return: `bool`, `Option<T>`, or `Result<T, E>`, whose last error is shown on a timeout.
pub trait Outcome {
    type Value;
    fn into_result(self) -> Result<Self::Value, String>;
}

impl Outcome for bool {
    type Value = ();
    fn into_result(self) -> Result<(), String> {
        self.then_some(()).ok_or_else(|| "false".into())
    }
}

impl<T> Outcome for Option<T> {
    type Value = T;
    fn into_result(self) -> Result<T, String> {
        self.ok_or_else(|| "nothing".into())
    }
}

impl<T, E: Display> Outcome for Result<T, E> {
    type Value = T;
    fn into_result(self) -> Result<T, String> {
        self.map_err(|error| error.to_string())
    }
}

#[track_caller]
pub fn wait_for<O: Outcome>(what: &str, probe: impl FnMut() -> O) -> O::Value {
    wait_for_within(DEADLINE, what, probe)
}

#[track_caller]
pub fn wait_for_within<O: Outcome>(limit: Duration, what: &str, mut probe: impl FnMut() -> O) -> O::Value {
    let start = Instant::now();
    loop {
        match probe().into_result() {
            Ok(value) => return value,
            Err(last) => assert!(start.elapsed() < limit, "waited {limit:?} for {what}; last seen: {last}"),
        }
        // A long wait polls less, to leave the processor to the cluster.
        sleep((start.elapsed() / 10).clamp(Duration::from_millis(50), Duration::from_millis(500)));
    }
}

/// Asserts that something stays true. A slow machine can only make this check less, never fail.
#[track_caller]
pub fn holds_for(period: Duration, what: &str, mut probe: impl FnMut() -> bool) {
    let start = Instant::now();
    loop {
        let last = start.elapsed() >= period;
        assert!(probe(), "after {:?} it no longer held that {what}", start.elapsed());
        if last {
            return;
        }
        sleep(Duration::from_millis(200));
    }
}
