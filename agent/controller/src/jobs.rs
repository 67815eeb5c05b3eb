//! Work that runs beside the leader's loop, one job at a time for each name, such as a pool's.

use std::collections::BTreeMap;
use std::task::Poll;

use futures::future::LocalBoxFuture;

pub(super) struct Jobs<T> {
    running: BTreeMap<String, LocalBoxFuture<'static, T>>,
    /// The result of each pool's last job.
    pub results: BTreeMap<String, T>,
}

impl<T> Default for Jobs<T> {
    fn default() -> Self {
        Self { running: BTreeMap::new(), results: BTreeMap::new() }
    }
}

impl<T> Jobs<T> {
    /// Does nothing while the pool's last job is running.
    pub(super) fn start<F: Future<Output = T> + 'static>(&mut self, pool: &str, job: impl FnOnce() -> Option<F>) {
        if !self.running.contains_key(pool) {
            self.running.extend(job().map(|job| (pool.to_owned(), Box::pin(job) as LocalBoxFuture<T>)));
        }
    }

    /// Cancels the jobs of the other pools, and forgets their results.
    pub(super) fn retain(&mut self, keep: impl Fn(&str) -> bool) {
        self.running.retain(|pool, _| keep(pool));
        self.results.retain(|pool, _| keep(pool));
    }

    /// Runs the jobs until one has ended. Safe to cancel.
    pub(super) async fn next(&mut self) {
        let (pool, result) = std::future::poll_fn(|context| {
            let ended = self.running.iter_mut().find_map(|(pool, job)| match job.as_mut().poll(context) {
                Poll::Ready(result) => Some((pool.clone(), result)),
                Poll::Pending => None,
            });
            ended.map_or(Poll::Pending, Poll::Ready)
        })
        .await;
        self.running.remove(&pool);
        self.results.insert(pool, result);
    }
}
