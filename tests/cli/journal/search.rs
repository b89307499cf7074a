//! `search-memory` by words and by meaning, and `read-chat`.

use serde_json::{Value, json};

use super::each;
use crate::support::Scratch;
use crate::support::web::{Request, Response, Web};

fn with_notes(settings: &str, notes: &[(&str, &str)]) -> Scratch {
    let scratch = Scratch::with_vault(settings);
    for (name, text) in notes {
        scratch.write(&format!("vault/{name}.md"), text);
    }
    scratch
}

#[test]
fn a_question_finds_its_subject_and_its_days() {
    let scratch = with_notes(
        "",
        &[
            (
                "2025-02-10",
                "What did I do? I did what I do. Planned a hike for June.",
            ),
            ("2025-06-14", "A long hike over the ridge. #outdoors/hills"),
            ("2025-06-20", "Bought a kettle."),
            ("2025-08-01", "Lunch with June."),
        ],
    );
    let days = |query, flags: &[&str]| each(&scratch.search(query, flags), "date");
    assert_eq!(
        days("what did I do in June?", &[]),
        ["2025-06-20", "2025-06-14"]
    );
    assert_eq!(days("Where did I hike in June 2025?", &[])[0], "2025-06-14");
    assert_eq!(days("lunch with June", &[])[0], "2025-08-01");
    assert_eq!(
        days("When did I buy the thing for tea?", &[]),
        ["2025-06-20"]
    );
    assert_eq!(days("hiking", &["--from", "2025-03-01"]), ["2025-06-14"]);
    assert_eq!(
        days("hiking", &["--to", "2025-03-01", "--date", "2025-12-01"]),
        ["2025-02-10"]
    );
    assert_eq!(days("hiking", &["--tag", "Outdoors"]), ["2025-06-14"]);
    assert_eq!(days("ettl", &[]), ["2025-06-20"]);
    scratch.write("vault/2025-06-20.md", "Sold a teapot.");
    assert_eq!(
        [days("kettle", &[]).len(), days("teapot", &[]).len()],
        [0, 1]
    );
}

#[test]
fn chinese_and_japanese_words_are_found_within_sentences() {
    let scratch = with_notes(
        "",
        &[
            ("2026-03-02", "早上去公园散步然后买了咖啡"),
            ("2026-03-03", "购物: 咖啡, 牛奶"),
            ("2026-03-04", "東京でラーメンを食べた"),
        ],
    );
    let days = |query| each(&scratch.search(query, &[]), "date");
    assert_eq!(days("公园 散步"), ["2026-03-02"]);
    assert_eq!(days("咖啡").len(), 2);
    assert_eq!(days("我什么时候买了牛奶和咖啡？").len(), 2);
    assert_eq!(days("ラーメンはどこ"), ["2026-03-04"]);
}

#[test]
fn a_hit_says_where_in_its_chat_to_read_on() {
    let scratch = Scratch::with_builtins();
    let times: Vec<String> = (0..60)
        .map(|minute| format!("2026-03-24T18:{minute:02}:00Z"))
        .collect();
    let text = |minute| match minute {
        50 => "Which gudgeon should I buy?",
        51 => "The galvanised one.",
        _ => "chatter",
    };
    scratch.add_messages(
        &times
            .iter()
            .enumerate()
            .map(|(minute, time)| ("s", time.as_str(), text(minute)))
            .collect::<Vec<_>>(),
    );
    assert_eq!(each(&scratch.search("gudgeon", &[]), "position"), [51]);
    let chat = scratch.output_of(
        "read-chat",
        &["--session-id", "s", "--position", "51", "--limit", "5"],
    );
    assert_eq!(each(&chat["messages"], "position"), [49, 50, 51, 52, 53]);
    assert_eq!(
        (&chat["messages"][3]["content"], &chat["message_count"]),
        (&json!("The galvanised one."), &json!(60))
    );
    scratch
        .run(&["run", "read-chat", "--session-id", "nope"])
        .fails(1, "there is no chat nope");
}

