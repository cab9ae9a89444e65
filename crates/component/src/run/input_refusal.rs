//! The errors for files or flags that do not fit what the last run stored.

use windlass_engine::ObjectId;

use crate::progress::some_of;

/// How many names a refusal lists.
const NAMED: usize = 10;

/// A likely mistake in the files or the flags. It is found before any write, and never holds a value of `--set` or `--values`.
#[derive(Clone, Debug, thiserror::Error)]
pub enum InputRefusal {
    /// The files still use what the last run had set.
    #[error(
        "the last up of {blueprint} had {}, which the files still use; pass {} again{}",
        flags("--set", names, ""),
        flags("--set", names, "=…"),
        way_to_drop(names, *has_fallback)
    )]
    Dropped {
        /// The blueprint.
        blueprint: String,
        /// The variables and values.
        names: Vec<String>,
        /// Whether the files would give anything but the text `${…}` without them.
        has_fallback: bool,
    },
    /// The last run of this blueprint had `--values`, and this one has none, or only empty files.
    #[error(
        "the last up of {0} had values from --values, and this one has none; pass those files with --values again, or --reset-values to go without them"
    )]
    DroppedValues(String),
    /// These variables had a value, and are now set to nothing.
    #[error(
        "{} is empty, and had a value at the last up; pass the value, or add --allow-unset if it is meant to be empty",
        flags("--set", .0, "")
    )]
    Blanked(Vec<String>),
    /// A `${…}` would be written as it stands, over a value.
    #[error(
        "nothing supplies the variable {variable}, so the text ${{{variable}}} would overwrite {field} of {object}; pass --set {variable}=… (or in a Sync, spec.set), give it a value under substitutions, or annotate the object windlass.dev/substitute: disabled if the text is meant"
    )]
    Unfilled {
        /// The variable.
        variable: String,
        /// The path of the field.
        field: String,
        /// The live object.
        object: ObjectId,
    },
    /// A component had objects, and its files give none.
    #[error(
        "the files of {component} give no object, and it has {}; restore them, or, to remove the objects, write `resources: []` in its kustomization or drop it from the blueprint",
        some_of(objects, NAMED)
    )]
    Emptied {
        /// The name of its record.
        component: String,
        /// What it would lose.
        objects: Vec<ObjectId>,
    },
    /// A component had a cleanup hook and still names one, and the files give none.
    #[error(
        "the files of the cleanup hook of {component} give no object, and it has {}; restore them, or take `cleanup` out of the blueprint",
        some_of(objects, NAMED)
    )]
    EmptiedHook {
        /// The name of its record.
        component: String,
        /// What the hook would lose.
        objects: Vec<ObjectId>,
    },
    /// A file has lost its content, and its component would lose objects.
    #[error(
        "{} is empty, and {component} would lose {}; restore the file, or, to remove the objects, delete it and any entry that lists it",
        some_of(files, NAMED),
        some_of(objects, NAMED)
    )]
    EmptyFile {
        /// The name of the record.
        component: String,
        /// The files that were not empty at the last run.
        files: Vec<String>,
        /// What it would lose.
        objects: Vec<ObjectId>,
    },
    /// A flag of a command that goes by the records says something else than the records.
    #[error(
        "{flag} does not fit {name}, {recorded}; leave the flag out to act on {name} as it is, or pass the --name of the one that you mean"
    )]
    Contradicted {
        /// The blueprint or Component.
        name: String,
        /// The flag, without a value that may be secret.
        flag: String,
        /// What the records say, as a relative clause.
        recorded: String,
    },
    /// The files are those of another context of the project.
    #[error(
        "{name} was brought up from the context {recorded}, not {given}; pass --env {recorded}, or the --name of the one that you mean"
    )]
    OtherContext {
        /// The blueprint.
        name: String,
        /// The context in the records.
        recorded: String,
        /// The context of this run.
        given: String,
    },
    /// A record does not say what it was given, and the files now give something else.
    #[error(
        "the record of {component} does not say which --set it was brought up with, and {object} now comes out otherwise; pass the same --set as to up, or use `down --name {blueprint}` for the stored hooks, or --adopt for those of the files"
    )]
    Unverified {
        /// The blueprint.
        blueprint: String,
        /// The name of the record.
        component: String,
        /// The first object that differs.
        object: ObjectId,
    },
    /// The Secret with the values of `--set` and `--values` is gone.
    #[error(
        "the --set and --values of {0} are lost from windlass-system; `up` with the same flags stores them again, and `down --name {0}` needs none"
    )]
    LostValues(String),
}

fn flags(flag: &str, names: &[String], suffix: &str) -> String {
    Vec::from_iter(names.iter().map(|name| format!("{flag} {name}{suffix}"))).join(" ")
}

fn way_to_drop(names: &[String], has_fallback: bool) -> String {
    match has_fallback {
        true => format!(", or {} to go by the files", flags("--unset", names, "")),
        false => ", or write the value into the files".to_owned(),
    }
}
