//! The `{names}` in a case's `args`. `{{name}}` stands for the text `{name}` itself.

/// The file that holds the generator's output.
pub const INPUT: &str = "input";
/// The words that the generator prints, with `generator_prints = "arguments"`.
pub const ARGUMENTS: &str = "arguments";
pub const SEED: &str = "seed";
/// The file to which a program writes its answer.
pub const OUTPUT: &str = "output";

#[derive(Debug, PartialEq)]
enum Piece<'a> {
    Text(&'a str),
    Placeholder(&'a str),
    Escaped(&'a str),
}

fn pieces(mut word: &str) -> impl Iterator<Item = Piece<'_>> {
    std::iter::from_fn(move || {
        let enclosed = |open, close| {
            let inside = word.strip_prefix(open)?;
            let end = inside.find(|c: char| !c.is_ascii_alphanumeric() && c != '_' && c != '-')?;
            let (name, rest) = inside.split_at(end);
            let is_name = name.starts_with(|letter: char| letter.is_ascii_alphabetic());
            Some((name, rest.strip_prefix(close).filter(|_| is_name)?))
        };
        let (piece, rest) = if let Some((name, rest)) = enclosed("{{", "}}") {
            (Piece::Escaped(name), rest)
        } else if let Some((name, rest)) = enclosed("{", "}") {
            (Piece::Placeholder(name), rest)
        } else {
            let first = word.chars().next()?.len_utf8();
            let length = word[first..].find('{').map_or(word.len(), |at| first + at);
            (Piece::Text(&word[..length]), &word[length..])
        };
        word = rest;
        Some(piece)
    })
}

pub fn names_in(word: &str) -> impl Iterator<Item = &str> {
    pieces(word).filter_map(|piece| match piece {
        Piece::Placeholder(name) => Some(name),
        _ => None,
    })
}

pub fn any_has(words: &[String], name: &str) -> bool {
    (words.iter()).any(|word| names_in(word).any(|own| own == name))
}

/// Whether `word` is this placeholder and nothing else.
pub fn is(word: &str, name: &str) -> bool {
    pieces(word).eq([Piece::Placeholder(name)])
}

/// Replaces one placeholder, and leaves the rest of `word` as it is.
pub fn fill(word: &str, name: &str, value: &str) -> String {
    String::from_iter(pieces(word).map(|piece| match piece {
        Piece::Placeholder(own) if own == name => value.to_owned(),
        Piece::Placeholder(own) => format!("{{{own}}}"),
        Piece::Escaped(own) => format!("{{{{{own}}}}}"),
        Piece::Text(text) => text.to_owned(),
    }))
}

/// The word as a program gets it, once every placeholder is filled in.
pub fn unescape(word: &str) -> String {
    String::from_iter(pieces(word).map(|piece| match piece {
        Piece::Placeholder(name) | Piece::Escaped(name) => format!("{{{name}}}"),
        Piece::Text(text) => text.to_owned(),
    }))
}

/// The name of the file that a word with `{output}` names: `--to={output}.csv` gives `output.csv`.
pub fn output_name(word: &str) -> Option<String> {
    let marked = fill(word, OUTPUT, "\0");
    let (_, ending) = marked.split_once('\0')?;
    Some(format!("{OUTPUT}{ending}"))
}

/// What is wrong with the use of `{output}` in a case's words.
pub fn output_fault(words: &[String]) -> Option<&'static str> {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "._-".contains(letter);
    let has_folder = |word: &String| fill(word, OUTPUT, "\0").contains("/\0");
    match &Vec::from_iter(words.iter().filter_map(|word| output_name(word)))[..] {
        [_, _, ..] => Some("only one file can hold the answer, so {output} may appear only once"),
        [name] if !name.chars().all(is_plain) || name.len() > 64 => {
            Some("only an ending such as .txt may follow {output}")
        }
        _ if words.iter().any(has_folder) => {
            Some("{output} lies in the program's own folder, so no folder may come before it")
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn only_a_name_in_single_braces_is_a_placeholder() {
        let word = r#"é{seed},{{seed}},{1,2},{},{"a":{b}},{seed"#;
        assert_eq!(Vec::from_iter(names_in(word)), ["seed", "b"]);
        assert_eq!(
            unescape(&fill(word, SEED, "7")),
            r#"é7,{seed},{1,2},{},{"a":{b}},{seed"#
        );
        assert_eq!(output_name("--to={output}.csv").unwrap(), "output.csv");
        assert_eq!(output_name("{{output}}"), None);
    }

    proptest! {
        #![proptest_config(seeded(500))]

        #[test]
        fn a_word_without_the_placeholder_is_unchanged(word in "[{}aé1 ]{0,12}") {
            prop_assert_eq!(fill(&word, SEED, "7"), word);
        }
    }
}
