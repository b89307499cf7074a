//! What can be told about SQL from its text alone, without a database.

/// One statement of a script, without its closing semicolon.
#[derive(Debug, Clone, Copy)]
pub struct Statement<'a> {
    pub text: &'a str,
    /// Where the statement starts in the script, in bytes.
    pub offset: usize,
}

#[derive(Debug, Clone, Copy)]
struct SqlTextToken<'a> {
    text: &'a str,
    offset: usize,
}

impl SqlTextToken<'_> {
    fn is(&self, word: &str) -> bool {
        self.text.eq_ignore_ascii_case(word)
    }
}

/// Whether no statement can change anything. This only derives a tool's risk. SQLite's authorizer enforces it.
pub fn only_reads(sql: &str) -> bool {
    statements(sql).iter().all(Statement::only_reads)
}

/// Whether the SQL may replace or remove rows, rather than only add some.
pub fn overwrites(sql: &str) -> bool {
    tokens(sql).any(|token| {
        ["UPDATE", "REPLACE", "DELETE"]
            .iter()
            .any(|verb| token.is(verb))
    })
}

/// Whether the SQL uses random numbers, so that running it again proves nothing.
pub fn is_random(sql: &str) -> bool {
    tokens(sql).any(|token| token.is("RANDOM") || token.is("RANDOMBLOB"))
}

/// Each `:name` without the colon, and its byte offset.
pub fn parameters(sql: &str) -> Vec<(String, usize)> {
    let named =
        |token: SqlTextToken| Some((token.text.strip_prefix(':')?.to_owned(), token.offset));
    tokens(sql)
        .filter_map(named)
        .filter(|(name, _)| !name.is_empty())
        .collect()
}

/// The first parameter in one of SQLite's other styles (`?`, `?1`, `@name`, `$name`), and its offset.
pub fn foreign_parameter(sql: &str) -> Option<(&str, usize)> {
    tokens(sql)
        .find(|token| token.text.starts_with(['?', '@', '$']))
        .map(|token| (token.text, token.offset))
}

pub fn statements(sql: &str) -> Vec<Statement<'_>> {
    let mut statements = Vec::new();
    let mut pending: Vec<SqlTextToken> = Vec::new();
    let mut finish = |pending: &mut Vec<SqlTextToken>| {
        if let Some(first) = pending.first()
            && let Some(last) = pending.last()
        {
            let text = &sql[first.offset..last.offset + last.text.len()];
            statements.push(Statement {
                text,
                offset: first.offset,
            });
        }
        pending.clear();
    };
    for token in tokens(sql) {
        if token.is(";") && !is_inside_trigger(&pending) {
            finish(&mut pending);
        } else {
            pending.push(token);
        }
    }
    finish(&mut pending);
    statements
}

/// A trigger's body has semicolons of its own, and ends at `; END`.
fn is_inside_trigger(so_far: &[SqlTextToken]) -> bool {
    let is_trigger = so_far.first().is_some_and(|first| first.is("CREATE"))
        && so_far.iter().take(3).any(|token| token.is("TRIGGER"));
    is_trigger && !matches!(so_far, [.., semicolon, end] if semicolon.is(";") && end.is("END"))
}

