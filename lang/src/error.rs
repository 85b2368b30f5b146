//! What is wrong with a kernel source, and help with misspelt names.

use std::fmt;

/// A fault in a kernel source, at the author's file and line.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub struct Error {
    /// The file, as its author named it.
    pub file: String,
    /// The line, from 1, unless the fault is with the whole file.
    pub line: Option<u32>,
    /// What is wrong.
    pub message: String,
    /// That line with a mark under the place, and what to do. It is empty if there is no line.
    pub excerpt: String,
}

impl Error {
    pub(crate) fn new(file: &str, line: Option<u32>, message: impl Into<String>) -> Self {
        Self {
            file: file.to_owned(),
            line,
            message: message.into(),
            excerpt: String::new(),
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}:{line}: {}", self.file, self.message)?,
            None => write!(f, "{}: {}", self.file, self.message)?,
        }
        if !self.excerpt.is_empty() {
            write!(f, "\n{}", self.excerpt)?;
        }
        Ok(())
    }
}

/// The one of `known` that `name` is most likely a misspelling of.
pub fn nearest<'k>(name: &str, known: impl Iterator<Item = &'k str>) -> Option<&'k str> {
    const LONGEST_COMPARED: usize = 200;
    let comparable = |name: &str| {
        name.chars()
            .take(LONGEST_COMPARED)
            .collect::<String>()
            .to_lowercase()
    };
    let unqualified = |name: &str| name.rsplit('.').next().unwrap_or(name).to_owned();

    let name = comparable(name);
    let distance = |other: &str| {
        let other = comparable(other);
        strsim::osa_distance(&name, &other).min(strsim::osa_distance(&name, &unqualified(&other)))
    };
    let (distance, other) = known.map(|other| (distance(other), other)).min()?;
    let length = unqualified(&name).chars().count();
    (distance <= length.div_ceil(3) && distance < length.max(1)).then_some(other)
}

/// The end of a message about an unknown name: the nearest of `known`, or else a list of them.
pub fn did_you_mean<S: AsRef<str>>(name: &str, known: impl IntoIterator<Item = S>) -> String {
    const MOST_LISTED: usize = 24;
    let known: Vec<S> = known.into_iter().collect();
    if let Some(other) = nearest(name, known.iter().map(AsRef::as_ref)) {
        return format!("; did you mean `{other}`?");
    }
    if known.is_empty() {
        return String::new();
    }
    let quoted = known.iter().map(|name| format!("`{}`", name.as_ref()));
    let listed: Vec<String> = quoted.take(MOST_LISTED).collect();
    let rest = if known.len() > MOST_LISTED {
        ", …"
    } else {
        ""
    };
    format!("; choose from {}{rest}", listed.join(", "))
}

#[cfg(test)]
mod tests {
    use super::did_you_mean;

    #[test]
    fn a_near_name_is_suggested_and_a_far_one_gets_the_list() {
        assert_eq!(
            did_you_mean("treads", ["streams", "threads"]),
            "; did you mean `threads`?"
        );
        assert_eq!(
            did_you_mean("density", ["clue.density", "clue.label"]),
            "; did you mean `clue.density`?"
        );
        assert_eq!(
            did_you_mean("zzz", ["dc", "dm"]),
            "; choose from `dc`, `dm`"
        );
        assert_eq!(did_you_mean("x", [""; 0]), "");
    }
}
