//! Reads a collection once, a page at a time, so that memory holds only what the caller keeps of it.

use std::time::Duration;

use bytes::Bytes;
use http::header::{ACCEPT, HeaderValue};
use kube::Client;
use kube::api::ListParams;
use kube::core::Request;
use prost::Message;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::encoding::{self, Unread, decode};
use super::error::ApiError;

const DEADLINE: Duration = Duration::from_secs(60);
/// The status for a continue token whose version etcd has compacted, which it does every five minutes.
const EXPIRED: u16 = 410;
const MOST_EXPIRIES: u32 = 3;

pub struct Listing<'a> {
    pub path: &'a str,
    /// Selectors, either of which may be empty.
    pub labels: &'a str,
    pub fields: &'a str,
    pub page_size: u32,
}

#[derive(Deserialize)]
struct Page<T> {
    metadata: Position,
    items: Vec<T>,
}

/// A page that may be in either encoding.
#[derive(Deserialize, Message)]
#[prost(skip_debug)]
struct EncodedPage<T: Message + Default> {
    #[prost(message, required, tag = "1")]
    metadata: Position,
    #[prost(message, repeated, tag = "2")]
    items: Vec<T>,
}

#[derive(Deserialize, Message)]
#[serde(default)]
struct Position {
    /// Empty on the last page.
    #[serde(rename = "continue")]
    #[prost(string, tag = "3")]
    next: String,
}

/// Why the server has refused.
#[derive(Deserialize, Message)]
struct Status {
    #[serde(default)]
    #[prost(message, required, tag = "1")]
    metadata: Position,
    #[serde(default)]
    #[prost(string, tag = "3")]
    message: String,
}

#[derive(Deserialize, Message)]
struct Named {
    #[prost(message, required, tag = "1")]
    metadata: Name,
}

#[derive(Deserialize, Message)]
struct Name {
    #[serde(default)]
    #[prost(string, tag = "3")]
    namespace: String,
    #[prost(string, tag = "1")]
    name: String,
}

type Parser<T> = fn(&Bytes) -> Result<Page<T>, ApiError>;

/// A list that is being fetched. The server works on the next pages while the caller reads one.
pub struct Pages<T> {
    fetched: mpsc::Receiver<Result<FetchedPage, ApiError>>,
    parse: Parser<T>,
}

struct FetchedPage {
    body: Bytes,
    /// The key of the last object that came before the list had to start again.
    taken_up_to: Option<String>,
}

impl Listing<'_> {
    /// Fetches up to `ahead` pages before they are asked for.
    pub fn start<T: DeserializeOwned>(&self, client: &Client, ahead: usize) -> Pages<T> {
        Pages { fetched: self.spawn(client, ahead, encoding::JSON), parse: |body| Ok(serde_json::from_slice(body)?) }
    }

    /// As [`Self::start`], for a built-in kind.
    pub fn start_as_protobuf<T: Message + Default + DeserializeOwned>(
        &self,
        client: &Client,
        ahead: usize,
    ) -> Pages<T> {
        let parse = |body: &Bytes| decode(body).map(|EncodedPage { metadata, items }| Page { metadata, items });
        Pages { fetched: self.spawn(client, ahead, encoding::PROTOBUF_OR_JSON), parse }
    }

    fn spawn(
        &self,
        client: &Client,
        ahead: usize,
        accept: &'static str,
    ) -> mpsc::Receiver<Result<FetchedPage, ApiError>> {
        let given = |selector: &str| Some(selector.to_owned()).filter(|it| !it.is_empty());
        let params = ListParams {
            label_selector: given(self.labels),
            field_selector: given(self.fields),
            limit: Some(self.page_size),
            ..ListParams::default()
        };
        let (client, requests) = (client.clone(), Request::new(self.path));
        let (sender, receiver) = mpsc::channel(ahead);
        tokio::spawn(async move {
            tokio::select! {
                Err(error) = fetch(&client, requests, params, accept, &sender) => drop(sender.send(Err(error)).await),
                () = sender.closed() => {}
            }
        });
        receiver
    }

    pub async fn each_page<T: DeserializeOwned>(
        &self,
        client: &Client,
        take: impl FnMut(Vec<T>),
    ) -> Result<(), ApiError> {
        self.start(client, 1).each(take).await
    }
}

impl<T> Pages<T> {
    /// Gives `take` no object twice, even if the list outlives its continue token and has to start again.
    pub async fn each(mut self, mut take: impl FnMut(Vec<T>)) -> Result<(), ApiError> {
        loop {
            let ended = || ApiError::Unreachable("the list ended before its last page".into());
            let FetchedPage { body, taken_up_to } = self.fetched.recv().await.ok_or_else(ended)??;
            let mut page = (self.parse)(&body)?;
            if let Some(last) = &taken_up_to {
                let mut is_new = keys(&body)?.into_iter().map(|key| key > *last);
                page.items.retain(|_| is_new.next() == Some(true));
            }
            take(page.items);
            if page.metadata.next.is_empty() {
                return Ok(());
            }
        }
    }
}

impl Position {
    fn token(self) -> Option<String> {
        Some(self.next).filter(|token| !token.is_empty())
    }
}