/// An encoder that knows two subjects.
fn encode(request: &Request, _: usize) -> Response {
    let vector = |text: &Value| {
        let has = |words: [&str; 2]| {
            u8::from(
                words
                    .iter()
                    .any(|word| text.as_str().unwrap().contains(word)),
            )
        };
        json!([has(["puppy", "dog"]), has(["violin", "music"]), 0.1])
    };
    let texts = request.json()["input"].as_array().unwrap().clone();
    let data = texts
        .iter()
        .enumerate()
        .rev()
        .map(|(index, text)| json!({"index": index, "embedding": vector(text)}));
    Response::json(
        200,
        &json!({"data": data.collect::<Vec<_>>(), "usage": {"prompt_tokens": 1_000_000}}),
    )
}

fn choosing(web: &Web, id: &str) -> String {
    format!(
        "embedding_model: own/{id}\nproviders: {{own: {{base_url: '{}/v1'}}}}\n",
        web.url
    )
}

#[test]
fn meaning_finds_what_words_cannot_and_each_passage_is_embedded_once() {
    let web = Web::start(encode);
    let scratch = with_notes(
        &choosing(&web, "a"),
        &[
            ("2026-03-01", "Our puppy came home. %% zebra %%"),
            ("2026-03-02", "A violin lesson."),
            ("2026-03-03", "---\nprivate: true\n---\nzebra"),
        ],
    );
    scratch.add_messages(&[("s", "2026-03-04T10:00:00Z", "Hello.")]);
    let sent = || {
        web.requests()
            .iter()
            .map(|request| request.text())
            .collect::<String>()
    };
    assert_eq!(scratch.search("dog", &[])[0]["date"], "2026-03-01");
    scratch.add_messages(&[("s", "2026-03-04T10:01:00Z", "Goodbye.")]);
    assert_eq!(
        scratch.search("music", &[])[0]["snippet"],
        "A violin lesson."
    );
    assert_eq!(
        scratch.search("the lesson with the dog", &[])[0]["date"],
        "2026-03-02"
    );
    assert_eq!(
        ["puppy", "Hello", "Goodbye", "zebra"].map(|word| sent().matches(word).count()),
        [1, 1, 1, 0]
    );
    scratch.write(
        "tools.yaml",
        format!("notes_dir: vault\n{}", choosing(&web, "b")),
    );
    assert_eq!(scratch.json(&["note", "index"])["passages_embedded"], 4);
    assert_eq!(scratch.json(&["note", "index"])["passages_embedded"], 0);
}

#[test]
fn words_still_answer_when_the_service_does_not() {
    for response in [
        Response::new(404, "no such model"),
        Response::new(200, "<html>"),
    ] {
        let web = Web::always(response);
        let scratch = with_notes(
            &choosing(&web, "a"),
            &[("2026-03-01", "Our puppy came home.")],
        );
        let run = scratch
            .run(&["run", "search-memory", "--query", "puppy"])
            .success();
        run.stdout_has("2026-03-01")
            .stderr_has("searched by words alone");
        scratch.run(&["note", "index"]).fails(1, "own/a");
    }
}

#[test]
fn embedding_is_paid_for_out_of_the_budget() {
    let web = Web::start(encode);
    let settings =
        choosing(&web, "a") + "prices: {own/a: {input: 1, output: 0}}\nbudget: {month: 3}\n";
    let scratch = with_notes(&settings, &[("2026-03-01", "Our puppy came home.")]);
    assert_eq!(
        scratch.json(&["run", "search-memory", "--query", "dog"])["cost"],
        2.0
    );
    scratch.run(&["note", "index"]).success();
    let beyond = scratch
        .run(&["run", "search-memory", "--query", "puppy"])
        .success();
    beyond
        .stdout_has("2026-03-01")
        .stderr_has("3.00 of 3.00 spent");
    scratch.run(&["note", "index"]).fails(3, "budget");
    assert_eq!(web.requests().len(), 3);
}

#[test]
fn showing_a_prompt_embeds_nothing() {
    let web = Web::start(encode);
    let scratch = with_notes(
        &choosing(&web, "a"),
        &[("2026-03-01", "Our puppy came home.")],
    );
    let context = "context: [{id: hits, tool: search-memory, with: {query: puppy}}]";
    scratch.tool(
        "ask",
        &format!("prompt: '{{{{ context.hits }}}}'\n{context}"),
    );
    scratch
        .run(&["run", "ask", "--show-prompt"])
        .stdout_has("came home")
        .stderr_has("by words alone");
    assert!(web.requests().is_empty());
}
