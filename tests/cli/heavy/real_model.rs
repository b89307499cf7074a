//! Real small models under llama.cpp and Ollama, streamed through every API. `tests/local-model/test` sets them up and runs these.
//!
//! The models are tiny, so the tests assert on the protocol and on what is stored, never on prose.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::fake_model::Api;
use crate::support::{Output, Running, Scratch, column, repository, wait_for};

/// The APIs that llama.cpp serves.
const SERVED: [Api; 3] = [Api::OpenAi, Api::Responses, Api::Anthropic];

fn folder() -> PathBuf {
    std::env::var_os("TOOLS_TEST_MODELS")
        .expect("run tests/local-model/test")
        .into()
}

fn threads() -> String {
    std::env::var("TOOLS_TEST_MODEL_THREADS")
        .unwrap_or_else(|_| std::thread::available_parallelism().unwrap().to_string())
}

fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .port()
}

struct Server {
    port: u16,
    process: Running,
}

impl Server {
    fn start(size: &str) -> Self {
        let folder = folder();
        let port = free_port();
        let mut command = Command::new(folder.join("llama.cpp/bin/llama-server"));
        command
            .env_clear()
            .arg("--model")
            .arg(folder.join(format!("{size}.gguf")));
        command
            .arg("--chat-template-file")
            .arg(repository().join("tests/local-model/chat-template.jinja"));
        command.args([
            "--host",
            "127.0.0.1",
            "--port",
            &port.to_string(),
            "--threads",
            &threads(),
        ]);
        command.args([
            "--jinja",
            "--ctx-size",
            "4096",
            "--parallel",
            "1",
            "--temp",
            "0",
            "--log-disable",
        ]);
        let process = Running::start(&mut command);
        wait_for("llama-server to load the model", || {
            is_healthy(port).filter(|healthy| *healthy)
        });
        Self { port, process }
    }

    /// Starts Ollama with a context of 2,048 tokens. Ollama keeps its copy of the model in `home`.
    fn start_ollama(home: &Scratch) -> Self {
        let folder = folder();
        let port = free_port();
        let ollama = |arguments: &[&str]| {
            let mut command = home.program(folder.join("ollama/bin/ollama"));
            command
                .args(arguments)
                .env("OLLAMA_HOST", format!("127.0.0.1:{port}"));
            command
                .env("OLLAMA_NO_CLOUD", "1")
                .env("OLLAMA_CONTEXT_LENGTH", "2048");
            command
        };
        let process = Running::start(&mut ollama(&["serve"]));
        wait_for("Ollama to listen", || {
            TcpStream::connect(("127.0.0.1", port)).ok()
        });
        let template =
            std::fs::read_to_string(repository().join("tests/local-model/ollama-template"))
                .unwrap();
        let weights = folder.join("360M.gguf");
        let threads = threads();
        let settings = format!("PARAMETER temperature 0\nPARAMETER num_thread {threads}");
        home.write(
            "Modelfile",
            format!(
                "FROM {}\n{settings}\nTEMPLATE \"\"\"{template}\"\"\"",
                weights.display()
            ),
        );
        Output::of(&mut ollama(&["create", "smollm2", "-f", "Modelfile"])).success();
        Self { port, process }
    }

    /// A new workspace that has chosen this server.
    fn workspace(&self, api: Api) -> Scratch {
        let scratch = Scratch::with_builtins();
        let url = api.base_url(self.port);
        scratch
            .run(&[
                "model",
                "use",
                "local/smollm2",
                "--base-url",
                &url,
                "--api",
                api.name(),
            ])
            .success();
        scratch
    }
}

/// Ollama has to be asked to stop, or it leaves behind the process that holds the model.
impl Drop for Server {
    fn drop(&mut self) {
        self.process.signal(nix::sys::signal::Signal::SIGTERM);
        drop(self.process.child().wait());
    }
}

fn is_healthy(port: u16) -> Option<bool> {
    let mut stream = TcpStream::connect(("127.0.0.1", port)).ok()?;
    stream.write_all(b"GET /health HTTP/1.0\r\n\r\n").ok()?;
    let mut status_line = [0; 12];
    stream.read_exact(&mut status_line).ok()?;
    Some(status_line.ends_with(b"200"))
}

/// Prints the latest conversation of `tool` for whoever runs the test, and checks that it completed.
fn completed_conversation(scratch: &Scratch, tool: &str) -> Vec<Value> {
    println!("{}", scratch.run(&["transcript", tool]).success().stdout);
    let transcript = scratch.json(&["transcript", tool]);
    assert_eq!(transcript["status"], "completed");
    assert!(
        transcript["input_tokens"].as_u64() > Some(0)
            && transcript["output_tokens"].as_u64() > Some(0)
    );
    transcript["messages"].as_array().unwrap().clone()
}

