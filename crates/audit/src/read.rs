//! Streams a dump into a [`Cluster`], holding one object at a time.

use std::fmt;
use std::io::{BufReader, Cursor, Read};

use anyhow::{Result, anyhow, bail};
use serde::Deserialize;
use serde::de::value::MapAccessDeserializer;
use serde::de::{self, DeserializeSeed, IntoDeserializer, MapAccess, SeqAccess, Visitor};
use serde_json::error::Category;

use super::cluster::Cluster;
use super::object::Object;
use podlease_text as text;

/// Reads any number of JSON documents, each an object, a list object or an array of either.
pub fn read(source: impl Read) -> Result<Cluster> {
    let mut source = text::utf8_reader(source);
    let mut head = Vec::new();
    source.by_ref().take(1024).read_to_end(&mut head)?;
    let start = String::from_utf8_lossy(&head).trim_start().to_owned();
    if !start.is_empty() && !start.starts_with(['{', '[']) {
        bail!("{}", mistaken_input(&start));
    }

    let source = BufReader::with_capacity(1 << 16, Cursor::new(head).chain(source));
    let mut json = serde_json::Deserializer::from_reader(source);
    let mut cluster = Cluster::default();
    if at_end(&mut json)? {
        bail!("it is empty; did kubectl fail?");
    }
    while !at_end(&mut json)? {
        let document = Objects {
            cluster: &mut cluster,
            unlabelled: None,
        };
        document.deserialize(&mut json).map_err(explain)?;
    }
    Ok(cluster)
}

fn at_end<R: Read>(json: &mut serde_json::Deserializer<serde_json::de::IoRead<R>>) -> Result<bool> {
    match json.end() {
        Err(error) if error.is_io() => Err(explain(error)),
        end => Ok(end.is_ok()),
    }
}

/// Says what was given in place of JSON.
fn mistaken_input(start: &str) -> String {
    let begins = |prefixes: &[&str]| prefixes.iter().any(|prefix| start.starts_with(prefix));
    if begins(&["apiVersion:", "kind:", "items:", "---", "- "]) {
        "it is YAML; run kubectl with `-o json`".to_owned()
    } else if begins(&["NAME ", "NAMESPACE "]) {
        "it is a table; run kubectl with `-o json`".to_owned()
    } else if begins(&["\x1f\u{fffd}"]) {
        "it is compressed; pipe it through `gzip -dc`".to_owned()
    } else {
        let line: String = start
            .lines()
            .next()
            .unwrap_or_default()
            .chars()
            .take(200)
            .collect();
        format!("it is not the JSON from `kubectl get -o json`, but begins: {line}")
    }
}

fn explain(error: serde_json::Error) -> anyhow::Error {
    match error.classify() {
        Category::Eof => anyhow!(
            "it is cut short: the JSON stops at line {} column {}",
            error.line(),
            error.column()
        ),
        Category::Syntax => anyhow!("it is not valid JSON: {error}"),
        Category::Io => std::io::Error::from(error).into(),
        Category::Data => error.into(),
    }
}

/// The items of a list that have no kind of their own, as in the API's `PodList`. They wait for the
/// list's kind, which can come last, as JSON text: a fraction of the size of an [`Object`].
type Unlabelled = Vec<Box<str>>;

/// Adds a value's objects to the cluster as they go by.
struct Objects<'a> {
    cluster: &'a mut Cluster,
    /// Present inside a list's `items`.
    unlabelled: Option<&'a mut Unlabelled>,
}

impl Objects<'_> {
    fn add(self, object: &Object) -> Result<()> {
        match self.unlabelled {
            Some(unlabelled) if object.kind.is_none() => {
                unlabelled.push(serde_json::to_string(object)?.as_str().into());
                Ok(())
            }
            _ => object.add_to(self.cluster),
        }
    }

    fn add_items_of(self, list: &Object, items: Unlabelled) -> Result<()> {
        let kind = list
            .kind
            .as_deref()
            .and_then(|kind| kind.strip_suffix("List"));
        for item in items {
            let mut item: Object = serde_json::from_str(&item)?;
            item.kind = kind.filter(|kind| !kind.is_empty()).map(str::to_owned);
            item.api_version.clone_from(&list.api_version);
            item.add_to(self.cluster)?;
        }
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for Objects<'_> {
    type Value = ();

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Objects<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a Kubernetes object or a list of them")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut seq: A) -> Result<(), A::Error> {
        loop {
            let element = Objects {
                cluster: self.cluster,
                unlabelled: self.unlabelled.as_deref_mut(),
            };
            if seq.next_element_seed(element)?.is_none() {
                return Ok(());
            }
        }
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<(), A::Error> {
        let mut fields = DivertItems {
            map,
            cluster: self.cluster,
            items: None,
        };
        let object = Object::deserialize(MapAccessDeserializer::new(&mut fields))?;
        let added = match fields.items {
            Some(items) if object.may_be_list() => self.add_items_of(&object, items),
            _ => self.add(&object),
        };
        added.map_err(|error| de::Error::custom(format_args!("{error:#}")))
    }
}

/// An object's fields, less `items`, which it streams into the cluster.
struct DivertItems<'a, A> {
    map: A,
    cluster: &'a mut Cluster,
    /// Present if the object has `items`.
    items: Option<Unlabelled>,
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for DivertItems<'_, A> {
    type Error = A::Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, A::Error> {
        while let Some(key) = self.map.next_key::<String>()? {
            if key != "items" {
                return seed.deserialize(key.into_deserializer()).map(Some);
            }
            let unlabelled = Some(self.items.get_or_insert_default());
            self.map.next_value_seed(Objects {
                cluster: self.cluster,
                unlabelled,
            })?;
        }
        Ok(None)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, A::Error> {
        self.map.next_value_seed(seed)
    }
}
