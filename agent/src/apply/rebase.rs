//! Keeps a change true to a main file that someone else has rewritten under it. No I/O.

use crate::kubelet::content::Content;
use crate::kubelet::inputs::Inputs;
use crate::plan;
use crate::state::model::{Change, Standing};

/// Both sides of an overlay's change become that overlay on `main`. A whole file is ours, and stays as it is.
pub(super) fn rebase(change: &mut Change, main: &Content) {
    let Some(path) = change.layout.config_file.clone().filter(|_| change.layout.config_dir.is_none()) else { return };
    if change.goal.desired().is_none_or(|desired| desired.complete.is_some()) {
        return;
    }
    let files = [(path.clone(), main.clone())].into();
    let disk = Inputs { config_file: Some(path.clone()), args: change.layout.args.clone(), files, ..Inputs::default() };
    let merged = change.goal.merged.as_ref().or(change.previous.merged.as_ref());
    let on_it = |standing: &Standing| {
        plan::target(&standing.desired().cloned().unwrap_or_default(), &disk, merged, standing.size()).ok()
    };
    let Some((old, new)) = on_it(&change.previous).zip(on_it(&change.goal)) else { return };
    for file in change.files.iter_mut().filter(|file| file.path == path) {
        file.old = old.inputs.main().cloned();
        file.new = new.inputs.main().cloned();
    }
    change.previous.merged = old.merged;
    change.goal.merged = new.merged;
}
