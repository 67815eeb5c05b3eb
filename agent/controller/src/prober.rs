//! Runs the probes that the last pass asked for, beside the leader's loop. Their state is on the pools, so a new
//! leader simply runs them again.

use std::collections::BTreeMap;
use std::time::Duration;

use agent_api::probe::{GREETING, NAME_TO_RESOLVE, NAMESPACE, UNRESOLVED};
use agent_client::error::ApiError;
use agent_client::fleet::probe_pod::{self, Ending, Image, Run};
use agent_rollout::probe::{ProbeCheck, ProbeOutcome, ProbeRequest, Probes};
use futures::FutureExt as _;
use futures::future::{BoxFuture, Shared};
use kube::Client;
use tokio::task::{AbortHandle, JoinSet};

/// How often to try a probe whose request fails, or in which an expected check fails. A DNS pod on
/// the node itself is unready for some seconds after a restart.
const TRIES: u32 = 3;
const PAUSE: Duration = Duration::from_secs(5);

/// Where the image of the probe pods comes from.
#[derive(Clone, Debug)]
pub enum ProbeImage {
    Off,
    Named(String),
    OfOwnPod(String),
}

pub(super) struct Prober {
    client: Client,
    image: ProbeImage,
    /// Deletes the probe pods that an earlier leader has left. New probes wait for it.
    sweep: Shared<BoxFuture<'static, ()>>,
    tasks: JoinSet<Option<(ProbeRequest, ProbeOutcome)>>,
    running: BTreeMap<ProbeRequest, (AbortHandle, Run)>,
    ended: Vec<(ProbeRequest, ProbeOutcome)>,
}

impl Prober {
    pub(super) fn new(client: &Client, image: ProbeImage) -> Self {
        let sweep = sweep(client.clone(), matches!(image, ProbeImage::Named(_) | ProbeImage::OfOwnPod(_)));
        let (sweep, mut tasks) = (sweep.boxed().shared(), JoinSet::new());
        tasks.spawn(sweep.clone().map(|()| None));
        Self { client: client.clone(), image, sweep, tasks, running: BTreeMap::new(), ended: Vec::new() }
    }

    pub(super) fn probes(&self) -> Probes<'_> {
        match self.image {
            ProbeImage::Off => Probes::Off,
            ProbeImage::Named(_) | ProbeImage::OfOwnPod(_) => Probes::Available(&self.ended),
        }
    }

    /// Makes `wanted` the pool's only probe, once its decision is on record.
    pub(super) fn follow(&mut self, pool: &str, wanted: Option<&ProbeRequest>) {
        self.cancel_where(|request| request.pool == pool && Some(request) != wanted);
        if let Some(request) = wanted.filter(|request| !self.running.contains_key(request)) {
            let run = Run::new(&self.client, pool);
            let probe = probe(self.client.clone(), self.image.clone(), run.clone(), request.clone());
            let task = self.tasks.spawn(self.sweep.clone().then(|()| probe));
            self.running.insert(request.clone(), (task, run));
        }
    }

    pub(super) fn cancel_where(&mut self, is_stale: impl Fn(&ProbeRequest) -> bool) {
        self.ended.retain(|(request, _)| !is_stale(request));
        for (_, (task, run)) in self.running.extract_if(.., |request, _| is_stale(request)) {
            task.abort();
            self.tasks.spawn(async move {
                delete_pods(&run).await;
                None
            });
        }
    }

    /// Waits until a probe has ended. Safe to cancel.
    pub(super) async fn next(&mut self) {
        while let Some(ended) = self.tasks.join_next().await {
            if let Ok(Some((request, finding))) = ended
                && self.running.remove(&request).is_some()
            {
                return self.ended.push((request, finding));
            }
        }
        std::future::pending().await
    }
}

async fn sweep(client: Client, may_have_pods: bool) {
    if may_have_pods && let Err(failure) = probe_pod::delete_all(&client).await {
        log::debug!("cannot delete earlier probe pods: {failure}");
    }
}

