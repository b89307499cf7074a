// The API's JSON, as far as the page reads it. Nothing loads this file: it is for editors and type checkers.

/**
 * @typedef {Record<string, any>} Json
 * @typedef {{file: string, line: number, column: number, severity: string, message: string, hint: ?string,
 *   kind?: string, name?: ?string}} Problem
 * @typedef {{root: string, allow_edit: boolean, timezone: string, utc_offset: string, now: string, today: string,
 *   problems: Problem[], token: ?{name: string, id: string, scopes: string[], only: string[]},
 *   server_limits: ?{only: string[]}}} Workspace
 * @typedef {{workspace: Workspace, options: Record<string, string | undefined>}} ViewProps
 * @typedef {{path: string[], message: string}} Fault
 * @typedef {{type: 'CAN_CALL' | 'INVOKES', from: string, to: string}} Edge
 *
 * @typedef {{name: string, display_name: string, description: string, mode: string, risk: string, approval: string,
 *   enabled: boolean, trust_level: string, tags: string[], file: string, missing: string[], problems: Problem[],
 *   input_schema: ?Json, internal?: boolean, inclusion?: {folder: string, task_file?: string}}} Tool
 * @typedef {Tool & {parameters: Json, date_parameter: ?string, highest_risk: ?string, run_count: number,
 *   may_run?: boolean}} ToolDetail
 * @typedef {{name: string, display_name: ?string, description: ?string, enabled: boolean, invokes: string,
 *   when: string, type: string, next_run_at: ?string, obstacle: ?string, last_run: ?Run,
 *   health: string, concerns: Concern[], check_in?: string | true}} Trigger
 * @typedef {{date: string, status: string, runs: number, failures?: number}} Day
 *
 * @typedef {{kind: string, trigger_name: ?string, tool_name: ?string, run_id: ?string, since: ?string,
 *   message: string, hint: string}} Concern
 * @typedef {{run_id: string, tool_name: string, trigger_name: string, status: string, since: string,
 *   hint?: string}} OpenRun
 * @typedef {{concerns: Concern[], scheduler: {alive: boolean, needed: boolean},
 *   paused: ?{until: ?string, reason: ?string}, running: OpenRun[], waiting: OpenRun[],
 *   queued: {kind: string, name: string, count: number}[], retries: {run_id: string, tool_name: string, due_at: string}[],
 *   next: {starts_at: string, trigger_name: string, tool_name: string, run_id?: string}[]}} Overview
 *
 * @typedef {{run_id: string, cid: string, parent_run_id: ?string, tool_name: string, display_name?: string,
 *   trigger_name?: string, status: string, scope: Json, output?: unknown, output_truncated?: boolean,
 *   error?: ?string, hint?: ?string, queued_at: string, started_at?: ?string, completed_at?: ?string,
 *   duration_seconds?: ?number, exit_code?: ?number, attempts?: number, card_id?: ?string,
 *   input_tokens?: number, output_tokens?: number, cost?: ?number, log_missing?: string, children?: Run[],
 *   approvals?: Approval[], steps?: Step[], rerun_reason?: ?string, skip_reason?: ?string, scheduled_for?: ?string,
 *   item?: {name: string, number: number, total: number}, kept?: boolean, retry_of?: ?string, ran_on?: ?string,
 *   stopping?: boolean, has_no_tool?: boolean,
 *   call?: ?string, caller?: {via: string, token: ?string, token_id: ?string, client: ?string}}} Run
 * @typedef {{list: string, id: string, label: string, needs: string[], status: ?string, run_ids: string[]}} Step
 * @typedef {Run & {approval: Approval, digest: string, said?: string, may_decide?: boolean,
 *   why_not_approve?: string}} Waiting
 * @typedef {{run_id: string, policy: string, requested_at: string, expires_at: string, preview: Json,
 *   decision: ?{verdict: string, by: string, via: string}}} Approval
 * @typedef {{run_id: string, status: string, duration_seconds: ?number}} CallResult
 * @typedef {CallResult & {queued_at: string}} RunTime
 * @typedef {{name: string, before: unknown, after: unknown}} ValueChange
 * @typedef {{before: RunTime, after: RunTime, input: ValueChange[], vars: ValueChange[], notes: string[],
 *   definitions: {tool_name: string, change: string, diff: string}[],
 *   steps: {step: string, before: ?CallResult, after: ?CallResult}[],
 *   log: {count: number, lines: {text: string, times: number}[]}}} RunDiff
 * @typedef {{run_id: string, tool_name: string, stream: string, time: string, text: string}} LogPiece
 * @typedef {{role: string, content: string, model?: string, is_error?: boolean, remembered: boolean,
 *   tool_call_id?: string, tool_calls?: {id: string, name: string, arguments: unknown}[]}} Message
 * @typedef {{card_id: string, tool_name: string, card_type: string, date: string, content: string, created_at: string,
 *   subject: string, read_at: ?string}} Card
 *
 * @typedef {{type: 'tool_call', ts: string, name: string, args: Json, status: string, cid: string, run_id: string,
 *   parent_run_id: ?string}} StatusChange
 * @typedef {StatusChange | {type: 'ready' | 'gap' | 'definitions'}} Change
 */

export {};
