//! JSON read as Go's `encoding/json` reads it, because configs in the field rely on that.
//!
//! Keys match in any case. Unknown keys are only checked for syntax. Where a key is repeated, later
//! scalars win while objects and lists merge, so a [`Value`] holds every occurrence of its key.
//! Nothing is decoded until it is asked for, which lets DEL ignore what it does not need.

use std::borrow::Cow;
use std::fmt;

use serde::de::{Deserialize, Deserializer, Error as _, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::cni::{Code, Error};

pub const UNDECODABLE: &str = "error unmarshall network config";

pub struct Object<'a> {
    path: String,
    members: Vec<(Cow<'a, str>, &'a RawValue)>,
}

impl<'a> Object<'a> {
    pub fn parse(text: &'a str) -> Result<Self, Error> {
        let members: Option<Members<'_>> = serde_json::from_str(text).map_err(undecodable)?;
        let members = members.map(|it| it.0).unwrap_or_default();
        let path = String::new();
        Ok(Self { path, members })
    }

    pub fn get(&self, key: &str) -> Value<'a> {
        let matching = self.members.iter().filter(|(name, _)| same_key(name, key));
        let dot = if self.path.is_empty() { "" } else { "." };
        Value {
            path: [&self.path, dot, key].concat(),
            occurrences: matching.map(|&(_, value)| value).collect(),
        }
    }

    pub fn has(&self, key: &str) -> bool {
        self.members.iter().any(|(name, _)| same_key(name, key))
    }

    pub fn path(&self) -> &str {
        &self.path
    }

    /// The keys that are none of `known`.
    pub fn other_keys(&self, known: &[&str]) -> impl Iterator<Item = &str> {
        let names = self.members.iter().map(|(name, _)| &**name);
        names.filter(|name| !known.iter().any(|key| same_key(name, key)))
    }
}

/// Unicode's simple case folding, as far as it reaches the ASCII `key`.
fn same_key(name: &str, key: &str) -> bool {
    let fold = |c: char| match c {
        'ſ' => 's',
        '\u{212a}' => 'k',
        _ => c.to_ascii_lowercase(),
    };
    name.chars().map(fold).eq(key.chars().map(fold))
}

pub struct Value<'a> {
    path: String,
    occurrences: Vec<&'a RawValue>,
}

impl<'a> Value<'a> {
    pub fn path(&self) -> &str {
        &self.path
    }

    /// Whether the key is there at all, even as `null`.
    pub fn is_given(&self) -> bool {
        !self.occurrences.is_empty()
    }

    /// Whether it is absent, `null`, or an empty string or list.
    pub fn is_empty(&self) -> bool {
        let is_blank = |raw: &&RawValue| {
            let items = raw
                .get()
                .strip_prefix('[')
                .and_then(|rest| rest.strip_suffix(']'));
            matches!(raw.get(), "null" | "\"\"")
                || items.is_some_and(|items| items.trim().is_empty())
        };
        self.occurrences.iter().all(is_blank)
    }

    /// For the values that Go replaces whole, rather than merging.
    pub fn last_only(mut self) -> Self {
        self.occurrences
            .drain(..self.occurrences.len().saturating_sub(1));
        self
    }

    /// For the values that a later `null` leaves as they were.
    pub fn without_nulls(mut self) -> Self {
        self.occurrences.retain(|raw| raw.get() != "null");
        self
    }

    /// The occurrences since the last `null`, all of which must start with one of `starts`.
    fn expect(&self, starts: &[u8], wanted: &str) -> Result<&[&'a RawValue], Error> {
        let mut since = 0;
        for (index, raw) in self.occurrences.iter().enumerate() {
            match raw.get().bytes().next() {
                Some(b'n') => since = index + 1,
                Some(first) if starts.contains(&first) => {}
                _ => return Err(self.wrong_type(raw, wanted)),
            }
        }
        Ok(&self.occurrences[since..])
    }

