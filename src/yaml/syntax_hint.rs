//! Says what a YAML syntax error means, from the line that it is on.

/// The parser's message without its own paths and positions, which the problem carries already.
pub fn message(error: &serde_yaml::Error) -> String {
    let text = error.to_string();
    let text = text.split(" at line ").next().unwrap_or(&text);
    match text.split_once(": ") {
        Some((path, rest)) if !path.contains(' ') => rest.to_owned(),
        _ => text.to_owned(),
    }
}

/// Returns a message and a hint. The message is plainer than the parser's where the line, or the one above it, shows
/// the cause.
pub fn explain(
    message: String,
    above: &str,
    line: &str,
    column: usize,
) -> (String, Option<String>) {
    let content = line.trim_start().trim_start_matches("- ");
    let (key, value) = content
        .split_once(": ")
        .map_or(("", content), |(key, value)| (key, value.trim()));
    let quoted = format!("'{}'", value.replace('\'', "''"));
    let quote_it = Some(if key.is_empty() {
        format!("write {quoted}")
    } else {
        format!("write {key}: {quoted}")
    });
    let at_column: String = line
        .chars()
        .skip(column.saturating_sub(2))
        .take(3)
        .collect();
    if message.contains("limit") {
        let message = message.replace(
            "repetition limit exceeded",
            "its aliases expand to more than the limit",
        );
        (message, Some("make the file smaller or flatter".into()))
    } else if line[..line.len() - line.trim_start().len()].contains('\t') {
        (
            "a tab is used for indentation".into(),
            Some("indent with spaces: YAML does not allow tabs".into()),
        )
    } else if line.starts_with("```") {
        (
            "this line is a Markdown fence, not YAML".into(),
            Some("remove it, and the one at the end".into()),
        )
    } else if above.contains(":\u{a0}") {
        let fix = "replace the no-break space after its `:` with a plain one";
        (
            "the line above has a no-break space".into(),
            Some(fix.into()),
        )
    } else if value.starts_with("{{") {
        (
            "a value that starts with `{{` needs quotes".into(),
            quote_it,
        )
    } else if at_column.contains("{{") || at_column.contains('{') && line.contains("{{") {
        (
            "a template inside `[…]` or `{…}` needs quotes".into(),
            Some("put quotes round it: \"{{ name }}\"".into()),
        )
    } else if let Some(first) = value
        .chars()
        .next()
        .filter(|first| "*@%`!".contains(*first))
    {
        (
            format!("a value that starts with `{first}` needs quotes"),
            quote_it,
        )
    } else if message.contains("mapping values are not allowed")
        && (value.contains(": ") || value.ends_with(':'))
    {
        ("a value that contains `: ` needs quotes".into(), quote_it)
    } else if line.contains('\u{a0}') {
        (
            format!("invalid YAML: {message}"),
            Some("replace the no-break spaces on this line with plain ones".into()),
        )
    } else {
        (
            format!("invalid YAML: {message}"),
            Some("check the indentation, quotes and brackets here and just above".into()),
        )
    }
}
