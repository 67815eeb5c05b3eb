//! What each request does.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};

use http::Method;
use serde_json::{Value, json};
use tokio::sync::mpsc::UnboundedReceiver;

use super::object::Object;
use super::object::merge_patch;
use super::store::{Change, Key};
use super::{KUBELET_CONFIGS, NODES, OVERRIDES, PODS, POLICIES, POOLS};
use crate::cluster::budgets;
use crate::events::Event;
use crate::kubelet::probe_pod;
use crate::world::world;

/// A write to one of these changes either the status or the rest.
const WITH_STATUS_SUBRESOURCE: [&str; 6] = [OVERRIDES, NODES, PODS, POOLS, KUBELET_CONFIGS, POLICIES];

pub struct Request {
    /// A node's name, `controller` or `operator`.
    pub user: String,
    pub path: String,
    method: Method,
    /// The name is empty for a collection.
    key: Key,
    subresource: String,
    query: BTreeMap<String, String>,
    body: Value,
}

pub enum Response {
    Whole(u16, String),
    Watch(UnboundedReceiver<Change>),
}

fn ok(object: &Value) -> Response {
    Response::Whole(200, object.to_string())
}

fn status(code: u16, reason: &str, message: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code, "reason": reason, "message": message})
}

fn refusal(code: u16, reason: &str, message: &str) -> Response {
    Response::Whole(code, status(code, reason, message).to_string())
}

