//! The packs that work on local files: fs, code and docs.

use serde_json::json;

use crate::support::{Scratch, column};

#[test]
#[ignore = "needs .ci/setup/packs.sh"]
fn fs_tools_take_a_file_through_its_life_whatever_its_name() {
    let scratch = Scratch::with_pack("fs", "fs_root: ~/my files");
    let folder = scratch.home.join("my files");
    scratch
        .call("fs.list", json!({}))
        .fails(1, "which is not a folder");
    std::fs::create_dir(&folder).unwrap();
    let path = "-rf/$(touch x) é\n";
    scratch
        .call("fs.write", json!({"path": path, "content": "one\n"}))
        .success();
    scratch
        .call("fs.write", json!({"path": path, "content": "lost"}))
        .fails(1, "exists already");
    scratch
        .call(
            "fs.write",
            json!({"path": path, "content": "-Two*\n", "append": true}),
        )
        .success();
    scratch
        .call("fs.read", json!({"path": path}))
        .prints("one\n-Two*\n");
    scratch
        .call(
            "fs.read",
            json!({"path": path, "first_line": 2, "lines": 1}),
        )
        .prints("-Two*\n");
    let found = scratch
        .call("fs.search", json!({"text": "-two*"}))
        .success()
        .json();
    assert_eq!(found, json!([{"path": path, "line": 2, "text": "-Two*"}]));
    scratch
        .call("fs.replace", json!({"path": path, "content": "new"}))
        .success();

    std::fs::write(folder.join("wide.txt"), b"\xFF\xFEh\0i\0\r\0\n\0").unwrap();
    scratch
        .call("fs.read", json!({"path": "wide.txt"}))
        .prints("hi\n");
    scratch
        .call("fs.move", json!({"path": path, "to": "wide.txt"}))
        .fails(1, "exists already");
    scratch
        .call("fs.move", json!({"path": path, "to": "--b"}))
        .success();
    scratch
        .call("fs.move", json!({"path": "--b", "to": "a/"}))
        .prints("moved --b to a/--b\n");
    scratch
        .call("fs.write", json!({"path": "new/", "content": "x"}))
        .fails(1, "names a folder");
    assert_eq!(std::fs::read(folder.join("a/--b")).unwrap(), b"new");
    let listed = scratch.call("fs.list", json!({})).success().json();
    assert_eq!(
        column(listed.as_array().unwrap(), "path"),
        ["-rf", "a", "wide.txt"]
    );
    scratch
        .run(&["run", "fs.delete", "--path", "wide.txt"])
        .exits(4);
    scratch
        .call("fs.delete", json!({"path": "a"}))
        .fails(1, "not empty");
    scratch
        .call("fs.delete", json!({"path": "a", "recursive": true}))
        .success();
    assert!(!folder.join("a").exists() && folder.join("wide.txt").exists());
}

#[test]
#[ignore = "needs .ci/setup/packs.sh"]
fn fs_tools_stay_below_their_folder() {
    let scratch = Scratch::with_pack("fs", "fs_root: files");
    scratch
        .write("files/mine", "mine")
        .write("files-too/theirs", "theirs");
    scratch
        .shell("cd files; ln -s ../files-too out; ln -s ../files-too/new dangling; ln -s loop loop")
        .success();
    let absolute = scratch.path("files-too/theirs").display().to_string();
    for path in [
        "../files-too/theirs",
        &absolute,
        "out/theirs",
        "absent/../out/theirs",
        "loop/../out/theirs",
        "..",
    ] {
        for (tool, input) in [
            ("fs.read", json!({"path": path})),
            ("fs.list", json!({"path": path})),
            ("fs.search", json!({"path": path, "text": "theirs"})),
            (
                "fs.write",
                json!({"path": path, "content": "x", "append": true}),
            ),
            ("fs.replace", json!({"path": path, "content": "x"})),
            ("fs.move", json!({"path": path, "to": "got"})),
            (
                "fs.move",
                json!({"path": "mine", "to": format!("{path}/x")}),
            ),
            ("fs.delete", json!({"path": path, "recursive": true})),
        ] {
            scratch.call(tool, input).fails(
                1,
                if path.starts_with("loop") {
                    "fs.locate"
                } else {
                    "is outside the folder"
                },
            );
        }
    }
    scratch
        .call("fs.write", json!({"path": "dangling", "content": "x"}))
        .fails(1, "is outside the folder");
    scratch
        .call("fs.search", json!({"text": "theirs"}))
        .prints("[]\n");
    scratch
        .call("fs.delete", json!({"path": ".", "recursive": true}))
        .fails(1, "it is the folder itself");
    scratch
        .call("fs.delete", json!({"path": "out/", "recursive": true}))
        .success();
    assert!(!scratch.exists("files/out"));
    scratch
        .shell("grep -r . files-too")
        .prints("files-too/theirs:theirs\n");
}

#[test]
#[ignore = "needs .ci/setup/packs.sh"]
fn fs_tools_keep_off_secrets_state_and_definitions_inside_their_folder() {
    let scratch = Scratch::with_pack("fs", "");
    scratch
        .settings("state_dir: state\nvars: {fs_root: .}")
        .write(".env", "A=hunter2");
    scratch.shell("ln -s .env alias").success();
    for path in [".env", "alias", "state/graph.db"] {
        scratch
            .call("fs.read", json!({"path": path}))
            .fails(1, "is private");
    }
    scratch
        .call("fs.search", json!({"text": "hunter2"}))
        .prints("[]\n");
    scratch
        .call("fs.write", json!({"path": "tools.d/x.yaml", "content": ""}))
        .fails(1, "cannot be changed");
}

