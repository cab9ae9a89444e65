//! The arguments that say which files to read, and how.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use windlass_deploy::Files;

#[derive(Args)]
pub struct FileFlags {
    /// A Windsor project, a folder with blueprint.yaml, a kustomization, or a file or folder of manifests
    path: Option<PathBuf>,
    /// The blueprint's name [default: the one in the files]
    #[arg(long, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    name: Option<String>,
    /// The namespace of objects that name none [default: the kubeconfig's]
    #[arg(short, long)]
    namespace: Option<String>,
    /// The context of a Windsor project [default: its current one, else local]
    #[arg(long, value_name = "CONTEXT")]
    env: Option<String>,
    /// What applies the components' objects
    #[arg(long, default_value = "direct")]
    via: Via,
    /// Set a variable or a project's value, above every other source; can be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    set: Vec<(String, String)>,
    /// Take a variable that nothing supplies as empty, and not as a mistake
    #[arg(long)]
    allow_unset: bool,
    /// Drop a --set of the last up on purpose, so that the files decide; can be repeated
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    unset: Vec<String>,
}

#[derive(Args)]
pub struct Only {
    /// Only these components, and what they need or, going down, what needs them; Terraform is not run
    #[arg(id = "only", long = "only", value_name = "COMPONENT", value_delimiter = ',', value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub names: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Via {
    /// Windlass itself
    Direct,
    /// Flux, from the objects that Windsor would write
    Flux,
}

impl From<FileFlags> for Files {
    fn from(flags: FileFlags) -> Self {
        Self {
            path: flags.path,
            name: flags.name,
            namespace: flags.namespace,
            env: flags.env,
            via_flux: flags.via == Via::Flux,
            set: flags.set,
            allow_unset: flags.allow_unset,
            unset: flags.unset,
            are_recorded: false,
        }
    }
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("expected NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}
