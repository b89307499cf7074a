/** @import { Page } from '../page.js' */
/** @import { Approval, Run } from '../types.js' */
import { call } from '../api.js';
import { h, patch } from '../dom.js';
import { approvalCard } from '../parts/approval.js';
import { empty, heading } from '../parts/basics.js';

/** @param {Page} page */
export async function approvals(page) {
  const list = h('div', { class: 'stack' });
  page.show('Approvals', heading('Approvals', 'Calls that wait for a yes or a no, oldest first.'), list);
  await page.keepFresh(async () => {
    /** @type {(Run & {approval: Approval})[]} */
    const waiting = await call('/approvals');
    patch(list, waiting, () =>
      waiting.length > 0 ? waiting.map((it) => approvalCard(it, it.approval)) : empty('Nothing waits for approval.'),
    );
  });
}
