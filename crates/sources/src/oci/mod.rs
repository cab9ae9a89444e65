//! Fetches an OCI artifact's files from a registry.

mod archive;
mod challenge;
mod docker;
mod docker_hub;
mod http;
mod login;
mod manifest;
mod registry;
mod retry;
mod tags;

use std::{fs::File, io::Write, path::Path};

use reqwest::Response;
use ring::digest::Context;

pub use self::docker::config_folder as docker_config;
use self::{http::Http, manifest::Descriptor, registry::Registry};
use crate::{
    Digest, Error, Fetched, OciRef, OciRepository, Revision, Step,
    job::Job,
    store::Store,
    tree::{MAX_BYTES, Tree},
};

pub fn fetch(
    repository: &OciRepository,
    reference: &OciRef,
    docker_config: Option<&Path>,
    store: &Store,
    job: &Job,
) -> Result<Fetched, Error> {
    job.report(Step::Resolving);
    let mut registry = Registry::new(repository, docker_config, job)?;
    let missing = || Error::NotFound(reference.to_string());
    let chosen = match reference {
        OciRef::Semver(range) => {
            let tags = tags::list(&mut registry)?;
            let highest = range.highest(tags.iter().map(String::as_str));
            OciRef::Tag(highest.ok_or_else(missing)?.to_owned())
        }
        other => other.clone(),
    };
    let (tag, (digest, manifest)) = match &chosen {
        OciRef::Tag(tag) if OciRef::is_tag(tag) => {
            (Some(tag.as_str()), manifest::by_tag(&mut registry, tag)?)
        }
        OciRef::Digest(digest) => (
            None,
            (digest.clone(), manifest::by_digest(&mut registry, digest)?),
        ),
        _ => return Err(missing()),
    };
    let revision = Revision::Digest(digest);
    if let Some(cached) = store.find(revision.clone(), tag) {
        return Ok(cached);
    }
    job.report(Step::Downloading(revision.clone()));
    let layer = manifest.layer(&mut registry)?;
    let scratch = store.scratch()?;
    // The layer is saved and verified first, so that nothing unverified is unpacked.
    let packed = scratch.path().join("layer");
    download(&mut registry, &layer, &packed, job)?;
    job.report(Step::Unpacking);
    let mut tree = Tree::create(scratch.path().join("tree"), job)?;
    let packed = File::open(&packed).map_err(Error::disk(&packed))?;
    archive::unpack(packed, &mut tree)?;
    store.keep(&tree.finish()?, revision, tag)
}

fn download(
    registry: &mut Registry,
    layer: &Descriptor,
    to: &Path,
    job: &Job,
) -> Result<(), Error> {
    if layer.size > MAX_BYTES {
        return Err(Error::TooLarge);
    }
    let digest = &layer.digest;
    let (path, what) = (format!("blobs/{digest}"), format!("layer {digest}"));
    registry.read(&path, "*/*", &what, |http, reply| {
        save(http, reply, layer, to, job)
    })
}

fn save(
    http: &Http,
    mut reply: Response,
    layer: &Descriptor,
    to: &Path,
    job: &Job,
) -> Result<(), Error> {
    let (digest, total) = (&layer.digest, layer.size);
    let mut file = File::create(to).map_err(Error::disk(to))?;
    let (mut hasher, mut done) = (digest.hasher(), 0);
    while let Some(chunk) = http.wait(reply.chunk())? {
        done += chunk.len() as u64;
        if done > total {
            return Err(Error::Malformed(format!(
                "the layer is longer than the {total} bytes that its manifest says"
            )));
        }
        hasher.update(&chunk);
        file.write_all(&chunk).map_err(Error::disk(to))?;
        job.advance(Step::Bytes { done, total });
    }
    verify("layer", digest, hasher)
}

fn verify(what: &'static str, expected: &Digest, hasher: Context) -> Result<(), Error> {
    match Digest::finish(hasher) {
        actual if actual == *expected => Ok(()),
        actual => Err(Error::Mismatch {
            what,
            expected: expected.clone(),
            actual,
        }),
    }
}
