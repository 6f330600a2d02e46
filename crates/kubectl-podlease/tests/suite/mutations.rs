//! What kubectl gives, with one value at a time made odd. libFuzzer cannot reach into a program.

use serde_json::{Value, json};

use crate::kubectl::Run;

/// A copy of `sound` for each of its strings and numbers, and each odd value of that type.
pub fn of(sound: &Value) -> Vec<Value> {
    let with_member = |key: Value, member: &Value| {
        Vec::from_iter(of(member).into_iter().map(|odd| {
            let mut copy = sound.clone();
            match key.as_str() {
                Some(name) => copy[name] = odd,
                None => copy[key.as_u64().unwrap() as usize] = odd,
            }
            copy
        }))
    };
    match sound {
        Value::Object(fields) => (fields.iter())
            .flat_map(|(name, it)| with_member(json!(name), it))
            .collect(),
        Value::Array(items) => (items.iter().enumerate())
            .flat_map(|(index, it)| with_member(json!(index), it))
            .chain([json!([])])
            .collect(),
        Value::String(text) if text.parse::<jiff::Timestamp>().is_ok() => {
            vec![json!("0001-01-01T00:00:00Z"), json!("9999-12-30T00:00:00Z")]
        }
        Value::String(text) => vec![json!(""), json!(format!("é\u{1b}[2J{text}\u{1b}[2J\n"))],
        Value::Number(_) => vec![json!(0), json!(u64::MAX)],
        Value::Bool(_) | Value::Null => Vec::new(),
    }
}

/// It ended by itself, with no panic, and wrote no escape.
#[track_caller]
pub fn survived(run: &Run, input: &Value) {
    assert!(matches!(run.status, Some(0..=2)), "{input}\n{run:?}");
    let output = [&run.stdout, &run.stderr];
    assert!(
        !output.iter().any(|it| it.contains('\u{1b}')),
        "{input}\n{run:?}"
    );
}
