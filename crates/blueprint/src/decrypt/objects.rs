//! The step after the build: objects with a `sops` section, and Secrets whose values are encrypted files.

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::Value;
use windlass_engine::{Object, kinds, object::entries, schema::packing};
use windlass_sops::{Format, VALUE_PREFIX};

use super::{ComponentDecryptor, Opened, entry_bytes, values};
use crate::{PLACEHOLDER, diagnostic::Report, manifest::Item, parallel};

/// With the value `disabled`, an object is meant for a controller that decrypts it.
const OPT_OUT: &str = "kustomize.toolkit.fluxcd.io/decrypt";
/// Marks each object of a build that went without an encrypted patch. A teardown then uses the stored objects.
const LACKS_PATCH: &str = "encrypted-patch";

impl ComponentDecryptor<'_> {
    /// The items, with what was encrypted decrypted or masked. One that was refused is left out.
    pub(crate) fn objects(&self, mut items: Vec<Item>, report: &mut Report) -> Vec<Item> {
        let encrypted = items.iter().enumerate();
        let encrypted = Vec::from_iter(encrypted.filter(|it| is_encrypted(&it.1.object)));
        let opened = parallel::map(&encrypted, report, |(at, item), report| {
            (*at, self.object(item, report))
        });
        for (at, object) in opened.into_iter().rev() {
            match object {
                Some(object) => items[at].object = object,
                None => drop(items.remove(at)),
            }
        }
        if self.lacks_patch() {
            for item in &mut items {
                item.object.set_annotation(LACKS_PATCH, PLACEHOLDER);
            }
        }
        items
    }

    fn object(&self, item: &Item, report: &mut Report) -> Option<Object> {
        let mut object = match has_section(&item.object) {
            true => self.whole(item, report)?,
            false => item.object.clone(),
        };
        for (section, key, bytes, format) in encrypted_files(&object) {
            let subject = format!("the key {key} of {}", object.id());
            let (place, formats) = (item.place(&[section, &key]), formats(format, &key));
            let plaintext = match self.open(&bytes, formats, (place, &subject), report)? {
                Opened::Plaintext(plaintext) => plaintext,
                Opened::Masked => PLACEHOLDER.into(),
            };
            object.remove(&[section, &key]);
            object.set(&["data", &key], STANDARD.encode(plaintext));
        }
        Some(object)
    }

    fn whole(&self, item: &Item, report: &mut Report) -> Option<Object> {
        let (before, subject) = (&item.object, item.object.id().to_string());
        let (json, place) = (packing::to_json(&before.0), item.place(&["sops"]));
        let formats = (Format::Json, Format::Json);
        let plaintext = match self.open(json.as_bytes(), formats, (place, &subject), report)? {
            Opened::Plaintext(plaintext) => plaintext,
            Opened::Masked => return Some(masked(before)),
        };
        let parsed = serde_json::from_slice::<Value>(&plaintext);
        let parsed = parsed.map_err(|_| format!("{subject}: sops did not give JSON"));
        let after = Object(report.accept(place, parsed)?);
        // A Secret's values are secret anyway.
        if !after.is(&kinds::SECRET) {
            (self.sops).note_secret_values(values::revealed(&before.0, &after.0));
        }
        Some(after)
    }
}

/// A Secret's `data` stays in base64, for those who read it as variables or values.
fn masked(object: &Object) -> Object {
    let mut masked = Object(values::masked(object.0.clone()));
    let data = masked.0.get_mut("data").and_then(Value::as_object_mut);
    for value in data.into_iter().flat_map(|it| it.values_mut()) {
        if object.is(&kinds::SECRET) && *value == PLACEHOLDER {
            *value = STANDARD.encode(PLACEHOLDER).into();
        }
    }
    masked
}

fn is_encrypted(object: &Object) -> bool {
    !opts_out(object)
        && encrypted_identity(object).is_none()
        && (has_section(object) || !encrypted_files(object).is_empty())
}

fn has_section(object: &Object) -> bool {
    object.0["sops"].get("mac").is_some()
}

/// A Secret with a `sops` section cannot, because the server would drop that section.
fn opts_out(object: &Object) -> bool {
    let is_disabled = |it: &str| it.eq_ignore_ascii_case("disabled");
    object.annotation(OPT_OUT).is_some_and(is_disabled)
        && !(object.is(&kinds::SECRET) && has_section(object))
}

/// The section, the key and the content of each value of a Secret.
fn secret_entries(object: &Object) -> Vec<(&'static str, String, Vec<u8>)> {
    let mut found = Vec::new();
    if object.is(&kinds::SECRET) {
        for section in ["data", "stringData"] {
            for (key, value) in entries(&object.0[section]) {
                found.extend(entry_bytes(section, value).map(|it| (section, key.clone(), it)));
            }
        }
    }
    found
}

/// Those that are encrypted files, each with its format.
fn encrypted_files(object: &Object) -> Vec<(&'static str, String, Vec<u8>, Format)> {
    let mut found = Vec::new();
    for (section, key, bytes) in secret_entries(object) {
        found.extend(Format::of_content(&bytes).map(|format| (section, key, bytes, format)));
    }
    found
}

/// As in Flux, the key's extension gives the format of the plaintext. Without one, the file keeps its own.
fn formats(content: Format, key: &str) -> (Format, Format) {
    match Format::of_name(key) {
        Format::Binary => (content, content),
        named => (content, named),
    }
}

/// The field that is encrypted although it identifies the object.
pub(crate) fn encrypted_identity(object: &Object) -> Option<&'static str> {
    let mut fields = ["kind", "apiVersion", "metadata"].into_iter();
    fields.find(|it| values::has_ciphertext(&object.0[*it]))
}

/// The path of ciphertext that would be applied.
pub(crate) fn find_ciphertext(object: &Object) -> Option<Vec<String>> {
    if opts_out(object) {
        return None;
    }
    values::path_of_ciphertext(&object.0).or_else(|| {
        let mut all = secret_entries(object).into_iter();
        let (section, key, _) =
            all.find(|it| String::from_utf8_lossy(&it.2).contains(VALUE_PREFIX))?;
        Some(vec![section.to_owned(), key])
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const CIPHERTEXT: &str = "ENC[AES256_GCM,data:eA==]";

    #[test]
    fn ciphertext_is_found_unless_the_object_is_meant_to_hold_it() {
        let file = format!("a: {CIPHERTEXT}\n");
        let opted_out = json!({"annotations": {OPT_OUT: "disabled"}});
        for (kind, mut body, expected) in [
            ("Pod", json!({"spec": [1, CIPHERTEXT]}), Some("spec.1")),
            (
                "Secret",
                json!({"data": {"a": STANDARD.encode(&file)}}),
                Some("data.a"),
            ),
            (
                "Secret",
                json!({"stringData": {"a": file}}),
                Some("stringData.a"),
            ),
            // An application may decrypt its own file.
            ("ConfigMap", json!({"data": {"a": file}}), None),
            (
                "SopsSecret",
                json!({"metadata": opted_out, "sops": {"mac": CIPHERTEXT}}),
                None,
            ),
            (
                "Secret",
                json!({"metadata": opted_out, "sops": {"mac": CIPHERTEXT}}),
                Some("sops.mac"),
            ),
        ] {
            body["apiVersion"] = "v1".into();
            body["kind"] = kind.into();
            let found = find_ciphertext(&Object(body)).map(|it| it.join("."));
            assert_eq!(found.as_deref(), expected, "{kind}");
        }
    }
}