async fn probe(
    client: Client,
    image: ProbeImage,
    run: Run,
    request: ProbeRequest,
) -> Option<(ProbeRequest, ProbeOutcome)> {
    // Before the change, other nodes are tried too.
    let mut tries_left = if request.is_baseline { TRIES - 1 } else { TRIES };
    loop {
        let answer = try_once(&client, &image, &run, &request.node).await;
        delete_pods(&run).await;
        tries_left -= 1;
        let (is_final, finding) = match answer {
            Ok(finding) => (request.expected.iter().all(|check| finding.passed().contains(check)), finding),
            Err(failure) if let Some(remedy) = remedy_for(&failure) => {
                (true, ProbeOutcome::Inconclusive(format!("no probe pod ran: {failure}; {remedy}")))
            }
            Err(failure) => (false, ProbeOutcome::Inconclusive(format!("no probe pod ran: {failure}"))),
        };
        if is_final || tries_left == 0 {
            return Some((request, finding));
        }
        tokio::time::sleep(PAUSE).await;
    }
}

/// `None` for a failure that may pass by itself.
fn remedy_for(failure: &ApiError) -> Option<String> {
    if failure.is_absent() || failure.is_unauthorized() {
        Some("apply this version's chart or `kubelet-agent manifests`".to_owned())
    } else if matches!(failure.code(), Some(400 | 403 | 422)) {
        Some(format!("exempt the namespace {NAMESPACE} from that quota or policy, or turn the probe off"))
    } else {
        None
    }
}

/// What cannot be deleted now goes with the pool's next probe.
async fn delete_pods(run: &Run) {
    if let Err(failure) = run.delete_own().await {
        log::debug!("cannot delete a probe pod: {failure}");
    }
}

async fn try_once(client: &Client, image: &ProbeImage, run: &Run, node: &str) -> Result<ProbeOutcome, ApiError> {
    let image = match image {
        ProbeImage::Named(name) => Image { name: name.clone(), ..Image::default() },
        ProbeImage::OfOwnPod(pod) => probe_pod::own_image(client, pod).await?,
        ProbeImage::Off => return Ok(ProbeOutcome::Inconclusive("probes are turned off".to_owned())),
    };
    run.delete_leftovers().await?;
    let pod = run.create(node, &image).await?;
    Ok(match run.await_ending(&pod).await? {
        Ending::Exited(status) if status == 0 || status == i32::from(UNRESOLVED) => {
            ran(status == 0, run.log(&pod).await)
        }
        ending => did_not_run(ending),
    })
}

fn ran(resolved: bool, log: Result<String, ApiError>) -> ProbeOutcome {
    let (mut passed, mut failed) = (vec![ProbeCheck::Start], Vec::new());
    if resolved {
        passed.push(ProbeCheck::Dns);
    } else {
        let last_line = log.as_ref().ok().and_then(|log| log.lines().last()?.strip_prefix(GREETING));
        failed.push((
            ProbeCheck::Dns,
            format!("a new pod cannot resolve {NAME_TO_RESOLVE}{}", last_line.unwrap_or_default()),
        ));
    }
    match log {
        Ok(log) if log.contains(GREETING) => passed.push(ProbeCheck::Logs),
        Ok(log) => failed.push((ProbeCheck::Logs, format!("a new pod's log reads {:?}", log.trim()))),
        Err(failure) => {
            failed
                .push((ProbeCheck::Logs, format!("a new pod's log cannot be read through the API server: {failure}")));
        }
    }
    ProbeOutcome::Checked { passed, failed }
}

fn did_not_run(ending: Ending) -> ProbeOutcome {
    let why = match ending {
        // `Evicted` is what a node under pressure says to a new pod. Its agent judges whose doing that is.
        Ending::Rejected(reason, _) if reason.starts_with("OutOf") || reason == "Evicted" => {
            return ProbeOutcome::NoRoom(format!("the node has no room for a probe pod ({reason})"));
        }
        Ending::Rejected(reason, message) => format!("{reason}: {message}"),
        Ending::Exited(status) => format!("it exited with status {status}"),
        Ending::NoImage(why) => {
            format!("a private image needs its pull secret in the namespace {NAMESPACE} too; {why}")
        }
        Ending::NeverRan(why) => why,
    };
    ProbeOutcome::Checked {
        passed: Vec::new(),
        failed: vec![(ProbeCheck::Start, format!("a new pod does not start ({why})"))],
    }
}
