//! The file that records which clusters a context was deployed to, so that Terraform's resources outlive their objects.

use std::{
    fmt,
    fs::{self, DirBuilder, File, TryLockError},
    io,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use windlass_engine::{Resource, kinds};
use windlass_windsor::Context;

use crate::{Connection, Failure, Result, Workflow};

const FORMAT: u32 = 1;
const FILE: &str = "windlass.json";

/// The record that one blueprint was deployed to one cluster.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Placement {
    blueprint: String,
    server: String,
    /// The UID of `kube-system`, if that may be read.
    cluster: Option<String>,
    /// Each sandbox takes the place of the last.
    pub is_sandbox: bool,
}

impl Placement {
    pub async fn of(blueprint: &str, connection: &Connection) -> Self {
        let namespaces = Resource::built_in(kinds::NAMESPACE);
        let system = connection.cluster.get(&namespaces, "", "kube-system").await;
        Self {
            cluster: system.ok().flatten().map(|it| it.uid().to_owned()),
            ..Self::by_address(blueprint, connection)
        }
    }

    /// A placement without the cluster's UID, which costs no request.
    pub fn by_address(blueprint: &str, connection: &Connection) -> Self {
        Self {
            blueprint: blueprint.to_owned(),
            server: connection.cluster.server().to_owned(),
            cluster: None,
            is_sandbox: connection.sandbox.is_some(),
        }
    }

    /// Whether it is the same blueprint in another cluster.
    pub fn is_elsewhere_than(&self, other: &Self) -> bool {
        self.blueprint == other.blueprint && !self.is(other)
    }

    fn is(&self, other: &Self) -> bool {
        let is_same_cluster = match (&self.cluster, &other.cluster) {
            (Some(own), Some(other)) => own == other,
            _ => self.server == other.server,
        };
        self.blueprint == other.blueprint
            && (is_same_cluster || (self.is_sandbox && other.is_sandbox))
    }
}

impl fmt::Display for Placement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = if self.is_sandbox {
            "the sandbox"
        } else {
            &self.server
        };
        write!(f, "the blueprint {} at {place}", self.blueprint)
    }
}

#[derive(Serialize, Deserialize)]
struct Stored {
    format: u32,
    placements: Vec<Placement>,
}

/// The placements of one context. It holds a file lock, which keeps other runs out of that context.
pub struct PlacementStore {
    file: PathBuf,
    /// `None` if nothing was brought up from this folder.
    placements: Option<Vec<Placement>>,
    _lock: File,
}

fn cannot(verb: &str, file: &Path) -> impl Fn(io::Error) -> Failure + use<> {
    let what = format!("cannot {verb} {}", file.display());
    move |error| Failure::failed(format!("{what}: {error}"))
}

impl PlacementStore {
    /// Waits for any other run in the same folder.
    pub async fn open(context: &Context, workflow: &Workflow) -> Result<Self> {
        let (folder, name) = (context.scratch(), &context.name);
        let (path, file) = (folder.join("windlass.lock"), folder.join(FILE));
        // Terraform's state goes in the same folder.
        let made = DirBuilder::new().recursive(true).mode(0o700).create(folder);
        let made = made.and_then(|()| File::create(&path));
        let lock = made.map_err(cannot("write", &path))?;
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            workflow.note(&format!("Waiting for another run in the context {name}"));
        }
        let wait = move || lock.lock().map(|()| lock).map_err(cannot("lock", &path));
        let locked = workflow.stopper.blocking("waiting for another run", wait);
        Ok(Self {
            _lock: locked.await?,
            placements: read(&file)?,
            file,
        })
    }

    pub fn is_known(&self) -> bool {
        self.placements.is_some()
    }

    pub fn placements(&self) -> &[Placement] {
        self.placements.as_deref().unwrap_or_default()
    }

    /// A cluster that Terraform `makes` again, or that has an earlier one's address, takes its place.
    pub fn add(&mut self, new: Placement, makes_cluster: bool) -> Result<()> {
        let all = self.placements.get_or_insert_default();
        let is_replaced = |it: &Placement| {
            it.blueprint == new.blueprint && (makes_cluster || it.server == new.server)
        };
        all.retain(|it| !it.is(&new) && !is_replaced(it));
        all.push(new);
        self.save()
    }

    /// Removes a placement whose objects are gone.
    pub fn remove(&mut self, emptied: &Placement) -> Result<()> {
        let all = self.placements.get_or_insert_default();
        all.retain(|it| !it.is(emptied));
        self.save()
    }

    /// Notes that no cluster needs Terraform's resources any more.
    pub fn clear(&mut self) -> Result<()> {
        self.placements = Some(Vec::new());
        self.save()
    }

    fn save(&self) -> Result<()> {
        let stored = Stored {
            format: FORMAT,
            placements: self.placements().to_vec(),
        };
        write_json(&self.file, &stored)
    }
}

/// The placements, without waiting for another run. None if they cannot be read.
pub fn peek(context: &Context) -> Vec<Placement> {
    let placements = read(&context.scratch().join(FILE));
    placements.ok().flatten().unwrap_or_default()
}

fn read(file: &Path) -> Result<Option<Vec<Placement>>> {
    let stored = read_json(file, |it: &Stored| it.format == FORMAT)?;
    Ok(stored.map(|it| it.placements))
}

/// Reads a file of the context's scratch folder, if it exists. Refuses a format that is not known.
pub fn read_json<T: DeserializeOwned>(file: &Path, is_known: fn(&T) -> bool) -> Result<Option<T>> {
    let read = || match fs::read(file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        bytes => match serde_json::from_slice(&bytes?)? {
            stored if is_known(&stored) => Ok(Some(stored)),
            _ => Err(io::Error::other("it is from a later Windlass")),
        },
    };
    read().map_err(cannot("read", file))
}

/// Replaces such a file atomically.
pub fn write_json(file: &Path, stored: &impl Serialize) -> Result<()> {
    let new = file.with_extension("new");
    fs::write(&new, serde_json::json!(stored).to_string())
        .and_then(|()| fs::rename(&new, file))
        .map_err(cannot("write", file))
}
