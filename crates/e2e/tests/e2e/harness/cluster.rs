//! The test's own view of a cluster, as its administrator and past the proxy.

use std::{
    pin::pin,
    sync::{Arc, LazyLock},
    time::Duration,
};

use futures::{AsyncBufReadExt, StreamExt};
use http::{Method, header::CONTENT_TYPE};
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};
use windlass_sandbox::{ControlPlane, Options};

use super::{DEADLINE, Object, RUNTIME, Selection};

/// The finalizer of the stand-ins, and of the tests when they play a controller.
pub const HOLD: &str = "e2e.example/hold";

/// Neither a kind that is not served yet nor an admission change can be watched for.
pub(super) const RETRY: Duration = Duration::from_millis(50);

#[derive(Clone)]
pub struct Cluster {
    pub plane: Arc<ControlPlane>,
    pub(super) client: kube::Client,
}

impl Cluster {
    pub fn shared() -> Self {
        static SHARED: LazyLock<Cluster> = LazyLock::new(Cluster::private);
        SHARED.clone()
    }

    /// For a test that would disturb the others.
    pub fn private() -> Self {
        RUNTIME.block_on(async {
            // The tests are short of processor time, not of memory.
            let runtime = &[("GOGC", "300"), ("GOMEMLIMIT", "1GiB")];
            let plane = ControlPlane::start_with(Options::default(), runtime)
                .await
                .unwrap();
            Self {
                client: plane.client().unwrap(),
                plane: Arc::new(plane),
            }
        })
    }

    pub fn start_api_server(&self) {
        RUNTIME.block_on(self.plane.start_api_server()).unwrap();
    }

    pub fn send(&self, method: Method, url: &str, body: &Value) -> kube::Result<Object> {
        RUNTIME.block_on(self.request(method, url, body))
    }

    async fn request(&self, method: Method, url: &str, body: &Value) -> kube::Result<Object> {
        let body = match body {
            Value::Null => Vec::new(),
            _ => body.to_string().into_bytes(),
        };
        let format = match method {
            Method::PATCH if url.contains("force=true") => "application/apply-patch+yaml",
            Method::PATCH => "application/merge-patch+json",
            _ => "application/json",
        };
        let request = http::Request::builder().method(method).uri(url);
        let request = request.header(CONTENT_TYPE, format).body(body);
        self.client.request(request.unwrap()).await
    }

    #[track_caller]
    pub fn create(&self, object: &Object) -> Object {
        self.create_as("e2e", object)
    }

    #[track_caller]
    pub fn create_as(&self, manager: &str, object: &Object) -> Object {
        let url = format!("{}?fieldManager={manager}", object.collection_path());
        self.send(Method::POST, &url, object).unwrap()
    }

    #[track_caller]
    pub fn apply(&self, object: &Object) -> Object {
        let url = format!("{}?fieldManager=e2e&force=true", object.path());
        self.send(Method::PATCH, &url, object).unwrap()
    }

    /// Does nothing if the object is gone.
    #[track_caller]
    pub fn delete(&self, object: &Object) {
        found(self.send(Method::DELETE, &object.path(), &Value::Null));
    }

    #[track_caller]
    pub fn find(&self, object: &Object) -> Option<Object> {
        found(self.send(Method::GET, &object.path(), &Value::Null))
    }

    #[track_caller]
    pub fn get(&self, object: &Object) -> Object {
        let Some(live) = self.find(object) else {
            panic!("{object} does not exist")
        };
        live
    }

    #[track_caller]
    pub fn list(&self, selection: impl Into<Selection>) -> Vec<Object> {
        let listed = found(RUNTIME.block_on(self.listing(&selection.into())));
        listed.map(|(objects, _)| objects).unwrap_or_default()
    }

    /// Applies a merge patch. Does nothing if the object is gone.
    pub fn patch(&self, object: &Object, patch: Value) {
        self.update(object, "", |live| live.with(patch.clone()));
    }

    pub fn set_status(&self, object: &Object, status: Value) {
        let patch = json!({"status": status});
        self.update(object, "/status", |live| live.with(patch.clone()));
    }

    /// Keeps the object from going, until [`Self::release`].
    pub fn hold(&self, object: &Object) {
        self.set_held(object, true);
    }

    pub fn release(&self, object: &Object) {
        self.set_held(object, false);
    }

