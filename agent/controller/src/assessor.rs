//! Lists the KubeletReports to assess a pool. They are too large to keep.

use std::time::Duration;

use agent_api::crd::kubelet_report;
use agent_client::clock;
use agent_client::fleet::mirror::Mirror;
use agent_client::listing::Listing;
use agent_fleet::member::StoredReport;
use agent_fleet::outlook::Assessor;
use agent_rollout::membership;
use agent_rollout::outlook::Outlook;
use kube::Client;

const PAGE_SIZE: u32 = 100;
const PAUSE: Duration = Duration::from_secs(5);

/// `None` while the pool has no stored config.
pub(super) fn assess(client: &Client, mirror: &Mirror, pool: &str) -> Option<impl Future<Output = Outlook> + use<>> {
    let record = mirror.pools.get(pool)?.record.as_ref()?;
    let config = mirror.machine_configs.get(&record.config)?;
    let last_good = record.last_good.as_ref().and_then(|name| mirror.machine_configs.get(name));
    let members = membership::members(&mirror.active_pools(), mirror.nodes.iter()).remove(pool)?;
    let mut assessor = Assessor::new(config, last_good, record.change.as_ref()?.fields.clone(), &members.nodes);
    assessor.keep_overrides(config, mirror.overrides.iter(), &members.nodes, clock::now());
    let (client, pool) = (client.clone(), pool.to_owned());
    Some(async move {
        let listing = Listing { path: kubelet_report::PATH, labels: "", fields: "", page_size: PAGE_SIZE };
        let mut take = |page: Vec<StoredReport>| {
            for report in &page {
                assessor.take_in(report);
            }
        };
        while let Err(failure) = listing.each_page(&client, &mut take).await {
            log::warn!("cannot list the KubeletReports to assess the pool {pool}: {failure}");
            // A cluster may do without reports. Its nodes are then all of one kind, and each judges for itself.
            if failure.is_absent() || failure.is_denied() {
                break;
            }
            tokio::time::sleep(PAUSE).await;
        }
        assessor.finish(clock::now())
    })
}
