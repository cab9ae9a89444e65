//! A tar file that is both an OCI layout and what `docker save` writes. Equal input gives equal bytes.

use std::io;

use serde_json::{Value, json};
use tar::{Builder, EntryType, Header};
use windlass_engine::digest::sha256_hex;

const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";

pub fn build(binary: &[u8], architecture: &str, tag: &str) -> io::Result<Vec<u8>> {
    let mut files = Builder::new(Vec::new());
    append(&mut files, "windlass", 0o755, binary)?;
    let (files, mut archive) = (files.into_inner()?, Builder::new(Vec::new()));
    let layer = blob(
        &mut archive,
        "application/vnd.oci.image.layer.v1.tar",
        &files,
    )?;
    let config = config(architecture, &layer.descriptor["digest"]).to_string();
    let config = blob(
        &mut archive,
        "application/vnd.oci.image.config.v1+json",
        config,
    )?;
    let manifest = json!({
        "schemaVersion": 2,
        "mediaType": MANIFEST,
        "config": config.descriptor,
        "layers": [layer.descriptor],
    });
    let mut manifest = blob(&mut archive, MANIFEST, manifest.to_string())?.descriptor;
    manifest["annotations"] =
        json!({"org.opencontainers.image.ref.name": tag, "io.containerd.image.name": tag});
    let for_docker = json!([{"Config": config.path, "RepoTags": [tag], "Layers": [layer.path]}]);
    let index = json!({"schemaVersion": 2, "manifests": [manifest]});
    for (path, content) in [
        ("oci-layout", json!({"imageLayoutVersion": "1.0.0"})),
        ("index.json", index),
        ("manifest.json", for_docker),
    ] {
        append(&mut archive, path, 0o644, content.to_string().as_bytes())?;
    }
    archive.into_inner()
}

fn config(architecture: &str, layer_digest: &Value) -> Value {
    json!({
        "architecture": architecture,
        "os": "linux",
        // `runAsNonRoot` accepts only a number.
        "config": {"User": "65532:65532", "Entrypoint": ["/windlass"], "Cmd": ["operator"]},
        "rootfs": {"type": "layers", "diff_ids": [layer_digest]},
    })
}

struct Blob {
    path: String,
    descriptor: Value,
}

fn blob(
    archive: &mut Builder<Vec<u8>>,
    media_type: &str,
    content: impl AsRef<[u8]>,
) -> io::Result<Blob> {
    let content = content.as_ref();
    let hash = sha256_hex(content);
    let (path, digest) = (format!("blobs/sha256/{hash}"), format!("sha256:{hash}"));
    append(archive, &path, 0o644, content)?;
    let descriptor = json!({"mediaType": media_type, "digest": digest, "size": content.len()});
    Ok(Blob { path, descriptor })
}

fn append(archive: &mut Builder<Vec<u8>>, path: &str, mode: u32, content: &[u8]) -> io::Result<()> {
    let mut header = Header::new_ustar();
    header.set_entry_type(EntryType::Regular);
    header.set_mode(mode);
    header.set_uid(0);
    header.set_gid(0);
    header.set_size(content.len() as u64);
    archive.append_data(&mut header, path, content)
}
