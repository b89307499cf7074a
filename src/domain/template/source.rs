//! Makes a template's text safe to compile. minijinja follows a chain by recursion, and works out
//! constants before any fuel is counted.

use std::borrow::Cow;

use minijinja::Error;
use minijinja::machinery::{Token, tokenize};
use minijinja::syntax::SyntaxConfig;

use super::size::beyond;
use crate::limits;

/// A global that is 1. As a factor it keeps `[0] * 99999999` from being a constant.
pub const ONE: &str = "__one";

/// The text to compile in place of `source`. A syntax error is left for the parser to word.
pub fn prepare<'a>(
    source: &'a str,
    is_expression: bool,
    syntax: &SyntaxConfig,
) -> Result<Cow<'a, str>, Error> {
    let mut tag = Tag::default();
    let mut products = Vec::new();
    // Each `elif` nests in the one before it. These are the counts at which the open `if`s began.
    let mut open_ifs = Vec::new();
    let mut branches = 0;
    let mut previous = Token::VariableStart;
    for (token, span) in tokenize(source, is_expression, syntax.clone()).map_while(Result::ok) {
        match (&previous, &token) {
            (_, Token::VariableEnd | Token::BlockEnd) => {
                products.extend(std::mem::take(&mut tag).finish()?)
            }
            (_, Token::TemplateData(_) | Token::VariableStart | Token::BlockStart) => {}
            (Token::BlockStart, Token::Ident("if")) => open_ifs.push(branches),
            (Token::BlockStart, Token::Ident("elif")) => branches += 1,
            (Token::BlockStart, Token::Ident("endif")) => branches = open_ifs.pop().unwrap_or(0),
            // After `(` or `,` a `*` is no product: it spreads a list over a call's arguments.
            (Token::ParenOpen | Token::Comma, Token::Mul) => tag.push(&token),
            (_, Token::Mul) => {
                tag.products.push(span.end_offset as usize);
                tag.push(&token);
            }
            _ => tag.push(&token),
        }
        if branches > limits::TEMPLATE_CHAIN {
            return Err(beyond(
                "an `if` is longer",
                format_args!("{} branches", limits::TEMPLATE_CHAIN),
            ));
        }
        previous = token;
    }
    products.extend(tag.finish()?);
    if products.is_empty() {
        return Ok(source.into());
    }
    let mut prepared = String::new();
    let mut copied = 0;
    for end in products {
        prepared += &source[copied..end];
        prepared += ONE;
        prepared.push('*');
        copied = end;
    }
    prepared += &source[copied..];
    Ok(prepared.into())
}

/// A part of the prepared text as its author wrote it.
pub fn as_written(prepared: &str) -> String {
    prepared
        .replace(&format!("*{ONE}*"), "*")
        .replace(&format!("*{ONE}"), "*")
}

/// One `{{ … }}` or `{% … %}`.
#[derive(Default)]
struct Tag {
    tokens: usize,
    current: Bracket,
    outer: Vec<Bracket>,
    has_list: bool,
    /// Where each `*` ends.
    products: Vec<usize>,
}

/// The syntax tree inside a bracket is no deeper than its longest item plus its deepest inner bracket.
#[derive(Default)]
struct Bracket {
    item: usize,
    longest_item: usize,
    deepest_inner: usize,
}

impl Bracket {
    fn depth(&self) -> usize {
        self.longest_item + self.deepest_inner
    }
}

impl Tag {
    fn push(&mut self, token: &Token) {
        self.tokens += 1;
        self.has_list |= matches!(token, Token::BracketOpen);
        self.current.item = if matches!(token, Token::Comma) {
            0
        } else {
            self.current.item + 1
        };
        self.current.longest_item = self.current.longest_item.max(self.current.item);
        match token {
            Token::ParenOpen | Token::BracketOpen | Token::BraceOpen => {
                self.outer.push(std::mem::take(&mut self.current))
            }
            Token::ParenClose | Token::BracketClose | Token::BraceClose => self.close(),
            _ => {}
        }
    }

    fn close(&mut self) {
        if let Some(outer) = self.outer.pop() {
            self.current = Bracket {
                deepest_inner: outer.deepest_inner.max(self.current.depth()),
                ..outer
            };
        }
    }

    /// Checks the tag's length, and returns the end of each `*` that may repeat a list.
    fn finish(mut self) -> Result<Vec<usize>, Error> {
        while !self.outer.is_empty() {
            self.close();
        }
        for (what, length, limit) in [
            (
                "a chain of operations is longer",
                self.current.depth(),
                limits::TEMPLATE_CHAIN,
            ),
            ("a tag is longer", self.tokens, limits::TEMPLATE_TAG),
        ] {
            if length > limit {
                return Err(beyond(what, format_args!("{limit} words and signs")));
            }
        }
        Ok(if self.has_list {
            self.products
        } else {
            Vec::new()
        })
    }
}
