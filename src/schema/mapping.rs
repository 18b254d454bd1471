//! Which column of the source is compared with which column of the target, and which pairs are the key.

use serde::{Deserialize, Serialize};

use super::Schema;
use super::matching::Match;
use super::pairing::{Choice, Pairing, position};
use crate::spec::{KeyChoice, Selection};
use crate::util::error::{Error, Result};
use crate::util::phrase::{listed, suggestion};
use crate::util::side::{Both, Side};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum KeyOrigin {
    Given,
    Declared,
    Inferred,
    #[default]
    None,
}

/// The pairs of columns to compare, and the key. Columns are given by their positions in each schema.
#[derive(Clone, Debug)]
pub struct Mapping {
    pub keys: Vec<Both<usize>>,
    pub key_origin: KeyOrigin,
    pub values: Vec<Both<usize>>,
    /// Every pair, compared or not.
    pub pairs: Vec<Both<usize>>,
    /// Columns that were not excluded and have no partner.
    pub unpaired: Both<Vec<usize>>,
    pub matches: Vec<Match>,
    pub excluded: Vec<String>,
    /// The columns in `excluded` that `--exclude-audit` left out.
    pub audit: Vec<String>,
    pub warnings: Vec<String>,
}

impl Mapping {
    /// Pairs the columns by their names and by what the user stated, with no look at the data.
    pub fn by_name(selection: &Selection, schemas: Both<&Schema>) -> Result<Self> {
        Self::new(selection, schemas, &Pairing::new(selection, schemas)?)
    }

    pub fn new(selection: &Selection, schemas: Both<&Schema>, pairing: &Pairing) -> Result<Self> {
        let (keys, key_origin) = match &selection.key {
            KeyChoice::Given(columns) => {
                (given_key(columns, &schemas.map(Schema::names), &pairing.pairs)?, KeyOrigin::Given)
            }
            KeyChoice::None => (Vec::new(), KeyOrigin::None),
            KeyChoice::Find => declared_key(schemas, &pairing.usable())
                .map_or((Vec::new(), KeyOrigin::None), |key| (key, KeyOrigin::Declared)),
        };
        Self::with_key(schemas, pairing, keys, key_origin)
    }

    pub fn with_key(
        schemas: Both<&Schema>,
        pairing: &Pairing,
        keys: Vec<Both<usize>>,
        key_origin: KeyOrigin,
    ) -> Result<Self> {
        let names = schemas.map(Schema::names);
        let Pairing { pairs, wanted, .. } = pairing;
        let choices = |pair: &Both<usize>| Both::from_fn(|side| wanted[side][pair[side]]);
        let is_wanted = |pair: &Both<usize>| {
            choices(pair).any(|choice| *choice == Choice::Chosen)
                && choices(pair).all(|choice| matches!(choice, Choice::Chosen | Choice::Unlisted))
        };
        let (values, left_out): (Vec<_>, Vec<_>) =
            pairs.iter().copied().filter(|pair| !keys.contains(pair)).partition(is_wanted);
        let without_partner = |side: Side| {
            (0..names[side].len()).filter(|&index| pairs.iter().all(|pair| pair[side] != index)).collect::<Vec<_>>()
        };
        let mut excluded: Vec<String> = left_out.iter().map(|pair| names.source[pair.source].to_string()).collect();
        let unpaired = Both::from_fn(|side| {
            let (kept, dropped): (Vec<usize>, Vec<usize>) =
                without_partner(side).into_iter().partition(|&index| wanted[side][index] == Choice::Chosen);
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
        let is_audit = |name: &&String| {
            let pair_choices = left_out.iter().find(|pair| names.source[pair.source] == *name).map(choices);
            let is_marked = |side: Side| {
                names[side].iter().zip(&wanted[side]).any(|(own, choice)| own == name && *choice == Choice::Audit)
            };
            pair_choices.is_some_and(|choices| choices.target == Choice::Audit) || Side::BOTH.into_iter().any(is_marked)
        };
        let audit = excluded.iter().filter(is_audit).cloned().collect();
        let (pairs, matches, warnings) = (pairs.clone(), pairing.matches.clone(), pairing.warnings.clone());
        Ok(Self { keys, key_origin, values, pairs, matches, unpaired, excluded, audit, warnings })
    }

    /// A mapping of exactly these pairs, with nothing unpaired or excluded.
    pub fn of(keys: Vec<Both<usize>>, values: Vec<Both<usize>>) -> Self {
        Self {
            key_origin: if keys.is_empty() { KeyOrigin::None } else { KeyOrigin::Given },
            pairs: [&keys[..], &values].concat(),
            keys,
            values,
            unpaired: Both::default(),
            matches: Vec::new(),
            audit: Vec::new(),
            excluded: Vec::new(),
            warnings: Vec::new(),
        }
    }
}

/// Ranks how strongly a column's name or position suggests a key, with 0 as the strongest. Returns `None` if neither
/// suggests one.
pub fn key_rank(schema: &Schema, column: usize) -> Option<u8> {
    let written = &schema.columns[column].name;
    let name = written.to_lowercase();
    match name.rsplit(['_', ' ', '-']).next().unwrap_or_default() {
        _ if name == "id" => Some(0),
        _ if column == 0 => Some(1),
        "id" | "key" | "uuid" | "guid" | "pk" | "sku" | "code" => Some(2),
        _ => ["Id", "ID"].iter().any(|ending| written.ends_with(ending)).then_some(2),
    }
}

fn given_key(
    columns: &[(String, Option<String>)],
    names: &Both<Vec<&str>>,
    pairs: &[Both<usize>],
) -> Result<Vec<Both<usize>>> {
    let mut key: Vec<Both<usize>> = Vec::new();
    for (name, _) in columns {
        let source = position(name, &names.source, Side::Source, "--key")?;
        let pair = pairs.iter().find(|pair| pair.source == source).ok_or_else(|| {
            let advice = suggestion(name, &names.target, "columns");
            Error::new(format!("--key: the target has no column `{name}`"))
                .hint(format!("name it with --key {name}=TARGET_COLUMN; {advice}"))
        })?;
        if !key.contains(pair) {
            key.push(*pair);
        }
    }
    Ok(key)
}

/// The first key of either side whose columns all have partners. A key that cannot be NULL is preferred.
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
