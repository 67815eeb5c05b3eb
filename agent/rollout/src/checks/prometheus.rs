//! A query for Prometheus' `/api/v1/query`, and its answer.

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::answer::Answer;

#[derive(Deserialize)]
#[serde(tag = "status", rename_all = "lowercase")]
enum Response {
    Success { data: Data },
    Error { error: String },
}

#[derive(Deserialize)]
#[serde(tag = "resultType", content = "result", rename_all = "lowercase")]
enum Data {
    Vector(Vec<Series>),
    Scalar(Sample),
    Matrix(IgnoredAny),
    String(IgnoredAny),
}

#[derive(Deserialize)]
struct Series {
    value: Sample,
}

#[derive(Deserialize)]
struct Sample(IgnoredAny, String);

/// The rest of a query's grammar is for the server to judge, since those that take PromQL extend it in their own ways.
pub(super) fn check_brackets(query: &str) -> Result<(), String> {
    // What must still come, the innermost last. A comment ends with its line.
    let mut awaited = Vec::new();
    let mut characters = query.chars().chain(['\n']);
    while let Some(character) = characters.next() {
        match (awaited.last(), character) {
            (Some(end), _) if *end == character => drop(awaited.pop()),
            (Some('"' | '\''), '\\') => drop(characters.next()),
            (Some('"' | '\'' | '`' | '\n'), _) => {}
            (_, '"' | '\'' | '`') => awaited.push(character),
            (_, '#') => awaited.push('\n'),
            (_, '(') => awaited.push(')'),
            (_, '[') => awaited.push(']'),
            (_, '{') => awaited.push('}'),
            (_, ')' | ']' | '}') => {
                return Err(format!("prometheus has a {character} that closes nothing; correct the query"));
            }
            _ => {}
        }
    }
    awaited.last().map_or(Ok(()), |end| Err(format!("prometheus lacks a closing {end}; correct the query")))
}

pub fn interpret(status: u16, body: &[u8]) -> Answer {
    let unknown = |why: &str| Answer::Unknown(why.to_owned());
    let samples = match serde_json::from_slice(body) {
        Ok(Response::Success { data: Data::Vector(series) }) => series.into_iter().map(|it| it.value).collect(),
        Ok(Response::Success { data: Data::Scalar(sample) }) => vec![sample],
        Ok(Response::Success { .. }) => return unknown("its query gives a range or a string; make it give numbers"),
        Ok(Response::Error { error }) => return unknown(&format!("Prometheus says: {error}")),
        Err(_) => {
            return unknown(&format!("HTTP {status}, and no query's result; check the controller's --prometheus-url"));
        }
    };
    let values: Vec<f64> = samples.iter().map(|Sample(_, text)| text.parse().unwrap_or(f64::NAN)).collect();
    match values.iter().filter(|value| **value == 0.0).count() {
        0 if values.is_empty() => {
            unknown("its query has no sample; write a comparison with `bool`, as in `x < bool 5`")
        }
        0 if values.iter().any(|value| value.is_nan()) => unknown("a sample is NaN, as after a division by zero"),
        0 => Answer::True,
        zeros => Answer::False(format!("it is 0 in {zeros} of {} samples", values.len())),
    }
}
