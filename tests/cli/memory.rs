//! Small inputs that would fill the memory or the stack. Under a cap of 1 GB each gets a refusal.

use serde_json::{Value, json};

use crate::support::served::Served;
use crate::support::{Output, Scratch, column};

/// Runs `tools` with 1 GB of address space. macOS has no such cap, so there only the refusal is checked.
fn capped(scratch: &Scratch, arguments: &str) -> Output {
    scratch.shell(&format!(
        "ulimit -v 1048576 2> /dev/null; exec tools {arguments}"
    ))
}

fn define(scratch: &Scratch, tool: Value) -> &Scratch {
    scratch.write("tools.d/t.yaml", tool.to_string())
}

fn render(scratch: &Scratch, template: &str) -> Output {
    capped(
        define(scratch, json!({"command": ["cat"], "stdin": template})),
        "run t",
    )
}

/// A template that assigns to `n.v` again and again.
fn repeated(start: &str, next: &str, times: usize) -> String {
    format!(
        "{{% set n = namespace(v={start}) %}}{{% for i in range({times}) %}}{{% set n.v = {next} %}}{{% endfor %}}"
    )
}

#[test]
fn a_template_cannot_make_a_huge_value() {
    let scratch = Scratch::new();
    for (expression, limit) in [
        ("range(100000)|join(big)", "32 MiB"),
        ("big * 90", "32 MiB"),
        ("([big] * 5000)|join", "32 MiB"),
        ("([1] * 99999999) ~ ''", "3000000 values"),
        ("(1, big) * 19999999", "3000000 values"),
        ("big|replace('', big)", "32 MiB"),
        ("[big]|map('replace', 'a', big)|first", "32 MiB"),
        ("'a\nb'|indent(999999999)", "32 MiB"),
        ("'%999999999s'|format(1)", "32 MiB"),
        ("('%(a)s' * 5000)|format({'a': big})", "32 MiB"),
        ("[[1]]|tojson(indent=999999999)", "32 MiB"),
        ("debug(*([big] * 20), *([big] * 20))", "32 MiB"),
        ("[1]|batch(39999999, 0)", "3000000 values"),
        ("[1]|slice(39999999)", "3000000 values"),
        ("(big * 30)|list", "3000000 values"),
        ("range(*(big * 30))", "3000000 values"),
        ("(big * 30)|split('a')", "3000000 values"),
        ("range(5000)|map(attribute='none', default=big)", "32 MiB"),
        ("range(5000)|map('indent', 9000000, true)", "256 MiB"),
    ] {
        render(
            &scratch,
            &format!("{{% set big = 'a' * 1000000 %}}{{{{ {expression} }}}}"),
        )
        .fails(1, limit);
    }
}

#[test]
fn a_template_cannot_build_up_a_huge_or_deep_value() {
    let scratch = Scratch::new();
    let big = "('a' * 1000000)";
    let text = "text ".repeat(2000);
    let assignments: String = (0..50)
        .map(|index| format!("{{% set n.v{index} = n.v %}}"))
        .collect();
    for (template, limit) in [
        (repeated("'a'", "n.v ~ n.v", 40), "32 MiB"),
        (repeated(&format!("[{big}]"), "n.v + n.v", 40), "32 MiB"),
        (
            repeated(&format!("[{big}]"), "n.v|chain(n.v)", 40),
            "32 MiB",
        ),
        (repeated(big, "[n.v, n.v]", 40), "32 MiB"),
        (repeated(big, "dict(a=n.v, b=n.v)", 40), "32 MiB"),
        (
            repeated(big, "n.v", 1) + &assignments + "{{ n ~ '' }}",
            "32 MiB",
        ),
        (repeated("1", "[n.v]", 100_000), "127 levels"),
        (repeated("[1]", "n.v|batch(1)", 100_000), "127 levels"),
        (repeated("1", "n", 1) + "{{ n }}", "inside another value"),
        (repeated("1", "namespace(v=[n])", 1), "inside another value"),
        (
            format!("{{% for i in range(99999) %}}{{{{ {big} }}}}{{% endfor %}}"),
            "256 MiB",
        ),
        (
            format!("{{% for i in range(9999) %}}{text}{{% endfor %}}"),
            "32 MiB",
        ),
        (
            format!("{{% set s %}}{{% for i in range(99999) %}}{text}{{% endfor %}}{{% endset %}}"),
            "256 MiB",
        ),
        (
            format!("{{% macro m(s) %}}{{{{ m(s ~ 1) }}}}{{% endmacro %}}{{{{ m({big} * 30) }}}}"),
            "256 MiB",
        ),
        (
            "{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}".to_owned(),
            "recursion limit",
        ),
    ] {
        render(&scratch, &template).fails(1, limit);
    }
}