impl Statement<'_> {
    /// The keyword that says what the statement does, in capitals: the first one, or the one after a `WITH` clause.
    pub fn verb(&self) -> String {
        const AFTER_WITH: [&str; 6] = ["SELECT", "VALUES", "INSERT", "REPLACE", "UPDATE", "DELETE"];
        let mut tokens = tokens(self.text);
        let first = tokens.next();
        let mut depth = 0_i64;
        let is_main_verb = |token: &SqlTextToken| {
            if token.is("(") {
                depth += 1;
            } else if token.is(")") {
                depth -= 1;
            }
            depth == 0 && AFTER_WITH.iter().any(|verb| token.is(verb))
        };
        let verb = if first.is_some_and(|first| first.is("WITH")) {
            tokens.find(is_main_verb)
        } else {
            None
        };
        verb.or(first)
            .map(|token| token.text.to_ascii_uppercase())
            .unwrap_or_default()
    }

    pub fn only_reads(&self) -> bool {
        match self.verb().as_str() {
            "SELECT" | "VALUES" | "EXPLAIN" => true,
            "PRAGMA" => !tokens(self.text).any(|token| token.is("=")),
            _ => false,
        }
    }

    pub fn changes_rows(&self) -> bool {
        matches!(
            self.verb().as_str(),
            "INSERT" | "REPLACE" | "UPDATE" | "DELETE"
        )
    }

    pub fn changes_schema(&self) -> bool {
        matches!(self.verb().as_str(), "CREATE" | "ALTER" | "DROP")
    }
}

/// Words, parameters, quoted text and single marks; neither space nor comments.
fn tokens(sql: &str) -> impl Iterator<Item = SqlTextToken<'_>> {
    let mut next = 0;
    let pieces = std::iter::from_fn(move || {
        let offset = next;
        next += piece_length(&sql[offset..])?;
        Some(SqlTextToken {
            text: &sql[offset..next],
            offset,
        })
    });
    pieces.filter(|SqlTextToken { text, .. }| {
        !text.starts_with(|c: char| c.is_ascii_whitespace())
            && !text.starts_with("--")
            && !text.starts_with("/*")
    })
}

fn piece_length(rest: &str) -> Option<usize> {
    let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '$' || !c.is_ascii();
    let through = |skip: usize, end: &str| {
        rest[skip..]
            .find(end)
            .map_or(rest.len(), |at| skip + at + end.len())
    };
    let word_from = |skip: usize| {
        rest[skip..]
            .find(|c| !is_word(c))
            .map_or(rest.len(), |at| skip + at)
    };
    Some(match rest.chars().next()? {
        '-' if rest.starts_with("--") => through(2, "\n"),
        '/' if rest.starts_with("/*") => through(2, "*/"),
        // A doubled quote reads as two quoted pieces in a row, which comes to the same.
        '\'' | '"' | '`' => through(1, &rest[..1]),
        '[' => through(1, "]"),
        ':' | '?' | '@' => word_from(1),
        first if is_word(first) => word_from(0),
        _ => 1,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parameters_are_found_outside_quotes_and_comments() {
        let sql = "SELECT ':no', \":no\", 'it''s :no', :día -- :no\n /* :no */ + :b_2";
        let expected = [("día", sql.find(":día")), ("b_2", sql.find(":b_2"))];
        assert_eq!(
            parameters(sql),
            expected.map(|(name, at)| (name.to_owned(), at.unwrap()))
        );
        assert_eq!(
            foreign_parameter("SELECT '?', a$b, x ->> '$.a', @c"),
            Some(("@c", 30))
        );
    }

    #[test]
    fn a_script_reads_only_if_every_statement_does() {
        for (sql, expected) in [
            ("select 'delete'; values (1);; -- done", true),
            (
                "WITH a(x) AS (SELECT 1) SELECT replace(x, 1, 2) FROM a",
                true,
            ),
            ("PRAGMA table_info(t)", true),
            ("WITH a AS (SELECT 1) DELETE FROM t", false),
            ("SELECT 1; /* then */ DROP TABLE t", false),
            ("PRAGMA user_version = 2", false),
        ] {
            assert_eq!(only_reads(sql), expected, "{sql}");
        }
    }

    #[test]
    fn a_trigger_is_one_statement() {
        let trigger = "CREATE TRIGGER t AFTER INSERT ON a BEGIN SELECT CASE 1 WHEN 1 THEN 2 END; SELECT 1; END";
        let sql = format!("{trigger}; SELECT ';'");
        assert_eq!(
            statements(&sql).iter().map(|s| s.text).collect::<Vec<_>>(),
            [trigger, "SELECT ';'"]
        );
    }
}
