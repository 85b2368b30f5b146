//! Turns the names of C into names that Rust takes.

/// Rust's keywords, which are names only after `r#`.
const KEYWORDS: &str = "abstract as async await become box break const continue do dyn else enum \
    extern false final fn for gen if impl in let loop macro match mod move mut override priv pub \
    ref return static struct trait true try type typeof unsafe unsized use virtual where while \
    yield";

/// Whether a name cannot be used in Rust, not even after `r#`.
pub(super) fn is_reserved(name: &str) -> bool {
    matches!(name, "" | "_" | "self" | "Self" | "super" | "crate")
}

/// The same name where Rust can spell it, and otherwise one with underscores.
pub(super) fn identifier(name: &str) -> String {
    let name = name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    if KEYWORDS.split(' ').any(|keyword| keyword == name) {
        format!("r#{name}")
    } else if is_reserved(&name) {
        format!("{name}_")
    } else if name.starts_with(|c: char| c.is_ascii_digit()) {
        format!("_{name}")
    } else {
        name
    }
}

/// `sum_tiles` as `SumTiles`.
pub(super) fn upper_camel_case(name: &str) -> String {
    let mut words = String::new();
    for word in name.split('_') {
        let mut letters = word.chars();
        words.extend(letters.next().map(|first| first.to_ascii_uppercase()));
        words.extend(letters);
    }
    words
}
