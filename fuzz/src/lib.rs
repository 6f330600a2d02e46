//! A mutator for the targets that read JSON. Most changes to its bytes only break the syntax, so
//! every other change is to one value, and reaches the code behind the parser.

use fastrand::Rng;
use serde_json::{Value, json};

/// Values at the edges of what podlease's strings stand for.
const TEXTS: &[&str] = &[
    "",
    "-",
    "/",
    "é\u{202e}\u{1b}[2J\n\0",
    "0.0.0.0",
    "10.62.0.1",
    "255.255.255.255",
    "::",
    "::ffff:10.62.0.1",
    "ffff:ffff:ffff:ffff:ffff:ffff:ffff:ffff",
    "0.0.0.0/0",
    "10.62.0.0/31",
    "255.255.255.255/32",
    "::/0",
    "::ffff:10.62.0.0/120",
    "ffff:ffff:ffff:ffff:ffff:ffff:ffff:ffff/128",
    "10.62.0.9-10.62.0.1",
    "0.0.0.0-255.255.255.255/0",
    "18446744073709551615",
    "340282366920938463463374607431768211455",
    "-009999-01-03T00:00:00Z",
    "1969-12-31T23:59:59.999999999Z",
    "9999-12-30T22:00:00Z",
];

#[macro_export]
macro_rules! mutate_json {
    () => {
        libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, limit: usize, seed: u32| {
            $crate::mutate(data, size, limit, seed)
        });
    };
}

/// Gives the new size.
pub fn mutate(data: &mut [u8], size: usize, limit: usize, seed: u32) -> usize {
    let rng = &mut Rng::with_seed(seed.into());
    let changed = rng
        .bool()
        .then(|| change_line(&data[..size], rng))
        .flatten();
    match changed.filter(|changed| changed.len() <= limit) {
        Some(changed) => {
            data[..changed.len()].copy_from_slice(&changed);
            changed.len()
        }
        None => libfuzzer_sys::fuzzer_mutate(data, size, limit),
    }
}

/// A log has a document on each line. `None` if the line that is chosen is not JSON.
fn change_line(text: &[u8], rng: &mut Rng) -> Option<Vec<u8>> {
    let mut lines = Vec::from_iter(text.trim_ascii_end().split(|&byte| byte == b'\n'));
    let index = rng.usize(..lines.len());
    let changed = change_document(lines[index], rng)?;
    lines[index] = changed.as_bytes();
    Some(lines.join(&b'\n'))
}

fn change_document(text: &[u8], rng: &mut Rng) -> Option<String> {
    let mut document: Value = serde_json::from_slice(text).ok()?;
    let mut pointers = Vec::new();
    collect_pointers(&document, String::new(), &mut pointers);
    let other = document.pointer(rng.choice(&pointers)?)?.clone();
    change_value(document.pointer_mut(rng.choice(&pointers)?)?, other, rng)?;
    Some(document.to_string())
}

fn collect_pointers(value: &Value, pointer: String, all: &mut Vec<String>) {
    for (index, item) in value.as_array().into_iter().flatten().enumerate() {
        collect_pointers(item, format!("{pointer}/{index}"), all);
    }
    for (key, member) in value.as_object().into_iter().flatten() {
        let key = key.replace('~', "~0").replace('/', "~1");
        collect_pointers(member, format!("{pointer}/{key}"), all);
    }
    all.push(pointer);
}

/// `other` is another part of the same document.
fn change_value(value: &mut Value, other: Value, rng: &mut Rng) -> Option<()> {
    match value {
        _ if rng.u8(..8) == 0 => *value = rng.choice([other, Value::Null])?,
        Value::Null => *value = other,
        Value::Bool(flag) => *flag = !*flag,
        Value::Number(_) => {
            let edge = u64::MAX >> rng.choice([0, 1, 11, 32, 33, 48, 63])?;
            *value = rng.choice([json!(0), json!(-1), json!(edge), json!(edge - 1)])?;
        }
        // A claim's evidence and a definition's config are JSON in a string.
        Value::String(text) if text.starts_with(['{', '[']) => {
            *text = change_document(text.as_bytes(), rng)?;
        }
        Value::String(text) => {
            *text = match (rng.u8(..8), other) {
                (0, _) => text.repeat(rng.usize(2..40)),
                (1..4, Value::String(other)) => other,
                _ => (*rng.choice(TEXTS)?).to_owned(),
            };
        }
        Value::Array(items) => {
            let index = rng.choice(0..items.len())?;
            match rng.bool() {
                true => items.push(items[index].clone()),
                false => _ = items.remove(index),
            }
        }
        Value::Object(members) => {
            let key = rng.choice(members.keys())?.clone();
            let member = members.remove(&key)?;
            // The keys of an IPPool's entries are numbers.
            if rng.u8(..4) == 0 {
                members.insert((*rng.choice(TEXTS)?).to_owned(), member);
            }
        }
    }
    Some(())
}