#[test]
#[ignore = "needs .ci/setup/packs.sh"]
#[cfg(target_os = "linux")]
fn code_runs_in_one_sandbox_that_keeps_its_files() {
    let scratch = Scratch::with_pack("code", "");
    let code = "import sys; open('kept', 'w').write(sys.stdin.read()); print('{{ é }}')";
    scratch
        .call("code.python", json!({"code": code, "stdin": "from python"}))
        .prints("{{ é }}\n");
    scratch
        .call("code.shell", json!({"code": "cat kept"}))
        .prints("from python");
    scratch
        .call("code.python", json!({"code": "-1 and print(2)"}))
        .prints("2\n");
    scratch
        .call("code.shell", json!({"code": "--version"}))
        .fails(1, "command not found");
    let settings = scratch.path("tools.yaml");
    scratch
        .call("code.shell", json!({"code": format!("cat {settings:?}")}))
        .fails(1, "Permission denied");
    scratch
        .call(
            "code.python",
            json!({"code": format!("open({settings:?})")}),
        )
        .fails(1, "PermissionError");
}

const PDF: &str = "%PDF-1.4
1 0 obj <</Type /Catalog /Pages 2 0 R>> endobj
2 0 obj <</Type /Pages /Kids [3 0 R] /Count 1>> endobj
3 0 obj <</Type /Page /Parent 2 0 R /MediaBox [0 0 300 99] /Contents 4 0 R
  /Resources <</Font <</F <</Type /Font /Subtype /Type1 /BaseFont /Helvetica>>>>>>>> endobj
4 0 obj <</Length 43>> stream
BT /F 12 Tf 9 50 Td (Plant the beans) Tj ET
endstream endobj
trailer <</Root 1 0 R>>";

#[test]
#[ignore = "needs .ci/setup/packs.sh"]
fn docs_tools_give_the_text_of_each_format() {
    let scratch = Scratch::with_pack("docs", "");
    scratch
        .write("-o.pdf", PDF)
        .write("-o.md", "\u{feff}Plant **the** beans\r\n");
    scratch
        .write("-o.html", "<script>x()</script><p>Plant <b>the</b> beans")
        .shell("pandoc ./-o.md -o ./-o.docx")
        .success();
    for (tool, path) in [
        ("pdf", "-o.pdf"),
        ("docx", "-o.docx"),
        ("html", "-o.html"),
        ("markdown", "-o.md"),
    ] {
        for path in [path, scratch.path(path).to_str().unwrap()] {
            let text = scratch
                .call(&format!("docs.{tool}"), json!({"path": path}))
                .success()
                .stdout;
            assert_eq!(text.trim(), "Plant the beans", "{path}");
        }
    }
    scratch
        .call("docs.pdf", json!({"path": "-v"}))
        .fails(1, "Couldn't open file");
}

#[test]
#[ignore = "needs .ci/setup/packs.sh"]
fn fs_undo_takes_back_deletions_and_replacements_newest_first() {
    let scratch = Scratch::with_pack("fs", "fs_root: files");
    scratch
        .write("files/a/note", "first")
        .write("files/.tools-trash/1/path", "long ago");
    let note = || json!({"path": "a/note"});
    let folder = || json!({"path": "a"});
    for content in ["second", "third"] {
        scratch
            .call("fs.replace", json!({"path": "a/note", "content": content}))
            .success();
    }
    scratch
        .call("fs.delete", json!({"path": "a", "recursive": true}))
        .success();
    assert!(!scratch.exists("files/.tools-trash/1"));
    assert_eq!(
        scratch.call("fs.list", json!({})).success().json(),
        json!([])
    );
    assert_eq!(
        scratch
            .call("fs.search", json!({"text": "third"}))
            .success()
            .json(),
        json!([])
    );

    scratch.write("files/a", "in the way");
    scratch.call("fs.undo", folder()).fails(1, "exists again");
    scratch
        .call("fs.move", json!({"path": "a", "to": "b"}))
        .success();
    scratch.call("fs.undo", folder()).prints("restored a\n");
    for content in ["third", "second"] {
        assert_eq!(scratch.read("files/a/note"), content);
        scratch
            .call("fs.undo", note())
            .success()
            .stdout_has("what it held until now is in");
    }
    assert_eq!(scratch.read("files/a/note"), "first");
    scratch
        .call("fs.undo", note())
        .fails(1, "no deletion or replacement");
}

#[test]
#[ignore = "needs .ci/setup/packs.sh"]
fn validate_has_python_parse_its_scripts() {
    let scratch = Scratch::with_pack("fs", "fs_root: .");
    scratch.run(&["validate", "--strict"]).success();
    scratch.tool(
        "broken",
        "shell: python3\nscript: |\n  open('ran', 'w')\n  def f(:\n    pass",
    );
    scratch
        .run(&["validate"])
        .success()
        .stdout_has("broken.yaml:4:3: warning: python3 cannot parse this script");
    assert!(!scratch.exists("ran"));
}
