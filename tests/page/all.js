// One process plays every scene, so that the browser starts once.

import './scenes/approving.js';
import './scenes/cards.js';
import './scenes/check-ins.js';
import './scenes/connection.js';
import './scenes/editing.js';
import './scenes/forms.js';
import './scenes/history.js';
import './scenes/included.js';
import './scenes/logs.js';
import './scenes/runs.js';
import './scenes/status.js';
import './scenes/tokens.js';
import './scenes/trends.js';
