// What the token in use may do, so that the page offers nothing that the server would refuse.

/** @import { Run, Workspace } from './types.js' */

/** To pause, fire or dismiss triggers, and to mark cards as read. @param {Workspace} workspace */
export const mayManage = ({ token, server_limits }) => !token && !server_limits;

/** Some tools, at least. @param {Workspace} workspace */
export const mayRun = ({ token }) => !token || token.scopes.includes('run');

/** To cancel it, or run it again. A token with a scope may for the runs that it started. @param {Workspace} workspace @param {Run} run */
export const mayControl = ({ token }, run) => !token || run.caller?.token_id === token.id;