async fn fetch(
    client: &Client,
    requests: Request,
    mut params: ListParams,
    accept: &'static str,
    sender: &mpsc::Sender<Result<FetchedPage, ApiError>>,
) -> Result<(), ApiError> {
    // The last page that had any object. Its names are parsed only after an expiry.
    let mut last_page: Option<Bytes> = None;
    let (mut taken_up_to, mut expiries) = (None, 0);
    while let Ok(room) = sender.reserve().await {
        let mut request = requests.list(&params).map_err(kube::Error::BuildRequest)?;
        request.headers_mut().insert(ACCEPT, HeaderValue::from_static(accept));
        let body = match timeout(DEADLINE, send(client, request)).await.map_err(|_| ApiError::timed_out())?? {
            Answer::Page(body) => body,
            Answer::Refusal(EXPIRED, status) if params.continue_token.is_some() => {
                expiries += 1;
                if expiries > MOST_EXPIRIES {
                    return Err(expired_too_often());
                }
                if let Some(page) = &last_page {
                    taken_up_to = taken_up_to.max(keys(page)?.pop());
                }
                // The server may offer a token that goes on from the same object, in a newer version of the list.
                params.continue_token = status.metadata.token();
                continue;
            }
            Answer::Refusal(code, Status { message, .. }) => {
                return Err(ApiError::Refused { code, message: message.trim().to_owned(), cause: None });
            }
        };
        room.send(Ok(FetchedPage { body: body.clone(), taken_up_to: taken_up_to.clone() }));
        let page: EncodedPage<Unread> = decode(&body)?;
        if !page.items.is_empty() {
            last_page = Some(body);
        }
        params.continue_token = page.metadata.token();
        if params.continue_token.is_none() {
            break;
        }
    }
    Ok(())
}

enum Answer {
    Page(Bytes),
    /// With its HTTP status.
    Refusal(u16, Status),
}

/// kube's own calls take every refusal for text.
async fn send(client: &Client, request: http::Request<Vec<u8>>) -> Result<Answer, ApiError> {
    let (head, body) = client.send(request.map(Into::into)).await?.into_parts();
    let body = body.collect_bytes().await?;
    if head.status.is_success() {
        return Ok(Answer::Page(body));
    }
    // A proxy refuses in its own words.
    let as_text = |_| Status { metadata: Position::default(), message: String::from_utf8_lossy(&body).into_owned() };
    Ok(Answer::Refusal(head.status.as_u16(), decode(&body).unwrap_or_else(as_text)))
}

/// The objects' keys in etcd, in whose order the API server pages through a list.
fn keys(page: &Bytes) -> Result<Vec<String>, ApiError> {
    let page: EncodedPage<Named> = decode(page)?;
    let key = |Named { metadata }| format!("{}/{}", metadata.namespace, metadata.name);
    Ok(page.items.into_iter().map(key).collect())
}

fn expired_too_often() -> ApiError {
    let message = format!(
        "the list expired more than {MOST_EXPIRIES} times before its last page; try again when the API server is less busy"
    );
    ApiError::Refused { code: EXPIRED, message, cause: None }
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;

    use kube::client::Body;
    use serde_json::{Value, json};

    use super::*;

    fn page(keys: &[&str], next: &str) -> Value {
        let object = |(namespace, name)| json!({"metadata": {"namespace": namespace, "name": name}});
        let items: Vec<_> = keys.iter().map(|key| object(key.split_once('/').unwrap())).collect();
        json!({"metadata": {"continue": next}, "items": items})
    }

    fn expired(next: &str) -> Value {
        json!({"kind": "Status", "status": "Failure", "code": 410, "reason": "Expired", "metadata": {"continue": next}})
    }

    /// `script` has the token that each request must carry, and its answer. Returns the names that were taken.
    async fn list(script: Vec<(&'static str, Value)>) -> Result<String, ApiError> {
        let mut script = script.into_iter();
        let server = tower::service_fn(move |request: http::Request<Body>| {
            let (token, answer) = script.next().unwrap();
            let mut query = form_urlencoded::parse(request.uri().query().unwrap().as_bytes());
            assert_eq!(query.find(|(key, _)| key == "continue").unwrap_or_default().1, token);
            let response = http::Response::builder().status(if answer["code"] == 410 { 410 } else { 200 });
            std::future::ready(Ok::<_, Infallible>(response.body(Body::from(answer.to_string().into_bytes())).unwrap()))
        });
        let mut names = String::new();
        let take = |page: Vec<Named>| names.extend(page.into_iter().map(|it| it.metadata.name));
        let listing = Listing { path: "/api/v1/pods", labels: "", fields: "", page_size: 2 };
        listing.each_page(&Client::new(server, "default"), take).await?;
        Ok(names)
    }

    #[tokio::test]
    async fn an_expired_list_starts_again_and_gives_nothing_twice() {
        let script = vec![
            ("", page(&["x-y/1", "x-y/2"], "a")),
            ("a", page(&[], "b")),
            ("b", expired("")),
            ("", page(&["x-y/1"], "c")),
            ("c", expired("")),
            ("", page(&["x-y/2", "x/3"], "d")),
            ("d", page(&["x/4"], "")),
        ];
        assert_eq!(list(script).await.unwrap(), "1234");
    }

    #[tokio::test]
    async fn the_servers_offer_to_go_on_is_taken() {
        let script = vec![("", page(&["x/1"], "a")), ("a", expired("newer")), ("newer", page(&["x/2"], ""))];
        assert_eq!(list(script).await.unwrap(), "12");
    }

    #[tokio::test]
    async fn a_list_that_always_expires_ends_in_an_error() {
        let script = (0..=MOST_EXPIRIES).flat_map(|_| [("", page(&["x/1"], "a")), ("a", expired(""))]);
        assert_eq!(list(script.collect()).await, Err(expired_too_often()));
    }
}
