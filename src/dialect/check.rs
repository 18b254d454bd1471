//! Checks on users' SQL before it is embedded in ours.
//!
//! Only what is provably wrong is refused. Syntax that the parser does not know goes to the engine, whose read-only
//! transaction is the real guard. For an engine without such transactions, the guard is that the SQL stays inside our
//! parentheses, where only a query is valid.

use std::ops::ControlFlow;

use sqlparser::ast::{Query, SetExpr, Statement, Visit, Visitor};
use sqlparser::dialect::{GenericDialect, dialect_from_str};
use sqlparser::keywords::Keyword;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::{Location, Token, TokenWithSpan, Tokenizer};

use super::Dialect;
use crate::util::error::{Error, Result};

/// Longer SQL is not parsed, because a syntax tree as deep as it is long could overflow the stack.
const MAX_PARSED_TOKENS: usize = 5_000;

impl Dialect {
    /// Checks that a user's query is one statement that only reads, and returns it ready to be put in parentheses.
    pub fn checked_query(&self, sql: &str) -> Result<String> {
        let sql = self.without_final_semicolon(sql);
        let tokens = self.self_contained(sql, "a query must be one statement")?;
        let starts_a_write = matches!(tokens.first(), Some(Token::Word(word)) if WRITES.contains(&word.keyword));
        let parsed =
            if tokens.len() <= MAX_PARSED_TOKENS { Parser::parse_sql(self.parser().as_ref(), sql).ok() } else { None };
        if starts_a_write || parsed.is_some_and(|statements| statements.visit(&mut WriteFinder).is_break()) {
            return Err(Error::new("a query must only read").hint("use a plain SELECT, with no INTO and no FOR UPDATE"));
        }
        if self.capabilities.has_plain_subqueries && tokens.len() <= MAX_PARSED_TOKENS {
            return Ok(embeddable(&self.as_plain_subquery(sql)?));
        }
        Ok(embeddable(sql))
    }

    /// Checks a user's filter or expression, and returns it ready to be put in parentheses.
    pub fn checked_expression(&self, sql: &str) -> Result<String> {
        self.self_contained(sql, &format!("`{sql}` must be one SQL expression"))?;
        Ok(embeddable(sql))
    }

    pub fn parser(&self) -> Box<dyn sqlparser::dialect::Dialect> {
        dialect_from_str(&self.parser).unwrap_or_else(|| Box::new(GenericDialect))
    }

    pub(super) fn spans(&self, sql: &str) -> Option<Vec<TokenWithSpan>> {
        let mut tokens = Tokenizer::new(self.parser().as_ref(), sql).tokenize_with_location().ok()?;
        tokens.retain(|token| !matches!(token.token, Token::Whitespace(_)));
        Some(tokens)
    }

    pub fn tokens(&self, sql: &str) -> Option<Vec<Token>> {
        Some(self.spans(sql)?.into_iter().map(|token| token.token).collect())
    }

    fn without_final_semicolon<'a>(&self, sql: &'a str) -> &'a str {
        let tokens = self.spans(sql).unwrap_or_default();
        let Some(last) = tokens.iter().rev().take_while(|token| token.token == Token::SemiColon).last() else {
            return sql;
        };
        &sql[..byte_offset(sql, last.span.start)]
    }

    /// Checks that the SQL cannot reach outside the parentheses around it, and returns its tokens. `rule` starts the
    /// error's message.
    fn self_contained(&self, sql: &str, rule: &str) -> Result<Vec<Token>> {
        let refuse = |fault: &str| Err(Error::new(format!("{rule}, but it {fault}")));
        // Only some engines end a comment at a lone carriage return, so the text after one may or may not be run.
        if (sql.contains("--") || sql.contains('#')) && sql.replace("\r\n", "").contains('\r') {
            return refuse("has a comment, and a carriage return with no line feed");
        }
        let Some(tokens) = self.tokens(sql) else {
            if sql.contains(';') {
                return refuse("has a semicolon and an unclosed quote or comment");
            }
            if !self.capabilities.has_read_only_mode {
                return refuse("has an unclosed quote or comment");
            }
            return Ok(Vec::new());
        };
        let depth = tokens.iter().try_fold(0_usize, |depth, token| match token {
            Token::LParen => Some(depth + 1),
            Token::RParen => depth.checked_sub(1),
            _ => Some(depth),
        });
        if tokens.is_empty() {
            return refuse("is empty");
        }
        if sql.contains('\0') {
            return refuse("has a NUL character");
        }
        if tokens.contains(&Token::SemiColon) {
            return refuse("has a semicolon");
        }
        // Some engines run the inside of these comments.
        if (sql.contains("/*!") || sql.contains("/*M!")) && sql.contains(';') {
            return refuse("has a semicolon");
        }
        if depth != Some(0) {
            return refuse("has unbalanced parentheses");
        }
        Ok(tokens)
    }
}

/// The place in `sql` that the tokenizer names by a line and a column.
pub(super) fn byte_offset(sql: &str, place: Location) -> usize {
    let line_start: usize = sql.split_inclusive('\n').take(place.line.saturating_sub(1) as usize).map(str::len).sum();
    let in_line = sql[line_start..].char_indices().nth(place.column.saturating_sub(1) as usize);
    in_line.map_or(sql.len(), |(offset, _)| line_start + offset)
}

const WRITES: [Keyword; 9] = [
    Keyword::INSERT,
    Keyword::UPDATE,
    Keyword::DELETE,
    Keyword::MERGE,
    Keyword::CREATE,
    Keyword::ALTER,
    Keyword::DROP,
    Keyword::TRUNCATE,
    Keyword::COPY,
];

/// Ends SQL that may have a line comment with a new line, or the comment would swallow the closing parenthesis.
fn embeddable(sql: &str) -> String {
    let sql = sql.trim();
    if sql.contains("--") || sql.contains('#') { format!("{sql}\n") } else { sql.to_string() }
}

struct WriteFinder;

impl Visitor for WriteFinder {
    type Break = ();

    fn pre_visit_statement(&mut self, statement: &Statement) -> ControlFlow<()> {
        if matches!(statement, Statement::Query(_)) { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    }

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<()> {
        let selects_into = matches!(&*query.body, SetExpr::Select(select) if select.into.is_some());
        if selects_into || !query.locks.is_empty() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn writes_and_second_statements_are_refused() {
        let dialect = Dialect::named("postgres").unwrap();
        for sql in [
            "select 1; drop table t",
            "delete from t",
            "with gone as (delete from t returning *) select * from gone",
            "select * into copy from t",
            "select * from t for update",
            "select 1) a, (select 2",
            "select 1 --\r); drop table t; select (1",
            "",
        ] {
            assert!(dialect.checked_query(sql).is_err(), "{sql}");
        }
        assert!(dialect.checked_expression("a = 1) or (true").is_err());
    }

    #[test]
    fn harmless_and_unknown_syntax_pass() {
        let dialect = Dialect::named("postgres").unwrap();
        assert_eq!(dialect.checked_query("select 'é;'\n as a; -- done").unwrap(), "select 'é;'\n as a");
        assert_eq!(
            dialect.checked_query("select a frobnicated by b -- c").unwrap(),
            "select a frobnicated by b -- c\n"
        );
    }
}
