//! `generate`: man pages and shell completions, for packagers.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Context as _;
use clap_complete::Shell;

use super::output::Exit;

const COMPLETIONS: [(Shell, &str); 3] = [
    (Shell::Bash, "bash-completion/completions"),
    (Shell::Fish, "fish/vendor_completions.d"),
    (Shell::Zsh, "zsh/site-functions"),
];

#[derive(clap::Args)]
pub(super) struct Args {
    /// Where to write them, such as /usr/local/share
    #[arg(value_name = "DIR")]
    share: PathBuf,
}

pub(super) async fn run(args: Args, cli: clap::Command) -> anyhow::Result<Exit> {
    write_all(&args.share, &cli).with_context(|| format!("cannot write below {}", args.share.display()))?;
    Ok(Exit::Done)
}

fn write_all(share: &Path, cli: &clap::Command) -> std::io::Result<()> {
    let folder = |name| fs::create_dir_all(share.join(name)).map(|()| share.join(name));
    clap_mangen::generate_to(cli.clone(), folder("man/man1")?)?;
    for (shell, name) in COMPLETIONS {
        clap_complete::generate_to(shell, &mut cli.clone(), "kubelet-agent", folder(name)?)?;
    }
    Ok(())
}
