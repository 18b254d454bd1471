//! The order that a table's own constraints force on its changes.
//!
//! A change that takes a unique value must wait for the one that gives it up, and a row must be there before another
//! can refer to it. Changes that wait for each other in a circle are made as one group: each first parks its unique
//! value, and then takes its new one.

use std::collections::{BTreeSet, HashMap};

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::change::{Change, Changes, Kind, overlaid};
use super::table::Table;
use crate::util::error::Result;

/// The place of each change that must wait for another, by its position in the list.
#[derive(Default)]
pub struct Order(HashMap<u32, Place>);

#[derive(Clone, Default)]
pub struct Place {
    pub group: u32,
    pub wave: u32,
    /// The unique keys whose values the change must park, by their positions in `Table::unique_keys`.
    pub parks: BTreeSet<usize>,
}

/// A change either makes a value available, or needs it to be.
#[derive(Clone, Copy)]
struct Link {
    value: u64,
    change: u32,
    /// The unique key, if it is one of those and not a foreign key.
    unique_key: Option<u16>,
}

#[derive(Default)]
struct Links {
    gives: Vec<Link>,
    needs: Vec<Link>,
}

/// The nodes are the changes, and after them the values. An edge says that one node comes before another.
struct Graph {
    /// Sorted by where they start.
    edges: Vec<(u32, u32, Option<u16>)>,
    changes: u32,
    nodes: u32,
}

impl Order {
    pub fn of(table: &Table, changes: &Changes) -> Result<Self> {
        // A unique key that includes the comparison's own key is never given up by one row and taken by another.
        let can_clash =
            |unique: &Vec<usize>| table.has_copies || !table.key.iter().all(|column| unique.contains(column));
        let unique_keys: Vec<(usize, &Vec<usize>)> =
            table.unique_keys.iter().enumerate().filter(|(_, key)| can_clash(key)).collect();
        let (own_keys, mut links) = (table.own_keys(), Links::default());
        if unique_keys.is_empty() && own_keys.is_empty() {
            return Ok(Self::default());
        }
        for (position, change) in (0..).zip(changes.read()?) {
            links.add(table, position, &change?, &unique_keys, &own_keys);
        }
        Ok(Self(Graph::of(links, changes.len() as u32).places()))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn place(&self, position: u32) -> Option<&Place> {
        self.0.get(&position)
    }
}

impl Links {
    fn add(
        &mut self,
        table: &Table,
        position: u32,
        change: &Change,
        unique_keys: &[(usize, &Vec<usize>)],
        own_keys: &[(Vec<usize>, Vec<usize>)],
    ) {
        let (old, new) = (&change.before, &overlaid(&change.before, &change.after));
        let mut link = |constraint: usize, unique_key: Option<u16>, given: Option<u128>, needed: Option<u128>| {
            let link = |value: u128| Link {
                value: xxh3_64_with_seed(&value.to_le_bytes(), constraint as u64),
                change: position,
                unique_key,
            };
            if given != needed {
                self.gives.extend(given.map(link));
                self.needs.extend(needed.map(link));
            }
        };
        let is_delete = change.kind() == Kind::Delete;
        if !is_delete {
            for (index, columns) in unique_keys.iter() {
                link(
                    *index,
                    Some(*index as u16),
                    table.constraint_hash(old, columns),
                    table.constraint_hash(new, columns),
                );
            }
        }
        for (index, (own, referred)) in (table.unique_keys.len()..).zip(own_keys) {
            let if_written = |columns: &[usize]| {
                if columns.iter().any(|column| change.writes(*column)) {
                    table.constraint_hash(new, columns)
                } else {
                    None
                }
            };
            if is_delete {
                link(index, None, table.constraint_hash(old, own), table.constraint_hash(old, referred));
            } else {
                link(index, None, if_written(referred), if_written(own));
            }
        }
    }
}

impl Graph {
    fn of(Links { mut gives, mut needs }: Links, changes: u32) -> Self {
        gives.sort_unstable_by_key(|link| link.value);
        needs.sort_unstable_by_key(|link| link.value);
        let (mut edges, mut nodes) = (Vec::new(), changes);
        for givers in gives.chunk_by(|a, b| a.value == b.value) {
            let start = needs.partition_point(|link| link.value < givers[0].value);
            let needers = &needs[start..needs.partition_point(|link| link.value <= givers[0].value)];
            if !needers.is_empty() {
                edges.extend(givers.iter().map(|link| (link.change, nodes, link.unique_key)));
                edges.extend(needers.iter().map(|link| (nodes, link.change, None)));
                nodes += 1;
            }
        }
        edges.sort_unstable();
        Self { edges, changes, nodes }
    }