impl Request {
    pub fn parse(user: String, head: &http::request::Parts, body: &[u8]) -> Self {
        let path = head.uri.path();
        // Past `/api/v1` or `/apis/GROUP/VERSION`.
        let words: Vec<_> = path.split('/').skip(if path.starts_with("/apis/") { 4 } else { 3 }).collect();
        let (namespace, words) = match &words[..] {
            ["namespaces", namespace, rest @ ..] => (*namespace, rest),
            all => ("", all),
        };
        let word = |index: usize| words.get(index).copied().unwrap_or_default().to_owned();
        Self {
            user,
            path: path.to_owned(),
            method: head.method.clone(),
            key: Key { resource: word(0), namespace: namespace.to_owned(), name: word(1) },
            subresource: word(2),
            query: form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes()).into_owned().collect(),
            body: if body.is_empty() { Value::Null } else { serde_json::from_slice(body).unwrap() },
        }
    }

    pub fn query(&self, name: &str) -> &str {
        self.query.get(name).map_or("", String::as_str)
    }

    /// A node's agent asks its own kubelet for this, not the API server.
    pub fn is_for_the_kubelet(&self) -> bool {
        self.path == "/configz"
    }

    /// Selectors have only `=` and `!=` here.
    pub fn selects(&self, object: &Object) -> bool {
        let holds = |selector: &str, value_of: &dyn Fn(&str) -> String| {
            self.query(selector).split_terminator(',').all(|term| match term.split_once('=') {
                Some((key, value)) if key.ends_with('!') => value_of(key.trim_end_matches('!')) != value,
                Some((key, value)) => value_of(key) == value,
                None => object.label(term).is_some(),
            })
        };
        let field =
            |path: &str| path.split('.').fold(&**object, |part, key| &part[key]).as_str().unwrap_or("").to_owned();
        (self.key.namespace.is_empty() || self.key.namespace == object.namespace())
            && holds("fieldSelector", &field)
            && holds("labelSelector", &|key| object.label(key).unwrap_or_default().to_owned())
    }

    pub fn handle(&self) -> io::Result<Response> {
        if self.is_for_the_kubelet() {
            let kubelet = world().host(&self.user).and_then(|host| host.serving_kubelet());
            return Ok(ok(&json!({"kubeletconfig": kubelet.ok_or(ErrorKind::ConnectionRefused)?.loaded.config})));
        }
        if self.key.resource.is_empty() {
            return Ok(ok(&json!({"resources": [
                {"kind": "KubeletReport", "name": "kubeletreports", "namespaced": false},
                {"kind": "CephCluster", "name": "cephclusters", "namespaced": true},
            ]})));
        }
        if self.key.resource == "poddisruptionbudgets" {
            return Ok(ok(&json!({"metadata": {}, "items": budgets::list()})));
        }
        if self.key.name.is_empty() {
            return Ok(self.on_collection());
        }
        let stored = world().api.store.borrow().get(&self.key);
        Ok(match stored {
            Some(stored) => self.on_object(&stored),
            None if self.method == Method::PUT && self.key.resource == "leases" => {
                self.store(&self.key, self.body.clone())
            }
            None => refusal(404, "NotFound", &format!("{} {:?} not found", self.key.resource, self.key.name)),
        })
    }

    fn on_collection(&self) -> Response {
        let (api, resource) = (&world().api, &self.key.resource);
        let selected = || api.list(resource).into_iter().filter(|object| self.selects(object));
        match self.method {
            Method::GET if self.query("watch") == "true" => {
                match api.store.borrow_mut().watch(resource, self.query("resourceVersion").parse().unwrap()) {
                    Some(changes) => Response::Watch(changes),
                    None => {
                        let expired =
                            json!({"type": "ERROR", "object": status(410, "Expired", "too old resource version")});
                        Response::Whole(200, format!("{expired}\n"))
                    }
                }
            }
            Method::GET => {
                let items: Vec<_> = selected().map(|object| object.to_string()).collect();
                let metadata = json!({"resourceVersion": api.store.borrow().version().to_string()});
                Response::Whole(200, format!("{{\"metadata\":{metadata},\"items\":[{}]}}", items.join(",")))
            }
            Method::POST if resource == "events" => ok(&self.body),
            Method::POST if resource == "selfsubjectreviews" => {
                ok(&json!({"status": {"userInfo": {"username": self.user}}}))
            }
            Method::POST => {
                let name = match self.body["metadata"]["generateName"].as_str() {
                    Some(prefix) => format!("{prefix}{}", api.store.borrow_mut().next_uid()),
                    None => self.body["metadata"]["name"].as_str().unwrap().to_owned(),
                };
                let key = Key { name, ..self.key.clone() };
                if api.store.borrow().get(&key).is_some() {
                    return refusal(409, "AlreadyExists", &format!("{resource} {:?} already exists", key.name));
                }
                self.store(&key, self.body.clone())
            }
            Method::DELETE => {
                for object in selected() {
                    api.delete(resource, &object);
                }
                ok(&json!({}))
            }
            _ => panic!("the model does not know {} {}", self.method, self.path),
        }
    }

    fn on_object(&self, stored: &Object) -> Response {
        let expected =
            &self.body[if self.method == Method::DELETE { "preconditions" } else { "metadata" }]["resourceVersion"];
        if expected.is_string() && *expected != stored["metadata"]["resourceVersion"] {
            return refusal(409, "Conflict", "the object has been modified");
        }
        match (&self.method, self.subresource.as_str()) {
            (&Method::GET, "") => ok(stored),
            (&Method::GET, "log") => Response::Whole(200, probe_pod::log(stored)),
            (&Method::POST, "eviction") => self.evict(stored),
            (&Method::PUT, _) => self.update(stored, self.body.clone()),
            (&Method::PATCH, _) => {
                let mut patched = Value::clone(stored);
                merge_patch(&mut patched, &self.body);
                self.update(stored, patched)
            }
            (&Method::DELETE, "") => {
                world().api.delete(&self.key.resource, stored);
                ok(stored)
            }
            _ => panic!("the model does not know {} {}", self.method, self.path),
        }
    }

    fn update(&self, stored: &Object, mut new: Value) -> Response {
        if WITH_STATUS_SUBRESOURCE.contains(&self.key.resource.as_str()) {
            let status = if self.subresource == "status" {
                std::mem::replace(&mut new, Value::clone(stored))["status"].take()
            } else {
                stored["status"].clone()
            };
            new["status"] = status;
            new.as_object_mut().unwrap().retain(|_, part| !part.is_null());
        }
        if self.key.resource == NODES && !stored.is_cordoned() && new["spec"]["unschedulable"] == true {
            world().note(&self.user, "cordons its Node");
            world().emit(Event::Cordoned { node: self.key.name.clone() });
        }
        self.store(&self.key, new)
    }

    fn store(&self, key: &Key, object: Value) -> Response {
        let stored = world().api.store.borrow_mut().put(key, object);
        ok(&stored)
    }

    fn evict(&self, pod: &Object) -> Response {
        let world = world();
        let expected = &self.body["deleteOptions"]["preconditions"]["uid"];
        if expected.is_string() && expected != pod.uid() {
            return refusal(409, "Conflict", "the UID in the precondition does not match");
        }
        if let Some(budget) = budgets::blocking(pod) {
            let mut refused =
                status(429, "TooManyRequests", "Cannot evict pod as it would violate its disruption budget.");
            let message = format!("The disruption budget {budget} needs more healthy pods");
            refused["details"] = json!({"causes": [{"reason": "DisruptionBudget", "message": message}]});
            return Response::Whole(429, refused.to_string());
        }
        if self.query("dryRun").is_empty() && !pod.is_terminating() {
            world.note(&self.user, format!("evicts {}", pod.name()));
            world.emit(Event::Evicted { node: self.user.clone(), pod: pod.clone() });
            world.api.patch(PODS, pod, &json!({"metadata": {"deletionTimestamp": world.timestamp()}}));
        }
        Response::Whole(201, json!({"kind": "Status", "status": "Success", "code": 201}).to_string())
    }
}