    fn set_held(&self, object: &Object, held: bool) {
        self.update(object, "", |live| {
            let mut finalizers = live.list("/metadata/finalizers").to_vec();
            finalizers.retain(|finalizer| finalizer != HOLD);
            finalizers.extend((held && !live.is_terminating()).then(|| HOLD.into()));
            live.with(json!({"metadata": {"finalizers": finalizers}}))
        });
    }

    fn update(&self, object: &Object, subresource: &str, change: impl Fn(&Object) -> Object) {
        let url = format!("{}{subresource}?fieldManager=e2e", object.path());
        while let Some(live) = self.find(object) {
            match self.send(Method::PUT, &url, &change(&live)) {
                Err(kube::Error::Api(status)) if status.code == 409 => {}
                answer => return drop(found(answer)),
            }
        }
    }

    #[track_caller]
    pub fn assert_present(&self, objects: &[&Object]) {
        for object in objects {
            assert!(!self.get(object).is_terminating(), "{object} is going");
        }
    }

    #[track_caller]
    pub fn assert_gone(&self, objects: &[&Object]) {
        for object in objects {
            assert!(self.find(object).is_none(), "{object} still exists");
        }
    }

    /// Waits until one of the selected objects is as `wanted`.
    #[track_caller]
    pub fn until(&self, among: impl Into<Selection>, wanted: impl Fn(&Object) -> bool) -> Object {
        self.until_found(among.into(), |objects| objects.into_iter().find(&wanted))
    }

    #[track_caller]
    pub fn until_present(&self, among: impl Into<Selection>) -> Object {
        self.until(among, |_| true)
    }

    #[track_caller]
    pub fn until_gone(&self, among: impl Into<Selection>) {
        self.until_found(among.into(), |objects| objects.is_empty().then_some(()));
    }

    /// Waits until the object is as `wanted`, or is gone.
    #[track_caller]
    pub fn until_gone_or(&self, one: &Object, wanted: impl Fn(&Object) -> bool) -> Option<Object> {
        self.until_found(one.into(), |mut objects| {
            Some(objects.pop()).filter(|live| live.as_ref().is_none_or(&wanted))
        })
    }

    #[track_caller]
    fn until_found<R>(&self, among: Selection, find: impl Fn(Vec<Object>) -> Option<R>) -> R {
        let search = async { timeout(DEADLINE, self.follow(&among, find)).await };
        let Ok(found) = RUNTIME.block_on(search) else {
            panic!("waited in vain, and saw {:?}", self.list(among))
        };
        found
    }

    /// Waits until a rule of admission, which takes effect in its own time, refuses a dry run.
    #[track_caller]
    pub fn until_refused(&self, method: Method, path: &str, body: &Value, saying: &str) {
        let url = format!("{path}?dryRun=All");
        let refusal = async {
            let is_refusal = |error: kube::Error| error.to_string().contains(saying);
            while !(self.request(method.clone(), &url, body).await).is_err_and(is_refusal) {
                sleep(RETRY).await;
            }
        };
        let refused = RUNTIME.block_on(async { timeout(DEADLINE, refusal).await });
        assert!(refused.is_ok(), "{method} {path} was never refused");
    }

    /// Shows `look` the selected objects, and again after each change, until it finds something.
    pub(super) async fn follow<R>(
        &self,
        selection: &Selection,
        look: impl Fn(Vec<Object>) -> Option<R>,
    ) -> R {
        loop {
            let Ok((objects, version)) = self.listing(selection).await else {
                sleep(RETRY).await;
                continue;
            };
            if let Some(found) = look(objects) {
                return found;
            }
            let url = format!("{}&watch=true&resourceVersion={version}", selection.url);
            let watch = http::Request::get(url).body(Vec::new()).unwrap();
            if let Ok(events) = self.client.request_stream(watch).await {
                pin!(events.lines()).next().await;
            }
        }
    }

    async fn listing(&self, selection: &Selection) -> kube::Result<(Vec<Object>, String)> {
        let url = &selection.url;
        let list = self.request(Method::GET, url, &Value::Null).await?;
        let kind = json!({"apiVersion": selection.api_version, "kind": selection.kind});
        let items = list.list("/items").iter();
        let objects = items.map(|item| Object(item.clone()).with(kind.clone()));
        let version = list.text("/metadata/resourceVersion");
        Ok((objects.collect(), version.into()))
    }
}

#[track_caller]
fn found<T>(answer: kube::Result<T>) -> Option<T> {
    match answer {
        Err(kube::Error::Api(status)) if status.code == 404 => None,
        answer => Some(answer.unwrap()),
    }
}