#[test]
#[ignore = "needs a local model: run tests/local-model/test"]
fn an_agent_passes_one_tools_result_to_another() {
    let server = Server::start("360M");
    SERVED
        .into_iter()
        .for_each(|api| check_agent(&server.workspace(api)));
}

fn check_agent(scratch: &Scratch) {
    scratch.tool(
        "find-locker",
        "
            description: Find the number of a person's locker.
            scope_keys: [person]
            query: SELECT :person || ' has locker number 42. Now call open-locker.'
            returns: value
            ",
    );
    scratch.tool(
        "open-locker",
        "
            description: Open a locker and say what is inside.
            input_schema: {type: object, properties: {number: {type: integer}}, required: [number]}
            command: [echo, -n, a red scarf]
            ",
    );
    scratch.tool("fetch", "prompt: Find the locker of Ada, then open that locker.\ncan_call: [find-locker, open-locker]\nmax_tokens: 200");
    let run = scratch.run(&["run", "--json", "fetch"]).json();
    let messages = completed_conversation(scratch, "fetch");
    assert_eq!(
        column(&messages, "role"),
        [
            "user",
            "assistant",
            "tool",
            "assistant",
            "tool",
            "assistant"
        ]
    );
    let calls = run["children"].as_array().unwrap();
    assert_eq!(column(calls, "status"), ["completed", "completed"]);
    assert_eq!(
        column(calls, "scope"),
        [json!({"person": "Ada"}), json!({"number": 42})]
    );

    scratch.tool("flood", "transform_prompt: \"{{ 'a b ' * 5000 }}\"");
    scratch
        .run(&["run", "flood"])
        .fails(1, "the context of local/smollm2 is full");
    scratch.tool(
        "curt",
        "transform_prompt: Tell a long story.\nmax_tokens: 3",
    );
    scratch.run(&["run", "curt"]).fails(1, "was cut off");
}

#[test]
#[ignore = "needs a local model: run tests/local-model/test"]
fn ollama_serves_an_agent_and_cuts_no_prompt_unnoticed() {
    let home = Scratch::new();
    let server = Server::start_ollama(&home);
    let own = server.workspace(Api::Ollama);
    let compatible = server.workspace(Api::OpenAi);
    check_agent(&own);
    let long = "transform_prompt: \"{{ 'a b ' * 1100 }}\"\nmax_tokens: 1";
    own.tool("long", long)
        .run(&["run", "long"])
        .fails(1, "is full")
        .stderr_has("num_ctx");
    own.tool("long", &format!("{long}\nmodel_options: {{num_ctx: 4096}}"));
    assert!(own.run(&["run", "--json", "long"]).json()["input_tokens"].as_u64() > Some(2200));
    compatible
        .tool("long", long)
        .run(&["run", "long"])
        .fails(1, "Ollama cut the prompt");
}

#[test]
#[ignore = "needs a local model: run tests/local-model/test"]
fn a_transcript_fires_process_note() {
    let server = Server::start("360M");
    for api in SERVED {
        let scratch = server.workspace(api);
        let raw = "um so I I planted the uh beans today and you know the soil was um still cold";
        let id = scratch.json(&["note", "add", "--transcript", raw])["entry_id"]
            .as_str()
            .unwrap()
            .to_owned();
        let messages = completed_conversation(&scratch, "process-note");
        assert_eq!(
            scratch.json(&["history", "process-note"])[0]["trigger_name"],
            "on-transcription"
        );
        let note = &scratch.json(&["run", "read-this-note", "--entry-id", &id])["output"];
        assert_eq!(
            note["content"],
            messages.last().unwrap()["content"].as_str().unwrap().trim()
        );
        assert_eq!(note["raw_transcription"], raw);
    }
}

/// The smaller model rambles here until it is cut off.
#[test]
#[ignore = "needs a local model: run tests/local-model/test"]
fn process_day_writes_a_card() {
    let server = Server::start("1.7B");
    for api in SERVED {
        let scratch = server.workspace(api);
        for note in [
            "Fixed the garden gate with Sam. The hinge still squeaks.",
            "Decided to move the launch to April.",
        ] {
            scratch
                .run(&["note", "add", note, "--date", "yesterday"])
                .success();
        }
        let run = scratch.run(&["run", "--json", "process-day"]).json();
        completed_conversation(&scratch, "process-day");
        let cards = scratch.json(&["card", "list"]);
        assert_eq!(
            column(cards.as_array().unwrap(), "card_id"),
            ["process-day:reflection:2026-03-24"]
        );
        assert_eq!(
            (&run["card_id"], &run["output"]),
            (&cards[0]["card_id"], &cards[0]["content"])
        );
    }
}
