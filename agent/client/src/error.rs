//! Why a request to the API server failed.

use std::error::Error;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ApiError {
    /// The server answered, and said no.
    #[error("{message} (HTTP {code})")]
    Refused {
        code: u16,
        message: String,
        /// A more precise reason, such as the PodDisruptionBudget that blocks an eviction.
        cause: Option<String>,
    },
    #[error("{0}")]
    Unreachable(String),
}

impl ApiError {
    pub fn timed_out() -> Self {
        Self::Unreachable("no answer in time".into())
    }

    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Refused { code, .. } => Some(*code),
            Self::Unreachable(_) => None,
        }
    }

    pub fn is_absent(&self) -> bool {
        self.code() == Some(404)
    }

    /// Someone else changed the object first.
    pub fn is_conflict(&self) -> bool {
        self.code() == Some(409)
    }

    pub fn is_denied(&self) -> bool {
        matches!(self.code(), Some(401 | 403))
    }

    /// We lack the right. A quota or an admission policy also answers 403, and only the message tells them apart.
    pub fn is_unauthorized(&self) -> bool {
        self.code() == Some(401)
            || matches!(self, Self::Refused { code: 403, message, .. } if message.contains("\" cannot "))
    }
}

/// Never with the body of a response, which may hold the pull secret.
impl From<kube::Error> for ApiError {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => Self::Refused {
                code: status.code,
                message: status.message.trim().to_owned(),
                cause: status.details.and_then(|details| Some(details.causes.into_iter().next()?.message)),
            },
            kube::Error::SerdeError(error) => error.into(),
            error => Self::Unreachable(root_cause(&error)),
        }
    }
}

impl From<serde_json::Error> for ApiError {
    fn from(error: serde_json::Error) -> Self {
        Self::Unreachable(format!("the answer is not what we expect, at column {}", error.column()))
    }
}

impl From<prost::DecodeError> for ApiError {
    fn from(error: prost::DecodeError) -> Self {
        Self::Unreachable(format!("the answer is not what we expect: {error}"))
    }
}

pub(super) fn root_cause(error: &dyn Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
