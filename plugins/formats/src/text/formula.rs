//! Keeps a spreadsheet from running a user's text, by a `'` in front of it.

/// What a spreadsheet takes for "this cell is text".
pub(super) const GUARD: u8 = b'\'';

/// Whether a spreadsheet would compute something from this cell. A sign before a number or before a
/// plain word, as in `-1,5` and `+z`, leaves it nothing to run.
pub(super) fn is_formula(cell: &[u8]) -> bool {
    match cell.trim_ascii_start() {
        [b'=', rest @ ..] => !rest.is_empty(),
        [b'+' | b'-' | b'@', rest @ ..] => {
            let is_word_byte = |byte: &u8| {
                byte.is_ascii_alphanumeric() || !byte.is_ascii() || b"_. ".contains(byte)
            };
            let is_word = rest.iter().all(is_word_byte) && !is_cell_reference(rest.trim_ascii());
            let is_dashes = rest.iter().all(|byte| matches!(byte, b'+' | b'-'));
            !is_word && !is_dashes && !crate::numbers::is_number(cell.trim_ascii())
        }
        _ => false,
    }
}

/// Such as `B12`.
fn is_cell_reference(word: &[u8]) -> bool {
    let letters = word
        .iter()
        .take_while(|byte| byte.is_ascii_alphabetic())
        .count();
    (1..=3).contains(&letters)
        && word.len() > letters
        && word[letters..].iter().all(u8::is_ascii_digit)
}

/// A cell as it was before it was guarded.
pub(crate) fn unguarded(cell: &str) -> &str {
    &cell[cell.len() - unguarded_bytes(cell.as_bytes()).len()..]
}

pub(super) fn unguarded_bytes(cell: &[u8]) -> &[u8] {
    match cell {
        [GUARD, rest @ ..] if is_formula(rest) => rest,
        _ => cell,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_a_spreadsheet_would_run_is_a_formula() {
        for cell in [
            "=1+1",
            " =A1",
            "\t=1",
            "+A1",
            "-2+3",
            "@SUM(A1)",
            "-cmd|'/c calc'!A0",
            "+1+1",
        ] {
            assert!(is_formula(cell.as_bytes()), "{cell}");
            assert_eq!(unguarded(&format!("'{cell}")), cell);
        }
        for cell in [
            "-z", "+z", "-1,5", "-1e-5", "+41", "-", "--", "=", "@home", "-inf", "a=b", "'quoted",
        ] {
            assert!(!is_formula(cell.as_bytes()), "{cell}");
            assert_eq!(unguarded(cell), cell);
        }
    }
}
