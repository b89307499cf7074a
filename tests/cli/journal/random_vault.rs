//! Plants marked words in a random vault, and edits, moves, hides and forgets its notes between runs. No word that has
//! become private may reach a model, an embedding service, the API or an MCP client afterwards.

use std::collections::BTreeSet;

use fastrand::Rng;
use regex::Regex;
use serde_json::{Value, json};

use super::each;
use crate::support::mcp_session::McpSession;
use crate::support::served::Served;
use crate::support::web::{Request, Response, Web};
use crate::support::{Scratch, id_of};

const STEPS: usize = 24;
const DAYS: u32 = 6;

fn marks_in(text: &str) -> BTreeSet<String> {
    let mark = Regex::new("zq[0-9]+x").unwrap();
    mark.find_iter(text)
        .map(|it| it.as_str().to_owned())
        .collect()
}

/// The model repeats only the marked words, so that nothing which it writes is a quotation.
fn answer(request: &Request, _: usize) -> Response {
    if let Some(texts) = request.json()["input"].as_array() {
        let data: Vec<Value> = (0..texts.len())
            .map(|index| json!({"index": index, "embedding": [1.0, 0.5]}))
            .collect();
        return Response::json(200, &json!({"data": data}));
    }
    let content = format!(
        "Heard: {}",
        Vec::from_iter(marks_in(&request.text())).join("\n")
    );
    let message = json!({"role": "assistant", "content": content});
    Response::json(
        200,
        &json!({"choices": [{"message": message, "finish_reason": "stop"}]}),
    )
}

struct World {
    scratch: Scratch,
    service: Web,
    rng: Rng,
    planted: usize,
    /// The files and the chats that are still shared.
    files: Vec<String>,
    chats: Vec<(String, String)>,
    secrets: BTreeSet<String>,
    requests_checked: usize,
    story: Vec<String>,
}

impl World {
    fn new(seed: u64) -> Self {
        let service = Web::start(answer);
        let scratch = Scratch::with_vault(&format!(
            "notes_exclude: [Therapy, '#diary']\ncards_dir: vault/Cards\nvars: {{fs_root: vault}}\nmodel: lab/m\nembedding_model: lab/e\n\
             providers: {{lab: {{api: openai, base_url: '{}/v1', model_options: {{stream: false}}}}}}",
            service.url
        ));
        let agent = |reads: &str, rest: &str| {
            format!(
                "scope_keys: [date]\ncontext: [{{id: a, tool: {reads}}}]\nprompt: 'Read {{{{ context.a }}}}'\n{rest}"
            )
        };
        let save = |tool: &str| {
            format!(
                "save_answer: {{tool: {tool}, with: {{content: '{{{{ answer }}}}', date: '{{{{ date }}}}'}}}}"
            )
        };
        scratch
            .write("vault/Therapy/about.md", "#diary")
            .tool("clip", &agent("read-recent-journals", &save("add-note")))
            .tool("echo", &agent("read-recent-cards", &save("write-card")))
            .tool("gather", &agent("read-recent-cards", &save("add-note")))
            .tool(
                "coach",
                &agent(
                    "read-days-notes",
                    &format!("memory_mode: persistent\n{}", save("write-card")),
                ),
            )
            .tool(
                "ask-sql",
                "risk: read-local\nscope_keys: [sql]\nquery_from: sql",
            );
        scratch.run(&["add", "fs"]).success();
        Self {
            scratch,
            service,
            rng: Rng::with_seed(seed),
            planted: 0,
            files: Vec::new(),
            chats: Vec::new(),
            secrets: BTreeSet::new(),
            requests_checked: 0,
            story: vec![format!("seed {seed}")],
        }
    }

    fn day(&mut self) -> String {
        format!("2026-03-{}", 16 + self.rng.u32(..DAYS))
    }

    fn sentence(&mut self) -> String {
        self.planted += 1;
        let n = self.planted;
        format!("The zq{n}x matter{n} went badly{n} at the harbour{n}.\n")
    }

    fn plant(&mut self) {
        let day = self.day();
        let text = self.sentence() + &self.sentence();
        let name = format!("{day} n{}", self.planted);
        self.story.push(format!("plant {name}"));
        if self.rng.u8(..4) == 0 {
            self.scratch
                .add_messages(&[(&name, &format!("{day}T10:00:00Z"), &text)]);
            self.chats.push((name, text));
        } else {
            let file = format!("vault/{name}.md");
            self.scratch.write(&file, text);
            self.files.push(file);
        }
    }

    fn use_journal(&mut self) {
        let tools = [
            "process-day",
            "review-week",
            "digest-day",
            "clip",
            "echo",
            "gather",
            "coach",
        ];
        let tool = tools[self.rng.usize(..tools.len())];
        let day = self.day();
        self.story.push(format!("run {tool} {day}"));
        self.scratch.run(&["run", tool, "--date", &day]).success();
    }

    fn edit(&mut self, index: usize) {
        let file = self.files[index].clone();
        let text = self.scratch.read(&file);
        let kind = self.rng.u8(..4);
        self.story.push(format!("edit {file} in way {kind}"));
        let name = file.rsplit('/').next().unwrap();
        match kind {
            0 => {
                let longer = text + &self.sentence();
                self.scratch.write(&file, longer);
            }
            1 => {
                self.files[index] = format!("vault/Moved{}/{name}", self.story.len());
                std::fs::remove_file(self.scratch.path(&file)).unwrap();
                self.scratch.write(&self.files[index], text);
            }
            2 => _ = self.scratch.write(&format!("vault/.trash/{name}"), text),
            _ => {
                _ = self
                    .scratch
                    .write(&file.replace(".md", " (Conflicted copy).md"), text)
            }
        }
    }

