//! What can keep a tool's work from starting: `preconditions`, `up_to_date`, `sources` and `skip_if`.

use crate::domain::{CallKey, Object, Run, SkipReason, StepList};
use crate::error::{Error, Result};
use crate::pipeline::executor::Calls;
use crate::pipeline::freshness;
use crate::pipeline::gate::Permit;
use crate::pipeline::task::{Call, Halt};
use crate::text;

/// The checkpoint that says the checks were passed, so that a resumed run is not skipped halfway.
const PASSED: &str = "skip_if";

/// Makes the checks. If the tool is to be skipped, returns the reason as a code and in words.
pub fn reason_to_skip(
    permit: &Permit,
    context: Object,
    calls: &mut dyn Calls,
) -> Result<Option<(SkipReason, String)>, Halt> {
    let flow = &permit.tool().flow;
    let condition = match permit.typed_message() {
        Some(_) => None,
        None => permit.tool().skip_if.as_ref(),
    };
    let has_checks = flow.has_files() || flow.has_shell_tests() || condition.is_some();
    if !has_checks {
        return Ok(None);
    }
    if permit.record().checkpoint(PASSED)? == Some(true) {
        freshness::resume(permit, &context, calls.artifacts())?;
        return Ok(None);
    }

    for (index, precondition) in flow.preconditions.iter().enumerate() {
        let script = &precondition.script;
        if test(permit, StepList::Preconditions, index, script, calls)?.exit_code != Some(0) {
            let message = match &precondition.message {
                Some(message) => message.clone(),
                None => format!("a precondition is not met: {}", text::shorten(script, 200)),
            };
            return Err(Error::failed(message).into());
        }
    }

    if let Some(condition) = condition
        && condition
            .is_true(permit.variables())
            .map_err(|error| error.within("skip_if"))?
    {
        let why = format!("its `skip_if` was true: {}", condition.source());
        return Ok(Some((SkipReason::Condition, why)));
    }

    let mut failed_test = None;
    if !permit.origin().options.force {
        for (index, script) in flow.up_to_date.iter().enumerate() {
            if test(permit, StepList::UpToDate, index, script, calls)?.exit_code != Some(0) {
                failed_test = Some(script.as_str());
                break;
            }
        }
    }
    if freshness::is_up_to_date(permit, &context, calls.artifacts(), failed_test)? {
        return Ok(Some((SkipReason::UpToDate, "it is up to date".into())));
    }
    permit.record().set_checkpoint(PASSED, &true);
    Ok(None)
}

/// Runs one shell test. Any exit code is an answer, but a test that cannot run fails the tool.
fn test(
    permit: &Permit,
    list: StepList,
    index: usize,
    script: &str,
    calls: &mut dyn Calls,
) -> Result<Run, Halt> {
    let (id, inline) = permit.tool().shell_test(list, index, script);
    let tool = permit.tool().inline_tool(&id, &inline).into();
    let call = Call::inline(
        CallKey::step(list, &id, None),
        &tool,
        permit.input().clone(),
        Object::new(),
        permit.variables(),
    );
    let returned = calls.call(call)?;
    if returned.run.exit_code.is_none() {
        returned.check_success()?;
    }
    Ok(returned.run)
}
