//! The manual agrees with the program. `UPDATE=1 cargo test --test project` rewrites what is generated.

use std::path::{Path, PathBuf};

use agent_api::reason::Code;
use agent_config::kubelet::fields::FIELDS;
use agent_config::kubelet::fields::WorstCase;
use clap::Parser as _;
use kubelet_agent::Cli;

use super::{files_below, read, repository};

fn pages() -> Vec<PathBuf> {
    files_below(&repository().join("docs"), "md")
        .into_iter()
        .chain(["README.md", "CHANGELOG.md", "CONTRIBUTING.md", "SECURITY.md"].map(|page| repository().join(page)))
        .collect()
}

fn describe(argument: &clap::Arg) -> String {
    let values = argument.get_value_names().filter(|_| argument.get_action().takes_values()).unwrap_or_default();
    let flags = argument
        .get_short()
        .map(|short| format!("-{short}"))
        .into_iter()
        .chain(argument.get_long().map(|long| format!("--{long}")));
    let flags = Some(flags.collect::<Vec<_>>().join(", ")).filter(|flags| !flags.is_empty());
    let name = flags.into_iter().chain(values.iter().map(ToString::to_string)).collect::<Vec<_>>().join(" ");
    let mut help = argument.get_help().map(ToString::to_string).unwrap_or_default().replace('|', "\\|");
    if !values.is_empty() {
        let choices: Vec<_> =
            argument.get_possible_values().iter().map(|value| format!("`{}`", value.get_name())).collect();
        help.extend((!choices.is_empty()).then(|| format!(": {}", choices.join(" or "))));
        help.extend(argument.get_default_values().first().map(|value| format!(" [default: `{}`]", value.display())));
    }
    format!("| `{name}` | {help} |\n")
}

fn commands_page() -> String {
    let cli = kubelet_agent::command();
    let table = |command: &clap::Command| {
        let rows: String = command.get_arguments().filter(|argument| !argument.is_hide_set()).map(describe).collect();
        if rows.is_empty() { rows } else { format!("\n| Argument | Meaning |\n|---|---|\n{rows}") }
    };
    let section = |command: &clap::Command| {
        let text = |name: &str, it: &clap::Command| format!("{name}\n\n{}.\n{}", it.get_about().unwrap(), table(it));
        let name = command.get_name();
        let verbs = command.get_subcommands().map(|verb| text(&format!("\n### {name} {}", verb.get_name()), verb));
        text(&format!("\n## {name}"), command) + &verbs.collect::<String>()
    };
    let sections: String = cli.get_subcommands().filter(|command| !command.is_hide_set()).map(section).collect();
    format!(
        "# Commands\n\n<!-- Generated from the program by tests/project/manual.rs. -->\n\n{}\n\nEvery command \
         takes:\n{}{sections}",
        cli.get_after_help().unwrap(),
        table(&cli)
    )
}

fn fields_page() -> String {
    fn listed(items: &[impl ToString]) -> String {
        items.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
    }
    let (mut harmful, mut harmless) = (String::new(), String::new());
    for field in FIELDS {
        let since = if field.since.minor > 30 { format!(" (from {})", field.since) } else { String::new() };
        let name = format!("`{}`{since}", field.path);
        match field.worst_case {
            WorstCase::Harmless(why) => harmless += &format!("| {name} | {why} |\n"),
            WorstCase::Harm { victims, what, safeguards } => {
                harmful += &format!("| {name} | {what} | {} | {} |\n", listed(victims), listed(safeguards));
            }
        }
    }
    format!(
        "# Fields\n\n<!-- Generated from the field table by tests/project/manual.rs. -->\n\n\
         The worst that each field can do with a value that the kubelet's own validation accepts, and what stops it.\n\
         [Checks](checks.md) describes those safeguards. \"Canary\" means that nothing on the node can \
         tell.\n\n\
         | Field | At worst | Hits | Stopped by |\n|---|---|---|---|\n{harmful}\n\
         ## Fields that cost no node and no pod\n\n| Field | Why not |\n|---|---|\n{harmless}"
    )
}

#[test]
fn the_generated_pages_are_current() {
    for (page, text) in [("docs/commands.md", commands_page()), ("docs/fields.md", fields_page())] {
        if std::env::var_os("UPDATE").is_some() {
            std::fs::write(repository().join(page), &text).unwrap();
        }
        assert!(read(page) == text, "{page}: run UPDATE=1 cargo test --test project");
    }
}

