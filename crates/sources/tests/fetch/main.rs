//! Fetches from repositories and registries that the tests make.
#![cfg(test)]

mod git;
mod oci;
mod registry;
mod retries;

use std::{fs, path::Path, sync::atomic::AtomicBool};

use windlass_sources::{Cache, Error, Fetched, Ref, Source};

fn cache(home: &Path) -> Cache {
    Cache::new(home.join("cache")).with_docker_config(home)
}

fn fetch(home: &Path, url: &str, reference: &Ref) -> Result<Fetched, Error> {
    let source = Source::parse(url, reference, home).unwrap();
    cache(home)
        .fetch(&[source], &AtomicBool::new(false), drop)
        .remove(0)
}

fn by(field: &str, value: impl ToString) -> Ref {
    let of = |name| {
        if name == field {
            value.to_string()
        } else {
            String::new()
        }
    };
    Ref {
        branch: of("branch"),
        tag: of("tag"),
        semver: of("semver"),
        name: of("name"),
        commit: of("commit"),
    }
}

fn read(fetched: &Fetched, name: &str) -> String {
    fs::read_to_string(fetched.folder.join(name)).unwrap()
}
