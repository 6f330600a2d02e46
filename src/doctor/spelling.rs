//! Guessing the word that was meant.

use crate::text;

/// From this Jaro similarity on, a word is taken for a misspelling of another.
const ALIKE: f64 = 0.75;

pub fn closest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let lower = text::clip(word, 64).to_lowercase();
    let scored = (known.into_iter()).map(|it| (strsim::jaro(&lower, &it.to_lowercase()), it));
    let (likeness, best) = scored.max_by(|a, b| a.0.total_cmp(&b.0))?;
    (likeness >= ALIKE).then_some(best)
}

/// Whether one slip of a finger makes `word` of `meant`. Short words are all alike to [`closest`].
pub fn is_slip_of(word: &str, meant: &str) -> bool {
    strsim::osa_distance(&text::clip(word, 64).to_lowercase(), meant) == 1
}