#[test]
fn every_reason_code_is_explained_with_its_state() {
    let page = read("docs/reasons.md");
    for code in Code::ALL {
        assert!(page.contains(&format!("| `{code}` | {}", code.state())), "{code}");
    }
}

#[test]
fn every_annotation_setting_and_metric_is_described() {
    let page =
        ["reference", "pools", "rollouts", "internals/controller"].map(|name| read(format!("docs/{name}.md"))).concat();
    let after = |file: &str, mark: &str, end: char| -> Vec<String> {
        let found: Vec<_> = read(file)
            .split(mark)
            .skip(1)
            .filter_map(|rest| Some(rest.trim_start().trim_start_matches('"').split_once(end)?.0.to_owned()))
            .collect();
        assert!(found.len() > 3, "{file}");
        found
    };
    let annotations = after("agent/api/src/annotations.rs", "\"kubelet-agent.io/", '"');
    let settings = after("agent/config/src/settings/mod.rs", "\n    pub ", ':');
    let metrics = after("agent/node/src/daemon/metrics.rs", "registry.register(", '"');
    let names = annotations.iter().chain(&settings).chain(&metrics);
    for name in names.filter(|name| name.chars().all(|c| c.is_alphanumeric() || c == '_')) {
        assert!(page.contains(name.as_str()), "{name}");
    }
}

#[test]
fn every_command_line_in_the_manual_parses() {
    let mut count = 0;
    for page in pages() {
        let text = read(&page);
        let blocks = text.split("```sh\n").skip(1).filter_map(|rest| rest.split("```").next());
        for line in blocks.flat_map(str::lines).map(|line| line.trim_start().trim_start_matches("sudo ")) {
            let words = line.split(['#', '|', '>']).next().unwrap().split_whitespace().collect::<Vec<_>>();
            if words.first() == Some(&"kubelet-agent") {
                let error = Cli::try_parse_from(&words).err().filter(clap::Error::use_stderr);
                assert!(error.is_none(), "{}: {line}: {}", page.display(), error.unwrap());
                count += 1;
            }
        }
    }
    assert!(count > 10);
}

#[test]
fn every_link_in_the_manual_and_of_an_alert_leads_to_its_heading() {
    let is_there = |page: &Path, link: &str| {
        let (file, heading) = link.split_once('#').unwrap_or((link, ""));
        let target = if file.is_empty() { page.to_owned() } else { page.with_file_name(file) };
        let anchor = |line: &str| {
            let title = line.strip_prefix('#')?.trim_start_matches(['#', ' ']).to_lowercase().replace(' ', "-");
            Some(title.replace(|c: char| !c.is_alphanumeric() && c != '-', ""))
        };
        target.exists() && (heading.is_empty() || read(&target).lines().filter_map(anchor).any(|it| it == heading))
    };
    for page in pages() {
        for link in read(&page).split("](").skip(1).filter_map(|rest| rest.split(')').next()) {
            assert!(link.contains("://") || is_there(&page, link), "{}: {link}", page.display());
        }
    }
    let alerts = read("packaging/monitoring/alerts.yaml");
    for alert in alerts.split("- alert: ").skip(1) {
        let link = alert.split_once("runbook_url: ").and_then(|(_, rest)| rest.lines().next());
        assert!(link.is_some_and(|link| is_there(&repository().join("README.md"), link)), "{alert}");
    }
}

#[test]
fn the_state_machine_in_the_manual_has_the_steps_of_next_step_in_their_order() {
    let source = read("agent/node/src/lifecycle/step.rs");
    let variants = source.split(" enum Step {\n").nth(1).unwrap().split("\n}").next().unwrap().lines();
    let steps: Vec<String> = variants
        .filter_map(|line| line.strip_prefix("    ").filter(|line| line.starts_with(char::is_uppercase)))
        .map(|line| line.chars().take_while(char::is_ascii_alphabetic).collect())
        .collect();
    let page = read("docs/internals/architecture.md");
    let table = page.split("| Step | When |").nth(1).unwrap().split("\n\n").next().unwrap();
    assert_eq!(table.lines().filter_map(|row| row.split('`').nth(1)).collect::<Vec<_>>(), steps);
}
