//! `check`: validation and the plan, with no node and no privileges.

mod args;
mod findings;
mod github;
mod one_file;
mod pool;
mod several;
mod sizes;

use std::path::{Path, PathBuf};

use agent_api::crd::{kubelet_config, machine_config};
use agent_api::digest::Digest;
use agent_config::machine_config::file::manifest::{self, Contents, Manifest};

pub(super) use self::args::Args;
use self::args::CheckFormat;
use self::one_file::Checked;
use self::pool::OfflineCluster;
use super::input;
use super::objects::{InFile, Objects};
use super::output::{self, Exit, Output};
use super::verdict::Verdict;

pub(super) async fn run(args: Args) -> anyhow::Result<Exit> {
    if args.files.iter().any(is_stdin) && args.against.as_ref().is_some_and(is_stdin) {
        output::complain("only one of FILE and OLD can be standard input; name a file for the other");
        return Ok(Exit::Usage);
    }
    check(&args)
}

fn is_stdin(path: &PathBuf) -> bool {
    path == Path::new("-")
}

fn check(args: &Args) -> anyhow::Result<Exit> {
    let file = match &args.files[..] {
        [file] if !args.pools && !args.excluded.covers(file) && (is_stdin(file) || !file.is_dir()) => file,
        _ => return check_several(args, None),
    };
    let bytes = match input::read(file) {
        Ok(bytes) => bytes,
        Err(problem) => return show_one(file, &Checked::unreadable(Digest::sha256([]), problem), args),
    };
    let mut checked = one_file::check(file, &bytes, args, args.old().and_then(|old| Ok((old, args.assumed()?))));
    let contents = manifest::read(file, &bytes, args.merge);
    let is_a_config = |it: &&Manifest| [kubelet_config::KIND, machine_config::KIND].contains(&it.kind);
    let configs = contents.manifests.iter().filter(is_a_config).count();
    if checked.is_of_another_kind(&contents) || !contents.manifests.is_empty() && configs != 1 {
        return check_several(args, Some(&bytes));
    }
    if checked.was_read {
        let mut objects = Objects::default();
        let faults = objects.add("", Contents { is_a_config: false, ..contents });
        let cluster = OfflineCluster::new(&objects);
        let others =
            [faults, cluster.check_selectors(), cluster.check_pools_and_policies(), objects.not_checked.clone()]
                .concat();
        for InFile { problem, .. } in others {
            if !checked.plans.overall.problems.contains(&problem) {
                checked.plans.overall.add(problem);
            }
        }
    }
    show_one(file, &checked, args)
}

fn show_one(path: &Path, checked: &Checked, args: &Args) -> anyhow::Result<Exit> {
    let plans = &checked.plans;
    show(
        args.format,
        plans,
        || plans.render(args.against.is_some()),
        || github::annotations(&checked.problems_in(path)),
    )?;
    Ok(Verdict::of(&plans.overall.problems).exit(args.strict))
}

fn check_several(args: &Args, only_file: Option<&[u8]>) -> anyhow::Result<Exit> {
    let Ok(findings) = several::check(args, only_file) else {
        output::complain(
            "the old config is OpenShift's, whose controller merges each KubeletConfig on its own. Give one at a time, \
             or ask the cluster with `kubelet-agent plan -f`. Where our controller renders, add --controller kubelet-agent",
        );
        return Ok(Exit::Usage);
    };
    show(
        args.format,
        &findings,
        || findings.render(args.against.is_some()),
        || github::annotations(&findings.problems),
    )?;
    Ok(Verdict::of(findings.problems.iter().map(|it| &it.problem)).exit(args.strict))
}

fn show(
    format: CheckFormat,
    value: &impl serde::Serialize,
    text: impl FnOnce() -> String,
    annotations: impl FnOnce() -> String,
) -> anyhow::Result<()> {
    match format {
        CheckFormat::Text => output::print(&text()),
        CheckFormat::Json => Output { format: output::Format::Json }.show(value, text),
        CheckFormat::Github => output::print(&(annotations() + &github::quoted(&text()))),
    }
}
