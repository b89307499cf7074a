//! Every size and depth limit. `docs/reference/limits.md` states them for users.

use crate::span::Span;

const KIB: usize = 1024;
const MIB: usize = 1024 * KIB;

/// One definition or settings file.
pub const FILE_BYTES: usize = MIB;
/// The time limit of a test without a `timeout`.
pub const TEST_TIME: Span = Span::seconds(60);
/// Lists and maps inside one another, in a definition or an input.
pub const NESTING: usize = 64;
/// Values in one YAML document once its aliases are expanded.
pub const YAML_NODES: usize = 250_000;
/// A run's input, as JSON.
pub const INPUT_BYTES: usize = 4 * MIB;
/// An output that is held whole: for a caller, a later step or an output schema.
pub const VALUE_BYTES: usize = 16 * MIB;
/// Values and keys in parsed JSON, a query's rows or a template's value. Each takes about 100 bytes.
pub const JSON_VALUES: usize = 3_000_000;
/// Lists and maps inside one another in a template's value: as many as serde_json reads.
pub const JSON_NESTING: usize = 127;
/// Different targets of `$ref` in one schema. A chain of them is followed by recursion.
pub const SCHEMA_REFERENCES: usize = 2000;
/// The memory at which the search for a value's schema errors stops.
pub const SCHEMA_ERROR_BYTES: usize = 16 * MIB;
/// What history keeps of an output: half from the head, half from the tail.
pub const STORED_OUTPUT_BYTES: usize = 64 * KIB;
/// One run's log and all logs together, unless the settings say otherwise.
pub const LOG_BYTES: u64 = 256 * MIB as u64;
pub const ALL_LOGS_BYTES: u64 = 4096 * MIB as u64;
/// What is kept of the end of a log that is over its cap.
pub const LOG_TAIL_BYTES: u64 = MIB as u64;
/// What is kept of piped input, and held back of output, for the sake of another attempt.
pub const RETRIED_STREAM_BYTES: usize = 1024 * MIB;
/// A longer line of a log is read as several.
pub const LOG_LINE_BYTES: usize = MIB;
/// One page of a log from the HTTP API.
pub const LOG_PAGE_BYTES: usize = 2 * MIB;
/// One `$ARG_*` value. Linux refuses an environment string over 128 KiB.
pub const ENVIRONMENT_VALUE_BYTES: usize = 120 * KIB;
/// Rows that one query may return.
pub const ROWS: usize = 100_000;
/// One text, blob or row inside a query.
pub const SQL_VALUE_BYTES: usize = 64 * MIB;
/// The memory that SQLite holds for one statement: room for a few copies of the largest text.
pub const SQL_MEMORY_BYTES: usize = 6 * SQL_VALUE_BYTES;
/// A pattern of `LIKE` or `GLOB`, as in SQLite.
pub const SQL_PATTERN_BYTES: usize = 50_000;
/// The longest pattern that is left to SQLite's own `LIKE` and `GLOB`, which use indexes but cannot be interrupted.
pub const SQL_INDEXED_PATTERN_BYTES: usize = 64;
/// One note, typed or in a file.
pub const NOTE_BYTES: usize = 4 * MIB;
/// Words of a search that count, which keeps a pasted page a quick search.
pub const SEARCH_WORDS: usize = 64;
/// Different searches in one query.
pub const SEARCHES: usize = 16;
/// Passages in one request to an embedding model, and the characters of a question that it gets.
pub const EMBEDDED_AT_ONCE: u32 = 32;
pub const EMBEDDED_QUESTION_LETTERS: usize = 1000;
/// How long an embedding model may take for a question, and for a batch of passages.
pub const EMBEDDING_QUESTION: Span = Span::seconds(10);
pub const EMBEDDING_BATCH: Span = Span::seconds(120);
/// How long a search goes on embedding new passages before it answers.
pub const EMBEDDING_IN_SEARCH: Span = Span::seconds(30);
/// How far back `redo_stale` looks.
pub const REDONE_DAYS: u64 = 14;
/// Steps in a list that is not a plain chain.
pub const GRAPH_STEPS: usize = 1000;
/// A step's `parallel`, and the commands, queries and requests of one tree at once unless `--jobs` says otherwise.
pub const PARALLEL_CALLS: u32 = 256;
/// The time limit of a run's `finally`, unless its tool's `timeout` is longer.
pub const FINALLY_TIME: Span = Span::seconds(10 * 60);
/// The depth of tools calling tools.
pub const CALL_DEPTH: usize = 16;
/// Runs that one server drives at once. Further requests wait their turn.
pub const SERVED_RUNS: u32 = 64;
/// Runs that one worker or server lets wait for locks without taking a place. Each has a thread.
pub const WAITING_RUNS: usize = 256;
/// Records in one list of the HTTP API, at most and when no `limit` is given.
pub const LISTED: u32 = 1000;
pub const LISTED_BY_DEFAULT: u32 = 50;
/// How long work that does not use the journal waits for another program to let go of it.
pub const BUSY_JOURNAL_WAIT: std::time::Duration = std::time::Duration::from_millis(500);
/// How long an MCP client may wait for a parked run in one call. Many give up after a minute.
pub const PARKED_WAIT: std::time::Duration = std::time::Duration::from_secs(50);
/// The fields of one `PATCH`, at any depth.
pub const PATCH_FIELDS: usize = 200;
/// Characters in a server's token.
pub const SHORTEST_TOKEN: usize = 16;
/// How far the time in a signed request may be from this machine's.
pub const SIGNATURE_AGE: Span = Span::seconds(5 * 60);
/// The length of a chain of events in which each one's run causes the next.
pub const EVENT_DEPTH: u32 = 8;
/// The tokens of a reply through Anthropic's API, which demands a number, when the tool sets no `max_tokens`.
pub const REPLY_TOKENS: u64 = 32_000;
/// The fewest tokens that are left for the answer when a request also has a budget for thinking.
pub const ANSWER_TOKENS: u64 = 8192;
/// Tries of one model request.
pub const MODEL_ATTEMPTS: u32 = 4;
/// Tries of one model request when no person waits for the run. The waits between them come to about eight minutes.
pub const MODEL_ATTEMPTS_UNATTENDED: u32 = 16;
/// A streamed reply, which is many times as long as its text.
pub const MODEL_STREAM_BYTES: usize = 8 * VALUE_BYTES;
/// All the waits between the tries of one request.
pub const MODEL_RETRY_WAIT: std::time::Duration = std::time::Duration::from_secs(600);
/// Requests that one transform may make: its call, a repair, and continuations of a paused reply.
pub const TRANSFORM_REQUESTS: u32 = 8;
/// What a model is shown of one call's result.
pub const TOOL_RESULT_BYTES: usize = 32 * KIB;
/// What an MCP client is shown of one call's result, unless `--max-result` says otherwise.
pub const MCP_RESULT_BYTES: usize = 64 * KIB;
/// What a model or an MCP client is shown of a call's standard error, and of the output of each of its failed steps.
pub const ASIDE_BYTES: usize = 8 * KIB;
/// The failed steps whose output is shown.
pub const FAILED_STEPS_SHOWN: usize = 3;
/// What the `ops` tools give of one text, of a run's calls, and of a log at a time.
pub const OPS_TEXT_BYTES: usize = 4 * KIB;
pub const OPS_CALLS: usize = 20;
pub const OPS_LOG_PAGE_BYTES: usize = 16 * KIB;
/// The earlier turns that a persistent agent is sent again.
pub const MEMORY_BYTES: usize = 64 * KIB;
/// The earlier turns that are sent again within one conversation at the terminal.
pub const CONVERSATION_BYTES: usize = 512 * KIB;
/// What is left of each result when the latest turn alone is too long to remember.
pub const CONDENSED_RESULT_BYTES: usize = KIB;
/// Pages in an MCP server's list of tools.
pub const MCP_LIST_PAGES: usize = 1000;
/// A response that is saved to a file, when the tool sets no `max_bytes`.
pub const DOWNLOAD_BYTES: u64 = 1024 * MIB as u64;
/// The longest `Retry-After` that is waited out.
pub const HTTP_RETRY_WAIT: std::time::Duration = std::time::Duration::from_secs(600);
/// Redirects that one request follows.
pub const REDIRECTS: usize = 10;
/// Instructions that one template may execute, so that a loop in one ends.
pub const TEMPLATE_FUEL: u64 = 20_000_000;
/// Tokens in one chain of operations, and branches of one `if`. Each may cost a stack frame.
pub const TEMPLATE_CHAIN: usize = 1000;
/// Tokens in one template tag. minijinja counts a call's arguments in 16 bits.
pub const TEMPLATE_TAG: usize = 100_000;
/// The text in one of a template's values, or in its result.
pub const TEMPLATE_VALUE_BYTES: usize = 32 * MIB;
/// The text that all the templates of one call give, or all those of one preview.
pub const CALL_TEMPLATES_BYTES: usize = 2 * TEMPLATE_VALUE_BYTES;
/// The memory that one template holds at once.
pub const TEMPLATE_MEMORY_BYTES: usize = 256 * MIB;
/// The shortest value that is masked. Masking a shorter one would garble ordinary text and hide nothing.
pub const SHORTEST_SECRET: usize = 4;
/// The shortest line of a multi-line secret that is also masked by itself.
pub const SHORTEST_SECRET_LINE: usize = 16;
/// The wait between TERM and KILL, when a command is ended.
pub const KILL_GRACE: std::time::Duration = std::time::Duration::from_secs(2);

