//! The `-D` and `-U` among a compiler's flags, which are for septum's preprocessor.

/// A compiler's flags, by who takes them.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct SplitFlags {
    /// Each `-D` and `-U`, as one word.
    pub macros: Vec<String>,
    /// Those for the vendor's compiler.
    pub others: Vec<String>,
}

/// Splits `flags`. The name after a `-D` or a `-U` may be a flag of its own.
pub fn split_macro_flags(flags: &[String]) -> SplitFlags {
    let mut split = SplitFlags::default();
    let mut flags = flags.iter();
    while let Some(flag) = flags.next() {
        if flag == "-D" || flag == "-U" {
            split
                .macros
                .push(flag.clone() + flags.next().map_or("", String::as_str));
        } else if flag.starts_with("-D") || flag.starts_with("-U") {
            split.macros.push(flag.clone());
        } else {
            split.others.push(flag.clone());
        }
    }
    split
}

/// A `#define` or an `#undef` for each `-D` and `-U` of `flags`.
pub(crate) fn macro_directives(flags: &[String]) -> String {
    let directive = |flag: &String| {
        // As for gcc, a definition ends with its first line.
        let operand = flag[2..]
            .lines()
            .next()
            .unwrap_or_default()
            .trim_end_matches('\\');
        match (flag.starts_with("-D"), operand.split_once('=')) {
            (true, Some((name, value))) => format!("#define {name} {value}\n"),
            (true, None) => format!("#define {operand} 1\n"),
            (false, _) => format!("#undef {operand}\n"),
        }
    };
    split_macro_flags(flags)
        .macros
        .iter()
        .map(directive)
        .collect()
}
