//! The reasons why a file cannot be decrypted.

/// The reason why a file cannot be decrypted. It follows the file's name, and holds no value and no key.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    /// The file has no `sops` section that can be read.
    #[error("is not a file that SOPS has encrypted, or its sops section is damaged")]
    NoMetadata,
    /// The user has no key for any of these recipients.
    #[error(
        "cannot be decrypted with your keys: it is encrypted for {}; `sops decrypt` on the file says what was tried",
        listed(.0)
    )]
    NoUserKey(Vec<String>),
    /// The key Secret has no key for any of these recipients.
    #[error("cannot be decrypted with the keys of its key Secret: it is encrypted for {}; decryption.secretRef must name a Secret with such a key", listed(.0))]
    NoSecretKey(Vec<String>),
    /// An entry of the key Secret is malformed.
    #[error("cannot be decrypted, because {entry} in its key Secret {problem}")]
    BadKey {
        /// The entry's name.
        entry: String,
        /// What is wrong with it.
        problem: &'static str,
    },
    /// A value does not decrypt under its present path.
    #[error(
        "cannot be decrypted, because a value was added, moved or changed after the file was encrypted; edit it only with `sops edit`"
    )]
    Altered,
    /// The values decrypt, but they are not the ones that were encrypted together.
    #[error(
        "does not match its MAC, so it was changed after it was encrypted; edit it only with `sops edit`"
    )]
    MacMismatch,
    /// There is no program to run.
    #[error("is encrypted with SOPS, and sops is not on PATH; install it from https://getsops.io")]
    NoProgram,
    /// The program could not be installed or run, or has failed in another way.
    #[error("cannot be decrypted: {0}")]
    Failed(String),
}

fn listed(recipients: &[String]) -> String {
    match recipients {
        [] => "no recipient".to_owned(),
        _ => recipients.join(", "),
    }
}
