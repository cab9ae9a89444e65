//! JSON, compressed and cut into immutable Secrets that are named by its digest.

use std::{
    collections::HashSet,
    io::{BufReader, Read, Write},
};

use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use futures::future::try_join_all;
use serde::{Serialize, de::DeserializeOwned};
use windlass_api::{
    BlobRef,
    names::{BLUEPRINT_LABEL, PAYLOAD_LABEL},
};
use windlass_engine::{
    Object,
    backoff::with_retries,
    cluster::{Precondition, Query},
    digest::{Sha256Reader, sha256_hex},
};

use super::{
    Owner, Record, Store, history,
    secrets::{secrets, variables_name},
};
use crate::{Error, Result};

/// A Secret holds at most 1 MiB.
const CHUNK: usize = 768 * 1024;
const UNPACKED_LIMIT: u64 = 1 << 30;

pub(super) fn chunk_names(owner: &Owner, blob: &BlobRef) -> impl Iterator<Item = String> + use<> {
    let stem = match owner
        .blueprint
        .as_ref()
        .filter(|_| owner.name == history::OWNER)
    {
        Some(blueprint) => format!("{blueprint}.revision.{:.16}", blob.digest),
        None => format!("{}.{:.16}", owner.name, blob.digest),
    };
    (0..blob.chunks).map(move |number| format!("{stem}.{number}"))
}

pub(super) fn pack(bytes: &[u8]) -> std::io::Result<Vec<u8>> {
    let mut packer = GzEncoder::new(Vec::new(), Compression::fast());
    packer.write_all(bytes)?;
    packer.finish()
}

pub(super) fn inflate(packed: &[u8]) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut unpacker = GzDecoder::new(packed).take(UNPACKED_LIMIT);
    unpacker.read_to_end(&mut bytes).ok()?;
    Some(bytes)
}

fn unpack<T: DeserializeOwned>(packed: &[u8], digest: &str) -> Option<T> {
    // The text can be many times the size of the value, whose schemas are packed as they are read.
    let mut text = Sha256Reader::new(GzDecoder::new(packed).take(UNPACKED_LIMIT));
    let value = serde_json::from_reader(BufReader::new(&mut text)).ok()?;
    (text.finish() == digest).then_some(value)
}

impl Store {
    /// Stores a value. If `earlier` is the same value and `exists` vouches for its chunks, nothing is written.
    pub(super) async fn write_blob(
        &self,
        owner: &Owner,
        value: &impl Serialize,
        earlier: Option<&BlobRef>,
        exists: impl Fn(&str) -> bool,
    ) -> Result<BlobRef> {
        let unwritable = |cause: std::io::Error| Error::Unwritable {
            what: format!("the payload of {}", owner.name),
            cause: cause.to_string(),
        };
        let bytes = serde_json::to_vec(value).map_err(|error| unwritable(error.into()))?;
        let digest = sha256_hex(&bytes);
        if let Some(earlier) = earlier.filter(|earlier| earlier.digest == digest)
            && chunk_names(owner, earlier).all(|name| exists(&name))
        {
            return Ok(earlier.clone());
        }
        let packed = pack(&bytes).map_err(unwritable)?;
        let chunks = packed.len().div_ceil(CHUNK).try_into().unwrap_or(u32::MAX);
        let blob = BlobRef { digest, chunks };
        let writes = chunk_names(owner, &blob).zip(packed.chunks(CHUNK));
        try_join_all(writes.map(|(name, bytes)| {
            let mut chunk = self.secret(&name, "payload", owner, bytes);
            chunk.set(&["immutable"], true);
            self.write_secret(chunk, Precondition::Absent)
        }))
        .await?;
        Ok(blob)
    }

    pub(super) async fn read_blob<T: DeserializeOwned>(
        &self,
        owner: &Owner,
        blob: &BlobRef,
    ) -> Result<T> {
        let unreadable = |cause| Error::unreadable(format!("the payload of {}", owner.name), cause);
        let mut packed = Vec::new();
        for name in chunk_names(owner, blob) {
            let secret = self.describe_secret(&name);
            let missing = format!("{secret} is missing; `up` stores it again");
            let chunk = self.read_secret(&name).await?;
            packed.extend(chunk.ok_or_else(|| unreadable(missing))?);
        }
        unpack(&packed, &blob.digest)
            .ok_or_else(|| unreadable("it does not match its digest".to_owned()))
    }

    /// The metadata of the Secrets that belong to the Components of a blueprint.
    pub async fn secrets_of_blueprint(&self, name: &str) -> Result<Vec<Object>> {
        self.list_secrets(&format!("{PAYLOAD_LABEL},{BLUEPRINT_LABEL}={name}"))
            .await
    }

    /// The metadata of the Secrets that belong to one Component.
    pub async fn secrets_of_record(&self, name: &str) -> Result<Vec<Object>> {
        self.list_secrets(&format!("{PAYLOAD_LABEL}={name}")).await
    }

    async fn list_secrets(&self, labels: &str) -> Result<Vec<Object>> {
        let query = Query::all(&secrets()).within(self.cluster.system_namespace());
        let query = query.labelled(labels).metadata();
        Ok(with_retries(|| self.cluster.list(&query)).await?)
    }

    /// Deletes those of `found` that none of `records` needs. Only the holder of their Lease may.
    pub async fn collect_garbage(&self, found: &[Object], records: &[Record]) -> Result<()> {
        let needed: HashSet<String> = records.iter().flat_map(needed_secrets).collect();
        let unused = found.iter().filter(|it| !needed.contains(it.name()));
        try_join_all(unused.map(|it| self.delete_secret(it.clone()))).await?;
        Ok(())
    }

    /// It may have been labelled or annotated since it was listed.
    async fn delete_secret(&self, mut secret: Object) -> Result<()> {
        let resource = secrets();
        loop {
            match with_retries(|| self.cluster.delete(&resource, &secret)).await {
                Err(error) if error.is_conflict() => {}
                deleted => return Ok(deleted.map(drop)?),
            }
            match self.get_secret(secret.name()).await? {
                Some(live) if live.uid() == secret.uid() => secret = live,
                _ => return Ok(()),
            }
        }
    }
}

pub(super) fn needed_secrets(record: &Record) -> Vec<String> {
    let (spec, status) = (&record.stored.spec, record.stored.status.as_ref());
    let release = spec.release.iter();
    let others = release.flat_map(|it| {
        it.previous
            .iter()
            .chain(it.failed.iter().map(|it| &it.payload))
    });
    let blobs = spec.payload.iter().chain(&spec.inventory_ref);
    blobs
        .chain(others)
        .chain(status.and_then(|status| status.inventory_ref.as_ref()))
        .flat_map(|blob| chunk_names(&record.owner, blob))
        .chain(record.set_secret().map(str::to_owned))
        .chain(record.has_hook().then(|| variables_name(&record.owner)))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_matches_its_digest_is_read() {
        let (packed, digest) = (pack(b"[1,2]").unwrap(), sha256_hex(b"[1,2]"));
        assert_eq!(unpack(&packed, &digest), Some(vec![1, 2]));
        assert_eq!(unpack::<Vec<u8>>(&pack(b"[1]").unwrap(), &digest), None);
        assert_eq!(
            unpack::<Vec<u8>>(&packed[..packed.len() - 1], &digest),
            None
        );
    }
}
