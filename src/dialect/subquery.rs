//! Rewriting a user's query for an engine in which a subquery can have no WITH, and no ORDER BY without a limit.
//!
//! Each common table is written out wherever it is used, which is how SQL Server runs it anyway. Moving the WITH to the
//! top of whydiff's statement would let one side's names hide the other side's tables. Only the names are replaced, and
//! the rest of the user's text stays as it was.

use std::ops::{ControlFlow, Range};

use sqlparser::ast::{Cte, Ident, Query, SetExpr, TableFactor, Visit, Visitor};
use sqlparser::parser::Parser;
use sqlparser::tokenizer::{Token, TokenWithSpan};

use super::Dialect;
use super::check::byte_offset;
use crate::util::error::{Error, Result};

/// A name after FROM or JOIN that has no schema.
struct Reference {
    name: Ident,
    has_alias: bool,
}

#[derive(Default)]
struct References(Vec<Reference>);

impl Visitor for References {
    type Break = ();

    fn pre_visit_table_factor(&mut self, factor: &TableFactor) -> ControlFlow<()> {
        if let TableFactor::Table { name, alias, args: None, .. } = factor
            && let [part] = &name.0[..]
        {
            self.0.extend(part.as_ident().map(|name| Reference { name: name.clone(), has_alias: alias.is_some() }));
        }
        ControlFlow::Continue(())
    }
}

struct Rewriter<'a> {
    sql: &'a str,
    /// In the order of the text.
    references: Vec<Reference>,
    /// Each common table so far: its name, and its subquery in parentheses.
    written: Vec<(&'a str, String)>,
    max_bytes: u64,
}

impl Dialect {
    /// A query that the parser does not know is left for the engine to judge.
    pub(super) fn as_plain_subquery(&self, sql: &str) -> Result<String> {
        let parsed = Parser::new(self.parser().as_ref()).try_with_sql(sql).and_then(|mut parser| parser.parse_query());
        let (Ok(query), Some(tokens)) = (parsed, self.spans(sql)) else { return Ok(sql.to_string()) };
        let mut references = References::default();
        let _ = query.visit(&mut references);
        references.0.sort_by_key(|reference| reference.name.span.start);
        let max_bytes = self.capabilities.max_statement_bytes;
        let (mut rewriter, mut start) = (Rewriter { sql, references: references.0, written: Vec::new(), max_bytes }, 0);
        for table in query.with.iter().flat_map(|with| &with.cte_tables) {
            let Some(body) = body_of(sql, &tokens, table) else { return Ok(sql.to_string()) };
            start = body.end + 1;
            rewriter.add(table, body)?;
        }
        let limit = if is_ordered_without_limit(&query) { "\noffset 0 rows" } else { "" };
        Ok(rewriter.rewrite(start..sql.len())? + limit)
    }
}

fn is_ordered_without_limit(query: &Query) -> bool {
    let has_top = matches!(&*query.body, SetExpr::Select(select) if select.top.is_some());
    query.order_by.is_some() && query.limit_clause.is_none() && !has_top
}

/// The text between the parentheses after a common table's AS.
fn body_of(sql: &str, tokens: &[TokenWithSpan], table: &Cte) -> Option<Range<usize>> {
    let (closing, mut depth) = (table.closing_paren_token.0.span.start, 0);
    let opening = tokens.iter().rev().skip_while(|token| token.span.start > closing).find(|token| {
        depth += i32::from(token.token == Token::RParen) - i32::from(token.token == Token::LParen);
        depth == 0
    })?;
    (opening.token == Token::LParen).then(|| byte_offset(sql, opening.span.end)..byte_offset(sql, closing))
}

impl<'a> Rewriter<'a> {
    fn place(&self, name: &Ident) -> Range<usize> {
        byte_offset(self.sql, name.span.start)..byte_offset(self.sql, name.span.end)
    }

    fn within(&self, part: Range<usize>) -> impl Iterator<Item = &Reference> {
        self.references.iter().filter(move |reference| part.contains(&self.place(&reference.name).start))
    }

