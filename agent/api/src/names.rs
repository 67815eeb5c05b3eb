//! The API server's rules for the names of objects, and for the keys and values of labels.

const LONGEST_LABEL: usize = 63;
const LONGEST_SUBDOMAIN: usize = 253;

/// As the name of a namespace must be.
pub fn is_dns_label(text: &str) -> bool {
    text.len() <= LONGEST_LABEL && is_dns_part(text)
}

/// As the name of a Node or of a custom resource must be.
pub fn is_dns_subdomain(text: &str) -> bool {
    text.len() <= LONGEST_SUBDOMAIN && text.split('.').all(is_dns_part)
}

/// Also the rule for the key of a taint.
pub fn is_label_key(text: &str) -> bool {
    let (prefix, name) = text.split_once('/').map_or((None, text), |(prefix, name)| (Some(prefix), name));
    prefix.is_none_or(is_dns_subdomain) && !name.is_empty() && is_label_value(name)
}

pub fn is_label_value(text: &str) -> bool {
    const PUNCTUATION: [char; 3] = ['-', '_', '.'];
    text.len() <= LONGEST_LABEL
        && text.trim_matches(PUNCTUATION) == text
        && text.chars().all(|c| c.is_ascii_alphanumeric() || PUNCTUATION.contains(&c))
}

/// Why no object can have a label with this key and one of these values.
pub fn label_error(key: &str, values: &[String]) -> Option<String> {
    const RULE: &str = "up to 63 letters and digits, with -, _ or . between them";
    if !is_label_key(key) {
        return Some(format!(
            "{key:?} cannot be a label's key; after an optional prefix such as example.com/, use {RULE}"
        ));
    }
    let value = values.iter().find(|value| !is_label_value(value))?;
    Some(format!("{value:?} cannot be a value of the label {key}; use {RULE}"))
}

fn is_dns_part(text: &str) -> bool {
    !text.is_empty()
        && text.trim_matches('-') == text
        && text.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_rule_takes_what_the_api_server_takes() {
        let (long, too_long) = ("a".repeat(64), "a".repeat(254));
        // A DNS label, a DNS subdomain, a label's key, and a label's value.
        for (text, expected) in [
            ("worker-1", [true, true, true, true]),
            ("a.b", [false, true, true, true]),
            ("More_Pods", [false, false, true, true]),
            ("a..b", [false, false, true, true]),
            ("node-role.kubernetes.io/worker", [false, false, true, false]),
            ("", [false, false, false, true]),
            (&long, [false, true, false, false]),
            (&format!("{long}.io/a"), [false, false, true, false]),
        ] {
            let rules = [is_dns_label, is_dns_subdomain, is_label_key, is_label_value];
            assert_eq!(rules.map(|rule| rule(text)), expected, "{text}");
        }
        for text in ["-a", "a.", "a b", "é", "a/", "/a", "a/b/c", "Example.com/a", &too_long] {
            assert!(!is_dns_subdomain(text) && !is_label_key(text) && !is_label_value(text), "{text}");
        }
    }
}