    /// The last occurrence that is not `null`.
    fn scalar(&self, starts: &[u8], wanted: &str) -> Result<Option<&'a RawValue>, Error> {
        self.expect(starts, wanted)?;
        Ok(self
            .occurrences
            .iter()
            .copied()
            .rfind(|raw| raw.get() != "null"))
    }

    fn wrong_type(&self, raw: &RawValue, wanted: &str) -> Error {
        let found = crate::text::clip(raw.get(), 60);
        let kind = match found.bytes().next() {
            Some(b'{') => "object",
            Some(b'[') => "array",
            Some(b'"') => "string",
            Some(b't' | b'f') => "bool",
            _ => "number",
        };
        // host-local goes on with the types in its own source, which differ between its releases.
        let msg = format!(
            "json: cannot unmarshal {kind} into the config: {} must be {wanted}, not {found}",
            self.path
        );
        Error::new(Code::Undecodable, msg)
    }

    /// The last string. An empty one counts as absent, as it does throughout host-local's config.
    pub fn string(&self) -> Result<Option<Cow<'a, str>>, Error> {
        let Some(raw) = self.scalar(b"\"", "a string")? else {
            return Ok(None);
        };
        let text = unquote(raw).map_err(undecodable)?;
        Ok(Some(text).filter(|text| !text.is_empty()))
    }

    pub fn number<T: std::str::FromStr>(&self, wanted: &str) -> Result<Option<T>, Error> {
        let parse = |raw: &RawValue| raw.get().parse().map_err(|_| self.wrong_type(raw, wanted));
        self.scalar(b"-0123456789", wanted)?.map(parse).transpose()
    }

    pub fn boolean(&self) -> Result<Option<bool>, Error> {
        Ok(self
            .scalar(b"tf", "true or false")?
            .map(|raw| raw.get() == "true"))
    }

    pub fn is_true(&self) -> bool {
        self.occurrences
            .last()
            .is_some_and(|raw| raw.get() == "true")
    }

    pub fn object(self) -> Result<Option<Object<'a>>, Error> {
        let occurrences = self.expect(b"{", "an object")?;
        if occurrences.is_empty() {
            return Ok(None);
        }
        let mut members = Vec::new();
        for raw in occurrences {
            let Members(more) = serde_json::from_str(raw.get()).map_err(undecodable)?;
            members.extend(more);
        }
        let path = self.path;
        Ok(Some(Object { path, members }))
    }

    /// The member `key`, which is absent if this object is.
    pub fn member(self, key: &str) -> Result<Self, Error> {
        let absent = Self {
            path: String::new(),
            occurrences: Vec::new(),
        };
        Ok(self.object()?.map_or(absent, |object| object.get(key)))
    }

    /// The items of the last list, each merged with the items at its index in earlier lists.
    pub fn items(self) -> Result<impl Iterator<Item = Value<'a>>, Error> {
        let mut lists = Vec::new();
        let mut length = 0;
        for raw in self.expect(b"[", "a list")? {
            let items: Vec<&RawValue> = serde_json::from_str(raw.get()).map_err(undecodable)?;
            length = items.len();
            if items.is_empty() {
                lists.clear();
            }
            lists.push(items);
        }
        Ok((0..length).map(move |index| {
            lists.retain(|items| index < items.len());
            Value {
                path: format!("{}[{index}]", self.path),
                occurrences: lists.iter().map(|items| items[index]).collect(),
            }
        }))
    }
}

fn undecodable(cause: serde_json::Error) -> Error {
    let msg = match cause.is_eof() {
        true => "unexpected end of JSON input".to_owned(),
        false => cause.to_string(),
    };
    Error::new(Code::Undecodable, msg).after(UNDECODABLE)
}

/// The text of a JSON string.
fn unquote(raw: &RawValue) -> serde_json::Result<Cow<'_, str>> {
    /// Only as bytes does serde_json accept a lone surrogate, as Go does.
    struct Escaped;
    impl Visitor<'_> for Escaped {
        type Value = String;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a string")
        }

        fn visit_bytes<E>(self, bytes: &[u8]) -> Result<String, E> {
            // A lone surrogate arrives as three bad bytes, led by 0xED. Go makes it one U+FFFD.
            let mut text = String::new();
            for chunk in bytes.utf8_chunks() {
                text.push_str(chunk.valid());
                text.extend((chunk.invalid() == [0xed]).then_some('\u{fffd}'));
            }
            Ok(text)
        }
    }
    // Reading bytes probes the processor's features, which in a virtual machine takes longer than
    // all the rest of reading a config.
    let quoted = raw.get();
    if !quoted.contains('\\') {
        return Ok(quoted.trim_matches('"').into());
    }
    serde_json::Deserializer::from_str(quoted)
        .deserialize_bytes(Escaped)
        .map(Cow::Owned)
}

/// An object's members in order, repeats included.
struct Members<'a>(Vec<(Cow<'a, str>, &'a RawValue)>);

impl<'de> Deserialize<'de> for Members<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Map;
        impl<'de> Visitor<'de> for Map {
            type Value = Members<'de>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("an object")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
                let mut members = Vec::new();
                while let Some((name, value)) = map.next_entry()? {
                    members.push((unquote(name).map_err(A::Error::custom)?, value));
                }
                Ok(Members(members))
            }
        }
        deserializer.deserialize_map(Map)
    }
}
