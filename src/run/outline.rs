//! An outline of how two sides would be compared, for someone to confirm: their columns, the key and the column pairs.

use serde::Serialize;

use super::attempt::Attempt;
use super::scope::Scoped;
use crate::schema::{Change, Column, KeyOrigin, Pairing, Schema, changes, is_audit};
use crate::spec::Spec;
use crate::util::error::{Kind, Result};
use crate::util::names::matches_pattern;
use crate::util::progress::Progress;
use crate::util::secrets::without_literals;
use crate::util::side::Both;
use crate::util::stop::Stop;

#[derive(Default, Serialize)]
pub struct Outline {
    columns: Both<Vec<Typed>>,
    key: Vec<Both<String>>,
    key_origin: KeyOrigin,
    /// Every pair of columns, by name.
    pairs: Vec<Both<String>>,
    /// The pairs outside the key whose values would be compared.
    compared: Vec<Both<String>>,
    /// The columns without a partner that would count as a difference.
    unpaired: Both<Vec<String>>,
    /// The columns that a side's connection leaves out, whatever the comparison says.
    locked: Both<Vec<String>>,
    /// The columns that the connection or the defaults already leave out.
    excluded: Vec<String>,
    /// Load and audit columns, which are likely to differ for no reason that matters.
    proposed_exclusions: Vec<String>,
    schema: Vec<Change>,
    warnings: Vec<String>,
}

#[derive(Serialize)]
struct Typed {
    name: String,
    #[serde(rename = "type")]
    type_name: String,
}

pub fn outline_of(spec: &Spec, stop: &Stop) -> Result<Outline> {
    let (stop, progress) =
        (&stop.with_timeout(spec.limits.timeout).with_max_bytes(spec.limits.max_bytes), &Progress::hidden());
    Attempt::with_whole_files(spec, stop, progress, |attempt| {
        let mut connected = attempt.connect()?;
        let schemas = connected.inputs.as_ref().map(|input| &input.schema);
        let (of_sides, by_name) = (Outline::of_sides(spec, schemas)?, Pairing::new(&spec.selection, schemas)?);
        match attempt.resolve(&mut connected) {
            // Someone who sees the columns can still pair them.
            Err(error) if error.kind == Kind::Final && by_name.pairs.is_empty() => Ok(Outline {
                warnings: vec!["no column of the source pairs with one of the target".into()],
                ..of_sides
            }),
            resolution => Ok(of_plan(spec, attempt.scope(&mut connected, resolution?)?, of_sides)),
        }
    })
}

impl Outline {
    fn of_sides(spec: &Spec, schemas: Both<&Schema>) -> Result<Self> {
        let locked = Both::try_from_fn(|side| {
            let (names, mut locked) = (schemas[side].names(), Vec::new());
            for pattern in &spec.selection.excluded_by_connection[side] {
                locked.extend(matches_pattern(pattern, &names)?.into_iter().map(|index| names[index].to_string()));
            }
            Ok(locked)
        })?;
        Ok(Self {
            columns: schemas.map(|schema| schema.columns.iter().map(typed_column).collect()),
            locked,
            ..Self::default()
        })
    }
}

fn of_plan(spec: &Spec, Scoped { plan, warnings, .. }: Scoped, of_sides: Outline) -> Outline {
    let (schemas, mapping) = (plan.inputs.as_ref().map(|input| &input.schema), &plan.mapping);
    let columns = |pair: &Both<usize>| Both::from_fn(|side| &schemas[side].columns[pair[side]]);
    let names = |pair: &Both<usize>| columns(pair).map(|column| column.name.clone());
    let audit = mapping.values.iter().filter(|pair| columns(pair).any(|column| is_audit(column)));
    Outline {
        compared: mapping.values.iter().map(names).collect(),
        unpaired: plan.unpaired.clone(),
        key: mapping.keys.iter().map(names).collect(),
        key_origin: plan.key_origin,
        pairs: mapping.pairs.iter().map(names).collect(),
        excluded: plan.excluded.clone(),
        proposed_exclusions: audit.map(|pair| names(pair).source).collect(),
        schema: changes(
            plan.inputs.as_ref().map(|input| input.dialect),
            schemas,
            mapping,
            !spec.privacy.keeps_values_in_place,
        ),
        warnings: [plan.assumptions.clone(), warnings].concat(),
        ..of_sides
    }
}

/// Gives a column's name and type. Literals are removed from the type, because an enum's type would list its values.
fn typed_column(column: &Column) -> Typed {
    let family = column.file.as_ref().map(|file| file.family()).or(column.shape.as_ref().map(|shape| shape.family()));
    let of_file = if column.is_loaded() { family.map(|family| format!("{family:?}").to_lowercase()) } else { None };
    let declared = if column.declared.is_empty() { &column.class } else { &column.declared };
    Typed { name: column.name.clone(), type_name: of_file.unwrap_or_else(|| without_literals(declared)) }
}