const LARGE: &str = "{{ 'a' * 30000000 }}";

/// Forty entries that are each within the limit of one template.
fn large_entries() -> Value {
    (0..40).map(|index| (format!("a{index}"), LARGE)).collect()
}

#[test]
fn the_templates_of_one_call_have_a_limit_together() {
    let scratch = Scratch::new();
    scratch.tool("other", "input_schema: {type: object}\ncommand: ['true']");
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", server.local_addr().unwrap());
    let copies = json!({"a".repeat(1000): "{{ range(99999) }}"});
    for tool in [
        json!({"command": vec![LARGE; 40]}),
        json!({"command": ["true"], "env": large_entries()}),
        json!({"command": ["true", LARGE], "env": {"A": LARGE}, "stdin": LARGE}),
        json!({"command": ["true"], "sources": vec![LARGE; 40]}),
        json!({"url": url, "headers": large_entries()}),
        json!({"url": url, "params": copies}),
        json!({"steps": [{"id": "a", "tool": "other", "with": large_entries()}]}),
    ] {
        capped(define(&scratch, tool), "run t")
            .fails(1, "together give more than the limit of 64 MiB");
    }
    let lists = json!({"command": vec!["{{ [1] * 1000000 }}"; 40]});
    capped(define(&scratch, lists), "run t")
        .fails(1, "together give more than the limit of 3000000 values");
}

#[test]
fn each_step_and_item_has_that_limit_to_itself() {
    let scratch = Scratch::new();
    let step = json!({"id": "a", "for_each": [1, 2, 3], "command": ["wc", "-c"], "stdin": LARGE});
    let tool = json!({"steps": [step], "result": "{{ steps.a|map('trim')|join(' ') }}"});
    capped(define(&scratch, tool), "run t").gives("30000000 30000000 30000000");
}

#[test]
fn a_preview_shows_templates_as_written_beyond_that_limit() {
    let scratch = Scratch::new();
    let calls = |tool: &str| -> Value {
        let call = |index| json!({"id": format!("s{index}"), "tool": tool});
        (0..40).map(call).collect()
    };
    // Three levels of forty calls would repeat this script 64,000 times.
    for (name, tool) in [
        ("one", json!({"command": ["true", LARGE]})),
        ("long", json!({"script": "#".repeat(100_000)})),
        ("lower", json!({"steps": calls("long")})),
        ("upper", json!({"steps": calls("lower")})),
    ] {
        scratch.write(&format!("tools.d/{name}.yaml"), tool.to_string());
    }
    for (mut tool, shown) in [
        (json!({"command": ["true"], "env": large_entries()}), LARGE),
        (json!({"steps": calls("one")}), LARGE),
        (json!({"steps": calls("upper")}), "s39"),
    ] {
        tool["approval"] = "confirm".into();
        let dry_run = capped(define(&scratch, tool), "run t --dry-run --json").success();
        assert!(dry_run.stdout.contains(shown));
    }
    define(
        &scratch,
        json!({"steps": calls("one"), "approval": "confirm"}),
    );
    capped(&scratch, "run t --detach").success();
    scratch.wait_for_run("t", "awaiting_approval");
}

#[test]
fn a_list_that_is_remade_many_times_stays_cheap() {
    let scratch = Scratch::new();
    for (start, next, length) in [
        ("[]", "n.v + [{'id': i, 'tags': [1, 2, 3]}]", "20000"),
        ("[]", "n.v + n.v", "0"),
        ("[1]", "(n.v * 1)[:]|reverse|chain([])", "1"),
        ("{'a': 1}", "n.v|chain({'b': i})", "2"),
    ] {
        render(
            &scratch,
            &(repeated(start, next, 20_000) + "{{ n.v|list|length }}"),
        )
        .prints(length);
    }
}

