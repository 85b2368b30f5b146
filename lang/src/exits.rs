//! Finds a `return` or a `break` that leaves a parallel loop. How many items that drops depends on the device.

use crate::lexer::{Kind, Token};

const PARALLEL: [&str; 6] = [
    "FOR_EACH",
    "FOR_EACH_2D",
    "FOR_EACH_3D",
    "FOR_EACH_LANES",
    "FOR_EACH_BLOCK",
    "PHASE",
];

/// Follows a source's tokens. It expands no macros, so it takes any `NAME(…)` before a statement, but `if`, for a loop.
#[derive(Default)]
pub(crate) struct Exits<'a> {
    braces: i64,
    /// The word before each open bracket.
    brackets: Vec<&'a str>,
    /// The word before the bracket that the last token closed.
    head: &'a str,
    last: Option<Token<'a>>,
    /// The loops that are open, each with the depth of braces at its start.
    loops: Vec<(&'a str, i64)>,
}

impl<'a> Exits<'a> {
    /// Takes the next token, and says what is wrong if it ends such a statement.
    pub fn see(&mut self, token: Token<'a>) -> Option<String> {
        if token.kind == Kind::Directive {
            return None;
        }
        let before = self.last.replace(token);
        let (last, head) = (
            before.map_or("", |last| last.text),
            std::mem::take(&mut self.head),
        );
        let word = if before.is_some_and(|last| last.kind == Kind::Word) {
            last
        } else {
            ""
        };
        if self.brackets.is_empty() {
            if matches!(last, ";" | "}") && token.text != "else" {
                while self.loops.pop_if(|open| open.1 >= self.braces).is_some() {}
            }
            let opener = if word == "do" || token.text == "{" && head.is_empty() {
                word
            } else {
                head
            };
            if !matches!(opener, "" | "if" | "else") && token.text != ";" {
                self.loops.push((opener, self.braces));
            }
        }
        match token.text {
            "(" => self.brackets.push(word),
            ")" => self.head = self.brackets.pop().unwrap_or(""),
            "{" => self.braces += 1,
            "}" => self.braces -= 1,
            ";" if matches!(last, "return" | "break") => {
                // A `break` leaves only the innermost loop. No real source nests as deep as the other limit.
                let mut left = self
                    .loops
                    .iter()
                    .rev()
                    .take(if last == "break" { 1 } else { 64 });
                let (name, _) = left.find(|open| PARALLEL.contains(&open.0))?;
                return Some(format!(
                    "`{last}` would leave `{name}` with other items undone, on some devices; `continue` ends one item"
                ));
            }
            _ => {}
        }
        None
    }
}
