//! An edit changes only what was asked, however the file was saved.

use crate::support::Scratch;
use crate::support::served::Served;

fn utf16(text: &str, unit: fn(u16) -> [u8; 2]) -> Vec<u8> {
    let marked = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    marked.encode_utf16().flat_map(unit).collect()
}

const WAYS_TO_SAVE: [fn(&str) -> Vec<u8>; 7] = [
    |text| format!("\u{feff}{text}").into(),
    |text| text.replace('\n', "\r\n").into(),
    |text| text.replace('\n', "\r").into(),
    |text| text.replace("é\n", "é\r\n").into(),
    |text| text.trim_end().into(),
    |text| utf16(text, u16::to_le_bytes),
    |text| utf16(text, u16::to_be_bytes),
];

const TOOL: &str = "name: a\ndescription: Café\nscript: |\n  ls\n";

fn bytes(scratch: &Scratch, file: &str) -> Vec<u8> {
    std::fs::read(scratch.path(file)).unwrap()
}

#[test]
fn a_command_keeps_the_encoding_and_the_line_ends() {
    let settings = "# Mine\nvars:\n  where: Café\ntimezone: UTC\n";
    for save in WAYS_TO_SAVE {
        let scratch = Scratch::new();
        scratch
            .write("tools.d/a.yaml", save(TOOL))
            .write("tools.yaml", save(settings))
            .write("package.json", r#"{"scripts": {"build": "true"}}"#);

        scratch.run(&["disable", "a"]).success();
        let disabled = TOOL.replace("description", "enabled: false\ndescription");
        assert_eq!(bytes(&scratch, "tools.d/a.yaml"), save(&disabled));

        scratch.run(&["model", "use", "openai/x"]).success();
        scratch.run(&["init", "--empty"]).success();
        let edited = settings.replace("vars", "include: [package.json]\nmodel: openai/x\nvars");
        assert_eq!(bytes(&scratch, "tools.yaml"), save(&edited));
    }
}

#[test]
fn a_patch_keeps_the_encoding_and_the_line_ends() {
    let scratch = Scratch::new();
    let served = Served::start(&scratch, &["--allow-edit"]);
    for save in WAYS_TO_SAVE {
        scratch.write("tools.d/a.yaml", save(TOOL));
        served
            .send("PATCH /api/tools/a", &[], r#"{"description": "Thé"}"#)
            .is(200);
        let patched = TOOL.replace("Café", "Thé");
        assert_eq!(bytes(&scratch, "tools.d/a.yaml"), save(&patched));
    }
}

#[test]
fn a_file_that_cannot_be_decoded_is_left_as_it_is() {
    let scratch = Scratch::new();
    let served = Served::start(&scratch, &["--allow-edit"]);
    let windows_1252 = b"# caf\xe9\nscript: ls\n";
    scratch.write("tools.d/a.yaml", windows_1252);
    scratch
        .run(&["disable", "a"])
        .fails(2, "line 1 is not UTF-8");
    served
        .send("PATCH /api/tools/a", &[], r#"{"script": "pwd"}"#)
        .refuses(422, "line 1 is not UTF-8");
    assert_eq!(bytes(&scratch, "tools.d/a.yaml"), windows_1252);
}
