//! Finds the objects in a document of either format, and adds each to the cluster as it goes by.

use std::fmt;

use anyhow::Result;
use serde::Deserialize;
use serde::de::value::MapAccessDeserializer;
use serde::de::{self, DeserializeSeed, IntoDeserializer, MapAccess, SeqAccess, Visitor};

use crate::cluster::Cluster;
use crate::object::Object;

pub const EXPECTED: &str = "a Kubernetes object or a list of them";

/// The items of a list that have no kind of their own, as in the API's `PodList`. They wait for the
/// list's kind, which can come last, as JSON text: a fraction of the size of an [`Object`].
type Unlabelled = Vec<Box<str>>;

/// Adds a value's objects to the cluster as they go by.
pub struct Objects<'a> {
    cluster: &'a mut Cluster,
    /// Present inside a list's `items`.
    unlabelled: Option<&'a mut Unlabelled>,
}

impl<'a> Objects<'a> {
    pub fn of(cluster: &'a mut Cluster) -> Self {
        Self {
            cluster,
            unlabelled: None,
        }
    }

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
        f.write_str(EXPECTED)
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
