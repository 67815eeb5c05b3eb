//! Reasons to turn a config away that lie in this node's past, not in the config.

use crate::contract::reason::{Code, Reason};
use crate::contract::text::some_of;
use crate::machine_config::desired::Desired;
use crate::settings::Settings;
use crate::state::model::State;

pub fn admit(desired: &Desired, state: &State, settings: &Settings) -> Result<(), Reason> {
    let hash = desired.hash();
    if let Some(reason) = state.failure_of(&hash) {
        return Err(reason.clone());
    }
    let Some(name) = &desired.name else { return Ok(()) };
    let rendered = state.standing.rendered.as_ref();
    let tried = state.failed.iter().any(|failed| failed.name.as_ref() == Some(name));
    if desired.pool_owned && rendered.filter(|it| it.name == *name).map_or(tried, |it| it.hash != hash) {
        return Err(Reason::new(
            Code::ChangedInPlace,
            format!(
                "the content of {name} changed under the same name. A pool owns it, so following that would change \
                 every node at once. Undo the edit, and change a KubeletConfig instead"
            ),
        ));
    }
    let Some(rendered) = rendered.filter(|_| !settings.accept_ignored_changes) else { return Ok(()) };
    let changed = desired.ignored_changes(&rendered.ignored);
    if changed.is_empty() {
        return Ok(());
    }
    Err(Reason::new(
        Code::UnsupportedChange,
        format!(
            "{name} differs from {} in content that is not the kubelet's ({}), which this agent does not apply. \
             Leave that out, or set accept_ignored_changes = true in the node's settings",
            rendered.name,
            some_of(&changed, 8)
        ),
    ))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::contract::digest::Digest;
    use crate::machine_config::desired::Ignored;

    fn config(name: &str, text: &str, units: &str) -> Desired {
        let sections = [("units".to_owned(), Digest::of([units.as_bytes()]))].into();
        let ignored = Some(Ignored { summary: "1 unit".into(), sections });
        Desired { name: Some(name.into()), complete: Some(text.into()), ignored, ..Desired::default() }
    }

    fn after(first: &Desired) -> State {
        State { standing: State::default().standing.with(first, None, None), ..State::default() }
    }

    fn code(desired: &Desired, state: &State) -> Option<Code> {
        admit(desired, state, &Settings::default()).err().map(|reason| reason.code)
    }

    #[test]
    fn other_content_may_not_change_after_the_first_config() {
        let (first, second) = (config("a", "1", "x"), config("b", "1", "y"));
        assert_eq!(code(&second, &State::default()), None);
        assert_eq!(code(&config("b", "2", "x"), &after(&first)), None);
        assert_eq!(code(&second, &after(&first)), Some(Code::UnsupportedChange));
        assert_eq!(code(&Desired { ignored: None, ..second.clone() }, &after(&first)), Some(Code::UnsupportedChange));
        assert!(
            admit(&second, &after(&first), &Settings { accept_ignored_changes: true, ..Settings::default() }).is_ok()
        );
    }

    #[test]
    fn an_edit_in_place_is_followed_unless_a_pool_owns_it() {
        let (state, edited) = (after(&config("a", "1", "x")), config("a", "2", "x"));
        assert_eq!(code(&edited, &state), None);
        assert_eq!(code(&Desired { pool_owned: true, ..edited }, &state), Some(Code::ChangedInPlace));
    }

    #[test]
    fn failed_bytes_stay_failed_under_any_name_until_forgiven() {
        let mut state = State::default();
        state.remember_failure(&config("a", "bad", "x"), &Reason::new(Code::RolledBack, "why"));
        assert_eq!(code(&config("b", "bad", "x"), &state), Some(Code::RolledBack));
        state.forgive();
        assert_eq!(code(&config("b", "bad", "x"), &state), None);
    }
}
