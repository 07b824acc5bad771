//! Finding, reading and setting the values at dotted keys in parsed settings.

use serde_json::{Map, Value};

/// A value, and the names of the tables that lead to it. An entry of a list adds no name.
pub struct Found<'v> {
    pub names: Vec<&'v str>,
    pub value: &'v Value,
}

/// The values at `key`. A part that is `*` stands for every entry of a table or a list.
pub fn find<'v>(settings: &'v Value, key: &str) -> Vec<Found<'v>> {
    find_by(settings, key, |part, name| part == name)
}

/// Like [`find`], but `fits` says whether any other part of `key` stands for an entry's name.
pub fn find_by<'v>(
    settings: &'v Value,
    key: &str,
    fits: impl Fn(&str, &str) -> bool,
) -> Vec<Found<'v>> {
    let mut found = vec![Found {
        names: Vec::new(),
        value: settings,
    }];
    for part in key.split('.') {
        let mut next = Vec::new();
        for Found { names, value } in found {
            for (name, value) in value.as_object().into_iter().flatten() {
                if part == "*" || fits(part, name) {
                    let names = [&names[..], &[name.as_str()]].concat();
                    next.push(Found { names, value });
                }
            }
            let list = value.as_array().filter(|_| part == "*");
            for value in list.into_iter().flatten() {
                let names = names.clone();
                next.push(Found { names, value });
            }
        }
        found = next;
    }
    found
}

pub fn get<'v>(settings: &'v Value, names: &[&str]) -> Option<&'v Value> {
    names
        .iter()
        .try_fold(settings, |table, name| table.get(name))
}

/// The place at `names`, which holds null if it is new. Missing tables on the way are made. `None`
/// if something else is in a table's place.
pub fn place<'v>(settings: &'v mut Value, names: &[&str]) -> Option<&'v mut Value> {
    let mut reached = settings;
    for &name in names {
        if reached.is_null() {
            *reached = Value::Object(Map::new());
        }
        reached = reached.as_object_mut()?.entry(name).or_insert(Value::Null);
    }
    Some(reached)
}
