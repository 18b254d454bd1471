//! Checking an engine against known values, before its text and digests are trusted.

use super::session::{Session, none_if_refused};
use super::sessions::Sessions;
use crate::dialect::Dialect;
use crate::plan::Input;
use crate::sql::Known;
use crate::util::error::{Error, Result};
use crate::util::phrase::listed;
use crate::util::side::{Both, Side};
use crate::value::{Family, Hash};

/// What a report says of an engine on which whydiff has never been run for real.
fn stand_in_note(dialect: &Dialect) -> Option<String> {
    (!dialect.stand_in.is_empty()).then(|| {
        format!(
            "whydiff's SQL for {} was tested only on a stand-in; `whydiff doctor CONN --thorough --schema NAME` tests it on yours",
            dialect.engine()
        )
    })
}

/// Returns `hash` if both sides compute the known digests with it. A side that does not gets a note that says why.
pub fn verify(sessions: &mut Sessions, inputs: &mut Both<Input>, hash: Option<Hash>) -> Result<Option<Hash>> {
    let is_shared = sessions.is_shared();
    let problems = sessions.each(|side, session| {
        let own_inputs = if is_shared { vec![&inputs.source, &inputs.target] } else { vec![&inputs[side]] };
        let columns = own_inputs.iter().flat_map(|input| &input.schema.columns);
        let families: Vec<Family> =
            columns.map(|column| Ok(session.dialect.rule_for(&column.class)?.family)).collect::<Result<_>>()?;
        // A shared session is checked only once, in the source's turn.
        let is_already_checked = is_shared && side == Side::Target;
        let values = session.dialect.known_values(|family| !is_already_checked && families.contains(&family))?;
        digest_problem(session, &values, hash)
    })?;
    inputs.source.notes.extend(problems.source.clone());
    inputs.target.notes.extend(problems.target.clone());
    let mut untested = Vec::from_iter(Side::BOTH.into_iter().filter_map(|side| stand_in_note(inputs[side].dialect)));
    untested.dedup();
    inputs.target.notes.extend(untested);
    Ok(if problems.all(Option::is_none) { hash } else { None })
}

/// Returns the reason why the engine's digests cannot be trusted, or `None` if they can. It is an error if the engine
/// gives the wrong text for a known value, because then no algorithm is safe.
pub fn digest_problem(session: &mut Session, values: &[Known], hash: Option<Hash>) -> Result<Option<String>> {
    if values.is_empty() {
        return Ok(None);
    }
    let engine = session.dialect.engine();
    let Some(row) = read(session, values, hash)? else {
        // The engine may have refused only the hashing, so the texts are checked without it.
        if hash.is_some()
            && let Some(row) = read(session, values, None)?
        {
            require_texts(engine, values, &row)?;
        }
        return Ok(Some(format!("{engine} refused the statement that checks its digests, so they were not used")));
    };
    require_texts(engine, values, &row)?;
    // After the texts come their digests, and then 1 if `=` tells apart texts that differ in case or padding.
    let (Some(hash), Some((tells_apart, digests))) = (hash, row[values.len()..].split_last()) else { return Ok(None) };
    let is_of_utf8 = !session.dialect.session.hashes_own_encoding;
    let is_wrong = |index: &usize| {
        let (known, digest) = (&values[*index], &digests[*index]);
        let collides = |other: usize| values[other].text() != known.text() && digests[other] == *digest;
        digest.is_empty()
            || known.digest(hash).is_some_and(|right| is_of_utf8 && right.to_string().as_bytes() != digest)
            || (0..*index).any(collides)
    };
    let mut wrong: Vec<&str> = (0..values.len()).filter(is_wrong).map(|index| values[index].type_name()).collect();
    if tells_apart != b"1" {
        wrong.push("text");
    }
    wrong.dedup();
    Ok((!wrong.is_empty()).then(|| {
        format!("{engine} does not give the known digest for {}, so its digests were not used", listed(wrong))
    }))
}

/// Selects the known values, or returns `None` if the engine refuses the statement. A NULL comes back as an empty cell,
/// which cannot pass the check because no known value is empty.
fn read(session: &mut Session, values: &[Known], hash: Option<Hash>) -> Result<Option<Vec<Vec<u8>>>> {
    let width = if hash.is_some() { 2 * values.len() + 1 } else { values.len() };
    let mut cells = Vec::new();
    let result = session.query(&session.dialect.read_known(values, hash), |row| {
        cells = row.0.iter().map(|cell| cell.unwrap_or_default().to_vec()).collect();
        Ok(())
    });
    if none_if_refused(result)?.is_none() {
        // Some engines need a new transaction after a failure.
        return session.begin().map(|()| None);
    }
    cells.resize(width, Vec::new());
    Ok(Some(cells))
}

fn require_texts(engine: &str, values: &[Known], row: &[Vec<u8>]) -> Result<()> {
    let Some((known, sent)) = values.iter().zip(row).find(|(known, sent)| !known.is_read_as(sent)) else {
        return Ok(());
    };
    Err(Error::new(format!(
        "{engine} gives a known {} as `{}` rather than `{}`, so a comparison could be wrong",
        known.type_name(),
        String::from_utf8_lossy(sent),
        known.text()
    ))
    .hint("correct that type's rule in a dialect file of your own, and please report it"))
}