    fn add(&mut self, table: &'a Cte, body: Range<usize>) -> Result<()> {
        let name = &table.alias.name.value;
        if self.within(body.clone()).any(|reference| reference.name.value == *name) {
            return Err(Error::new(format!("`{name}` is recursive, and this engine allows no WITH in a subquery"))
                .hint("make the query a view, and compare that"));
        }
        let mut subquery = format!("({})", self.rewrite(body)?);
        if !table.alias.columns.is_empty() {
            let names: Vec<&str> =
                table.alias.columns.iter().map(|column| &self.sql[self.place(&column.name)]).collect();
            subquery = format!("(select * from {subquery} named ({}))", names.join(", "));
        }
        self.written.push((name, subquery));
        Ok(())
    }

    fn rewrite(&self, part: Range<usize>) -> Result<String> {
        let (mut text, mut done) = (String::new(), part.start);
        for Reference { name, has_alias } in self.within(part.clone()) {
            let Some((own, subquery)) =
                self.written.iter().find(|(own, _)| own.to_lowercase() == name.value.to_lowercase())
            else {
                continue;
            };
            // Whether the two names are the same depends on the database's collation.
            if **own != name.value {
                return Err(Error::new(format!("`{}` may be the WITH's `{own}`, or a table", name.value))
                    .hint("spell the two alike, or give the table its schema"));
            }
            let place = self.place(name);
            text.extend([&self.sql[done..place.start], subquery, " "]);
            done = if *has_alias { place.end } else { place.start };
            if text.len() as u64 > self.max_bytes {
                return Err(Error::new("the query is too long with its WITH written out")
                    .hint("make it a view, and compare that"));
            }
        }
        Ok(text + &self.sql[done..part.end])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plain(sql: &str) -> Result<String> {
        Dialect::named("sqlserver").unwrap().checked_query(sql)
    }

    /// SQLite runs both forms, and is the judge of their being the same.
    #[test]
    fn a_query_gives_the_same_rows_without_its_with() {
        let database = rusqlite::Connection::open_in_memory().unwrap();
        database.execute_batch("create table t (n, s); insert into t values (1, 'a'), (2, 'é a'), (3, null)").unwrap();
        let value = |sql: &str| database.query_row(sql, [], |row| row.get::<_, String>(0)).unwrap();
        for sql in [
            "with a as (select n, 'é from a' as s from t) select max(a.s) || sum(n) from a",
            "WITH [a b] AS (select * from t where n > (1) -- from a)\r\n),\n c as (select x.n from [a b] x join [a b] on x.n < [a b].n)\n\
             select '' || (select count(*) from c) || sum(n) from main.t where n in (select n from [a b])",
            "with u as (select n * 10 as n from t), t2 as (select n from u union all select n from t) select '' || sum(n) from t2 as u",
        ] {
            let rewritten = plain(sql).unwrap();
            assert!(!rewritten.to_lowercase().contains("with"), "{rewritten}");
            assert_eq!(value(&rewritten), value(sql), "{rewritten}");
        }
    }

    #[test]
    fn named_columns_and_an_order_are_kept() {
        assert_eq!(
            plain("with a (x) as (select 1) select x from a order by x;").unwrap(),
            "select x from (select * from (select 1) named (x)) a order by x\noffset 0 rows"
        );
        assert_eq!(plain("select top 5 x from t order by x").unwrap(), "select top 5 x from t order by x");
    }

    #[test]
    fn what_cannot_be_written_out_is_refused() {
        let doubling: String = (1..40).map(|n| format!(", a{n} as (select * from a{0} x, a{0} y)", n - 1)).collect();
        for (sql, words) in [
            ("with a as (select 1 as n union all select n + 1 from a) select * from a", "recursive"),
            ("with a as (select 1 as n) select * from A", "or a table"),
            (&format!("with a0 as (select 1 as n){doubling} select * from a39"), "too long"),
        ] {
            assert!(plain(sql).unwrap_err().message().contains(words), "{sql}");
        }
    }
}
