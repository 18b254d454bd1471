//! Makes example statements from a dialect's snippets, so that tests can check their grammar.

use super::table::DiffQuery;
use crate::dialect::{Dialect, TableName, TimeTravel, apply, fill};
use crate::util::error::Result;
use crate::value::{Hash, Moment};

const PLACEHOLDERS: [(&str, &str); 34] = [
    ("catalog", "'c'"),
    ("in_catalog", "c."),
    ("other", "d"),
    ("start", "2"),
    ("pattern", "'[0-9]'"),
    ("format", "'YYYY'"),
    ("fraction", ".00"),
    ("relation_text", "'t'"),
    ("v", "c"),
    ("n", "2"),
    ("text", "'2031-01-01'"),
    ("utc", "'2031-01-01 00:00:00+00'"),
    ("from", "'a'"),
    ("to", "'b'"),
    ("scale", "100"),
    ("limit", "9"),
    ("half", "8"),
    ("whole", "16"),
    ("sign", "-"),
    ("signed", "-2"),
    ("s", "s"),
    ("unit", "hour"),
    ("one", "hour"),
    ("length", "13"),
    ("rest", ":00:00"),
    ("schema", "'s'"),
    ("table", "'t'"),
    ("in_schema", "s."),
    ("from_schema", "from s"),
    ("relation", "t"),
    ("query", "'select 1'"),
    ("id", "1, 2"),
    ("divisor", "100.0"),
    ("name", "'t'"),
];

impl Dialect {
    pub fn example_statements(&'static self) -> Result<Vec<String>> {
        let (session, catalog, writing) = (&self.session, &self.catalog, &self.writing);
        let optional =
            [&session.variant, &session.end, &session.id, &session.cancel, &writing.commit].into_iter().flatten();
        let queries = [
            &session.version,
            &catalog.tables,
            &catalog.exact_tables,
            &catalog.masked_columns,
            &catalog.columns,
            &catalog.keys,
            &catalog.foreign_keys,
            &catalog.comments,
            &catalog.sequences,
            &catalog.describe,
        ];
        let whole = optional
            .chain(queries)
            .chain(&catalog.policies)
            .chain([&writing.default_schema, &writing.read_mark])
            .chain(&session.open)
            .chain(&session.begin)
            .chain(&session.begin_without_snapshot);
        let type_snippets =
            self.types.iter().flat_map(|rule| rule.forms.values().chain(rule.between.values()).chain([&rule.read]));
        let values = type_snippets.chain(self.rules.values()).filter(|snippet| !snippet.is_empty());
        let mut all: Vec<String> =
            whole.cloned().chain(values.map(|value| format!("select {value} as x from t"))).collect();
        all = all.iter().filter(|sql| !sql.is_empty()).map(|sql| fill(sql, &PLACEHOLDERS)).collect();
        all.extend([
            self.known_digest(Hash::Md5).0.text,
            self.read_known(&self.known_values(|_| true)?, Some(Hash::Md5)).text,
        ]);
        all.extend([self.filter_check("t", "c > 1"), self.limited("select c from t", 5)]);
        all.push(format!("select c from (select c from t {}) r", fill(&self.syntax.row_at, &PLACEHOLDERS)));
        for moment in [Moment::Version(7), Moment::Time(jiff::Timestamp::UNIX_EPOCH)] {
            let Ok(travel) = self.time_travel(Some("t"), &moment) else { continue };
            all.push(match travel {
                TimeTravel::Relation(past) => format!("select c from {past}"),
                TimeTravel::StatementEnding(ending) => format!("select c from t {ending}"),
            });
        }
        Ok([all, self.writing_examples(), self.repair_examples()?].concat())
    }

    fn repair_examples(&self) -> Result<Vec<String>> {
        let repair = self.repair()?;
        let rows =
            fill(repair.values.as_deref().unwrap_or("u new_rows"), &[("rows", "(1), (2)"), ("names", "column1")]);
        let on_table = [("table", "t"), ("condition", "c = 1"), ("column", "c"), ("key", "c"), ("new_key", "column1")];
        let query = format!("select column1 from {rows} where {}", fill(&repair.is_missing, &on_table));
        let character = fill(&repair.character, &[("n", "10"), ("hex", "0a")]);
        let assignments = format!("c = case when d = 1 then {character}{}", fill(&repair.case_end, &on_table));
        let values = [&on_table[..], &[("columns", "c"), ("query", &query), ("assignments", &assignments)]].concat();
        let writes =
            [&repair.update, &repair.delete, &repair.insert, &repair.insert_identity].map(|sql| fill(sql, &values));
        let queries = [&repair.columns, &repair.referring_keys, &repair.triggers].map(|sql| fill(sql, &PLACEHOLDERS));
        Ok(writes.into_iter().chain(queries).filter(|sql| !sql.is_empty()).collect())
    }

    fn writing_examples(&self) -> Vec<String> {
        let table = TableName::new("s".into(), "t".into());
        let typed = |(family, _): (&_, _)| {
            let name = fill(self.type_to_create(*family)?, &[("digits", "38"), ("scale", "9")]);
            Some(((format!("{family:?}"), name.clone()), self.typed_literal(*family, &name, "1")))
        };
        let (columns, mut row): (Vec<_>, Vec<_>) = self.families.iter().filter_map(typed).unzip();
        row.push(apply(&self.writing.bytes, "00ff"));
        let query = DiffQuery { steps: "with a as (select c from u)".into(), result: "select c from a".into() };
        let statements = [
            self.create_table(&table, &columns),
            self.create_table_as(&table, &columns, &query),
            self.rename_tables(&[(&table, &table.beside("u".into()))]),
            vec![
                self.insert(&table, &[row.join(", "), row.join(", ")]),
                self.drop_table(&table),
                self.count_differences(&table, &["c".into()]),
            ],
        ];
        statements.concat().into_iter().map(|statement| statement.text).chain(self.writing.begin.clone()).collect()
    }
}
