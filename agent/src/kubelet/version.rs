//! A kubelet's minor version.

use std::fmt;
use std::str::FromStr;

/// `1.<minor>`. Patch releases do not change the configuration.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Version {
    pub minor: u16,
}

impl Version {
    /// The range that the tables of fields and feature gates cover.
    pub(crate) const OLDEST: Self = Self::new(30);
    pub(crate) const NEWEST: Self = Self::new(36);

    pub(crate) const fn new(minor: u16) -> Self {
        Self { minor }
    }
}

impl FromStr for Version {
    type Err = String;

    /// Takes `1.34`, `v1.34.3+k3s1` and the output of `kubelet --version`.
    fn from_str(text: &str) -> Result<Self, String> {
        let number = text.split_whitespace().last().unwrap_or_default();
        let rest = number.trim_start_matches('v').strip_prefix("1.");
        let minor = rest.and_then(|rest| rest.split(['.', '-', '+']).next()?.parse().ok());
        minor.map(Self::new).ok_or_else(|| "expected a Kubernetes version such as 1.34 or v1.34.3".to_owned())
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "1.{}", self.minor)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_are_read_as_tools_print_them() {
        for text in ["1.34", "v1.34.3", "v1.34.3+k3s1", "Kubernetes v1.34.3-eks-1\n"] {
            assert_eq!(text.parse(), Ok(Version::new(34)), "{text}");
        }
        for text in ["", "34", "4.17", "1.x"] {
            assert!(text.parse::<Version>().is_err(), "{text}");
        }
    }
}