#[test]
fn a_chain_too_long_to_compile_breaks_only_its_own_file() {
    let scratch = Scratch::new();
    scratch.tool("other", "command: [echo, ok]");
    // Each chain is given as its start, one link, its end, and the number of words and signs in a link.
    for (start, link, end, length) in [
        ("{{ 1", "+1", " }}", 2),
        ("{{ ", "not ", "1 }}", 1),
        ("{{ ", "- ", "1 }}", 1),
        ("{{ 1", "|string", " }}", 2),
        ("{{ 'a'", "[0]", " }}", 2),
        ("{{ ", "1 if 0 else ", "1 }}", 4),
        ("{% if 0 %}", "{% elif 0 %}", "{% endif %}", 1),
    ] {
        let chain = |links: usize| format!("{start}{}{end}", link.repeat(links));
        render(&scratch, &chain(990 / length)).success();
        render(&scratch, &chain(50_000)).fails(2, "limit of 1000");
        capped(&scratch, "run other").stdout_has("ok");
    }
    capped(&scratch, "validate")
        .exits(1)
        .stdout_has("limit of 1000");
    let nested = (0..100).fold("1".to_owned(), |inner, _| {
        format!("({inner}{})", "+1".repeat(400))
    });
    for expression in [
        nested,
        format!("1{} 'open", "+1".repeat(50_000)),
        format!("range({})", "1,".repeat(70_000)),
    ] {
        capped(
            define(
                &scratch,
                json!({"command": ["true"], "skip_if": expression}),
            ),
            "run t",
        )
        .fails(2, "limit");
    }
    render(
        &scratch,
        &format!("{{{{ [{}]|length }}}}", "1,".repeat(10_000)),
    )
    .prints("10000");
}

#[test]
fn a_query_cannot_make_a_huge_value() {
    let scratch = Scratch::new();
    let run = |query: &str| {
        capped(
            define(&scratch, json!({"query": query, "returns": "value"})),
            "run t",
        )
    };
    let list =
        |items: usize| format!("'[' || replace(printf('%.*c', {items}, 'a'), 'a', '1,') || '1]'");
    for (query, limit) in [
        (
            "SELECT length(printf('%.*c', 100000000, 'a'))".to_owned(),
            "64 MiB",
        ),
        (
            "SELECT length(lines(printf('%.*c', 60000000, char(10))))".to_owned(),
            "64 MiB",
        ),
        (
            format!("SELECT {} AS \"x:json\"", list(7_000_000)),
            "3000000 values",
        ),
        (
            format!(
                "SELECT {} AS \"x:json\" FROM json_each('[1, 2, 3, 4]')",
                list(1_000_000)
            ),
            "3000000 values",
        ),
    ] {
        run(&query).fails(1, limit);
    }
    run("SELECT lines('a\"' || char(10, 10) || 'b') || lines('')")
        .prints("[\"a\\\"\",\"\",\"b\"][]");
}

/// A query of this many sums, each of which holds 60 MB until the last row.
fn query_that_holds(sums: usize) -> String {
    let sum = |index| {
        format!(
            "length(group_concat(printf('%.*c', {}, 'a'), ''))",
            1_000_000 + index
        )
    };
    let sums: Vec<String> = (0..sums).map(sum).collect();
    let rows = "WITH RECURSIVE k(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM k WHERE i < 60)";
    format!("{rows} SELECT {} FROM k", sums.join(" + "))
}

