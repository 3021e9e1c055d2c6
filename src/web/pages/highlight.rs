//! Source code as coloured lines of HTML.

use std::path::Path;

use maud::{Markup, PreEscaped};

use crate::programs::is_compiled;
use crate::similar::tokens::{Lexeme, TokenKind, is_reserved, next_lexeme};
use crate::support::text::escape_markup;

/// Longer code is shown without colours, which would make its page several times as large.
const MAX_COLOURED_BYTES: usize = 200_000;
/// Besides the words that Python, Fortran and build files share with C and Rust.
const SCRIPT_KEYWORDS: [&str; 28] = [
    "def",
    "import",
    "from",
    "elif",
    "with",
    "lambda",
    "and",
    "or",
    "not",
    "None",
    "True",
    "False",
    "try",
    "except",
    "program",
    "module",
    "subroutine",
    "function",
    "end",
    "then",
    "call",
    "use",
    "implicit",
    "integer",
    "real",
    "logical",
    "allocate",
    "contains",
];

#[derive(Clone, Copy, PartialEq)]
enum Language {
    C,
    Rust,
    /// Its comments start with this letter, and run to the end of the line.
    Script(char),
    Text,
}

impl Language {
    fn of(path: &Path) -> Self {
        let kind = path.extension().or(path.file_name()).unwrap_or_default();
        match &*kind.to_string_lossy().to_lowercase() {
            "rs" => Self::Rust,
            "py" | "sh" | "toml" | "mk" | "cmake" | "makefile" | "gnumakefile" => Self::Script('#'),
            "f90" | "f95" | "f03" | "f08" => Self::Script('!'),
            _ if path.ends_with("CMakeLists.txt") => Self::Script('#'),
            _ if is_compiled(path) => Self::C,
            _ => Self::Text,
        }
    }

    /// The length and the CSS class of the first piece of `rest`.
    fn next_piece(self, rest: &str) -> (usize, Option<&'static str>) {
        let through = |end: &str, from: usize| {
            rest[from..]
                .find(end)
                .map_or(rest.len(), |at| from + at + end.len())
        };
        let is_script = matches!(self, Self::Script(_));
        match self {
            Self::Text => return (rest.len(), None),
            Self::Script(mark) if rest.starts_with(mark) => {
                return (through("\n", 1), Some("comment"));
            }
            _ if is_script && rest.starts_with("\"\"\"") => {
                return (through("\"\"\"", 3), Some("string"));
            }
            _ if is_script && rest.starts_with('/') => return (1, None),
            _ => {}
        }
        let (length, lexeme) = next_lexeme(rest, self == Self::Rust);
        let piece = &rest[..length];
        let class = match lexeme {
            Lexeme::Fixed(TokenKind::StringLiteral) => "string",
            Lexeme::Fixed(TokenKind::Number) => "literal",
            Lexeme::Word if is_reserved(piece) || is_script && SCRIPT_KEYWORDS.contains(&piece) => {
                "keyword"
            }
            _ if piece.starts_with("//") || piece.starts_with("/*") => "comment",
            _ if piece.starts_with('#') => "keyword",
            _ => return (length, None),
        };
        (length, Some(class))
    }
}

/// One item for each line of `text`, which has `\n` line endings.
pub fn lines(path: &Path, text: &str) -> Vec<Markup> {
    let language = if text.len() > MAX_COLOURED_BYTES {
        Language::Text
    } else {
        Language::of(path)
    };
    let (mut lines, mut line, mut rest) = (Vec::new(), String::new(), text);
    while !rest.is_empty() {
        let (length, class) = language.next_piece(rest);
        for (index, part) in rest[..length].split('\n').enumerate() {
            if index > 0 {
                lines.push(PreEscaped(std::mem::take(&mut line)));
            }
            match class.filter(|_| !part.is_empty()) {
                Some(class) => {
                    line += &format!("<span class=\"{class}\">{}</span>", escape_markup(part))
                }
                None => line += &escape_markup(part),
            }
        }
        rest = &rest[length..];
    }
    lines.extend((!line.is_empty()).then_some(PreEscaped(line)));
    lines
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    fn marked(name: &str, text: &str) -> String {
        let lines = Vec::from_iter(
            lines(Path::new(name), text)
                .into_iter()
                .map(Markup::into_string),
        );
        lines
            .join("|")
            .replace("<span class=", "[")
            .replace("</span>", "]")
    }

    #[test]
    fn each_language_has_its_own_comments() {
        assert_eq!(
            marked("a.cu", "if /*a\nb*/ x<1\n"),
            r#"["keyword">if] ["comment">/*a]|["comment">b*/] x&lt;["literal">1]"#
        );
        assert_eq!(marked("a.py", "a // b # c"), r#"a // b ["comment"># c]"#);
        assert_eq!(marked("notes.txt", "if 1"), "if 1");
    }

    proptest! {
        #![proptest_config(seeded(1000))]

        #[test]
        fn colours_neither_add_nor_lose_text(name in r"a\.(c|rs|py|f90|txt)", text in r#"(["'\\/*#!<>&\n é0]|if|use |include|"""|\PC){0,24}"#) {
            let lines = Vec::from_iter(lines(Path::new(&name), &text).into_iter().map(Markup::into_string)).join("\n");
            let bare = ["comment", "string", "literal", "keyword"].iter()
                .fold(lines.replace("</span>", ""), |html, class| html.replace(&format!("<span class=\"{class}\">"), ""));
            prop_assert_eq!(bare, escape_markup(text.strip_suffix('\n').unwrap_or(&text)));
        }
    }
}
