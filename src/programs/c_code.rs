//! Reads just enough of C, C++ and CUDA to find what a file includes, and where it names a function.

use std::ops::Range;
use std::path::{Component, Path, PathBuf};

use memchr::memmem;

/// `code` with blanks in place of its comments and of the insides of its literals.
pub fn blanked(code: &[u8]) -> Vec<u8> {
    let (mut bare, mut at) = (code.to_vec(), 0);
    while at < code.len() {
        let rest = &code[at..];
        let until = |end: &[u8]| memmem::find(&rest[2..], end).map(|found| found + 2);
        let (blank, length) = match rest {
            [b'/', b'/', ..] => (0..until(b"\n").unwrap_or(rest.len()), 0),
            [b'/', b'*', ..] => (0..until(b"*/").map_or(rest.len(), |end| end + 2), 0),
            [b'"' | b'\'', ..] => literal_end(rest).map_or((0..0, 1), |end| (1..end, end + 1)),
            _ => (0..0, 1),
        };
        let inside = bare[at..][blank.clone()].iter_mut();
        (inside.filter(|byte| **byte != b'\n')).for_each(|byte| *byte = b' ');
        at += length.max(blank.end);
    }
    bare
}

/// Where the quote that starts `code` is closed, if that is on the same line.
fn literal_end(code: &[u8]) -> Option<usize> {
    let mut at = 1;
    loop {
        match *code.get(at)? {
            b'\n' => return None,
            b'\\' => at += 2,
            byte if byte == code[0] => return Some(at),
            _ => at += 1,
        }
    }
}

/// The names in a file's `#include` lines.
pub fn included_names(code: &[u8]) -> Vec<String> {
    let code = code.strip_prefix("\u{feff}".as_bytes()).unwrap_or(code);
    let (bare, mut start, mut names) = (blanked(code), 0, Vec::new());
    for line in bare.split(|&byte| byte == b'\n') {
        let end = start + line.len();
        if let Some(directive) = line.trim_ascii_start().strip_prefix(b"#")
            && let Some(rest) = directive.trim_ascii_start().strip_prefix(b"include")
            && let [b'"' | b'<', name @ ..] = &code[end - rest.trim_ascii_start().len()..end]
        {
            let name = name.split(|byte| b"\">".contains(byte)).next();
            names.push(String::from_utf8_lossy(name.unwrap_or_default()).into_owned());
        }
        start = end + 1;
    }
    names
}

/// The path of the file `name`, seen from the file at `path`. `None` if it leaves the project.
pub fn beside(path: &Path, name: &str) -> Option<PathBuf> {
    let mut joined = path.parent()?.to_owned();
    for step in Path::new(name).components() {
        match step {
            Component::Normal(name) => joined.push(name),
            Component::CurDir => {}
            Component::ParentDir if joined.pop() => {}
            _ => return None,
        }
    }
    Some(joined)
}

#[derive(Debug, PartialEq)]
pub enum Mention {
    /// The place just after the brace that opens the function's body.
    Definition(usize),
    /// From the name, with any `namespace::` before it, to the closing bracket.
    Call(Range<usize>),
}

/// Where `code` defines or calls the function `name`, in order.
pub fn mentions(code: &[u8], name: &str) -> Vec<Mention> {
    let bare = blanked(code);
    let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
    let last_word = |text: &[u8]| text.len() - text.iter().rev().take_while(|b| is_word(b)).count();
    let mention = |at: usize| {
        let end =
            closing_bracket(&bare, at + name.len()).filter(|_| last_word(&bare[..at]) == at)?;
        let after = bare[end..].trim_ascii_start();
        let mut start = at;
        while let Some(scope) = bare[..start].strip_suffix(b"::") {
            start = last_word(scope);
        }
        let before = bare[..start].trim_ascii_end();
        let word = &before[last_word(before)..];
        let line = before.rsplit(|&byte| byte == b'\n').next()?.trim_ascii();
        let is_on_directive = line.starts_with(b"#") && !bare[before.len()..start].contains(&b'\n');
        let is_declared = match is_on_directive {
            true => word == b"define",
            false => {
                !line.starts_with(b"#") && ![&b""[..], b"return", b"else", b"do"].contains(&word)
            }
        };
        if after.starts_with(b"{") {
            Some(Mention::Definition(bare.len() - after.len() + 1))
        } else if is_declared || before.ends_with(b".") || before.ends_with(b"->") {
            None
        } else {
            Some(Mention::Call(start..end))
        }
    };
    memmem::find_iter(&bare, name).filter_map(mention).collect()
}

/// The function that first calls `name`, up to that call, without comments and blanks.
pub fn leading_to(code: &[u8], name: &str) -> Option<Vec<u8>> {
    let call = mentions(code, name)
        .into_iter()
        .find_map(|mention| match mention {
            Mention::Call(call) => Some(call.start),
            Mention::Definition(_) => None,
        })?;
    let (bare, mut depth, mut body) = (blanked(&code[..call]), 0_usize, 0);
    for (at, &byte) in bare.iter().enumerate() {
        if byte == b'{' && depth == 0 {
            body = at;
        }
        depth = (depth + usize::from(byte == b'{')).saturating_sub(usize::from(byte == b'}'));
    }
    Some((bare[body..].iter().copied().filter(u8::is_ascii_graphic)).collect())
}

/// The place after the bracket that closes the one at `start`.
fn closing_bracket(bare: &[u8], start: usize) -> Option<usize> {
    /// Keeps the search quick in a file whose brackets never close.
    const LONGEST_CALL: usize = 1000;
    let rest = bare[start..].trim_ascii_start().strip_prefix(b"(")?;
    let mut depth = 1;
    let length = rest.iter().take(LONGEST_CALL).position(|&byte| {
        depth += i32::from(byte == b'(') - i32::from(byte == b')');
        depth == 0
    })?;
    Some(bare.len() - rest.len() + length + 1)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::feed_damaged;

    const CODE: &str = "\u{feff}#include \"a.c\"\r\n # include<b/c.h> // x\n// #include \"no.c\"\n\
        /*\n#include \"no.c\" */ char *s = \"/* now() \\\"\", q = '\"';\n#include \"it's.c\"\n\
        double now(void);\ndouble now() /* */\n{ return a::now((1)) + snow() + b.now(); }\n";

    #[test]
    fn comments_and_literals_hide_nothing_and_count_for_nothing() {
        assert_eq!(included_names(CODE.as_bytes()), ["a.c", "b/c.h", "it's.c"]);
        let (body, call) = (CODE.find(" return").unwrap(), CODE.find("a::").unwrap());
        assert_eq!(
            mentions(CODE.as_bytes(), "now"),
            [Mention::Definition(body), Mention::Call(call..call + 11)]
        );
    }

    #[test]
    fn damaged_code_is_read_within_its_bounds() {
        feed_damaged(&[CODE], 2000, |bytes| {
            for mention in mentions(bytes, "now") {
                match mention {
                    Mention::Definition(at) => assert_eq!(bytes[at - 1], b'{'),
                    Mention::Call(range) => assert!(bytes[range].ends_with(b")")),
                }
            }
            included_names(bytes).len() == 3
        });
    }
}
