//! Splits C, C++, CUDA and Rust into tokens. It drops what is easy to change in a copy: comments,
//! layout, braces, the choice of number type, and the values of literals.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

/// These words are compared as they are. Any other word is a name, which may have been changed.
const KEYWORDS: &str = "if else for while do switch case default break continue return goto struct \
    union enum class typedef sizeof template void new delete fn let match loop impl trait in as where \
    unsafe self pragma define omp parallel simd reduction critical atomic barrier single schedule \
    task collapse __global__ __device__ __shared__ __constant__ __syncthreads threadIdx blockIdx \
    blockDim gridDim";
const NUMBER_TYPES: &str = "char short int long signed unsigned float double bool auto size_t ssize_t \
    ptrdiff_t int8_t int16_t int32_t int64_t uint8_t uint16_t uint32_t uint64_t i8 i16 i32 i64 i128 \
    isize u8 u16 u32 u64 u128 usize f32 f64";
const IGNORED: &str = "const constexpr static inline register volatile restrict __restrict \
    __restrict__ __forceinline__ pub mut";

#[derive(Debug, Clone, Copy, PartialEq, Hash)]
pub enum TokenKind {
    /// Its index in `KEYWORDS`.
    Keyword(u32),
    NumberType,
    Number,
    StringLiteral,
    Punctuation(u8),
    /// The distance in tokens to the previous use of the same name, or 0 for its first use.
    Name(u32),
}

#[derive(Debug, Clone, Copy)]
pub struct Token {
    pub kind: TokenKind,
    /// The first line is 1.
    pub line: u32,
}

/// `text` has `\n` line endings.
pub fn tokenize(text: &str, is_rust: bool) -> Vec<Token> {
    let keywords = (0..)
        .zip(KEYWORDS.split(' '))
        .map(|(index, word)| (word, Some(TokenKind::Keyword(index))));
    let known: HashMap<&str, Option<TokenKind>> = keywords
        .chain(
            NUMBER_TYPES
                .split(' ')
                .map(|word| (word, Some(TokenKind::NumberType))),
        )
        .chain(IGNORED.split(' ').map(|word| (word, None)))
        .collect();
    let mut last_seen: HashMap<&str, usize> = HashMap::new();
    let (mut tokens, mut rest, mut line) = (Vec::<Token>::new(), text, 1);
    while !rest.is_empty() {
        let (length, lexeme) = next_lexeme(rest, is_rust);
        let (taken, after) = rest.split_at(length);
        let kind = match lexeme {
            Lexeme::Skipped => None,
            Lexeme::Fixed(kind) => Some(kind),
            Lexeme::Word => known.get(taken).copied().unwrap_or_else(|| {
                let before = last_seen.insert(taken, tokens.len());
                Some(TokenKind::Name(
                    before.map_or(0, |before| (tokens.len() - before) as u32),
                ))
            }),
        };
        // `unsigned long long` is one type.
        let continues = |kind: &TokenKind| {
            *kind == TokenKind::NumberType && tokens.last().is_some_and(|last| last.kind == *kind)
        };
        let kind = kind.filter(|kind| !continues(kind));
        tokens.extend(kind.map(|kind| Token { kind, line }));
        line += taken.matches('\n').count() as u32;
        rest = after;
    }
    tokens
}

/// Whether C, C++, CUDA, OpenMP or Rust gives `word` a meaning.
pub fn is_reserved(word: &str) -> bool {
    static WORDS: LazyLock<HashSet<&str>> = LazyLock::new(|| {
        [KEYWORDS, NUMBER_TYPES, IGNORED]
            .iter()
            .flat_map(|list| list.split(' '))
            .collect()
    });
    WORDS.contains(word)
}

pub enum Lexeme {
    Skipped,
    Word,
    Fixed(TokenKind),
}

