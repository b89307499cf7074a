//! Requests that upload files or save their response to one.

use serde_json::json;

use super::calling;
use crate::support::web::{Response, Web};

const UPLOAD: &str = "files: {file: '{{ a }}'}\nform: {note: '{{ b }}'}\n";
const DOWNLOAD: &str = "save_to: '{{ a }}'\n";

fn every_byte() -> Vec<u8> {
    (0..=255).cycle().take(300_000).collect()
}

#[test]
fn a_file_is_uploaded_byte_for_byte_with_its_name_and_type() {
    let web = Web::always(Response::new(200, "ok"));
    let scratch = calling(&web, UPLOAD);
    scratch.write("in/my \"pic\".png", every_byte());
    scratch
        .run(&[
            "run",
            "call",
            "--a",
            "in/my \"pic\".png",
            "--b",
            "two\nlines",
        ])
        .prints("ok");
    let request = web.last();
    let text = web.last().text();
    assert!(request.headers["content-type"].starts_with("multipart/form-data; boundary="));
    assert!(
        text.contains("name=\"note\"\r\n\r\ntwo\nlines\r\n")
            && text.contains("Content-Type: image/png")
    );
    assert!(
        text.contains(r#"filename="my \"pic\".png""#)
            || text.contains("filename=\"my %22pic%22.png\"")
    );
    assert!(memchr::memmem::find(&request.body, &every_byte()).is_some());
    scratch
        .run(&["run", "call", "--a", "absent"])
        .fails(1, "cannot read");
    scratch
        .run(&["run", "call", "--a", "in"])
        .fails(1, "is not a regular file");
}

#[test]
fn a_download_arrives_whole_or_leaves_the_old_file() {
    let web = Web::start(|_, earlier| match earlier {
        0 => Response::new(200, every_byte()).header("Content-Type", "image/png"),
        1 => Response::new(200, "half").header("Content-Length", 8),
        2 => Response::new(500, "oops"),
        _ => Response::new(200, vec![0; 400_000]),
    });
    let scratch = calling(&web, &format!("{DOWNLOAD}max_bytes: 300_000"));
    let output = scratch.json(&["run", "call", "--a", "out/pic.png"])["output"].take();
    assert_eq!(
        output,
        json!({"path": scratch.path("out/pic.png"), "bytes": 300_000, "content_type": "image/png"})
    );
    for _ in 1..=3 {
        scratch.run(&["run", "call", "--a", "out/pic.png"]).exits(1);
        assert_eq!(
            std::fs::read(scratch.path("out/pic.png")).unwrap(),
            every_byte()
        );
        assert_eq!(scratch.path("out").read_dir().unwrap().count(), 1);
    }
}

#[test]
fn secrets_and_state_are_neither_sent_nor_replaced_by_any_name() {
    let web = Web::always(Response::new(200, "x"));
    for fields in [UPLOAD, DOWNLOAD] {
        let scratch = calling(&web, fields);
        scratch
            .shell("ln -s .env soft && ln .env hard && ln -s .tools state")
            .success();
        for path in [
            ".env",
            "tools.d/../.env",
            "soft",
            "hard",
            ".tools/graph.db",
            "state/journal.db",
        ] {
            scratch
                .run(&["run", "call", "--a", path])
                .fails(3, "a request may not touch");
        }
    }
    for path in ["tools.yaml", "tools.d/new.yaml"] {
        calling(&web, DOWNLOAD)
            .run(&["run", "call", "--a", path])
            .fails(3, "may not become a definition");
    }
    assert!(web.requests().is_empty());
}

#[test]
#[cfg(target_os = "linux")]
fn a_sandbox_decides_the_network_and_the_paths() {
    let web = Web::always(Response::new(200, "x"));
    calling(&web, "trust_level: sandboxed")
        .run(&["run", "call"])
        .fails(3, "does not allow the network");
    for fields in [UPLOAD, DOWNLOAD] {
        let scratch = calling(
            &web,
            &format!("{fields}trust_level: sandboxed\nsandbox: {{network: true, write: [open]}}"),
        );
        scratch
            .write("open/a", "a")
            .write("closed", "b")
            .shell("ln -s ../closed open/link")
            .success();
        let run =
            |path: &str| scratch.run(&["run", "call", "--a", scratch.path(path).to_str().unwrap()]);
        let before = web.requests().len();
        run("closed").fails(3, "the sandbox does not allow");
        run("open/link").fails(3, "the sandbox does not allow");
        assert_eq!(web.requests().len(), before);
        run("open/a").success();
    }
    let scratch = calling(
        &web,
        &format!("{DOWNLOAD}trust_level: sandboxed\nsandbox: {{network: true}}"),
    );
    scratch.run(&["run", "call", "--a", "got"]).success();
    assert_eq!(scratch.read(".tools/sandbox/call/got"), "x");
}

#[test]
fn a_line_break_in_a_files_name_stays_out_of_the_header() {
    let web = Web::always(Response::new(200, "ok"));
    let scratch = calling(&web, UPLOAD);
    scratch
        .write("é\r\nX: 1", "data")
        .run(&["run", "call", "--a", "é\r\nX: 1"])
        .prints("ok");
    assert!(web.last().text().contains("filename=\"é%0D%0AX: 1\""));
}

#[test]
fn a_response_that_is_compressed_unasked_is_read_within_the_limit() {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    std::io::Write::write_all(&mut packer, &[b'a'; 5000]).unwrap();
    let web = Web::always(
        Response::new(200, packer.finish().unwrap()).header("Content-Encoding", "gzip"),
    );
    calling(&web, "")
        .run(&["run", "call"])
        .prints(&"a".repeat(5000));
    assert_eq!(web.last().header("accept-encoding"), Some("identity"));
    calling(&web, "max_bytes: 4000")
        .run(&["run", "call"])
        .fails(1, "larger than the limit of 4000 bytes");
}
