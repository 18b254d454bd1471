//! Which column of the source is held against which of the target, and which of them are the key.

use serde::Serialize;

use super::{Schema, find_name, matches_pattern};
use crate::error::{Error, Result};
use crate::phrase::{listed, suggestion};
use crate::side::{Both, Side};
use crate::spec::{KeyChoice, Spec};

/// The most columns that are tried as a key, since each costs a scan.
const MAX_KEY_GUESSES: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum KeyOrigin {
    Given,
    Declared,
    Inferred,
    None,
}

/// Columns are given by their positions in each schema.
#[derive(Clone, Debug)]
pub struct Mapping {
    pub keys: Vec<Both<usize>>,
    pub key_origin: KeyOrigin,
    pub values: Vec<Both<usize>>,
    /// Every pair, compared or not.
    pub pairs: Vec<Both<usize>>,
    /// Columns that were not excluded and have no partner.
    pub unpaired: Both<Vec<usize>>,
    /// Pairs that `--columns` does not name. They are not compared, but may still be the key.
    unnamed: Vec<Both<usize>>,
    pub excluded: Vec<String>,
    pub warnings: Vec<String>,
}

impl Mapping {
    pub fn new(spec: &Spec, schemas: Both<&Schema>) -> Result<Self> {
        let names = schemas.map(Schema::names);
        let mut warnings = Vec::new();
        let wanted = selection(spec, &names, &mut warnings)?;
        let pairs = pair_up(spec, &names, &wanted)?;
        let is_wanted = |pair: &Both<usize>| {
            let choices = Both::from_fn(|side| wanted[side][pair[side]]);
            choices.any(|choice| *choice == Choice::Chosen) && choices.all(|choice| *choice != Choice::Excluded)
        };
        let is_usable =
            |pair: &Both<usize>| Side::BOTH.iter().all(|&side| wanted[side][pair[side]] != Choice::Excluded);
        let usable: Vec<Both<usize>> = pairs.iter().copied().filter(is_usable).collect();
        let (keys, key_origin) = match &spec.key {
            KeyChoice::Given(columns) => (given_key(columns, &names, &pairs)?, KeyOrigin::Given),
            KeyChoice::None => (Vec::new(), KeyOrigin::None),
            KeyChoice::Find => {
                declared_key(schemas, &usable).map_or((Vec::new(), KeyOrigin::None), |key| (key, KeyOrigin::Declared))
            }
        };
        let (values, left_out): (Vec<_>, Vec<_>) =
            pairs.iter().copied().filter(|pair| !keys.contains(pair)).partition(is_wanted);
        let lone = |side: Side| {
            (0..names[side].len()).filter(|&index| pairs.iter().all(|pair| pair[side] != index)).collect::<Vec<_>>()
        };
        let mut excluded: Vec<String> = left_out.iter().map(|pair| names.source[pair.source].to_string()).collect();
        let unpaired = Both::from_fn(|side| {
            let (kept, dropped): (Vec<usize>, Vec<usize>) =
                lone(side).into_iter().partition(|&index| wanted[side][index] == Choice::Chosen);
            excluded.extend(dropped.iter().map(|&index| names[side][index].to_string()));
            kept
        });
        if keys.is_empty() && values.is_empty() && !names.all(Vec::is_empty) {
            return Err(Error::new(format!(
                "there is no column to compare: the source has {}, and the target {}",
                listed(&names.source),
                listed(&names.target)
            ))
            .hint("pair columns with --map SOURCE=TARGET, and check --columns and --exclude"));
        }
        let unnamed = left_out.into_iter().filter(is_usable).collect();
        Ok(Self { keys, key_origin, values, pairs, unpaired, unnamed, excluded, warnings })
    }

    /// Just these columns.
    pub fn of(keys: Vec<Both<usize>>, values: Vec<Both<usize>>) -> Self {
        Self {
            key_origin: if keys.is_empty() { KeyOrigin::None } else { KeyOrigin::Given },
            pairs: [&keys[..], &values].concat(),
            keys,
            values,
            unpaired: Both::default(),
            unnamed: Vec::new(),
            excluded: Vec::new(),
            warnings: Vec::new(),
        }
    }

