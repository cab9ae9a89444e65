//! Errors and warnings about the input, each with its file and line.

use std::{
    collections::BTreeSet,
    fmt,
    ops::Deref,
    path::{Path, PathBuf},
    sync::Arc,
};

use serde::Serialize;

/// One mistake or warning. It never quotes a file's text, only names and keys.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Diagnostic {
    /// The file or folder, relative to the working directory if it lies below that.
    pub file: PathBuf,
    /// The line, from 1.
    pub line: Option<usize>,
    /// The column, from 1.
    pub column: Option<usize>,
    /// The cause, on one line.
    pub message: String,
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&printable(&self.file.to_string_lossy()))?;
        for number in [self.line, self.column].into_iter().flatten() {
            write!(f, ":{number}")?;
        }
        write!(f, ": {}", self.message)
    }
}

/// The errors of a failed load, sorted by file and line. There is at least one.
#[derive(Clone, Debug, PartialEq, Serialize, thiserror::Error)]
#[serde(transparent)]
#[error("{}", errors.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n"))]
pub struct Diagnostics {
    errors: Vec<Diagnostic>,
    #[serde(skip)]
    warnings: Vec<Diagnostic>,
}

impl Diagnostics {
    /// The warnings of the same run. A misspelt field often explains an error.
    pub fn warnings(&self) -> &[Diagnostic] {
        &self.warnings
    }
}

impl Deref for Diagnostics {
    type Target = [Diagnostic];

    fn deref(&self) -> &[Diagnostic] {
        &self.errors
    }
}

/// The location of something in the input: a file, and perhaps a line and a column.
#[derive(Clone, Debug, PartialEq)]
pub struct Place {
    /// The file or folder, or the name of a flag.
    pub file: Arc<Path>,
    /// Zero when unknown, as is the column.
    pub line: usize,
    /// The column, from 1.
    pub column: usize,
}

impl Place {
    /// A file as a whole.
    pub fn whole(file: impl AsRef<Path>) -> Self {
        Self {
            file: file.as_ref().into(),
            line: 0,
            column: 0,
        }
    }

    /// A position in the same file.
    pub fn at(&self, line: usize, column: usize) -> Self {
        Self {
            file: self.file.clone(),
            line,
            column,
        }
    }

    fn diagnostic(&self, message: impl fmt::Display) -> Diagnostic {
        Diagnostic {
            file: self.file.to_string_lossy().into_owned().into(),
            line: Some(self.line).filter(|line| *line > 0),
            column: Some(self.column).filter(|column| *column > 0),
            message: printable(&message.to_string()),
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            0 => write!(f, "{}", self.file.display()),
            line => write!(f, "{}:{line}", self.file.display()),
        }
    }
}

/// Escapes control characters, so that a name from a file cannot steer the terminal or forge a line of a log.
fn printable(text: &str) -> String {
    let mut shown = String::new();
    for character in text.chars() {
        if character.is_control() {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

/// A collector of errors and warnings, so that one run shows them all.
#[derive(Default)]
pub struct Report {
    errors: Vec<Diagnostic>,
    warnings: Vec<Diagnostic>,
    /// What was found empty since this was last taken.
    pub empty: EmptyInputs,
}

/// The inputs that were found to be empty. Whether that is a mistake depends on what the cluster has.
#[derive(Clone, Default)]
pub struct EmptyInputs {
    /// The files that hold nothing, from the root of their source.
    pub files: BTreeSet<String>,
    /// A kustomization says `resources: []`, so having no objects is intended.
    pub is_explicit: bool,
}

impl Report {
    /// Reports a mistake.
    pub fn error(&mut self, place: &Place, message: impl fmt::Display) {
        self.errors.push(place.diagnostic(message));
    }

    /// Reports an error, for a function that then has nothing to return.
    pub fn refuse<T>(&mut self, place: &Place, message: impl fmt::Display) -> Option<T> {
        self.error(place, message);
        None
    }

    /// The value, or `None` once the error is reported.
    pub fn accept<T>(&mut self, place: &Place, result: Result<T, impl fmt::Display>) -> Option<T> {
        result.map_err(|error| self.error(place, error)).ok()
    }

    /// Reports what looks like a mistake but stops nothing.
    pub fn warn(&mut self, place: &Place, message: impl fmt::Display) {
        self.warnings.push(place.diagnostic(message));
    }

    /// How many mistakes it has.
    pub fn error_count(&self) -> usize {
        self.errors.len()
    }

    pub(crate) fn count(&self) -> usize {
        self.errors.len() + self.warnings.len()
    }

    /// Adds all that another report has.
    pub fn absorb(&mut self, other: Self) {
        self.errors.extend(other.errors);
        self.warnings.extend(other.warnings);
        self.empty.files.extend(other.empty.files);
        self.empty.is_explicit |= other.empty.is_explicit;
    }

    /// The value and the warnings, unless there was an error.
    pub fn finish<T>(mut self, value: Option<T>) -> Result<(T, Vec<Diagnostic>), Diagnostics> {
        // A base that several components share is read once for each.
        for list in [&mut self.errors, &mut self.warnings] {
            list.sort();
            list.dedup();
        }
        let (errors, warnings) = (self.errors, self.warnings);
        match value {
            Some(value) if errors.is_empty() => Ok((value, warnings)),
            _ => Err(Diagnostics { errors, warnings }),
        }
    }
}
