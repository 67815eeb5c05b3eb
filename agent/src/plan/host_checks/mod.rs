//! What depends on the machine.

mod files;
mod kernel;
mod resources;

pub(crate) use self::files::referenced_files;
pub(crate) use self::kernel::KERNEL_DEFAULTS;
use self::resources::{crowded_out, oversized, pressure, topology};
use super::capacity::Resource;
use super::facts::HostFacts;
use crate::kubelet::effective::Effective;
use crate::kubelet::inputs::Inputs;
use crate::kubelet::problem::Problem;

/// What would stop the kubelet on this machine.
pub(super) fn fatal(inputs: &Inputs, from: Option<&Effective>, to: &Effective, host: &HostFacts) -> Vec<Problem> {
    let mut problems = files::unusable(inputs, to, host);
    problems.retain(|problem| problem.field != "resolvConf");
    problems.extend(files::missing_sockets(from, to, host));
    problems.extend(kernel::addresses(to, host).chain(kernel::features(to, host)).chain(kernel::sysctls(to, host)));
    problems.extend(
        topology(to, host).into_iter().chain(Resource::ALL.into_iter().filter_map(|it| oversized(it, to, host))),
    );
    problems
}

/// What the change would do to pods on this machine, though the kubelet would run.
pub(super) fn harm(inputs: &Inputs, from: Option<&Effective>, to: &Effective, host: &HostFacts) -> Vec<Problem> {
    let found = |config| {
        let resolver =
            files::unusable(inputs, config, host).into_iter().filter(|problem| problem.field == "resolvConf");
        resolver.chain(Resource::ALL.into_iter().filter_map(|it| crowded_out(it, config, host))).collect::<Vec<_>>()
    };
    let old = from.map(found).unwrap_or_default();
    found(to).into_iter().filter(|problem| !old.contains(problem)).chain(pressure(from, to, host)).collect()
}
