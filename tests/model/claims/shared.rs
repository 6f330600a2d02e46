//! The real types are large, and millions of states hold the same few values of them.

use std::any::Any;
use std::cell::RefCell;
use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Deref;
use std::sync::Arc;

/// A value that is compared by its digest, as the checker compares whole states.
#[derive(Debug)]
pub struct Shared<T>(u64, Arc<T>);

impl<T: Hash> From<T> for Shared<T> {
    fn from(value: T) -> Self {
        Self(digest(&value), value.into())
    }
}

impl<T> Clone for Shared<T> {
    fn clone(&self) -> Self {
        Self(self.0, self.1.clone())
    }
}

impl<T> Hash for Shared<T> {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.0.hash(hasher);
    }
}

impl<T> PartialEq for Shared<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<T> Deref for Shared<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.1
    }
}

/// Computes each answer once. `inputs` must have all that `compute` reads.
pub fn once_for<V: Clone + 'static>(inputs: impl Hash, compute: impl FnOnce() -> V) -> V {
    thread_local!(static KNOWN: RefCell<HashMap<u64, Box<dyn Any>>> = RefCell::default());
    let key = digest(&(std::any::TypeId::of::<V>(), inputs));
    let known = KNOWN.with_borrow(|known| known.get(&key)?.downcast_ref().cloned());
    known.unwrap_or_else(|| {
        let value = compute();
        KNOWN.with_borrow_mut(|known| known.insert(key, Box::new(value.clone())));
        value
    })
}

fn digest(value: &impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
