//! BigQuery's description of a table. https://cloud.google.com/bigquery/docs/reference/rest/v2/tables

use serde::Deserialize;
use serde_json::Value;

use crate::engine::{FetchedColumn, FetchedTable};

/// The names that the API has kept from legacy SQL, each with the one that INFORMATION_SCHEMA gives.
const OLDER_NAMES: [(&str, &str); 3] = [("INTEGER", "INT64"), ("FLOAT", "FLOAT64"), ("BOOLEAN", "BOOL")];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Table {
    #[serde(rename = "type", default)]
    kind: String,
    #[serde(default)]
    schema: Schema,
    #[serde(default)]
    table_constraints: Value,
}

#[derive(Default, Deserialize)]
pub struct Schema {
    #[serde(default)]
    pub fields: Vec<Field>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Field {
    pub name: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub mode: Option<String>,
    fields: Vec<Field>,
    max_length: Option<String>,
    precision: Option<String>,
    scale: Option<String>,
    range_element_type: Value,
    default_value_expression: Option<String>,
    policy_tags: Value,
    data_policies: Vec<Value>,
}

impl Table {
    /// A view gets no columns, because its stored ones go stale when the tables under it change.
    pub fn in_dataset(self, dataset: String) -> FetchedTable {
        let key = self.table_constraints["primaryKey"]["columns"].as_array().into_iter().flatten();
        let column = |field: &Field| FetchedColumn {
            name: field.name.clone(),
            type_name: field.type_name(),
            is_required: field.mode.as_deref() == Some("REQUIRED"),
            default: field.default_value_expression.clone(),
            has_policy: field.has_policy(),
        };
        FetchedTable {
            schema: dataset,
            is_view: self.kind.ends_with("VIEW"),
            columns: if self.kind == "VIEW" { Vec::new() } else { self.schema.fields.iter().map(column).collect() },
            primary_key: key.filter_map(|name| Some(name.as_str()?.to_string())).collect(),
        }
    }
}

impl Field {
    /// The type as INFORMATION_SCHEMA writes it.
    fn type_name(&self) -> String {
        let name = OLDER_NAMES.iter().find(|(older, _)| *older == self.kind).map_or(&*self.kind, |(_, name)| name);
        let sizes: Vec<&str> =
            [&self.max_length, &self.precision, &self.scale].into_iter().flatten().map(|size| &**size).collect();
        let member = |field: &Field| format!("{} {}", field.name, field.type_name());
        let single = match name {
            "RECORD" | "STRUCT" => format!("STRUCT<{}>", self.fields.iter().map(member).collect::<Vec<_>>().join(", ")),
            "RANGE" => format!("RANGE<{}>", self.range_element_type["type"].as_str().unwrap_or_default()),
            _ if sizes.is_empty() => name.to_string(),
            _ => format!("{name}({})", sizes.join(", ")),
        };
        if self.mode.as_deref() == Some("REPEATED") { format!("ARRAY<{single}>") } else { single }
    }

    fn has_policy(&self) -> bool {
        !self.policy_tags["names"][0].is_null()
            || !self.data_policies.is_empty()
            || self.fields.iter().any(Self::has_policy)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn types_are_named_as_the_catalog_names_them() {
        let fields = json!([
            { "name": "id", "type": "INTEGER", "mode": "REQUIRED" },
            { "name": "price", "type": "NUMERIC", "precision": "10", "scale": "2", "policyTags": { "names": ["t"] } },
            { "name": "lines", "type": "RECORD", "mode": "REPEATED", "fields": [{ "name": "sku", "type": "STRING", "maxLength": "8" }] },
            { "name": "stay", "type": "RANGE", "rangeElementType": { "type": "DATE" } },
        ]);
        let table = json!({ "type": "TABLE", "schema": { "fields": fields }, "tableConstraints": { "primaryKey": { "columns": ["id"] } } });
        let table = serde_json::from_value::<Table>(table).unwrap().in_dataset("sales".into());
        let columns: Vec<_> =
            table.columns.iter().map(|own| (&*own.type_name, own.is_required, own.has_policy)).collect();
        assert_eq!(
            columns,
            [
                ("INT64", true, false),
                ("NUMERIC(10, 2)", false, true),
                ("ARRAY<STRUCT<sku STRING(8)>>", false, false),
                ("RANGE<DATE>", false, false)
            ]
        );
        assert_eq!(table.primary_key, ["id"]);
    }
}
