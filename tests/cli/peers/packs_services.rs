//! The packs that talk to a service, each against one on loopback: web, embeddings, audio and notify.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use serde_json::{Value, json};

use crate::support::fake_model::{Api, FakeModel, Say};
use crate::support::web::{Response, Web};
use crate::support::{Output, Scratch, wait_for};

#[test]
#[ignore = "needs .ci/setup/packs.sh"]
fn a_page_is_fetched_as_it_is_or_as_text_and_its_frames_are_not() {
    let page = "<style>p{}</style><h1>Beans</h1><p>Plant <a href='/how'>them</a>.<iframe src='tools.yaml'></iframe>";
    let web = Web::always(Response::new(200, page).header("Content-Type", "text/html"));
    let scratch = Scratch::with_pack("web", "");
    let url = format!("{}/a?b=c", web.url);
    scratch.call("web.fetch", json!({"url": url})).prints(page);
    assert_eq!(
        scratch
            .call("web.extract", json!({"url": url}))
            .success()
            .stdout
            .trim(),
        "Beans\n\nPlant them."
    );
    scratch
        .call("web.extract", json!({"url": url, "links": true}))
        .success()
        .stdout_has("[them](/how)");
}

#[test]
#[ignore = "needs .ci/setup/packs.sh"]
fn embeddings_come_in_order_and_rank_texts() {
    let web = Web::start(|request, _| {
        let texts = request.json()["input"].as_array().unwrap().clone();
        let vector =
            |text: &Value| ['a', 'b'].map(|letter| text.as_str().unwrap().matches(letter).count());
        let data = texts
            .iter()
            .enumerate()
            .rev()
            .map(|(index, text)| json!({"index": index, "embedding": vector(text)}));
        Response::json(200, &json!({"data": Value::from_iter(data)}))
    });
    let scratch = Scratch::with_pack(
        "embeddings",
        &format!("embeddings_url: '{}/v1', embeddings_model: tiny", web.url),
    );
    assert_eq!(
        scratch
            .call("embeddings.encode", json!({"texts": ["aa", "b"]}))
            .success()
            .json(),
        json!([[2, 0], [0, 1]])
    );
    assert_eq!(
        (&*web.last().target, &web.last().json()["model"]),
        ("/v1/embeddings", &json!("tiny"))
    );
    let ranked = scratch.call(
        "embeddings.similarity",
        json!({"query": "a", "texts": ["b", "aaabbbb", "aa"]}),
    );
    let expected = json!([{"score": 1.0, "text": "aa"}, {"score": 0.6, "text": "aaabbbb"}, {"score": 0.0, "text": "b"}]);
    assert_eq!(ranked.success().json(), expected);
}

#[test]
#[ignore = "needs .ci/setup/packs.sh"]
fn a_spoken_recording_dropped_in_the_folder_becomes_a_cleaned_note() {
    let web = Web::always(Response::json(
        200,
        &json!({"text": " um plant the beans "}),
    ));
    let model = FakeModel::start(Api::OpenAi, [Say::text("Plant the beans.")]);
    let mut scratch = Scratch::with_builtins();
    // A file counts as finished by its age, which needs the real clock.
    scratch.set("TOOLS_NOW", "").settings(&format!(
        "{}vars: {{audio_url: '{}/v1'}}",
        model.settings(),
        web.url
    ));
    scratch
        .shell(
            "tools disable nightly-reflection && tools add audio && mkdir recordings && tools tick",
        )
        .success();

    let speech = json!({"text": "--help plant the beans", "save_to": "recordings/memo.wav"});
    scratch
        .call("audio.speak", speech.clone())
        .prints("wrote recordings/memo.wav\n");
    scratch
        .call("audio.speak", speech)
        .fails(1, "exists already");
    let note = wait_for("the note", || {
        scratch.run(&["tick"]).success();
        scratch.json(&["note", "list"]).get(0).cloned()
    });
    assert_eq!(
        (&note["content"], &note["entry_type"]),
        (&json!("Plant the beans."), &json!("voice"))
    );
    assert!(model.last_request().mentions("um plant the beans"));
    let upload = web.last();
    let recording = std::fs::read(scratch.path("recordings/memo.wav")).unwrap();
    assert!(
        recording.starts_with(b"RIFF") && memchr::memmem::find(&upload.body, &recording).is_some()
    );
    assert_eq!(
        (&*upload.target, web.requests().len()),
        ("/v1/audio/transcriptions", 1)
    );
}

/// Takes one message, and gives every line that it was sent.
fn receive_mail(listener: &TcpListener) -> Vec<String> {
    let mut stream = &listener.accept().unwrap().0;
    let mut heard = Vec::new();
    let mut is_data = false;
    stream.write_all(b"220 test\r\n").unwrap();
    for line in BufReader::new(stream).lines().map_while(Result::ok) {
        let answer = match (is_data, line.to_uppercase().as_str()) {
            (true, ".") => "250 taken\r\n",
            (true, _) => "",
            (_, "DATA") => "354 go on\r\n",
            (_, "QUIT") => "221 bye\r\n",
            _ => "250 ok\r\n",
        };
        is_data = answer.is_empty() || answer.starts_with("354");
        stream.write_all(answer.as_bytes()).unwrap();
        heard.push(line);
    }
    heard
}

#[test]
#[ignore = "needs .ci/setup/packs.sh"]
fn mail_goes_to_the_one_address_whatever_its_title_says() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let vars = format!(
        "mail_server: 'smtp://{}', mail_to: me@example.com",
        listener.local_addr().unwrap()
    );
    let scratch = Scratch::with_pack("notify", &vars);
    let server = std::thread::spawn(move || receive_mail(&listener));
    let input = json!({"channels": ["mail"], "title": "Hi\nBcc: you@example.com", "message": "one\n.\ntwo é"});
    assert_eq!(
        scratch.call("notify.send", input).success().stdout,
        "sent by mail\n"
    );
    let heard = server.join().unwrap();
    assert_eq!(
        heard
            .iter()
            .filter(|line| line.to_uppercase().starts_with("RCPT"))
            .count(),
        1
    );
    for line in [
        "To: me@example.com",
        "Subject: Hi Bcc: you@example.com",
        "..",
        "two =C3=A9",
    ] {
        assert!(
            heard.iter().any(|heard| heard == line),
            "{line} in {heard:?}"
        );
    }
}

#[test]
#[ignore = "needs .ci/setup/packs.sh"]
fn a_desktop_notification_reaches_a_real_daemon() {
    let scratch = Scratch::with_pack("notify", "");
    let script = r#"
        dunst -print >shown & daemon=$!
        trap 'kill $daemon' EXIT
        until dbus-send --print-reply --dest=org.freedesktop.DBus / org.freedesktop.DBus.ListNames | grep -q Notifications; do sleep 0.05; done
        tools run notify.desktop --title=--help --message 'a <b> C:\new' || exit
        until grep -q body: shown; do sleep 0.05; done"#;
    Output::of(scratch.program("timeout").args([
        "60",
        "xvfb-run",
        "-a",
        "dbus-run-session",
        "bash",
        "-c",
        script,
    ]))
    .success();
    let shown = scratch.read("shown");
    assert!(
        shown.contains("summary: '--help'") && shown.contains(r"body: 'a &lt;b&gt; C:\new'"),
        "{shown}"
    );
}
