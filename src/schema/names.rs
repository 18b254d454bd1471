//! Finding what a user named: exactly first, then ignoring case.

use crate::error::{Error, Result};
use crate::phrase::listed;

pub fn find_name<S: AsRef<str>>(wanted: &str, names: &[S]) -> Result<Option<usize>> {
    if let Some(exact) = names.iter().position(|name| name.as_ref() == wanted) {
        return Ok(Some(exact));
    }
    let folded = wanted.to_lowercase();
    let found: Vec<usize> = (0..names.len()).filter(|&index| names[index].as_ref().to_lowercase() == folded).collect();
    if found.len() > 1 {
        let candidates = listed(found.iter().map(|&index| &names[index]));
        return Err(Error::new(format!("`{wanted}` is ambiguous: it could be {candidates}"))
            .hint("write the name in its exact case"));
    }
    Ok(found.first().copied())
}

/// The names that `pattern` selects. It is a glob only if it is not itself a name.
pub fn matches_pattern<S: AsRef<str>>(pattern: &str, names: &[S]) -> Result<Vec<usize>> {
    if let Some(index) = find_name(pattern, names)? {
        return Ok(vec![index]);
    }
    let Ok(glob) = glob::Pattern::new(&pattern.to_lowercase()) else { return Ok(Vec::new()) };
    Ok((0..names.len()).filter(|&index| glob.matches(&names[index].as_ref().to_lowercase())).collect())
}
