/** @import { ViewProps } from '../types.js' */
import { inZone } from '../format.js';
import { useApi } from '../load.js';
import { WaitingCalls } from '../parts/approval.js';
import { empty, failure, Heading } from '../parts/basics.js';
import { html } from '../ui.js';

/** @param {ViewProps} props */
export function Approvals({ workspace }) {
  const { data: calls, error } = useApi('/approvals');
  return html`
    <${Heading} title="Approvals" lead="Calls that wait for a yes or a no, oldest first. ${inZone()}" />
    ${failure(error)}
    <${WaitingCalls} calls=${calls ?? []} root=${workspace.root} />
    ${calls?.length === 0 && empty('Nothing waits for approval.')}
  `;
}
