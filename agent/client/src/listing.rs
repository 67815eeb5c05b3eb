//! Reads a collection once, a page at a time, so that memory holds only what the caller keeps of it.

use std::sync::Arc;
use std::time::Duration;

use kube::Client;
use kube::api::ListParams;
use kube::core::Request;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use tokio::sync::mpsc;
use tokio::time::timeout;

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

#[derive(Deserialize)]
struct Position {
    #[serde(rename = "continue")]
    next: Option<String>,
}

#[derive(Deserialize)]
struct Named {
    metadata: Name,
}

#[derive(Deserialize)]
struct Name {
    namespace: Option<String>,
    name: String,
}

/// A list that is being fetched. The server works on the next pages while the caller reads one.
pub struct Pages(mpsc::Receiver<Result<FetchedPage, ApiError>>);

struct FetchedPage {
    text: Arc<String>,
    /// The key of the last object that came before the list had to start again.
    taken_up_to: Option<String>,
}

impl Listing<'_> {
    /// Fetches up to `ahead` pages before they are asked for.
    pub fn start(&self, client: &Client, ahead: usize) -> Pages {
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
                Err(error) = fetch(&client, requests, params, &sender) => drop(sender.send(Err(error)).await),
                () = sender.closed() => {}
            }
        });
        Pages(receiver)
    }

    pub async fn each_page<T: DeserializeOwned>(
        &self,
        client: &Client,
        take: impl FnMut(Vec<T>),
    ) -> Result<(), ApiError> {
        self.start(client, 1).each(take).await
    }
}

impl Pages {
    /// Gives `take` no object twice, even if the list outlives its continue token and has to start again.
    pub async fn each<T: DeserializeOwned>(mut self, mut take: impl FnMut(Vec<T>)) -> Result<(), ApiError> {
        loop {
            let ended = || ApiError::Unreachable("the list ended before its last page".into());
            let FetchedPage { text, taken_up_to } = self.0.recv().await.ok_or_else(ended)??;
            let mut page: Page<T> = serde_json::from_str(&text)?;
            if let Some(last) = &taken_up_to {
                let mut is_new = keys(&text)?.into_iter().map(|key| key > *last);
                page.items.retain(|_| is_new.next() == Some(true));
            }
            take(page.items);
            if page.metadata.token().is_none() {
                return Ok(());
            }
        }
    }
}

impl Position {
    fn token(self) -> Option<String> {
        self.next.filter(|token| !token.is_empty())
    }
}

async fn fetch(
    client: &Client,
    requests: Request,
    mut params: ListParams,
    sender: &mpsc::Sender<Result<FetchedPage, ApiError>>,
) -> Result<(), ApiError> {
    // The last page that had any object. Its names are parsed only after an expiry.
    let mut last_page: Option<Arc<String>> = None;
    let (mut taken_up_to, mut expiries) = (None, 0);
    while let Ok(room) = sender.reserve().await {
        let request = requests.list(&params).map_err(kube::Error::BuildRequest)?;
        let text = match timeout(DEADLINE, client.request_text(request)).await.map_err(|_| ApiError::timed_out())? {
            Err(kube::Error::Api(status)) if status.code == EXPIRED && params.continue_token.is_some() => {
                expiries += 1;
                if expiries > MOST_EXPIRIES {
                    return Err(expired_too_often());
                }
                if let Some(page) = &last_page {
                    taken_up_to = taken_up_to.max(keys(page)?.pop());
                }
                // The server may offer a token that goes on from the same object, in a newer version of the list.
                params.continue_token = status.metadata.and_then(|it| it.continue_).filter(|it| !it.is_empty());
                continue;
            }
            answer => Arc::new(answer?),
        };
        room.send(Ok(FetchedPage { text: text.clone(), taken_up_to: taken_up_to.clone() }));
        let page: Page<IgnoredAny> = serde_json::from_str(&text)?;
        if !page.items.is_empty() {
            last_page = Some(text);
        }
        params.continue_token = page.metadata.token();
        if params.continue_token.is_none() {
            break;
        }
    }
    Ok(())
}

/// The objects' keys in etcd, in whose order the API server pages through a list.
fn keys(page: &str) -> Result<Vec<String>, ApiError> {
    let page: Page<Named> = serde_json::from_str(page)?;
    let key = |Named { metadata }| format!("{}/{}", metadata.namespace.unwrap_or_default(), metadata.name);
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
