//! Finds the filters and tests that a template names and the engine lacks. The engine would notice only on reaching
//! them.

use minijinja::machinery::{Token, tokenize};
use minijinja::tests::{is_filter, is_test};

use super::engine::ENVIRONMENT;
use crate::domain::suggest;
use crate::error::Error;

// These two lists serve only for suggestions. The engine cannot list its own.
const FILTERS: &str = "abs attr batch bool capitalize chain count cut_to_bytes default dictsort escape first float format groupby \
    indent int items join last length lines list lower map max min pick pprint prose reject rejectattr replace reverse round \
    safe select selectattr slice sort split strftime string sum title tojson trim unique upper urlencode without_links \
    without_markup zip";
const TESTS: &str = "boolean defined divisibleby endingwith eq even false float ge gt in integer iterable le lower lt \
    mapping ne none number odd sameas sequence startingwith string true undefined upper";

/// An error for each unknown filter or test, with its offset in `source`.
pub fn unknown(source: &str, is_expression: bool) -> Vec<(usize, Error)> {
    if !["|", "is ", "filter "]
        .iter()
        .any(|sign| source.contains(sign))
    {
        return Vec::new();
    }
    let state = ENVIRONMENT.empty_state();
    let mut faults = Vec::new();
    // The two tokens before the current one.
    let mut before = (Token::VariableStart, Token::VariableStart);
    for (token, span) in
        tokenize(source, is_expression, ENVIRONMENT.syntax().clone()).map_while(Result::ok)
    {
        let fault = match (&before, &token) {
            (
                (_, Token::Pipe) | (Token::BlockStart, Token::Ident("filter")),
                Token::Ident(name),
            ) if !is_filter(&state, name) => Some(refusal("filter", name, FILTERS)),

            ((Token::Dot, Token::Ident("is")), _) | (_, Token::Ident("not")) => None,
            (
                (_, Token::Ident("is")) | (Token::Ident("is"), Token::Ident("not")),
                Token::Ident(name),
            ) if !is_test(&state, name) => Some(refusal("test", name, TESTS)),
            _ => None,
        };
        if let Some(error) = fault {
            faults.push((span.start_offset as usize, error));
        }
        before = (before.1, token);
    }
    faults
}

fn refusal(kind: &str, name: &str, known: &str) -> Error {
    let hint = suggest::did_you_mean(name, known.split(' '));
    Error::broken(format!("there is no template {kind} `{name}`"))
        .hint(hint.unwrap_or_else(|| format!("the {kind}s are {}", known.replace(' ', ", "))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_exists_is_suggested() {
        let state = ENVIRONMENT.empty_state();
        assert_eq!(
            FILTERS.split(' ').find(|name| !is_filter(&state, name)),
            None
        );
        assert_eq!(TESTS.split(' ').find(|name| !is_test(&state, name)), None);
    }
}
