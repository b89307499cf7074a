//! The script that every job runs, and the marks that it writes. They say what really happened, and in which order.

use crate::support::Scratch;

/// `sh job NAME VALUE HABITS`. A job that holds waits until its file in `held/` goes, or the file `closed` does.
/// A flaky one fails the first time for each tag.
pub const JOB: &str = r#"
name=$1${ARG_ITEM:+.$ARG_ITEM}
argument=$2
mark() {
    printf '%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s\n' \
        "$1" "$TOOLS_RUN_ID" "$ARG_TAG" "$name" "$STAGE" "$VIA" "$argument" "$ARG_VALUE" \
        "$PLACE" "$PASS" "$DRAWN" >> marks
}
echo "$PASS" >&2
mark begin
case $3 in *holds*)
    : > "held/$TOOLS_RUN_ID"
    mark hold
    while [ -e closed ] && [ -e "held/$TOOLS_RUN_ID" ]; do sleep 0.02; done
esac
case $3 in *flaky*)
    if [ ! -e "failed/$ARG_TAG.$name" ]; then : > "failed/$ARG_TAG.$name"; mark fail; exit 1; fi
esac
mark end
"#;

#[derive(Debug)]
pub struct Mark {
    /// The kind is `begin`, `hold`, `fail` or `end`.
    pub kind: String,
    pub run_id: String,
    /// Each request has a tag of its own, which its calls, retries and clean-ups share.
    pub tag: String,
    /// The job's name is `TOOL.STEP`, followed by `.ITEM` in a `for_each`.
    pub job: String,
    pub stage: String,
    /// The command whose process started the job.
    pub via: String,
    pub argument: String,
    pub variable: String,
    /// What the job got from `dotenv`, from the fetched secret and from `computed`.
    pub place: String,
    pub secret: String,
    pub drawn: String,
}

pub fn read(scratch: &Scratch) -> Vec<Mark> {
    let parse = |line: &str| {
        let mut fields = line.split('\t');
        let mut next = || fields.next().unwrap_or_default().to_owned();
        Mark {
            kind: next(),
            run_id: next(),
            tag: next(),
            job: next(),
            stage: next(),
            via: next(),
            argument: next(),
            variable: next(),
            place: next(),
            secret: next(),
            drawn: next(),
        }
    };
    scratch.read("marks").lines().map(parse).collect()
}

pub fn of_kind<'a>(marks: &'a [Mark], kind: &'a str) -> impl Iterator<Item = &'a Mark> {
    marks.iter().filter(move |mark| mark.kind == kind)
}

impl Mark {
    pub fn is_cleanup(&self) -> bool {
        self.job.contains(".tidy")
    }
}