    /// Mappings with a key that the columns' names or order suggest. Each must be checked against the data.
    pub fn key_guesses(&self, source: &Schema) -> Vec<Mapping> {
        let rank = |pair: &Both<usize>| {
            let name = source.columns[pair.source].name.to_lowercase();
            let last_word = name.rsplit(['_', ' ', '-']).next().unwrap_or_default();
            match last_word {
                _ if name == "id" => Some(0),
                _ if pair.source == 0 => Some(1),
                "id" | "key" | "uuid" | "guid" | "pk" | "sku" | "code" => Some(2),
                _ => ["Id", "ID"].iter().any(|ending| source.columns[pair.source].name.ends_with(ending)).then_some(2),
            }
        };
        let mut guesses: Vec<Both<usize>> =
            self.values.iter().chain(&self.unnamed).copied().filter(|pair| rank(pair).is_some()).collect();
        guesses.sort_by_key(rank);
        let keyed = |key: Both<usize>| Mapping {
            keys: vec![key],
            key_origin: KeyOrigin::Inferred,
            values: self.values.iter().copied().filter(|pair| *pair != key).collect(),
            excluded: self.excluded.iter().filter(|name| **name != source.columns[key.source].name).cloned().collect(),
            ..self.clone()
        };
        guesses.into_iter().take(MAX_KEY_GUESSES).map(keyed).collect()
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Choice {
    Chosen,
    /// Not in `--columns`, though its partner may be.
    Unnamed,
    Excluded,
}

fn selection(spec: &Spec, names: &Both<Vec<&str>>, warnings: &mut Vec<String>) -> Result<Both<Vec<Choice>>> {
    let default = if spec.columns.is_empty() { Choice::Chosen } else { Choice::Unnamed };
    let mut choices = names.as_ref().map(|names| vec![default; names.len()]);
    let mut mark = |pattern: &String, choice: Choice, sides: &[Side]| -> Result<bool> {
        let mut is_found = false;
        for &side in sides {
            for index in matches_pattern(pattern, &names[side])? {
                (choices[side][index], is_found) = (choice, true);
            }
        }
        Ok(is_found)
    };
    for pattern in &spec.columns {
        if !mark(pattern, Choice::Chosen, &Side::BOTH)? {
            return Err(Error::new(format!("--columns: no column matches `{pattern}`")).hint(suggestion(
                pattern,
                &names.source,
                "columns",
            )));
        }
    }
    // An exclusion may be shared by many tables, and a misspelled one can only over-report.
    for pattern in &spec.exclude {
        if !mark(pattern, Choice::Excluded, &Side::BOTH)? {
            warnings.push(format!(
                "--exclude `{pattern}` matches no column; {}",
                suggestion(pattern, &names.source, "columns")
            ));
        }
    }
    for side in Side::BOTH {
        spec.sides[side].exclude.iter().try_for_each(|pattern| mark(pattern, Choice::Excluded, &[side]).map(drop))?;
    }
    Ok(choices)
}

fn position(name: &str, names: &[&str], side: Side, option: &str) -> Result<usize> {
    find_name(name, names)?.ok_or_else(|| {
        Error::new(format!("{option}: the {side} has no column `{name}`")).hint(suggestion(name, names, "columns"))
    })
}

/// Pairs columns as the user said, then by the same name, then by the same name in another case.
fn pair_up(spec: &Spec, names: &Both<Vec<&str>>, wanted: &Both<Vec<Choice>>) -> Result<Vec<Both<usize>>> {
    let mut pairs: Vec<Both<usize>> = Vec::new();
    for (stated, option) in stated_pairs(spec) {
        let pair = Both::try_from_fn(|side| position(stated[side], &names[side], side, option))?;
        if let Some(side) =
            Side::BOTH.into_iter().find(|&side| pairs.iter().any(|other| other[side] == pair[side] && *other != pair))
        {
            return Err(Error::new(format!("{option}: the {side}'s `{}` is paired twice", stated[side])));
        }
        pairs.extend((!pairs.contains(&pair)).then_some(pair));
    }
    let free = |pairs: &[Both<usize>], side: Side| -> Vec<usize> {
        (0..names[side].len()).filter(|&index| pairs.iter().all(|pair| pair[side] != index)).collect()
    };
    let targets = free(&pairs, Side::Target);
    for source in free(&pairs, Side::Source) {
        pairs.extend(
            targets
                .iter()
                .find(|&&target| names.target[target] == names.source[source])
                .map(|&target| Both::new(source, target)),
        );
    }
    let folded = Both::from_fn(|side| -> Vec<(usize, String)> {
        free(&pairs, side).into_iter().map(|index| (index, names[side][index].to_lowercase())).collect()
    });
    for (_, name) in &folded.source {
        let alike = folded.as_ref().map(|columns| {
            columns.iter().filter(|(_, other)| other == name).map(|(index, _)| *index).collect::<Vec<_>>()
        });
        match (alike.source.as_slice(), alike.target.as_slice()) {
            (_, []) => {}
            (&[source], &[target]) => pairs.push(Both::new(source, target)),
            (sources, _) if sources.iter().all(|&index| wanted.source[index] == Choice::Excluded) => {}
            _ => {
                let Both { source, target } =
                    Both::from_fn(|side| listed(alike[side].iter().map(|&index| names[side][index])));
                return Err(Error::new(format!(
                    "columns are ambiguous: the source has {source}, and the target {target}"
                ))
                .hint("pair them with --map SOURCE=TARGET"));
            }
        }
    }
    pairs.sort_by_key(|pair| pair.source);
    Ok(pairs)
}

fn stated_pairs(spec: &Spec) -> Vec<(Both<&str>, &'static str)> {
    let mut stated: Vec<_> = spec.map.iter().map(|pair| (pair.as_ref().map(String::as_str), "--map")).collect();
    if let KeyChoice::Given(columns) = &spec.key {
        stated.extend(
            columns
                .iter()
                .filter_map(|(source, target)| Some((Both::new(source.as_str(), target.as_deref()?), "--key"))),
        );
    }
    stated
}

fn given_key(
    columns: &[(String, Option<String>)],
    names: &Both<Vec<&str>>,
    pairs: &[Both<usize>],
) -> Result<Vec<Both<usize>>> {
    let mut key = Vec::new();
    for (name, _) in columns {
        let source = position(name, &names.source, Side::Source, "--key")?;
        let pair = pairs.iter().find(|pair| pair.source == source).ok_or_else(|| {
            let advice = suggestion(name, &names.target, "columns");
            Error::new(format!("--key: the target has no column `{name}`"))
                .hint(format!("name it with --key {name}=TARGET_COLUMN; {advice}"))
        })?;
        key.extend((!key.contains(pair)).then_some(*pair));
    }
    Ok(key)
}

fn declared_key(schemas: Both<&Schema>, pairs: &[Both<usize>]) -> Option<Vec<Both<usize>>> {
    let keys = Side::BOTH.into_iter().flat_map(|side| schemas[side].keys.iter().map(move |key| (side, key)));
    let pair_of =
        |side: Side, name: &String| pairs.iter().copied().find(|pair| schemas[side].columns[pair[side]].name == *name);
    let mut usable: Vec<(bool, Vec<Both<usize>>)> = keys
        .filter_map(|(side, key)| {
            let key: Vec<_> = key.iter().map(|name| pair_of(side, name)).collect::<Option<_>>()?;
            Some((key.iter().any(|pair| !schemas[side].columns[pair[side]].is_required), key))
        })
        .collect();
    usable.sort_by_key(|(may_be_null, _)| *may_be_null);
    usable.into_iter().next().map(|(_, key)| key)
}
