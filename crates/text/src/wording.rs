//! Numbers and lists in messages for people.

use std::fmt::{self, Write as _};

/// The most items of a list that one message names.
pub const MAX_NAMED: usize = 10;

/// "1 pod" or "2 pods".
pub fn count<N: fmt::Display + PartialEq + From<u8>>(n: N, noun: &str) -> String {
    let plural = match noun.ends_with(['s', 'x']) {
        _ if n == N::from(1) => "",
        true => "es",
        false => "s",
    };
    format!("{n} {noun}{plural}")
}

/// "a, b, c and 4 more". Only the items that are named get described.
pub fn some_of<'a, T, D: fmt::Display>(items: &'a [T], describe: impl Fn(&'a T) -> D) -> String {
    let named = items
        .iter()
        .take(MAX_NAMED)
        .map(|item| describe(item).to_string());
    let mut list = named.collect::<Vec<_>>().join(", ");
    if items.len() > MAX_NAMED {
        let _ = write!(list, " and {} more", items.len() - MAX_NAMED);
    }
    list
}
