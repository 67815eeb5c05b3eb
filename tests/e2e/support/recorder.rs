//! A watch on one Node, for states that polling would miss.

use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures::StreamExt;
use kube::Client;
use kube::api::WatchEvent;
use serde_json::Value;
use tokio::task::JoinHandle;

use super::{Annotations, Node, wait_for};

type Versions = Arc<Mutex<Vec<(Instant, Value)>>>;

pub struct Recorder {
    versions: Versions,
    task: JoinHandle<()>,
}

impl Recorder {
    pub(super) fn start(node: &Node<'_>) -> Self {
        let path = format!("/api/v1/nodes?fieldSelector=metadata.name={}", node.name);
        let list = node.lab.get(&path);
        let versions = Arc::new(Mutex::new(vec![(Instant::now(), list["items"][0].clone())]));
        let api = &node.lab.api;
        let task = api.runtime.spawn(follow(api.client.clone(), path, version_of(&list), versions.clone()));
        Self { versions, task }
    }

    /// Every version of the Node so far, from the one at the start, with the time when it arrived.
    pub fn versions(&self) -> Vec<(Instant, Value)> {
        assert!(!self.task.is_finished(), "the recorder lost its place in the watch");
        self.versions.lock().unwrap().clone()
    }

    /// Every state of the annotations so far, without repeats. The watch may lag a poll: call `wait` first.
    pub fn seen(&self) -> Vec<Annotations> {
        let mut seen: Vec<_> = self.versions().iter().map(|(_, node)| Annotations::of(node)).collect();
        seen.dedup();
        seen
    }

    /// Waits until such a state was recorded, and returns all states so far.
    #[track_caller]
    pub fn wait(&self, what: &str, accept: impl Fn(&Annotations) -> bool) -> Vec<Annotations> {
        self.arrival(what, |node| accept(&Annotations::of(node)));
        self.seen()
    }

    /// Waits for the first such version of the Node, and returns when it arrived.
    #[track_caller]
    pub fn arrival(&self, what: &str, accept: impl Fn(&Value) -> bool) -> Instant {
        wait_for(what, || {
            let versions = self.versions();
            let found = versions.iter().find(|(_, node)| accept(node)).map(|(time, _)| *time);
            found.ok_or_else(|| format!("{:#?}", versions.last().map(|(_, node)| Annotations::of(node).0)))
        })
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        self.task.abort();
    }
}

fn version_of(object: &Value) -> String {
    object["metadata"]["resourceVersion"].as_str().unwrap().to_owned()
}

/// Resumes after an outage. Ends if the server has forgotten the version, since states would then be missing.
async fn follow(client: Client, path: String, mut version: String, versions: Versions) {
    loop {
        let request = http::Request::get(format!("{path}&watch=true&resourceVersion={version}")).body(vec![]).unwrap();
        if let Ok(events) = client.request_events::<Value>(request).await {
            let mut events = pin!(events);
            while let Some(Ok(event)) = events.next().await {
                match event {
                    WatchEvent::Added(node) | WatchEvent::Modified(node) | WatchEvent::Deleted(node) => {
                        version = version_of(&node);
                        versions.lock().unwrap().push((Instant::now(), node));
                    }
                    WatchEvent::Error(status) if status.code == 410 => return,
                    WatchEvent::Error(_) | WatchEvent::Bookmark(_) => {}
                }
            }
        }
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
}