    fn edges_from(&self, node: u32) -> impl Iterator<Item = &(u32, u32, Option<u16>)> {
        self.edges[self.edges.partition_point(|edge| edge.0 < node)..].iter().take_while(move |edge| edge.0 == node)
    }

    /// The length of the longest path to each node. It is `None` for a node that is on a circle, or after one.
    fn waves(&self) -> Vec<Option<u32>> {
        let (mut waiting, mut waves) = (vec![0_u32; self.nodes as usize], vec![0; self.nodes as usize]);
        self.edges.iter().for_each(|edge| waiting[edge.1 as usize] += 1);
        let mut ready: Vec<u32> = (0..self.nodes).filter(|node| waiting[*node as usize] == 0).collect();
        while let Some(node) = ready.pop() {
            for &(_, next, _) in self.edges_from(node) {
                waves[next as usize] = waves[next as usize].max(waves[node as usize] + 1);
                waiting[next as usize] -= 1;
                if waiting[next as usize] == 0 {
                    ready.push(next);
                }
            }
        }
        waves.into_iter().zip(waiting).map(|(wave, waiting)| (waiting == 0).then_some(wave)).collect()
    }

    fn places(mut self) -> HashMap<u32, Place> {
        let waves = self.waves();
        let waiting =
            (0..self.changes).filter_map(|change| Some((change, waves[change as usize].filter(|wave| *wave > 0)?)));
        let mut places: HashMap<u32, Place> =
            waiting.map(|(change, wave)| (change, Place { wave, ..Place::default() })).collect();
        self.edges.retain(|edge| waves[edge.0 as usize].is_none());
        let groups = self.groups();
        let parked: Vec<(u32, u32, Option<u16>)> = self.edges.extract_if(.., |edge| edge.2.is_some()).collect();
        // Rows that refer to each other in a circle cannot be ordered. They share the last wave, and so a statement.
        let later_waves = self.waves();
        for change in (0..self.changes).filter(|change| waves[*change as usize].is_none()) {
            let (group, wave) = (groups[change as usize] + 1, later_waves[change as usize].unwrap_or(self.nodes));
            places.insert(change, Place { group, wave, ..Place::default() });
        }
        for (change, _, unique_key) in parked {
            places.entry(change).or_default().parks.extend(unique_key.map(usize::from));
        }
        places
    }

    /// For each node, the lowest node that edges connect it with.
    fn groups(&self) -> Vec<u32> {
        fn root(parents: &mut [u32], mut node: u32) -> u32 {
            while parents[node as usize] != node {
                parents[node as usize] = parents[parents[node as usize] as usize];
                node = parents[node as usize];
            }
            node
        }
        let mut parents: Vec<u32> = (0..self.nodes).collect();
        for &(from, to, _) in &self.edges {
            let (first, second) = (root(&mut parents, from), root(&mut parents, to));
            parents[first.max(second) as usize] = first.min(second);
        }
        (0..self.nodes).map(|node| root(&mut parents, node)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each change gives up one unique value, and takes another.
    fn places(moves: &[(u64, u64)]) -> Vec<Option<(u32, u32, usize)>> {
        let links = |value: fn(&(u64, u64)) -> u64| {
            (0..).zip(moves).map(|(change, own)| Link { value: value(own), change, unique_key: Some(0) }).collect()
        };
        let places =
            Graph::of(Links { gives: links(|own| own.0), needs: links(|own| own.1) }, moves.len() as u32).places();
        (0..moves.len() as u32)
            .map(|change| places.get(&change).map(|place| (place.group, place.wave, place.parks.len())))
            .collect()
    }

    #[test]
    fn a_chain_is_made_from_its_free_end() {
        assert_eq!(places(&[(1, 2), (2, 3), (3, 4), (8, 9)]), [Some((0, 4, 0)), Some((0, 2, 0)), None, None]);
    }

    #[test]
    fn each_circle_is_a_group_whose_values_are_parked() {
        let groups: Vec<_> = places(&[(1, 2), (3, 4), (2, 1), (4, 3)])
            .into_iter()
            .flatten()
            .map(|(group, _, parks)| (group, parks))
            .collect();
        assert_eq!(groups, [(1, 1), (2, 1), (1, 1), (2, 1)]);
    }
}
