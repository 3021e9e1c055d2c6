//! Finding students by a part of a name, as people type it.

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use super::Student;

/// Letters that Unicode does not split into a plain letter and an accent.
const PLAIN_SPELLINGS: [(char, &str); 10] = [
    ('ß', "ss"),
    ('æ', "ae"),
    ('œ', "oe"),
    ('ø', "o"),
    ('ł', "l"),
    ('đ', "d"),
    ('ð', "d"),
    ('þ', "th"),
    ('ı', "i"),
    ('’', "'"),
];

/// `text` in lower case and without accents. It also serves to sort names.
pub fn without_accents(text: &str) -> String {
    let letters = text.nfkd().filter(|&letter| !is_combining_mark(letter));
    let mut plain = String::new();
    for letter in letters.flat_map(char::to_lowercase) {
        match PLAIN_SPELLINGS.iter().find(|(odd, _)| *odd == letter) {
            Some((_, spelling)) => plain.push_str(spelling),
            None => plain.push(letter),
        }
    }
    plain
}

/// Words that staff have typed. An empty search matches everyone.
pub struct Search(Vec<String>);

impl Search {
    pub fn new(typed: &str) -> Self {
        let plain = without_accents(typed).replace([',', '(', ')'], " ");
        Self(plain.split_whitespace().map(str::to_owned).collect())
    }

    /// Whether each word is a part of the student's name, email, id or team, or is their pseudonym.
    pub fn matches(&self, student: &Student, team: Option<&str>) -> bool {
        if self.0.is_empty() {
            return true;
        }
        let texts = student.identity.aliases().chain(team.map(str::to_owned));
        let text = without_accents(&Vec::from_iter(texts).join(" "));
        (self.0.iter()).all(|word| text.contains(word) || *word == student.pseudonym)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::course::Identity;
    use crate::testing::seeded;

    fn finds(typed: &str, name: &str) -> bool {
        let student = Student {
            identity: Identity::named(name),
            pseudonym: "brave-owl-123".to_owned(),
            ..Student::default()
        };
        Search::new(typed).matches(&student, Some("Équipe rouge"))
    }

    #[test]
    fn accents_case_and_the_order_of_words_do_not_matter() {
        for (typed, name) in [
            ("conceicao", "João Conceição"),
            ("CEIÇ joa", "Joa\u{303}o Conceição"),
            ("Weiss, Soren", "Søren Weiß"),
            ("lukasz", "Łukasz"),
            ("yilmaz ism", "İsmail Yılmaz"),
            ("o'brien", "O’Brien"),
            ("equipe", "Li"),
            ("brave-owl-123", "Li"),
        ] {
            assert!(finds(typed, name), "{typed}");
        }
        assert!(!finds("joao silva", "João Conceição") && !finds("owl", "Li"));
    }

    proptest! {
        #![proptest_config(seeded(500))]

        #[test]
        fn every_part_of_a_name_finds_it(before in "[a-zÀ-ÿ]{0,5}", part in "[a-zA-ZÀ-ž]{1,5}", after in "[a-z ]{0,5}") {
            let name = format!("{before}{part}{after}");
            prop_assert!(finds(&part, &name));
        }
    }
}