#[test]
fn a_query_has_a_limit_of_memory() {
    let scratch = Scratch::new();
    scratch.write("own.db", "");
    for mut tool in [json!({}), json!({"database": "own.db"})] {
        tool["returns"] = "value".into();
        tool["query"] = query_that_holds(2).into();
        capped(define(&scratch, tool.clone()), "run t").prints("120000060\n");
        tool["query"] = query_that_holds(30).into();
        capped(define(&scratch, tool), "run t").fails(1, "more memory than the limit of 384 MiB");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_query_that_is_refused_has_taken_little_more_than_its_limit() {
    let scratch = Scratch::new();
    let peak = "awk '/^VmHWM/ { print $2 }' /proc/$PPID/status > peak";
    let tool = json!({"query": query_that_holds(30), "finally": [{"script": peak}]});
    capped(define(&scratch, tool), "run t").fails(1, "the limit of 384 MiB");
    let kilobytes: u64 = scratch.read("peak").trim().parse().unwrap();
    assert!(kilobytes < 512 * 1024, "the peak was {kilobytes} kB");
}

#[test]
fn a_greedy_query_takes_nothing_from_a_servers_other_work() {
    let scratch = Scratch::new();
    let add = "INSERT INTO notes (content) VALUES ('kept')";
    let greedy = format!(
        "INSERT INTO notes (content) VALUES ('lost'); {}",
        query_that_holds(30)
    );
    define(&scratch, json!({"query": greedy}));
    scratch.tool("add", &format!("query: {add}"));
    let served = Served::start(&scratch, &[]);
    let run = |tool: &str| {
        served
            .post(&format!("/api/tools/{tool}/run"), json!({}))
            .is(200)
    };
    let mut added = 0;
    std::thread::scope(|threads| {
        let greedy = threads.spawn(|| run("t"));
        loop {
            let is_last = greedy.is_finished();
            assert_eq!(run("add")["status"], "completed");
            added += 1;
            if is_last {
                break;
            }
        }
        assert!(
            greedy.join().unwrap()["error"]
                .to_string()
                .contains("384 MiB")
        );
    });
    let notes = scratch.json(&["note", "list"]);
    assert_eq!(
        column(notes.as_array().unwrap(), "content"),
        vec!["kept"; added]
    );
}

/// A tree whose nodes each fit one of `a` and `b`, or both, by `keyword`.
fn recursive(keyword: &str) -> Value {
    let node = |kind| json!({"required": ["k"], "properties": {"c": {"$ref": "#/$defs/n"}, "k": {"const": kind}}});
    json!({"properties": {"s": {"$ref": "#/$defs/n"}}, "$defs": {"n": {keyword: [node("a"), node("b")]}}})
}

fn deep_and_wrong() -> Value {
    json!({"s": (0..40).fold(json!({"k": "z"}), |inner, _| json!({"c": inner, "k": "a"}))})
}

#[test]
fn a_value_with_endless_schema_errors_gets_the_first_of_them() {
    let scratch = Scratch::new();
    let strings = json!({"type": "array", "items": {"type": "string"}});
    let numbers = json!({"s": vec![1; 1_900_000]});
    let doubling: Value = (0..40)
        .map(|level| {
            (
                level.to_string(),
                json!({"allOf": vec![json!({"$ref": format!("#/$defs/{}", level + 1)}); 2]}),
            )
        })
        .chain([("40".to_owned(), json!({"type": "string"}))])
        .collect();
    for (schema, value, message) in [
        (
            recursive("oneOf"),
            deep_and_wrong(),
            "`s`: the value is not valid under any of the schemas",
        ),
        (
            recursive("anyOf"),
            deep_and_wrong(),
            "`s`: the value is not valid under any of the schemas",
        ),
        (recursive("allOf"), deep_and_wrong(), "was expected"),
        (
            json!({"properties": {"s": strings}}),
            numbers.clone(),
            "`s.9`: 1 is not of type \"string\"\n",
        ),
        (
            json!({"properties": {"s": {"anyOf": [strings, {"type": "null"}]}}}),
            numbers,
            "`s`: the value is not",
        ),
        (
            json!({"properties": {"s": {"$ref": "#/$defs/0"}}, "$defs": doubling}),
            json!({"s": 1}),
            "`s`: 1 is not of type",
        ),
    ] {
        scratch.write("value.json", value.to_string());
        define(
            &scratch,
            json!({"command": ["true"], "input_schema": schema}),
        );
        capped(&scratch, "run t --input value.json").fails(2, message);
        define(
            &scratch,
            json!({"command": ["cat", "value.json"], "output": "json", "output_schema": schema}),
        );
        capped(&scratch, "run t").fails(1, message);
    }
}

#[test]
fn a_schema_has_a_limit_of_references() {
    let scratch = Scratch::new();
    for (length, message) in [(1999, "is not of type"), (20_000, "limit of 2000")] {
        let link = |index: usize| json!({"$ref": format!("#/$defs/{index}")});
        let mut chain: Value = (0..length)
            .map(|index| (index.to_string(), link(index + 1)))
            .collect();
        chain[length.to_string()] = json!({"type": "string"});
        define(
            &scratch,
            json!({"command": ["true"], "input_schema": {"properties": {"s": link(0)}, "$defs": chain}}),
        );
        capped(&scratch, "run t --s 1").fails(2, message);
    }
}

#[test]
fn a_server_refuses_such_a_value_and_goes_on() {
    let scratch = Scratch::new();
    define(
        &scratch,
        json!({"command": ["true"], "input_schema": recursive("oneOf")}),
    );
    let served = Served::start(&scratch, &[]);
    for (input, status) in [(deep_and_wrong(), 422), (json!({"s": {"k": "a"}}), 200)] {
        assert_eq!(served.post("/api/tools/t/run", input).status, status);
    }
}
