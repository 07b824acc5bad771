//! A table of limited size, so that no command can make the broker grow without end.

use std::collections::{BTreeMap, HashMap};
use std::hash::Hash;

/// When it is full, the entry that was used longest ago makes room.
pub struct Recent<K, V> {
    capacity: usize,
    entries: HashMap<K, (u64, V)>,
    /// The keys, by the number of their latest use.
    order: BTreeMap<u64, K>,
    uses: u64,
}

impl<K: Clone + Eq + Hash, V> Recent<K, V> {
    pub fn new(capacity: usize) -> Self {
        Self {
            capacity,
            entries: HashMap::new(),
            order: BTreeMap::new(),
            uses: 0,
        }
    }

    pub fn insert(&mut self, key: K, value: V) {
        self.remove(&key);
        if self.entries.len() >= self.capacity
            && let Some((_, oldest)) = self.order.pop_first()
        {
            self.entries.remove(&oldest);
        }
        self.uses += 1;
        self.order.insert(self.uses, key.clone());
        self.entries.insert(key, (self.uses, value));
    }

    /// This counts as a use.
    pub fn get(&mut self, key: &K) -> Option<&V> {
        let value = self.remove(key)?;
        self.insert(key.clone(), value);
        self.entries.get(key).map(|(_, value)| value)
    }

    pub fn remove(&mut self, key: &K) -> Option<V> {
        let (used, value) = self.entries.remove(key)?;
        self.order.remove(&used);
        Some(value)
    }

    pub fn retain(&mut self, is_kept: impl Fn(&V) -> bool) {
        self.entries.retain(|_, (_, value)| is_kept(value));
        self.order.retain(|_, key| self.entries.contains_key(key));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_entry_that_was_used_longest_ago_makes_room() {
        let mut table = Recent::new(2);
        table.insert("first", 1);
        table.insert("second", 2);
        assert_eq!(table.get(&"first"), Some(&1));
        table.insert("third", 3);
        assert_eq!(table.get(&"second"), None);

        table.retain(|&value| value != 1);
        table.insert("fourth", 4);
        assert_eq!(table.remove(&"first"), None);
        assert_eq!(table.remove(&"third"), Some(3));
        assert_eq!(table.remove(&"fourth"), Some(4));
    }
}