/// The length and kind of the first lexeme in `rest`. The length is never 0.
pub fn next_lexeme(rest: &str, is_rust: bool) -> (usize, Lexeme) {
    let through = |end: &str, from: usize| {
        rest[from..]
            .find(end)
            .map_or(rest.len(), |at| from + at + end.len())
    };
    let span =
        |goes_on: &dyn Fn(char) -> bool| rest.find(|letter| !goes_on(letter)).unwrap_or(rest.len());
    let in_word = |letter: char| letter.is_alphanumeric() || letter == '_';
    let first = rest.chars().next().unwrap_or(' ');
    match rest.as_bytes() {
        [b'/', b'/', ..] => (through("\n", 2), Lexeme::Skipped),
        [b'/', b'*', ..] => (through("*/", 2), Lexeme::Skipped),
        [b'#', ..] if rest[1..].trim_start_matches(' ').starts_with("include") => {
            (through("\n", 1), Lexeme::Skipped)
        }
        [b'u', b's', b'e', b' ', ..] if is_rust => (through(";", 4), Lexeme::Skipped),
        // A lifetime.
        [b'\'', second, third, ..] if is_rust && *second != b'\\' && *third != b'\'' => {
            (1, Lexeme::Skipped)
        }
        [b'"' | b'\'', ..] => (
            quoted_length(rest, is_rust),
            Lexeme::Fixed(TokenKind::StringLiteral),
        ),
        [b'0'..=b'9', ..] => (number_length(rest), Lexeme::Fixed(TokenKind::Number)),
        [b'{' | b'}' | b'\\', ..] => (1, Lexeme::Skipped),
        _ if in_word(first) => (span(&in_word), Lexeme::Word),
        _ if first.is_ascii_punctuation() => {
            (1, Lexeme::Fixed(TokenKind::Punctuation(first as u8)))
        }
        _ => (first.len_utf8(), Lexeme::Skipped),
    }
}

/// The length of a quoted literal. In C, an unclosed one ends with its line.
fn quoted_length(rest: &str, may_span_lines: bool) -> usize {
    let (quote, mut escaped) = (rest.as_bytes()[0], false);
    let end = rest.bytes().skip(1).position(|byte| {
        let ends = !escaped && (byte == quote || (byte == b'\n' && !may_span_lines));
        escaped = !escaped && byte == b'\\';
        ends
    });
    end.map_or(rest.len(), |end| end + 2)
}

/// The length of a number such as `1.5e-3f` or `1'000`. It ends before Rust's `..`.
fn number_length(rest: &str) -> usize {
    let bytes = rest.as_bytes();
    let goes_on = |&at: &usize| match bytes[at] {
        b'.' => bytes.get(at + 1) != Some(&b'.'),
        b'\'' => bytes.get(at + 1).is_some_and(u8::is_ascii_hexdigit),
        b'-' | b'+' => bytes[at - 1].eq_ignore_ascii_case(&b'e') && !rest.starts_with("0x"),
        byte => byte.is_ascii_alphanumeric() || byte == b'_',
    };
    1 + (1..bytes.len()).take_while(goes_on).count()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    fn kinds(text: &str, is_rust: bool) -> Vec<TokenKind> {
        Vec::from_iter(tokenize(text, is_rust).iter().map(|token| token.kind))
    }

    #[test]
    fn disguises_change_nothing_but_another_use_of_a_name_does() {
        let plain = kinds("for (int i = 0; i < n; i++) sum += a[i] * 2;", false);
        let disguised = "#include <x.h>\nfor(unsigned long índice=1'000;índice<size;índice++){ // add\n\
                         total += /* \" */ v[índice]*1.5e-3f; }";
        assert_eq!(kinds(disguised, false), plain);
        assert_ne!(
            kinds("for (int i = 0; i < n; i++) sum += a[n] * 2;", false),
            plain
        );
    }

    #[test]
    fn quotes_and_lifetimes_hide_no_code() {
        assert_eq!(
            kinds(r#"f("a\"//", '"', b)"#, false),
            kinds("f('x', 'y', b)", false)
        );
        assert_eq!(kinds("fn f<'a>(x: &'a T)", true).len(), 12);
        assert_eq!(
            tokenize("#error don't\n/*\n*/ x", false)
                .last()
                .unwrap()
                .line,
            3
        );
    }

    proptest! {
        #![proptest_config(seeded(2000))]

        #[test]
        fn damaged_code_is_read_to_its_end(text in r#"(["'\\/*#\n é0e.+-]|use |include|\PC){0,24}"#, is_rust: bool) {
            let lines = text.split('\n').count() as u32;
            prop_assert!(tokenize(&text, is_rust).iter().all(|token| token.line <= lines));
        }
    }
}
