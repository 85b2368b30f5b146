//! What is wrong with a kernel source, and help with misspelt names.

/// A fault in a kernel source, at the author's file and line.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{file}{}: {message}", line.map(|line| format!(":{line}")).unwrap_or_default())]
#[non_exhaustive]
pub struct Error {
    /// The file, as its author named it.
    pub file: String,
    /// The line, from 1, unless the fault is with the whole file.
    pub line: Option<u32>,
    /// What is wrong.
    pub message: String,
}

impl Error {
    pub(crate) fn new(file: &str, line: Option<u32>, message: impl Into<String>) -> Self {
        Self {
            file: file.to_owned(),
            line,
            message: message.into(),
        }
    }
}

/// The end of a message about an unknown name: the nearest of `known`, or else a list of them.
pub fn did_you_mean<S: AsRef<str>>(name: &str, known: impl IntoIterator<Item = S>) -> String {
    const MOST_LISTED: usize = 24;
    const LONGEST_COMPARED: usize = 200;
    let known: Vec<S> = known.into_iter().collect();
    let name = name
        .chars()
        .take(LONGEST_COMPARED)
        .collect::<String>()
        .to_lowercase();
    let distance = |other: &str| {
        let other = other
            .chars()
            .take(LONGEST_COMPARED)
            .collect::<String>()
            .to_lowercase();
        let unqualified = other.rsplit('.').next().unwrap_or(&other);
        strsim::osa_distance(&name, &other).min(strsim::osa_distance(&name, unqualified))
    };
    let length = name.rsplit('.').next().unwrap_or(&name).chars().count();
    let nearest = known
        .iter()
        .map(|other| (distance(other.as_ref()), other.as_ref()))
        .min();
    match nearest {
        None => String::new(),
        Some((distance, other)) if distance <= length.div_ceil(3) && distance < length.max(1) => {
            format!("; did you mean `{other}`?")
        }
        Some(_) => {
            let listed: Vec<String> = known
                .iter()
                .take(MOST_LISTED)
                .map(|n| format!("`{}`", n.as_ref()))
                .collect();
            format!(
                "; choose from {}{}",
                listed.join(", "),
                if known.len() > MOST_LISTED {
                    ", …"
                } else {
                    ""
                }
            )
        }
    }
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