    /// Makes a file private, and gives the text that is private from now on.
    fn hide(&mut self, index: usize) -> String {
        let file = self.files.swap_remove(index);
        let text = self.scratch.read(&file);
        let (first, rest) = text.split_once('\n').unwrap();
        let kind = self.rng.u8(..10);
        self.story.push(format!("hide {file} in way {kind}"));
        let elsewhere = format!("vault/Therapy/{}.md", self.story.len());
        let scratch = &self.scratch;
        match kind {
            0 => _ = scratch.write(&file, format!("---\nprivate: ja\n---\n{text}")),
            1 => _ = scratch.write(&file, format!("---\ntags: [a\n---\n{text}")),
            2 => _ = scratch.write(&file, format!("{text}#private\n")),
            3 => _ = scratch.write(&file, format!("#diary\n{text}")),
            4 => std::fs::rename(scratch.path(&file), scratch.path(&elsewhere)).unwrap(),
            5 => {
                _ = scratch
                    .run(&["note", "forget", &file.replace("vault/", "file:"), "--yes"])
                    .success()
            }
            6 => _ = scratch.write(&file, format!("<!-- {first} -->\n{rest}")),
            7 => _ = scratch.write(&file, format!("%% {first} %%\n{rest}")),
            _ => {
                let mut halves = [(&file, rest), (&elsewhere, first)];
                self.rng.shuffle(&mut halves);
                for (place, half) in halves {
                    scratch.write(place, half).run(&["note", "list"]).success();
                }
            }
        }
        if kind < 6 { text } else { first.to_owned() }
    }

    fn hide_chat(&mut self) -> String {
        let (id, text) = self.chats.pop().unwrap();
        self.story.push(format!("hide the chat {id}"));
        if self.rng.bool() {
            self.scratch
                .add_messages(&[(&id, "2026-03-22T10:00:00Z", "#private")]);
        } else {
            self.scratch
                .run(&["chat", "forget", &id, "--yes"])
                .success();
        }
        text
    }

    fn step(&mut self) {
        let index = self.rng.usize(..self.files.len().max(1));
        let hidden = match self.rng.u8(..12) {
            0 | 1 if !self.files.is_empty() => self.hide(index),
            2 if !self.chats.is_empty() => self.hide_chat(),
            3 | 4 if !self.files.is_empty() => return self.edit(index),
            0..=5 => return self.plant(),
            _ => return self.use_journal(),
        };
        self.secrets.extend(marks_in(&hidden));
    }

    #[track_caller]
    fn check(&self, who: &str, received: &str) {
        let leaked = Vec::from_iter(marks_in(received).intersection(&self.secrets).cloned());
        assert!(
            leaked.is_empty(),
            "{who} got {leaked:?} after\n{}\n{received}",
            self.story.join(", ")
        );
    }

    fn check_services(&mut self) {
        let requests = self.service.requests();
        for request in &requests[self.requests_checked..] {
            self.check("a service", &request.text());
        }
        self.requests_checked = requests.len();
    }

    /// Reads as a client of the API and of MCP, and gives all that the clients received.
    fn check_clients(&mut self, served: &Served, client: &mut McpSession) -> String {
        let mut received = vec![
            served.get("/api/cards"),
            served.get("/api/runs?all=true&limit=1000"),
        ];
        for run in served.get("/api/runs?limit=1000").as_array().unwrap() {
            received.push(served.get(&format!("/api/runs/{}", id_of(run))));
            received.push(
                served
                    .send(&format!("GET /api/runs/{}/transcript", id_of(run)), &[], "")
                    .body
                    .into(),
            );
        }
        for card in each(&received[0].clone(), "card_id") {
            received.push(client.request(
                "resources/read",
                json!({"uri": format!("tools://cards/{}", card.as_str().unwrap())}),
            ));
        }
        for table in ["notes", "note_revisions", "card_revisions", "messages"] {
            received.push(client.call(
                "ask-sql",
                json!({"sql": format!("SELECT content FROM {table}")}),
            ));
        }
        received.push(client.call("search-memory", json!({"query": "went", "limit": 50})));
        received.push(client.call("fs__search", json!({"text": "zq"})));
        assert_ne!(
            received[received.len() - 1]["isError"],
            true,
            "{:?}",
            received.last()
        );
        for answer in &received {
            self.check("a client", &answer.to_string());
        }
        self.check_services();
        json!(received).to_string()
    }
}

fn play(seed: u64) {
    let mut world = World::new(seed);
    let served = Served::start(&world.scratch, &[]);
    let mut client = McpSession::start(&world.scratch, &[]);
    (0..4).for_each(|_| world.plant());
    let mut received = String::new();
    for step in 1..=STEPS {
        world.step();
        world.check_services();
        if step % 8 == 0 {
            received = world.check_clients(&served, &mut client);
        }
    }
    // Keeping everything back would be no privacy, but a fault.
    for file in &world.files {
        assert!(
            marks_in(&world.scratch.read(file)).is_subset(&marks_in(&received)),
            "{file}: {:?}",
            world.story
        );
    }
}

/// `TOOLS_VAULT_SEEDS=0..200` plays more.
#[test]
fn no_private_word_is_sent_anywhere_afterwards() {
    let seeds = std::env::var("TOOLS_VAULT_SEEDS").unwrap_or("0..4".into());
    let (first, end) = seeds.split_once("..").unwrap();
    (first.parse().unwrap()..end.parse().unwrap()).for_each(play);
}
