//! One test's account in the fake AWS. All share one moto.

use std::{
    ops::Deref,
    sync::{Arc, LazyLock},
};

use tokio::time::timeout;
use windlass_fake_aws::{Call, Draft, FakeAws, Fault, Stack};
use windlass_sandbox::aws::Moto;

use super::{DEADLINE, RUNTIME};

/// The fake, with its waits made blocking.
#[derive(Clone)]
pub struct Aws(Arc<FakeAws>);

impl Deref for Aws {
    type Target = FakeAws;

    fn deref(&self) -> &FakeAws {
        &self.0
    }
}

impl Aws {
    pub fn new() -> Self {
        static MOTO: LazyLock<Moto> = LazyLock::new(|| RUNTIME.block_on(Moto::start()).unwrap());
        let moto = MOTO.endpoint();
        Self(RUNTIME.block_on(FakeAws::start(&moto)).unwrap().into())
    }

    #[track_caller]
    pub fn until<R>(&self, what: &str, find: impl Fn(&FakeAws) -> Option<R>) -> R {
        let search = async { timeout(DEADLINE, self.0.until(find)).await };
        let Ok(found) = RUNTIME.block_on(search) else {
            panic!("waited in vain for {what}")
        };
        found
    }

    /// Waits until the newest stack of that name has the status.
    #[track_caller]
    pub fn until_status(&self, name: &str, status: &str) -> Stack {
        self.until(&format!("{name} to be {status}"), |aws| {
            aws.history(name).pop().filter(|it| it.status == status)
        })
    }

    /// Waits until the stack has had that many calls of this action in all, and gives the last.
    #[track_caller]
    pub fn until_calls(&self, name: &str, action: &str, count: usize) -> Call {
        self.until(&format!("{action} {count} of {name}"), |_| {
            self.sent(name, action).into_iter().nth(count - 1)
        })
    }

    /// Lets time pass, by the clock of the operator's reads of one stack.
    #[track_caller]
    pub fn until_polled(&self, name: &str, times: usize) {
        let before = self.sent(name, "DescribeStacks").len();
        self.until_calls(name, "DescribeStacks", before + times);
    }

    pub fn sent(&self, name: &str, action: &str) -> Vec<Call> {
        let mut calls = self.calls_about(name);
        calls.retain(|call| call.action == action);
        calls
    }

    /// The action of each write to the stack, refused or not.
    ///
    /// A resend that got the first answer is left out: on a busy machine any call can time out.
    pub fn writes(&self, name: &str) -> Vec<String> {
        let mut writes = self.calls_about(name);
        writes.retain(Call::is_write);
        writes.dedup_by(|later, first| later.error.is_none() && later.fields == first.fields);
        writes.into_iter().map(|call| call.action).collect()
    }

    /// The status of every stack that ever had the name, oldest first.
    pub fn statuses(&self, name: &str) -> Vec<String> {
        self.history(name).into_iter().map(|it| it.status).collect()
    }

    /// The one stack of that name that exists.
    #[track_caller]
    pub fn get(&self, name: &str) -> Stack {
        let mut stacks = self.history(name);
        stacks.retain(Stack::exists);
        assert_eq!(stacks.len(), 1, "stacks named {name}");
        stacks.remove(0)
    }

    pub fn by_hand(&self, action: &str, fields: &[(&str, &str)]) -> Result<String, Fault> {
        RUNTIME.block_on(self.0.by_hand(action, fields))
    }

    #[track_caller]
    pub fn create(&self, draft: Draft) -> String {
        RUNTIME.block_on(self.0.create(draft)).unwrap()
    }

    #[track_caller]
    pub fn delete(&self, name: &str) {
        RUNTIME.block_on(self.0.delete(name)).unwrap();
    }

    #[track_caller]
    pub fn upload(&self, key: &str, text: &str) -> String {
        RUNTIME.block_on(self.0.upload(key, text)).unwrap()
    }
}
