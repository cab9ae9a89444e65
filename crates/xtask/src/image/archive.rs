//! A tar file that is both an OCI layout and what `docker save` writes. Equal input gives equal bytes.

use std::io;

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Value, json};
use tar::{Builder, EntryType, Header};
use windlass_engine::digest::sha256_hex;

const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
/// Without them the operator could not verify AWS.
pub const ROOTS: &str = "etc/ssl/certs/ca-certificates.crt";

pub fn build(binary: &[u8], architecture: &str, tag: &str) -> io::Result<Vec<u8>> {
    let mut files = Builder::new(Vec::new());
    append(&mut files, "windlass", 0o755, binary)?;
    // Left implicit, a folder gets whatever mode the runtime gives it.
    for dir in ["etc", "etc/ssl", "etc/ssl/certs"] {
        let mut header = header(EntryType::Directory, 0o755, 0);
        files.append_data(&mut header, dir, io::empty())?;
    }
    append(&mut files, ROOTS, 0o644, roots().as_bytes())?;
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

/// Mozilla's, and not this machine's, which may trust more.
fn roots() -> String {
    let mut pem = String::new();
    for certificate in webpki_root_certs::TLS_SERVER_ROOT_CERTS {
        let lines = Vec::from_iter(certificate.chunks(48).map(|line| STANDARD.encode(line)));
        let body = lines.join("\n");
        pem += &format!("-----BEGIN CERTIFICATE-----\n{body}\n-----END CERTIFICATE-----\n");
    }
    pem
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
    let mut header = header(EntryType::Regular, mode, content.len());
    archive.append_data(&mut header, path, content)
}

fn header(kind: EntryType, mode: u32, size: usize) -> Header {
    let mut header = Header::new_ustar();
    header.set_entry_type(kind);
    header.set_mode(mode);
    header.set_uid(0);
    header.set_gid(0);
    header.set_size(size as u64);
    header
}