/// Handlers that one event may lead to through loops, in which a chain returns to a trigger that heard that event.
pub const EVENT_REPEATS: usize = 100;
/// A slot that is later than this is a missed one.
pub const SLOT_LATENESS: Span = Span::seconds(5 * 60);
/// How far back a dated trigger without `catch_up` makes up its slots.
pub const DATED_CATCH_UP: Span = Span::seconds(14 * 86_400);
/// How long a trigger's slots and health record outlive its file.
pub const TRIGGER_ABSENCE: Span = Span::seconds(30 * 86_400);
/// The ledger keeps a trigger's slots for this long, and beyond that its latest.
pub const SLOT_MEMORY: Span = Span::seconds(30 * 86_400);
pub const KEPT_SLOTS: u32 = 1000;
/// How long after each slot a check-in may report, when it sets no expectation of its own.
pub const CHECK_IN_GRACE: Span = Span::seconds(3600);
/// How long a check-in that has started is waited for.
pub const CHECK_IN_TIME: Span = Span::seconds(7 * 86_400);
/// Within this time, the same ping with the same `rid` is a repeat.
pub const PING_REPEAT_TIME: Span = Span::seconds(60);
/// What is kept of the end of a ping's body.
pub const PING_BYTES: usize = MIB;
pub const RID_BYTES: usize = 100;
/// The body of a webhook. GitHub sends up to 25 MB.
pub const HOOK_BYTES: usize = 25 * MIB;
/// Expressions in one `cron`.
pub const CRONS: usize = 100;
/// Slots of one trigger that may wait to run.
pub const BACKLOG_SLOTS: usize = 1000;
/// Missed slots over a year old that are still counted.
pub const COUNTED_SLOTS: usize = 100_000;
/// A pause that holds a slot for longer than this is more likely forgotten than maintenance.
pub const HELD_SLOT: Span = Span::seconds(86_400);
/// A clock that goes back by more than this was wrong before, and schedules start again from the new time.
pub const CLOCK_CORRECTION: Span = Span::seconds(7 * 86_400);
/// A schedule that is further behind than this had a wrong clock, then or now.
pub const LONGEST_OUTAGE: Span = Span::seconds(366 * 86_400);
/// How far new rules for a zone can move a slot.
pub const ZONE_SHIFT: Span = Span::seconds(3 * 3600);
/// Handlers of events and files at once in one scheduler or server, and those of one trigger.
pub const PARALLEL_HANDLERS: usize = 64;
pub const HANDLERS_OF_ONE_TRIGGER: u32 = 32;
/// The end of a log that `run.failed` carries.
pub const ALERT_LOG_LINES: usize = 20;
pub const ALERT_LOG_BYTES: usize = 2000;
/// The lines at the end of each log from which the `changed` of `run.failed` is worked out.
pub const ALERT_DIFF_LINES: usize = 2000;
/// The new lines that `runs diff` gives, and the length of each.
pub const DIFF_LINES: usize = 100;
pub const DIFF_LINE_BYTES: usize = 1000;
/// The first wait before `retry_for` queues a handler again. It doubles up to the longest.
pub const FIRST_RETRY_WAIT: Span = Span::seconds(60);
pub const LONGEST_RETRY_WAIT: Span = Span::seconds(30 * 60);
/// How long an event's key is remembered.
pub const EVENT_MEMORY: Span = Span::seconds(7 * 86_400);
/// What a list of steps holds of the outputs that it reads, as they lie in memory.
pub const HELD_OUTPUT_BYTES: usize = 128 * MIB;
/// How long a run that has done its work goes on trying to write its record.
pub const RECORD_PATIENCE: std::time::Duration = std::time::Duration::from_secs(600);
pub const RECORD_PATIENCE_BY_HAND: std::time::Duration = std::time::Duration::from_secs(5);
/// Scheduled runs at once in one process, unless `max_parallel` says otherwise.
pub const PARALLEL_RUNS: usize = 8;
/// How long a watched file must stay unchanged.
pub const FILE_SETTLING: Span = Span::seconds(2);
/// Files and folders that one `watch` may have to look at.
pub const WATCHED_FILES: usize = 100_000;
/// Files and folders that a tool's `sources`, or its `generates`, may have to look at.
pub const SOURCE_FILES: usize = 1_000_000;
pub const GLOB_BYTES: usize = 4 * KIB;
/// What the braces of one glob may give.
pub const GLOB_ALTERNATIVES: usize = 10_000;
/// Days in one backfill.
pub const BACKFILL_DAYS: usize = 10_000;
/// Slots that `next` lists.
pub const LISTED_SLOTS: i64 = 10_000;
/// The stack of a thread that runs tools: what the main thread has.
pub const RUN_STACK_BYTES: usize = 8 * MIB;

/// The time limit of a program that lists tasks, or prints a secret or a computed value. A person may have to type a
/// passphrase.
pub const INQUIRY_TIME: Span = Span::seconds(2 * 60);
/// The files that are watched for a change to one task file.
pub const RELATED_FILES: usize = 10_000;

/// A size limit in the unit that the docs use.
pub fn in_words(bytes: usize) -> String {
    if bytes >= MIB {
        format!("{} MiB", bytes / MIB)
    } else {
        format!("{} KiB", bytes / KIB)
    }
}
