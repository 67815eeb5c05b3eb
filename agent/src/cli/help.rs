//! `--help`: the commands by who runs them, and an example of each.

use anstyle::Style;
use clap::Command;

const HEADING: Style = Style::new().bold().underline();
const NAME: Style = Style::new().bold();

/// Each with its examples, as what follows the command's name. A command that is in no group is one that only systemd or
/// a pod runs. It has its own `--help`, and is not listed.
type Group = (&'static str, &'static [(&'static str, &'static [&'static str])]);

const GROUPS: [Group; 5] = [
    (
        "Before a change, from a laptop or a pipeline",
        &[
            ("check", &["configs/"]),
            ("plan", &["-f configs/", "--kubelet-version 1.35"]),
            ("schema", &["> kubelet.schema.json"]),
        ],
    ),
    (
        "To see the fleet",
        &[
            ("nodes", &["--problems", "--wait --timeout 1h"]),
            ("get", &["", "maxPods evictionHard"]),
            ("diff", &["node1 node2"]),
            ("explain", &["maxPods --node node1"]),
            ("status", &["--node node1"]),
            ("history", &["--node node1"]),
            ("audit", &["--profile stig -o csv"]),
            ("export", &["--pool worker > worker.yaml"]),
        ],
    ),
    (
        "To steer the fleet",
        &[
            (
                "rollout",
                &[
                    "status --watch",
                    "history worker",
                    "promote worker",
                    "pause worker",
                    "resume worker",
                    "retry worker",
                    "undo worker",
                    "restart worker --dry-run",
                ],
            ),
            ("override", &["set node1 logging.verbosity=5 --for 2h --reason INC-42", "list", "remove node1"]),
        ],
    ),
    (
        "On a node, as root",
        &[
            ("apply", &["kubelet.yaml --dry-run"]),
            ("rollback", &["--dry-run"]),
            ("pause", &[""]),
            ("resume", &[""]),
            ("recover", &[""]),
        ],
    ),
    (
        "To install",
        &[
            ("manifests", &["--crds --image registry.example/kubelet-agent:1.0 | kubectl apply -f -"]),
            ("openshift", &["enable --dry-run", "disable"]),
            ("controller", &["--kubeconfig controller.kubeconfig"]),
            ("install", &[""]),
            ("uninstall", &[""]),
        ],
    ),
];

pub(super) fn arrange(mut cli: Command) -> Command {
    let mut listing = String::new();
    for (heading, commands) in GROUPS {
        // Only Linux has them all.
        let commands: Vec<_> = commands.iter().filter(|(name, _)| cli.find_subcommand(name).is_some()).collect();
        if commands.is_empty() {
            continue;
        }
        listing += &format!("{HEADING}{heading}:{HEADING:#}\n");
        for (name, examples) in commands {
            let about = cli.find_subcommand(name).and_then(Command::get_about).map(ToString::to_string);
            listing += &format!("  {NAME}{name:<10}{NAME:#}  {}\n", about.unwrap_or_default());
            cli = cli.mut_subcommand(name, |command| {
                let of_verb = |verb: Command| {
                    let its: Vec<_> = examples.iter().copied().filter(|it| it.starts_with(verb.get_name())).collect();
                    with_examples(verb, name, &its)
                };
                with_examples(command.mut_subcommands(of_verb), name, examples)
            });
        }
        listing += "\n";
    }
    cli.help_template(format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{listing}{HEADING}Options:{HEADING:#}\n{{options}}{{after-help}}"
    ))
}

fn with_examples(command: Command, name: &str, examples: &[&str]) -> Command {
    let lines: String =
        examples.iter().map(|it| format!("\n  kubelet-agent {name} {it}").trim_end().to_owned()).collect();
    let rest = command.get_after_help().map(|text| format!("\n\n{text}")).unwrap_or_default();
    command.after_help(format!("{HEADING}Examples:{HEADING:#}{lines}{rest}"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cli::command;

    #[test]
    fn every_command_of_a_person_is_listed_with_examples_that_parse() {
        let listed = || GROUPS.iter().flat_map(|(_, commands)| *commands);
        for it in command().get_subcommands().filter(|it| !it.is_hide_set()) {
            let is_for_systemd = ["run", "gate", "prestart"].contains(&it.get_name());
            assert_eq!(listed().any(|(name, _)| *name == it.get_name()), !is_for_systemd, "{}", it.get_name());
            for verb in it.get_subcommands() {
                assert!(verb.get_after_help().unwrap().to_string().contains(&format!(" {}", verb.get_name())));
            }
        }
        for (name, example) in listed().flat_map(|(name, examples)| examples.iter().map(move |it| (name, it))) {
            let words = example.split(['>', '|']).next().unwrap().split_whitespace();
            command().try_get_matches_from(["kubelet-agent", name].into_iter().chain(words)).unwrap();
        }
        let help = command().render_help().to_string();
        assert!(help.contains("On a node, as root:") && !help.contains("prestart"), "{help}");
    }
}
