//! The words that cannot be names.

use super::ast::StorageClass;

const STATEMENT_WORDS: [&str; 14] = [
    "break",
    "case",
    "continue",
    "default",
    "do",
    "else",
    "for",
    "goto",
    "if",
    "return",
    "sizeof",
    "switch",
    "while",
    "_Static_assert",
];

/// What a keyword does in a declaration.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Word {
    /// A part of a number type's name, or `void`.
    Arithmetic,
    /// It starts a type with more to it.
    Compound,
    Const,
    Class(StorageClass),
    /// It has parentheses after it, and changes nothing.
    Attribute,
    /// It changes nothing that a kernel can see.
    Hint,
}

pub(super) fn declaration_word(text: &str) -> Option<Word> {
    Some(match text {
        "void" | "_Bool" | "char" | "short" | "int" | "long" | "float" | "double" | "signed"
        | "unsigned" => Word::Arithmetic,
        "struct" | "union" | "enum" | "__typeof__" | "typeof" => Word::Compound,
        "const" => Word::Const,
        "static" => Word::Class(StorageClass::Static),
        "typedef" => Word::Class(StorageClass::Typedef),
        "__attribute__" | "_Alignas" => Word::Attribute,
        "extern" => Word::Class(StorageClass::Extern),
        "__device__" | "__host__" | "__forceinline__" | "__constant__" => Word::Hint,
        "auto" | "inline" | "__inline" | "__inline__" | "register" | "restrict" | "__restrict"
        | "__restrict__" | "volatile" | "_Noreturn" => Word::Hint,
        _ => return None,
    })
}

pub(super) fn is_keyword(text: &str) -> bool {
    STATEMENT_WORDS.contains(&text) || declaration_word(text).is_some()
}
