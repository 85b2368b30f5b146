//! The files that are part of the compiler: the headers that a source may include, and the library.

macro_rules! embed {
    ($folder:literal: $($name:literal)*) => {
        &[$(($name, include_str!(concat!("../../", $folder, "/", $name)))),*]
    };
}

/// Every source starts with this, whether it includes it or not.
pub(super) const SEPTUM_H: &str = include_str!("../../headers/septum.h");

const HEADERS: &[(&str, &str)] = embed!("headers":
    "assert.h" "float.h" "limits.h" "math.h" "septum.h" "stdbool.h" "stddef.h" "stdint.h" "stdio.h"
    "stdlib.h" "string.h"
);

const LIBRARY: &[(&str, &str)] = embed!("library":
    "library.c" "blocks.h" "c_names.h" "coefficients.h" "collectives.h" "collectives_in_memory.h"
    "collectives_in_warps.h" "error_function.h" "exact_sums.h" "exponentials.h" "floats.h"
    "integers.h" "lane_maths.h" "logarithms.h" "maths.h" "memory.h" "pairs.h" "precision.h"
    "quarter_turns.h" "random.h" "roots.h" "rounding.h" "trigonometry.h" "views.h"
);

fn find(files: &[(&str, &'static str)], name: &str) -> Option<&'static str> {
    let found = files.iter().find(|(own_name, _)| *own_name == name);
    found.map(|(_, text)| *text)
}

pub(super) fn header(name: &str) -> Option<&'static str> {
    find(HEADERS, name)
}

pub(super) fn header_names() -> impl Iterator<Item = &'static str> {
    HEADERS.iter().map(|(name, _)| *name)
}

/// The header that has a macro of this name.
pub(crate) fn header_defining(name: &str) -> Option<&'static str> {
    let definition = format!("#define {name} ");
    let found = HEADERS.iter().find(|(_, text)| text.contains(&definition));
    found.map(|(header, _)| *header)
}

pub(crate) fn library_file(name: &str) -> Option<&'static str> {
    find(LIBRARY, name)
}

/// Whether the tokens after `#include` name `septum.h`.
pub(crate) fn is_septum_header(tokens: &[super::Token]) -> bool {
    matches!(
        super::lexer::spell(tokens).as_str(),
        "<septum.h>" | "\"septum.h\""
    )
}
