//! The preprocessor against the system's.

use std::io::Write;
use std::process::{Command, Stdio};

use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;

use super::{Environment, Lexer, Preprocessor};
use crate::Target;
use crate::files::Files;

fn ours(text: &str) -> Vec<String> {
    let files = Files::new("k.c", text);
    let environment = Environment {
        target: Target::Cpu,
        lanes: 1,
        directives: "",
    };
    let mut preprocessed = Preprocessor::new(&files, environment).run().unwrap();
    assert_eq!(preprocessed.deferred_error, None);
    preprocessed.tokens.pop();
    preprocessed
        .tokens
        .iter()
        .map(|token| token.text.to_string())
        .collect()
}

fn systems(text: &str) -> Vec<String> {
    let mut cc = Command::new("cc");
    cc.args(["-E", "-P", "-w", "-std=gnu11", "-"]);
    let mut cc = cc
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut input = cc.stdin.take().unwrap();
    let output = std::thread::scope(|scope| {
        scope.spawn(move || input.write_all(text.as_bytes()).unwrap());
        cc.wait_with_output().unwrap()
    });
    assert!(output.status.success(), "{text}");
    let output = String::from_utf8(output.stdout).unwrap();
    Lexer::new(&output, None)
        .map(|token| token.text.to_string())
        .collect()
}

#[test]
fn the_corners_of_macros_and_conditions_are_those_of_cc() {
    let text = r#"
        #define self self + 1
        #define ping(a) pong(a) * 2
        #define pong(a) ping(a) - 3
        self ping(self) pong(ping(0))
        #define quote(a) #a
        #define spell(a) quote(a)
        quote( a  +  "b\n" '"' ) spell(self) spell() spell(__LINE__)
        #define join(a, b, c) a ## b ## c
        join(1, 2, 3) join(, x, ) join(, , ) join(<, <, =) join(se, l, f) join(a b, , c d)
        #define list(first, ...) [first | __VA_ARGS__ | #__VA_ARGS__]
        list(1) list(1, 2) list((1, 2), 3, 4)
        #define say(format, ...) p(format, ## __VA_ARGS__)
        say(a) say(a, b)
        #define later ping
        #define nothing
        later (5) ping nothing (6) ping
        (7)
        #define sp\
lit 1 /* a
        comment */ + 2 // and \
        another
        split 1e+self 0x1p-2 .5f a...b a+++b
        #if defined self && !defined(other) && (-1 < 0u) == 0 && 1 << 40 > 0 && 'a' == 97
        yes
        #elif 1 / 0
        no
        #else
        #error don't
        #endif
        #if 0 && 1 / 0 || unknown || 0xffffffff + 1 == 0 || -7 / 2 != -3
        #if anything at all
        #else
        #endif
        #elif split == 3 ? 2 : 0
        third
        #endif
        #if (1 ? -1 : 0u) > 0 && (1 ? -1 : 1 / 0 << 1u) < 0 && (0 ? !0u : -1) < 0
        unsigned
        #endif
        #undef self
        self
        #line 90
        __LINE__
    "#;
    assert_eq!(ours(text), systems(text));
}

/// Balanced tokens, with calls of the macros `F0` to `F2` and uses of `M0` to `M2`.
fn random_tokens(random: &mut Pcg64, leaves: &[&str], depth: u32) -> String {
    let mut text = String::new();
    for _ in 0..random.random_range(0..4) {
        let number = random.random_range(0..3);
        text += &match random.random_range(0..if depth == 0 { 2 } else { 4 }) {
            0 => format!("{} ", leaves.choose(random).unwrap()),
            1 => format!("M{number} "),
            _ => {
                let [first, second] = [(); 2].map(|()| random_tokens(random, leaves, depth - 1));
                format!("F{number}({first}, {second}) ")
            }
        };
    }
    text
}

#[test]
fn random_macros_that_use_each_other_expand_as_in_cc() {
    let mut random = Pcg64::seed_from_u64(1);
    let mut text = String::new();
    for _ in 0..200 {
        for number in 0..3 {
            let object = random_tokens(&mut random, &["1", "+"], 1);
            let function = random_tokens(&mut random, &["a", "b", "M ## 1", "2"], 1);
            text += &format!("#undef M{number}\n#define M{number} {object}\n");
            text += &format!("#undef F{number}\n#define F{number}(a, b) {function}\n");
        }
        text += &(random_tokens(&mut random, &["x"], 1) + ";\n");
    }
    let expected = systems(&text);
    assert!(expected.len() > 2000, "{}", expected.len());
    assert!(ours(&text) == expected);
}
